// Command clients drives franz-go or sarama with the commands that ../driver.py describes.
//
//	clients franz-go|sarama BOOTSTRAP
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
)

type record struct {
	Partition int32       `json:"partition"`
	Offset    int64       `json:"offset"`
	Timestamp int64       `json:"timestamp"`
	Key       *string     `json:"key"`
	Value     *string     `json:"value"`
	Headers   [][2]string `json:"headers"`
}

type request struct {
	Command, Topic, Group, Codec, Strategy, Instance, Key, Value, Ends string
	Count                                                              int
	Records                                                            []record
}

// A library performs one command, and panics with any error.
type library interface {
	perform(request) any
}

// history holds a member's partitions after each change.
type history struct {
	sync.Mutex
	owned   []int32
	changes [][]int32
}

func (h *history) change(gained, lost []int32) {
	h.Lock()
	defer h.Unlock()
	kept := slices.DeleteFunc(append([]int32{}, h.owned...), func(p int32) bool { return slices.Contains(lost, p) })
	h.owned = append(kept, gained...)
	h.changes = append(h.changes, h.owned)
}

func (h *history) all() [][]int32 {
	h.Lock()
	defer h.Unlock()
	return append([][]int32{}, h.changes...)
}

// journal is a list that one goroutine adds to while another reads it.
type journal[T any] struct {
	sync.Mutex
	entries []T
}

func (j *journal[T]) add(entry T) {
	j.Lock()
	defer j.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal[T]) all() []T {
	j.Lock()
	defer j.Unlock()
	return append([]T{}, j.entries...)
}

func toBytes(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

func toText(bytes []byte) *string {
	if bytes == nil {
		return nil
	}
	return new(string(bytes))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func answer(client library, r request) (reply map[string]any) {
	defer func() {
		if err := recover(); err != nil {
			reply = map[string]any{"error": fmt.Sprint(err)}
		}
	}()
	return map[string]any{"result": client.perform(r)}
}

func main() {
	libraries := map[string]func(string) library{"franz-go": newFranz, "sarama": newSarama}
	client := libraries[os.Args[1]](os.Args[2])
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for input.More() {
		var r request
		check(input.Decode(&r))
		check(output.Encode(answer(client, r)))
	}
}

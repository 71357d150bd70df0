package main

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	noise    = flag.String("noise", "", "floods the broker until standard input ends: bytes, connections, producer-ids, partitions, bombs or unread")
	attempts atomic.Int64
	// So that Kafka's limits by address can tell it from its neighbour.
	dialer = net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
)

const (
	mostProducerIDs = 1_000_000
	zstdCodec       = 4
)

// A rude client: it keeps no pause that it is asked to, and comes back at once when it is closed.
type rude struct{ net.Conn }

func dial() (rude, error) {
	socket, err := dialer.Dial("tcp", *brokers)
	if err != nil {
		return rude{}, err
	}
	c := rude{socket}
	_, err = c.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	if err == nil {
		var answer []byte
		answer, err = c.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: fmt.Appendf(nil, "\x00%s\x00%s", *user, *user)})
		if err == nil && binary.BigEndian.Uint16(answer) != 0 {
			err = errors.New("the login was refused")
		}
	}
	if err != nil {
		c.Close()
	}
	return c, err
}

func (c rude) send(request kmsg.Request) error {
	_, err := c.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 1))
	return err
}

func (c rude) ask(request kmsg.Request) ([]byte, error) {
	head := make([]byte, 8)
	if err := c.send(request); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(c, head); err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(head)-4)
	_, err := io.ReadFull(c, body)
	return body, err
}

// flood repeats act on so many connections.
func flood(connections int, act func(rude) error) {
	for range connections {
		go func() {
			for {
				if c, err := dial(); err == nil {
					for act(c) == nil {
					}
					c.Close()
				}
			}
		}()
	}
}

func record(value []byte) []byte {
	one := kmsg.Record{Value: value}
	one.Length = int32(len(one.AppendTo(nil)) - 1)
	return one.AppendTo(nil)
}

func batchOf(records []byte, attributes int16, producer int64) []byte {
	now := time.Now().UnixMilli()
	one := kmsg.RecordBatch{
		Length: int32(49 + len(records)), Magic: 2, Attributes: attributes, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: producer, NumRecords: 1, Records: records,
	}
	bytes := one.AppendTo(nil)
	binary.BigEndian.PutUint32(bytes[17:], crc32.Checksum(bytes[21:], crc32.MakeTable(crc32.Castagnoli)))
	return bytes
}

// write sends one batch to each of the first partitions.
func (c rude) write(batches ...[]byte) error {
	data := kmsg.ProduceRequestTopic{Topic: *topic}
	for index, one := range batches {
		data.Partitions = append(data.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(index), Records: one})
	}
	_, err := c.ask(&kmsg.ProduceRequest{Version: 8, Acks: 1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{data}})
	return err
}

// makeNoise gives the number of batches, connections, ids, topics or fetches that it has tried.
func makeNoise() int64 {
	repeat := func(one []byte) func(rude) error {
		return func(c rude) error { attempts.Add(1); return c.write(one) }
	}
	switch *noise {
	case "bytes":
		flood(32, repeat(batchOf(record(make([]byte, 900_000)), 0, -1)))
	case "bombs":
		flood(32, repeat(batchOf(must(zstd.NewWriter(nil)).EncodeAll(record(make([]byte, 60<<20)), nil), zstdCodec, -1)))
	case "connections":
		held := make(chan rude, 5000)
		for range 256 {
			go func() {
				for {
					attempts.Add(1)
					if c, err := dial(); err == nil {
						held <- c
					}
				}
			}()
		}
	case "producer-ids":
		tiny := record(nil)
		flood(190, func(c rude) error {
			if attempts.Load() >= mostProducerIDs {
				select {}
			}
			batches := make([][]byte, *partitions)
			for index := range batches {
				batches[index] = batchOf(tiny, 0, 1<<40+attempts.Add(1))
			}
			return c.write(batches...)
		})
	case "partitions":
		flood(32, func(c rude) error {
			wanted := kmsg.CreateTopicsRequestTopic{Topic: fmt.Sprint(*topic, began.UnixNano(), "-", attempts.Add(1)), NumPartitions: 100, ReplicationFactor: 1}
			_, err := c.ask(&kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: 30000, Topics: []kmsg.CreateTopicsRequestTopic{wanted}})
			return err
		})
	case "unread":
		fetch, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		wanted.PartitionMaxBytes, fetch.Version = 50<<20, 11
		fetch.Topics = []kmsg.FetchRequestTopic{{Topic: *topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		flood(190, func(c rude) error {
			attempts.Add(1)
			return errors.Join(c.send(&kmsg.MetadataRequest{Version: 8}), c.send(fetch))
		})
	default:
		check(fmt.Errorf("there is no noise %q", *noise))
	}
	must(io.Copy(io.Discard, os.Stdin))
	return attempts.Load()
}

package main

import (
	"flag"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var crowd = flag.String("crowd", "", "makes as many as -records of: partitions, connections, groups or producers")

const (
	partitionsPerTopic = 1000
	crowdConnections   = 16
)

func connect() rude {
	return rude{must(net.Dial("tcp", *brokers))}
}

// insist repeats a request until none of the codes that are read from its response is an error that may pass.
func insist[R kmsg.Response](c rude, request kmsg.Request, codes func(R) []int16) {
	for ; ; time.Sleep(20 * time.Millisecond) {
		check(ctx.Err())
		response, again := request.ResponseKind(), false
		check(response.ReadFrom(must(c.ask(request))))
		for _, code := range codes(response.(R)) {
			if err := kerr.ErrorForCode(code); kerr.IsRetriable(err) {
				again = true
			} else if err != kerr.TopicAlreadyExists {
				check(err)
			}
		}
		if !again {
			return
		}
	}
}

// writeEach sends a record to each of the first partitions, from the producer that is given for it.
func writeEach(c rude, name string, count int, producer func(int) int64) {
	data := kmsg.ProduceRequestTopic{Topic: name}
	for index := range count {
		one := kmsg.ProduceRequestTopicPartition{Partition: int32(index), Records: batchOf(record(nil), 0, producer(index))}
		data.Partitions = append(data.Partitions, one)
	}
	request := &kmsg.ProduceRequest{Version: 8, Acks: -1, TimeoutMillis: 60000, Topics: []kmsg.ProduceRequestTopic{data}}
	insist(c, request, func(response *kmsg.ProduceResponse) (codes []int16) {
		for _, one := range response.Topics[0].Partitions {
			codes = append(codes, one.ErrorCode)
		}
		return codes
	})
}

// askEach waits until each of the first partitions says where it ends.
func askEach(c rude, name string, count int) {
	asked := kmsg.ListOffsetsRequestTopic{Topic: name}
	for index := range count {
		asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: int32(index), Timestamp: -1})
	}
	request := &kmsg.ListOffsetsRequest{Version: 2, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{asked}}
	insist(c, request, func(response *kmsg.ListOffsetsResponse) (codes []int16) {
		for _, one := range response.Topics[0].Partitions {
			codes = append(codes, one.ErrorCode)
		}
		return codes
	})
}

func nobody(int) int64 { return -1 }

// spread does each of so many acts on one of a few connections.
func spread(count int, act func(rude, int)) {
	var workers sync.WaitGroup
	for first := range crowdConnections {
		workers.Go(func() {
			c := connect()
			for number := first; number < count; number += crowdConnections {
				act(c, number)
			}
		})
	}
	workers.Wait()
}

func makeCrowd() {
	switch *crowd {
	case "partitions":
		spread(*records/partitionsPerTopic, func(c rude, number int) {
			wanted := kmsg.CreateTopicsRequestTopic{Topic: fmt.Sprint(*topic, number), NumPartitions: partitionsPerTopic, ReplicationFactor: 1}
			if *drains {
				askEach(c, wanted.Topic, partitionsPerTopic)
				return
			}
			request := &kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: 120000, Topics: []kmsg.CreateTopicsRequestTopic{wanted}}
			insist(c, request, func(response *kmsg.CreateTopicsResponse) []int16 { return []int16{response.Topics[0].ErrorCode} })
			writeEach(c, wanted.Topic, partitionsPerTopic, nobody)
		})
	case "connections":
		held := make([]rude, *records)
		for number := range held {
			held[number] = connect()
			writeEach(held[number], *topic, 1, nobody)
		}
		for _, c := range held {
			writeEach(c, *topic, 1, nobody)
		}
	case "groups":
		insist(connect(), &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: "any"},
			func(response *kmsg.FindCoordinatorResponse) []int16 { return []int16{response.ErrorCode} })
		offsets := []kmsg.OffsetCommitRequestTopic{{Topic: *topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}}}}
		spread(*records, func(c rude, number int) {
			insist(c, &kmsg.OffsetCommitRequest{Version: 7, Group: fmt.Sprint("group-", number), Generation: -1, Topics: offsets},
				func(response *kmsg.OffsetCommitResponse) []int16 {
					return []int16{response.Topics[0].Partitions[0].ErrorCode}
				})
		})
	case "producers":
		spread(*records / *partitions, func(c rude, number int) {
			writeEach(c, *topic, *partitions, func(index int) int64 { return began.UnixMicro() + int64(number**partitions+index) })
		})
	default:
		check(fmt.Errorf("there is no crowd of %q", *crowd))
	}
}

package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	sharers = flag.Int("sharers", 0, "members of a share group that accept each record once between them")
	members = flag.Int("members", 0, "members of a new consumer group; only times how long it takes to settle")
)

const shareGroup = "sharers"

// share reads count records through the share group, which goes on from where the last run left it.
func share(count int) {
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig,
		ResourceName: shareGroup,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	check(kerr.ErrorForCode(must(request.RequestWith(ctx, client())).Resources[0].ErrorCode))

	var seen atomic.Int64
	var all sync.WaitGroup
	reading, done := context.WithCancel(ctx)
	defer done()
	for range *sharers {
		sharer := client(kgo.ShareGroup(shareGroup), kgo.ConsumeTopics(*topic), kgo.FetchMaxWait(500*time.Millisecond),
			kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) { check(results.Error()) }))
		all.Go(func() {
			defer sharer.Close()
			for reading.Err() == nil {
				fetches := sharer.PollFetches(reading)
				sharer.MarkAcks(kgo.AckAccept)
				if seen.Add(int64(fetches.NumRecords())) >= int64(count) {
					done()
				}
			}
			check(sharer.FlushAcks(ctx))
		})
	}
	all.Wait()
	if seen.Load() != int64(count) {
		log.Fatalf("wrote %d records, and the share group delivered %d", count, seen.Load())
	}
}

// settle has all members join at once, and returns when each partition has one owner and all have the same load.
// A member only sends heartbeats, on a connection of its own: 500 whole consumers would measure this program.
func settle() time.Duration {
	group := fmt.Sprint("settling-", time.Now().UnixNano())
	coordinator, settled := findCoordinator(group), make(chan struct{})
	var lock sync.Mutex
	var once sync.Once
	var took time.Duration
	owners, content := map[int32]int{}, 0
	var all sync.WaitGroup
	start := time.Now()
	for number := range *members {
		all.Go(func() {
			own := client()
			defer own.Close()
			var holds []int32
			heartbeat(own.Broker(coordinator), group, number, settled, func(assigned []int32) {
				lock.Lock()
				defer lock.Unlock()
				for _, partition := range holds {
					delete(owners, partition)
				}
				for _, partition := range assigned {
					if _, taken := owners[partition]; taken {
						log.Fatalf("partition %d has two owners", partition)
					}
					owners[partition] = number
				}
				if len(holds) == *partitions / *members {
					content--
				}
				if holds = assigned; len(holds) == *partitions / *members {
					content++
				}
				if content == *members {
					once.Do(func() { took = time.Since(start); close(settled) })
				}
			})
		})
	}
	all.Wait()
	return took
}

func findCoordinator(group string) int {
	request, asker := kmsg.NewPtrFindCoordinatorRequest(), client()
	defer asker.Close()
	request.CoordinatorKeys = []string{group}
	for ; ; time.Sleep(50 * time.Millisecond) {
		if found := must(request.RequestWith(ctx, asker)).Coordinators[0]; found.ErrorCode == 0 {
			return int(found.NodeID)
		}
	}
}

// heartbeat is one member, until the group has settled. Like a consumer, it confirms a new assignment at once.
func heartbeat(coordinator *kgo.Broker, group string, number int, settled chan struct{}, adopt func([]int32)) {
	request := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	request.Group, request.MemberID = group, fmt.Sprint("member-", number)
	request.RebalanceTimeoutMillis, request.SubscribedTopicNames = 300000, []string{*topic}
	request.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for pause := time.Duration(0); ; {
		select {
		case <-settled:
			request.MemberEpoch = -1
			must(request.RequestWith(ctx, coordinator))
			return
		case <-time.After(pause):
		}
		response := must(request.RequestWith(ctx, coordinator))
		if err := kerr.ErrorForCode(response.ErrorCode); kerr.IsRetriable(err) {
			pause = 50 * time.Millisecond
			continue
		} else {
			check(err)
		}
		request.MemberEpoch, request.RebalanceTimeoutMillis, request.SubscribedTopicNames = response.MemberEpoch, -1, nil
		request.Topics, pause = nil, time.Duration(response.HeartbeatIntervalMillis)*time.Millisecond
		if response.Assignment != nil {
			var assigned []int32
			request.Topics, pause = []kmsg.ConsumerGroupHeartbeatRequestTopic{}, 0
			for _, it := range response.Assignment.Topics {
				assigned = it.Partitions
				request.Topics = append(request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: it.TopicID, Partitions: assigned})
			}
			adopt(assigned)
		}
	}
}

package main

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

type saramaDriver struct {
	brokers []string
	history history
	leave   func()
}

func newSarama(bootstrap string) library {
	return &saramaDriver{brokers: []string{bootstrap}}
}

func (s *saramaDriver) perform(r request) any {
	switch r.Command {
	case "produce":
		return s.produce(r)
	case "consume":
		return s.consume(r)
	case "join":
		s.leave = s.join(r, &handler{history: &s.history})
	case "history":
		return s.history.all()
	case "leave":
		s.leave()
	case "transact":
		s.transact(r)
	default:
		return s.administer(r)
	}
	return nil
}

func (s *saramaDriver) administer(r request) any {
	admin := must(sarama.NewClusterAdmin(s.brokers, saramaSettings()))
	defer admin.Close()
	switch r.Command {
	case "create_topic":
		settings := map[string]*string{r.Key: &r.Value}
		detail := sarama.TopicDetail{NumPartitions: int32(r.Count), ReplicationFactor: 1, ConfigEntries: settings}
		check(admin.CreateTopic(r.Topic, &detail, false))
	case "grow_topic":
		check(admin.CreatePartitions(r.Topic, int32(r.Count), nil, false))
	case "set_setting":
		change := sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &r.Value}
		changes := map[string]sarama.IncrementalAlterConfigsEntry{r.Key: change}
		check(admin.IncrementalAlterConfig(sarama.TopicResource, r.Topic, changes, false))
	case "describe_topic":
		detail := must(admin.ListTopics())[r.Topic]
		return []any{detail.NumPartitions, detail.ConfigEntries[r.Key]}
	case "delete_topic":
		check(admin.DeleteTopic(r.Topic))
	case "list_topics":
		return slices.AppendSeq([]string{}, maps.Keys(must(admin.ListTopics())))
	case "list_groups":
		return slices.AppendSeq([]string{}, maps.Keys(must(admin.ListConsumerGroups())))
	case "committed":
		var sum int64
		for _, block := range must(admin.ListConsumerGroupOffsets(r.Group, nil)).Blocks[r.Topic] {
			sum += block.Offset
		}
		return sum
	case "delete_group":
		check(admin.DeleteConsumerGroup(r.Group))
	default:
		panic("unknown command " + r.Command)
	}
	return nil
}

func (s *saramaDriver) produce(r request) (offsets []int64) {
	settings := idempotentSettings()
	check(settings.Producer.Compression.UnmarshalText([]byte(r.Codec)))
	producer := must(sarama.NewSyncProducer(s.brokers, settings))
	defer producer.Close()
	var messages []*sarama.ProducerMessage
	for _, item := range r.Records {
		next := &sarama.ProducerMessage{
			Topic:     r.Topic,
			Partition: item.Partition,
			Timestamp: time.UnixMilli(item.Timestamp),
			Key:       sarama.ByteEncoder(toBytes(item.Key)),
			Value:     sarama.ByteEncoder(toBytes(item.Value)),
		}
		for _, header := range item.Headers {
			next.Headers = append(next.Headers, sarama.RecordHeader{Key: []byte(header[0]), Value: []byte(header[1])})
		}
		messages = append(messages, next)
	}
	check(producer.SendMessages(messages))
	for _, sent := range messages {
		offsets = append(offsets, sent.Offset)
	}
	return offsets
}

func (s *saramaDriver) transact(r request) {
	settings := idempotentSettings()
	settings.Producer.Transaction.ID = r.Topic
	producer := must(sarama.NewSyncProducer(s.brokers, settings))
	defer producer.Close()
	check(producer.BeginTxn())
	check(producer.SendMessages([]*sarama.ProducerMessage{{Topic: r.Topic + ".out", Value: sarama.StringEncoder(r.Value)}}))
	offsets := map[string][]*sarama.PartitionOffsetMetadata{r.Topic: {{Offset: int64(r.Count)}}}
	check(producer.AddOffsetsToTxn(offsets, r.Group))
	check(map[string]func() error{"commit": producer.CommitTxn, "abort": producer.AbortTxn}[r.Ends]())
}

func (s *saramaDriver) consume(r request) (records []record) {
	arrived := make(chan record)
	leave := s.join(r, &handler{history: &history{}, arrived: arrived})
	defer leave()
	for range r.Count {
		records = append(records, <-arrived)
	}
	return records
}

// join keeps a member in the group, and returns the function that makes it commit and leave.
func (s *saramaDriver) join(r request, member *handler) func() {
	settings := saramaSettings()
	settings.Consumer.Offsets.Initial = sarama.OffsetOldest
	settings.Consumer.IsolationLevel = sarama.ReadCommitted
	settings.Consumer.MaxWaitTime = 100 * time.Millisecond
	settings.Consumer.Group.Session.Timeout = 45 * time.Second
	settings.Consumer.Group.Heartbeat.Interval = 200 * time.Millisecond
	settings.Consumer.Group.InstanceId = r.Instance
	if r.Strategy == "cooperative" {
		settings.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyCooperativeSticky()}
	}
	group := must(sarama.NewConsumerGroup(s.brokers, r.Group, settings))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			check(group.Consume(ctx, []string{r.Topic}, member))
		}
	})
	return func() {
		cancel()
		running.Wait()
		check(group.Close())
	}
}

func saramaSettings() *sarama.Config {
	settings := sarama.NewConfig()
	settings.Version = sarama.MaxVersion
	return settings
}

func idempotentSettings() *sarama.Config {
	settings := saramaSettings()
	settings.Producer.Idempotent = true
	settings.Producer.RequiredAcks = sarama.WaitForAll
	settings.Producer.Return.Successes = true
	settings.Producer.Partitioner = sarama.NewManualPartitioner
	settings.Net.MaxOpenRequests = 1
	return settings
}

// A handler notes its member's partitions, and passes records on if someone waits for them.
type handler struct {
	history *history
	arrived chan<- record
}

func (*handler) Setup(sarama.ConsumerGroupSession) error { return nil }

func (*handler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h *handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	partition := []int32{claim.Partition()}
	h.history.change(partition, nil)
	defer h.history.change(nil, partition)
	for got := range claim.Messages() {
		item := record{got.Partition, got.Offset, got.Timestamp.UnixMilli(), toText(got.Key), toText(got.Value), [][2]string{}}
		for _, header := range got.Headers {
			item.Headers = append(item.Headers, [2]string{string(header.Key), string(header.Value)})
		}
		select {
		case h.arrived <- item:
			session.MarkMessage(got, "")
		case <-session.Context().Done():
			return nil
		}
	}
	return nil
}

package main

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type franz struct {
	seeds      []string
	members    []*kgo.Client
	received   journal[string]
	deliveries journal[[2]any]
	history    history
}

func newFranz(bootstrap string) library {
	return &franz{seeds: strings.Split(bootstrap, ",")}
}

func (f *franz) perform(r request) any {
	ctx := context.Background()
	switch r.Command {
	case "produce":
		return f.produce(ctx, r)
	case "consume":
		return f.consume(ctx, r)
	case "join":
		f.join(ctx, r)
	case "history":
		return f.history.all()
	case "received":
		return f.received.all()
	case "share":
		f.share(ctx, r)
	case "deliveries":
		return f.deliveries.all()
	case "leave":
		for _, member := range f.members {
			member.Close()
		}
	case "transact":
		f.transact(ctx, r)
	default:
		return f.administer(ctx, r)
	}
	return nil
}

func (f *franz) administer(ctx context.Context, r request) any {
	// A new client each time, since one caches metadata.
	admin := kadm.NewClient(f.client())
	defer admin.Close()
	switch r.Command {
	case "create_topic":
		must(admin.CreateTopic(ctx, int32(r.Count), 1, map[string]*string{r.Key: &r.Value}, r.Topic))
	case "grow_topic":
		check(must(admin.UpdatePartitions(ctx, r.Count, r.Topic)).Error())
	case "set_setting":
		check(must(admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: r.Key, Value: &r.Value}}, r.Topic))[0].Err)
	case "describe_topic":
		for _, setting := range must(admin.DescribeTopicConfigs(ctx, r.Topic))[0].Configs {
			if setting.Key == r.Key {
				return []any{len(must(admin.ListTopics(ctx, r.Topic))[r.Topic].Partitions), setting.Value}
			}
		}
	case "delete_topic":
		must(admin.DeleteTopic(ctx, r.Topic))
	case "list_topics":
		return must(admin.ListTopics(ctx)).Names()
	case "list_groups":
		return must(admin.ListGroups(ctx)).Groups()
	case "committed":
		var sum int64
		for _, offset := range must(admin.FetchOffsets(ctx, r.Group))[r.Topic] {
			sum += offset.At
		}
		return sum
	case "delete_group":
		must(admin.DeleteGroup(ctx, r.Group))
	default:
		panic("unknown command " + r.Command)
	}
	return nil
}

func (f *franz) produce(ctx context.Context, r request) (offsets []int64) {
	codec := map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	}[r.Codec]
	producer := f.client(kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer producer.Close()
	var records []*kgo.Record
	for _, item := range r.Records {
		next := &kgo.Record{
			Topic:     r.Topic,
			Partition: item.Partition,
			Timestamp: time.UnixMilli(item.Timestamp),
			Key:       toBytes(item.Key),
			Value:     toBytes(item.Value),
		}
		for _, header := range item.Headers {
			next.Headers = append(next.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
		}
		records = append(records, next)
	}
	check(producer.ProduceSync(ctx, records...).FirstErr())
	for _, sent := range records {
		offsets = append(offsets, sent.Offset)
	}
	return offsets
}

func (f *franz) consume(ctx context.Context, r request) (records []record) {
	consumer := f.consumer(r)
	defer consumer.Close()
	for len(records) < r.Count {
		fetches := consumer.PollFetches(ctx)
		check(fetches.Err())
		fetches.EachRecord(func(got *kgo.Record) {
			item := record{got.Partition, got.Offset, got.Timestamp.UnixMilli(), toText(got.Key), toText(got.Value), [][2]string{}}
			for _, header := range got.Headers {
				item.Headers = append(item.Headers, [2]string{header.Key, string(header.Value)})
			}
			records = append(records, item)
		})
	}
	check(consumer.CommitUncommittedOffsets(ctx))
	return records
}

func (f *franz) transact(ctx context.Context, r request) {
	session := must(kgo.NewGroupTransactSession(kgo.SeedBrokers(f.seeds...), kgo.TransactionalID(r.Topic),
		kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(r.Topic), kgo.FetchMaxWait(100*time.Millisecond)))
	defer session.Close()
	for next := int64(0); next < int64(r.Count); {
		fetches := session.PollRecords(ctx, 1)
		check(fetches.Err())
		fetches.EachRecord(func(got *kgo.Record) { next = got.Offset + 1 })
	}
	check(session.Begin())
	check(session.ProduceSync(ctx, &kgo.Record{Topic: r.Topic + ".out", Value: []byte(r.Value)}).FirstErr())
	must(session.End(ctx, r.Ends == "commit"))
}

func (f *franz) join(ctx context.Context, r request) {
	balancer := map[string]kgo.GroupBalancer{
		"eager":       kgo.RangeBalancer(),
		"cooperative": kgo.CooperativeStickyBalancer(),
		"consumer":    kgo.CooperativeStickyBalancer(),
	}
	options := []kgo.Opt{
		kgo.Balancers(balancer[r.Strategy]),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, gained map[string][]int32) {
			f.history.change(gained[r.Topic], nil)
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			f.history.change(nil, lost[r.Topic])
		}),
	}
	if r.Instance != "" {
		options = append(options, kgo.InstanceID(r.Instance))
	}
	if r.Strategy == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	if strings.HasPrefix(r.Topic, "^") {
		options = append(options, kgo.ConsumeRegex())
	}
	member := f.consumer(r, options...)
	f.poll(ctx, member, func(records []*kgo.Record) {
		for _, got := range records {
			f.received.add(string(got.Value))
		}
		// The next commit makes up for one that fails.
		_ = member.CommitUncommittedOffsets(ctx)
	})
}

func (f *franz) share(ctx context.Context, r request) {
	var failed sync.Map
	member := f.client(kgo.ShareGroup(r.Group), kgo.ConsumeTopics(r.Topic), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			for _, result := range results {
				if result.Err != nil {
					failed.Store(result.Partition, true)
				}
			}
		}))
	f.poll(ctx, member, func(records []*kgo.Record) {
		failed.Clear()
		member.MarkAcks(kgo.AckAccept, records...)
		flushed := member.FlushAcks(ctx) == nil
		for _, got := range records {
			_, refused := failed.Load(got.Partition)
			f.deliveries.add([2]any{string(got.Value), flushed && !refused})
		}
	})
}

// poll hands on what a member reads, until it leaves.
func (f *franz) poll(ctx context.Context, member *kgo.Client, handle func([]*kgo.Record)) {
	f.members = append(f.members, member)
	go func() {
		for fetches := member.PollFetches(ctx); !fetches.IsClientClosed(); fetches = member.PollFetches(ctx) {
			if records := fetches.Records(); len(records) > 0 {
				handle(records)
			}
		}
	}()
}

func (f *franz) consumer(r request, options ...kgo.Opt) *kgo.Client {
	return f.client(append(options, kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(r.Topic), kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.HeartbeatInterval(200*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))...)
}

func (f *franz) client(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(f.seeds...))...))
}

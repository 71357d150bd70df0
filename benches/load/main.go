// Command load writes records to a topic with franz-go, reads them all back, and prints one line of JSON.
// It fails unless every record is acknowledged and every consumer sees as many records and bytes.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

var (
	brokers    = flag.String("brokers", "127.0.0.1:9092", "bootstrap servers")
	topic      = flag.String("topic", "load", "topic, created if absent")
	partitions = flag.Int("partitions", 12, "partitions of a new topic")
	replicas   = flag.Int("replicas", 1, "replicas of a new topic")
	setting    = flag.String("setting", "", "one KEY=VALUE setting for a new topic")
	records    = flag.Int("records", 100000, "records in all; 0 only creates the topic")
	size       = flag.Int("size", 1024, "bytes in a value")
	producers  = flag.Int("producers", 1, "idempotent acks=all clients")
	consumers  = flag.Int("consumers", 1, "clients that each read everything")
	batch      = flag.Int("batch", 65536, "largest batch in bytes")
	linger     = flag.Duration("linger", 0, "producer linger")
	codec      = flag.String("codec", "none", "none, lz4 or zstd; the last two send JSON-like text")
	keyed      = flag.Bool("keyed", false, "spread records over partitions by key")
	oneByOne   = flag.Bool("one-by-one", false, "each producer waits for each acknowledgement")
	rate       = flag.Int("rate", 0, "records a second in all; also measures end-to-end latency")
	drains     = flag.Bool("drain", false, "only reads so many records, from the start of the topic; or only waits for a crowd of partitions")
	authority  = flag.String("tls", "", "PEM file of the authority to trust")
	user       = flag.String("user", "", "logs in with PLAIN, with the same word as its password")
	ctx, stop  = context.WithTimeout(context.Background(), 5*time.Minute)
	began      = time.Now()
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func client(options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.SeedBrokers(strings.Split(*brokers, ",")...), kgo.MetadataMinAge(100*time.Millisecond))
	if *authority != "" {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(must(os.ReadFile(*authority)))
		options = append(options, kgo.DialTLSConfig(&tls.Config{RootCAs: roots}))
	}
	if *user != "" {
		options = append(options, kgo.SASL(plain.Auth{User: *user, Pass: *user}.AsMechanism()))
	}
	return must(kgo.NewClient(options...))
}

// payloads returns a pool far larger than a batch, so that no codec gains from repeats.
// It is no larger than is sent: filling it takes longer than a broker may take to start.
func payloads() [][]byte {
	random := rand.NewChaCha8([32]byte{})
	pool := make([][]byte, min(8191, *records))
	for i := range pool {
		value := make([]byte, *size)
		if *codec == "none" {
			random.Read(value)
		} else {
			for value = value[:0]; len(value) < *size; {
				n := random.Uint64()
				value = fmt.Appendf(value, `{"user":%d,"event":"view","page":"/items/%d","ms":%d}`, n%1e6, n>>20%1e4, n>>40%900)
			}
		}
		pool[i] = value[:*size]
	}
	return pool
}

// endOffsets creates the topic if need be, and waits until every partition has a leader that answers.
func endOffsets() map[int32]kgo.Offset {
	admin := kadm.NewClient(client())
	defer admin.Close()
	admin.SetTimeoutMillis(120000)
	settings := map[string]*string{}
	if key, value, found := strings.Cut(*setting, "="); found {
		settings[key] = &value
	}
	created, err := admin.CreateTopic(ctx, int32(*partitions), int16(*replicas), settings, *topic)
	if err != nil && !strings.Contains(fmt.Sprint(created.Err), "TOPIC_ALREADY_EXISTS") {
		log.Fatal(err)
	}
	for ; ; time.Sleep(50 * time.Millisecond) {
		check(ctx.Err())
		listed, err := admin.ListEndOffsets(ctx, *topic)
		if err == nil && listed.Error() == nil && len(listed[*topic]) == *partitions {
			offsets := map[int32]kgo.Offset{}
			listed.Each(func(end kadm.ListedOffset) { offsets[end.Partition] = kgo.NewOffset().At(end.Offset) })
			return offsets
		}
	}
}

func produce(producer *kgo.Client, number, count int, pool [][]byte, start time.Time) {
	done := func(_ *kgo.Record, err error) { check(err) }
	for i := range count {
		serial := i**producers + number
		record := &kgo.Record{Value: pool[serial%len(pool)]}
		if *keyed {
			record.Key = binary.BigEndian.AppendUint64(nil, uint64(serial))
		}
		if *rate > 0 {
			time.Sleep(time.Until(start.Add(time.Duration(serial) * time.Second / time.Duration(*rate))))
			record.Value = slices.Clone(record.Value)
			binary.BigEndian.PutUint64(record.Value, uint64(time.Since(began)))
		}
		if *oneByOne {
			check(producer.ProduceSync(ctx, record).FirstErr())
		} else {
			producer.Produce(ctx, record, done)
		}
	}
	check(producer.Flush(ctx))
}

func consume(consumer *kgo.Client, count int) (latencies []time.Duration) {
	seen, bytes := 0, 0
	for seen < count {
		fetches := consumer.PollFetches(ctx)
		check(fetches.Err())
		now := time.Since(began)
		fetches.EachRecord(func(record *kgo.Record) {
			seen, bytes = seen+1, bytes+len(record.Value)
			if *rate > 0 {
				latencies = append(latencies, now-time.Duration(binary.BigEndian.Uint64(record.Value)))
			}
		})
	}
	if seen != count || bytes != count**size {
		log.Fatalf("wrote %d records, read %d holding %d bytes", count, seen, bytes)
	}
	return latencies
}

func main() {
	defer stop()
	flag.Parse()
	from := map[string]map[int32]kgo.Offset{*topic: endOffsets()}
	if *noise != "" {
		check(json.NewEncoder(os.Stdout).Encode(map[string]int64{"attempts": makeNoise()}))
		return
	}
	if *crowd != "" {
		makeCrowd()
		fmt.Println("{}")
		return
	}
	if *members > 0 {
		check(json.NewEncoder(os.Stdout).Encode(map[string]float64{"settle_s": settle().Seconds()}))
		return
	}
	if *drains {
		start := time.Now()
		consume(client(kgo.ConsumeTopics(*topic)), *records)
		check(json.NewEncoder(os.Stdout).Encode(map[string]float64{"seconds": time.Since(start).Seconds()}))
		return
	}
	codecs := map[string]kgo.CompressionCodec{"none": kgo.NoCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()}
	pool, each := payloads(), *records / *producers
	total := each * *producers

	var clients sync.WaitGroup
	latencies := make([][]time.Duration, *consumers)
	start := time.Now()
	for number := range *consumers {
		consumer := client(kgo.ConsumePartitions(from), kgo.FetchMaxWait(500*time.Millisecond))
		clients.Go(func() { latencies[number] = consume(consumer, total) })
	}
	if *sharers > 0 {
		clients.Go(func() { share(total) })
	}
	for number := range *producers {
		producer := client(kgo.DefaultProduceTopic(*topic), kgo.ProducerLinger(*linger),
			kgo.ProducerBatchMaxBytes(int32(*batch)), kgo.ProducerBatchCompression(codecs[*codec]))
		clients.Go(func() { produce(producer, number, each, pool, start) })
	}
	clients.Wait()

	report := map[string]float64{"records": float64(total), "seconds": time.Since(start).Seconds()}
	if all := slices.Concat(latencies...); len(all) > 0 {
		all = all[len(all)/10:] // The first tenth includes connecting.
		slices.Sort(all)
		for name, share := range map[string]float64{"p50_ms": 0.5, "p99_ms": 0.99, "p999_ms": 0.999} {
			report[name] = all[int(share*float64(len(all)))].Seconds() * 1000
		}
	}
	check(json.NewEncoder(os.Stdout).Encode(report))
}

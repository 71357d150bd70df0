import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.errors.InvalidStateStoreException;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.QueryableStoreTypes;
import org.apache.kafka.streams.state.Stores;

/** One instance of a Streams application that counts equal values, which takes a repartition topic and a store. */
final class Counter {
  private static final String STORE = "counts";

  private final KafkaStreams streams;

  Counter(String bootstrap, String topic, String group, String endpoint) throws IOException {
    var builder = new StreamsBuilder();
    builder.<String, String>stream(topic)
        .groupBy((key, value) -> value, Grouped.as("by-value"))
        .count(Materialized.as(Stores.inMemoryKeyValueStore(STORE)))
        .toStream()
        .mapValues(count -> count.toString())
        .to(topic + ".out");
    Map<String, Object> settings = Map.ofEntries(
        Map.entry("bootstrap.servers", bootstrap),
        Map.entry("application.id", group),
        Map.entry("application.server", endpoint),
        Map.entry("group.protocol", "streams"),
        Map.entry("processing.guarantee", "exactly_once_v2"),
        Map.entry("producer.transaction.timeout.ms", 30_000),
        Map.entry("statestore.cache.max.bytes", 0),
        Map.entry("fetch.max.wait.ms", 100),
        Map.entry("default.key.serde", Serdes.StringSerde.class),
        Map.entry("default.value.serde", Serdes.StringSerde.class),
        Map.entry("state.dir", Files.createTempDirectory(Path.of(""), "state").toAbsolutePath().toString()));
    streams = new KafkaStreams(builder.build(), new StreamsConfig(settings));
    streams.start();
  }

  Map<String, Object> describe() {
    Map<String, Object> endpoints = new HashMap<>();
    for (var one : streams.metadataForAllStreamsClients()) {
      endpoints.put(
          one.host() + ":" + one.port(),
          Map.of("active", names(one.topicPartitions()), "standby", names(one.standbyTopicPartitions())));
    }
    return Map.of("state", streams.state(), "endpoints", endpoints, "counts", counts());
  }

  void close() {
    streams.close();
  }

  private Map<String, Long> counts() {
    Map<String, Long> counts = new HashMap<>();
    var query = StoreQueryParameters.fromNameAndType(STORE, QueryableStoreTypes.<String, Long>keyValueStore());
    try (var entries = streams.store(query).all()) {
      entries.forEachRemaining(entry -> counts.put(entry.key, entry.value));
      return counts;
    } catch (InvalidStateStoreException rebalancing) {
      return Map.of();
    }
  }

  private static List<String> names(Set<TopicPartition> partitions) {
    return partitions.stream().map(TopicPartition::toString).sorted().toList();
  }
}

import java.io.FileReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/**
 * Clients of every kind, which print a line for each record that they are done with: "CLIENT PARTITION OFFSET VALUE".
 *
 * <p>Its arguments are a properties file and the clients to run. The producer writes to {@code app.in} until there is
 * a file {@code enough}, and the others read that. Any exception that a client lets through ends the program.
 */
public final class Workload {
  private static final String IN = "app.in";
  private static final Duration POLL = Duration.ofMillis(200);
  private static final Properties COMMON = new Properties();

  private interface Client {
    void run() throws Exception;
  }

  public static void main(String[] args) throws Exception {
    try (var file = new FileReader(args[0])) {
      COMMON.load(file);
    }
    Map<String, Client> clients = Map.of(
        "producer", Workload::produce,
        "copier", Workload::copy,
        "classic", () -> consume("classic"),
        "consumer", () -> consume("consumer"),
        "share", Workload::share,
        "streams-classic", () -> count("classic"),
        "streams-streams", () -> count("streams"));
    for (String name : List.of(args).subList(1, args.length)) {
      new Thread(() -> {
        try {
          clients.get(name).run();
        } catch (Throwable failure) {
          fail(failure);
        }
      }, name).start();
    }
  }

  private static void produce() throws Exception {
    try (var producer = new KafkaProducer<>(with(Map.of()), new StringSerializer(), new StringSerializer())) {
      for (long number = 0; !Files.exists(Path.of("enough")); number++) {
        String value = Long.toString(number);
        producer.send(new ProducerRecord<>(IN, "key-" + number % 20, value), (stored, failure) -> {
          if (failure != null) {
            fail(failure);
          }
          say("producer", stored.partition(), stored.offset(), value);
        });
        Thread.sleep(20);
      }
    }
    System.out.println("\nthe producer has ended");
  }

  /** It aborts each seventh transaction, and then copies those records again. */
  private static void copy() {
    var producer = new KafkaProducer<>(
        with(Map.of("transactional.id", "app.copier")), new StringSerializer(), new StringSerializer());
    producer.initTransactions();
    var consumer = consumer("app.copier", "classic");
    for (int round = 0; ; round++) {
      var records = consumer.poll(POLL);
      if (records.isEmpty()) {
        continue;
      }
      producer.beginTransaction();
      records.forEach(it -> producer.send(new ProducerRecord<>("app.copies", it.partition(), it.key(), it.value())));
      producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
      if (round % 7 == 0) {
        producer.flush();
        producer.abortTransaction();
        records.partitions().forEach(it -> consumer.seek(it, records.records(it).get(0).offset()));
      } else {
        producer.commitTransaction();
        records.forEach(it -> say("copier", it));
      }
    }
  }

  private static void consume(String protocol) {
    var consumer = consumer("app." + protocol, protocol);
    var committed = new HashMap<Integer, Long>();
    while (true) {
      var records = consumer.poll(POLL);
      for (var it : records) {
        require(it.offset() >= committed.getOrDefault(it.partition(), 0L), "came again after its commit", it);
        say(protocol, it);
      }
      try {
        consumer.commitSync(records.nextOffsets());
        records.nextOffsets().forEach((partition, next) -> committed.put(partition.partition(), next.offset()));
      } catch (CommitFailedException | RebalanceInProgressException rebalance) {
        System.err.println("a commit met a rebalance: " + rebalance);
      }
    }
  }

  private static void share() {
    var settings = with(Map.of("group.id", "app.share", "share.acknowledgement.mode", "explicit"));
    var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    consumer.subscribe(List.of(IN));
    Set<String> accepted = new HashSet<>();
    while (true) {
      var taken = new ArrayList<ConsumerRecord<String, String>>();
      for (var it : consumer.poll(POLL)) {
        require(!accepted.contains(it.value()), "came again after it was accepted", it);
        consumer.acknowledge(it, AcknowledgeType.ACCEPT);
        taken.add(it);
        say("share", it);
      }
      consumer.commitSync().forEach((partition, failure) -> taken.stream()
          .filter(it -> failure.isEmpty() && it.partition() == partition.partition())
          .forEach(it -> accepted.add(it.value())));
    }
  }

  private static void count(String protocol) {
    var builder = new StreamsBuilder();
    builder.stream(IN, Consumed.with(Serdes.String(), Serdes.String()))
        .peek((key, value) -> say("streams-" + protocol, 0, 0, value))
        .groupByKey()
        .count()
        .toStream()
        .mapValues(count -> count.toString())
        .to("app.counts", Produced.with(Serdes.String(), Serdes.String()));
    var streams = new KafkaStreams(builder.build(), with(Map.of(
        "application.id", "app.streams",
        "group.protocol", protocol,
        "processing.guarantee", "exactly_once_v2",
        "replication.factor", "3",
        "default.dsl.store", "in_memory",
        "statestore.cache.max.bytes", "0",
        "commit.interval.ms", "500",
        "state.dir", "state")));
    streams.setUncaughtExceptionHandler(failure -> {
      fail(failure);
      return null;
    });
    streams.start();
  }

  private static KafkaConsumer<String, String> consumer(String group, String protocol) {
    var settings = with(Map.of(
        "group.id", group,
        "group.protocol", protocol,
        "auto.offset.reset", "earliest",
        "enable.auto.commit", "false",
        "fetch.min.bytes", "2000"));
    var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    consumer.subscribe(List.of(IN));
    return consumer;
  }

  private static Properties with(Map<String, String> own) {
    var settings = new Properties();
    settings.putAll(COMMON);
    settings.putAll(own);
    return settings;
  }

  private static void require(boolean holds, String otherwise, ConsumerRecord<String, String> it) {
    if (!holds) {
      throw new IllegalStateException("offset " + it.offset() + " of partition " + it.partition() + " " + otherwise);
    }
  }

  private static void say(String client, ConsumerRecord<String, String> it) {
    say(client, it.partition(), it.offset(), it.value());
  }

  private static void say(String client, int partition, long offset, String value) {
    System.out.println(client + " " + partition + " " + offset + " " + value);
  }

  private static void fail(Throwable failure) {
    System.err.println(Thread.currentThread().getName() + " has failed");
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}

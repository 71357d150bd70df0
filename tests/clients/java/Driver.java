import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.GroupListing;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives Kafka's own clients with the commands that ../driver.py describes. */
public final class Driver {
  record Item(int partition, long offset, long timestamp, String key, String value, List<List<String>> headers) {}

  record Request(
      String command, String topic, String group, String codec, String strategy, String instance,
      String key, String value, String ends, int count, List<Item> records) {}

  private final String bootstrap;
  private final Admin admin;
  private final List<Set<Integer>> changes = new CopyOnWriteArrayList<>();
  private final Collection<String> received = new ConcurrentLinkedQueue<>();
  private final Collection<List<Object>> deliveries = new ConcurrentLinkedQueue<>();
  private final List<Thread> members = new ArrayList<>();
  private Counter counter;
  private volatile boolean leaving;

  private Driver(String bootstrap) {
    this.bootstrap = bootstrap;
    this.admin = Admin.create(Map.of("bootstrap.servers", bootstrap));
  }

  public static void main(String[] args) throws Exception {
    var driver = new Driver(args[0]);
    var json = new ObjectMapper();
    var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      Map<String, Object> answer;
      try {
        answer = Collections.singletonMap("result", driver.perform(json.readValue(line, Request.class)));
      } catch (Exception error) {
        answer = Map.of("error", error + ", caused by " + error.getCause());
      }
      System.out.write(json.writeValueAsBytes(answer));
      System.out.println();
    }
    System.exit(0);
  }

  private Object perform(Request request) throws Exception {
    String topic = request.topic();
    return switch (request.command()) {
      case "produce" -> produce(request);
      case "consume" -> consume(request);
      case "join" -> join(request);
      case "history" -> changes;
      case "received" -> received;
      case "share" -> share(request);
      case "deliveries" -> deliveries;
      case "stream" -> {
        counter = new Counter(bootstrap, topic, request.group(), request.instance());
        yield null;
      }
      case "streaming" -> counter.describe();
      case "leave" -> leave();
      case "create_topic" -> {
        var created = new NewTopic(topic, request.count(), (short) 1).configs(Map.of(request.key(), request.value()));
        yield admin.createTopics(List.of(created)).all().get();
      }
      case "grow_topic" -> admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(request.count()))).all().get();
      case "set_setting" -> {
        var change = new AlterConfigOp(new ConfigEntry(request.key(), request.value()), AlterConfigOp.OpType.SET);
        yield admin.incrementalAlterConfigs(Map.of(resource(topic), List.of(change))).all().get();
      }
      case "describe_topic" -> List.of(
          admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().size(),
          admin.describeConfigs(List.of(resource(topic))).all().get().get(resource(topic)).get(request.key()).value());
      case "delete_topic" -> admin.deleteTopics(List.of(topic)).all().get();
      case "list_topics" -> admin.listTopics().names().get();
      case "list_groups" -> admin.listGroups().all().get().stream().map(GroupListing::groupId).toList();
      case "committed" -> admin.listConsumerGroupOffsets(request.group()).partitionsToOffsetAndMetadata().get()
          .entrySet().stream()
          .filter(entry -> entry.getKey().topic().equals(topic))
          .mapToLong(entry -> entry.getValue().offset())
          .sum();
      case "delete_group" -> admin.deleteConsumerGroups(List.of(request.group())).all().get();
      case "transact" -> transact(request);
      default -> throw new IllegalArgumentException(request.command());
    };
  }

  private List<Long> produce(Request request) throws Exception {
    try (var producer = producer("compression.type", request.codec())) {
      List<Future<RecordMetadata>> sent = new ArrayList<>();
      for (Item item : request.records()) {
        var record = new ProducerRecord<>(request.topic(), item.partition(), item.timestamp(), item.key(), item.value());
        item.headers().forEach(header -> record.headers().add(header.get(0), header.get(1).getBytes(UTF_8)));
        sent.add(producer.send(record));
      }
      List<Long> offsets = new ArrayList<>();
      for (var one : sent) {
        offsets.add(one.get().offset());
      }
      return offsets;
    }
  }

  private List<Item> consume(Request request) {
    try (var consumer = consumer(request)) {
      consumer.subscribe(List.of(request.topic()));
      List<Item> items = new ArrayList<>();
      while (items.size() < request.count()) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          var headers = Arrays.stream(record.headers().toArray())
              .map(header -> List.of(header.key(), new String(header.value(), UTF_8)))
              .toList();
          items.add(new Item(record.partition(), record.offset(), record.timestamp(), record.key(), record.value(), headers));
        }
      }
      consumer.commitSync();
      return items;
    }
  }

  private Void join(Request request) {
    Set<Integer> owned = new TreeSet<>();
    var listener = new ConsumerRebalanceListener() {
      @Override
      public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        partitions.forEach(one -> owned.add(one.partition()));
        changes.add(Set.copyOf(owned));
      }

      @Override
      public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        partitions.forEach(one -> owned.remove(one.partition()));
        changes.add(Set.copyOf(owned));
      }
    };
    return start(() -> {
      try (var consumer = consumer(request)) {
        if (request.topic().startsWith("^")) {
          consumer.subscribe(new SubscriptionPattern(request.topic()), listener);
        } else {
          consumer.subscribe(List.of(request.topic()), listener);
        }
        while (!leaving) {
          var records = consumer.poll(Duration.ofMillis(50));
          records.forEach(record -> received.add(record.value()));
          if (!records.isEmpty()) {
            commit(consumer);
          }
        }
      }
    });
  }

  private static void commit(KafkaConsumer<String, String> consumer) {
    try {
      consumer.commitSync();
    } catch (KafkaException error) {
      System.err.println("The next commit must make up for this one: " + error);
    }
  }

  private Void share(Request request) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", bootstrap, "group.id", request.group(), "fetch.max.wait.ms", 100);
    return start(() -> {
      try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
        consumer.subscribe(List.of(request.topic()));
        while (!leaving) {
          var records = consumer.poll(Duration.ofMillis(50));
          if (!records.isEmpty()) {
            Map<Integer, Optional<KafkaException>> errors = new HashMap<>();
            consumer.commitSync(Duration.ofSeconds(10)).forEach((one, error) -> errors.put(one.partition(), error));
            records.forEach(
                record -> deliveries.add(List.of(record.value(), Optional.empty().equals(errors.get(record.partition())))));
          }
        }
      }
    });
  }

  private Void start(Runnable polling) {
    var member = new Thread(polling);
    members.add(member);
    member.start();
    return null;
  }

  private Void leave() throws InterruptedException {
    leaving = true;
    for (var member : members) {
      member.join();
    }
    if (counter != null) {
      counter.close();
    }
    return null;
  }

  private Void transact(Request request) throws Exception {
    try (var producer = producer("transactional.id", request.topic()); var consumer = consumer(request)) {
      producer.initTransactions();
      producer.beginTransaction();
      producer.send(new ProducerRecord<>(request.topic() + ".out", request.value())).get();
      var offsets = Map.of(new TopicPartition(request.topic(), 0), new OffsetAndMetadata(request.count()));
      producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
      if (request.ends().equals("commit")) {
        producer.commitTransaction();
      } else {
        producer.abortTransaction();
      }
      return null;
    }
  }

  private KafkaProducer<String, String> producer(String key, String value) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", bootstrap, "enable.idempotence", true, "max.block.ms", 20_000, key, value);
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  private KafkaConsumer<String, String> consumer(Request request) {
    var assignor = "cooperative".equals(request.strategy()) ? CooperativeStickyAssignor.class : RangeAssignor.class;
    Map<String, Object> settings = new HashMap<>(Map.of(
        "bootstrap.servers", bootstrap,
        "group.id", request.group(),
        "auto.offset.reset", "earliest",
        "enable.auto.commit", false,
        "isolation.level", "read_committed",
        "fetch.max.wait.ms", 100));
    settings.putAll("consumer".equals(request.strategy())
        ? Map.of("group.protocol", "consumer")
        : Map.of("heartbeat.interval.ms", 200, "partition.assignment.strategy", assignor.getName()));
    if (request.instance() != null) {
      settings.put("group.instance.id", request.instance());
    }
    return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
  }

  private static ConfigResource resource(String topic) {
    return new ConfigResource(ConfigResource.Type.TOPIC, topic);
  }
}

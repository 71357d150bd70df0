import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.server.log.remote.metadata.storage.RemoteLogMetadataTopicPartitioner;
import org.apache.kafka.server.log.remote.metadata.storage.serialization.RemoteLogMetadataSerde;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadataUpdate;

/** Prints the remote metadata of a cluster as Kafka reads it, and fails if Kafka would have put a record elsewhere. */
public class RemoteMetadata {
    public static void main(String[] args) {
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            var all = consumer.partitionsFor("__remote_log_metadata").stream()
                .map(it -> new TopicPartition(it.topic(), it.partition())).toList();
            consumer.assign(all);
            var ends = consumer.endOffsets(all);
            var partitioner = new RemoteLogMetadataTopicPartitioner(all.size());
            while (all.stream().anyMatch(it -> consumer.position(it) < ends.get(it))) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    var read = new RemoteLogMetadataSerde().deserialize(record.value());
                    if (partitioner.metadataPartition(read.topicIdPartition()) != record.partition()) {
                        throw new IllegalStateException(read + " is in partition " + record.partition());
                    }
                    var story = read instanceof RemoteLogSegmentMetadata it
                        ? it.state() + " " + it.startOffset() + ".." + it.endOffset()
                        : ((RemoteLogSegmentMetadataUpdate) read).state();
                    System.out.println(read.topicIdPartition().topicPartition() + " " + story);
                }
            }
        }
    }
}

import java.nio.charset.StandardCharsets;
import java.util.concurrent.Semaphore;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * A Flink job that reads words from {@code TOPIC}, and writes "word count" to {@code TOPIC.out} exactly once.
 *
 * <p>Its arguments are the bootstrap servers, the topic, the way to name transactions, and Flink's settings as
 * {@code KEY=VALUE}. The word "hang" stops the task that counts it, between its next checkpoint and that one's commit.
 */
public final class Tally {
  public static void main(String[] args) throws Exception {
    String bootstrap = args[0];
    String topic = args[1];
    var settings = new Configuration();
    for (int i = 3; i < args.length; i++) {
      settings.setString(args[i].split("=")[0], args[i].split("=")[1]);
    }
    var source = KafkaSource.<String>builder()
        .setBootstrapServers(bootstrap)
        .setTopics(topic)
        .setGroupId(topic)
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setValueOnlyDeserializer(new SimpleStringSchema())
        .build();
    var sink = KafkaSink.<String>builder()
        .setBootstrapServers(bootstrap)
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(topic)
        .setTransactionNamingStrategy(TransactionNamingStrategy.valueOf(args[2]))
        // Flink asks for an hour, and a broker allows 15 minutes.
        .setProperty("transaction.timeout.ms", "900000")
        .setRecordSerializer(KafkaRecordSerializationSchema.<String>builder()
            .setTopic(topic + ".out")
            .setKeySerializationSchema((String line) -> line.split(" ")[0].getBytes(StandardCharsets.UTF_8))
            .setValueSerializationSchema(new SimpleStringSchema())
            .build())
        .build();

    var environment = StreamExecutionEnvironment.getExecutionEnvironment(settings);
    var counted = environment.fromSource(source, WatermarkStrategy.noWatermarks(), "words")
        .keyBy(word -> word)
        .map(new Count());
    // Of two branches in one task, the first is told first that a checkpoint is complete.
    counted.map(new Hang());
    counted.sinkTo(sink);
    environment.execute();
  }

  private static final class Count extends RichMapFunction<String, String> {
    @Override
    public String map(String word) throws Exception {
      var state = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Long.class));
      state.update(state.value() == null ? 1 : state.value() + 1);
      return word + " " + state.value();
    }
  }

  private static final class Hang implements MapFunction<String, String>, CheckpointedFunction, CheckpointListener {
    private boolean isAsked;
    private long from = Long.MAX_VALUE;

    @Override
    public String map(String line) {
      isAsked |= line.startsWith("hang ");
      return line;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) {}

    @Override
    public void snapshotState(FunctionSnapshotContext context) {
      if (isAsked) {
        from = Math.min(from, context.getCheckpointId());
      }
    }

    @Override
    public void notifyCheckpointComplete(long checkpoint) {
      if (checkpoint >= from) {
        System.out.println("hanging after a checkpoint");
        new Semaphore(0).acquireUninterruptibly();
      }
    }
  }
}

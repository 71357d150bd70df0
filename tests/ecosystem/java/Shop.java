import java.io.FileReader;
import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.Semaphore;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Joined;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * A Streams application that joins orders with their payments and customers, and sums them by region and minute.
 *
 * <p>Its arguments are a properties file, and an order at which it hangs in the middle of a transaction, if any.
 * Its topics are named {@code APPLICATION.NAME}:
 *
 * <pre>
 * customers  customer       region
 * orders     order          customer
 * payments   order          amount
 * paid       order          "customer amount"
 * totals     region@minute  "count sum"
 * </pre>
 */
public final class Shop {
  private static final Duration TIME_TO_PAY = Duration.ofSeconds(10);
  private static final Duration GRACE = Duration.ofDays(1);

  public static void main(String[] args) throws Exception {
    var settings = new Properties();
    try (var file = new FileReader(args[0])) {
      settings.load(file);
    }
    var streams = new KafkaStreams(topology(settings.getProperty("application.id") + ".", args[1]), settings);
    streams.setGlobalStateRestoreListener(new RestoreReport());
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  private static Topology topology(String prefix, String hangAt) {
    var builder = new StreamsBuilder();
    KTable<String, String> customers = builder.table(prefix + "customers", Materialized.as("customers"));
    KStream<String, String> paid = builder.<String, String>stream(prefix + "orders").join(
        builder.<String, String>stream(prefix + "payments"),
        (customer, amount) -> customer + " " + amount,
        JoinWindows.ofTimeDifferenceAndGrace(TIME_TO_PAY, GRACE),
        StreamJoined.as("paying"));
    paid.to(prefix + "paid");
    paid.filter((order, sale) -> order.equals(hangAt)).foreach((order, sale) -> new Semaphore(0).acquireUninterruptibly());
    paid.map((order, sale) -> KeyValue.pair(sale.split(" ")[0], sale.split(" ")[1]))
        .join(customers, (amount, region) -> region + " " + amount, Joined.as("by-customer"))
        .map((customer, sale) -> KeyValue.pair(sale.split(" ")[0], sale.split(" ")[1]))
        .groupByKey(Grouped.as("by-region"))
        .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), GRACE))
        .aggregate(() -> "0 0", (region, amount, total) -> add(total, amount), Materialized.as("totals"))
        .toStream((window, total) -> window.key() + "@" + window.window().start())
        .to(prefix + "totals");
    return builder.build();
  }

  private static String add(String total, String amount) {
    String[] parts = total.split(" ");
    return (Long.parseLong(parts[0]) + 1) + " " + (Long.parseLong(parts[1]) + Long.parseLong(amount));
  }

  private static final class RestoreReport implements StateRestoreListener {
    @Override
    public void onRestoreStart(TopicPartition partition, String store, long start, long end) {}

    @Override
    public void onBatchRestored(TopicPartition partition, String store, long end, long count) {
      System.out.println("restored " + store + " " + count);
    }

    @Override
    public void onRestoreEnd(TopicPartition partition, String store, long count) {}
  }
}

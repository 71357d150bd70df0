import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Two connectors: one follows the lines of {@code file} into {@code topic}, and one appends values to {@code file}. */
public final class Lines {
  private static final String VERSION = "1";

  public static final class Source extends SourceConnector {
    private Map<String, String> settings;

    @Override public String version() { return VERSION; }
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public void start(Map<String, String> settings) { this.settings = settings; }
    @Override public void stop() {}
    @Override public Class<? extends Task> taskClass() { return Reader.class; }
    @Override public List<Map<String, String>> taskConfigs(int most) { return List.of(settings); }
    @Override public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> settings) { return ExactlyOnceSupport.SUPPORTED; }
  }

  public static final class Reader extends SourceTask {
    private String file;
    private String topic;
    private int done;

    @Override public String version() { return VERSION; }
    @Override public void stop() {}

    @Override
    public void start(Map<String, String> settings) {
      file = settings.get("file");
      topic = settings.get("topic");
      var stored = context.offsetStorageReader().offset(Map.of("file", file));
      done = stored == null ? 0 : ((Number) stored.get("lines")).intValue();
    }

    @Override
    public List<SourceRecord> poll() throws InterruptedException {
      Thread.sleep(100);
      List<SourceRecord> records = new ArrayList<>();
      try {
        // The last part is empty, or a line that is not finished.
        String[] parts = Files.readString(Path.of(file)).split("\n", -1);
        for (; done < parts.length - 1; done++) {
          records.add(new SourceRecord(Map.of("file", file), Map.of("lines", done + 1), topic, Schema.STRING_SCHEMA, parts[done]));
        }
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
      return records;
    }
  }

  public static final class Sink extends SinkConnector {
    private Map<String, String> settings;

    @Override public String version() { return VERSION; }
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public void start(Map<String, String> settings) { this.settings = settings; }
    @Override public void stop() {}
    @Override public Class<? extends Task> taskClass() { return Writer.class; }
    @Override public List<Map<String, String>> taskConfigs(int most) { return List.of(settings); }
  }

  public static final class Writer extends SinkTask {
    private Path file;

    @Override public String version() { return VERSION; }
    @Override public void start(Map<String, String> settings) { file = Path.of(settings.get("file")); }
    @Override public void stop() {}

    @Override
    public void put(Collection<SinkRecord> records) {
      try {
        // One write for each, so that a kill leaves no half line.
        for (var record : records) {
          Files.writeString(file, record.value() + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        }
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }
}

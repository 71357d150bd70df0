import kafka.server.KafkaConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.coordinator.group.GroupConfig;
import org.apache.kafka.server.metrics.ClientMetricsConfigs;
import org.apache.kafka.storage.internals.log.LogConfig;

/** Prints each setting that Apache Kafka defines, internal ones too, after the kind of its resource. */
public final class SettingNames {
  public static void main(String[] args) {
    print("node", KafkaConfig.configDef());
    print("Topics", LogConfig.configDefCopy());
    print("Group resources", GroupConfig.CONFIG_DEF);
    print("Client metrics", ClientMetricsConfigs.configDef());
  }

  private static void print(String kind, ConfigDef settings) {
    settings.names().forEach(name -> System.out.println(kind + ":" + name));
  }
}

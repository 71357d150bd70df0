import java.util.List;
import java.util.Map;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.metrics.MetricsReporter;
import org.apache.kafka.server.telemetry.ClientTelemetryExporter;
import org.apache.kafka.server.telemetry.ClientTelemetryExporterProvider;

/** Kafka serves client telemetry only if a plug-in takes it. This one drops it. */
public class TelemetrySink implements MetricsReporter, ClientTelemetryExporterProvider {
    public ClientTelemetryExporter clientTelemetryExporter() {
        return (context, payload) -> {};
    }

    public void configure(Map<String, ?> settings) {}

    public void init(List<KafkaMetric> metrics) {}

    public void metricChange(KafkaMetric metric) {}

    public void metricRemoval(KafkaMetric metric) {}

    public void close() {}
}

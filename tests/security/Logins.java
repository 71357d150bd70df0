import java.io.StringReader;
import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;

/** Tries each client's properties from standard input, between blank lines, and prints a line for each. */
public class Logins {
    public static void main(String[] arguments) throws Exception {
        for (String text : new String(System.in.readAllBytes()).split("\n\n")) {
            Properties properties = new Properties();
            properties.load(new StringReader(text));
            properties.put("request.timeout.ms", "10000");
            properties.put("default.api.timeout.ms", "10000");
            try (Admin admin = Admin.create(properties)) {
                admin.describeCluster().clusterId().get();
                System.out.println("verdict in");
            } catch (Exception error) {
                System.out.println("verdict " + error.getCause().getClass().getSimpleName());
            }
        }
    }
}

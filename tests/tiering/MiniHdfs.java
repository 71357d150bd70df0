import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** Runs a name node and a data node on loopback: FOLDER HTTP_PORT. */
public class MiniHdfs {
    public static void main(String[] args) throws Exception {
        new MiniDFSCluster.Builder(new Configuration(), new File(args[0]))
            .nameNodeHttpPort(Integer.parseInt(args[1]))
            .build()
            .waitActive();
        Thread.currentThread().join();
    }
}

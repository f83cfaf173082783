import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ConnectionFactory;

/** Flushes each table that is named, and waits for a major compaction of it. */
public class MajorCompaction {
  public static void main(String[] names) throws Exception {
    try (var connection = ConnectionFactory.createConnection(); var admin = connection.getAdmin()) {
      for (String name : names) {
        var table = TableName.valueOf(name);
        long before = admin.getLastMajorCompactionTimestamp(table);
        admin.flush(table);
        admin.majorCompact(table);
        while (admin.getLastMajorCompactionTimestamp(table) == before) Thread.sleep(100);
      }
    }
  }
}

// The `words` job for Apache Storm, in one worker of a cluster inside this JVM, so that no tuple is serialized.
// Usage: java StormWords trident|acked DATA_DIR WORK_DIR
//
// trident: Trident's word count. It sums each batch before the shuffle, and is exactly-once for as long as the
//          process lives: the counts are in a MemoryMapState, and only the txids are in ZooKeeper.
// acked:   a tuple for each word, anchored to its line. It is at-least-once, with the counts in a HashMap.
// Neither writes its counts to disk.

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.zip.CRC32;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.shade.org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServer;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.IMetricsContext;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.operation.BaseFunction;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.operation.builtin.Count;
import org.apache.storm.trident.spout.IBatchSpout;
import org.apache.storm.trident.state.State;
import org.apache.storm.trident.state.StateFactory;
import org.apache.storm.trident.testing.MemoryMapState;
import org.apache.storm.trident.tuple.TridentTuple;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

public class StormWords {
  static final int PARALLELISM = 2;
  static final int BATCH_LINES = 25_000;
  static final int STALL_SECONDS = 60;

  static final LongAdder linesRead = new LongAdder();
  static final AtomicLong startNanos = new AtomicLong();
  static final CountDownLatch spoutsLeft = new CountDownLatch(PARALLELISM);
  static final Queue<MemoryMapState<Long>> tridentStates = new ConcurrentLinkedQueue<>();
  static final Queue<Map<String, long[]>> boltStates = new ConcurrentLinkedQueue<>();

  /** One spout task's share of the files. The job's clock starts at the first read. */
  static class Lines {
    final Queue<File> files = new ArrayDeque<>();
    BufferedReader reader;

    Lines(String folder, TopologyContext context) {
      File[] all = new File(folder).listFiles((dir, name) -> name.startsWith("part-"));
      Arrays.sort(all);
      for (int i = context.getThisTaskIndex(); i < all.length; i += PARALLELISM) files.add(all[i]);
    }

    /** Null at the end. */
    String next() {
      try {
        while (true) {
          String line = reader == null ? null : reader.readLine();
          if (line != null) linesRead.increment();
          if (line != null || files.isEmpty()) return line;
          startNanos.compareAndSet(0, System.nanoTime());
          if (reader != null) reader.close();
          reader = Files.newBufferedReader(files.remove().toPath());
        }
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }

  static class BatchSpout implements IBatchSpout {
    final String folder;
    final HashMap<Long, List<String>> pending = new HashMap<>();
    transient Lines lines;
    boolean atEnd;

    BatchSpout(String folder) {
      this.folder = folder;
    }

    public void open(Map<String, Object> conf, TopologyContext context) {
      lines = new Lines(folder, context);
    }

    public void emitBatch(long txid, TridentCollector collector) {
      if (!atEnd && !pending.containsKey(txid)) {
        List<String> batch = new ArrayList<>();
        for (String line; batch.size() < BATCH_LINES && (line = lines.next()) != null; ) batch.add(line);
        atEnd = batch.size() < BATCH_LINES;
        pending.put(txid, batch);
      }
      for (String line : pending.getOrDefault(txid, List.of())) collector.emit(new Values(line));
    }

    public void ack(long txid) {
      if (pending.remove(txid) != null && atEnd && pending.isEmpty()) spoutsLeft.countDown();
    }

    public void close() {}

    public Map<String, Object> getComponentConfiguration() {
      return null;
    }

    public Fields getOutputFields() {
      return new Fields("line");
    }
  }

  static class SplitFunction extends BaseFunction {
    public void execute(TridentTuple tuple, TridentCollector collector) {
      for (String word : tuple.getString(0).split(" ")) collector.emit(new Values(word));
    }
  }

  static class Totals implements StateFactory, Serializable {
    public State makeState(Map<String, Object> conf, IMetricsContext metrics, int partition, int partitions) {
      MemoryMapState<Long> state = new MemoryMapState<>("totals-" + partition);
      tridentStates.add(state);
      return state;
    }
  }

  static StormTopology trident(String folder, Config conf) {
    // The default is one batch at a time, and two a second.
    conf.setMaxSpoutPending(2);
    conf.put(Config.TOPOLOGY_TRIDENT_BATCH_EMIT_INTERVAL_MILLIS, 1);
    TridentTopology topology = new TridentTopology();
    topology
        .newStream("lines", new BatchSpout(folder))
        .parallelismHint(PARALLELISM)
        .each(new Fields("line"), new SplitFunction(), new Fields("word"))
        .parallelismHint(PARALLELISM)
        .groupBy(new Fields("word"))
        .persistentAggregate(new Totals(), new Count(), new Fields("count"))
        .parallelismHint(PARALLELISM);
    return topology.build();
  }

  static class LineSpout extends BaseRichSpout {
    final String folder;
    transient Lines lines;
    transient SpoutOutputCollector collector;
    long emitted;
    long acked;
    boolean done;

    LineSpout(String folder) {
      this.folder = folder;
    }

    public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
      this.collector = collector;
      lines = new Lines(folder, context);
    }

    public void nextTuple() {
      String line = lines.next();
      if (line != null) {
        emitted++;
        collector.emit(new Values(line), line);
      } else if (!done && acked == emitted) {
        done = true;
        spoutsLeft.countDown();
      }
    }

    @Override
    public void ack(Object line) {
      acked++;
    }

    @Override
    public void fail(Object line) {
      collector.emit(new Values(line), line);
    }

    public void declareOutputFields(OutputFieldsDeclarer declarer) {
      declarer.declare(new Fields("line"));
    }
  }

  static class SplitBolt extends BaseBasicBolt {
    public void execute(Tuple tuple, BasicOutputCollector collector) {
      for (String word : tuple.getString(0).split(" ")) collector.emit(new Values(word));
    }

    public void declareOutputFields(OutputFieldsDeclarer declarer) {
      declarer.declare(new Fields("word"));
    }
  }

  static class CountBolt extends BaseBasicBolt {
    final HashMap<String, long[]> counts = new HashMap<>();

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context) {
      boltStates.add(counts);
    }

    public void execute(Tuple tuple, BasicOutputCollector collector) {
      counts.computeIfAbsent(tuple.getString(0), word -> new long[1])[0]++;
    }

    public void declareOutputFields(OutputFieldsDeclarer declarer) {}
  }

  static StormTopology acked(String folder, Config conf) {
    conf.setMaxSpoutPending(2_000);
    TopologyBuilder builder = new TopologyBuilder();
    builder.setSpout("lines", new LineSpout(folder), PARALLELISM);
    builder.setBolt("split", new SplitBolt(), PARALLELISM).localOrShuffleGrouping("lines");
    builder.setBolt("count", new CountBolt(), PARALLELISM).fieldsGrouping("split", new Fields("word"));
    return builder.createTopology();
  }

  static Config tuned() {
    Config conf = new Config();
    conf.setNumWorkers(1);
    conf.setNumAckers(1);
    conf.setMessageTimeoutSecs(600);
    // For throughput: batches, few samples, and no spinning when idle.
    conf.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, 1_000);
    conf.put(Config.TOPOLOGY_BATCH_FLUSH_INTERVAL_MILLIS, 5);
    conf.put(Config.TOPOLOGY_STATS_SAMPLE_RATE, 0.001);
    conf.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, true);
    conf.put(Config.TOPOLOGY_BOLT_WAIT_PROGRESSIVE_LEVEL2_COUNT, 0);
    conf.put(Config.TOPOLOGY_BACKPRESSURE_WAIT_PROGRESSIVE_LEVEL2_COUNT, 0);
    // No queue may fill up: Storm does not flush the last batch of what had to wait for room.
    conf.put(Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE, 262_144);
    return conf;
  }

  /** Storm's own ZooKeeper for local mode would listen on every interface. */
  static LocalCluster startCluster(File work) throws Exception {
    ServerCnxnFactory zookeeper = ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", 0), 0);
    File data = new File(work, "zookeeper");
    zookeeper.startup(new ZooKeeperServer(data, data, 2_000));
    return new LocalCluster.Builder()
        .withSupervisors(1)
        .withDaemonConf(Config.STORM_ZOOKEEPER_SERVERS, List.of("127.0.0.1"))
        .withDaemonConf(Config.STORM_ZOOKEEPER_PORT, zookeeper.getLocalPort())
        .withDaemonConf(Config.STORM_LOCAL_HOSTNAME, "127.0.0.1")
        .withDaemonConf("storm.metricstore.class", "org.apache.storm.metricstore.NoOpMetricStore")
        .withDaemonConf("nimbus.monitor.freq.secs", 1)
        .build();
  }

  /** Storm never ends a topology, so one that has stalled must not hold up the benchmark. */
  static void awaitEnd() throws InterruptedException {
    for (long seen = 0; !spoutsLeft.await(STALL_SECONDS, TimeUnit.SECONDS); seen = linesRead.sum()) {
      if (linesRead.sum() == seen) throw new IllegalStateException("Storm stalled after " + seen + " lines.");
    }
  }

  static void run(String variant, String folder, File work) throws Exception {
    Config conf = tuned();
    StormTopology topology = variant.equals("trident") ? trident(folder, conf) : acked(folder, conf);
    startCluster(work).submitTopology("words", conf, topology);
    awaitEnd();
    double seconds = (System.nanoTime() - startNanos.get()) / 1e9;

    List<String> entries = new ArrayList<>();
    for (MemoryMapState<Long> state : tridentStates) {
      state.getTuples().forEachRemaining(row -> entries.add(row.get(0) + "\t" + row.get(1)));
    }
    for (Map<String, long[]> counts : boltStates) counts.forEach((word, n) -> entries.add(word + "\t" + n[0]));
    long checksum = 0;
    for (String entry : entries) {
      CRC32 crc = new CRC32();
      crc.update(entry.getBytes(StandardCharsets.UTF_8));
      checksum = (checksum + crc.getValue()) & 0xffffffffL;
    }
    System.out.println("{\"seconds\":" + seconds + ",\"entries\":" + entries.size() + ",\"checksum\":" + checksum + "}");
  }

  /** Halts, because an orderly shutdown takes seconds that are no part of the job. */
  public static void main(String[] args) {
    try {
      run(args[0], args[1], new File(args[2]));
      Runtime.getRuntime().halt(0);
    } catch (Throwable error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }
}

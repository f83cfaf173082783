import java.io.File;
import java.nio.file.Files;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectReader;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Usage: FlinkWindows windows DIR NEW_WORK_DIR */
public class FlinkWindows {
  public static void main(String[] args) throws Exception {
    Setup.exitOnError();
    File output = new File(args[2], "output");
    var lines = Lines.of(args[1], args[2]);
    // One reader per file: a reader that took two files in turn would find the second one late.
    lines.setParallelism(Lines.FILES)
        .flatMap(new Views(), Parser.PAIR).setParallelism(Lines.FILES)
        .assignTimestampsAndWatermarks(
            WatermarkStrategy.<Tuple2<String, Long>>forBoundedOutOfOrderness(Duration.ofSeconds(5))
                .withTimestampAssigner((view, previous) -> view.f1))
        .keyBy(view -> view.f0, Types.STRING)
        .window(TumblingEventTimeWindows.of(Duration.ofSeconds(10)))
        .aggregate(new Count(), new WindowRow())
        .sinkTo(FileSink.forRowFormat(Path.fromLocalFile(output), new SimpleStringEncoder<String>())
            .withBucketAssigner(new BasePathBucketAssigner<>()).build());
    lines.getExecutionEnvironment().execute(args[0]);
    double seconds = Parser.secondsSinceStart();

    for (File file : output.listFiles((dir, name) -> name.startsWith("part-"))) {
      for (String line : Files.readAllLines(file.toPath())) {
        JsonNode row = Parser.JSON.readTree(line);
        Tally.add(row.get("key").asText() + "\t" + row.get("start") + "\t" + row.get("end") + "\t" + row.get("value"));
      }
    }
    Tally.printAndExit(seconds);
  }

  static class Views extends Parser {
    static class Event { public long ts; public String campaign, type, user; }
    static final ObjectReader READER = JSON.readerFor(Event.class);

    @Override public void flatMap(String line, Collector<Tuple2<String, Long>> out) throws Exception {
      Event event = READER.readValue(line);
      if (event.type.equals("view")) emit(out, event.campaign, event.ts);
    }
  }

  static class Count implements AggregateFunction<Tuple2<String, Long>, Long, Long> {
    @Override public Long createAccumulator() { return 0L; }
    @Override public Long add(Tuple2<String, Long> view, Long count) { return count + 1; }
    @Override public Long merge(Long a, Long b) { return a + b; }
    @Override public Long getResult(Long count) { return count; }
  }

  static class WindowRow implements WindowFunction<Long, String, String, TimeWindow> {
    @Override public void apply(String key, TimeWindow window, Iterable<Long> count, Collector<String> out) {
      out.collect(Parser.JSON.createObjectNode().put("key", key).put("start", window.getStart())
          .put("end", window.getEnd()).put("value", count.iterator().next()).toString());
    }
  }
}

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectReader;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/** Usage: FlinkTotals words|words-combined|keys DIR NEW_WORK_DIR */
public class FlinkTotals {
  public static void main(String[] args) throws Exception {
    Setup.exitOnError();
    var lines = Lines.of(args[1], args[2]);
    var pairs = switch (args[0]) {
      case "words" -> lines.flatMap(new Words(), Parser.PAIR);
      case "words-combined" -> lines.flatMap(new Words(), Parser.PAIR).transform("combine", Parser.PAIR, new Combine());
      case "keys" -> lines.flatMap(new Payments(), Parser.PAIR);
      default -> throw new IllegalArgumentException(args[0]);
    };
    pairs.keyBy(pair -> pair.f0, Types.STRING).transform("total", Types.VOID, new Total());
    lines.getExecutionEnvironment().execute(args[0]);
    Tally.printAndExit(Parser.secondsSinceStart());
  }

  static class Words extends Parser {
    @Override public void flatMap(String line, Collector<Tuple2<String, Long>> out) {
      for (String word : line.split(" ")) emit(out, word, 1);
    }
  }

  static class Payments extends Parser {
    static class Payment { public String user; public long amount; }
    static final ObjectReader READER = JSON.readerFor(Payment.class);

    @Override public void flatMap(String line, Collector<Tuple2<String, Long>> out) throws Exception {
      Payment payment = READER.readValue(line);
      emit(out, payment.user, payment.amount);
    }
  }

  /** Sums per key ahead of the shuffle. It empties before each checkpoint barrier, so it needs no state. */
  static class Combine extends AbstractStreamOperator<Tuple2<String, Long>>
      implements OneInputStreamOperator<Tuple2<String, Long>, Tuple2<String, Long>> {
    final Map<String, long[]> sums = new HashMap<>();

    @Override public void processElement(StreamRecord<Tuple2<String, Long>> record) {
      sums.computeIfAbsent(record.getValue().f0, key -> new long[1])[0] += record.getValue().f1;
    }

    @Override public void prepareSnapshotPreBarrier(long checkpoint) { finish(); }

    @Override public void finish() {
      sums.forEach((key, sum) -> output.collect(new StreamRecord<>(Tuple2.of(key, sum[0]))));
      sums.clear();
    }
  }

  /** A running total per key. It emits nothing; its state is checksummed when the input ends. */
  static class Total extends AbstractStreamOperator<Void>
      implements OneInputStreamOperator<Tuple2<String, Long>, Void>, BoundedOneInput {
    final ValueStateDescriptor<Long> descriptor = new ValueStateDescriptor<>("total", Types.LONG);
    transient ValueState<Long> total;

    @Override public void open() throws Exception { total = getPartitionedState(descriptor); }

    @Override public void processElement(StreamRecord<Tuple2<String, Long>> record) throws Exception {
      Long before = total.value();
      total.update((before == null ? 0 : before) + record.getValue().f1);
    }

    @Override public void endInput() throws Exception {
      this.<String>getKeyedStateBackend().applyToAllKeys(VoidNamespace.INSTANCE, VoidNamespaceSerializer.INSTANCE,
          descriptor, (key, state) -> Tally.add(key + "\t" + state.value()));
    }
  }
}

import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.util.Collector;

/** Turns a line into pairs. The job's clock starts when the first parser opens. */
abstract class Parser extends RichFlatMapFunction<String, Tuple2<String, Long>> {
  static final TypeInformation<Tuple2<String, Long>> PAIR = Types.TUPLE(Types.STRING, Types.LONG);
  static final ObjectMapper JSON = new ObjectMapper();
  static final AtomicLong started = new AtomicLong();

  final Tuple2<String, Long> pair = new Tuple2<>();

  @Override public void open(OpenContext context) {
    started.compareAndSet(0, System.currentTimeMillis());
  }

  void emit(Collector<Tuple2<String, Long>> out, String key, long value) {
    pair.setFields(key, value);
    out.collect(pair);
  }

  static double secondsSinceStart() { return (System.currentTimeMillis() - started.get()) / 1000.0; }
}

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Set;
import java.util.zip.CRC32;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.types.RowKind;

/** A table that keeps only the checksum of its rows. It takes retractions. */
class ChecksumTable implements DynamicTableSinkFactory, DynamicTableSink {
  LogicalTypeRoot[] types;

  @Override public DynamicTableSink createDynamicTableSink(DynamicTableSinkFactory.Context context) {
    types = context.getPhysicalRowDataType().getChildren().stream()
        .map(column -> column.getLogicalType().getTypeRoot()).toArray(LogicalTypeRoot[]::new);
    return this;
  }

  @Override public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
    return SinkV2Provider.of(new Checksum(types));
  }

  @Override public ChangelogMode getChangelogMode(ChangelogMode offered) { return ChangelogMode.all(); }
  @Override public DynamicTableSink copy() { return this; }
  @Override public String asSummaryString() { return "checksum"; }
  @Override public String factoryIdentifier() { return "checksum"; }
  @Override public Set<ConfigOption<?>> requiredOptions() { return Set.of(); }
  @Override public Set<ConfigOption<?>> optionalOptions() { return Set.of(); }

  /** Adds the CRC of each inserted row, and subtracts that of each retracted one. */
  record Checksum(LogicalTypeRoot[] types) implements Sink<RowData> {
    @Override public SinkWriter<RowData> createWriter(WriterInitContext context) {
      return new SinkWriter<>() {
        final CRC32 crc = new CRC32();
        long count, sum;

        @Override public void write(RowData row, Context context) {
          crc.reset();
          for (int i = 0; i < types.length; i++) {
            if (i > 0) crc.update('\t');
            crc.update(switch (types[i]) {
              case VARCHAR -> row.getString(i).toBytes();
              case BIGINT -> Long.toString(row.getLong(i)).getBytes(UTF_8);
              case TIMESTAMP_WITHOUT_TIME_ZONE -> Long.toString(row.getTimestamp(i, 3).getMillisecond()).getBytes(UTF_8);
              default -> throw new IllegalArgumentException(types[i].name());
            });
          }
          int sign = row.getRowKind() == RowKind.INSERT || row.getRowKind() == RowKind.UPDATE_AFTER ? 1 : -1;
          count += sign;
          sum += sign * crc.getValue();
        }

        @Override public void flush(boolean endOfInput) {
          Tally.entries.addAndGet(count);
          Tally.crcSum.addAndGet(sum);
          count = sum = 0;
        }

        @Override public void close() {}
      };
    }
  }
}

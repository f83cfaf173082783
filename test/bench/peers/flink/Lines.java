import java.io.File;
import java.util.Arrays;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** The lines of an input's files, in a new in-process cluster. */
class Lines {
  static final int FILES = 4;

  static DataStreamSource<String> of(String dir, String workDir) {
    Configuration config = Setup.configuration(workDir);
    config.setString("pipeline.generic-types", "false"); // fail rather than fall back to Kryo
    config.setString("taskmanager.numberOfTaskSlots", String.valueOf(FILES));
    Path[] parts = Arrays.stream(new File(dir).listFiles((folder, name) -> name.startsWith("part-")))
        .map(Path::fromLocalFile).toArray(Path[]::new);
    return StreamExecutionEnvironment.createLocalEnvironment(2, config).fromSource(
        FileSource.forRecordStreamFormat(new TextLineInputFormat(), parts).build(),
        WatermarkStrategy.noWatermarks(), "lines");
  }
}

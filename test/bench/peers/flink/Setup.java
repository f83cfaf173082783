import java.io.File;
import java.util.List;
import org.apache.flink.configuration.Configuration;

/** What every job on Flink runs with. */
class Setup {
  static Configuration configuration(String workDir) {
    Configuration config = new Configuration();
    for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address",
        "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host")) {
      config.setString(key, "127.0.0.1");
    }
    config.setString("rest.bind-port", "0");
    config.setString("execution.runtime-mode", "STREAMING");
    config.setString("execution.checkpointing.mode", "EXACTLY_ONCE");
    config.setString("execution.checkpointing.interval", "1s");
    config.setString("execution.checkpointing.dir", new File(workDir, "checkpoints").toURI().toString());
    config.setString("state.backend.type", "hashmap");
    config.setString("pipeline.object-reuse", "true");
    config.setString("restart-strategy.type", "none");
    return config;
  }

  static void exitOnError() {
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1); // the cluster's threads would keep the JVM alive
    });
  }
}

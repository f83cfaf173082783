// Lays out a Storm installation for a small cluster that starts quickly, notices failures soon and idles cheaply.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

// The cluster has a network of its own, so its ports are always free.
export const HOST = '127.0.0.1';
export const ZOOKEEPER_PORT = 2181;
export const NIMBUS_PORT = 6627;
export const STANDBY_PORT = 6626;
export const SUPERVISORS = [
  { name: 'supervisor-1', port: 6631, slots: [6710, 6711, 6712] },
  { name: 'supervisor-2', port: 6632, slots: [6720, 6721, 6722] },
];
/** A worker that is silent for this long is killed and replaced. */
export const WORKER_TIMEOUT_SECS = 12;

const jvm = (heapMb) => [
  `-Xmx${heapMb}m`,
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '-XX:-UsePerfData',
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:-BytecodeVerificationRemote',
  '-Dlog4j2.disable.jmx=true',
  '-Djava.net.preferIPv4Stack=true',
];

const sleeping = (who, millis) => ({
  [`topology.${who}.wait.progressive.level2.count`]: 0,
  [`topology.${who}.wait.progressive.level3.sleep.millis`]: millis,
});

const SHARED = {
  'storm.local.hostname': HOST,
  'storm.zookeeper.servers': [HOST],
  'storm.zookeeper.port': ZOOKEEPER_PORT,
  // A killed Nimbus stays the leader until its session ends.
  'storm.zookeeper.session.timeout': 8000,
  'storm.zookeeper.connection.timeout': 8000,
  'storm.daemon.metrics.reporter.plugins': [],
  'storm.metricstore.class': 'org.apache.storm.metricstore.NoOpMetricStore',
  'storm.nimbus.retry.interval.millis': 500,
  'storm.nimbus.retry.intervalceiling.millis': 2000,
  'storm.nimbus.zookeeper.acls.check': false,
  'storm.nimbus.zookeeper.acls.fixup': false,
  'nimbus.seeds': [HOST],
  'nimbus.thrift.port': NIMBUS_PORT,
  'nimbus.thrift.threads': 8,
  'nimbus.assignments.service.threads': 2,
  'nimbus.monitor.freq.secs': 1,
  // Both must outlast a JVM's start on a busy machine: a worker that is moved while it starts lives on, and holds its port.
  'nimbus.task.timeout.secs': 24,
  'nimbus.task.launch.secs': 45,
  'nimbus.supervisor.timeout.secs': WORKER_TIMEOUT_SECS,
  'blacklist.scheduler.tolerance.count': 1000,
  'supervisor.thrift.threads': 4,
  'supervisor.heartbeat.frequency.secs': 2,
  'supervisor.monitor.frequency.secs': 1,
  'supervisor.worker.timeout.secs': WORKER_TIMEOUT_SECS,
  'supervisor.worker.shutdown.sleep.secs': 1,
  // How long a new Nimbus waits to hear from a Supervisor that is gone, before it schedules again.
  'supervisor.worker.heartbeats.max.timeout.secs': WORKER_TIMEOUT_SECS,
  'task.refresh.poll.secs': 1,
  'worker.childopts': jvm(256).join(' '),
  'topology.worker.logwriter.childopts': jvm(32).join(' '),
  'topology.acker.executors': 1,
  // By default a task that has no handshake or heartbeat within the worker's timeout ends the worker.
  'topology.subprocess.timeout.secs': 60,
  ...sleeping('spout', 5),
  ...sleeping('bolt', 3),
  ...sleeping('backpressure', 3),
};

const logTo = (appender) => `<configuration shutdownHook="disable">
  <appenders>${appender('<PatternLayout pattern="%d{HH:mm:ss.SSS} %p %c{1} %m%n"/>')}</appenders>
  <loggers>
    <logger name="org.apache.storm.shade" level="warn"/>
    <root level="info"><appender-ref ref="log"/></root>
  </loggers>
</configuration>`;

export function layOut(home, jars) {
  for (const folder of ['conf', 'log4j2', 'logs', 'pids']) mkdirSync(join(home, folder));
  for (const folder of ['lib', 'lib-worker']) symlinkSync(jars, join(home, folder));
  const write = (path, text) => writeFileSync(join(home, path), text);
  const workerLog = '${sys:workers.artifacts}/${sys:storm.id}/${sys:worker.port}/worker.log';
  write(
    'log4j2/worker.xml',
    logTo((layout) => `<File name="log" fileName="${workerLog}">${layout}</File>`),
  );
  write(
    'log4j2/daemon.xml',
    logTo((layout) => `<Console name="log">${layout}</Console>`),
  );
  // JSON is YAML.
  const settings = (name, own) =>
    write(
      `conf/${name}.yaml`,
      JSON.stringify({ ...SHARED, 'storm.local.dir': join(home, name), ...own }, null, 1),
    );
  settings('nimbus');
  // ZooKeeper holds one Nimbus for each host name.
  settings('standby', { 'storm.local.hostname': '127.0.0.2', 'nimbus.thrift.port': STANDBY_PORT });
  for (const { name, port, slots } of SUPERVISORS) {
    settings(name, { 'supervisor.thrift.port': port, 'supervisor.slots.ports': slots });
  }
  write(
    'conf/zookeeper.cfg',
    `dataDir=${join(home, 'zookeeper')}\nclientPort=${ZOOKEEPER_PORT}\nclientPortAddress=${HOST}\ntickTime=500\nforceSync=no\n`,
  );
}

/** The arguments of `java` that start a daemon, and the port on which it then listens. */
export function launchOf(home, name) {
  const common = (heapMb) => [
    ...jvm(heapMb),
    ...['-cp', join(home, 'lib', '*')],
    `-Dlog4j.configurationFile=${join(home, 'log4j2/daemon.xml')}`,
  ];
  if (name === 'zookeeper') {
    const args = [
      ...common(96),
      '-Dzookeeper.admin.enableServer=false',
      '-Dzookeeper.jmx.log4j.disable=true',
      '-Dzookeeper.preAllocSize=1024',
      'org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain',
      join(home, 'conf/zookeeper.cfg'),
    ];
    return { args, port: ZOOKEEPER_PORT };
  }
  const supervisor = SUPERVISORS.find((one) => one.name === name);
  const args = [
    ...common(192),
    `-Dstorm.home=${home}`,
    `-Dstorm.log.dir=${join(home, 'logs')}`,
    `-Dstorm.conf.file=${join(home, 'conf', `${name}.yaml`)}`,
    `org.apache.storm.daemon.${supervisor ? 'supervisor.Supervisor' : 'nimbus.Nimbus'}`,
  ];
  return { args, port: supervisor?.port ?? (name === 'standby' ? STANDBY_PORT : NIMBUS_PORT) };
}

// A real HBase (master, region server and ZooKeeper in one JVM) and its REST gateway, on free loopback ports.
import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { daemon } from './daemon.mjs';
import { mavenJars } from './maven.mjs';
import { freePorts } from './ports.mjs';

const ARTIFACTS = ['server', 'rest'].map((name) => `org.apache.hbase:hbase-${name}:2.4.17`);
export const hbaseJars = () => mavenJars('hbase', ARTIFACTS);
/** Hadoop brings these, and they hide the gateway's own. */
const CLASHING = /^(servlet-api-2\.5|jsp-api-2|jsr311|jersey-(core|server)-1)/;
const JVM = ['-Xmx512m', '-Xmn96m', '-XX:+UseSerialGC', '-XX:-UsePerfData', '-Xverify:none'];
const OPENS = [
  'java.lang',
  'java.lang.reflect',
  'java.nio',
  'java.util',
  'sun.nio.ch',
  'jdk.internal.misc',
].map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`);
const COMPACT = fileURLToPath(new URL('MajorCompaction.java', import.meta.url));

/**
 * Call `stop` at the end. The data is in a temporary folder, where HBase does not promise to survive its own kill, or
 * on `hdfs`, from `startHdfs`. With `optimizes`, Java starts more slowly and then runs faster.
 */
export async function startHBase({ hdfs, optimizes = false } = {}) {
  const jars = await hbaseJars();
  const dir = mkdtempSync(join(tmpdir(), 'leister-hbase-'));
  const [keeper, master, region, rest] = await freePorts(4);
  const settings = {
    'hbase.rootdir': hdfs ? `hdfs://${hdfs.rpc}/hbase` : `file://${dir}/data`,
    'hbase.tmp.dir': dir,
    'hadoop.tmp.dir': dir,
    'hadoop.security.group.mapping': 'org.apache.hadoop.security.NullGroupsMapping',
    'dfs.replication': 1,
    'hbase.unsafe.stream.capability.enforce': Boolean(hdfs),
    'hbase.wal.provider': 'filesystem',
    'hbase.zookeeper.quorum': '127.0.0.1',
    'hbase.zookeeper.property.clientPort': keeper,
    'hbase.master.hostname': 'localhost',
    'hbase.master.ipc.address': '127.0.0.1',
    'hbase.master.port': master,
    'hbase.unsafe.regionserver.hostname': 'localhost',
    'hbase.regionserver.ipc.address': '127.0.0.1',
    'hbase.regionserver.port': region,
    'hbase.localcluster.assign.random.ports': false,
    'hbase.rest.host': '127.0.0.1',
    'hbase.rest.port': rest,
    ...Object.fromEntries(['master', 'regionserver', 'rest'].map((name) => [`hbase.${name}.info.port`, -1])),
    // The rest only saves memory and waiting.
    'hbase.regionserver.handler.count': 8,
    'hbase.regionserver.metahandler.count': 4,
    'hbase.hregion.memstore.mslab.enabled': false,
    'hbase.master.wait.on.regionservers.mintostart': 1,
    'hbase.master.wait.on.regionservers.maxtostart': 1,
    'hbase.procedure.remote.dispatcher.delay.msec': 5,
    'hbase.regionserver.msginterval': 500,
    'hbase.client.pause': 20,
    'hbase.lease.recovery.first.timeout': 500,
    'hbase.lease.recovery.pause': 200,
    'hbase.zookeeper.property.tickTime': 500,
    'zookeeper.session.timeout.localHBaseCluster': 10_000,
  };
  const properties = Object.entries(settings).map(
    ([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`,
  );
  writeFileSync(join(dir, 'hbase-site.xml'), `<configuration>${properties.join('\n')}</configuration>`);
  writeFileSync(
    join(dir, 'log4j.properties'),
    'log4j.rootLogger=WARN,err\nlog4j.appender.err=org.apache.log4j.ConsoleAppender\n' +
      'log4j.appender.err.layout=org.apache.log4j.SimpleLayout\n',
  );
  // With this file, Java asks no name server.
  writeFileSync(join(dir, 'hosts'), `127.0.0.1 localhost ${hostname()}\n`);
  const path = [dir, ...readdirSync(jars).flatMap((name) => (CLASHING.test(name) ? [] : join(jars, name)))];
  const java = [
    ...[...JVM, ...OPENS, ...(optimizes ? [] : ['-XX:TieredStopAtLevel=1'])],
    ...['-Djava.net.preferIPv4Stack=true', `-Djdk.net.hosts.file=${join(dir, 'hosts')}`],
    ...[`-Djava.io.tmpdir=${dir}`, '-Dzookeeper.forceSync=no', '-cp', path.join(':')],
  ];
  const options = { cwd: dir, env: { ...process.env, HADOOP_USER_NAME: 'alice' } };

  /** One request to the gateway. It gives the JSON of the answer, if there is any. */
  async function request(method, path, body, signal) {
    const response = await fetch(`http://127.0.0.1:${rest}/${path}`, {
      ...{ method, signal, body: body && JSON.stringify(body) },
      headers: { accept: 'application/json', ...(body && { 'content-type': 'application/json' }) },
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text.slice(0, 500)}`);
    return text ? JSON.parse(text) : undefined;
  }
  const answers = (path) => () => request('GET', path, undefined, AbortSignal.timeout(5000));
  const program = (name, main, isReady) =>
    daemon(name, 'java', [...java, `org.apache.hadoop.hbase.${main}`, 'start'], options, isReady);
  const server = program('HBase', 'master.HMaster', answers('namespaces'));
  const gateway = program("HBase's gateway", 'rest.RESTServer', answers('version'));
  async function stop() {
    await Promise.all([server.kill(), gateway.kill()]);
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
  await Promise.all([server.start(), gateway.start()]).catch(async (error) => {
    await stop();
    throw error;
  });

  const text = (base64) => Buffer.from(base64, 'base64').toString();
  let count = 0;
  return {
    url: `hbase://127.0.0.1:${rest}`,
    request,
    /** An unused value for `--state`. */
    newState: () => `hbase://127.0.0.1:${rest}?namespace=state${++count}`,
    processes: { HBase: server, gateway },
    /** Makes a table and gives its name. `families` has the attributes of each. */
    async newTable(families = { f: {} }, attributes = {}) {
      const name = `table${++count}`;
      const ColumnSchema = Object.entries(families).map(([name, more]) => ({ name, ...more }));
      await request('PUT', `${name}/schema`, { name, ...attributes, ColumnSchema });
      return name;
    },
    /** A table's cells as text, by row and then by `family:qualifier`. */
    async rows(table) {
      const { Row } = await request('GET', `${table}/*`);
      const cellsOf = ({ Cell }) => Object.fromEntries(Cell.map((cell) => [text(cell.column), text(cell.$)]));
      return Object.fromEntries(Row.map((row) => [text(row.key), cellsOf(row)]));
    },
    /** Flushes the tables and compacts them wholly, which the gateway cannot ask for. */
    compact: (...tables) => promisify(execFile)('java', [...java, COMPACT, ...tables], options),
    stop,
  };
}

// A real NameNode and DataNode on free loopback ports, with their data in a temporary folder.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { daemon } from './daemon.mjs';
import { mavenJars } from './maven.mjs';
import { freePorts } from './ports.mjs';

const ARTIFACTS = ['hdfs', 'hdfs-client', 'common'].map((name) => `org.apache.hadoop:hadoop-${name}:3.4.1`);
export const hdfsJars = () => mavenJars('hdfs', ARTIFACTS);
const JVM = ['-Xmx384m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];
/** Hadoop's web framework reaches into the JDK. */
const OPENS = '--add-opens=java.base/java.lang=ALL-UNNAMED';
const USER = 'alice';

/** Call `stop` at the end. */
export async function startHdfs() {
  const jars = await hdfsJars();
  const dir = mkdtempSync(join(tmpdir(), 'leister-hdfs-'));
  const [rpc, web, data, dataIpc, dataWeb] = (await freePorts(5)).map((port) => `127.0.0.1:${port}`);
  const settings = {
    'fs.defaultFS': `hdfs://${rpc}`,
    'hadoop.tmp.dir': dir,
    'hadoop.security.group.mapping': 'org.apache.hadoop.security.NullGroupsMapping',
    'dfs.namenode.http-address': web,
    'dfs.datanode.address': data,
    'dfs.datanode.ipc.address': dataIpc,
    'dfs.datanode.http.address': dataWeb,
    'dfs.datanode.hostname': '127.0.0.1',
    'dfs.replication': 1,
    'dfs.heartbeat.interval': '1s',
    'dfs.namenode.safemode.extension': 0,
    // Closing a file would often sleep 400 ms.
    'dfs.client.block.write.locateFollowingBlock.initial.delay.ms': 5,
    'dfs.client.block.write.locateFollowingBlock.retries': 11,
    'ipc.client.connect.retry.interval': 200,
  };
  const properties = Object.entries(settings).map(
    ([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`,
  );
  for (const name of ['core-site.xml', 'hdfs-site.xml'])
    writeFileSync(join(dir, name), `<configuration>${properties.join('\n')}</configuration>`);
  writeFileSync(
    join(dir, 'log4j.properties'),
    'log4j.rootLogger=WARN,err\nlog4j.appender.err=org.apache.log4j.ConsoleAppender\n' +
      'log4j.appender.err.layout=org.apache.log4j.SimpleLayout\n',
  );
  // The jars lack the web pages, whose folders the servers insist on.
  for (const name of ['hdfs', 'datanode', 'static'])
    mkdirSync(join(dir, 'webapps', name), { recursive: true });
  // With this file, Java asks no name server.
  writeFileSync(join(dir, 'hosts'), `127.0.0.1 localhost ${hostname()}\n`);
  const java = (main) => [
    ...[...JVM, OPENS, '-Djava.net.preferIPv4Stack=true', `-Djdk.net.hosts.file=${join(dir, 'hosts')}`],
    ...[`-Djava.io.tmpdir=${dir}`, '-cp', `${dir}:${jars}/*`, `org.apache.hadoop.hdfs.server.${main}`],
  ];
  const options = { cwd: dir, env: { ...process.env, HADOOP_USER_NAME: USER } };
  await promisify(execFile)('java', [...java('namenode.NameNode'), '-format', '-nonInteractive'], options);

  /** One request of WebHDFS, as the superuser. */
  async function request(method, path, query) {
    const escaped = path.split('/').map(encodeURIComponent).join('/');
    const search = new URLSearchParams({ 'user.name': USER, ...query });
    const response = await fetch(`http://${web}/webhdfs/v1${escaped}?${search}`, { method });
    if (response.ok || response.status === 404) return response;
    throw new Error(`${query.op} ${path}: ${response.status} ${await response.text()}`);
  }
  const answers = () => request('GET', '/', { op: 'GETFILESTATUS' });
  async function takesFiles() {
    const created = await request('PUT', '/ready', { op: 'CREATE', overwrite: true, noredirect: true });
    // A DataNode says "100 Continue" unasked, which fetch refuses.
    const put = httpRequest((await created.json()).Location, { method: 'PUT', agent: false }).end('yes');
    const [response] = await once(put, 'response');
    return response.resume().statusCode === 201;
  }
  const nameNode = daemon('The NameNode', 'java', java('namenode.NameNode'), options, answers);
  const dataNode = daemon('The DataNode', 'java', java('datanode.DataNode'), options, takesFiles);
  async function stop() {
    await Promise.all([nameNode.kill(), dataNode.kill()]);
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
  await Promise.all([nameNode.start(), dataNode.start()]).catch(async (error) => {
    await stop();
    throw error;
  });

  async function list(root, folder = '') {
    const { FileStatuses } = await (await request('GET', `${root}/${folder}`, { op: 'LISTSTATUS' })).json();
    const names = [];
    for (const { type, pathSuffix } of FileStatuses?.FileStatus ?? []) {
      if (type === 'FILE') names.push(folder + pathSuffix);
      else names.push(...(await list(root, `${folder}${pathSuffix}/`)));
    }
    return names;
  }

  let count = 0;
  return {
    web,
    rpc,
    request,
    processes: { NameNode: nameNode, DataNode: dataNode },
    /** An unused folder. */
    newFolder() {
      const root = `/lake/${++count}`;
      return {
        url: `webhdfs://${USER}@${web}${root}`,
        list: (folder) => list(root, folder),
        read: async (name) =>
          Buffer.from(await (await request('GET', `${root}/${name}`, { op: 'OPEN' })).arrayBuffer()),
        remove: (name) => request('DELETE', `${root}/${name}`, { op: 'DELETE' }),
      };
    },
    stop,
  };
}

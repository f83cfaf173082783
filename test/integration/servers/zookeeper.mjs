// A real ZooKeeper on loopback: one server, or an ensemble.
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { daemon } from './daemon.mjs';
import { mavenJars } from './maven.mjs';
import { freePorts } from './ports.mjs';

const ARTIFACTS = [
  'org.apache.zookeeper:zookeeper:3.9.3',
  'io.dropwizard.metrics:metrics-core:4.1.12.1',
  'org.xerial.snappy:snappy-java:1.1.10.5',
];
export const zookeeperJars = () => mavenJars('zookeeper', ARTIFACTS);

/** `leader`, `follower` or `standalone`, once it serves. */
async function modeAt(port) {
  const socket = connect(port, '127.0.0.1').setTimeout(2000, () => socket.destroy());
  let answer = '';
  socket.on('data', (text) => (answer += text)).write('srvr');
  await once(socket, 'close');
  return /^Mode: (\w+)/m.exec(answer)?.[1];
}

/** `quick` starts sooner, and runs slower. */
export async function startZooKeeper({ count = 1, quick = true } = {}) {
  const jars = await zookeeperJars();
  const dir = mkdtempSync(join(tmpdir(), 'leister-zookeeper-'));
  const ports = await freePorts(3 * count);
  const peers = ports
    .slice(0, count)
    .map((_, i) => `server.${i + 1}=127.0.0.1:${ports[count + i]}:${ports[2 * count + i]}`);
  const members = ports.slice(0, count).map((port, i) => {
    const data = join(dir, `${i + 1}`);
    mkdirSync(data);
    writeFileSync(join(data, 'myid'), `${i + 1}`);
    const settings = [
      ...[`dataDir=${data}`, `clientPort=${port}`, 'clientPortAddress=127.0.0.1', 'admin.enableServer=false'],
      ...['tickTime=2000', 'initLimit=10', 'syncLimit=5', 'preAllocSize=4096', ...(count > 1 ? peers : [])],
    ];
    writeFileSync(join(data, 'zoo.cfg'), settings.join('\n'));
    writeFileSync(join(data, 'log.xml'), LOGGING);
    const flags = ['-XX:+UseSerialGC', ...(quick ? ['-Xmx256m', '-XX:TieredStopAtLevel=1'] : ['-Xmx1g'])];
    const main = `org.apache.zookeeper.server.${count > 1 ? 'quorum.QuorumPeerMain' : 'ZooKeeperServerMain'}`;
    const args = [...flags, '-Dlogback.configurationFile=log.xml', '-cp', `${jars}/*`, main, 'zoo.cfg'];
    const mode = () => modeAt(port).catch(() => undefined);
    const { start, kill } = daemon('ZooKeeper', 'java', args, { cwd: data }, mode);
    return { address: `127.0.0.1:${port}`, mode, kill, restart: async () => (await mode()) || start() };
  });
  const all = (action) => Promise.all(members.map((member) => member[action]()));
  const password = 'zk-s3cret';
  let states = 0;
  await all('restart');
  return {
    members,
    password,
    newState: async () =>
      `zookeeper://me:${password}@${members.map(({ address }) => address).join(',')}/leister/s${++states}`,
    kill: () => all('kill'),
    restart: () => all('restart'),
    async stop() {
      await all('kill');
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

const LOGGING = `<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%m%n</pattern></encoder></appender>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>`;

// Real Kafka brokers (KRaft) on free loopback ports, with their data in temporary folders.
import { execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { mavenJars } from './maven.mjs';
import { freePorts } from './ports.mjs';

const ARTIFACTS = [
  'org.apache.kafka:kafka_2.13:4.1.0',
  'org.apache.kafka:kafka-tools:4.1.0',
  'org.slf4j:slf4j-simple:1.7.36',
];
export const kafkaJars = () => mavenJars('kafka', ARTIFACTS);
const JVM = ['-Xmx512m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];
const run = (command, args, options) =>
  promisify(execFile)(command, args, { maxBuffer: 1 << 28, ...options });

/** A self-signed certificate for 127.0.0.1, and its key. */
async function certificate(dir, name, passphrase) {
  await run(
    'openssl',
    [
      ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-days', '2'],
      ...['-subj', `/CN=${name}`, '-addext', 'subjectAltName=IP:127.0.0.1'],
      ...['-keyout', `${name}.key`, '-out', `${name}.crt`],
      ...(passphrase ? ['-passout', `pass:${passphrase}`] : ['-nodes']),
    ],
    { cwd: dir },
  );
  const read = (extension) => readFileSync(join(dir, `${name}.${extension}`), 'utf8');
  return { cert: read('crt'), key: read('key') };
}

const SMALL = {
  'log.cleaner.backoff.ms': 200,
  'log.cleaner.dedupe.buffer.size': 8 << 20,
  'log.index.size.max.bytes': 64 << 10,
  'num.network.threads': 1,
  'num.io.threads': 2,
  'offsets.topic.num.partitions': 1,
  'transaction.state.log.num.partitions': 1,
  // A broker that was killed keeps its partitions, and cannot register again, until its old session is over.
  'broker.session.timeout.ms': 4000,
  'broker.heartbeat.interval.ms': 250,
};

const java = (jars, level) => [
  ...JVM,
  `-Dorg.slf4j.simpleLogger.defaultLogLevel=${level}`,
  '-cp',
  `${jars}/*`,
];

/** Runs one of Kafka's own command-line tools, and gives what it prints. */
const tool = async (jars, main, ...args) => (await run('java', [...java(jars, 'off'), main, ...args])).stdout;

/** Formats a broker's folder, which is also a controller's, and starts it. */
async function startNode(jars, dir, own, formatting) {
  const settings = {
    'process.roles': 'broker,controller',
    'log.dirs': join(dir, 'data'),
    'controller.listener.names': 'CONTROLLER',
    'inter.broker.listener.name': 'PLAIN',
    ...SMALL,
    ...own,
  };
  const properties = join(dir, 'server.properties');
  writeFileSync(
    properties,
    Object.entries(settings)
      .map(([name, value]) => `${name}=${value}\n`)
      .join(''),
  );
  await tool(jars, 'kafka.tools.StorageTool', 'format', '-c', properties, ...formatting);

  let server;
  const running = () => server && server.exitCode === null && server.signalCode === null;
  async function kill() {
    if (running()) await Promise.all([once(server, 'exit'), server.kill('SIGKILL')]);
  }
  async function restart() {
    await kill();
    const announce = '-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info';
    server = spawn('java', [announce, ...java(jars, 'warn'), 'kafka.Kafka', properties], {
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    let log = '';
    await new Promise((resolve, reject) => {
      server.on('error', reject).on('close', () => reject(new Error(`Kafka did not start:\n${log}`)));
      server.stderr.on('data', (text) => {
        log = log.slice(-8000) + text;
        if (log.includes('Kafka Server started')) resolve();
      });
    });
  }
  const onExit = () => server?.kill('SIGKILL');
  process.once('exit', onExit);
  await restart();

  return {
    kill,
    /** Kills it if it runs, and starts it on the same ports and data. */
    restart,
    async stop() {
      process.off('exit', onExit);
      await kill();
      rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

const newFolder = () => mkdtempSync(join(tmpdir(), 'leister-kafka-'));
const newClusterId = () => `--cluster-id=${randomBytes(16).toString('base64url')}`;

/** One broker. Call `stop` at the end. */
export async function startKafka() {
  const jars = await kafkaJars();
  const dir = newFolder();
  const [plain, sasl, mutual, controller] = (await freePorts(4)).map((port) => `127.0.0.1:${port}`);
  const user = { username: 'alice', password: 'hunter2-Kf9w' };
  const passphrase = 'open-sesame-Kf9w';
  const broker = await certificate(dir, 'broker');
  const client = await certificate(dir, 'client', passphrase);
  writeFileSync(join(dir, 'broker.pem'), broker.key + broker.cert);

  const listeners = `PLAIN://${plain},LOGIN://${sasl},MUTUAL://${mutual}`;
  const security = 'org.apache.kafka.common.security';
  const settings = {
    'node.id': 1,
    'controller.quorum.voters': `1@${controller}`,
    listeners: `${listeners},CONTROLLER://${controller}`,
    'advertised.listeners': listeners,
    'listener.security.protocol.map': 'PLAIN:PLAINTEXT,LOGIN:SASL_SSL,MUTUAL:SSL,CONTROLLER:PLAINTEXT',
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.location': join(dir, 'broker.pem'),
    'ssl.truststore.type': 'PEM',
    'ssl.truststore.location': join(dir, 'client.crt'),
    'listener.name.mutual.ssl.client.auth': 'required',
    'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-512',
    'listener.name.login.plain.sasl.jaas.config': `${security}.plain.PlainLoginModule required user_${user.username}="${user.password}" user_nobody="${user.password}" user_slow="${user.password}";`,
    'listener.name.login.scram-sha-512.sasl.jaas.config': `${security}.scram.ScramLoginModule required;`,
    // Everyone but "nobody" may do anything.
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'super.users': `User:ANONYMOUS;User:${user.username};User:slow;User:CN=client`,
    'offsets.topic.replication.factor': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
    'controller.quorum.election.timeout.ms': 200,
    // So that a quota allows no long burst.
    'quota.window.num': 2,
  };
  const scram = `SCRAM-SHA-512=[name=${user.username},password=${user.password}]`;
  const node = await startNode(jars, dir, settings, [newClusterId(), '--add-scram', scram]);

  return {
    ...node,
    brokers: plain,
    /** TLS with a password. The user "nobody" has the same one, and no permissions. */
    login: { brokers: sasl, ca: broker.cert, ...user },
    /** TLS with a client's certificate. */
    mutual: { brokers: mutual, ca: broker.cert, ...client, passphrase },
    tool: (main, ...args) =>
      tool(jars, `org.apache.kafka.tools.${main}`, '--bootstrap-server', plain, ...args),
    /** The file of a partition's first segment. */
    segment: (topic, partition) => join(dir, 'data', `${topic}-${partition}`, `${'0'.repeat(20)}.log`),
    /** Gives each client id of the user "slow", who has the same password, a quota for writing and for reading. */
    throttle: (bytesPerSecond) =>
      tool(
        jars,
        ...['kafka.admin.ConfigCommand', '--bootstrap-server', plain, '--alter'],
        ...['--user', 'slow', '--client-defaults', '--add-config'],
        `producer_byte_rate=${bytesPerSecond},consumer_byte_rate=${bytesPerSecond}`,
      ),
  };
}

/** Three brokers, whose ids are their places in `nodes`. Each partition is on all three, and a write needs two. */
export async function startKafkaCluster() {
  const jars = await kafkaJars();
  const addresses = (await freePorts(6)).map((port) => `127.0.0.1:${port}`);
  const [brokers, controllers] = [addresses.slice(0, 3), addresses.slice(3)];
  const clusterId = newClusterId();
  const settingsOf = (id) => ({
    'node.id': id,
    'controller.quorum.voters': controllers.map((address, voter) => `${voter}@${address}`).join(),
    listeners: `PLAIN://${brokers[id]},CONTROLLER://${controllers[id]}`,
    'advertised.listeners': `PLAIN://${brokers[id]}`,
    'listener.security.protocol.map': 'PLAIN:PLAINTEXT,CONTROLLER:PLAINTEXT',
    'default.replication.factor': 3,
    'min.insync.replicas': 2,
  });
  const nodes = await Promise.all(
    brokers.map((_, id) => startNode(jars, newFolder(), settingsOf(id), [clusterId])),
  );
  return { brokers: brokers.join(), nodes, stop: () => Promise.all(nodes.map((node) => node.stop())) };
}

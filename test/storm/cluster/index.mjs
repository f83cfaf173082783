// The test cluster, as tests see it. All that is known of it is in its folder, so every test file shares it.
import { spawn } from 'node:child_process';
import { closeSync, existsSync, openSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { HOST, launchOf, NIMBUS_PORT, SUPERVISORS } from './home.mjs';
import { isAlive, kill, processes, signal, waitFor } from './processes.mjs';

export { WORKER_TIMEOUT_SECS } from './home.mjs';
export { isAlive, kill, waitFor };

export const home = process.env.LEISTER_TEST_CLUSTER;
if (!home) throw new Error('These tests need the cluster that `npm run test:storm` starts.');

/** The value for `--nimbus`. */
export const address = `${HOST}:${NIMBUS_PORT}`;

const read = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : '');

function listens(port) {
  return new Promise((resolve) => {
    const socket = connect(port, HOST, () => resolve(true) ?? socket.destroy());
    socket.on('error', () => resolve(false));
  });
}

function daemon(name) {
  const pidFile = join(home, 'pids', name);
  const logFile = join(home, 'logs', `${name}.log`);
  const pid = () => Number(read(pidFile)) || undefined;
  const { args, port } = launchOf(home, name);
  return {
    name,
    address: `${HOST}:${port}`,
    pid,
    /** Its `storm.local.dir`. */
    folder: join(home, name),
    log: () => read(logFile),
    /** SIGKILL. A Supervisor's workers live on, as they do in production. */
    kill: () => kill(pid()),
    freeze: () => signal(pid(), 'SIGSTOP'),
    thaw: () => signal(pid(), 'SIGCONT'),
    /** Starts it unless it runs, and waits until it listens. */
    async start() {
      if (!isAlive(pid())) {
        const log = openSync(logFile, 'a');
        const java = process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin', 'java') : 'java';
        const child = spawn(java, args, { cwd: home, detached: true, stdio: ['ignore', log, log] });
        child.unref();
        closeSync(log);
        writeFileSync(pidFile, String(child.pid));
      }
      await waitFor(`${name} to listen`, () => {
        if (!isAlive(pid())) throw new Error(`${name} has ended:\n${this.log().slice(-4000)}`);
        return listens(port);
      });
    },
    async restart() {
      await this.kill();
      await this.start();
    },
  };
}

export const zookeeper = daemon('zookeeper');
export const nimbus = daemon('nimbus');
/** A second Nimbus. It runs only if a test starts it. */
export const standby = daemon('standby');
export const supervisors = SUPERVISORS.map(({ name }) => daemon(name));

/** Starts whichever daemons do not run. */
export async function startAll() {
  await zookeeper.start();
  await Promise.all([nimbus, ...supervisors].map((one) => one.start()));
}

// Nimbus makes a topology's id of its name, a counter and the time.
const nameOf = (topologyId) => topologyId.replace(/-\d+-\d+$/, '');

/** The worker JVMs that run the topology `name` now, by port. `tasks` are the ids of their Node processes. */
export function workersOf(name) {
  const all = processes();
  const workers = all.flatMap(({ pid, args }) => {
    const main = args.indexOf('org.apache.storm.daemon.worker.Worker');
    // The log writer, which is the worker's parent, has the worker's command among its arguments.
    if (main < 0 || args.includes('org.apache.storm.LogWriter') || nameOf(args[main + 1]) !== name) return [];
    const port = Number(args.at(-2));
    const tasks = all.filter(({ parent }) => parent === pid).map((task) => task.pid);
    const signalAll = (how) => [pid, ...tasks].forEach((one) => signal(one, how));
    return {
      pid,
      port,
      tasks,
      supervisor: supervisors[SUPERVISORS.findIndex(({ slots }) => slots.includes(port))],
      /** SIGKILL to the JVM alone. */
      kill: () => kill(pid),
      /** Stops the JVM and its tasks. Its Supervisor kills it after the timeout, unless that is frozen too. */
      freeze: () => signalAll('SIGSTOP'),
      thaw: () => signalAll('SIGCONT'),
    };
  });
  // A JVM that is starting a task shows twice for a moment.
  const isFork = ({ pid }) => workers.some(({ tasks }) => tasks.includes(pid));
  return workers.filter((worker) => !isFork(worker)).sort((a, b) => a.port - b.port);
}

/** All that the workers of the topology `name` have logged. */
export function workerLogs(name) {
  const root = join(home, 'logs', 'workers-artifacts');
  const ids = existsSync(root) ? readdirSync(root).filter((id) => nameOf(id) === name) : [];
  return ids
    .flatMap((id) => readdirSync(join(root, id)).map((port) => read(join(root, id, port, 'worker.log'))))
    .join('');
}

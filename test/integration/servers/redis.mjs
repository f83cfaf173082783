// A real Redis server on a free loopback port, with its data in a temporary folder. It is installed if missing.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'redis';
import { tryToInstall } from './debian.mjs';

const CONDA = join(tmpdir(), 'leister-servers', 'redis');
const VALKEY = join(tmpdir(), 'leister-servers', 'valkey');

function findServer() {
  const folders = [...process.env.PATH.split(':'), join(CONDA, 'bin')];
  return process.env.REDIS_SERVER ?? folders.map((bin) => join(bin, 'redis-server')).find(existsSync);
}

/** Gives the path of the server's program. REDIS_SERVER chooses another version, or Valkey. */
export function installRedis() {
  if (!findServer()) tryToInstall('redis-server');
  const args = ['create', '-y', '-q', '-p', CONDA, '-c', 'conda-forge', 'redis-server'];
  if (!findServer()) spawnSync('micromamba', args, { stdio: ['ignore', 2, 2] });
  if (!findServer()) throw new Error('Install Redis 7 or later, so that redis-server is on the PATH.');
  return findServer();
}

/** Gives the path of Valkey's program. */
export function installValkey() {
  const program = join(VALKEY, 'bin', 'valkey-server');
  const args = ['create', '-y', '-q', '-p', VALKEY, '-c', 'conda-forge', 'valkey-server>=9.1'];
  if (!existsSync(program)) execFileSync('micromamba', args, { stdio: ['ignore', 2, 2] });
  return program;
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** `settings` are server settings, such as `{ appendonly: 'no' }`, over durable ones. Call `stop` at the end. */
export async function startRedis(settings = {}, program = installRedis()) {
  const dir = mkdtempSync(join(tmpdir(), 'leister-redis-'));
  const password = 'hunter2-Zq7x';
  const port = await freePort();
  const url = `redis://:${password}@127.0.0.1:${port}`;
  const isRunning = () => server?.exitCode === null && server.signalCode === null;
  let server;
  let client;
  let count = 0;

  /** Runs one command, and gives the server's plain reply. */
  async function send(...command) {
    client ??= createClient({
      url,
      RESP: 2,
      socket: { reconnectStrategy: false },
      commandOptions: { timeout: undefined },
    })
      .on('error', () => {})
      .connect();
    return (await client).sendCommand(command.map((part) => (Buffer.isBuffer(part) ? part : String(part))));
  }

  async function disconnect() {
    const old = await client?.catch(() => {});
    client = undefined;
    if (old?.isOpen) old.destroy();
  }

  async function kill() {
    if (isRunning()) await Promise.all([once(server, 'exit'), server.kill('SIGKILL')]);
    await disconnect();
  }

  async function restart(changed = {}, { wait = true } = {}) {
    await kill();
    const all = {
      ...{ port, bind: '127.0.0.1', dir, requirepass: password, save: '' },
      // A rewrite forks a child, which would outlive a killed server.
      ...{ appendonly: 'yes', appendfsync: 'always', 'auto-aof-rewrite-percentage': 0 },
      ...settings,
      ...changed,
    };
    const args = Object.entries(all).flatMap(([name, value]) => [`--${name}`, ...[value].flat().map(String)]);
    let log = '';
    server = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'] });
    for (const output of [server.stdout, server.stderr]) {
      output.on('data', (text) => (log = (log + text).slice(-4000)));
    }
    if (!wait) return;
    for (const deadline = Date.now() + 120_000; isRunning() && Date.now() < deadline; await sleep(20)) {
      if (await send('PING').catch(disconnect)) return;
    }
    throw new Error(`Redis did not start:\n${log}`);
  }

  const onExit = () => server?.kill('SIGKILL');
  process.once('exit', onExit);
  await restart();
  return {
    url,
    port,
    dir,
    password,
    send,
    /** SIGKILL. */
    kill,
    /** Kills it if it runs, and starts it on the same port and data. */
    restart,
    /** Makes it answer nothing while its connections stay open, and lets it go on. */
    pause: () => server.kill('SIGSTOP'),
    resume: () => server.kill('SIGCONT'),
    /** An unused value for `--state`. */
    newState: async () => `${url}?namespace=state_${++count}`,
    /** An unused key. */
    newKey: () => `key:${++count}`,
    async stop() {
      process.off('exit', onExit);
      await kill();
      rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

// A real PostgreSQL server on a free loopback port, with its data in a temporary folder. It is installed if missing.
import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { tryToInstall } from './debian.mjs';
import { freePorts } from './ports.mjs';

const DEBIAN = '/usr/lib/postgresql';
const CONDA = join(tmpdir(), 'leister-servers', 'postgresql');
const isRoot = process.getuid() === 0;

function findBin() {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
  return [
    process.env.POSTGRES_BIN,
    ...versions.map((version) => join(DEBIAN, version, 'bin')),
    join(CONDA, 'bin'),
    ...process.env.PATH.split(':'),
  ].find((bin) => bin && existsSync(join(bin, 'initdb')) && existsSync(join(bin, 'postgres')));
}

/** Gives the folder of the server's programs. POSTGRES_BIN chooses another version. */
export function installPostgres() {
  if (!findBin()) tryToInstall('postgresql');
  const args = ['create', '-y', '-q', '-p', CONDA, '-c', 'conda-forge', 'postgresql'];
  if (!findBin()) spawnSync('micromamba', args, { stdio: ['ignore', 2, 2] });
  if (!findBin())
    throw new Error('Install PostgreSQL, and set POSTGRES_BIN to the folder that holds initdb.');
  return findBin();
}

/** Each backend leads a process group of its own, so they are found by their parent. */
function childrenOf(pid) {
  if (!existsSync('/proc/self/stat')) {
    return spawnSync('pgrep', ['-P', pid], { encoding: 'utf8' })
      .stdout.split('\n')
      .filter(Boolean)
      .map(Number);
  }
  return readdirSync('/proc').flatMap((name) => {
    try {
      return readFileSync(`/proc/${name}/stat`, 'utf8').split(') ').at(-1).split(' ')[1] === String(pid)
        ? Number(name)
        : [];
    } catch {
      return [];
    }
  });
}

/** A temporary folder, and the options that run a program there. PostgreSQL and PgBouncer refuse to run as root. */
export function unprivileged(name) {
  const dir = mkdtempSync(join(tmpdir(), `leister-${name}-`));
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  const as = { cwd: dir, ...(isRoot && { uid: id('-u'), gid: id('-g') }) };
  if (isRoot) chownSync(dir, as.uid, as.gid);
  /** Gives the path of a file that only that program can read. */
  function write(file, text) {
    writeFileSync(join(dir, file), text, { mode: 0o600 });
    if (isRoot) chownSync(join(dir, file), as.uid, as.gid);
    return join(dir, file);
  }
  return { dir, as, write };
}

/**
 * `settings` are server settings, such as `{ fsync: 'off' }`. `files` are written to the data folder, and `primary` is
 * the URL of a server to follow as a standby. Call `stop` at the end.
 */
export async function startPostgres(settings = {}, { files = {}, primary } = {}) {
  const bin = installPostgres();
  const { dir, as, write } = unprivileged('postgres');
  const data = join(dir, 'data');
  const password = 'hunter2-Zq7x';
  const run = (program, ...args) =>
    promisify(execFile)(join(bin, program), ['-D', data, '--no-sync', ...args], as);
  const init = ['-U', 'leister', '-A', 'scram-sha-256', '-E', 'UTF8', '--no-locale'];
  if (primary) await run('pg_basebackup', '-d', primary, '--write-recovery-conf', '--checkpoint=fast');
  else await run('initdb', '--pwfile', write('password', password), ...init);
  for (const [name, text] of Object.entries(files)) write(join('data', name), text);

  const [port] = await freePorts(1);
  const urlOf = (database) => `postgres://leister:${password}@127.0.0.1:${port}/${database}`;
  const url = urlOf('postgres');
  let server;
  let count = 0;

  /** Runs SQL on a connection of its own, and gives the rows. */
  async function query(text, values, at = url) {
    const client = new pg.Client(at);
    client.on('error', () => {});
    try {
      await client.connect();
      return (await client.query(text, values)).rows;
    } finally {
      await client.end();
    }
  }

  function signal(name) {
    if (!server || server.exitCode !== null || server.signalCode !== null) return false;
    // Stopped first, so that it starts no backend meanwhile.
    server.kill('SIGSTOP');
    for (const pid of [...childrenOf(server.pid), server.pid]) {
      try {
        process.kill(pid, name);
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
    return true;
  }

  async function kill() {
    if (signal('SIGKILL')) await once(server, 'exit');
  }

  async function restart(changed = {}) {
    await kill();
    const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', shared_buffers: '64MB' };
    // The default syncs each file after a crash, which takes seconds.
    if (process.platform === 'linux') all.recovery_init_sync_method = 'syncfs';
    const flags = Object.entries({ ...all, dynamic_shared_memory_type: 'mmap', ...settings, ...changed });
    let log = '';
    for (const deadline = Date.now() + 180_000; Date.now() < deadline; await sleep(100)) {
      // It exits at once while a killed backend still holds the shared memory.
      if (!server || server.exitCode !== null || server.signalCode !== null) {
        const args = ['-D', data, ...flags.flatMap(([name, value]) => ['-c', `${name}=${value}`])];
        server = spawn(join(bin, 'postgres'), args, { ...as, stdio: ['ignore', 'ignore', 'pipe'] });
        server.stderr.on('data', (text) => (log = (log + text).slice(-4000)));
      }
      if (await query('SELECT 1').catch(() => false)) return;
    }
    throw new Error(`PostgreSQL did not start:\n${log}`);
  }

  const onExit = () => signal('SIGKILL');
  process.once('exit', onExit);
  await restart();
  return {
    bin,
    url,
    port,
    password,
    query,
    /** SIGKILL to every process of the server. */
    kill,
    /** An orderly shutdown, which waits for the readers of its log. */
    shutDown: () => Promise.all([once(server, 'exit'), server.kill('SIGINT')]),
    /** Kills it if it runs, and starts it on the same port and data. */
    restart,
    /** Makes it answer nothing while its connections stay open, and lets it go on. */
    pause: () => signal('SIGSTOP'),
    resume: () => signal('SIGCONT'),
    /** An unused value for `--state`. */
    newState: async () => `${url}?namespace=state_${++count}`,
    /** The URL of a new database. `options` is SQL, such as `ENCODING 'LATIN1'`. */
    async newDatabase(options = '') {
      const name = `db_${++count}`;
      await query(`CREATE DATABASE ${name} TEMPLATE template0 ${options}`);
      return urlOf(name);
    },
    async stop() {
      process.off('exit', onExit);
      // An immediate shutdown frees the shared memory, which SIGKILL would leave behind.
      if (signal('SIGCONT')) await Promise.all([once(server, 'exit'), server.kill('SIGQUIT')]);
      rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

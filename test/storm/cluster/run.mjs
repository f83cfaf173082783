// node test/storm/cluster/run.mjs COMMAND...: runs the command beside a real Storm cluster, then ends the cluster.
//
// Storm binds every interface, so both run in a network namespace that has only loopback. They also share a
// process namespace: when its first process ends, for whatever reason, the kernel ends all the others.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installPostgres } from '../../integration/servers/postgres.mjs';
import { layOut } from './home.mjs';
import { stormJars } from './jars.mjs';

const command = process.argv.slice(2);
const isRoot = process.getuid?.() === 0;
const DEBIAN_PACKAGES = {
  java: 'openjdk-17-jre-headless',
  mvn: 'maven',
  ip: 'iproute2',
  ps: 'procps',
  unshare: 'util-linux',
  setpriv: 'util-linux',
};

function fail(message) {
  console.error(message);
  process.exit(1);
}

function installTools() {
  const missing = () =>
    Object.keys(DEBIAN_PACKAGES).filter((tool) => spawnSync('sh', ['-c', `command -v ${tool}`]).status !== 0);
  if (isRoot && missing().length > 0) {
    const options = { stdio: ['ignore', 2, 2], env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } };
    spawnSync('apt-get', ['update', '-qq'], options);
    spawnSync(
      'apt-get',
      ['install', '-y', '-qq', ...missing().map((tool) => DEBIAN_PACKAGES[tool])],
      options,
    );
  }
  if (missing().length > 0)
    fail(`The test cluster needs these programs on the PATH: ${missing().join(', ')}.`);
}

async function outside() {
  if (process.platform !== 'linux') fail('The test cluster needs the namespaces of Linux.');
  if (command.length === 0) fail('Name the command to run beside the cluster.');
  // Nothing can be downloaded from inside.
  installTools();
  installPostgres();
  const jars = await stormJars();
  const home = mkdtempSync(join(tmpdir(), 'leister-storm-'));
  layOut(home, jars);
  const namespaces = ['--net', '--uts', '--ipc', '--pid', '--mount-proc', '--kill-child'];
  if (!isRoot) namespaces.push('--map-current-user', '--keep-caps');
  // The shell stays the first process, because Storm takes an orphan that nobody has reaped for alive.
  const first = 'ip link set lo up && hostname localhost; "$@"; exit $?';
  const child = spawn(
    'setpriv',
    ['--pdeathsig', 'KILL', 'unshare', ...namespaces, 'sh', '-c', first, 'sh', ...process.argv],
    { stdio: 'inherit', env: { ...process.env, LEISTER_TEST_CLUSTER: home } },
  );
  let interrupted = false;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(name, () => {
      interrupted = true;
      child.kill('SIGKILL');
    });
  }
  const [code] = await once(child, 'exit');
  if (code === 0 || interrupted) rmSync(home, { recursive: true, force: true, maxRetries: 10 });
  else console.error(`The cluster's logs are in ${join(home, 'logs')}.`);
  return code ?? 130;
}

async function inside() {
  const startMs = Date.now();
  await (await import('./index.mjs')).startAll();
  console.error(`The Storm cluster started in ${Math.round((Date.now() - startMs) / 1000)} s.`);
  const [code] = await once(spawn(command[0], command.slice(1), { stdio: 'inherit' }), 'exit');
  return code ?? 1;
}

process.exit(await (process.env.LEISTER_TEST_CLUSTER ? inside() : outside()));

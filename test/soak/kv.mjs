// The long forms of the key-value store's tests: every fault at every call, and ZooKeeper under kills.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

export function soakKv({ seed, kills }) {
  const cwd = join(import.meta.dirname, '..', '..');
  const env = { ...process.env, FULL: '1', KV_SOAK: '1', SEED: `${seed}`, KILLS: `${kills}` };
  const passes = (...args) =>
    spawnSync('npx', ['vitest', 'run', ...args], { cwd, env, stdio: ['ignore', 2, 2] }).status === 0;
  return {
    seed,
    simulated: passes('test/stores/kv-faults'),
    zookeeper: passes('--config', 'vitest.servers.config.js', 'test/integration/zookeeper/'),
  };
}

// Three Kafka brokers under kills.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

export function soakKafka({ seed, kills }) {
  const { status } = spawnSync(
    'npx',
    ['vitest', 'run', '--config', 'vitest.servers.config.js', 'test/integration/kafka-failover'],
    {
      cwd: join(import.meta.dirname, '..', '..'),
      env: { ...process.env, KAFKA_SOAK: '1', SEED: `${seed}`, KILLS: `${kills}` },
      stdio: ['ignore', 2, 2],
    },
  );
  return { seed, kills, exact: status === 0 };
}

// Two replicas with default settings, on each store.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startPostgres } from '../../integration/servers/postgres.mjs';
import { startRedis } from '../../integration/servers/redis.mjs';
import { strikeReplicas } from './replicas.mjs';

async function startFolder() {
  const dir = mkdtempSync(join(tmpdir(), 'leister-standby-'));
  return { newState: () => join(dir, 'state.db'), stop: () => rmSync(dir, { recursive: true }) };
}

export async function soakStandby({ seed, kills }) {
  const report = { seed };
  for (const [name, open] of Object.entries({
    sqlite: startFolder,
    postgres: startPostgres,
    redis: startRedis,
  })) {
    const place = await open();
    // A paused process keeps a file's lock.
    const pauses = name === 'sqlite' ? 0 : Math.ceil(kills / 4);
    try {
      report[name] = await strikeReplicas(await place.newState(), { seed, kills, pauses });
      console.error(name, JSON.stringify(report[name]));
    } finally {
      await place.stop();
    }
  }
  return report;
}

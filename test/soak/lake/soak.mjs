import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { diskFolder } from './disk.mjs';
import { killLake } from './kills.mjs';

/** So many kills of a run on each target of `writeFiles`, and one of each server. */
export async function soakLake({ seed, kills }) {
  const root = mkdtempSync(join(tmpdir(), 'leister-lake-'));
  const report = { seed, disk: await killLake(diskFolder(root), { seed, kills }) };
  rmSync(root, { recursive: true });
  const { startS3 } = await import('../../integration/servers/s3.mjs');
  const { startHdfs } = await import('../../integration/servers/hdfs.mjs');
  for (const [name, start] of Object.entries({ s3: startS3, hdfs: startHdfs })) {
    const server = await start();
    try {
      report[name] = await killLake(server.newFolder(), { seed, kills, servers: server.processes });
    } finally {
      await server.stop();
    }
  }
  return report;
}

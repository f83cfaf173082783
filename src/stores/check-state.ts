// Reading a whole state for damage.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decode } from '../base/codec.ts';
import type { SnapshotPage } from '../contracts/snapshot.ts';
import { isOnServer, openReader, pathOf } from './open-store.ts';
import { checkSqlite } from './sqlite/open.ts';
import { withSavepoint } from './sqlite/snapshot.ts';

export interface Findings {
  /** In words, one for each damaged part. */
  readonly damage: readonly string[];
  /** Without them, only what can no longer be decoded shows. */
  readonly hasChecksums: boolean;
}

export async function checkState(state: string): Promise<Findings> {
  if (!isOnServer(state)) {
    const found = checkSqlite(pathOf(state));
    return found.hasChecksums || found.damage.length > 0 ? found : undecodable(state);
  }
  const reader = await openReader(state);
  const folder = mkdtempSync(join(tmpdir(), 'leister-'));
  try {
    await reader.savepoint(join(folder, 'copy.db'));
    return { ...(await undecodable(join(folder, 'copy.db'))), hasChecksums: reader.hasChecksums ?? false };
  } finally {
    rmSync(folder, { recursive: true, force: true });
    await reader.close();
  }
}

/** Each row's part in words, and its encoded texts. */
function encodedIn(page: SnapshotPage): [part: string, ...texts: unknown[]][] {
  switch (page.table) {
    case 'entries':
      return page.rows.map(({ name, key, value, shown }) => [`the entries of "${name}"`, key, value, shown]);
    case 'timers':
      return page.rows.map(({ name, clock, key, value }) => [`the ${clock} timers of "${name}"`, key, value]);
    case 'partitions':
      return page.rows.map(({ position }) => ["the sources' positions", position]);
    case 'outbox':
      return page.rows.map(({ rows }) => ['the undelivered rows', rows]);
    case 'letters':
      return page.rows.map(({ row, retry }) => ['the dead letters', row, retry]);
    case 'checkpoints':
      return [];
  }
}

function undecodable(path: string): Promise<Findings> {
  return withSavepoint(path, async ({ pages }) => {
    const damage = new Set<string>();
    for await (const page of pages) {
      for (const [part, ...texts] of encodedIn(page)) {
        try {
          for (const text of texts) if (typeof text === 'string') decode(text);
        } catch {
          damage.add(`part of ${part} cannot be decoded`);
        }
      }
    }
    return { damage: [...damage], hasChecksums: false };
  });
}

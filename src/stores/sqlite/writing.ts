// Opening a file to run on it.
import { randomUUID } from 'node:crypto';
import { codeOf, refuse } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { connect, type Connection } from './connection.ts';
import { DROP_FORMAT_1, snapshotOfFormat1 } from './format-1.ts';
import { createState, formatOf, prepareForWrites } from './format.ts';
import { Guard } from './guard.ts';
import type { OpenFile } from './reader.ts';
import { FORMAT } from './schema.ts';
import { loadSnapshot } from './snapshot-pages.ts';

export interface WritingOptions {
  /** For a new file. */
  readonly lineage?: string;
  /** The path of the lock against a second run, if this process holds it. */
  readonly lock?: string;
  readonly notice?: Notice;
  /** Stands for the path in messages. */
  readonly shownPath?: string;
}

export function connectForWriting(
  path: string,
  { lineage = randomUUID(), lock, notice, shownPath }: WritingOptions = {},
): OpenFile {
  let guard: Guard | undefined;
  const file = connect(
    path,
    {},
    (file) => {
      const format = file.readNow(() => formatOf(file));
      prepareForWrites(file);
      if (!file.db.memory) makeDurable(file);
      if (format === 1)
        notice?.(`Migrating ${path} to format ${FORMAT}, which an older Leister cannot open.`);
      if (format < FORMAT) file.writeNow(() => migrate(file, lineage));
      if (lock) allowShrinking(file);
      if (!file.db.memory) file.watch = guard = new Guard(file, lock);
    },
    shownPath,
  );
  return { file, close: () => (guard ? guard.close() : void file.db.close()) };
}

function makeDurable({ db, path }: Connection): void {
  const mode = db.pragma('journal_mode = WAL', { simple: true });
  db.pragma('synchronous = FULL');
  if (mode !== 'wal' || db.pragma('synchronous', { simple: true }) !== 2) {
    refuse(
      'STATE_ACCESS',
      `SQLite cannot keep ${path} in WAL mode with full syncs. Put the state on a local disk.`,
    );
  }
  // On macOS a plain fsync does not reach the disk.
  db.pragma('fullfsync = ON');
  db.pragma(`journal_size_limit = ${64 * 1024 * 1024}`);
}

/** In one transaction, so that a crash leaves the old format whole. A second connection goes on seeing that. */
function migrate(file: Connection, lineage: string): void {
  const format = formatOf(file);
  if (format === 0) createState(file, lineage);
  if (format !== 1) return;
  const old = connect(file.path, { readonly: true }, () => {});
  try {
    old.readNow(() => {
      const snapshot = snapshotOfFormat1(old);
      file.db.exec(DROP_FORMAT_1);
      loadSnapshot(file, snapshot);
    });
  } finally {
    old.db.close();
  }
}

/** A file that began in format 1 cannot give pages back until it is rebuilt. With no room for that, it runs as it is. */
function allowShrinking({ db }: Connection): void {
  if (db.pragma('auto_vacuum', { simple: true }) !== 0) return;
  try {
    db.exec('VACUUM');
  } catch (error) {
    if (!/^SQLITE_(FULL|IOERR|CANTOPEN)/.test(codeOf(error) ?? '')) throw error;
  }
}

// Opening a file to read it, whatever its format and wherever it lies. The file itself is never changed.
import {
  constants,
  copyFileSync,
  chmodSync,
  existsSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  statSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isLeisterError } from '../../base/errors.ts';
import { noState } from '../rules.ts';
import { connect, type Connection } from './connection.ts';
import { explain, notOurs } from './errors.ts';
import { snapshotOfFormat1 } from './format-1.ts';
import { formatOf } from './format.ts';
import type { OpenFile } from './reader.ts';
import { connectToScratch } from './savepoint.ts';
import { FORMAT } from './schema.ts';
import { loadSnapshot, snapshotOf, type FileSnapshot } from './snapshot-pages.ts';

export type Kind = 'state' | 'savepoint';

interface Opened extends OpenFile {
  readonly format: number;
  /** For a private copy: the `stampOf` the file that it was made from. */
  readonly stamp?: string;
  close(this: void): void;
}

export function refuseFolder(path: string): void {
  if (existsSync(path) && !statSync(path).isFile()) throw notOurs(path, 'it is a folder or a device');
}

/** The file that a link names, beside which its log and its lock lie. */
export const targetOf = (path: string): string => (existsSync(path) ? realpathSync(path) : path);

const beside = (path: string, suffix: string): string => targetOf(path) + suffix;

/** Changes with every commit. */
function stampOf(path: string): string {
  const stats = [path, beside(path, '-wal')].map((one) =>
    statSync(one, { bigint: true, throwIfNoEntry: false }),
  );
  return stats.map((one) => one && `${one.ino} ${one.size} ${one.mtimeNs}`).join();
}

function openInPlace(path: string, kind: Kind, shownPath: string = path): Opened {
  let format = 0;
  const setUp = (file: Connection): void => {
    format = file.readNow(() => formatOf(file));
    if (format === 0) throw noState(shownPath, kind);
  };
  const file = connect(path, { readonly: path === shownPath }, setUp, shownPath);
  return { file, format, close: () => void file.db.close() };
}

/**
 * To read a file, SQLite may have to write: to make a log and its index beside it, or to roll back the journal that a
 * crash has left. On a copy it can.
 */
function openCopy(path: string, kind: Kind): Opened {
  const folder = mkdtempSync(join(tmpdir(), 'leister-'));
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  try {
    const [stamp, copy] = [stampOf(path), join(folder, 'state.db')];
    for (const suffix of ['', '-wal', '-journal'].filter((one) => existsSync(beside(path, one)))) {
      copyFileSync(beside(path, suffix), copy + suffix, constants.COPYFILE_FICLONE);
      chmodSync(copy + suffix, 0o600);
    }
    if (stamp !== stampOf(path)) {
      remove();
      return connectForReading(path, kind);
    }
    const opened = openInPlace(copy, kind, path);
    process.once('exit', remove);
    const close = (): void => {
      opened.close();
      process.off('exit', remove);
      remove();
    };
    return { ...opened, stamp, close };
  } catch (error) {
    remove();
    throw explain(error, path);
  }
}

/** In the format that it has. */
export function connectForReading(path: string, kind: Kind): Opened {
  if (!existsSync(path)) throw noState(path, kind);
  refuseFolder(path);
  try {
    return openInPlace(path, kind);
  } catch (error) {
    if (isLeisterError(error, 'STATE_ACCESS') && !existsSync(beside(path, '-shm')))
      return openCopy(path, kind);
    throw error;
  }
}

/** The caller holds the file's reads to one commit. */
export function snapshotOfAny(file: Connection): FileSnapshot {
  return formatOf(file) === FORMAT ? snapshotOf(file) : snapshotOfFormat1(file);
}

/** An older Leister may be running on the file, so a reader migrates a private copy. SQLite removes that. */
function connectToNewest(path: string, kind: Kind): Opened {
  const opened = connectForReading(path, kind);
  if (opened.format === FORMAT) return opened;
  const stamp = opened.stamp ?? stampOf(path);
  let file: Connection | undefined;
  try {
    const copy = (file = connectToScratch('', path));
    opened.file.readNow(() => copy.writeNow(() => loadSnapshot(copy, snapshotOfAny(opened.file))));
    return { file, format: opened.format, stamp, close: () => void copy.db.close() };
  } catch (error) {
    file?.db.close();
    throw error;
  } finally {
    opened.close();
  }
}

/** A file in the newest format. A private copy is made again once the file has changed. */
export function followFile(path: string, kind: Kind): OpenFile {
  let opened = connectToNewest(path, kind);
  return {
    get file() {
      const { db } = opened.file;
      if (opened.stamp !== undefined && db.open && !db.inTransaction && opened.stamp !== stampOf(path)) {
        const last = opened;
        opened = connectToNewest(path, kind);
        last.close();
      }
      return opened.file;
    },
    close: () => opened.close(),
  };
}

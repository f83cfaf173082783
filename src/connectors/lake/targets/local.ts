import { setMaxListeners } from 'node:events';
import * as fs from 'node:fs';
import { link, mkdir, open, readdir, rename, stat, unlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf, refuse, UnreachableError } from '../../../base/errors.ts';
import { makeFolder } from '../../../io/sync-path.ts';
import { explain, shown } from '../../files/paths.ts';
import { checkFolder } from '../../files/sink.ts';
import { Missing, watched, type Listed, type Target } from './target.ts';

/** What a file system without hard links answers. */
const NO_LINKS = ['EPERM', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EISDIR'];

export function localTarget(root: string): Target {
  const closed = new AbortController();
  const { signal } = closed;
  setMaxListeners(0, signal);

  function failure(error: unknown, path: string): unknown {
    if (signal.aborted) return new UnreachableError(`${shown(root)} was closed while it was written.`);
    // A run that opens the folder clears away the drafts of the one before it.
    if (codeOf(error) === 'ENOENT') return new UnreachableError(`${shown(path)} was removed meanwhile.`);
    if (codeOf(error) === 'EXDEV')
      refuse('OUTPUT_UNWRITABLE', `Cannot write ${shown(path)}: all of ${shown(root)} must be on one disk.`);
    return explain(error, 'write', path);
  }

  const unlessMissing = <T>(path: string, work: (path: string) => Promise<T>): Promise<T | undefined> =>
    work(path).catch((error: unknown) => {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw failure(error, path);
    });
  const remove = (path: string): Promise<void> => unlessMissing(path, unlink);

  /** Every folder is synced, since the run that made one may have died before it could. */
  async function syncUpFrom(path: string): Promise<void> {
    for (let at = path; at !== root;) await syncFolder((at = dirname(at)));
  }

  return {
    check() {
      try {
        checkFolder(root);
      } catch (error) {
        throw failure(error, root);
      }
    },
    async put(name, bytes, draftName) {
      const [path, draft] = [join(root, name), join(root, draftName)];
      const source = watched(bytes);
      try {
        signal.throwIfAborted();
        makeFolder(dirname(draft));
        const file = await open(draft, 'wx');
        try {
          await writeFile(file, source.bytes, { signal });
          await file.datasync();
        } finally {
          await file.close();
        }
        const isBeside = dirname(path) === dirname(draft);
        if (!isBeside) await mkdir(dirname(path), { recursive: true });
        const isNew = await publish(draft, path);
        await (isBeside ? syncFolder(dirname(path)) : syncUpFrom(path));
        return isNew;
      } catch (error) {
        source.rethrow();
        throw failure(error, path);
      } finally {
        await remove(draft).catch(() => {});
      }
    },
    async has(name) {
      const path = join(root, name);
      if (!(await unlessMissing(path, stat))) return false;
      // The run that made it may have died before it synced the name.
      await unlessMissing(path, syncUpFrom);
      return true;
    },
    async *get(name) {
      const path = join(root, name);
      try {
        yield* fs.createReadStream(path, { signal, highWaterMark: 1 << 18 });
      } catch (error) {
        throw codeOf(error) === 'ENOENT' ? new Missing() : failure(error, path);
      }
    },
    async list(folder) {
      const listed: Listed[] = [];
      for (const name of (await unlessMissing(join(root, folder), (path) => readdir(path))) ?? []) {
        const stats = fs.statSync(join(root, folder, name), { throwIfNoEntry: false });
        listed.push({ name, bytes: stats?.size ?? 0 });
      }
      return listed;
    },
    async remove(names) {
      for (const name of names) await remove(join(root, name));
    },
    close: () => closed.abort(),
  };
}

/** As `syncPath`, but off the main thread, so that the disk can take the syncs of many files together. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

/** A link, unlike a rename, never replaces a file. */
async function publish(draft: string, path: string): Promise<boolean> {
  try {
    await link(draft, path);
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    if (!NO_LINKS.includes(codeOf(error) ?? '')) throw error;
    if (fs.existsSync(path)) return false;
    await rename(draft, path);
  }
  return true;
}

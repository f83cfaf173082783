// The source that every file format shares.
import { setTimeout as sleep } from 'node:timers/promises';
import { refuse } from '../../base/errors.ts';
import type { ListContext, Partition, ReadContext, ReadResult, Source } from '../../contracts/source.ts';
import { announceFileUse } from '../../io/file-uses.ts';
import { checkChoice } from '../options.ts';
import type { BinaryFormat } from './binary-format.ts';
import { readRows } from './binary-reader.ts';
import { Content, Inflaters, versionOf } from './content.ts';
import type { Cursor, Pending, Position } from './cursor.ts';
import type { Format } from './format.ts';
import { isLossy } from './limits.ts';
import { Lister } from './listing.ts';
import { absolute, explain, shown } from './paths.ts';
import { type Block, readBlock, SCRATCH_BYTES } from './reader.ts';
import { type Encoding, encodingNamed } from './text.ts';

export interface ReadFileOptions {
  /** Reads all the files as one partition, in order of name or of modification time. */
  readonly sequence?: 'name' | 'mtime';
  /** For files without a BOM. By default a line is UTF-8 if it can be, and Windows-1252 if not. */
  readonly encoding?: 'utf-8' | 'utf-16le' | 'utf-16be' | 'windows-1252' | (string & {});
  /** What to do with a file that still holds rows that were read, but has changed among them. By default, `stop`. */
  readonly edited?: 'stop' | 'reread';
}

export const FILE_OPTIONS: readonly string[] = ['sequence', 'encoding', 'edited'];

/** How many files are remembered that a later file has replaced at their path. */
const REPLACED_MAX = 1000;
/** A check reads a row from this many partitions, which shows a wrong format or a missing column. */
const CHECKED_MAX = 16;

export function fileSource<T, L>(path: string, options: ReadFileOptions, format: Format<T, L>): Source<T> {
  const source = sourceOf(path, options, format);
  source.reread = (text, position) => {
    if (isLossy(text)) refuse('UNREADABLE', 'Only a part of the original text was kept.');
    const layouts = (position?.files ?? []).flatMap((cursor) => cursor.layout ?? []);
    return format.reread(text, layouts);
  };
  return source;
}

export function binarySource<T>(path: string, options: Omit<ReadFileOptions, 'encoding'>, format: BinaryFormat<T>): Source<T> {
  return sourceOf<T, never>(path, options, format);
}

type AnyFormat<T, L> = Format<T, L> | BinaryFormat<T>;

function sourceOf<T, L>(path: string, options: ReadFileOptions, format: AnyFormat<T, L>): Source<T, Position<L>> {
  announceFileUse({ connector: format.name, path, writes: false });
  const reader = new FileSource(path, options, format);
  // A plain object, so that it can be spread into a source of the user's own.
  return {
    kind: format.kind,
    check: (context) => new FileSource(path, options, format).check(context),
    partitions: (context) => reader.partitions(context),
    read: (_partition, position, limit, context) => reader.read(position, limit, context),
    close() {
      reader.close();
      if ('close' in format) format.close();
    },
  };
}

interface Setup {
  readonly pattern: string;
  readonly encoding: Encoding | undefined;
  readonly lister: Lister;
}

class FileSource<T, L> {
  readonly #path: string;
  readonly #options: ReadFileOptions;
  readonly #format: AnyFormat<T, L>;
  readonly #inflaters = new Inflaters();
  /** Where in a hint the read that made a position had got to. */
  readonly #reached = new WeakMap<Position<L>, { hint: unknown; index: number }>();
  #setup: Setup | undefined;
  #scratch: Buffer | undefined;
  #last = { path: '', name: '' };
  #restUntilMs = 0;

  constructor(path: string, options: ReadFileOptions, format: AnyFormat<T, L>) {
    this.#path = path;
    this.#options = options;
    this.#format = format;
  }

  /** Deferred, because a test may replace this source and leave its arguments without values. */
  #ready(): Setup {
    if (this.#setup) return this.#setup;
    const { name } = this.#format;
    const { sequence, edited, encoding } = this.#options;
    this.#format.check?.();
    checkChoice(name, 'sequence', sequence, ['name', 'mtime']);
    checkChoice(name, 'edited', edited, ['stop', 'reread']);
    const pattern = absolute(this.#path, name);
    return (this.#setup = {
      pattern,
      encoding: encoding === undefined ? undefined : encodingNamed(String(encoding)),
      lister: new Lister(pattern, this.#options),
    });
  }

  /** Leaves this instance closed. */
  async check(context: ListContext<Position<L>>): Promise<void> {
    try {
      const unread = (await this.partitions(context)).filter(({ hint }) => (hint as Pending[]).length > 0);
      for (const { id, hint } of unread.slice(0, CHECKED_MAX)) {
        await this.read(context.positions.get(id), 1, { ...context, hint });
      }
    } finally {
      this.close();
    }
  }

  async partitions(context: ListContext<Position<L>>): Promise<Partition[]> {
    const restMs = this.#restUntilMs - performance.now();
    if (restMs > 0) await sleep(restMs);
    const startMs = performance.now();
    const partitions = await this.#ready().lister.list(context);
    const tookMs = performance.now() - startMs;
    // Watching thousands of quiet files must not take a whole core.
    const idle = partitions.every(({ hint }) => (hint as Pending[]).length === 0);
    const rests = context.follow && idle && partitions.length > 0 && tookMs > 50;
    this.#restUntilMs = rests ? performance.now() + Math.min(tookMs * 5, 1000) : 0;
    return partitions;
  }

  async read(
    position: Position<L> | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<ReadResult<T, Position<L>>> {
    const hint = (context.hint ?? []) as readonly Pending<L>[];
    const reached = position && this.#reached.get(position);
    const cursors = position?.files ?? [];
    for (let index = reached?.hint === hint ? reached.index : 0; index < hint.length; index++) {
      const file = hint[index]!;
      const own = cursors.findLast(({ key }) => key === file.key);
      const cursor = file.adopted && file.adopted.offset > (own?.offset ?? -1) ? file.adopted : own;
      const block = await this.#readFile(file, cursor, limit, context);
      if (block === 'idle') continue;
      // Going on to a later file would break the order. The next listing finds this one again.
      if (block === 'changed') break;
      const next = { files: withCursor(cursors, own, block.cursor) };
      this.#reached.set(next, { hint, index });
      const prefix = `${this.#nameOf(file.path)}:`;
      return {
        rows: block.rows,
        position: next,
        immutable: true,
        unreadable: block.rejected.map(({ line, cause, text }) => ({ origin: prefix + line, cause, text })),
        origin: { prefix, numbers: block.numbers },
        progress: {
          done: file.bytesBefore + block.done,
          total: file.bytesBefore + block.size + file.bytesAfter,
        },
      };
    }
    return { rows: [], position: undefined };
  }

  async #readFile(
    file: Pending<L>,
    cursor: Cursor<L> | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<(Block<T, L> & { done: number; size: number }) | 'idle' | 'changed'> {
    const { pattern, encoding } = this.#ready();
    // Taken for the length of the call, since two calls may overlap.
    const scratch = this.#scratch ?? Buffer.allocUnsafe(SCRATCH_BYTES);
    this.#scratch = undefined;
    let content: Content | undefined;
    let unfinished = false;
    try {
      content = Content.open(file.path, file.inode, this.#inflaters);
      if (!content) return 'changed';
      if (content.inflater && cursor?.gzip?.done && isSameGzip(cursor, file, content)) return 'idle';
      const name = this.#nameOf(file.path);
      const format = this.#format;
      const reading = { encoding, pattern, file, name, content, limit, scratch, context };
      const block =
        'parse' in format
          ? await readBlock({ ...reading, format, cursor })
          : await readRows(format, { ...reading, file: file as Pending<never>, cursor: cursor as Cursor<never> | undefined });
      unfinished = typeof block === 'string' ? block === 'idle' : !block.cursor.gzip?.done;
      if (typeof block === 'string') return block;
      const size = Number(content.stats.size);
      return { ...block, size, done: Math.min(size, content.inflater?.consumed ?? block.cursor.offset) };
    } catch (error) {
      throw explain(error, 'read', file.path);
    } finally {
      content?.close(unfinished ? this.#inflaters : undefined);
      this.#scratch = scratch;
    }
  }

  #nameOf(path: string): string {
    if (this.#last.path !== path) this.#last = { path, name: shown(path) };
    return this.#last.name;
  }

  close(): void {
    this.#inflaters.clear();
    this.#setup = this.#scratch = undefined;
    this.#last = { path: '', name: '' };
    this.#restUntilMs = 0;
  }
}

function isSameGzip(cursor: Cursor, file: Pending, content: Content): boolean {
  const { path, inode, gzip } = cursor;
  return path === file.path && inode === file.inode && gzip?.version === versionOf(content.stats);
}

function withCursor<L>(
  cursors: readonly Cursor<L>[],
  old: Cursor<L> | undefined,
  next: Cursor<L>,
): Cursor<L>[] {
  if (old) return [...cursors.toSpliced(cursors.lastIndexOf(old), 1), next];
  // A path that is overwritten every minute must not grow the checkpoint for ever.
  const replaced = cursors.length < REPLACED_MAX ? [] : cursors.filter(({ path }) => path === next.path);
  const kept = replaced.length < REPLACED_MAX ? cursors : cursors.filter((cursor) => cursor !== replaced[0]);
  return [...kept, next];
}

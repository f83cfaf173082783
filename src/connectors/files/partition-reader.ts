// Reads the next piece of a partition: from the first of its files that has one.
import { isLeisterError, type LeisterError } from '../../base/errors.ts';
import type { ReadContext, ReadResult } from '../../contracts/source.ts';
import type { BinaryFormat } from './binary-format.ts';
import { readRows } from './binary-reader.ts';
import { Content, Inflaters, isBeingWritten, versionOf } from './content.ts';
import { type Cursor, type Hint, inTurns, laterOf, type Pending, type Position } from './cursor.ts';
import type { Format } from './format.ts';
import { reportSkipped } from './losses.ts';
import { withMarks } from './marks.ts';
import { explain, shown } from './paths.ts';
import { type Block, type Halt, NotText, readBlock, SCRATCH_BYTES } from './reader.ts';
import type { Encoding } from './text.ts';

export type AnyFormat<T, L> = Format<T, L> | BinaryFormat<T>;

/** A file that `rests` has nothing to read until a listing sees it change. */
type Outcome<T, L> = (Block<T, L> & { done: number; size: number }) | Halt | 'rests';

export class PartitionReader<T, L> {
  readonly #format: AnyFormat<T, L>;
  readonly #pattern: string;
  readonly #encoding: Encoding | undefined;
  readonly #inflaters = new Inflaters();
  /** By path, the version of each sibling that could not be read, so that it is not tried at every poll. */
  readonly #skipped = new Map<string, string>();
  #scratch: Buffer | undefined;
  #last = { path: '', name: '' };

  constructor(format: AnyFormat<T, L>, pattern: string, encoding: Encoding | undefined) {
    this.#format = format;
    this.#pattern = pattern;
    this.#encoding = encoding;
  }

  async read(
    position: Position<L> | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<ReadResult<T, Position<L>>> {
    const { files = [], single } = (context.hint ?? {}) as Partial<Hint<L>>;
    const cursors = single ? inTurns(position) : (position?.files ?? []);
    const lastTurn = cursors.at(-1)?.turn ?? 0;
    // Files that were read by this hint may be shelved, and it does not know how far they were read.
    const first = single && lastTurn !== single.turn ? (position?.index ?? 0) : 0;
    let rests = true;
    for (let index = first; index < files.length; index++) {
      const file = files[index]!;
      const own = cursors.findLast(({ key }) => key === file.key);
      const cursor = laterOf(own?.offset ? own : undefined, file.cursor);
      const outcome = await this.#readFile(file, cursor, limit, context);
      // Going on to a later file would break the order. The next listing finds this one again.
      if (outcome === 'changed' || outcome === 'waiting' || (typeof outcome === 'string' && file.holds)) {
        return { rows: [], position: undefined, waits: true };
      }
      if (typeof outcome === 'string') {
        rests &&= outcome === 'rests';
        continue;
      }
      // A higher turn outranks any other copy of the cursor, the hint's included.
      const turn =
        single || cursor?.turn || cursor?.goneMs ? Math.max(lastTurn, cursor?.turn ?? 0) + 1 : undefined;
      const next = withMarks(turn ? { ...outcome.cursor, turn } : outcome.cursor, {
        before: cursor,
        isSwitch: cursors.length > 0 && cursors.at(-1) !== own,
        hasRejected: outcome.rejected.length > 0,
        endsOpen: outcome.endsOpen === true,
      });
      let others = cursors.filter((other) => other !== own);
      let layouts = position?.layouts;
      if (single?.shelves && context.shelve && others.length > 0) {
        for (const other of others) context.shelve(other.shelf ?? other.key, { files: [other] });
        if ('parse' in this.#format && this.#format.rereadsByLayout) layouts = withLayoutsOf(others, layouts);
        others = [];
      }
      const prefix = `${this.#nameOf(file.path)}:`;
      return {
        rows: outcome.rows,
        position: { files: [...others, next], ...(single && { index }), ...(layouts && { layouts }) },
        immutable: true,
        unreadable: outcome.rejected.map(({ line, cause, text }) => ({ origin: prefix + line, cause, text })),
        origin: { prefix, numbers: outcome.numbers, textOf: outcome.textOf },
        progress: {
          done: file.bytesBefore + outcome.done,
          total: file.bytesBefore + outcome.size + file.bytesAfter,
        },
      };
    }
    return { rows: [], position: undefined, rests };
  }

  close(): void {
    this.#inflaters.clear();
  }

  async #readFile(
    file: Pending<L>,
    cursor: Cursor<L> | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<Outcome<T, L>> {
    // Taken for the length of the call, since two calls may overlap.
    const scratch = this.#scratch ?? Buffer.allocUnsafe(SCRATCH_BYTES);
    this.#scratch = undefined;
    let content: Content | undefined;
    let unfinished = false;
    try {
      content = Content.open(file.path, file.inode, this.#inflaters);
      if (!content) return 'changed';
      const version = versionOf(content.stats);
      if (this.#skipped.get(file.path) === `${file.inode}:${version}`) return 'rests';
      const rests = version === file.version && !(context.follow && isBeingWritten(content));
      if (content.inflater && cursor?.gzip?.done && isSameGzip(cursor, file, version, this.#pattern))
        return rests ? 'rests' : 'idle';
      const [format, name] = [this.#format, this.#nameOf(file.path)];
      const reading = {
        encoding: this.#encoding,
        pattern: this.#pattern,
        file,
        name,
        content,
        limit,
        scratch,
        context,
      };
      const block =
        'parse' in format
          ? await readBlock({ ...reading, format, cursor })
          : await readRows(format, {
              ...reading,
              file: file as Pending<never>,
              cursor: cursor as Cursor<never> | undefined,
            });
      unfinished = typeof block === 'string' ? block !== 'changed' : !block.cursor.gzip?.done;
      if (block === 'waiting' && file.isSibling) return 'idle';
      if (typeof block === 'string') return block === 'idle' && rests ? 'rests' : block;
      const size = Number(content.stats.size);
      const { offset, lines, rowsLeft = 0 } = block.cursor;
      const done =
        content.inflater?.consumed ?? (rowsLeft ? Math.floor((offset * lines) / (lines + rowsLeft)) : offset);
      return { ...block, size, done: Math.min(size, done) };
    } catch (thrown) {
      const error = explain(thrown, 'read', file.path);
      if (!isLeisterError(error) || !isPassable(error, file)) throw error;
      reportSkipped(error, context);
      if (content) this.#skipped.set(file.path, `${file.inode}:${versionOf(content.stats)}`);
      return 'idle';
    } finally {
      content?.close(unfinished ? this.#inflaters : undefined);
      this.#scratch = scratch;
    }
  }

  #nameOf(path: string): string {
    if (this.#last.path !== path) this.#last = { path, name: shown(path) };
    return this.#last.name;
  }
}

function withLayoutsOf<L>(cursors: readonly Cursor<L>[], known: readonly L[] = []): L[] {
  const all = [...known, ...cursors.flatMap(({ layout }) => layout ?? [])];
  return [...new Map(all.map((layout) => [JSON.stringify(layout), layout])).values()];
}

/** A file that has left the pattern may have been moved out because it stopped the run. */
const isPassable = (error: LeisterError, { home, isSibling }: Pending): boolean =>
  home !== undefined ||
  (isSibling === true && (error instanceof NotText || error.code === 'INPUT_UNREADABLE'));

function isSameGzip(cursor: Cursor, file: Pending, version: string, pattern: string): boolean {
  const isThere = cursor.path === file.path && cursor.inode === file.inode && cursor.goneMs === undefined;
  return isThere && cursor.pattern === pattern && cursor.gzip?.version === version;
}

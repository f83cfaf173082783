// Reads stretches of files again, each up to where it once ended, and checks that they hold what they did.
import { refuse } from '../../base/errors.ts';
import type { ReadContext, ReadResult } from '../../contracts/source.ts';
import { readRows } from './binary-reader.ts';
import { type Bytes, Content, Inflaters } from './content.ts';
import type { Cursor, Pending, Position } from './cursor.ts';
import { reached } from './marks.ts';
import type { AnyFormat } from './partition-reader.ts';
import { explain, shown } from './paths.ts';
import { type Block, type Halt, readBlock, SCRATCH_BYTES } from './reader.ts';

/** A part of a file that its partition read in one go. It starts where the file's stretch before it ends. */
export interface Stretch<L = unknown> {
  readonly file: Pending<L>;
  /** What the file was called when it was first read. */
  readonly name: string;
  readonly committed: Cursor<L>;
  /** As `reached` counts. */
  readonly to: number;
}

export interface ReplayHint<L = unknown> {
  readonly stretches: readonly Stretch<L>[];
}

export const isReplay = (hint: unknown): boolean => (hint as ReplayHint | undefined)?.stretches !== undefined;

export class ReplayReader<T, L> {
  readonly #format: AnyFormat<T, L>;
  readonly #inflaters = new Inflaters();
  #scratch: Buffer | undefined;

  constructor(format: AnyFormat<T, L>) {
    this.#format = format;
  }

  /** A position has the index of its stretch, and the cursors of the files that are begun and not finished. */
  async read(
    position: Position<L> | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<ReadResult<T, Position<L>>> {
    const { files = [], index = 0 } = position ?? {};
    const stretch = (context.hint as ReplayHint<L>).stretches[index];
    if (!stretch) return { rows: [], position: undefined };
    const { file, name, committed, to } = stretch;
    const cursor = files.find(({ key }) => key === file.key);
    // Whatever there is to say of these lines was said when they were first read.
    const block = await this.#readBlock(stretch, cursor, limit, { ...context, notice() {} });
    if (block === 'changed') return { rows: [], position: undefined, waits: true };
    const hasMoved = typeof block !== 'string' && reached(block.cursor) > reached(cursor);
    const isFinished = hasMoved && reached(block.cursor) === reached(committed);
    if (!hasMoved || (isFinished && !isSame(block.cursor, committed))) {
      refuse(
        'INPUT_GONE',
        `${shown(file.path)} has been edited within the ${committed.lines} lines that were read from it. Put those lines back.`,
      );
    }
    const others = files.filter((other) => other !== cursor);
    const prefix = `${name}:`;
    return {
      rows: block.rows,
      position: {
        files: isFinished ? others : [...others, block.cursor],
        index: reached(block.cursor) === to ? index + 1 : index,
      },
      immutable: true,
      unreadable: block.rejected.map(({ line, cause, text }) => ({ origin: prefix + line, cause, text })),
      origin: { prefix, numbers: block.numbers, textOf: block.textOf },
    };
  }

  close(): void {
    this.#inflaters.clear();
  }

  async #readBlock(
    { file, name, committed, to }: Stretch<L>,
    cursor: Cursor<L> | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<Block<T, L> | Halt> {
    const format = this.#format;
    // Taken for the length of the call, since two calls may overlap.
    const scratch = this.#scratch ?? Buffer.allocUnsafe(SCRATCH_BYTES);
    this.#scratch = undefined;
    let content: Content | undefined;
    let isFinished = false;
    try {
      content = Content.open(file.path, file.inode, this.#inflaters);
      if (!content) return 'changed';
      const { pattern, encoding, layout } = committed;
      const reading = { pattern, encoding, name, scratch, context };
      if (!('parse' in format)) {
        return await readRows(format, {
          ...reading,
          content,
          limit: Math.min(limit, to - reached(cursor)),
          file: file as Pending<never>,
          cursor: cursor as Cursor<never> | undefined,
        });
      }
      const bytes = new Beginning(content, to, layout);
      const block = await readBlock({
        ...reading,
        format,
        file,
        cursor,
        limit,
        content: bytes,
        again: bytes,
      });
      isFinished = typeof block !== 'string' && block.cursor.offset === committed.offset;
      return block;
    } catch (error) {
      throw explain(error, 'read', file.path);
    } finally {
      content?.close(isFinished ? undefined : this.#inflaters);
      this.#scratch = scratch;
    }
  }
}

const isSame = (now: Cursor, committed: Cursor): boolean =>
  now.tail === committed.tail && now.sum === (committed.sum ?? now.sum);

/** A file as if it ended at an offset. */
class Beginning implements Bytes {
  readonly stats: Bytes['stats'];
  readonly layout: unknown;
  /** Whether the last read left bytes out. */
  stopsShort = false;
  readonly #content: Content;
  readonly #end: number;

  constructor(content: Content, end: number, layout: unknown) {
    this.stats = content.stats;
    this.layout = layout;
    this.#content = content;
    this.#end = end;
  }

  async read(offset: number, length: number, scratch?: Buffer): Promise<Buffer> {
    const left = this.#end - offset;
    const bytes = await this.#content.read(offset, Math.min(length, left + 1), scratch);
    this.stopsShort = bytes.length > left;
    return bytes.subarray(0, left);
  }
}

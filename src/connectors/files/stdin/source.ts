// Standard input as a source. Each run's input is a new file that grows, and of which only the uncommitted end exists.
import { randomUUID } from 'node:crypto';
import type { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { refuse } from '../../../base/errors.ts';
import { option } from '../../../base/spelling.ts';
import { counted } from '../../../base/words.ts';
import type { ListContext, Partition, ReadContext, ReadResult, Source } from '../../../contracts/source.ts';
import { announceFileUse } from '../../../io/file-uses.ts';
import { checkChoice } from '../../options.ts';
import { SOLE, type Sole } from '../../sole.ts';
import { type Cursor, PRINT_BYTES } from '../cursor.ts';
import { type Format, STDIN_NAME } from '../format.ts';
import { isLossy } from '../limits.ts';
import { type Block, readBlock, SCRATCH_BYTES } from '../reader.ts';
import type { ReadFileOptions } from '../source.ts';
import { type Encoding, encodingNamed } from '../text.ts';
import { Held } from './held.ts';

/** A storage format. */
interface Position<L> {
  /** Always empty. It lets the same source read files in another run. */
  readonly files: readonly [];
  /** A position saved by another run says nothing about this one's input. */
  readonly run: string;
  readonly cursor?: Cursor<L>;
  /** Rows and dead letters. */
  readonly taken: number;
  readonly ended: boolean;
  /** Of earlier runs, whose dead letters may yet be read again. */
  readonly layouts: readonly L[];
}

const PARTITION = '<stdin>';
/** A batch ends when it holds so much, however few of its rows are kept. */
const UNCOMMITTED_BYTES_MAX = 32 * 2 ** 20;
const LAYOUTS_MAX = 100;
/** How often bytes that make no row yet are looked at, since a quote that stays open is given up on in time. */
const REVISIT_MS = 1000;

/** The streams that a source has begun with. */
const claimed = new WeakSet<Readable>();

export function stdinSource<T, L>(options: ReadFileOptions, format: Format<T, L>): Source<T> {
  announceFileUse({ connector: format.name, path: '-', writes: false });
  const begin = (): Input<T, L> => new Input(options, format);
  let input = begin();
  const source: Source<T, Position<L>> & { [SOLE]: Sole } = {
    kind: format.kind,
    pinned: true,
    replayable: false,
    [SOLE]: { maker: 'reader of standard input' },
    check: () => void checkedEncoding(options, format),
    open: () => void (input.isCommitting = true),
    partitions: (context) => input.partitions(context),
    read: (_partition, position, limit, context) => input.read(position, limit, context),
    wait: (_partition, signal) => input.wait(signal),
    awaitMore: (signal) => input.awaitMore(signal),
    committed: (_partition, position) => input.committed(position),
    reread(text, position) {
      if (isLossy(text)) refuse('UNREADABLE', 'Only a part of the original text was kept.');
      return format.reread(text, layoutsOf(position));
    },
    close() {
      input.close();
      input = begin();
    },
  };
  return source;
}

/** `sequence` and `edited` have nothing to act on, but one program may be given a path or `-`. */
function checkedEncoding(
  { sequence, edited, encoding }: ReadFileOptions,
  format: Format<unknown, unknown>,
): Encoding | undefined {
  format.check?.();
  checkChoice(format.name, 'sequence', sequence, ['name', 'mtime']);
  checkChoice(format.name, 'edited', edited, ['stop', 'reread']);
  return encoding === undefined ? undefined : encodingNamed(String(encoding));
}

function layoutsOf<L>(position: Position<L> | undefined): readonly L[] {
  const { layouts = [], cursor } = position ?? {};
  const layout = cursor?.layout;
  if (layout === undefined) return layouts;
  return [...layouts.filter((other) => !isDeepStrictEqual(other, layout)), layout].slice(-LAYOUTS_MAX);
}

/** The input of one run. */
class Input<T, L> {
  /** False for one who only takes a sample, and neither commits nor waits. */
  isCommitting = false;
  readonly #run = randomUUID();
  readonly #options: ReadFileOptions;
  readonly #format: Format<T, L>;
  #user: string | undefined;
  #encoding: Encoding | undefined;
  #held: Held | undefined;
  #scratch: Buffer | undefined;
  #committed: Position<L> | undefined;
  /** How far the input went when a read last found no row in it. */
  #seenEnd = -1;

  constructor(options: ReadFileOptions, format: Format<T, L>) {
    this.#options = options;
    this.#format = format;
  }

  partitions(context: ListContext<Position<L>>): Partition[] {
    if (context.name !== this.#user) this.#claim(context);
    return [{ id: PARTITION, label: STDIN_NAME }];
  }

  #claim(context: ListContext<Position<L>>): void {
    const { name, positions } = context;
    this.#encoding = checkedEncoding(this.#options, this.#format);
    if (claimed.has(process.stdin)) {
      refuse(
        'USAGE',
        `Source "${name}" cannot read standard input, because another source or run of this process has it. ` +
          'Branch from one source, or give this one a file.',
      );
    }
    claimed.add(process.stdin);
    this.#user = name;
    const last = positions.get(PARTITION);
    if (last && !last.ended) {
      const upTo = last.taken > 0 ? `, up to line ${last.cursor!.lines}` : '';
      context.notice(
        `WARNING: The last run stopped before the end of standard input. It committed ${counted(last.taken, 'row')} ` +
          `of "${name}"${upTo}. Whatever it was sent after that is lost, unless it is sent again.`,
      );
    }
    context.notice(
      `Source "${name}" reads standard input, which cannot be read again: if the run is cut short, what it has not committed is lost.`,
    );
  }

  async read(
    stored: Position<L> | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<ReadResult<T, Position<L>>> {
    if (stored?.run !== this.#run) {
      // Committed before a byte is taken, so that the next run knows of this one however early it is killed.
      return {
        rows: [],
        position: { files: [], run: this.#run, taken: 0, ended: false, layouts: layoutsOf(stored) },
      };
    }
    if (stored.ended || this.#awaitsCommit(stored)) return { rows: [], position: undefined };
    const held = (this.#held ??= new Held(process.stdin));
    for (;;) {
      const { block, end, isLast } = await this.#readBlock(held, stored.cursor, limit, context);
      // A source whose first batch has only dead letters stops the run, and a pause must not cause that.
      const isEarly = stored.taken === 0 && !context.follow && !isLast && end === held.end;
      const isHeldBack =
        isEarly && typeof block === 'object' && block.rows.length === 0 && block.rejected.length > 0;
      if (typeof block === 'object' && !isHeldBack) return resultOf(block, stored);
      if (isLast) return { rows: [], position: ended(stored, end, context) };
      if (block !== 'changed') this.#seenEnd = end;
      if (this.isCommitting) return { rows: [], position: undefined };
      await this.wait();
    }
  }

  #awaitsCommit({ cursor }: Position<L>): boolean {
    if (!this.isCommitting) return false;
    const committed = this.#committed;
    return !committed || (cursor?.offset ?? 0) - (committed.cursor?.offset ?? 0) > UNCOMMITTED_BYTES_MAX;
  }

  async #readBlock(
    held: Held,
    cursor: Cursor<L> | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<{ block: Block<T, L> | 'idle' | 'changed'; end: number; isLast: boolean }> {
    // As of the latest bytes that were given, since more may arrive at any moment.
    const seen = { end: 0, isLast: false };
    const mtimeMs = BigInt(held.arrivedMs);
    const block = await readBlock({
      format: this.#format,
      encoding: this.#encoding,
      pattern: '-',
      name: STDIN_NAME,
      file: {
        ...{ key: STDIN_NAME, path: '-', inode: '', version: '', bytesBefore: 0, bytesAfter: 0 },
        get closed() {
          return seen.isLast;
        },
      },
      content: {
        stats: { size: BigInt(held.end), mtimeMs, mtimeNs: mtimeMs * 1_000_000n },
        async read(offset, length) {
          const { bytes, isLast } = await held.read(offset, length);
          Object.assign(seen, { end: offset + bytes.length, isLast });
          return bytes;
        },
      },
      // A plain run reads a pipe as it would the whole file, whatever pauses the writer makes.
      get isComing() {
        return !context.follow && !seen.isLast;
      },
      cursor,
      limit,
      scratch: (this.#scratch ??= Buffer.allocUnsafe(SCRATCH_BYTES)),
      // Only the end of the input ends a line that has no line end.
      context: { ...context, follow: true },
    });
    return { block: block === 'room' || block === 'waiting' ? 'idle' : block, ...seen };
  }

  async wait(signal?: AbortSignal): Promise<void> {
    const held = this.#held;
    if (!held || (!this.#committed?.ended && (held.isOver || held.end > this.#seenEnd))) return;
    const isPending = !held.isOver && held.end > (this.#committed?.cursor?.offset ?? 0);
    await held.changed.wait(isPending ? REVISIT_MS : Infinity, signal);
  }

  async awaitMore(signal: AbortSignal): Promise<boolean> {
    if (this.#committed?.ended) return false;
    await this.wait(signal);
    return !signal.aborted;
  }

  committed(position: Position<L>): void {
    if (position.run !== this.#run) return;
    this.#committed = position;
    this.#held?.release((position.cursor?.offset ?? 0) - PRINT_BYTES);
  }

  close(): void {
    if (this.#held) this.#held.close();
    else if (this.#user !== undefined) claimed.delete(process.stdin);
  }
}

function resultOf<T, L>(
  { rows, numbers, textOf, rejected, cursor }: Block<T, L>,
  before: Position<L>,
): ReadResult<T, Position<L>> {
  const prefix = `${STDIN_NAME}:`;
  return {
    rows,
    position: { ...before, cursor, taken: before.taken + rows.length + rejected.length },
    immutable: true,
    unreadable: rejected.map(({ line, cause, text }) => ({ origin: prefix + line, cause, text })),
    origin: { prefix, numbers, textOf },
  };
}

function ended<L>(position: Position<L>, bytes: number, context: ReadContext): Position<L> {
  if (bytes > 0 && position.taken === 0) context.notice('Standard input has ended without a row.');
  else if (context.follow)
    context.notice(`Standard input has ended. The run goes on, because of ${option({ follow: true })}.`);
  return { ...position, ended: true };
}

import { encode } from '../../base/codec.ts';
import { isLeisterError, messageOf, preview } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { LateRows, LetterCounts } from '../../contracts/events.ts';
import type { Retry } from '../../contracts/retry.ts';
import type { Attempted } from '../../contracts/source.ts';
import type { Handle, Letter, LetterReason, OutboxPart, WriteSet } from '../../contracts/store.ts';
import type { Budget } from '../budget.ts';
import { UserFailure } from '../failures.ts';
import { Figure } from '../meter.ts';
import type { Outcome, Report, SinkRun } from '../protocol.ts';
import type { Work } from '../stage-bolt.ts';
import { writtenOf } from '../watched.ts';
import { COMMITTER, sinkComponent } from '../wiring.ts';
import { sortable, type Cursor } from './cursor.ts';
import { PartWriter } from './part-writer.ts';

/** A row, and the place that could not take it. */
export interface FailedRow {
  readonly operator: string;
  readonly origin: string;
  readonly row: unknown;
  readonly retry: Retry | null;
}

/** What a decoded row costs in memory beyond its text, roughly. */
export const ROW_BYTES = 48;

export function tryEncode(row: unknown): string | null {
  try {
    return encode(row);
  } catch {
    return null;
  }
}

/** What one task adds to one batch beside its state: outputs and dead letters. It ends as the task's report. */
export class Changes {
  readonly budget: Budget;
  readonly removedLetters: number[] = [];
  readonly late: LateRows[] = [];
  /** Whether a throw in user code sets the row aside, instead of failing the batch. */
  readonly setsAside: boolean;
  /** Whether a throw may be laid on its row, which must then be kept as it was before the call. */
  readonly keepsRows: boolean;
  readonly #work: Work;
  readonly #letters: Letter[] = [];
  readonly #letterCounts: LetterCounts = {};
  readonly #written: Report['written'][number][] = [];
  readonly #answeredOrigins: readonly string[];
  readonly #answered: Attempted['letters'][number][] = [];
  readonly #handles: Handle[] = [];
  #sinkRows = 0;
  readonly #outbox: OutboxPart[] = [];
  readonly #pending = new Map<string, PartWriter>();
  readonly #sinkRuns: SinkRun[] = [];
  readonly #keyTypes = new Map<string, { types: number }>();

  constructor(work: Work, budget: Budget, answeredOrigins: readonly string[]) {
    this.#answeredOrigins = answeredOrigins;
    this.budget = budget;
    this.#work = work;
    this.setsAside = work.env.settings.onError === 'dead-letter' || work.batch.mode.kind === 'retry';
    this.keepsRows = this.setsAside || work.batch.rowByRow;
  }

  /** Collects the types of the keys that are sent to a state. */
  keyTypesOf(state: string): { types: number } {
    if (!this.#keyTypes.has(state)) this.#keyTypes.set(state, { types: 0 });
    return this.#keyTypes.get(state)!;
  }

  /** Like `writerFor`, for rows that the committer is to merge with other tasks'. */
  orderedWriterFor(sink: string, cursor: Cursor): (text: string) => void {
    const run: SinkRun = { sink, texts: [], turns: [], orders: [] };
    this.#sinkRuns.push(run);
    return (text) => {
      const { lane, offset } = cursor;
      this.budget.bytes += 2 * text.length + lane.order.length + 2 * ROW_BYTES;
      run.texts.push(text);
      run.turns.push(lane.wave, lane.turn);
      run.orders.push(lane.order + sortable(offset));
    };
  }

  /** A function that takes one sink's encoded rows. */
  writerFor(sink: string): (text: string) => void {
    const { env, meter } = this.#work;
    const writer =
      this.#pending.get(sink) ??
      new PartWriter(sink, env.settings.chunkRowsMax, (part, rows) => {
        this.#outbox.push(part);
        meter.add(Figure.rowsTo(sinkComponent(sink)), rows);
      });
    this.#pending.set(sink, writer);
    return (text) => {
      this.budget.bytes += 2 * text.length + ROW_BYTES;
      writer.add(text);
    };
  }

  setAside(reason: LetterReason, cause: string, { operator, origin, row, retry }: FailedRow): Letter {
    const text = tryEncode(row);
    const letter: Letter = {
      reason,
      origin,
      cause,
      operator,
      // A row that is not storable is kept as a description, and cannot be retried.
      row: text ?? encode(preview(row, 10_000)),
      retry: retry && text !== null ? encode(retry) : null,
    };
    this.budget.bytes +=
      2 * (letter.row.length + letter.cause.length) + (letter.retry?.length ?? 0) + 6 * ROW_BYTES;
    this.#letters.push(letter);
    if (this.#answeredOrigins.some((start) => origin.startsWith(start)))
      this.#answered.push({ origin, reason, cause });
    this.#letterCounts[reason] = (this.#letterCounts[reason] ?? 0) + 1;
    return letter;
  }

  /** Applies the error rules to a throw in user code. */
  threw(error: unknown, failed: FailedRow, canSetAside = true): void {
    if (isLeisterError(error, 'INTERNAL')) throw error;
    if (!this.setsAside || !canSetAside) {
      throw new UserFailure(
        `${failed.operator} failed on the row ${preview(failed.row)} from ${failed.origin}`,
        error,
        'Nothing of this batch was committed. Fix the program and run again to resume here' +
          (canSetAside
            ? `, or set such rows aside with ${option({ onError: 'dead-letter' })}.`
            : '. The row cannot be set aside, as the result would stay wrong.'),
      );
    }
    this.setAside('error', messageOf(error), failed);
  }

  /** Stages part of a batch that is too large for memory, with the output so far. */
  async stagePiece(state: Pick<WriteSet, 'entries' | 'timers'> = {}): Promise<void> {
    const { batch, context, send } = this.#work;
    const { attempt, sequence } = batch;
    await this.#stage(state, 'piece');
    this.#sinkRuns.forEach(({ sink, texts, turns, orders }, run) => {
      if (texts.length === 0) return;
      const rows = { sink, texts: texts.splice(0), turns: turns.splice(0), orders: orders.splice(0) };
      const place = { attempt, sequence, task: context.taskId, run, index: this.#sinkRows++ };
      send(context.tasksOf(COMMITTER)[0]!, { kind: 'sink rows', isWhole: true, ...place, ...rows });
    });
    this.budget.bytes = 0;
    this.#work.pulse();
    await this.#work.drain();
  }

  async #stage(state: WriteSet, kind?: 'piece'): Promise<void> {
    const { batch, env, meter } = this.#work;
    for (const writer of this.#pending.values()) writer.seal();
    for (const { sink, texts } of this.#sinkRuns) meter.add(Figure.rowsTo(sinkComponent(sink)), texts.length);
    for (const { keys } of state.entries ?? []) meter.add(Figure.writes, keys.length);
    if (env.watched) this.#written.push(...writtenOf(state.entries ?? [], env.watched, kind === 'piece'));
    const writes = { ...state, outbox: this.#outbox.splice(0), letters: this.#letters.splice(0) };
    if (Object.values(writes).every((list) => list.length === 0)) return;
    if (env.slicer) await env.slicer.bulk();
    this.#handles.push(await env.store.stage({ owner: batch.owner, attempt: batch.attempt }, writes, kind));
  }

  /** Stages the task's write set, and sends its handles to the committer. */
  async report(state: Pick<WriteSet, 'entries' | 'timers' | 'partitions'>, outcome: Outcome): Promise<void> {
    const { batch, context, env, send } = this.#work;
    await this.#stage({ ...state, removedLetters: this.removedLetters });
    const report: Report = {
      kind: 'report',
      attempt: batch.attempt,
      sequence: batch.sequence,
      task: context.taskId,
      handles: this.#handles,
      sinkRows: this.#sinkRows,
      deadLetters: this.#letterCounts,
      answered: this.#answered,
      retried: this.removedLetters.length,
      late: this.late,
      sinkRuns: this.#sinkRuns,
      written: this.#written,
      keyTypes: [...this.#keyTypes].flatMap(([name, { types }]) =>
        types === 0 ? [] : [[name, types] as const],
      ),
      ...outcome,
    };
    send(
      context.tasksOf(COMMITTER)[0]!,
      report,
      this.#handles.flatMap((handle) => env.store.buffersOf?.(handle) ?? []),
    );
  }
}

import { encode } from '../../base/codec.ts';
import { isLeisterError, messageOf, preview } from '../../base/errors.ts';
import type { LateRows, LetterCounts } from '../../contracts/events.ts';
import type { Retry } from '../../contracts/retry.ts';
import type { Letter, LetterReason, WriteSet } from '../../contracts/store.ts';
import type { Budget } from '../budget.ts';
import { UserFailure } from '../failures.ts';
import { Figure } from '../meter.ts';
import type { Outcome, SinkRun } from '../protocol.ts';
import type { Work } from '../stage-bolt.ts';
import { COMMITTER, sinkComponent } from '../wiring.ts';
import { sortable, type Cursor } from './cursor.ts';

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
  readonly #outbox: { sink: string; rows: string }[] = [];
  readonly #pending = new Map<string, string[]>();
  readonly #sinkRuns: SinkRun[] = [];
  readonly #keyTypes = new Map<string, { types: number }>();

  constructor(work: Work, budget: Budget) {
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
    return (text) => {
      const { lane, offset } = cursor;
      this.budget.bytes += 2 * text.length + lane.order.length + 2 * ROW_BYTES;
      if (run.texts.push(text) === 1) this.#sinkRuns.push(run);
      run.turns.push(lane.wave, lane.turn);
      run.orders.push(lane.order + sortable(offset));
    };
  }

  /** A function that takes one sink's encoded rows. */
  writerFor(sink: string): (text: string) => void {
    const texts = this.#pending.get(sink) ?? [];
    this.#pending.set(sink, texts);
    const { chunkRowsMax } = this.#work.env.settings;
    return (text) => {
      this.budget.bytes += 2 * text.length + ROW_BYTES;
      if (texts.push(text) >= chunkRowsMax) this.#seal(sink, texts);
    };
  }

  #seal(sink: string, texts: string[]): void {
    if (texts.length > 0) this.#outbox.push({ sink, rows: `[${texts.join(',')}]` });
    this.#work.meter.add(Figure.rowsTo(sinkComponent(sink)), texts.length);
    texts.length = 0;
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
    return letter;
  }

  /** Applies the error rules to a throw in user code. */
  threw(error: unknown, failed: FailedRow): void {
    if (isLeisterError(error, 'INTERNAL')) throw error;
    if (!this.setsAside) {
      throw new UserFailure(
        `${failed.operator} failed on the row ${preview(failed.row)} from ${failed.origin}`,
        error,
        'Nothing of this batch was committed. Fix the program and run again to resume here, ' +
          'or set such rows aside with --on-error dead-letter.',
      );
    }
    this.setAside('error', messageOf(error), failed);
  }

  /** Stages the task's write set, and sends its handle to the committer. */
  async report(state: Pick<WriteSet, 'entries' | 'timers' | 'partitions'>, outcome: Outcome): Promise<void> {
    const { batch, env, context, send } = this.#work;
    for (const [sink, texts] of this.#pending) this.#seal(sink, texts);
    for (const { sink, texts } of this.#sinkRuns)
      this.#work.meter.add(Figure.rowsTo(sinkComponent(sink)), texts.length);
    for (const { keys } of state.entries ?? []) this.#work.meter.add(Figure.writes, keys.length);
    const { entries = [], timers = [], partitions = [] } = state;
    const writes = {
      entries,
      timers,
      partitions,
      outbox: this.#outbox,
      letters: this.#letters,
      removedLetters: this.removedLetters,
    };
    const changed = Object.values(writes).some((list) => list.length > 0);
    const deadLetters: LetterCounts = {};
    for (const { reason } of this.#letters) deadLetters[reason] = (deadLetters[reason] ?? 0) + 1;
    send(context.tasksOf(COMMITTER)[0]!, {
      kind: 'report',
      attempt: batch.attempt,
      sequence: batch.sequence,
      task: context.taskId,
      handle: changed ? await env.store.stage({ owner: batch.owner, attempt: batch.attempt }, writes) : null,
      deadLetters,
      retried: this.removedLetters.length,
      late: this.late,
      sinkRuns: this.#sinkRuns,
      keyTypes: [...this.#keyTypes].flatMap(([name, { types }]) =>
        types === 0 ? [] : [[name, types] as const],
      ),
      ...outcome,
    });
  }
}

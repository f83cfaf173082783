import { sleep } from '../../base/clock.ts';
import { total } from '../../base/total.ts';
import type { Letter } from '../../contracts/store.ts';
import { readBytesOf } from '../budget.ts';
import type { Chain } from '../chain/chain.ts';
import type { Push } from '../chain/context.ts';
import type { InStep } from './in-step.ts';
import { pushPiece, readPiece, type Reading } from './partition.ts';

/** Reading stops here, so that a backlog still commits often. */
const READ_MS_MAX = 1000;
/** How many unreadable rows a batch goes past in search of a partition's first readable one. */
const SEARCH_ROWS_MAX = 1000;
/** Finding who is ahead goes through every partition, so it waits for one read for each so many. */
const PARTITIONS_PER_READ = 32;
/** The most that a full batch grows by. */
const GROWTH_MAX = 4;
/** The pause after a read inside a transaction that gave nothing. */
const PARTIAL_POLL_MS = 10;

/** What the readers of one task's partitions may keep in memory between reads. */
const HELD_BYTES_MAX = 48 * 2 ** 20;

/** What a batch has read. */
interface Tally {
  rows: number;
  /** With the unreadable ones. */
  taken: number;
  more: boolean;
  hasSpilled: boolean;
  readonly firstUnreadable: Map<string, Letter>;
}

/** Takes a piece from each partition in turn, until all are at their end or ahead, or the batch is full. */
export class Rounds {
  /** The sources that have ever given a row. */
  readonly readable: Set<string> = new Set();
  readonly #inStep: InStep;
  /** Where the round goes on, so that a full batch starves no partition. */
  #turn = 0;
  /** The partitions that are under way and whose readers keep memory, with how much. */
  #begun = new Map<Reading['state'], number>();

  constructor(inStep: InStep) {
    this.#inStep = inStep;
  }

  async read(chain: Chain, readings: readonly Reading[], pushes: ReadonlyMap<string, Push>): Promise<Tally> {
    const tally: Tally = { rows: 0, taken: 0, more: false, hasSpilled: false, firstUnreadable: new Map() };
    this.#inStep.begin(chain.work, readings);
    const awake = readings.filter(({ rests }) => !rests);
    await this.#goRound(chain, awake, pushes, tally);
    const { work, changes } = chain;
    const mayGrow = tally.taken >= work.batch.rowsMax;
    await this.#inStep.end(
      work,
      mayGrow ? Math.min(GROWTH_MAX, readBytesOf(work) / changes.budget.bytes) : 1,
    );
    return tally;
  }

  async #goRound(
    chain: Chain,
    readings: readonly Reading[],
    pushes: ReadonlyMap<string, Push>,
    tally: Tally,
  ): Promise<void> {
    const { work, wiring, changes } = chain;
    const { batch, env } = work;
    const { batchSize, chunkRowsMax } = env.settings;
    const bytesMax = readBytesOf(work);
    // The batch's size is checked between pieces, so one piece must fit, whatever its rows turn into.
    const rowBytes = Math.max(1, ...wiring.plan.steps.map((_, step) => wiring.extraBytes(step)));
    const share = Math.max(256, Math.ceil(batch.rowsMax / readings.length));
    const pieceRows = Math.min(chunkRowsMax, share, Math.ceil(bytesMax / rowBytes));
    const untilMs = env.clock.now() + READ_MS_MAX;
    // A source that has given only unreadable rows is not judged on part of its partitions.
    const isSearching = ({ taken }: Reading): boolean =>
      taken < SEARCH_ROWS_MAX && [...tally.firstUnreadable.keys()].some((name) => !this.readable.has(name));
    const first = this.#turn % (readings.length || 1);
    let round = [...readings.slice(first), ...readings.slice(0, first)];
    let moved = false;
    const fitting = ({ state }: Reading): number =>
      Math.min(pieceRows, Math.floor(bytesMax / 2 / Math.max(1, (state.rowBytes ?? 0) - rowBytes)));
    const isBegun = ({ state, heldBytes }: Reading): boolean => heldBytes > 0 && this.#begun.has(state);
    this.#begun = new Map(readings.filter(isBegun).map(({ state, heldBytes }) => [state, heldBytes]));
    let held = total(this.#begun.values(), (bytes) => bytes);
    // Those that wait for room may be the slowest, so none that has it may wait for them.
    const isCrowded = total(readings, ({ heldBytes }) => heldBytes) > HELD_BYTES_MAX;
    // One row is read even of those that are ahead. An empty batch would end the run, whatever they have left.
    let hasSpareRow = true;
    let ahead = await this.#inStep.ahead(work);
    for (let reads = 0; round.length > 0;) {
      const unfinished: Reading[] = [];
      const readsBefore = reads;
      for (const reading of round) {
        if (
          reading.heldBytes > 0 &&
          !isBegun(reading) &&
          held > 0 &&
          held + reading.heldBytes > HELD_BYTES_MAX
        ) {
          unfinished.push(reading);
          continue;
        }
        const isAhead = !isCrowded && ahead.has(reading);
        if (isAhead) env.limitMet?.('lead');
        if (isAhead && !hasSpareRow) {
          unfinished.push(reading);
          continue;
        }
        const full = changes.budget.bytes >= bytesMax || tally.hasSpilled;
        if (
          moved &&
          (full || (!isSearching(reading) && (tally.taken >= batch.rowsMax || env.clock.now() >= untilMs)))
        ) {
          if (full) env.limitMet?.('batch bytes');
          this.#turn = readings.indexOf(reading);
          tally.more = true;
          return;
        }
        const take = (limit: number): Promise<boolean> =>
          this.#take(chain, reading, Math.max(1, limit), pushes.get(reading.source)!, tally);
        const limit = Math.min(fitting(reading), batch.rowsMax - tally.taken, batchSize - reading.taken);
        reads++;
        if (reading.heldBytes > 0 && !isBegun(reading)) {
          this.#begun.set(reading.state, reading.heldBytes);
          held += reading.heldBytes;
        }
        if (!(await take(isAhead ? 1 : limit))) {
          if (this.#begun.delete(reading.state)) held -= reading.heldBytes;
          continue;
        }
        await finishTransaction(chain, reading, tally, () => take(Math.min(fitting(reading), batchSize)));
        moved = true;
        if (isAhead) hasSpareRow = false;
        if (reading.taken < batchSize || isSearching(reading)) unfinished.push(reading);
        else tally.more = true;
      }
      round = unfinished;
      if (reads === 0) break;
      if (reads > readsBefore && reads * PARTITIONS_PER_READ < readings.length) continue;
      [ahead, reads] = [await this.#inStep.ahead(work), 0];
    }
    tally.more ||= round.length > 0;
  }

  /** Reads a piece and pushes it into the chain. Says `false` if there was none. */
  async #take(chain: Chain, reading: Reading, limit: number, push: Push, tally: Tally): Promise<boolean> {
    const { changes, work } = chain;
    const { source, partition } = reading;
    const before = changes.budget.bytes;
    const { result, advanced } = await readPiece(chain, reading, limit);
    if (!advanced) {
      this.#inStep.onRead(reading);
      return false;
    }
    for (const { origin, cause, text } of result.unreadable ?? []) {
      const retry = reading.planned.source.reread ? ({ at: 'source', source, partition } as const) : null;
      const letter = changes.setAside('unreadable', cause, { operator: source, origin, row: text, retry });
      if (!tally.firstUnreadable.has(source)) tally.firstUnreadable.set(source, letter);
    }
    if (result.rows.length > 0) this.readable.add(source);
    const count = result.rows.length + (result.unreadable?.length ?? 0);
    tally.rows += result.rows.length;
    await pushPiece(chain, reading, result, push, tally.taken);
    await work.yieldThread();
    tally.taken += count;
    reading.taken += count;
    this.#inStep.onRead(reading, { rows: Math.max(1, count), bytes: changes.budget.bytes - before });
    return true;
  }
}

/** A batch ends only between a source's transactions, however large they are. */
async function finishTransaction(
  chain: Chain,
  reading: Reading,
  tally: Tally,
  take: () => Promise<boolean>,
): Promise<void> {
  const { work, changes } = chain;
  while (reading.isPartial) {
    if (changes.budget.isFull) {
      await chain.spill();
      tally.hasSpilled = true;
    }
    work.pulse();
    while (!(await take()) && reading.isPartial) await sleep(work.env.clock, PARTIAL_POLL_MS);
  }
}

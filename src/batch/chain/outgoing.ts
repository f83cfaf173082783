import { hashText } from '../../base/key.ts';
import type { Budget } from '../budget.ts';
import { NO_TIME, type Provenance, type Watermark } from '../protocol.ts';
import type { Work } from '../stage-bolt.ts';
import type { ChainContext } from './context.ts';
import type { Cursor, Lane } from './cursor.ts';

const CHUNK_LENGTH_MAX = 1 << 20;

class Columns {
  readonly shuffles: number[] = [];
  readonly keys: string[] = [];
  readonly values: (string | number)[] = [];
  readonly ends: number[] = [];
  readonly times: number[] = [];
  readonly lastTimes: number[] = [];
  provenance: Provenance | null = null;
  lane: Lane | undefined;
  length = 0;
}

/**
 * One sender's rows for one step, cut into chunks by target task. All shuffle nodes into the step share it, so
 * a partition's rows keep their order whichever branch they took.
 */
export class Outgoing {
  readonly #work: Work;
  readonly #budget: Budget;
  readonly #step: number;
  readonly #sender: number;
  readonly #tasks: readonly number[];
  readonly #inOrder: boolean;
  readonly #takesText: boolean;
  /** By shuffle node: where its columns start among the open ones. An operator that takes its ports in turn has some for each. */
  readonly #firsts: readonly number[];
  readonly #open: Columns[];
  readonly #sent: number[];

  constructor(
    { work, changes, wiring }: ChainContext,
    step: number,
    sender: number,
    tasks: readonly number[],
  ) {
    this.#inOrder = wiring.needsOrder(step);
    const { takesText = false, portsInTurn } = wiring.plan.steps[step]!.operator;
    this.#takesText = takesText;
    this.#firsts = wiring.shuffles.map(({ port }) => (portsInTurn ? port * tasks.length : 0));
    this.#budget = changes.budget;
    this.#work = work;
    this.#step = step;
    this.#sender = sender;
    this.#tasks = tasks;
    this.#open = Array.from({ length: (portsInTurn ? 2 : 1) * tasks.length }, () => new Columns());
    this.#sent = tasks.map(() => 0);
  }

  /** `row` is given for all rows or none, and is `null` where `value` or nothing stands for it. */
  addRow(
    shuffle: number,
    key: string,
    value: string,
    cursor: Cursor,
    sibling: number,
    row?: string | null,
  ): void {
    const target = this.#targetOf(shuffle, key);
    const columns = this.#open[target]!;
    const provenance = (columns.provenance ??= {
      laneOrders: [],
      lanePrefixes: [],
      laneTurns: [],
      lanes: [],
      offsets: [],
      lines: [],
      siblings: [],
      rows: [],
    });
    if (columns.lane !== cursor.lane) {
      columns.lane = cursor.lane;
      provenance.laneOrders.push(cursor.lane.order);
      provenance.lanePrefixes.push(cursor.lane.prefix);
      if (this.#inOrder) provenance.laneTurns.push(cursor.lane.wave, cursor.lane.turn);
    }
    provenance.lanes.push(provenance.laneOrders.length - 1);
    provenance.offsets.push(cursor.offset);
    provenance.lines.push(cursor.line);
    provenance.siblings.push(sibling);
    if (row !== undefined) provenance.rows.push(row);
    this.#add(target, shuffle, key, value, cursor.time);
  }

  addCombined(shuffle: number, key: string, value: string | number, time: number, lastTime: number): void {
    const target = this.#targetOf(shuffle, key);
    const { lastTimes, keys } = this.#open[target]!;
    if (lastTime !== NO_TIME) setTime(lastTimes, keys.length, lastTime);
    this.#add(target, shuffle, key, value, time);
  }

  /** Sends what is left, then an end marker to every task. */
  end(watermark: Watermark): void {
    const { isWhole } = this.#budget;
    const { attempt, sequence } = this.#work.batch;
    this.#tasks.forEach((task, target) => {
      for (let at = target; at < this.#open.length; at += this.#tasks.length)
        if (this.#open[at]!.keys.length > 0) this.#send(at);
      const chunks = this.#sent[target]!;
      this.#work.send(task, { kind: 'end', attempt, sequence, step: this.#step, chunks, watermark, isWhole });
    });
  }

  #targetOf(shuffle: number, key: string): number {
    return this.#firsts[shuffle]! + (this.#tasks.length === 1 ? 0 : hashText(key) % this.#tasks.length);
  }

  #add(target: number, shuffle: number, key: string, value: string | number, time: number): void {
    const columns = this.#open[target]!;
    if (time !== NO_TIME) setTime(columns.times, columns.keys.length, time);
    const { shuffles } = columns;
    if (shuffles.length === 0 || shuffles[shuffles.length - 1] !== shuffle) {
      while (shuffles.length < columns.keys.length) shuffles.push(shuffles.at(-1)!);
      shuffles.push(shuffle);
    }
    columns.values.push(value);
    if (this.#takesText) columns.ends.push((columns.ends.at(-1) ?? 0) + 1 + String(value).length);
    columns.length += key.length + (typeof value === 'string' ? value.length : 8);
    const rows = columns.keys.push(key);
    if (rows < this.#work.env.settings.chunkRowsMax && columns.length < CHUNK_LENGTH_MAX) return;
    this.#work.env.limitMet?.('chunk');
    this.#send(target);
  }

  #send(target: number): void {
    const { shuffles, keys, values, ends, times, lastTimes, provenance } = this.#open[target]!;
    const { attempt, sequence } = this.#work.batch;
    this.#open[target] = new Columns();
    const task = target % this.#tasks.length;
    this.#work.send(this.#tasks[task]!, {
      kind: 'chunk',
      attempt,
      sequence,
      step: this.#step,
      sender: this.#sender,
      index: this.#sent[task]!++,
      rows: keys.length,
      shuffles,
      keys: keys.join('\n'),
      values: `[${values.join(',')}]`,
      ends,
      times,
      lastTimes,
      provenance,
      isWhole: this.#budget.isWhole,
    });
  }
}

/** Time columns are filled only as far as their last row that has a time. */
function setTime(times: number[], index: number, time: number): void {
  while (times.length < index) times.push(NO_TIME);
  times.push(time);
}

import { decode, encode } from '../../base/codec.ts';
import { isLeisterError } from '../../base/errors.ts';
import { hashText } from '../../base/key.ts';
import { snapshot } from '../../base/snapshot.ts';
import { total } from '../../base/total.ts';
import type { OperatorTask, Timer } from '../../contracts/operator.ts';
import { takesTable, type ShuffleNode, type Step } from '../../contracts/plan.ts';
import { CHANGES } from '../../contracts/stored.ts';
import { NUMBERS_PER_STEP, type Chain } from '../chain/chain.ts';
import type { FailedRow } from '../chain/changes.ts';
import type { Push } from '../chain/context.ts';
import { NO_LINE, SEPARATOR, sortable, type Lane } from '../chain/cursor.ts';
import { lateCause } from '../chain/event-time.ts';
import { RetryRowByRow } from '../failures.ts';
import { placeName } from '../places.ts';
import { NO_TIME, type Chunk } from '../protocol.ts';
import { KeyTimes } from '../spill/key-times.ts';
import { rowsInTurn, rowsMerged, type Rows } from './chunk-reader.ts';
import { Lookahead } from './lookahead.ts';
import type { Cells } from './state/cells.ts';
import type { Scope } from './state/scope.ts';
import type { TaskState } from './state/task-state.ts';

/** A miss looks at so much of a batch's bytes in further rows. The more keys a read has, the more share a block. */
const LOOKAHEAD_SHARE = 1 / 8;

const YIELD_AFTER_FLUSHES = 1024;
const ANY_INPUT = { text: '', time: NO_TIME, lastTime: NO_TIME, order: '', lane: '', place: '', origin: '' };

/** Within a step, in the order in which they emit. */
export const Wave = { event: 0, wall: 1, flush: 2 } as const;

/** Makes one step's calls for rows in one batch: loads what each needs, applies the error rules and passes emits on. */
export class StepRun {
  readonly step: Step;
  readonly task: OperatorTask;
  readonly state: TaskState;
  readonly cells: Cells;
  readonly scope: Scope;
  readonly chain: Chain;
  /** Hears of each row that was applied. */
  onRow: ((node: ShuffleNode, key: string) => void) | undefined;
  /** The task's `onTimer`, as a dashboard sees it. */
  readonly onTimer: (timer: Timer) => void;
  readonly #apply: (input: Rows, found: Int32Array | undefined) => boolean;
  readonly #push: Push;
  readonly #keySets: KeyTimes[] = [];
  readonly #deferred: KeyTimes;
  readonly #suffix: string;

  constructor(step: Step, task: OperatorTask, state: TaskState, scope: Scope, chain: Chain) {
    const nodes = step.nodes.filter((node) => !takesTable(node));
    this.step = step;
    this.task = task;
    this.state = state;
    this.cells = state.cells;
    this.scope = scope;
    this.chain = chain;
    this.onTimer = chain.marked(placeName(step), (timer) => task.onTimer!(timer, scope));
    this.#apply = chain.marked(placeName(step), (input, found) => this.#applyLoaded(input, found));
    this.#push = chain.compile(nodes);
    scope.isRead = nodes.length > 0;
    scope.onlySinks = nodes.every(({ kind }) => kind === 'sink');
    scope.isOrderRead = chain.readsOrder(nodes);
    this.#deferred = this.newKeySet();
    this.#suffix = SEPARATOR + step.name + SEPARATOR;
  }

  /** It spills with the rest. */
  newKeySet(): KeyTimes {
    return this.#keySets[this.#keySets.push(new KeyTimes(this.chain.work)) - 1]!;
  }

  get isPauseDue(): boolean {
    const { changes, work } = this.chain;
    return changes.budget.isFull || work.env.slicer?.tick() === true;
  }

  /** Goes between two calls, with no load pending. It gives the thread a turn, and frees memory if it must. */
  async pause(): Promise<void> {
    const { chain, state } = this;
    const { budget } = chain.changes;
    await chain.flush();
    if (!budget.isFull) return chain.work.yieldThread();
    // Rows that were sent on count too, and are no reason to give up the caches.
    if (2 * state.batchBytes > budget.spillsAt) await state.spill();
    for (const keys of this.#keySets) if (keys.bytes > budget.spillsAt / 4) await keys.spill();
    await chain.spill();
  }

  /** Whether the key belongs to this task. */
  owns(key: string): boolean {
    const { context } = this.chain.work;
    return hashText(key) % context.tasksOf(context.componentId).length === context.taskIndex;
  }

  /** Takes the chunks, which are sorted by sender, out of the list. */
  async apply(chunks: Chunk[]): Promise<void> {
    if (chunks.length === 0) return;
    const { wiring, work, step } = this.chain;
    // Source tasks have a wave each, so among themselves their order is that of the list.
    const lastSender = chunks.at(-1)!.sender;
    const merges =
      wiring.needsOrder(step) && lastSender >= NUMBERS_PER_STEP && lastSender !== chunks[0]!.sender;
    const rows = chunks.reduce((sum, chunk) => sum + chunk.rows, 0);
    const { portsInTurn } = this.step.operator;
    if (portsInTurn) {
      const portOf = ({ shuffles }: Chunk): number => wiring.shuffles[shuffles[0]!]!.port;
      const rightRows = total(chunks, (chunk) => portOf(chunk) * chunk.rows);
      const way = portsInTurn === 'by size' && 2 * rightRows < rows ? -1 : 1;
      this.scope.lastPort = portOf(chunks.sort((a, b) => way * (portOf(a) - portOf(b))).at(-1)!);
    }
    const parts = merges
      ? rowsMerged(chunks, wiring.shuffles, work.env.settings.chunkRowsMax)
      : rowsInTurn(chunks, wiring.shuffles);
    await this.#applyAll(parts, rows);
  }

  applyRows(rows: Rows): Promise<void> {
    return this.#applyAll([rows].values(), rows.keys.length);
  }

  async #applyAll(parts: Iterator<Rows, undefined>, rows: number): Promise<void> {
    const { work } = this.chain;
    const lookahead = new Lookahead(rows);
    const ahead: Rows[] = [];
    for (let input; (input = ahead.shift() ?? parts.next().value);) {
      let found = this.cells.findAll(input.keys);
      for (let from = 0; ; from = input.index) {
        const isDone = this.#apply(input, found);
        lookahead.called(input.index - from);
        if (isDone) break;
        if (!this.cells.isMissing) {
          await this.pause();
          // A spill numbers the cells anew.
          found = undefined;
          continue;
        }
        const { allowed } = lookahead;
        let looked = this.#declare(input, allowed);
        let room = ahead.length === 0 ? LOOKAHEAD_SHARE * work.env.settings.batchBytes : 0;
        for (let later; room > 0 && looked < allowed && (later = parts.next().value); room -= later.length) {
          looked += this.#declare(later, allowed - looked);
          ahead.push(later);
          if (work.env.slicer?.isOver) await work.yieldThread();
        }
        lookahead.looked(looked);
        await this.cells.load();
      }
      await this.pause();
    }
  }

  #isLate(input: Rows): boolean {
    const { time } = input;
    const { timed, isOpen } = this.step.operator;
    const { watermark } = this.scope;
    return timed === true && (time === NO_TIME || (time < watermark && !isOpen?.(input, watermark)));
  }

  /** Notes what the next rows need, and says how many it looked at. */
  #declare(input: Rows, most: number): number {
    const { resumeAt } = this.scope;
    // A row that is under way has asked already.
    const [start, from] = [input.index, input.index + (resumeAt === undefined ? 0 : 1)];
    const to = Math.min(input.keys.length, from + most);
    this.scope.resumeAt = undefined;
    input.index = from;
    for (; input.index < to; input.index++) {
      this.scope.key = input.keys[input.index]!;
      if (!this.#isLate(input)) this.task.needs(input, this.scope);
    }
    this.scope.resumeAt = resumeAt;
    input.index = start;
    return to - from;
  }

  /** Goes on until a row's state is missing or a pause is due, and then says false. */
  #applyLoaded(input: Rows, found: Int32Array | undefined): boolean {
    const { scope, task } = this;
    const { keys } = input;
    const { budget } = this.chain.changes;
    const { slicer } = this.chain.work.env;
    for (const first = input.index; input.index < keys.length; input.index++) {
      budget.check();
      if ((budget.isFull || slicer?.tick()) && input.index > first) return false;
      if (this.#isLate(input)) {
        this.chain.changes.setAside('late', lateCause(input.time, scope.watermark), this.#failedRow(input));
        continue;
      }
      scope.key = keys[input.index]!;
      if (found) this.cells.turnTo(scope.key, found[input.index]!);
      if (!this.cells.isComplete) task.needs(input, scope);
      if (this.cells.isMissing) return false;
      try {
        task.onRow(input, scope);
      } catch (error) {
        if (isLeisterError(error, 'INTERNAL')) throw error;
        scope.undo();
        this.#threw(error, input);
        continue;
      }
      scope.keep();
      this.onRow?.(input.node, scope.key);
      if (scope.deferred.length > 0) this.defer(input.lastTime);
      if (scope.rows.length > 0) {
        if (this.step.operator.takesChanges) this.#passOnForKey();
        else
          this.passOn(scope.isOrderRead ? input.order : '', input.prefix, input.wave, input.turn, input.line);
      }
      scope.resumeAt = scope.resumesAt;
      if (scope.resumeAt === undefined) continue;
      scope.resumesAt = undefined;
      budget.isWhole = true;
      return false;
    }
    return true;
  }

  #threw(error: unknown, input: Rows): void {
    const { scope, task, chain } = this;
    const failed = this.#failedRow(input);
    // The operator may call the user's code again, which must not change the letter's row.
    const [{ retries }, value] = [input, snapshot(input.sentValue)];
    const kept = task.setAside?.({ ...ANY_INPUT, port: input.port, value, retries }, scope) ?? true;
    const retry = { at: 'entry', name: this.step.name, key: scope.key, subkey: String(kept) } as const;
    chain.changes.threw(error, typeof kept === 'string' ? { ...failed, retry } : failed, kept !== false);
    scope.keep();
  }

  #failedRow(input: Rows): FailedRow {
    const { node, origin, time, sentRow } = input;
    const { fold } = this.step.operator;
    // The row was left behind in the fold. A row-by-row retry brings it along.
    if (fold && !this.chain.work.batch.rowByRow) throw new RetryRowByRow();
    const retry = sentRow || !fold ? this.chain.wiring.retryAt(node, time) : null;
    return { operator: node.id, origin, row: sentRow ? decode(sentRow) : input.sentValue, retry };
  }

  defer(time: number): void {
    const { key, deferred } = this.scope;
    for (let subkey; (subkey = deferred.pop()) !== undefined;)
      this.#deferred.add(subkey === '' ? key : `${key}\n${subkey}`, time);
  }

  async flushDeferred(): Promise<void> {
    const { scope, cells } = this;
    const { budget } = this.chain.changes;
    for await (const taken of this.#deferred.take(YIELD_AFTER_FLUSHES)) {
      const places = taken.map(([place]) => place.split('\n') as [key: string, subkey?: string]);
      for (const [i, [key, subkey = '']] of places.entries()) {
        budget.check();
        // After a spill, what the rows loaded may be gone.
        while (!cells.want(key, subkey)) {
          for (const later of places.slice(i)) cells.want(later[0], later[1] ?? '');
          await cells.load();
        }
        scope.key = key;
        this.task.onFlush!(taken[i]![1] ?? NO_TIME, scope, subkey);
        scope.keep();
        this.#passOnForKey();
        if (this.isPauseDue) await this.pause();
      }
      await this.pause();
    }
  }

  /** For emits that stem from no one row. */
  #passOnForKey(): void {
    const { key } = this.scope;
    const { attempt, sequence } = this.chain.work.batch;
    const order = sortable(attempt) + sortable(sequence) + key;
    this.passOn(order, `${this.step.name}, key ${key}`, this.waveOf('flush'), 0);
  }

  /** Tells the key's value, which must be loaded, from those that it has had. */
  stampOf(key: string): number {
    return hashText(encode(this.cells.get(key, '')));
  }

  waveOf(kind: keyof typeof Wave): number {
    return (this.chain.step + 1) * NUMBERS_PER_STEP + Wave[kind];
  }

  /** Sends on what the last call emitted. */
  passOn(order: string, prefix: string, wave: number, turn: number, line: number = NO_LINE): void {
    const { rows, times, orders } = this.scope;
    const { cursor } = this.chain;
    const suffix = this.#suffix;
    const { emitsUpdates, shape } = this.step.operator;
    const stamp =
      shape.kind === CHANGES && this.chain.changes.setsAside ? this.stampOf(this.scope.key) : undefined;
    const key = emitsUpdates || stamp !== undefined ? this.scope.key : undefined;
    const lane: Lane = { order: order + suffix, prefix, wave, turn, key, stamp };
    for (let i = 0; i < rows.length; i++) {
      const own = orders[i];
      if (own === undefined) cursor.moveTo(lane, i, line, times[i]!);
      else cursor.moveTo({ order: own + suffix, prefix, wave, turn }, 0, line, times[i]!);
      this.#push(rows[i]);
    }
    // Setting the length would give up their room, which the next call would allocate again.
    while (times.pop() !== undefined) {
      rows.pop();
      orders.pop();
    }
  }
}

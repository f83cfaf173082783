import { decode } from '../../base/codec.ts';
import { isLeisterError } from '../../base/errors.ts';
import { hashText } from '../../base/key.ts';
import type { OperatorTask } from '../../contracts/operator.ts';
import type { Step } from '../../contracts/plan.ts';
import { NUMBERS_PER_STEP, type Chain } from '../chain/chain.ts';
import type { FailedRow } from '../chain/changes.ts';
import type { Push } from '../chain/context.ts';
import { NO_LINE, SEPARATOR, sortable, type Lane } from '../chain/cursor.ts';
import { lateCause } from '../chain/event-time.ts';
import { RetryRowByRow } from '../failures.ts';
import { NO_TIME, type Chunk } from '../protocol.ts';
import { rowsInTurn, rowsMerged, type Rows } from './chunk-reader.ts';
import { Lookahead } from './lookahead.ts';
import type { Cells } from './state/cells.ts';
import type { Scope } from './state/scope.ts';

/** A miss looks at so much of a batch's bytes in further rows. The more keys a read has, the more share a block. */
const LOOKAHEAD_SHARE = 1 / 8;

/** Within a step, in the order in which they emit. */
export const Wave = { event: 0, wall: 1, flush: 2 } as const;

/** Makes one step's calls for rows in one batch: loads what each needs, applies the error rules and passes emits on. */
export class StepRun {
  readonly step: Step;
  readonly task: OperatorTask;
  readonly cells: Cells;
  readonly scope: Scope;
  readonly chain: Chain;
  readonly #push: Push;
  readonly #deferred = new Map<string, number>();

  constructor(step: Step, task: OperatorTask, cells: Cells, scope: Scope, chain: Chain) {
    this.step = step;
    this.task = task;
    this.cells = cells;
    this.scope = scope;
    this.chain = chain;
    this.#push = chain.compile(step.nodes);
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
    const lookahead = new Lookahead(chunks.reduce((sum, { rows }) => sum + rows, 0));
    const parts = merges
      ? rowsMerged(chunks, wiring.shuffles, work.env.settings.chunkRowsMax)
      : rowsInTurn(chunks, wiring.shuffles);
    const ahead: Rows[] = [];
    for (let input; (input = ahead.shift() ?? parts.next().value);) {
      const found = this.cells.findAll(input.keys);
      for (let from = 0; ; from = input.index) {
        const isDone = this.#applyLoaded(input, found);
        lookahead.called(input.index - from);
        if (isDone) break;
        const { allowed } = lookahead;
        let looked = this.#declare(input, allowed);
        let room = ahead.length === 0 ? LOOKAHEAD_SHARE * work.env.settings.batchBytes : 0;
        for (let later; room > 0 && looked < allowed && (later = parts.next().value); room -= later.length) {
          looked += this.#declare(later, allowed - looked);
          ahead.push(later);
        }
        lookahead.looked(looked);
        await this.cells.load();
      }
      await this.chain.flush();
      await work.yieldThread();
    }
  }

  #isLate({ time }: Rows): boolean {
    const { timed, isOpen } = this.step.operator;
    const { watermark } = this.scope;
    return timed === true && (time === NO_TIME || (time < watermark && !isOpen?.(time, watermark)));
  }

  /** Notes what the next rows need, and says how many it looked at. */
  #declare(input: Rows, most: number): number {
    const from = input.index;
    const to = Math.min(input.keys.length, from + most);
    for (; input.index < to; input.index++) {
      this.scope.key = input.keys[input.index]!;
      if (!this.#isLate(input)) this.task.needs(input, this.scope);
    }
    input.index = from;
    return to - from;
  }

  /** Goes on until a row's state is missing, and then says false. */
  #applyLoaded(input: Rows, found: Int32Array | undefined): boolean {
    const { scope, task } = this;
    const { keys } = input;
    const { budget } = this.chain.changes;
    for (; input.index < keys.length; input.index++) {
      budget.check();
      if (this.#isLate(input)) {
        this.chain.changes.setAside('late', lateCause(input.time, scope.watermark), this.#failedRow(input));
        continue;
      }
      scope.key = keys[input.index]!;
      if (found) this.cells.turnTo(scope.key, found[input.index]!);
      task.needs(input, scope);
      if (this.cells.isMissing) return false;
      try {
        task.onRow(input, scope);
      } catch (error) {
        if (isLeisterError(error, 'INTERNAL')) throw error;
        scope.undo();
        this.chain.changes.threw(error, this.#failedRow(input));
        continue;
      }
      scope.keep();
      if (scope.deferred) this.defer(input.lastTime);
      if (scope.rows.length > 0) this.passOn(input.order, input.origin, input.wave, input.turn);
    }
    return true;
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
    const { scope } = this;
    scope.deferred = false;
    if (this.step.nodes.length === 0) return;
    this.#deferred.set(scope.key, Math.max(time, this.#deferred.get(scope.key) ?? time));
  }

  flushDeferred(): void {
    const { scope } = this;
    const { attempt, sequence } = this.chain.work.batch;
    for (const [key, time] of this.#deferred) {
      this.chain.changes.budget.check();
      scope.key = key;
      this.task.onFlush!(time, scope);
      scope.keep();
      const order = sortable(attempt) + sortable(sequence) + key;
      this.passOn(order, `${this.step.name}, key ${key}`, this.waveOf('flush'), 0);
    }
    this.#deferred.clear();
  }

  waveOf(kind: keyof typeof Wave): number {
    return (this.chain.step + 1) * NUMBERS_PER_STEP + Wave[kind];
  }

  /** Sends on what the last call emitted. */
  passOn(order: string, prefix: string, wave: number, turn: number): void {
    const { rows, times, orders } = this.scope;
    const { cursor } = this.chain;
    const suffix = SEPARATOR + this.step.name + SEPARATOR;
    const key = this.step.operator.emitsUpdates ? this.scope.key : undefined;
    const lane: Lane = { order: order + suffix, prefix, wave, turn, key };
    for (let i = 0; i < rows.length; i++) {
      const own = orders[i];
      if (own === undefined) cursor.moveTo(lane, i, NO_LINE, times[i]!);
      else cursor.moveTo({ order: own + suffix, prefix, wave, turn }, 0, NO_LINE, times[i]!);
      this.#push(rows[i]);
    }
    rows.length = times.length = orders.length = 0;
  }
}

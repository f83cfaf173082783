import type { OperatorTask, Timer, TimerClock } from '../contracts/operator.ts';
import type { Step } from '../contracts/plan.ts';
import type { StoredTimer } from '../contracts/store.ts';
import { decode } from '../core/codec.ts';
import { isLeisterError } from '../core/errors.ts';
import { hashText } from '../core/key.ts';
import { ChunkReader } from './chunk-reader.ts';
import { QuietFailure } from './failures.ts';
import type { Mishap } from './flow/changes.ts';
import { NO_LINE, SEPARATOR, sortable } from './flow/cursor.ts';
import { formatTime, lateCause } from './flow/event-time.ts';
import type { Flow, Push } from './flow/flow.ts';
import type { Chunk } from './protocol.ts';
import type { Cells } from './state/cells.ts';
import type { Scope } from './state/scope.ts';
import { dueAt, type TimerQueue } from './state/timer-queue.ts';

/** How many timers ahead a miss looks, so that their state is loaded in one read. */
const LOOKAHEAD = 1024;
/** And how much text of further chunks. The more keys a read has, the more of them share a page of the store. */
const LOOKAHEAD_LENGTH = 1 << 20;

const timerOf = (clock: TimerClock, { time, phase, id, value }: StoredTimer): Timer => ({
  clock,
  time,
  phase,
  id,
  value: value === null ? undefined : decode(value),
});

/** Makes one step's calls in one batch: loads what each needs, applies the error rules and passes emits on. */
export class StepRun {
  readonly #step: Step;
  readonly #task: OperatorTask;
  readonly #cells: Cells;
  readonly #scope: Scope;
  readonly #flow: Flow;
  readonly #push: Push;
  readonly #deferred = new Map<string, number>();

  constructor(step: Step, task: OperatorTask, cells: Cells, scope: Scope, flow: Flow) {
    this.#step = step;
    this.#task = task;
    this.#cells = cells;
    this.#scope = scope;
    this.#flow = flow;
    this.#push = flow.compile(step.nodes);
  }

  /** Takes the chunks out of the list, so that each is freed once it is applied. */
  async apply(chunks: Chunk[]): Promise<void> {
    const next = (): ChunkReader | undefined =>
      chunks.length > 0 ? new ChunkReader(chunks.shift()!, this.#flow.wiring.shuffles) : undefined;
    const ahead: ChunkReader[] = [];
    for (let input; (input = ahead.shift() ?? next());) {
      while (!this.#applyLoaded(input)) {
        this.#declare(input);
        for (let room = ahead.length === 0 ? LOOKAHEAD_LENGTH : 0, later; room > 0 && (later = next());) {
          this.#declare(later);
          ahead.push(later);
          room -= later.chunk.keys.length + later.chunk.values.length;
        }
        await this.#cells.load();
      }
      await this.#flow.flush();
      await this.#flow.work.breathe();
    }
  }

  #isLate(input: ChunkReader): boolean {
    const { timed, isOpen } = this.#step.operator;
    const { watermark } = this.#scope;
    return timed === true && input.time < watermark && !isOpen?.(input.time, watermark);
  }

  /** Notes what the rest of the chunk needs. */
  #declare(input: ChunkReader): void {
    const resumeAt = input.index;
    for (; input.index < input.keys.length; input.index++) {
      this.#scope.key = input.keys[input.index]!;
      if (!this.#isLate(input)) this.#task.needs(input, this.#scope);
    }
    input.index = resumeAt;
  }

  /** Goes on until a row's state is missing, and then says false. */
  #applyLoaded(input: ChunkReader): boolean {
    const scope = this.#scope;
    const task = this.#task;
    const { keys } = input;
    for (; input.index < keys.length; input.index++) {
      if (this.#isLate(input)) {
        this.#flow.changes.setAside('late', lateCause(input.time, scope.watermark), this.#mishap(input));
        continue;
      }
      scope.key = keys[input.index]!;
      task.needs(input, scope);
      if (this.#cells.isMissing) return false;
      try {
        task.onRow(input, scope);
      } catch (error) {
        if (isLeisterError(error, 'INTERNAL')) throw error;
        scope.undo();
        this.#flow.changes.threw(error, this.#mishap(input));
        continue;
      }
      scope.keep();
      if (scope.deferred) this.#defer(input.lastTime);
      if (scope.rows.length > 0) this.#passOn(input.order, input.origin);
    }
    return true;
  }

  #mishap(input: ChunkReader): Mishap {
    const { node, origin, time } = input;
    const retry = { at: 'node', node: node.id, leaf: node.id, time } as const;
    if (!this.#step.operator.fold) return { operator: node.id, origin, row: input.sentValue, retry };
    // The row was left behind in the fold. A careful retry brings it along.
    if (!this.#flow.work.batch.careful) throw new QuietFailure();
    const text = input.chunk.provenance!.rows[input.index];
    return text
      ? { operator: node.id, origin, row: decode(text), retry }
      : { operator: node.id, origin, row: input.sentValue, retry: null };
  }

  /** Fires timers in order up to `time`, while the budget lasts. Says whether any that is due is left. */
  async fire(clock: TimerClock, queue: TimerQueue, time: number, firesMax: number): Promise<boolean> {
    const { changes, work } = this.#flow;
    const bytesMax = changes.bytes + work.env.settings.batchBytes;
    for (let fired = 0; ;) {
      while (queue.needsPage) await queue.loadPage();
      const stored = queue.first;
      if (!stored || dueAt(stored) > time) return false;
      if (fired >= firesMax || changes.bytes >= bytesMax) return true;
      const timer = timerOf(clock, stored);
      if (!this.#isLoaded(stored.key, timer)) {
        let ahead = 0;
        for (const next of queue.upcoming()) {
          if (ahead++ >= Math.min(LOOKAHEAD, firesMax) || dueAt(next) > time) break;
          this.#isLoaded(next.key, timerOf(clock, next));
        }
        await this.#cells.load();
        continue;
      }
      queue.delete(stored);
      this.#onTimer(clock, stored, timer);
      if (++fired % LOOKAHEAD === 0) {
        await this.#flow.flush();
        await work.breathe();
      }
    }
  }

  #isLoaded(key: string, timer: Timer): boolean {
    this.#scope.key = key;
    this.#task.needsForTimer?.(timer, this.#scope);
    return !this.#cells.isMissing;
  }

  #onTimer(clock: TimerClock, stored: StoredTimer, timer: Timer): void {
    const scope = this.#scope;
    const { name } = this.#step;
    const { key, time, phase, id } = stored;
    scope.key = key;
    scope.actingFor = undefined;
    try {
      this.#task.onTimer!(timer, scope);
    } catch (error) {
      scope.undo();
      const { origin, row } = (scope.actingFor as Scope['actingFor']) ?? {
        origin: `the timer of key ${key} at ${formatTime(time)}`,
        row: { key: decode(key), time },
      };
      const retry = { at: 'timer', name, clock, timer: stored } as const;
      return this.#flow.changes.threw(error, { operator: name, origin, row, retry });
    }
    scope.keep();
    if (scope.deferred) this.#defer(clock === 'event' ? time : scope.watermark);
    if (scope.rows.length === 0) return;
    // The id comes first: for a row that waited it is the row's order, which its emits keep.
    const order = `${id}${SEPARATOR}${key}${SEPARATOR}${clock}${time}:${phase}`;
    this.#passOn(order, (scope.actingFor as Scope['actingFor'])?.origin ?? `${name}, key ${key}`);
  }

  /** Calls again the timers of this task's keys that are dead letters. */
  async retryTimers(): Promise<void> {
    const { componentId, taskIndex } = this.#flow.work.context;
    const tasks = this.#flow.work.context.tasksOf(componentId).length;
    for (const { letter, retry } of this.#flow.retries()) {
      if (retry.at !== 'timer' || retry.name !== this.#step.name) continue;
      if (hashText(retry.timer.key) % tasks !== taskIndex) continue;
      const timer = timerOf(retry.clock, retry.timer);
      while (!this.#isLoaded(retry.timer.key, timer)) await this.#cells.load();
      this.#flow.takeLetter(letter, timer.time);
      this.#onTimer(retry.clock, retry.timer, timer);
    }
  }

  #defer(time: number): void {
    const scope = this.#scope;
    scope.deferred = false;
    if (this.#step.nodes.length === 0) return;
    this.#deferred.set(scope.key, Math.max(time, this.#deferred.get(scope.key) ?? time));
  }

  flushDeferred(): void {
    const scope = this.#scope;
    const { attempt, sequence } = this.#flow.work.batch;
    for (const [key, time] of this.#deferred) {
      scope.key = key;
      this.#task.onFlush!(time, scope);
      scope.keep();
      this.#passOn(sortable(attempt) + sortable(sequence) + key, `${this.#step.name}, key ${key}`);
    }
    this.#deferred.clear();
  }

  #passOn(order: string, origin: string): void {
    const { rows, times, orders } = this.#scope;
    const suffix = SEPARATOR + this.#step.name + SEPARATOR;
    const lane = { order: order + suffix, prefix: origin };
    for (let i = 0; i < rows.length; i++) {
      const own = orders[i];
      if (own === undefined) this.#flow.cursor.moveTo(lane, i, NO_LINE, times[i]!);
      else this.#flow.cursor.moveTo({ order: own + suffix, prefix: origin }, 0, NO_LINE, times[i]!);
      this.#push(rows[i]);
    }
    rows.length = times.length = orders.length = 0;
  }
}

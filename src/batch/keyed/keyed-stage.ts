import { assert } from '../../base/errors.ts';
import { total } from '../../base/total.ts';
import type { OperatorTask, TimerClock } from '../../contracts/operator.ts';
import type { Step } from '../../contracts/plan.ts';
import { storedName, type Conversion } from '../../contracts/program.ts';
import type { Horizon, Progress } from '../../contracts/store.ts';
import { Budget, shareOf } from '../budget.ts';
import { Chain } from '../chain/chain.ts';
import { Changes } from '../chain/changes.ts';
import { answeredOrigins } from '../commit/answers.ts';
import { Figure } from '../meter.ts';
import {
  leastWatermark,
  NO_PARTITIONS,
  NO_TIME,
  type Ceiling,
  type Chunk,
  type End,
  type Outcome,
  type Watermark,
} from '../protocol.ts';
import { lengthOf } from '../spill/spool.ts';
import type { Stage, Work } from '../stage-bolt.ts';
import type { Wiring } from '../wiring.ts';
import { convertKeys } from './convert-keys.ts';
import { migrateValues } from './migrate-values.ts';
import { beginRefill } from './refill.ts';
import { Scope } from './state/scope.ts';
import { TaskState } from './state/task-state.ts';
import { retryInStep } from './step-retries.ts';
import { StepRun } from './step-run.ts';
import { TableRun } from './table-run.ts';
import { TimerRun } from './timer-run.ts';

const CLOCKS: readonly TimerClock[] = ['event', 'wall'];
/** How often a run that is to end fires timers that have no hope of catching up. A batch counts for a fiftieth. */
const HOPELESS_FIRES_MAX = 50_000;

const NO_CEILING: Ceiling = { watermark: Infinity, expiredTo: Infinity };

const reachedBy = (input: Watermark): number => (typeof input === 'number' ? input : input.idleAt);

/** One task's share of one state. It runs the step that owns the state, then those that read it. */
export class KeyedStage implements Stage {
  readonly #wiring: Wiring;
  readonly #name: string;
  readonly #steps: { index: number; step: Step; task: OperatorTask }[] = [];
  #state!: TaskState;
  #watermark = NO_TIME;
  /** Behind the watermark only where a drain has raised that. */
  #expiredTo = NO_TIME;
  #hopelessFires = 0;

  constructor(wiring: Wiring, name: string) {
    this.#wiring = wiring;
    this.#name = name;
  }

  async run(work: Work): Promise<void> {
    const { sequence, confirmed, progress, nowMs, mode } = work.batch;
    if (sequence === 1) await this.#restore(work);
    // Sources judge lateness by the committed watermark, so one that moved without a commit goes back to that.
    if (sequence === 1 || (confirmed === sequence - 1 && this.#wiring.advancing.has(this.#name)))
      this.#restoreTimes(progress);
    const state = this.#state;
    await state.begin(work);
    const budget = new Budget(work, 0, () => state.batchBytes);
    const changes = new Changes(work, budget, answeredOrigins(this.#wiring.plan, work.batch));
    changes.budget.isWhole = mode.kind === 'refill' || mode.kind === 'migrate';
    const forgets = mode.kind === 'forget';
    const options = { nowMs, pageRows: work.env.settings.pageRows, undoable: changes.setsAside, forgets };
    let outcome: Outcome | undefined;
    for (const { index, step, task } of this.#steps) {
      const chain = new Chain(this.#wiring, work, changes, index);
      const run = new StepRun(step, task, state, new Scope(state.cells, state.queues, options), chain);
      const own = await this.#runStep(run, outcome === undefined);
      outcome ??= own;
    }
    const writes = await state.stage(changes);
    await changes.report(writes, { ...outcome, ...(forgets && state.hasWritten && { forgot: state.name }) });
  }

  async #restore(work: Work): Promise<void> {
    const name = this.#name;
    const { program, conversions = [] } = work.batch.progress;
    const stamped = program?.states.find((state) => state.name === name)?.stamped;
    this.#wiring.plan.steps.forEach((planned, index) => {
      if (planned.name !== name) return;
      const operator = (stamped && planned.operator.stamped) || planned.operator;
      this.#steps.push({ index, step: { ...planned, operator }, task: operator.create() });
    });
    const { operator } = this.#steps[0]!.step;
    // It has the timers of a clock that it no longer follows, until those are gone.
    const clocks = conversions.some((one) => one.name === name) ? CLOCKS : (operator.clocks ?? []);
    const stored = storedName(program, name);
    const share = { name: stored, operator, clocks, states: this.#wiring.states.length };
    this.#state = new TaskState(work, { ...share, empty: await work.env.store.isEmpty(stored) });
  }

  #restoreTimes({ watermarks, expiredTo = [] }: Progress): void {
    this.#watermark = new Map(watermarks).get(this.#name) ?? NO_TIME;
    this.#expiredTo = new Map([...watermarks, ...expiredTo]).get(this.#name) ?? NO_TIME;
  }

  async #runStep(run: StepRun, owns: boolean): Promise<Outcome> {
    const { chain, scope, step } = run;
    const { work } = chain;
    const { mode, rowsMax } = work.batch;
    const { chunks, watermark, isWhole } = await this.#gather(work, chain.step);
    scope.watermark = this.#watermark;
    scope.nextWatermark = Math.max(
      this.#watermark,
      Math.min(reachedBy(watermark), this.#ceiling(work).watermark),
    );
    const rows = chunks.reduce((sum, chunk) => sum + chunk.rows, 0);
    this.#allow(chain, 2 * total(chunks, lengthOf) + rows * this.#wiring.extraBytes(chain.step));
    chain.changes.budget.isWhole ||= isWhole || (rowsMax <= 1 && step.operator.takesChanges === true);
    const table = new TableRun(run);
    const endRefill = beginRefill(run);
    await run.apply(chunks);
    await endRefill();
    work.meter.add(Figure.rows, rows);
    const timers = owns ? new TimerRun(run) : undefined;
    await retryInStep(run, timers);
    const firesMax = rows + Math.min(work.env.settings.firesMax, rowsMax);
    let outcome: Outcome = {};
    let onward = watermark;
    if (timers && mode.kind === 'convert') {
      // No timer is due until every key is in line with the program, so time stands still.
      if (mode.conversion.name === step.name)
        outcome = await this.#convert(run, timers, mode.conversion, firesMax);
      onward = NO_TIME;
    } else if (mode.kind === 'migrate') {
      const migration = work.batch.progress.migrations!.find(({ name }) => name === step.name);
      if (migration && owns) await migrateValues(run, migration);
      onward = NO_TIME;
    } else if (mode.kind === 'refill' || mode.kind === 'forget') {
      onward = NO_TIME;
    } else if (timers && this.#wiring.keepsWatermark(chain.step)) {
      ({ outcome, onward } = await this.#advance(run, timers, watermark, firesMax));
    }
    if (timers && step.operator.keepMs !== undefined)
      outcome = { ...outcome, forgets: await this.#forget(run, timers, firesMax) };
    await run.flushDeferred();
    if (owns) await this.#state.finish();
    await table.send();
    await chain.end([{ nodes: step.nodes, watermark: onward }]);
    // A later step's timers must not draw a drain on: its rows may come from timers that set themselves again.
    if (mode.kind === 'drain' && mode.drain?.name !== step.name) return outcome;
    const orNull = (time: number): number | null => (time === NO_TIME ? null : time);
    return { ...outcome, horizon: { event: orNull(scope.horizon.event), wall: orNull(scope.horizon.wall) } };
  }

  /** A task with hot keys gets more than its share of the rows, which the senders have already counted. */
  #allow({ changes: { budget }, work }: Chain, sentBytes: number): void {
    const { share } = this.#state;
    const { batchBytes } = work.env.settings;
    budget.bytesMax += 2 * Math.max(share, Math.min(sentBytes, batchBytes));
    // A batch that must spill in any case does so early, as every state's task may hold as much.
    budget.spillsAt = sentBytes > 1.5 * batchBytes ? Math.max(2 * share, shareOf(work) / 2) : budget.bytesMax;
  }

  async #convert(run: StepRun, timers: TimerRun, conversion: Conversion, firesMax: number): Promise<Outcome> {
    if (conversion.of === 'keys') {
      const convertFrom = await convertKeys(run, conversion);
      return { convertFrom, due: convertFrom !== undefined };
    }
    let due = false;
    for (const clock of CLOCKS.filter((one) => !run.step.operator.clocks?.includes(one))) {
      due ||= await timers.fire(clock, this.#state.queues[clock]!, { time: Infinity, firesMax });
    }
    return { due };
  }

  /** Moves the watermark and fires what is due. `onward` is the watermark for the steps after it. */
  async #advance(
    { chain, scope, step }: StepRun,
    timers: TimerRun,
    input: Watermark,
    firesMax: number,
  ): Promise<{ outcome: Outcome; onward: number }> {
    const { mode, nowMs } = chain.work.batch;
    const draining = mode.kind === 'drain';
    const horizon: Partial<Horizon> = draining && mode.drain?.name === step.name ? mode.drain.horizon : {};
    const ceiling = this.#ceiling(chain.work);
    const reached = Math.min(reachedBy(input), ceiling.watermark);
    if (reached > this.#watermark) this.#expiredTo = Math.min(reached, ceiling.expiredTo);
    const time = Math.max(this.#watermark, reached, horizon.event ?? NO_TIME);
    scope.watermark = this.#watermark = time;
    if (draining && mode.drain?.name === step.name) {
      this.#expiredTo = Math.max(this.#expiredTo, Math.min(time, mode.expireTo));
    }
    const expireTo = this.#expiredTo;
    const { clocks = [], hasUserTimers, keepMs } = step.operator;
    const [event, wall] = CLOCKS.map((clock) =>
      clocks.includes(clock) && keepMs === undefined ? this.#state.queues[clock] : undefined,
    );
    scope.wallMs = Math.max(nowMs, (hasUserTimers ? horizon.wall : null) ?? NO_TIME);
    let due = event ? await timers.fire('event', event, { time, firesMax, expireTo }) : false;
    const wallDue =
      wall && !this.#givesUp(chain.work)
        ? await timers.fire('wall', wall, { time: scope.wallMs, firesMax, expireTo: nowMs })
        : false;
    if (scope.farBehind > 0) this.#hopelessFires += Math.max(scope.farBehind, HOPELESS_FIRES_MAX / 50);

    // Timers that are left may still emit. In a drain the next step waits until this one has fired everything.
    while (event?.needsPage) await event.loadPage();
    const earliest = (event?.firstDueAt ?? Infinity) - 1;
    // Wall timers can come due as fast as they fire, so reading does not wait for them.
    due ||= earliest < time || (wallDue && draining);
    // A drain may have taken a later step further than this one, so at its ceiling it holds nothing back.
    const isAtCeiling = reached < reachedBy(input) && earliest >= time;
    return {
      outcome: { due, more: wallDue, ...(time > NO_TIME && { watermark: [step.name, time, expireTo] }) },
      onward: draining ? NO_TIME : isAtCeiling ? reachedBy(input) : Math.min(time, earliest),
    };
  }

  #ceiling({ env }: Work): Ceiling {
    return env.bounds?.ceilings.get(this.#name) ?? NO_CEILING;
  }

  /** Says whether any row is left that is due to be forgotten. A drain brings that no nearer than rows have. */
  async #forget({ step, scope }: StepRun, timers: TimerRun, firesMax: number): Promise<boolean> {
    const time = this.#expiredTo - step.operator.keepMs!;
    const queue = this.#state.queues.event!;
    if (time === NO_TIME) return false;
    if (scope.forgets) return timers.fire('event', queue, { time, firesMax });
    while (queue.needsPage) await queue.loadPage();
    return queue.firstDueAt < Infinity && queue.firstDueAt <= time;
  }

  #givesUp({ env }: Work): boolean {
    if (env.settings.follow || this.#hopelessFires < HOPELESS_FIRES_MAX) return false;
    const message =
      `WARNING: a wall timer of "${this.#name}" sets itself again and again, far behind the clock. So that this run ` +
      'ends, it and the later wall timers there stay in the state. In onTimer, set the next one from `now`.';
    env.notify({ kind: 'notice', message });
    return true;
  }

  /** Waits for every sender's end marker and all the chunks that it counts, and gives them in a fixed order. */
  async #gather(work: Work, step: number): Promise<Pick<End, 'watermark' | 'isWhole'> & { chunks: Chunk[] }> {
    let endsLeft = this.#wiring.senders[step]!.reduce((sum, id) => sum + work.context.tasksOf(id).length, 0);
    let expected = 0;
    let watermark = NO_PARTITIONS;
    let isWhole = false;
    const chunks: Chunk[] = [];
    await work.until(() => {
      for (const message of work.inbox.splice(0)) {
        assert(message.kind === 'chunk' || message.kind === 'end', "a keyed task got another's message");
        if (message.step !== step) work.inbox.push(message);
        else if (message.kind === 'chunk') chunks.push(message);
        else {
          endsLeft--;
          expected += message.chunks;
          isWhole ||= message.isWhole;
          watermark = leastWatermark(watermark, message.watermark);
        }
      }
      return endsLeft <= 0 && chunks.length >= expected;
    });
    assert(endsLeft === 0 && chunks.length === expected, 'more chunks or end markers came than were sent');
    return { chunks: chunks.sort((a, b) => a.sender - b.sender || a.index - b.index), watermark, isWhole };
  }
}

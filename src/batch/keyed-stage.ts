import type { OperatorTask } from '../contracts/operator.ts';
import { assert } from '../core/errors.ts';
import { hashText } from '../core/key.ts';
import { Changes } from './flow/changes.ts';
import { Flow } from './flow/flow.ts';
import { Figure } from './meter.ts';
import {
  leastWatermark,
  NO_PARTITIONS,
  NO_TIME,
  type Chunk,
  type Outcome,
  type Watermark,
} from './protocol.ts';
import type { Stage, Work } from './stage-bolt.ts';
import { Cells } from './state/cells.ts';
import { Scope, type TimerQueues } from './state/scope.ts';
import { dueAt, TimerQueue } from './state/timer-queue.ts';
import { StepRun } from './step-run.ts';
import type { Wiring } from './wiring.ts';

/** One task's share of one state. It runs the step that owns the state, then those that read it. */
export class KeyedStage implements Stage {
  readonly #wiring: Wiring;
  readonly #name: string;
  readonly #tasks = new Map<number, OperatorTask>();
  readonly #queues: TimerQueues = {};
  #cells!: Cells;
  #watermark = NO_TIME;

  constructor(wiring: Wiring, name: string) {
    this.#wiring = wiring;
    this.#name = name;
    wiring.plan.steps.forEach((step, index) => {
      if (step.name === name) this.#tasks.set(index, step.operator.create());
    });
  }

  async run(work: Work): Promise<void> {
    const { sequence, settled } = work.batch;
    if (sequence === 1) await this.#restore(work);
    const queues = Object.values(this.#queues);
    for (const part of [this.#cells, ...queues]) part.begin(sequence, settled);
    const changes = new Changes(work);
    let outcome: Outcome | undefined;
    for (const [step, task] of this.#tasks) {
      const own = await this.#runStep(work, changes, step, task, outcome === undefined);
      outcome ??= own;
    }
    const timers = queues.flatMap((queue) => queue.writes());
    await changes.report({ entries: this.#cells.takeWrites(), timers }, outcome!);
  }

  async #restore({ env, context, batch }: Work): Promise<void> {
    const name = this.#name;
    const { store, settings } = env;
    const { operator } = this.#wiring.plan.steps.find((step) => step.name === name)!;
    const clocks = operator.clocks ?? [];
    const tasks = context.tasksOf(context.componentId).length;
    const bytesMax = settings.cacheBytes / this.#wiring.states.length / tasks / (1 + clocks.length);
    const empty = await store.isEmpty(name);
    this.#cells = new Cells(store, name, operator, { bytesMax, empty, seed: hashText(batch.owner) });
    for (const clock of clocks) {
      const share = {
        name,
        clock,
        task: context.taskIndex,
        tasks,
        bytesMax,
        pageRows: settings.chunkRowsMax,
      };
      this.#queues[clock] = new TimerQueue(store, share);
    }
    this.#watermark = new Map(batch.progress.watermarks).get(name) ?? NO_TIME;
  }

  async #runStep(
    work: Work,
    changes: Changes,
    index: number,
    task: OperatorTask,
    owns: boolean,
  ): Promise<Outcome> {
    const { batch, env } = work;
    const step = this.#wiring.plan.steps[index]!;
    const { chunks, watermark } = await this.#gather(work, index);
    const flow = new Flow(this.#wiring, work, changes, index);
    const scope = new Scope(this.#cells, this.#queues, batch.nowMs, changes.setsAside);
    const run = new StepRun(step, task, this.#cells, scope, flow);
    scope.watermark = this.#watermark;
    const rows = chunks.reduce((sum, chunk) => sum + chunk.rows, 0);
    await run.apply(chunks);
    work.meter.add(Figure.rows, rows);
    if (owns) await run.retryTimers();
    flow.retryAtNodes();
    if (!owns || !this.#wiring.keepsWatermark(index)) {
      run.flushDeferred();
      await flow.end([{ nodes: step.nodes, watermark }]);
      return {};
    }

    const draining = batch.mode.kind === 'drain';
    const horizon = draining && batch.mode.drain?.name === step.name ? batch.mode.drain.horizon : undefined;
    scope.watermark = this.#watermark = Math.max(
      this.#watermark,
      typeof watermark === 'number' ? watermark : watermark.idleAt,
      horizon?.event ?? NO_TIME,
    );
    const firesMax = rows + Math.min(env.settings.firesMax, batch.rowsMax);
    const { event, wall } = this.#queues;
    let due = event ? await run.fire('event', event, this.#watermark, firesMax) : false;
    if (wall)
      due = (await run.fire('wall', wall, Math.max(batch.nowMs, horizon?.wall ?? NO_TIME), firesMax)) || due;
    run.flushDeferred();

    // Timers that are left may still emit. In a drain the next step waits until this one has fired everything.
    while (event?.needsPage) await event.loadPage();
    const earliest = event?.first ? dueAt(event.first) - 1 : Infinity;
    due ||= earliest < this.#watermark;
    await flow.end([
      { nodes: step.nodes, watermark: draining ? NO_TIME : Math.min(this.#watermark, earliest) },
    ]);
    const orNull = (time: number): number | null => (time === NO_TIME ? null : time);
    return {
      due,
      ...(this.#watermark > NO_TIME && { watermark: [step.name, this.#watermark] }),
      ...(horizon && { horizon: { event: orNull(scope.horizon.event), wall: orNull(scope.horizon.wall) } }),
    };
  }

  /** Waits for every sender's end marker and all the chunks that it counts, and gives them in a fixed order. */
  async #gather(work: Work, step: number): Promise<{ chunks: Chunk[]; watermark: Watermark }> {
    let endsLeft = this.#wiring.senders[step]!.reduce((sum, id) => sum + work.context.tasksOf(id).length, 0);
    let expected = 0;
    let watermark = NO_PARTITIONS;
    const chunks: Chunk[] = [];
    await work.until(() => {
      for (const message of work.inbox.splice(0)) {
        assert(message.kind !== 'report', 'a keyed task got a report');
        if (message.step !== step) work.inbox.push(message);
        else if (message.kind === 'chunk') chunks.push(message);
        else {
          endsLeft--;
          expected += message.chunks;
          watermark = leastWatermark(watermark, message.watermark);
        }
      }
      return endsLeft <= 0 && chunks.length >= expected;
    });
    assert(endsLeft === 0 && chunks.length === expected, 'more chunks or end markers came than were sent');
    return { chunks: chunks.sort((a, b) => a.sender - b.sender || a.index - b.index), watermark };
  }
}

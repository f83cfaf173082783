import type { Clock, Random } from '../base/clock.ts';
import { assert } from '../base/errors.ts';
import type { Spot } from '../base/spot.ts';
import type { Config } from '../core/config.ts';
import { IdSource } from '../core/ids.ts';
import { ACKER_COMPONENT, type Topology } from '../core/topology.ts';
import { AckerTask } from './acker-task.ts';
import { BoltTask } from './bolt-task.ts';
import { feedbackEdges, layoutOf, type TaskSpec } from './layout.ts';
import type { Message, Transport } from './messages.ts';
import type { TaskStats } from './metrics.ts';
import type { Checkpoints, Report, Runtime, TaskRef } from './runtime.ts';
import { Roots } from './roots.ts';
import { Scheduler } from './scheduler.ts';
import { SpoutTask } from './spout-task.ts';
import { CheckpointingBolt } from './stateful-bolt.ts';
import { Task } from './task.ts';

interface WorkerOptions {
  readonly topology: Topology;
  readonly config: Config;
  /** Which of the tasks of `layoutOf(topology, config)` run here. */
  readonly taskIds: readonly number[];
  readonly clock: Clock;
  /** Tuple ids are drawn from it, so a restarted worker must not repeat an earlier one's numbers. */
  readonly random: Random;
  readonly transport: Transport;
  /** Milliseconds from any origin that never run backwards. The default is the clock. */
  readonly stopwatch?: () => number;
  readonly checkpoints?: Checkpoints;
  /** Shows which task has the thread. */
  readonly spot?: Spot | undefined;
  /** A callback threw. The worker has ended by then; `stop()` still lets its components clean up. */
  onCrash(error: unknown, task?: TaskRef): void;
  onReport?(report: Report): void;
}

/** Runs some of a topology's tasks. It starts once; a restart is a new `Worker`. */
export class Worker {
  readonly #options: WorkerOptions;
  readonly #runtime: Runtime;
  readonly #byId: (Task | AckerTask | undefined)[];
  readonly #tasks: Task[];
  #dead = false;
  #crashed = false;
  #stopping: Promise<void> | undefined;

  constructor(options: WorkerOptions) {
    const { topology, config, taskIds, clock, random, transport, checkpoints } = options;
    const layout = layoutOf(topology, config);
    const ackers = [...layout.tasksOf(ACKER_COMPONENT)];
    const ids = new IdSource(random);
    this.#options = options;
    this.#runtime = {
      topology,
      config,
      layout,
      feedback: feedbackEdges(topology),
      ackers,
      ids,
      roots: new Roots(ids.next()),
      clock,
      random,
      checkpoints,
      scheduler: new Scheduler(
        clock,
        options.stopwatch ?? (() => clock.now()),
        () => transport.flush?.(),
        options.spot,
      ),
      isLocal: (taskId) => this.#byId[taskId] !== undefined,
      send: (message) => {
        if (this.#dead) return;
        const task = this.#byId[message.to];
        if (task) task.receive(message);
        else transport.send(message);
      },
      tellAcker: (kind, from, rootHigh, rootLow, xorHigh, xorLow) => {
        if (this.#dead) return;
        const to = ackers[ackers.length === 1 ? 0 : (rootHigh >>> 1) % ackers.length]!;
        const acker = this.#byId[to] as AckerTask | undefined;
        if (acker === undefined) transport.send({ kind, to, from, rootHigh, rootLow, xorHigh, xorLow });
        // The spout's own record stands for an `init`.
        else if (kind !== 'init') acker.handle(kind, from, rootHigh, rootLow, xorHigh, xorLow);
      },
      report: (report) => options.onReport?.(report),
      crash: (error, task) => this.crash(error, task),
      crashed: () => this.#crashed,
    };
    this.#byId = new Array<undefined>(layout.tasks.length + 1).fill(undefined);
    for (const taskId of taskIds) {
      const spec = layout.tasks[taskId - 1];
      assert(spec, `the topology has no task ${taskId}`);
      this.#byId[taskId] = createTask(this.#runtime, spec);
    }
    this.#tasks = this.#byId.filter((task) => task instanceof Task);
  }

  /** Opens every task. Messages received earlier wait for it. */
  start(): void {
    for (const task of this.#tasks) task.start();
  }

  receive(message: Message): void {
    if (!this.#dead) this.#byId[message.to]?.receive(message);
  }

  /** An inactive spout is not asked for tuples, but still hears of its acks and fails. */
  setActive(active: boolean): void {
    for (const task of this.#tasks) if (task instanceof SpoutTask) task.setActive(active);
  }

  /** While congested, no task is given a tuple or asked for one. It is the transport's own back-pressure. */
  setCongested(congested: boolean): void {
    for (const task of this.#tasks) task.setCongested(congested);
  }

  /** Spares the spouts the wait for a timeout, when their trees are known to be lost. */
  failOpenTrees(): void {
    for (const task of this.#tasks) if (task instanceof SpoutTask) task.failOpenTrees();
  }

  /** Whether every spout has been told of the last `setActive`. */
  get activationDone(): boolean {
    return this.#tasks.every((task) => !(task instanceof SpoutTask) || task.activationDone);
  }

  stats(): TaskStats[] {
    return this.#tasks.map((task) => task.stats());
  }

  /** Delivers no more tuples, and awaits every `close` and `cleanup`. Rejects with the first that threw. */
  stop(): Promise<void> {
    return (this.#stopping ??= this.#stop());
  }

  /** Dead at once: no callback is called again, and nothing more is sent. */
  halt(): void {
    this.#dead = true;
    this.#runtime.scheduler.stop();
  }

  async #stop(): Promise<void> {
    if (this.#dead && !this.#crashed) return;
    this.#runtime.scheduler.stop();
    // A callback may have asked for this stop, and must return first.
    await Promise.resolve();
    const results = await Promise.allSettled(this.#tasks.map((task) => task.stop(this.#crashed)));
    this.halt();
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  /** Ends the worker as a throw in a callback does. */
  crash(error: unknown, task?: TaskRef): void {
    if (this.#dead) return;
    this.#crashed = true;
    // Once stopping, a rejection is most likely a wait that the task's signal cut short.
    if (this.#stopping) return;
    this.halt();
    this.#options.onCrash(error, task && { componentId: task.componentId, taskId: task.taskId });
  }
}

function createTask(runtime: Runtime, spec: TaskSpec): Task | AckerTask {
  const { component } = spec;
  switch (component?.kind) {
    case undefined:
      return new AckerTask(runtime, spec.taskId);
    case 'spout':
      return new SpoutTask(runtime, spec, component.create);
    case 'bolt':
      return new BoltTask(runtime, spec, component.create);
    case 'statefulBolt':
      return new BoltTask(runtime, spec, () => new CheckpointingBolt(runtime, component.create()));
  }
}

import { preview, refuse, toPortable } from '../base/errors.ts';
import { offerNearest } from '../base/nearest.ts';
import type { Config } from '../core/config.ts';
import { createChooser, type Chooser } from '../core/groupings.ts';
import { formatId } from '../core/ids.ts';
import type { ComponentSpec, StreamSpec, TaskContext, Values } from '../core/topology.ts';
import { Credits, windowOf } from './back-pressure.ts';
import { configOf, type TaskSpec } from './layout.ts';
import type { Message } from './messages.ts';
import { createCounters, Spell, type Counters, type TaskStats } from './metrics.ts';
import type { Runtime } from './runtime.ts';
import type { Runnable } from './scheduler.ts';
import type { TracedTree, TraceEvent } from './trace.ts';

/** How long a stop waits for a callback under way, before it calls `close` or `cleanup` regardless. */
const STOP_GRACE_MS = 1000;
const ERRORS_PER_SECOND_MAX = 100;

interface Route extends StreamSpec {
  readonly choosers: Chooser[];
}

/** What spout and bolt tasks share: the context, routing, back-pressure and observation. */
export abstract class Task implements Runnable {
  queued = false;
  readonly taskId: number;
  readonly componentId: string;
  protected readonly runtime: Runtime;
  protected readonly config: Config;
  protected readonly context: TaskContext;
  protected readonly counters: Counters = createCounters();
  protected readonly credits: Credits;
  protected readonly debugging: boolean;
  /** Async callbacks under way, other than `nextTuple`. */
  protected running = 0;
  readonly #component: ComponentSpec;
  readonly #routes = new Map<string, Route>();
  readonly #metrics = new Map<string, () => number>();
  readonly #held = new Spell();
  readonly #stopping = new AbortController();
  #onRest: (() => void) | undefined;
  #errors = { second: 0, count: 0 };

  constructor(runtime: Runtime, { taskId, taskIndex, componentId, component }: TaskSpec) {
    this.runtime = runtime;
    this.taskId = taskId;
    this.componentId = componentId;
    this.#component = component!;
    this.config = configOf(this.#component, runtime.config);
    this.debugging = this.config['topology.debug'];
    this.credits = new Credits(runtime, taskId);
    const stopping = this.#stopping;
    this.context = Object.freeze({
      taskId,
      taskIndex,
      componentId,
      config: this.config,
      clock: runtime.clock,
      // Made on first use, as few tasks ask for it and it is slow to make.
      get signal() {
        return stopping.signal;
      },
      tasksOf: runtime.layout.tasksOf,
      componentOf: runtime.layout.componentOf,
      registerMetric: (name: string, read: () => number) => {
        if (typeof read !== 'function' || this.#metrics.has(name)) {
          refuse(
            'BAD_METRIC',
            `"${componentId}" cannot register the metric ${preview(name)}. Give a new name, and a function that returns a number.`,
          );
        }
        this.#metrics.set(name, read);
      },
    });
  }

  abstract receive(message: Message): void;
  abstract step(): boolean;
  abstract get backlog(): number;
  protected abstract open(): unknown;
  protected abstract close(crashed: boolean): unknown;

  protected capacity(): number {
    return 0;
  }

  start(): void {
    const opening = async (): Promise<void> => {
      this.#connect();
      await this.open();
    };
    // Counted from before the call, so that nothing is delivered to a task that is still opening.
    this.await(Promise.resolve().then(() => (this.runtime.scheduler.stopped ? undefined : opening())));
  }

  async stop(crashed: boolean): Promise<void> {
    this.#stopping.abort();
    if (this.running > 0) {
      await new Promise<void>((resolve) => {
        const cancel = this.runtime.clock.setTimer(STOP_GRACE_MS, resolve);
        this.#onRest = () => resolve(cancel());
      });
    }
    await this.close(crashed);
  }

  setCongested(congested: boolean): void {
    this.credits.setCongested(congested);
    this.runtime.scheduler.wake(this);
  }

  stats(): TaskStats {
    const metrics = [...this.#metrics].map(([name, read]) => {
      try {
        return [name, Number(read())] as const;
      } catch (error) {
        this.reportError(error);
        // Left out, it would count as 0 in the sum over the tasks.
        return [name, NaN] as const;
      }
    });
    const { taskId, componentId, backlog } = this;
    const capacity = this.capacity();
    return {
      ...this.counters,
      taskId,
      componentId,
      backlog,
      capacity,
      heldMs: this.#held.read(this.runtime.scheduler.elapsedMs()),
      sent: this.credits.sentByComponent(),
      metrics: Object.fromEntries(metrics),
    };
  }

  /** Notes whether back-pressure holds the task, and gives that back. */
  protected hold(held: boolean): boolean {
    if (held !== this.#held.on) this.#held.toggle(this.runtime.scheduler.lastMs);
    return held;
  }

  protected await(promise: PromiseLike<unknown>, then?: () => void): void {
    this.running++;
    const finish = (): void => {
      if (--this.running === 0) this.#onRest?.();
      this.runtime.scheduler.wake(this);
    };
    promise.then(
      () => {
        then?.();
        finish();
      },
      (error) => {
        this.runtime.crash(error, this);
        finish();
      },
    );
  }

  /** Checks an emit, and returns its receivers. */
  protected route(values: Values, stream: string, task: number | undefined): readonly number[] {
    const route = this.#routes.get(stream);
    if (!route)
      this.#refuse(stream, `it is not among its outputs. ${offerNearest(stream, this.#routes.keys())}`);
    if (typeof values !== 'object' || values === null) {
      this.#refuse(stream, `${preview(values)} is not an object with the fields ${preview(route.fields)}.`);
    }
    for (const field of route.fields) {
      if (values[field] === undefined && !(field in values)) {
        this.#refuse(stream, `${preview(values)} lacks the declared field "${field}".`);
      }
    }
    if (route.direct) {
      if (typeof task !== 'number' || this.runtime.layout.componentOf(task) === undefined) {
        this.#refuse(
          stream,
          `it is direct, and ${preview(task)} is no task. Pass { task }, from context.tasksOf.`,
        );
      }
    } else if (task !== undefined) {
      this.#refuse(stream, 'a task was named, but it is not direct. Declare it as { fields, direct: true }.');
    }
    const { choosers } = route;
    const targets = choosers.length === 1 ? choosers[0]!(values, task) : chooseAll(choosers, values, task);
    this.counters.emitted++;
    if (this.debugging) this.debug(`emit ${preview(values)} on ${stream} to [${targets.join(', ')}]`);
    return targets;
  }

  protected sendTuple(
    to: number,
    stream: string,
    values: Values,
    edges: readonly number[] | undefined,
    trees: readonly TracedTree[] | undefined,
    anchors?: readonly string[],
  ): void {
    const { runtime } = this;
    const trace = trees && {
      tupleId: formatId(runtime.ids.next(), runtime.ids.next()),
      trees,
    };
    if (trace) {
      const target = { toTask: to, toComponent: runtime.layout.componentOf(to) };
      const { tupleId } = trace;
      this.trace('emit', trees, {
        tupleId,
        stream,
        values: preview(values),
        anchors: anchors ?? [],
        ...target,
      });
    }
    const sequence = this.credits.take(to);
    runtime.send({ kind: 'tuple', to, from: this.taskId, stream, values, edges, sequence, trace });
  }

  protected reportError(error: unknown): void {
    const timeMs = this.runtime.clock.now();
    const second = Math.floor(timeMs / 1000);
    if (second !== this.#errors.second) this.#errors = { second, count: 0 };
    if (++this.#errors.count > ERRORS_PER_SECOND_MAX) return;
    const { componentId, taskId } = this;
    this.runtime.report({ kind: 'error', componentId, taskId, timeMs, error: toPortable(error) });
  }

  protected debug(text: string): void {
    this.runtime.report({ kind: 'debug', componentId: this.componentId, taskId: this.taskId, text });
  }

  protected trace(
    event: TraceEvent['event'],
    trees: readonly TracedTree[],
    details?: Partial<TraceEvent>,
  ): void {
    const where = { timeMs: this.runtime.clock.now(), componentId: this.componentId, taskId: this.taskId };
    for (const tree of trees)
      this.runtime.report({ kind: 'trace', trace: { event, ...tree, ...where, ...details } });
  }

  #refuse(stream: string, problem: string): never {
    refuse('BAD_EMIT', `"${this.componentId}" cannot emit on stream "${stream}": ${problem}`);
  }

  #connect(): void {
    const { runtime, context } = this;
    for (const [stream, spec] of this.#component.streams) this.#routes.set(stream, { ...spec, choosers: [] });
    for (const subscriber of runtime.topology.components) {
      for (const { component, stream, grouping } of subscriber.inputs) {
        if (component !== this.componentId) continue;
        const targets = runtime.layout.tasksOf(subscriber.id);
        const closesCycle = runtime.feedback.get(component)!.has(subscriber.id);
        const window = closesCycle ? Infinity : windowOf(runtime, subscriber.id);
        for (const target of targets) this.credits.connect(target, window);
        const sender = { context, random: runtime.random, isLocal: runtime.isLocal };
        this.#routes.get(stream)!.choosers.push(createChooser(grouping, targets, sender));
      }
    }
  }
}

function chooseAll(choosers: readonly Chooser[], values: Values, task: number | undefined): number[] {
  const targets: number[] = [];
  for (const choose of choosers) {
    const chosen = choose(values, task);
    for (let i = 0; i < chosen.length; i++) targets.push(chosen[i]!);
  }
  return targets;
}

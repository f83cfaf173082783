import { LeisterError, preview, refuse } from '../base/errors.ts';
import { isPromise } from '../base/promise.ts';
import { Queue } from '../base/queue.ts';
import { checkEmitOptions } from '../core/check.ts';
import { DEFAULT_STREAM, SYSTEM_COMPONENT, TICK_STREAM } from '../core/topology.ts';
import type { Bolt, BoltCollector, BoltEmitOptions, Tuple, Values } from '../core/topology.ts';
import { windowOf, type Credits } from './back-pressure.ts';
import type { TaskSpec } from './layout.ts';
import type { Message, TupleMessage } from './messages.ts';
import { Capacity, record, type TaskStats } from './metrics.ts';
import type { Runtime } from './runtime.ts';
import { Task } from './task.ts';
import type { TracedTree, TupleTrace } from './trace.ts';

const SYSTEM_TASK = -1;
const NO_ANCHORS: readonly Tuple[] = [];

/** A tuple as a bolt holds it, with what its ack will need. */
class Delivery implements Tuple {
  readonly values: Values;
  readonly stream: string;
  readonly sourceComponent: string;
  readonly sourceTask: number;
  readonly traceId: string | undefined;
  readonly edges: readonly number[] | undefined;
  readonly trace: TupleTrace | undefined;
  /** The XOR of the edges to the tuples anchored on this one. */
  childrenHigh = 0;
  childrenLow = 0;
  outcome: 'ack' | 'fail' | undefined = undefined;

  constructor({ values, stream, from, edges, trace }: TupleMessage, sourceComponent: string) {
    this.values = values;
    this.stream = stream;
    this.sourceComponent = sourceComponent;
    this.sourceTask = from;
    this.traceId = trace?.trees[0]?.traceId;
    this.edges = edges;
    this.trace = trace;
  }
}

const CREDITS = new WeakMap<BoltCollector, Credits>();

/** Whether the bolt's task is out of credit. A bolt that emits from work of its own should then wait. */
export function isBlocked(collector: BoltCollector): boolean {
  return CREDITS.get(collector)?.blocked ?? false;
}

export class BoltTask extends Task {
  readonly #create: () => Bolt;
  readonly #inbox = new Queue<TupleMessage>();
  readonly #window: number;
  readonly #concurrency: number;
  readonly #capacity: Capacity;
  #bolt: Bolt | undefined;
  #prepared = false;
  #tickQueued = false;
  #unanswered = 0;
  readonly #collector: BoltCollector = {
    emit: (values, options) => this.#emit(values, options),
    ack: (tuple) => this.#answer(this.#delivery(tuple, 'ack'), 'ack'),
    fail: (tuple) => this.#answer(this.#delivery(tuple, 'fail'), 'fail'),
    resetTimeout: (tuple) => this.#tellAckers('reset', this.#delivery(tuple, 'reset the timeout of')),
    reportError: (error) => this.reportError(error),
  };

  constructor(runtime: Runtime, spec: TaskSpec, create: () => Bolt) {
    super(runtime, spec);
    this.#create = create;
    CREDITS.set(this.#collector, this.credits);
    this.#window = windowOf(runtime, spec.componentId);
    this.#concurrency = this.config['topology.bolt.concurrency'];
    this.#capacity = new Capacity(runtime.scheduler.elapsedMs());
  }

  get backlog(): number {
    return this.#inbox.length + this.running;
  }

  receive(message: Message): void {
    if (message.kind === 'tuple') this.#inbox.push(message);
    else if (message.kind === 'credit') this.credits.grant(message);
    else if (message.kind === 'probe' && this.#inbox.length < this.#window) this.#credit(message);
    this.runtime.scheduler.wake(this);
  }

  step(): boolean {
    const { scheduler, layout } = this.runtime;
    if (this.hold(this.credits.blocked) || !this.#prepared || this.running >= this.#concurrency) return false;
    const message = scheduler.stopped ? undefined : this.#inbox.shift();
    if (!message) return false;
    const isTick = message.from === SYSTEM_TASK;
    if (isTick) this.#tickQueued = false;
    else if (message.sequence % (this.#window >> 1) === 0) this.#credit(message);
    const tuple = new Delivery(message, isTick ? SYSTEM_COMPONENT : layout.componentOf(message.from)!);
    if (tuple.edges) this.#unanswered++;
    if (tuple.trace || this.debugging) this.#observe('execute', tuple);
    const startedMs = scheduler.lastMs;
    try {
      const result = this.#bolt!.execute(tuple, this.#collector);
      if (isPromise(result)) {
        scheduler.elapsedMs();
        this.await(result, () => this.#executed(startedMs));
      } else this.#executed(startedMs);
    } catch (error) {
      this.runtime.crash(error, this);
    }
    return true;
  }

  override stats(): TaskStats {
    return { ...super.stats(), unanswered: this.#unanswered };
  }

  protected async open(): Promise<void> {
    this.#bolt = this.#create();
    await this.#bolt.prepare?.(this.context, this.#collector);
    this.#prepared = true;
    const tickSecs = this.config['topology.tick.tuple.freq.secs'];
    if (tickSecs !== null) this.#tickEvery(tickSecs);
  }

  protected close(): unknown {
    return this.#bolt?.cleanup?.();
  }

  protected override capacity(): number {
    return (
      this.#capacity.read(this.runtime.scheduler.elapsedMs(), this.counters.latency.sumMs) / this.#concurrency
    );
  }

  #executed(startedMs: number): void {
    const nowMs = this.runtime.scheduler.elapsedMs();
    this.counters.executed++;
    record(this.counters.latency, nowMs - startedMs);
    this.#capacity.observe(nowMs, this.counters.latency.sumMs);
  }

  #credit({ from, sequence }: { from: number; sequence: number }): void {
    this.runtime.send({ kind: 'credit', to: from, from: this.taskId, sequence });
  }

  #tickEvery(secs: number): void {
    this.runtime.scheduler.setTimer(secs * 1000, () => {
      this.#tickEvery(secs);
      if (this.#tickQueued) return;
      this.#tickQueued = true;
      const tick = { stream: TICK_STREAM, values: { rate_secs: secs }, edges: undefined, sequence: 0 };
      this.receive({ kind: 'tuple', to: this.taskId, from: SYSTEM_TASK, ...tick, trace: undefined });
    });
  }

  #delivery(tuple: unknown, verb: string): Delivery {
    if (tuple instanceof Delivery) return tuple;
    refuse(
      'BAD_TUPLE',
      `"${this.componentId}" cannot ${verb} ${preview(tuple, 80)}. Pass the tuple itself, as execute received it.`,
    );
  }

  #emit(values: Values, options: BoltEmitOptions | undefined): readonly number[] {
    checkEmitOptions(this.componentId, options, 'anchors');
    const anchors = (options?.anchors ?? NO_ANCHORS) as readonly Delivery[];
    if (!Array.isArray(anchors as unknown))
      refuse('BAD_EMIT', `"${this.componentId}" must give anchors as a list: { anchors: [tuple] }.`);
    let trees: TracedTree[] | undefined;
    for (const anchor of anchors) {
      if (this.#delivery(anchor, 'anchor to').outcome === 'ack' && anchor.edges) this.#refuseAcked(anchor);
      if (!anchor.trace) continue;
      for (const tree of anchor.trace.trees) {
        if (!(trees ??= []).some(({ root }) => root === tree.root)) trees.push(tree);
      }
    }
    const stream = options?.stream ?? DEFAULT_STREAM;
    const targets = this.route(values, stream, options?.task);
    const anchorIds = trees && anchors.flatMap(({ trace }) => trace?.tupleId ?? []);
    for (let i = 0; i < targets.length; i++) {
      const edges = anchors.length === 1 ? this.#link(anchors[0]!) : this.#linkAll(anchors);
      this.sendTuple(targets[i]!, stream, values, edges, trees, anchorIds);
    }
    return targets;
  }

  /** The ack has left without this child's edge, so the tree could complete without it. */
  #refuseAcked(anchor: Delivery): void {
    const problem = `"${this.componentId}" anchored to a tuple that it had already acked. Emit first, then ack.`;
    this.reportError(new LeisterError('BAD_EMIT', problem));
    this.#tellAckers('fail', anchor);
  }

  /** Draws an edge from the anchor to a new child, and returns the child's place in the anchor's trees. */
  #link(anchor: Delivery): number[] | undefined {
    if (!anchor.edges) return undefined;
    const high = this.runtime.ids.next();
    const low = this.runtime.ids.next();
    anchor.childrenHigh ^= high;
    anchor.childrenLow ^= low;
    if (anchor.edges.length === 4) return [anchor.edges[0]!, anchor.edges[1]!, high, low];
    const edges = anchor.edges.slice();
    for (let at = 0; at < edges.length; at += 4) {
      edges[at + 2] = high;
      edges[at + 3] = low;
    }
    return edges;
  }

  /** Edges into the same tree are folded, so that a tuple holds each root once. */
  #linkAll(anchors: readonly Delivery[]): number[] | undefined {
    if (anchors.length === 0) return undefined;
    const edges: number[] = [];
    const places = new Map<number, number>();
    for (const anchor of anchors) {
      const more = this.#link(anchor) ?? [];
      for (let from = 0; from < more.length; from += 4) {
        const at = places.get(more[from]!);
        if (at !== undefined && edges[at + 1] === more[from + 1]) {
          edges[at + 2]! ^= more[from + 2]!;
          edges[at + 3]! ^= more[from + 3]!;
        } else places.set(more[from]!, edges.push(...more.slice(from, from + 4)) - 4);
      }
    }
    return edges.length > 0 ? edges : undefined;
  }

  #answer(tuple: Delivery, outcome: 'ack' | 'fail'): void {
    if (tuple.outcome) return;
    tuple.outcome = outcome;
    if (tuple.edges) this.#unanswered--;
    if (outcome === 'ack') this.counters.acked++;
    else this.counters.failed++;
    if (tuple.trace || this.debugging) this.#observe(outcome, tuple);
    this.#tellAckers(outcome, tuple);
  }

  #tellAckers(kind: 'ack' | 'fail' | 'reset', { edges, childrenHigh, childrenLow }: Delivery): void {
    if (!edges) return;
    for (let at = 0; at < edges.length; at += 4) {
      const high = edges[at + 2]! ^ childrenHigh;
      const low = edges[at + 3]! ^ childrenLow;
      this.runtime.tellAcker(kind, this.taskId, edges[at]!, edges[at + 1]!, high, low);
    }
  }

  #observe(event: 'execute' | 'ack' | 'fail', { trace, values, stream, sourceComponent }: Delivery): void {
    if (trace) this.trace(event, trace.trees, { tupleId: trace.tupleId });
    if (this.debugging) this.debug(`${event} ${preview(values)} from ${sourceComponent} on ${stream}`);
  }
}

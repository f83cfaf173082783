import { isPromise } from '../base/promise.ts';
import { Queue } from '../base/queue.ts';
import type { Verdict } from '../core/acker.ts';
import { checkEmitOptions } from '../core/check.ts';
import { messageTimeoutMs } from '../core/config.ts';
import { describeMessageId, formatId } from '../core/ids.ts';
import { DEFAULT_STREAM, type Spout, type SpoutEmitOptions, type Values } from '../core/topology.ts';
import type { TaskSpec } from './layout.ts';
import type { Message, TreeMessage } from './messages.ts';
import { record } from './metrics.ts';
import { OpenTrees } from './open-trees.ts';
import type { Runtime } from './runtime.ts';
import { Task } from './task.ts';
import type { TracedTree } from './trace.ts';
import type { Tree } from './tree.ts';

export class SpoutTask extends Task {
  readonly #create: () => Spout;
  readonly #timeoutMs: number;
  readonly #pendingMax: number;
  readonly #traceRate: number;
  /** In the order of their deadlines. */
  readonly #pending: OpenTrees;
  readonly #finished = new Queue<Tree>();
  #spout: Spout | undefined;
  #wanted = true;
  #active = false;
  #asking = false;
  #emittedBefore = 0;
  #waitMs = 0;
  #cancelWait: (() => void) | undefined;
  #watching = false;

  constructor(runtime: Runtime, spec: TaskSpec, create: () => Spout) {
    super(runtime, spec);
    this.#create = create;
    this.#timeoutMs = messageTimeoutMs(this.config);
    this.#pendingMax = this.config['topology.max.spout.pending'] ?? Infinity;
    this.#traceRate = this.config['topology.trace.sample.rate'];
    this.#pending = new OpenTrees(runtime.roots, (tree, verdict) =>
      verdict === 'renewed' ? this.#renew(tree) : this.#finish(tree, verdict),
    );
  }

  get backlog(): number {
    return this.#pending.size + this.#finished.length;
  }

  /** Whether the spout has heard of the last `setActive`, and finished every callback. */
  get activationDone(): boolean {
    return this.#active === this.#wanted && this.running === 0;
  }

  setActive(active: boolean): void {
    this.#wanted = active;
    this.runtime.scheduler.wake(this);
  }

  failOpenTrees(): void {
    while (this.#pending.oldest) this.#finish(this.#pending.oldest, 'failed');
  }

  receive(message: Message): void {
    if (message.kind === 'credit') this.credits.grant(message);
    else {
      const { kind, rootHigh, rootLow } = message as TreeMessage;
      const tree = this.runtime.roots.get(rootHigh, rootLow);
      tree?.onVerdict(tree, kind as Verdict);
    }
    this.runtime.scheduler.wake(this);
  }

  step(): boolean {
    const spout = this.#spout;
    if (!spout || this.running > 0 || this.runtime.scheduler.stopped) return false;
    try {
      let result: unknown;
      const tree = this.#finished.shift();
      if (tree) result = this.#tell(spout, tree);
      else if (this.#active !== this.#wanted) {
        this.#active = this.#wanted;
        result = this.#active ? spout.activate?.() : spout.deactivate?.();
      } else if (this.#mayAsk()) this.#ask(spout);
      else return false;
      if (isPromise(result)) this.await(result);
    } catch (error) {
      this.runtime.crash(error, this);
    }
    return true;
  }

  protected open(): unknown {
    this.#spout = this.#create();
    return this.#spout.open?.(this.context, {
      emit: (values, options) => this.#emit(values, options),
      reportError: (error) => this.reportError(error),
    });
  }

  protected async close(crashed: boolean): Promise<void> {
    const spout = this.#spout;
    try {
      // The next instance knows nothing of these trees, so this is the spout's one chance to hear of them.
      if (crashed) this.failOpenTrees();
      for (let left = this.#finished.length; left > 0; left--) {
        const { isAcked, messageId } = this.#finished.shift()!;
        await (isAcked ? spout?.ack?.(messageId) : spout?.fail?.(messageId));
      }
    } finally {
      await spout?.close?.();
    }
  }

  #tell(spout: Spout, tree: Tree): unknown {
    const { messageId, isAcked } = tree;
    if (isAcked) record(this.counters.latency, this.runtime.scheduler.lastMs - tree.startedMs);
    this.#pending.recycle(tree);
    // The spout may have something to send now, such as a replay.
    this.#cancelWait?.();
    this.#cancelWait = undefined;
    return isAcked ? spout.ack?.(messageId) : spout.fail?.(messageId);
  }

  #mayAsk(): boolean {
    const held = this.hold(this.#active && (this.credits.blocked || this.#pending.size >= this.#pendingMax));
    return !held && this.#active && !this.#asking && !this.#cancelWait;
  }

  #ask(spout: Spout): void {
    const { scheduler } = this.runtime;
    const askedMs = scheduler.lastMs;
    const result = spout.nextTuple();
    if (!isPromise(result)) return this.#afterAsking(askedMs);
    this.#asking = true;
    result.then(
      () => {
        this.#asking = false;
        this.#afterAsking(askedMs);
        scheduler.wake(this);
      },
      (error) => this.runtime.crash(error, this),
    );
  }

  /** A spout with nothing to say is asked less and less often. Time that it spent waiting counts. */
  #afterAsking(askedMs: number): void {
    const { scheduler } = this.runtime;
    const idle = this.counters.emitted === this.#emittedBefore;
    // A tracked emit has just read the stopwatch, which costs as much as the rest of its tracking.
    const spentMs =
      (idle || scheduler.lastMs === askedMs ? scheduler.elapsedMs() : scheduler.lastMs) - askedMs;
    this.#emittedBefore = this.counters.emitted;
    this.#waitMs = idle ? Math.min(this.#waitMs * 2 || 1, this.config['topology.spout.wait.max.ms']) : 0;
    if (this.#waitMs <= spentMs) return;
    this.#cancelWait = scheduler.setTimer(this.#waitMs - spentMs, () => {
      this.#cancelWait = undefined;
      scheduler.wake(this);
    });
  }

  #emit(values: Values, options: SpoutEmitOptions | undefined): readonly number[] {
    const { runtime } = this;
    checkEmitOptions(this.componentId, options, 'messageId', 'traceId');
    const stream = options?.stream ?? DEFAULT_STREAM;
    const targets = this.route(values, stream, options?.task);
    const messageId = options?.messageId ?? undefined;
    const tracked = messageId !== undefined && runtime.ackers.length > 0 && targets.length > 0;
    const rootHigh = runtime.ids.next();
    const rootLow = runtime.roots.nextLow();
    const traced = this.#beginTrace(options?.traceId, messageId, rootHigh, rootLow);
    let xorHigh = 0;
    let xorLow = 0;
    for (let i = 0; i < targets.length; i++) {
      let edges: number[] | undefined;
      if (tracked) {
        edges = [rootHigh, rootLow, runtime.ids.next(), runtime.ids.next()];
        xorHigh ^= edges[2]!;
        xorLow ^= edges[3]!;
      }
      this.sendTuple(targets[i]!, stream, values, edges, traced);
    }
    if (messageId === undefined) return targets;
    const startedMs = runtime.scheduler.elapsedMs();
    const tree = this.#pending.blank();
    tree.rootHigh = rootHigh;
    tree.rootLow = rootLow;
    tree.xorHigh = xorHigh;
    tree.xorLow = xorLow;
    tree.messageId = messageId;
    tree.traced = traced;
    tree.startedMs = startedMs;
    tree.deadlineMs = startedMs + this.#timeoutMs;
    this.#pending.add(tree);
    if (tracked) {
      if (!this.#watching) this.#watch(this.#timeoutMs);
      runtime.tellAcker('init', this.taskId, rootHigh, rootLow, xorHigh, xorLow);
    } else this.#finish(tree, 'acked');
    return targets;
  }

  #beginTrace(
    given: string | undefined,
    messageId: unknown,
    high: number,
    low: number,
  ): TracedTree[] | undefined {
    if (given === undefined && !(this.#traceRate > 0 && this.runtime.random() < this.#traceRate))
      return undefined;
    const root = formatId(high, low);
    const text = messageId === undefined ? undefined : describeMessageId(messageId);
    const traced = [{ traceId: String(given ?? text ?? root), root }];
    this.trace('start', traced, { messageId: text });
    return traced;
  }

  #renew(tree: Tree): void {
    tree.deadlineMs = this.runtime.scheduler.elapsedMs() + this.#timeoutMs;
    this.#pending.delete(tree);
    this.#pending.add(tree);
  }

  #finish(tree: Tree, outcome: 'acked' | 'failed' | 'timeout'): void {
    const { counters } = this;
    this.#pending.delete(tree);
    tree.isAcked = outcome === 'acked';
    this.#finished.push(tree);
    if (outcome === 'acked') counters.acked++;
    else counters.failed++;
    if (outcome === 'timeout') counters.timedOut++;
    if (tree.traced) this.trace(outcome, tree.traced);
    if (this.debugging) this.debug(`${outcome} message ${describeMessageId(tree.messageId)}`);
    this.runtime.scheduler.wake(this);
  }

  /** One timer serves all trees: it is set for the oldest. */
  #watch(delayMs: number): void {
    this.#watching = true;
    this.runtime.scheduler.setTimer(Math.ceil(delayMs), () => {
      this.#watching = false;
      const nowMs = this.runtime.scheduler.elapsedMs();
      for (let tree = this.#pending.oldest; tree; tree = this.#pending.oldest) {
        if (tree.deadlineMs > nowMs) return this.#watch(tree.deadlineMs - nowMs);
        this.#finish(tree, 'timeout');
      }
    });
  }
}

import type { Spout, SpoutCollector, TaskContext } from '../../core/topology.ts';
import { OUTPUTS, type BatchEnv, type Tracked } from '../protocol.ts';
import type { Wiring } from '../wiring.ts';
import { coordinate } from './coordinate.ts';
import type { Tracker } from './coordinator.ts';

/** Gives the coordinator the acker: each message is a tracked tuple, and its verdict comes back as a promise. */
export class CoordinatorSpout implements Spout, Tracker {
  readonly outputs: typeof OUTPUTS = OUTPUTS;
  readonly #wiring: Wiring;
  readonly #env: BatchEnv;
  readonly #closed = new AbortController();
  readonly #verdicts = new Map<unknown, (acked: boolean) => void>();
  #context!: TaskContext;
  #collector!: SpoutCollector;
  #nextId = 0;
  #started = false;
  #pause = new AbortController();
  #onActivate: (() => void) | undefined;

  constructor(wiring: Wiring, env: BatchEnv) {
    this.#wiring = wiring;
    this.#env = env;
  }

  open(context: TaskContext, collector: SpoutCollector): void {
    this.#context = context;
    this.#collector = collector;
  }

  /** The coordinator emits when it is ready, so there is nothing to poll: the promise stays pending. */
  nextTuple(): Promise<void> {
    if (!this.#started) void coordinate(this.#wiring, this.#env, this.#context, this, this.#closed.signal);
    this.#started = true;
    return new Promise(() => {});
  }

  activate(): void {
    if (this.#pause.signal.aborted) this.#pause = new AbortController();
    this.#onActivate?.();
  }

  deactivate(): void {
    this.#pause.abort();
  }

  get pause(): AbortSignal {
    return this.#pause.signal;
  }

  onActivate(callback: () => void): void {
    this.#onActivate = callback;
  }

  track(messages: readonly (readonly [task: number, message: Tracked])[]): Promise<boolean> {
    if (this.#closed.signal.aborted) return Promise.resolve(false);
    return new Promise((resolve) => {
      let left = messages.length;
      for (const [task, message] of messages) {
        const messageId = this.#nextId++;
        this.#verdicts.set(messageId, (acked) => {
          if (!acked || --left === 0) resolve(acked);
        });
        this.#collector.emit({ message }, { messageId, task });
      }
    });
  }

  ack(messageId: unknown): void {
    this.#answer(messageId, true);
  }

  fail(messageId: unknown): void {
    this.#answer(messageId, false);
  }

  close(): void {
    this.#closed.abort();
    for (const messageId of this.#verdicts.keys()) this.#answer(messageId, false);
  }

  #answer(messageId: unknown, acked: boolean): void {
    this.#verdicts.get(messageId)?.(acked);
    this.#verdicts.delete(messageId);
  }
}

import { decode, encode } from '../base/codec.ts';
import { refuse } from '../base/errors.ts';
import { encodeKey } from '../base/key.ts';
import { isPromise } from '../base/promise.ts';
import type {
  Bolt,
  BoltCollector,
  KeyValueState,
  StatefulBolt,
  TaskContext,
  Tuple,
} from '../core/topology.ts';
import type { Runtime, StateChange } from './runtime.ts';

/** Values are kept encoded, so what a bolt reads is what it would read after a restart. */
class CheckpointedMap implements KeyValueState<unknown, unknown> {
  readonly #entries: Map<string, string | null>;
  readonly #changes = new Map<string, string | null>();
  readonly #onChange: () => void;

  constructor(entries: readonly StateChange[], onChange: () => void) {
    this.#entries = new Map(entries);
    this.#onChange = onChange;
  }

  get size(): number {
    return this.#entries.size;
  }

  get(key: unknown, fallback?: unknown): unknown {
    const text = this.#entries.get(encodeKey(key));
    return text ? decode(text) : fallback;
  }

  has(key: unknown): boolean {
    return this.#entries.has(encodeKey(key));
  }

  set(key: unknown, value: unknown): void {
    const [keyText, text] = [encodeKey(key), encode(value)];
    this.#entries.set(keyText, text);
    this.#changes.set(keyText, text);
    this.#onChange();
  }

  put(key: unknown, value: unknown): void {
    this.set(key, value);
  }

  delete(key: unknown): boolean {
    const keyText = encodeKey(key);
    if (!this.#entries.delete(keyText)) return false;
    this.#changes.set(keyText, null);
    this.#onChange();
    return true;
  }

  *[Symbol.iterator](): Iterator<[unknown, unknown]> {
    for (const [key, text] of this.#entries) yield [decode(key), decode(text!)];
  }

  takeChanges(): StateChange[] {
    const changes = [...this.#changes];
    this.#changes.clear();
    return changes;
  }
}

/** Runs a stateful bolt as a plain one, holding each ack until a checkpoint has its changes. */
export class CheckpointingBolt implements Bolt {
  readonly #runtime: Runtime;
  readonly #bolt: StatefulBolt;
  #context!: TaskContext;
  #outer!: BoltCollector;
  #inner!: BoltCollector;
  #state: CheckpointedMap | undefined;
  #lease = 0;
  #held = new Set<Tuple>();
  /** Acks made by an `execute` that is still under way: it may yet change the state for them. */
  readonly #executing = new Map<Tuple, boolean>();
  #dirty = false;
  #due = false;
  #committing: Promise<void> = Promise.resolve();

  constructor(runtime: Runtime, bolt: StatefulBolt) {
    this.#runtime = runtime;
    this.#bolt = bolt;
  }

  async prepare(context: TaskContext, collector: BoltCollector): Promise<void> {
    const { checkpoints } = this.#runtime;
    if (!checkpoints)
      refuse('BAD_TOPOLOGY', `"${context.componentId}" is stateful, but this host has no store.`);
    this.#context = context;
    this.#outer = collector;
    this.#inner = {
      ...collector,
      ack: (tuple) =>
        this.#executing.has(tuple) ? void this.#executing.set(tuple, true) : this.#hold(tuple),
    };
    await this.#bolt.prepare?.(context, this.#inner);
    const { lease, entries } = await checkpoints.load(context.taskId);
    this.#lease = lease;
    this.#state = new CheckpointedMap(entries, () => this.#schedule());
    await this.#bolt.initState(this.#state);
  }

  execute(tuple: Tuple): unknown {
    this.#executing.set(tuple, false);
    const finish = (): void => {
      if (this.#executing.get(tuple)) this.#hold(tuple);
      this.#executing.delete(tuple);
    };
    const result = this.#bolt.execute(tuple, this.#inner);
    return isPromise(result) ? result.then(finish) : finish();
  }

  async cleanup(): Promise<void> {
    try {
      // After a crash the map may hold half of a tuple's changes, and the acks could not leave anyway.
      if (this.#state && !this.#runtime.crashed()) await this.#committing.then(() => this.#checkpoint());
    } finally {
      await this.#bolt.cleanup?.();
    }
  }

  #hold(tuple: Tuple): void {
    this.#held.add(tuple);
    this.#schedule();
  }

  #schedule(): void {
    this.#dirty = true;
    if (this.#due) return;
    this.#due = true;
    this.#runtime.scheduler.setTimer(this.#context.config['topology.state.checkpoint.interval.ms'], () => {
      this.#committing = this.#checkpoint().then(() => {
        this.#due = false;
        if (this.#dirty) this.#schedule();
      });
      this.#committing.catch((error) => this.#runtime.crash(error, this.#context));
    });
  }

  async #checkpoint(): Promise<void> {
    if (!this.#dirty) return;
    await this.#bolt.preCommit?.();
    if (this.#runtime.crashed()) return;
    const held = this.#held;
    const changes = this.#state!.takeChanges();
    this.#held = new Set();
    this.#dirty = false;
    if (changes.length > 0)
      await this.#runtime.checkpoints!.commit(this.#context.taskId, this.#lease, changes);
    for (const tuple of held) this.#outer.ack(tuple);
  }
}

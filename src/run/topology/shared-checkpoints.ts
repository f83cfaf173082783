// A stateful bolt's checkpoints on a cluster, where no process sees them all and each task commits for itself.
import { randomUUID } from 'node:crypto';
import { sleep } from '../../base/clock.ts';
import { refuse } from '../../base/errors.ts';
import { encodeKey } from '../../base/key.ts';
import type { EntryWrites, Handle, Store } from '../../contracts/store.ts';
import type { Layout } from '../../engine/layout.ts';
import type { Checkpoints, StateChange } from '../../engine/runtime.ts';
import { whileUnreachable, type RetryOptions } from '../../io/retry.ts';
import { systemClock } from '../../io/system-clock.ts';
import { joinStore } from '../../stores/open-store.ts';
import { commitAfter, readTask, stageEntries, writesOf } from './bolt-state.ts';

/** A task's lease is a hidden entry beside its keys, under a subkey that no task's index can be. */
const LEASE_KEY = encodeKey(null);
const leaseSubkey = (taskIndex: number): string => `lease ${taskIndex}`;

/** A commit takes the next txid or is refused, so a lease that was read at the txid before it still holds. */
export class SharedCheckpoints implements Checkpoints {
  readonly #state: string;
  readonly #layout: Layout;
  readonly #owner: string;
  readonly #retry: RetryOptions;
  readonly #leases: string[] = [];
  /** Only a process with a stateful task connects. */
  #store: Promise<Store> | undefined;

  constructor(state: string, owner: string, layout: Layout, retry: RetryOptions) {
    this.#state = state;
    this.#owner = owner;
    this.#layout = layout;
    this.#retry = retry;
  }

  async load(taskId: number): ReturnType<Checkpoints['load']> {
    const { componentId: name, taskIndex } = this.#layout.tasks[taskId - 1]!;
    const store = await (this.#store ??= joinStore(this.#state, this.#retry));
    const token = JSON.stringify(randomUUID());
    const details = { subkeys: [leaseSubkey(taskIndex)], shown: [null], starts: [null], ends: [null] };
    await this.#write(store, { name, keys: [LEASE_KEY], values: [token], details }, async () => true);
    const entries = await whileUnreachable(() => readTask(store, name, taskIndex), this.#retry);
    return { lease: this.#leases.push(token) - 1, entries };
  }

  async commit(taskId: number, lease: number, changes: readonly StateChange[]): Promise<void> {
    const { componentId: name, taskIndex } = this.#layout.tasks[taskId - 1]!;
    const store = await this.#store!;
    await this.#write(store, writesOf(name, taskIndex, changes), async () => {
      const [token] = (await store.readEntries(name, [LEASE_KEY], [leaseSubkey(taskIndex)]))!;
      return token === this.#leases[lease];
    });
  }

  async close(): Promise<void> {
    await (await this.#store)?.close();
  }

  /** Writing the same values twice is harmless, so a commit whose answer was lost is simply repeated. */
  #write(store: Store, writes: EntryWrites, leased: () => Promise<boolean>): Promise<void> {
    const fenced = (by: string): never => {
      refuse('FENCED', `A checkpoint of "${writes.name}" was refused, because ${by} has taken over.`);
    };
    return whileUnreachable(async () => {
      let handle: Handle;
      for (let tries = 1; ; tries++) {
        const head = await store.head();
        if (head.owner !== this.#owner) fenced('another run');
        if (!(await leased())) fenced('a restart of its task');
        handle ??= await stageEntries(store, head, writes);
        if (await commitAfter(store, head, handle)) return;
        await sleep(systemClock, Math.random() * 10 * Math.min(tries, 20));
      }
    }, this.#retry);
  }
}

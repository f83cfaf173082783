// Stateful bolts in a store, with a state for each bolt.
import { randomUUID } from 'node:crypto';
import PQueue from 'p-queue';
import { formatDuration } from '../../base/duration.ts';
import { LeisterError, refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';
import { retryNotices, type Notice } from '../../base/notices.ts';
import { option } from '../../base/spelling.ts';
import type { Declared, Head, Store, StoreReader } from '../../contracts/store.ts';
import { messageTimeoutMs, type Config } from '../../core/config.ts';
import type { Topology } from '../../core/topology.ts';
import { configOf, layoutOf, type Layout } from '../../engine/layout.ts';
import type { Checkpoints, StateChange } from '../../engine/runtime.ts';
import { redactUrl } from '../../io/redact.ts';
import { whileUnreachable, type RetryOptions } from '../../io/retry.ts';
import { defaultStatePath, takeStore, type TakenStore } from '../../stores/open-store.ts';
import { openSavepointReader } from '../../stores/sqlite/open.ts';
import { commitAfter, readTask, stageEntries, writesOf } from './bolt-state.ts';

const KIND = 'stateful bolt of a topology';

export interface SubmitOptions {
  /** Where stateful bolts are checkpointed. Default: `state/<topology name>.db`. */
  readonly state?: string;
  /** Empties these stateful bolts' saved state first. */
  readonly reset?: readonly string[];
  /** A savepoint to restore first. The state must not exist, unless `overwrite` is set. */
  readonly from?: string;
  readonly overwrite?: boolean;
}

export async function openCheckpoints(
  { state: given, reset = [], from, overwrite }: SubmitOptions,
  topology: Topology,
  config: Config,
  notice: Notice,
): Promise<StoreCheckpoints> {
  checkIntervals(topology, config);
  const state = given ?? defaultStatePath(config['topology.name']);
  const onRetry = retryNotices(notice);
  const beforeRestore = async (): Promise<void> => {
    const saved = openSavepointReader(from!);
    await checkSaved(saved, from!, config['topology.name'], declaredIn(topology, config), reset).finally(() =>
      saved.close(),
    );
  };
  const restore = { from, overwrite: overwrite === true, beforeRestore };
  const { store, retryingStore, release } = await takeStore(state, restore, { notice, onRetry });
  try {
    await prepareCheckpoints(retryingStore, state, topology, config, reset);
    // Claimed before any state is loaded, or a run that started later could be overwritten with older values.
    const head = (await retryingStore.recover(randomUUID(), true))!;
    return new StoreCheckpoints(store, head, layoutOf(topology, config), { release, onRetry });
  } catch (error) {
    await release();
    throw error;
  }
}

/** Checks the stateful bolts against what was saved, and records them. `state` names the store in errors. */
export async function prepareCheckpoints(
  store: Store,
  state: string,
  topology: Topology,
  config: Config,
  reset: readonly string[],
): Promise<void> {
  const [name, declare] = [config['topology.name'], declaredIn(topology, config)];
  await checkSaved(store, state, name, declare, reset);
  await store.alter({ pipeline: name, declare, reset });
}

function declaredIn(topology: Topology, config: Config): Declared[] {
  const layout = layoutOf(topology, config);
  return topology.components.flatMap(({ id, kind, inputs }): Declared[] => {
    if (kind !== 'statefulBolt') return [];
    // These two decide which task holds a key.
    const tasks = layout.tasksOf(id).length;
    const keys = new Set(
      inputs.flatMap(({ grouping }) => ('fields' in grouping ? [grouping.fields.join('+')] : [])),
    );
    const by = [...keys].sort().join(', ');
    return [{ name: id, kind: KIND, detail: tasks === 1 ? '1 task' : `${tasks} tasks${by && ` by ${by}`}` }];
  });
}

/** Acks that are held past the timeout would have the same tuples replayed and counted without end. */
export function checkIntervals(topology: Topology, config: Config): void {
  if (config['topology.acker.executors'] === 0) return;
  const timeoutMs = messageTimeoutMs(config);
  for (const component of topology.components) {
    const intervalMs = configOf(component, config)['topology.state.checkpoint.interval.ms'];
    if (component.kind !== 'statefulBolt' || intervalMs < timeoutMs) continue;
    refuse(
      'BAD_CONFIG',
      `"${component.id}" holds its acks for ${formatDuration(intervalMs)}, but messages time out after ` +
        `${formatDuration(Math.round(timeoutMs))}, so they would be counted again. Lower ` +
        'topology.state.checkpoint.interval.ms, or raise topology.message.timeout.secs.',
    );
  }
}

async function checkSaved(
  store: StoreReader,
  state: string,
  name: string,
  declare: readonly Declared[],
  reset: readonly string[],
): Promise<void> {
  const saved = await store.catalog();
  const { pipeline } = await store.head();
  if ((pipeline !== null && pipeline !== name) || saved.some(({ kind }) => kind !== KIND)) {
    refuse(
      'STATE_FOREIGN',
      `${redactUrl(state)} holds the state of another program, "${pipeline}". Give the topology "${name}" a state of its own.`,
    );
  }
  const names = [...saved, ...declare].map(({ name }) => name);
  const unknown = reset.find((id) => !names.includes(id));
  if (unknown !== undefined)
    refuse('USAGE', `Cannot reset "${unknown}": it is not a stateful bolt. ${offerNearest(unknown, names)}`);
  for (const { name: id, detail } of declare) {
    const before = saved.find((entry) => entry.name === id);
    if (!before || before.detail === detail || reset.includes(id)) continue;
    refuse(
      'STATE_SHAPE_CHANGED',
      `Cannot resume "${id}": it was saved by ${before.detail}, but the topology now has ${detail}, and each ` +
        `task keeps its own keys. Change it back (setNumTasks fixes the number), or discard its state with ${option({ reset: [id] })}.`,
    );
  }
}

/** Serves the tasks of all workers, one at a time, so that txids stay in order. */
export class StoreCheckpoints implements Checkpoints {
  /** Rejects when another run has taken the state over, which no restart of a worker can mend. */
  readonly superseded: Promise<never>;
  readonly #store: Store;
  readonly #layout: Layout;
  readonly #release: () => Promise<void>;
  readonly #owner: string;
  readonly #retry: RetryOptions;
  readonly #givingUp = new AbortController();
  #supersede!: (error: Error) => void;
  readonly #queue = new PQueue({ concurrency: 1 });
  readonly #leases = new Map<number, number>();
  /** Undefined while it is not known whether the last commit landed. */
  #head: Head | undefined;

  constructor(
    store: Store,
    head: Head,
    layout: Layout,
    { release, onRetry }: Pick<TakenStore, 'release'> & RetryOptions,
  ) {
    this.superseded = new Promise((_, reject) => (this.#supersede = reject));
    this.superseded.catch(() => {});
    this.#head = head;
    this.#owner = head.owner;
    this.#retry = { onRetry, signal: this.#givingUp.signal };
    this.#store = store;
    this.#release = release;
    this.#layout = layout;
  }

  load(taskId: number): ReturnType<Checkpoints['load']> {
    return this.#inTurn(async () => {
      const { componentId, taskIndex } = this.#layout.tasks[taskId - 1]!;
      const lease = (this.#leases.get(taskId) ?? 0) + 1;
      this.#leases.set(taskId, lease);
      return { lease, entries: await readTask(this.#store, componentId, taskIndex) };
    });
  }

  commit(taskId: number, lease: number, changes: readonly StateChange[]): Promise<void> {
    return this.#inTurn(async () => {
      const { componentId, taskIndex } = this.#layout.tasks[taskId - 1]!;
      if (this.#leases.get(taskId) !== lease) {
        refuse(
          'FENCED',
          `A checkpoint of "${componentId}" was refused, because a restart of its task has taken over.`,
        );
      }
      const head = this.#head ?? (await this.#store.recover(this.#owner, false)) ?? this.#yield();
      this.#head = undefined;
      const handle = await stageEntries(this.#store, head, writesOf(componentId, taskIndex, changes));
      if (!(await commitAfter(this.#store, head, handle))) this.#yield();
      this.#head = { ...head, txid: head.txid + 1 };
    });
  }

  /** Changes are whole values, so a checkpoint whose reply was lost can be made again. */
  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#queue.add(() => whileUnreachable(work, this.#retry));
  }

  #yield(): never {
    const error = new LeisterError('SUPERSEDED', 'Another run has taken over this state, so this one stops.');
    this.#supersede(error);
    throw error;
  }

  /** From now on a store that is out of reach is not waited for. */
  giveUp(): void {
    this.#givingUp.abort();
  }

  async close(): Promise<void> {
    this.giveUp();
    await this.#queue.onIdle();
    await this.#release();
  }
}

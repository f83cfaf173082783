// Stateful bolts in a store: a state for each bolt, the bolt's keys as keys, and the task's index as subkey.
import { randomUUID } from 'node:crypto';
import PQueue from 'p-queue';
import type { Declared, Head, Store } from '../contracts/store.ts';
import { messageTimeoutMs } from '../core/config.ts';
import type { Config } from '../core/config.ts';
import { formatDuration } from '../core/duration.ts';
import { LeisterError } from '../core/errors.ts';
import { offerNearest } from '../core/nearest.ts';
import type { Topology } from '../core/topology.ts';
import { configOf, layoutOf } from '../engine/layout.ts';
import type { Layout } from '../engine/layout.ts';
import type { Checkpoints, StateChange } from '../engine/runtime.ts';
import { defaultStatePath, takeStore } from './open-store.ts';

const KIND = 'stateful bolt of a topology';

export async function openCheckpoints(
  given: string | undefined,
  topology: Topology,
  config: Config,
  reset: readonly string[],
): Promise<StoreCheckpoints> {
  checkIntervals(topology, config);
  const state = given ?? defaultStatePath(config['topology.name']);
  const { store, release } = await takeStore(state);
  try {
    await prepareCheckpoints(store, state, topology, config, reset);
    return new StoreCheckpoints(store, layoutOf(topology, config), release);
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
  const layout = layoutOf(topology, config);
  const name = config['topology.name'];
  const declare = topology.components.flatMap(({ id, kind, inputs }): Declared[] => {
    if (kind !== 'statefulBolt') return [];
    // These two decide which task holds a key.
    const tasks = layout.tasksOf(id).length;
    const keys = new Set(
      inputs.flatMap(({ grouping }) => ('fields' in grouping ? [grouping.fields.join('+')] : [])),
    );
    const by = [...keys].sort().join(', ');
    return [{ name: id, kind: KIND, detail: tasks === 1 ? '1 task' : `${tasks} tasks${by && ` by ${by}`}` }];
  });
  await checkSaved(store, state, name, declare, reset);
  await store.alter({ pipeline: name, declare, reset });
}

/** Acks that are held past the timeout would have the same tuples replayed and counted without end. */
export function checkIntervals(topology: Topology, config: Config): void {
  if (config['topology.acker.executors'] === 0) return;
  const timeoutMs = messageTimeoutMs(config);
  for (const component of topology.components) {
    const intervalMs = configOf(component, config)['topology.state.checkpoint.interval.ms'];
    if (component.kind !== 'statefulBolt' || intervalMs < timeoutMs) continue;
    throw new LeisterError(
      'BAD_CONFIG',
      `"${component.id}" holds its acks for ${formatDuration(intervalMs)}, but messages time out after ` +
        `${formatDuration(Math.round(timeoutMs))}, so they would be counted again. Lower ` +
        'topology.state.checkpoint.interval.ms, or raise topology.message.timeout.secs.',
    );
  }
}

async function checkSaved(
  store: Store,
  state: string,
  name: string,
  declare: readonly Declared[],
  reset: readonly string[],
): Promise<void> {
  const saved = await store.catalog();
  const { pipeline } = await store.head();
  if ((pipeline !== null && pipeline !== name) || saved.some(({ kind }) => kind !== KIND)) {
    throw new LeisterError(
      'STATE_FOREIGN',
      `${state} holds the state of another program, "${pipeline}". Give the topology "${name}" a state file of its own.`,
    );
  }
  const names = [...saved, ...declare].map(({ name }) => name);
  const unknown = reset.find((id) => !names.includes(id));
  if (unknown !== undefined) {
    throw new LeisterError(
      'USAGE',
      `Cannot reset "${unknown}": it is not a stateful bolt. ${offerNearest(unknown, names)}`,
    );
  }
  for (const { name: id, detail } of declare) {
    const before = saved.find((entry) => entry.name === id);
    if (!before || before.detail === detail || reset.includes(id)) continue;
    throw new LeisterError(
      'STATE_SHAPE_CHANGED',
      `Cannot resume "${id}": it was saved by ${before.detail}, but the topology now has ${detail}, and each ` +
        `task keeps its own keys. Change it back (setNumTasks fixes the number), or discard its state with --reset ${id}.`,
    );
  }
}

/** Serves the tasks of all workers, one at a time, so that txids stay in order. */
export class StoreCheckpoints implements Checkpoints {
  readonly #store: Store;
  readonly #layout: Layout;
  readonly #release: () => Promise<void>;
  readonly #owner = randomUUID();
  readonly #lane = new PQueue({ concurrency: 1 });
  readonly #leases = new Map<number, number>();
  #claimed = false;
  /** Undefined while it is not known whether the last commit landed. */
  #head: Head | undefined;

  constructor(store: Store, layout: Layout, release: () => Promise<void>) {
    this.#store = store;
    this.#release = release;
    this.#layout = layout;
  }

  load(taskId: number): ReturnType<Checkpoints['load']> {
    return this.#lane.add(async () => {
      const { componentId, taskIndex } = this.#layout.tasks[taskId - 1]!;
      const lease = (this.#leases.get(taskId) ?? 0) + 1;
      this.#leases.set(taskId, lease);
      const all = new Set<string>();
      for await (const page of this.#store.query(componentId)) for (const { key } of page) all.add(key);
      const keys = [...all];
      const values = await this.#store.readEntries(
        componentId,
        keys,
        keys.map(() => String(taskIndex)),
      );
      const entries = keys.flatMap((key, i): StateChange[] =>
        values[i] === null ? [] : [[key, String(values[i])]],
      );
      return { lease, entries };
    });
  }

  commit(taskId: number, lease: number, changes: readonly StateChange[]): Promise<void> {
    return this.#lane.add(async () => {
      const { componentId, taskIndex } = this.#layout.tasks[taskId - 1]!;
      const fenced = (by: string): never => {
        throw new LeisterError(
          'FENCED',
          `A checkpoint of "${componentId}" was refused, because ${by} has taken over.`,
        );
      };
      if (this.#leases.get(taskId) !== lease) fenced('a restart of its task');
      const head =
        this.#head ?? (await this.#store.recover(this.#owner, !this.#claimed)) ?? fenced('another run');
      this.#claimed = true;
      this.#head = undefined;
      // Numbers are stored as numbers, so that `--top` can rank them.
      const values = changes.map(([, text]) => (text !== null && /^-?\d/.test(text) ? Number(text) : text));
      const nothing = changes.map(() => null);
      const details = {
        subkeys: changes.map(() => String(taskIndex)),
        shown: values,
        starts: nothing,
        ends: nothing,
      };
      const fence = { owner: this.#owner, attempt: head.attempt };
      const handle = await this.#store.stage(fence, {
        entries: [{ name: componentId, keys: changes.map(([key]) => key), values, details }],
      });
      const txid = head.txid + 1;
      const { progress } = head;
      const commit = {
        ...fence,
        txid,
        sequence: txid,
        timeMs: Date.now(),
        rows: 0,
        more: false,
        due: false,
        progress,
      };
      if ((await this.#store.commit({ ...commit, handles: [handle] })) === 'fenced') fenced('another run');
      this.#head = { ...head, txid };
    });
  }

  async close(): Promise<void> {
    await this.#lane.onIdle();
    await this.#release();
  }
}

import { decode } from '../../base/codec.ts';
import { messageOf, preview, refuse } from '../../base/errors.ts';
import type { PlannedSource } from '../../contracts/plan.ts';
import type { Partition } from '../../contracts/source.ts';
import type { PartitionRecord } from '../../contracts/store.ts';
import type { TaskContext } from '../../core/topology.ts';
import { callConnector } from '../failures.ts';
import type { Assignment, BatchEnv } from '../protocol.ts';
import { sourceContext } from '../source/partition.ts';
import { readerOf, type Wiring } from '../wiring.ts';

type Committed = Pick<PartitionRecord, 'rows' | 'activeMs' | 'times'>;

interface Listed {
  readonly planned: PlannedSource;
  readonly positions: Map<string, unknown>;
  readonly records: Map<string, Committed>;
  /** Over all those records. */
  rows: number;
  /** Never changed within an attempt, because the task holds the partition's position in memory. */
  readonly tasks: Map<string, number>;
  readonly waiting: Set<string>;
  current: Assignment[];
}

/** The coordinator's side of the sources for one attempt: which partitions exist, and which task reads each. */
export class Listing {
  listedMs: number = -Infinity;
  /** Whether anything was committed since the last listing. */
  stale = true;
  /** Aborts when a source's `wait` has resolved since the last `arm`. */
  woken: AbortController = new AbortController();
  readonly #env: BatchEnv;
  readonly #pipeline: string;
  readonly #context: TaskContext;
  readonly #aborts = new Set<() => void>();
  readonly #sources: Map<string, Listed>;
  #assigned = 0;
  #txid = 0;

  constructor(wiring: Wiring, env: BatchEnv, context: TaskContext) {
    this.#env = env;
    this.#pipeline = wiring.plan.name;
    this.#context = context;
    this.#sources = new Map(
      wiring.plan.sources.map((planned) => [
        planned.name,
        {
          planned,
          positions: new Map(),
          records: new Map(),
          rows: 0,
          tasks: new Map(),
          waiting: new Set(),
          current: [],
        },
      ]),
    );
  }

  /** Learns the positions committed up to a txid, and tells their sources. */
  async absorb(txid: number): Promise<void> {
    if (txid === this.#txid) return;
    const records = await this.#env.store.partitions(this.#txid);
    this.#txid = txid;
    this.stale = true;
    for (const { source: name, partition, position, rows, activeMs, times } of records) {
      const listed = this.#sources.get(name);
      if (!listed || position === null) continue;
      listed.rows += rows - (listed.records.get(partition)?.rows ?? 0);
      listed.records.set(partition, { rows, activeMs, times });
      listed.positions.set(partition, decode(position));
      const { source } = listed.planned;
      if (!source.committed) continue;
      const context = sourceContext(this.#env, this.#pipeline, name, this.#env.settings.follow);
      await callConnector(`The source "${name}"`, () =>
        source.committed!(partition, decode(position), context),
      );
    }
  }

  /** Only with no batch in flight. Says whether the set of partitions changed. */
  async refresh(names: readonly string[], follow: boolean): Promise<boolean> {
    let changed = false;
    for (const name of names) {
      const listed = this.#sources.get(name)!;
      const { source } = listed.planned;
      const context = {
        ...sourceContext(this.#env, this.#pipeline, name, follow),
        positions: listed.positions,
        bootstrap: listed.planned.bootstrap,
      };
      const found = checked(
        name,
        await callConnector(`The source "${name}"`, () => source.partitions(context)),
      );
      changed ||=
        found.length !== listed.current.length ||
        found.some(({ id }, i) => id !== listed.current[i]!.partition);
      listed.current = found.map(({ id, label, hint }) => ({
        source: name,
        partition: id,
        label: label ?? id,
        hint,
      }));
      const tasks = this.#context.tasksOf(readerOf(source.pinned));
      for (const { id } of found) {
        if (!listed.tasks.has(id)) listed.tasks.set(id, tasks[this.#assigned++ % tasks.length]!);
      }
    }
    if (changed)
      this.#env.notify({
        kind: 'listed',
        partitions: [...this.#sources.values()].flatMap(({ current }) => current),
      });
    this.listedMs = this.#env.clock.now();
    this.stale = false;
    return changed;
  }

  vacant(names: readonly string[]): string[] {
    return names.filter((name) => this.#sources.get(name)!.current.length === 0);
  }

  /** All that a source has ever committed. */
  rowsOf(name: string): number {
    return this.#sources.get(name)!.rows;
  }

  /** What is committed of the partitions that a source has now. */
  recordsOf(name: string): Committed[] {
    const { current, records } = this.#sources.get(name)!;
    return current.flatMap(({ partition }) => records.get(partition) ?? []);
  }

  assignedTo(task: number, names: readonly string[]): Assignment[] {
    return names.flatMap((name) => {
      const { current, tasks } = this.#sources.get(name)!;
      return current.filter(({ partition }) => tasks.get(partition) === task);
    });
  }

  /** Starts the sources' waits. It is called before a read, so that no row can slip in between the two. */
  arm(): void {
    if (this.woken.signal.aborted) this.woken = new AbortController();
    for (const listed of this.#sources.values()) {
      if (!listed.planned.source.wait) continue;
      for (const { partition } of listed.current) {
        if (!listed.waiting.has(partition)) void this.#wait(listed, partition);
      }
    }
  }

  async #wait({ planned, waiting }: Listed, partition: string): Promise<void> {
    waiting.add(partition);
    // A signal for each wait, so that listeners which a source leaves behind go with it.
    const own = new AbortController();
    const abort = (): void => own.abort();
    this.#aborts.add(abort);
    try {
      await planned.source.wait!(partition, own.signal);
    } catch (error) {
      const message = `Waiting on the source "${planned.name}" failed: ${messageOf(error)}`;
      if (!own.signal.aborted) this.#env.notify({ kind: 'retrying', message });
    }
    this.#aborts.delete(abort);
    waiting.delete(partition);
    this.woken.abort(WOKEN);
  }

  /** Ends the waits. */
  close(): void {
    for (const abort of this.#aborts) abort();
  }
}

// Given as the reason, so that no exception with a stack is made for each wake.
const WOKEN = 'woken';

function checked(source: string, found: readonly (string | Partition)[]): Partition[] {
  const partitions = Array.isArray(found)
    ? found.map((one: string | Partition) => (typeof one === 'string' ? { id: one } : one))
    : undefined;
  const ids = new Set(partitions?.map((one) => one?.id).filter((id) => typeof id === 'string'));
  if (partitions && ids.size === partitions.length) return partitions;
  refuse(
    'BAD_SOURCE',
    `partitions() of the source "${source}" gave ${preview(found)}. Return an array of distinct strings.`,
  );
}

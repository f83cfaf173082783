import { decode, encode } from '../../base/codec.ts';
import { messageOf, preview, refuse } from '../../base/errors.ts';
import type { PlannedSource } from '../../contracts/plan.ts';
import { firstName } from '../../contracts/program.ts';
import type { Partition, Shelf } from '../../contracts/source.ts';
import type { PartitionRecord, Progress } from '../../contracts/store.ts';
import type { TaskContext } from '../../core/topology.ts';
import { callConnector } from '../failures.ts';
import { HungCalls } from '../hung-calls.ts';
import { sourceNode } from '../meter.ts';
import type { BatchEnv, Reassignment } from '../protocol.ts';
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
  /** As the source last gave them, and by id. */
  given: readonly unknown[];
  current: Map<string, Partition>;
  listings: number;
  moved: Set<string>;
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
  readonly #renamed: Progress['renamed'];
  readonly #context: TaskContext;
  readonly #aborts = new Set<() => void>();
  readonly #sources: Map<string, Listed>;
  /** By task. */
  readonly #news = new Map<number, Reassignment>();
  #assigned = 0;
  #txid = 0;

  constructor(wiring: Wiring, env: BatchEnv, context: TaskContext, { renamed }: Progress) {
    this.#renamed = renamed;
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
          given: [],
          current: new Map(),
          listings: 0,
          moved: new Set(),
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
      listed.moved.add(partition);
      const { source } = listed.planned;
      if (!source.committed) continue;
      const context = sourceContext(
        this.#env,
        this.#pipeline,
        firstName(this.#renamed, name),
        this.#env.settings.follow,
      );
      await this.#call(name, 'committed', () => source.committed!(partition, decode(position), context));
    }
  }

  #call<T>(name: string, method: string, run: () => T): Promise<Awaited<T>> {
    return HungCalls.of(this.#env, this.#context).watch(
      { component: sourceNode(name), describe: () => `The call of ${method} of the source "${name}"` },
      () => callConnector(`The source "${name}"`, run),
    );
  }

  /** Only with no batch in flight. Says whether the set of partitions changed. */
  async refresh(names: readonly string[], follow: boolean): Promise<boolean> {
    const changed = await this.#list(names, follow);
    this.listedMs = this.#env.clock.now();
    this.stale = false;
    return changed;
  }

  /** Lists only the sources whose reads cannot find what their last listing did not. */
  async refreshNews(names: readonly string[], follow: boolean): Promise<void> {
    await this.#list(
      names.filter((name) => this.#sources.get(name)!.planned.source.listsNews),
      follow,
    );
  }

  async #list(names: readonly string[], follow: boolean): Promise<boolean> {
    let changed = false;
    const isFirst = names.some((name) => this.#sources.get(name)!.listings === 0);
    for (const name of names) {
      const listed = this.#sources.get(name)!;
      const { planned, positions, listings, moved } = listed;
      const shelved: Reassignment['shelved'] = [];
      const put: Shelf<unknown>['put'] = (partition, position) =>
        void shelved.push({ source: name, partition, position: encode(position) });
      const context = {
        ...sourceContext(this.#env, this.#pipeline, firstName(this.#renamed, name), follow),
        positions,
        bootstrap: planned.bootstrap,
        shelf: { positions, listings, moved, put },
      };
      const given = await this.#call(name, 'partitions', () => planned.source.partitions(context));
      listed.listings++;
      listed.moved = new Set();
      const isAsBefore = given === listed.given && Object.isFrozen(given);
      if (!isAsBefore && this.#assign(listed, given)) changed = true;
      // The task that reads a source's only partition may shelve the same position.
      const [first] = listed.current.keys();
      for (const one of shelved) {
        this.#newsFor(
          listed,
          one.partition,
          first === undefined ? undefined : listed.tasks.get(first),
        ).shelved.push(one);
      }
    }
    if (changed || isFirst) {
      const sources = [...this.#sources].flatMap(([name, { listings }]) => (listings > 0 ? name : []));
      const partitions = [...this.#sources].flatMap(([source, { current }]) =>
        [...current.values()].map(({ id, label = id, isMissing }) => ({
          source,
          partition: id,
          label,
          ...(isMissing && { isMissing }),
        })),
      );
      this.#env.notify({ kind: 'listed', sources, partitions });
    }
    return changed;
  }

  /** Says whether the set of partitions changed. */
  #assign(listed: Listed, given: readonly (string | Partition)[]): boolean {
    const source = listed.planned.name;
    const [before, now] = [listed.current, checked(source, given)];
    [listed.given, listed.current] = [given, now];
    let kept = 0;
    for (const one of now.values()) {
      const old = before.get(one.id);
      if (old && old.isMissing === one.isMissing) kept++;
      // A source may change in place what it has not frozen.
      if (old && old.hint === one.hint && old.label === one.label && Object.isFrozen(one.hint)) continue;
      const { id: partition, hint, heldBytes } = one;
      const assignment = {
        source,
        partition,
        label: one.label ?? partition,
        hint,
        ...(heldBytes && { heldBytes }),
      };
      this.#newsFor(listed, partition).assigned.push(assignment);
    }
    for (const partition of kept < before.size ? before.keys() : []) {
      if (!now.has(partition))
        this.#newsFor(listed, partition).assigned.push({ source, partition, isDropped: true });
    }
    return kept < before.size || kept < now.size;
  }

  #newsFor({ tasks, planned }: Listed, partition: string, preferred?: number): Reassignment {
    if (!tasks.has(partition)) {
      const readers = this.#context.tasksOf(readerOf(planned.source.pinned));
      tasks.set(partition, preferred ?? readers[this.#assigned++ % readers.length]!);
    }
    const task = tasks.get(partition)!;
    if (!this.#news.has(task)) this.#news.set(task, { assigned: [], shelved: [] });
    return this.#news.get(task)!;
  }

  vacant(names: readonly string[]): string[] {
    return names.filter((name) => this.#sources.get(name)!.current.size === 0);
  }

  /** All that a source has ever committed. */
  rowsOf(name: string): number {
    return this.#sources.get(name)!.rows;
  }

  /** What is committed of the partitions that a source has now. */
  recordsOf(name: string): Committed[] {
    const { current, records } = this.#sources.get(name)!;
    return [...current.keys()].flatMap((partition) => records.get(partition) ?? []);
  }

  /** For a task's next batch. A task gets all the batches of an attempt, so it is told each change once. */
  takeNews(task: number): Reassignment | undefined {
    const news = this.#news.get(task);
    this.#news.delete(task);
    return news;
  }

  /** Starts the sources' waits. It is called before a read, so that no row can slip in between the two. */
  arm(): void {
    if (this.woken.signal.aborted) this.woken = new AbortController();
    for (const listed of this.#sources.values()) {
      if (!listed.planned.source.wait) continue;
      for (const partition of listed.current.keys()) {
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

function checked(source: string, found: readonly (string | Partition)[]): Map<string, Partition> {
  const partitions = new Map<string, Partition>();
  for (const one of Array.isArray(found) ? (found as (string | Partition)[]) : []) {
    const partition = typeof one === 'string' ? { id: one } : Object.isFrozen(one) ? one : { ...one };
    if (typeof partition?.id === 'string') partitions.set(partition.id, partition);
  }
  if (Array.isArray(found) && partitions.size === found.length) return partitions;
  refuse(
    'BAD_SOURCE',
    `partitions() of the source "${source}" gave ${preview(found)}. Return an array of distinct strings.`,
  );
}

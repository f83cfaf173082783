// A source that gives again what a state has committed of another: no row fewer, and none that came since.
import { isDeepStrictEqual } from 'node:util';
import { decode, encode } from '../../base/codec.ts';
import { isLeisterError, LeisterError } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import type { PlannedSource } from '../../contracts/plan.ts';
import { firstName } from '../../contracts/program.ts';
import type { Partition, ReadResult, Source, SourceContext } from '../../contracts/source.ts';
import type { PartitionRecord, StoreReader } from '../../contracts/store.ts';
import { isShelved } from '../../contracts/stored.ts';
import { callConnector } from '../failures.ts';
import { storedArchive } from '../source/archive.ts';

export interface ReplayOptions {
  readonly pipeline: string;
  /** The real state. */
  readonly store: StoreReader;
  readonly notice: Notice;
}

/** How far a partition has been read again. */
interface Place {
  readonly rows: number;
  /** The real source's, encoded. */
  readonly position: string | null;
  readonly isPartial: boolean;
}

type Result = ReadResult<unknown, Place>;

const START: Place = { rows: 0, position: null, isPartial: false };
const NOTHING: Result = { rows: [], position: undefined };
const END: Result = { ...NOTHING, partial: false, rests: true };
/** How often a read that waits is tried with a new listing. */
const RELISTINGS_MAX = 3;

/**
 * Throws `INPUT_GONE` if the input is no longer what was committed: at once where a listing shows it, and otherwise
 * from a read. The real source is told of no commit. It is closed only if it has an `open`, by which it can start
 * again, so closing any other is left to whoever ends the real run.
 */
export async function replayOf(planned: PlannedSource, options: ReplayOptions): Promise<Source<unknown>> {
  const records = (await options.store.partitions()).filter(
    ({ source, position }) => source === planned.name && position !== null,
  );
  const name = firstName((await options.store.head()).progress.renamed, planned.name);
  const archive = planned.source.retains ? storedArchive(options.store, planned.name) : undefined;
  const context = { pipeline: options.pipeline, name, notice: options.notice, follow: false, archive };
  const replay = new Replay(planned, records, context);
  await replay.list().finally(() => replay.close());
  const source: Source<unknown, Place> = {
    kind: planned.source.kind,
    pinned: true,
    partitions: () => replay.list(),
    read: (partition, place, limit) => replay.read(partition, place ?? START, limit),
    close: () => replay.close(),
  };
  return source;
}

class Replay {
  readonly #planned: PlannedSource;
  readonly #context: SourceContext;
  readonly #stored: readonly PartitionRecord[];
  /** Those that are read. */
  readonly #records: ReadonlyMap<string, PartitionRecord>;
  #listed: Map<string, Partition> | undefined;
  #isOpen = false;

  constructor(planned: PlannedSource, records: readonly PartitionRecord[], context: SourceContext) {
    this.#planned = planned;
    this.#context = context;
    this.#stored = records;
    this.#records = new Map(records.filter((one) => !isShelved(one)).map((one) => [one.partition, one]));
  }

  async list(): Promise<Partition[]> {
    const listed = (this.#listed ??= await this.#find());
    return [...listed.values()].map(({ id, heldBytes }) => ({
      id,
      label: this.#records.get(id)!.label,
      heldBytes,
    }));
  }

  async #find(): Promise<Map<string, Partition>> {
    const { source, bootstrap } = this.#planned;
    const [first] = this.#records.values();
    if (!first) return new Map();
    if (!source.retains && (source.replayable === false || source.snapshots)) {
      const cause = source.kind === 'push' ? 'it has no retain, so it' : 'this kind of source';
      throw this.#gone(first, `${cause} gives each row only once.`);
    }
    // An archive is read without the source's own input, which closing it would drop.
    if (source.open && !source.retains && !this.#isOpen) {
      source.open();
      this.#isOpen = true;
    }
    const positions = new Map(
      source.replay ? this.#stored.map(({ partition, position }) => [partition, decode(position!)]) : [],
    );
    const context = { ...this.#context, bootstrap, positions };
    const found = await this.#call(undefined, () =>
      (source.replay ?? source.partitions).call(source, context),
    );
    const listed = new Map<string, Partition>();
    for (const one of found) {
      const partition = typeof one === 'string' ? { id: one } : one;
      if (this.#records.has(partition.id)) listed.set(partition.id, partition);
    }
    for (const record of this.#records.values()) {
      if (listed.has(record.partition) || record.rows === 0) continue;
      throw this.#gone(
        record,
        `the source no longer lists it, and ${record.rows} of its rows were committed.`,
      );
    }
    return listed;
  }

  async read(partition: string, place: Place, limit: number): Promise<Result> {
    const record = this.#records.get(partition)!;
    const left = record.rows - place.rows;
    const isBounded = this.#planned.source.replay !== undefined;
    if (!isBounded && place.position !== null && isSame(place.position, record.position!)) {
      if (left === 0) return END;
      throw this.#miscounted(record, place.rows);
    }
    // With no row left, there may still be unreadable input before the committed position.
    const most = isBounded ? limit : Math.max(1, Math.min(limit, left));
    const result = await this.#readOn(record, place, most);
    const position = result.position === undefined ? place.position : encode(result.position);
    if (position === place.position && result.rows.length === 0) {
      if (place.isPartial && result.partial !== false) return NOTHING;
      if (left > 0) throw this.#miscounted(record, place.rows);
      if (isBounded && !result.waits) return END;
      throw this.#moved(record);
    }
    if (result.rows.length > left) throw this.#moved(record);
    const rows = place.rows + result.rows.length;
    const isEnd = !isBounded && position !== null && isSame(position, record.position!);
    const partial = result.partial === true && !isEnd;
    return { ...result, partial, immutable: true, position: { rows, position, isPartial: partial } };
  }

  async #readOn(record: PartitionRecord, place: Place, limit: number): Promise<ReadResult<unknown, unknown>> {
    const { source } = this.#planned;
    for (let listings = 0; ; listings++) {
      const { hint } = (this.#listed ??= await this.#find()).get(record.partition)!;
      const position = place.position === null ? undefined : decode(place.position);
      const context = { ...this.#context, hint };
      const result = await this.#call(record, () => source.read(record.partition, position, limit, context));
      if (!result.waits || listings === RELISTINGS_MAX) return result;
      this.#listed = undefined;
    }
  }

  async close(): Promise<void> {
    if (!this.#isOpen) return;
    [this.#isOpen, this.#listed] = [false, undefined];
    await this.#planned.source.close?.();
  }

  /** A source says why its input is gone, and this says whose it is. */
  async #call<T>(record: PartitionRecord | undefined, call: () => T): Promise<Awaited<T>> {
    try {
      return await callConnector(`The source "${this.#planned.name}"`, call);
    } catch (error) {
      throw isLeisterError(error, 'INPUT_GONE') ? this.#gone(record, error.message) : error;
    }
  }

  #miscounted(record: PartitionRecord, rows: number): LeisterError {
    return this.#gone(record, `it now has ${rows} of the ${record.rows} rows that were committed.`);
  }

  #moved(record: PartitionRecord): LeisterError {
    return this.#gone(
      record,
      `its first ${record.rows} rows no longer end at the committed position, so they are not the same rows.`,
    );
  }

  #gone(record: PartitionRecord | undefined, cause: string): LeisterError {
    const where = record ? `, partition "${record.label}"` : '';
    return new LeisterError(
      'INPUT_GONE',
      `Cannot read the source "${this.#planned.name}" again${where}: ${cause}`,
    );
  }
}

const isSame = (a: string, b: string): boolean => a === b || isDeepStrictEqual(decode(a), decode(b));

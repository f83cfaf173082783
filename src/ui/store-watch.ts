import type { Head, PartitionRecord, StoreReader } from '../contracts/store.ts';
import { hasTimeWindows, isShelved, isState, partitionId, shapeInWords } from '../contracts/stored.ts';
import { partitionWatermark } from '../inspect/stored.ts';
import type { Listed } from '../inspect/summary.ts';
import { inodeOf } from '../io/inode.ts';
import { redactUrl } from '../io/redact.ts';
import { HISTORY_TXIDS } from '../stores/rules.ts';
import { Cached, type Known } from './cached.ts';
import type { Insight } from './probe.ts';
import { Scanner } from './scanner.ts';
import { connect, type Census } from './scans.ts';
import type { Partition, Saved, State } from './shapes.ts';

const COMMITS_SHOWN = 20;
const READ_WAIT_MS = 2000;
const CENSUS_WAIT_MS = 1000;
/** Roughly what it takes to describe one partition. */
const PARTITION_COST_MS = 0.005;

/** Follows a store through a read-only connection of its own. Only the head is read while nobody asks. */
export class StoreWatch {
  readonly location: string;
  readonly reader: StoreReader;
  readonly scanner: Scanner;
  readonly head: Cached<Head> = new Cached(() => this.#readHead(), READ_WAIT_MS);
  readonly #state: string;
  readonly #inode: bigint | undefined;
  readonly #insight: Insight | undefined;
  readonly #saved = new Cached(
    () => this.#readSaved(),
    READ_WAIT_MS,
    (saved) => saved.partitionCount * PARTITION_COST_MS,
  );
  readonly #census = new Cached<Census>(
    () => this.scanner.census(),
    CENSUS_WAIT_MS,
    ({ tookMs }) => tookMs,
  );
  readonly #startedMs = Date.now();
  readonly #moves = new Map<string, { watermark: number; timeMs: number }>();
  readonly #records = new Map<string, PartitionRecord>();
  #recordsAt: Head | undefined;

  private constructor(state: string, reader: StoreReader, insight: Insight | undefined) {
    this.location = redactUrl(state);
    this.#state = state;
    this.#inode = inodeOf(state);
    this.reader = reader;
    this.scanner = new Scanner(state);
    this.#insight = insight;
  }

  static async open(state: string, insight?: Insight): Promise<StoreWatch> {
    return new StoreWatch(state, await connect(state), insight);
  }

  /** The file has been deleted or replaced, and the connection still reads the old one. */
  get outdated(): boolean {
    return inodeOf(this.#state) !== this.#inode;
  }

  async saved(): Promise<Known<Saved>> {
    const [{ value, error }, { value: census }] = await Promise.all([this.#saved.get(), this.#census.get()]);
    if (!value || !census) return { value, error };
    const { deadLetters, undelivered, hungCalls } = census;
    const states = value.states.map((state) => ({ ...state, ...census.states.get(state.name) }));
    return { value: { ...value, deadLetters, undelivered, hungCalls, states }, error };
  }

  async lastLetterId(): Promise<number> {
    return ((await this.#census.get()).value ?? (await this.scanner.census())).lastLetterId;
  }

  async close(): Promise<void> {
    await Promise.all([this.scanner.close(), this.reader.close()]);
  }

  async #readHead(): Promise<Head> {
    const head = await this.reader.head();
    for (const [name, watermark] of head.progress.watermarks) {
      if (this.#moves.get(name)?.watermark === watermark) continue;
      const earlierMs = this.#moves.has(name) ? undefined : await this.#reachedMs(watermark);
      this.#moves.set(name, { watermark, timeMs: earlierMs ?? head.last?.timeMs ?? Date.now() });
    }
    return head;
  }

  /** A watermark may have stood still before the watch began. The history has the lowest of each commit. */
  async #reachedMs(watermark: number): Promise<number | undefined> {
    const history = await this.reader.checkpoints(HISTORY_TXIDS);
    return history.findLast((checkpoint) => checkpoint.watermark === watermark)?.timeMs;
  }

  async #readRecords(head: Head): Promise<void> {
    // A reset or a restore removes records, and each changes the attempt or the lineage.
    const since = this.#recordsAt;
    const goesOn = since?.attempt === head.attempt && since.lineage === head.lineage;
    const changed = await this.reader.partitions(goesOn ? since.txid : undefined);
    if (!goesOn) this.#records.clear();
    for (const record of changed) if (!isShelved(record)) this.#records.set(partitionId(record), record);
    this.#recordsAt = head;
  }

  async #readSaved(): Promise<Saved> {
    const insight = this.#insight;
    const head = await this.#readHead();
    await this.#readRecords(head);
    const catalog = await this.reader.catalog();
    const checkpoints = await this.reader.checkpoints(COMMITS_SHOWN);
    const listed = insight?.listed() ?? [...this.#records.values()];
    const watermarks = new Map(head.progress.watermarks);
    const holds = new Map<Listed, string[]>();

    const states = catalog.filter(isState).map((declared): State => {
      const { name, kind } = declared;
      const watermark = watermarks.get(name) ?? null;
      const { holder, side = null } = insight
        ? insight.holderOf({ name, watermark }, listed, this.#records, head.progress)
        : // Without the plan, the holder is known by having the state's watermark.
          {
            holder: [...this.#records.values()].find(
              ({ times }) => watermark !== null && times.some((time) => time.watermark === watermark),
            ),
          };
      if (holder) holds.set(holder, [...(holds.get(holder) ?? []), name]);
      const timed = watermark !== null || holder !== undefined || hasTimeWindows(declared);
      const movedMs = (watermark === null ? undefined : this.#moves.get(name)?.timeMs) ?? this.#startedMs;
      return {
        name,
        kind,
        detail: shapeInWords(declared),
        watermark,
        stalledMs: timed ? Math.max(0, Date.now() - movedMs) : null,
        heldBy: holder ? { source: holder.source, partition: holder.label } : null,
        side,
        openWindows: null,
        waitingRows: null,
      };
    });

    const partitions = listed.map((partition): Partition => {
      const { rows = 0, activeMs = null, times = [] } = this.#records.get(partitionId(partition)) ?? {};
      return {
        source: partition.source,
        partition: partition.label,
        rows,
        lastRowMs: rows > 0 ? activeMs : null,
        watermark: partitionWatermark(times),
        lag: insight?.lagOf(partition) ?? null,
        holds: holds.get(partition) ?? [],
      };
    });

    return {
      location: this.location,
      txid: head.txid,
      committedMs: head.last?.timeMs ?? null,
      rows: head.rows,
      backlog: head.last?.more ?? false,
      deadLetters: null,
      undelivered: [],
      hungCalls: [],
      states,
      partitionCount: partitions.length,
      partitions: partitions.sort(byConcern),
      commits: checkpoints.map(({ txid, timeMs, rows, deadLetters }) => ({
        txid,
        timeMs,
        rows,
        deadLetters,
        ...(insight?.timingOf(txid) ?? { tookMs: null, retries: null }),
      })),
    };
  }
}

function byConcern(a: Partition, b: Partition): number {
  return (
    b.holds.length - a.holds.length ||
    (a.watermark ?? Infinity) - (b.watermark ?? Infinity) ||
    (b.lag?.amount ?? 0) - (a.lag?.amount ?? 0)
  );
}

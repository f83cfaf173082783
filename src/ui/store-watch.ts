import type { Head, PartitionRecord, StoreReader } from '../contracts/store.ts';
import { isShelved, partitionId } from '../contracts/stored.ts';
import { ownRun, RunFinder } from '../inspect/state-run.ts';
import { inodeOf } from '../io/inode.ts';
import { redactUrl } from '../io/redact.ts';
import { HISTORY_TXIDS } from '../stores/rules.ts';
import { Cached, type Known } from './cached.ts';
import type { Insight } from './insight.ts';
import { describeInputs, describeRebuild } from './saved-inputs.ts';
import { Scanner } from './scanner.ts';
import { connect, type Census } from './scans.ts';
import type { Saved } from './shapes.ts';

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
  readonly #runs: RunFinder;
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
    this.#runs = new RunFinder(state);
  }

  static async open(state: string, insight?: Insight): Promise<StoreWatch> {
    return new StoreWatch(state, await connect(state), insight);
  }

  /** The file has been deleted or replaced, and the connection still reads the old one. */
  get outdated(): boolean {
    return inodeOf(this.#state) !== this.#inode;
  }

  async saved(): Promise<Known<Saved>> {
    const [{ value, error }, { value: census, error: uncounted }] = await Promise.all([
      this.#saved.get(),
      this.#census.get(),
    ]);
    if (!value || !census) return { value, error };
    const { deadLetters, undelivered, hungCalls } = census;
    const states = value.states.map((state) => ({ ...state, ...census.states.get(state.name) }));
    const countedMs = uncounted === undefined ? census.timeMs : null;
    return { value: { ...value, countedMs, deadLetters, undelivered, hungCalls, states }, error };
  }

  async close(): Promise<void> {
    await Promise.all([this.scanner.close(), this.reader.close(), this.#runs.close()]);
  }

  async #readHead(): Promise<Head> {
    const head = await this.reader.head();
    const watermarks = new Map(head.progress.watermarks);
    for (const name of this.#moves.keys()) if (!watermarks.has(name)) this.#moves.delete(name);
    for (const [name, watermark] of watermarks) {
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
    const isOwn = insight !== undefined && !insight.view.standsBy;
    const readMs = Date.now();
    const head = await this.#readHead();
    await this.#readRecords(head);
    const catalog = await this.reader.catalog();
    const checkpoints = await this.reader.checkpoints(COMMITS_SHOWN);
    const movedMs = (name: string): number => this.#moves.get(name)?.timeMs ?? this.#startedMs;
    const stored = { head, catalog, records: this.#records, movedMs };
    const inputs = await describeInputs(this.reader, stored, insight);
    return {
      location: this.location,
      readMs,
      countedMs: null,
      run: isOwn ? ownRun() : await this.#runs.find(head),
      rebuild: describeRebuild(stored, insight),
      txid: head.txid,
      committedMs: head.last?.timeMs ?? null,
      rows: head.rows,
      backlog: head.last?.more ?? false,
      deadLetters: null,
      undelivered: [],
      hungCalls: [],
      ...inputs,
      partitionCount: inputs.partitions.length,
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

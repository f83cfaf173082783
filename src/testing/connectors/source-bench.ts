// Plays a run's part towards a source: it lists, reads in batches, and commits a batch or drops it.
import { decode, encode } from '../../base/codec.ts';
import { messageOf, preview } from '../../base/errors.ts';
import { checkSource } from '../../connectors/define.ts';
import type { Awaitable, ListContext, Partition, ReadResult, Source } from '../../contracts/source.ts';
import { Bench, Breach, breach, expectRows, retried, type ConnectorOptions, type Place } from './rules.ts';

/** A new and empty table, topic or folder. */
export interface SourceInput<T, R = T> extends Place {
  /** A new instance of the source, as another process would make it. */
  source(): Source<T, any>; // eslint-disable-line @typescript-eslint/no-explicit-any
  /** Puts rows into the input, in any of its partitions. */
  add(rows: R[]): Awaitable<unknown>;
}

export interface SourceOptions<T, R = T> extends ConnectorOptions<R> {
  /** Takes from a row that the source gives the one that was added. Default: the row itself. */
  pick?(row: T): R;
}

/** Beyond so many reads of one batch or batches of one run, a source is taken to have no end. */
const STEPS_MAX = 1000;

export class SourceBench extends Bench<SourceInput<unknown>, unknown> {
  readonly pick: (row: unknown) => unknown;
  #added = 0;

  constructor(input: SourceInput<unknown>, options: SourceOptions<unknown>) {
    super(input, options);
    this.pick = options.pick ?? ((row) => row);
  }

  get added(): unknown[] {
    return this.rows(1, this.#added);
  }

  async add(count: number): Promise<void> {
    const rows = this.rows(this.#added + 1, (this.#added += count));
    await this.call('add', () => this.place.add(rows));
  }

  newSource(): Source<unknown> {
    const source = this.place.source();
    checkSource(source, 'What source() gives');
    return source;
  }
}

/** What a state holds after a commit. */
export interface Committed {
  /** Encoded, by partition. */
  readonly positions: ReadonlyMap<string, string>;
  readonly rows: readonly unknown[];
}

interface Reading {
  readonly source?: Source<unknown>;
  readonly from?: Committed;
  readonly follow?: boolean;
}

interface Batching {
  readonly limit: number;
  /** Each first read of a partition starts while another of the same position is under way. */
  readonly hasRival?: boolean;
  /** A batch that is not committed yet, which this one overlaps. */
  readonly after?: Committed | undefined;
}

/** One run. */
export class Reader {
  readonly source: Source<unknown>;
  committed: Committed;
  /** The first read that passed its limit, in words. */
  overrun: string | undefined;
  readonly #bench: SourceBench;
  readonly #context: Omit<ListContext<unknown>, 'positions'>;
  /** Positions that were promised never to change, with their text at the time. */
  readonly #immutables: [position: unknown, text: string][] = [];
  #partitions: Partition[] = [];
  #isOpen = true;
  #hasRecovered = false;

  constructor(bench: SourceBench, { source = bench.newSource(), from, follow = false }: Reading = {}) {
    this.source = source;
    this.committed = from ?? { positions: new Map(), rows: [] };
    this.#bench = bench;
    this.#context = { pipeline: 'shop', name: 'in', follow, notice() {} };
    bench.atEnd(() => this.close());
    source.open?.();
  }

  async list(): Promise<Partition[]> {
    const given = await retried(() =>
      this.#bench.call('partitions', () => this.source.partitions(this.#listContext())),
    );
    const all = (Array.isArray(given) ? (given as typeof given) : []).map((one) =>
      typeof one === 'string' ? { id: one } : one,
    );
    const ids = new Set(all.map((one) => one?.id).filter((id) => typeof id === 'string'));
    if (!Array.isArray(given) || ids.size < given.length)
      breach(`partitions() gave ${preview(given)}. Return an array of distinct strings.`);
    return all;
  }

  /** Reads each partition once, or to the end of a transaction. Gives what a commit would leave, if anything moved. */
  async batch(batching: Batching): Promise<Committed | undefined> {
    const { after } = batching;
    if (!this.#hasRecovered) await this.#tell([...this.committed.positions]);
    this.#hasRecovered = true;
    if (!after) this.#partitions = await this.list();
    const { positions, rows } = after ?? this.committed;
    const next = await retried(async () => {
      const read = { positions: new Map(positions), rows: [...rows] };
      for (const partition of this.#partitions) await this.#readWhole(partition, batching, read);
      return read;
    });
    for (const [position, text] of this.#immutables)
      if (encode(position) !== text) breach(`The position ${text} was given as immutable, and has changed.`);
    return this.#moved(next).length > 0 ? next : undefined;
  }

  async commit(next: Committed): Promise<void> {
    const moved = this.#moved(next);
    this.committed = next;
    await this.#tell(moved);
  }

  /** Commits batches until one is empty. `step` may do more than one `batch`. */
  async toEnd(step: () => Promise<Committed | undefined>): Promise<void> {
    for (let batches = 0, next; (next = await step()); batches++) {
      await this.commit(next);
      if (batches < STEPS_MAX && next.rows.length <= 10 * this.#bench.added.length) continue;
      this.expect('It does not come to an end');
      breach(
        'Its position keeps moving, though no rows come. At the end, return the position that was given.',
      );
    }
  }

  /** All that was added must be committed, once. */
  expect(when: string): void {
    expectRows(when, this.committed.rows, this.#bench.added);
  }

  /** As a run that is about to take over. */
  async check(source: Source<unknown>): Promise<void> {
    await this.#bench.call('check', () => source.check!(this.#listContext()));
  }

  async close(): Promise<void> {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    await this.#bench.call('close', () => this.source.close?.());
  }

  #listContext(): ListContext<unknown> {
    const positions = new Map([...this.committed.positions].map(([id, text]) => [id, decode(text)]));
    return { ...this.#context, positions };
  }

  #moved({ positions }: Committed): [string, string][] {
    return [...positions].filter(([id, text]) => this.committed.positions.get(id) !== text);
  }

  async #tell(positions: readonly [string, string][]): Promise<void> {
    for (const [id, text] of positions)
      await retried(() =>
        this.#bench.call('committed', () => this.source.committed?.(id, decode(text), this.#context)),
      );
  }

  async #readWhole(
    { id, hint }: Partition,
    { limit, hasRival }: Batching,
    into: { positions: Map<string, string>; rows: unknown[] },
  ): Promise<void> {
    for (let reads = 0, isPartial = false; reads === 0 || isPartial; reads++) {
      if (reads > STEPS_MAX) breach('Its results stay partial. End a transaction with partial: false.');
      const from = into.positions.get(id);
      const read = (most: number): Promise<ReadResult<unknown, unknown>> =>
        this.#bench.call('read', () =>
          this.source.read(id, from === undefined ? undefined : decode(from), most, {
            ...this.#context,
            hint,
          }),
        );
      // The rival belongs to an abandoned attempt, so nobody hears how it ends.
      const rival = hasRival && reads === 0 ? read(limit + 1).catch((error: unknown) => error) : undefined;
      const result = await read(limit);
      const outcome = await rival;
      if (outcome instanceof Breach) throw outcome;
      const to = this.#positionOf(result) ?? from;
      if (result.rows.length > limit)
        this.overrun ??= `read() gave ${result.rows.length} rows for a limit of ${limit}.`;
      const [unreadable] = result.unreadable ?? [];
      if (unreadable) breach(`It could not read ${preview(unreadable.text, 60)}: ${unreadable.cause}`);
      if (to === from && result.rows.length > 0)
        breach('read() gave rows without a new position, so they would be counted again.');
      isPartial = to === from ? isPartial && result.partial !== false : result.partial === true;
      if (to !== undefined) into.positions.set(id, to);
      for (const row of result.rows) into.rows.push(this.#bench.pick(row));
    }
  }

  #positionOf(result: ReadResult<unknown, unknown>): string | undefined {
    if (!Array.isArray(result?.rows)) breach(`read() gave ${preview(result)}. Return { rows, position }.`);
    if (result.position === undefined) return undefined;
    let text;
    try {
      text = encode(result.position);
    } catch (error) {
      breach(`Its position ${preview(result.position, 80)} cannot be stored: ${messageOf(error)}`);
    }
    if (result.immutable) this.#immutables.push([result.position, text]);
    return text;
  }
}

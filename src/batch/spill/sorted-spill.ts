// A sorted map in scratch space. It takes its items in lots, and memory holds only block bounds and Bloom filters.
import { total } from '../../base/total.ts';
import type { Work } from '../stage-bolt.ts';

const BLOCK_LENGTH = 4096;
/** So many runs of one level are merged into one of the next. */
const RUNS_PER_LEVEL = 8;
const FILTER_BITS_PER_ITEM = 24;
const FILTER_PROBES = 3;
const YIELD_AFTER_BLOCKS = 64;

/** Both parts are plain JSON. */
export type Item<P, V> = readonly [place: P, value: V];

export interface Layout<P, V> {
  compare(a: P, b: P): number;
  /** Hashes by which the place may be sought. */
  hashesOf?(place: P): readonly number[];
  /** Of two values at one place. By default the newer stays. */
  join?(newer: V, older: V): V;
}

class Run<P, V> {
  readonly level: number;
  readonly firsts: P[] = [];
  readonly blocks: (() => string)[] = [];
  count = 0;
  readonly #filter: Uint8Array;
  #cached: { block: number; items: Item<P, V>[] } | undefined;

  constructor(level: number, countMax: number) {
    this.level = level;
    this.#filter = new Uint8Array(Math.ceil((FILTER_BITS_PER_ITEM * countMax) / 8));
  }

  /** Says whether the filter may have had the hash already. */
  probe(hash: number, adds = false): boolean {
    const filter = this.#filter;
    for (let i = 0; i < FILTER_PROBES; i++) {
      hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + 1;
      const [byte, bit] = [(hash >>> 3) % filter.length, 1 << (hash & 7)];
      if (adds) filter[byte]! |= bit;
      else if (!(filter[byte]! & bit)) return false;
    }
    return true;
  }

  *from(place: P | undefined, compare: Layout<P, V>['compare']): Generator<Item<P, V>, undefined> {
    let block = 0;
    for (let high = this.firsts.length; place !== undefined && high - block > 1;) {
      const middle = (block + high) >>> 1;
      if (compare(this.firsts[middle]!, place) <= 0) block = middle;
      else high = middle;
    }
    for (; block < this.blocks.length; block++) {
      if (this.#cached?.block !== block)
        this.#cached = { block, items: JSON.parse(this.blocks[block]!()) as Item<P, V>[] };
      for (const item of this.#cached.items) {
        if (place !== undefined && compare(item[0], place) < 0) continue;
        place = undefined;
        yield item;
      }
    }
  }
}

export class SortedSpill<P, V> {
  readonly #work: Work;
  readonly #layout: Layout<P, V>;
  /** Newest first. */
  readonly #runs: Run<P, V>[] = [];

  constructor(work: Work, layout: Layout<P, V>) {
    this.#work = work;
    this.#layout = layout;
  }

  get isEmpty(): boolean {
    return this.#runs.length === 0;
  }

  /** Sorts the items, whose places must differ. */
  async add(items: Item<P, V>[]): Promise<void> {
    if (items.length === 0) return;
    const { compare } = this.#layout;
    const runs = this.#runs;
    items.sort((a, b) => compare(a[0], b[0]));
    runs.unshift(await this.#write(new Run(0, items.length), items));
    while (runs[RUNS_PER_LEVEL - 1]?.level === runs[0]!.level) {
      const sources = runs.slice(0, RUNS_PER_LEVEL);
      const count = total(sources, (run) => run.count);
      const merged = await this.#write(new Run(runs[0]!.level + 1, count), this.#merged(sources));
      runs.splice(0, RUNS_PER_LEVEL, merged);
    }
  }

  /** The newest value at the place, which has that hash. */
  find(place: P, hash: number): V | undefined {
    const { compare } = this.#layout;
    for (const run of this.#runs) {
      const item = run.probe(hash) ? run.from(place, compare).next().value : undefined;
      if (item && compare(item[0], place) === 0) return item[1];
    }
    return undefined;
  }

  /** The items from a place on. With a `hash`, some whose places do not have it may be left out. */
  from(place?: P, hash?: number): Generator<Item<P, V>, undefined> {
    return this.#merged(
      this.#runs.filter((run) => hash === undefined || run.probe(hash)),
      place,
    );
  }

  *#merged(runs: readonly Run<P, V>[], place?: P): Generator<Item<P, V>, undefined> {
    const { compare, join } = this.#layout;
    const rests = runs.map((run) => run.from(place, compare));
    const heads = rests.map((rest) => rest.next().value);
    for (const tied: number[] = []; ; tied.length = 0) {
      let least: Item<P, V> | undefined;
      for (let i = 0; i < heads.length; i++) {
        const head = heads[i];
        const order = !head ? 1 : least ? compare(head[0], least[0]) : -1;
        if (order < 0) [least, tied.length] = [head, 0];
        else if (order === 0 && join) least = [head![0], join(least![1], head![1])];
        if (order <= 0) tied.push(i);
      }
      if (!least) return;
      for (const i of tied) heads[i] = rests[i]!.next().value;
      yield least;
    }
  }

  async #write(run: Run<P, V>, items: Iterable<Item<P, V>>): Promise<Run<P, V>> {
    const work = this.#work;
    let texts = '';
    const seal = (): number => run.blocks.push(work.scratch.put(`${texts}]`));
    for (const item of items) {
      if (texts === '') run.firsts.push(item[0]);
      texts += (texts === '' ? '[' : ',') + JSON.stringify(item);
      run.count++;
      for (const hash of this.#layout.hashesOf?.(item[0]) ?? []) run.probe(hash, true);
      if (texts.length < BLOCK_LENGTH) continue;
      const blocks = seal();
      texts = '';
      if (blocks % YIELD_AFTER_BLOCKS > 0) continue;
      work.pulse();
      await work.yieldThread();
    }
    if (texts !== '') seal();
    return run;
  }
}

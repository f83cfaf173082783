// What a task has written in a batch too large for memory. It lies over the store until the batch is staged.
import { lengthOf } from '../../base/codec.ts';
import { compareText, hashText } from '../../base/key.ts';
import { pieces } from '../../base/pieces.ts';
import { total } from '../../base/total.ts';
import type { TimerClock } from '../../contracts/operator.ts';
import type {
  EntryWrites,
  RangeRequest,
  Store,
  Stored,
  StoredTimer,
  TimerPage,
  TimerWrites,
} from '../../contracts/store.ts';
import { placeOf } from '../keyed/state/range-index.ts';
import { compareTimers } from '../keyed/state/timer-queue.ts';
import type { Work } from '../stage-bolt.ts';
import { SortedSpill, type Item } from './sorted-spill.ts';

export type StateReads = Pick<Store, 'readEntries' | 'readRanges' | 'readTimers'>;

export interface StateWrites {
  readonly entries: readonly EntryWrites[];
  readonly timers: readonly TimerWrites[];
}

/** `[null]` deletes. */
type Entry = [value: Stored | null, shown?: Stored | null, start?: number | null, end?: number | null];
type Range = [subkey: string, value: Stored][];

/** What an item costs in a piece, beyond its text. */
const ITEM_BYTES = 128;
/** Reads past deleted entries grow up to this. */
const RANGE_ROWS_MAX = 4096;

const keyOf = (place: string): string => place.slice(0, place.indexOf('\n'));

export class Overlay implements StateReads {
  readonly #work: Work;
  readonly #name: string;
  readonly #entries: SortedSpill<string, Entry>;
  /** A timer's place is the timer without its value. `false` deletes it. */
  readonly #timers: Record<TimerClock, SortedSpill<StoredTimer, string | null | false>>;

  constructor(work: Work, name: string) {
    this.#work = work;
    this.#name = name;
    const hashesOf = (place: string): number[] => [hashText(place), hashText(keyOf(place))];
    this.#entries = new SortedSpill(work, { compare: compareText, hashesOf });
    const layout = { compare: compareTimers };
    this.#timers = { event: new SortedSpill(work, layout), wall: new SortedSpill(work, layout) };
  }

  get isEmpty(): boolean {
    return [this.#entries, ...Object.values(this.#timers)].every(({ isEmpty }) => isEmpty);
  }

  async add({ entries, timers }: StateWrites): Promise<void> {
    for (const { keys, values, details } of entries) {
      const items = keys.map((key, i): Item<string, Entry> => {
        const shown = details?.shown[i] ?? null;
        return [
          placeOf(key, details?.subkeys[i] ?? ''),
          shown === null ? [values[i]!] : [values[i]!, shown, details!.starts[i], details!.ends[i]],
        ];
      });
      await this.#entries.add(items);
    }
    for (const { clock, set, deleted } of timers) {
      const items = [...set, ...deleted].map(
        (timer, i) => [{ ...timer, value: null }, i < set.length && timer.value] as const,
      );
      await this.#timers[clock].add(items);
    }
  }

  /** All the entries that were written, each once. */
  *entries(bytesMax: number): Generator<EntryWrites> {
    const bytesOf = ([place, [value, shown]]: Item<string, Entry>): number =>
      ITEM_BYTES + place.length + lengthOf(value) + lengthOf(shown);
    for (const items of pieces(this.#entries.from(), bytesOf, bytesMax)) {
      const keys = items.map(([place]) => keyOf(place));
      yield {
        name: this.#name,
        keys,
        values: items.map(([, entry]) => entry[0]),
        details: {
          subkeys: items.map(([place], i) => place.slice(keys[i]!.length + 1)),
          shown: items.map(([, entry]) => entry[1] ?? null),
          starts: items.map(([, entry]) => entry[2] ?? null),
          ends: items.map(([, entry]) => entry[3] ?? null),
        },
      };
    }
  }

  *timers(bytesMax: number): Generator<TimerWrites> {
    const bytesOf = ([{ key, id }, value]: Item<StoredTimer, unknown>): number =>
      ITEM_BYTES + key.length + id.length + lengthOf(value);
    for (const clock of ['event', 'wall'] as const) {
      for (const items of pieces(this.#timers[clock].from(), bytesOf, bytesMax)) {
        const set = items.flatMap(([timer, value]) => (value === false ? [] : { ...timer, value }));
        const deleted = items.flatMap(([timer, value]) => (value === false ? timer : []));
        yield { name: this.#name, clock, set, deleted };
      }
    }
  }

  async readEntries(
    name: string,
    keys: readonly string[],
    subkeys: readonly string[],
    bytesMax: number = Infinity,
  ): Promise<(Stored | null)[] | undefined> {
    const values = new Array<Stored | null>(keys.length);
    const rest: number[] = [];
    for (const [i, key] of keys.entries()) {
      const place = placeOf(key, subkeys[i]!);
      const entry = this.#entries.find(place, hashText(place));
      if (!entry) rest.push(i);
      else if ((bytesMax -= lengthOf((values[i] = entry[0]))) < 0) return undefined;
    }
    const pick = (texts: readonly string[]): string[] => rest.map((i) => texts[i]!);
    const stored = await this.#work.env.store.readEntries(name, pick(keys), pick(subkeys), bytesMax);
    stored?.forEach((value, i) => (values[rest[i]!] = value));
    return stored && values;
  }

  async readRanges(
    name: string,
    ranges: readonly RangeRequest[],
    bytesMax: number = Infinity,
  ): Promise<Range[] | undefined> {
    const stored = await this.#work.env.store.readRanges(name, ranges, bytesMax);
    if (!stored) return undefined;
    const found: Range[] = [];
    for (const [i, range] of ranges.entries()) {
      const entries = await this.#range(range, stored[i]!);
      if ((bytesMax -= total(entries, ([, value]) => lengthOf(value))) < 0) return undefined;
      found.push(entries);
    }
    return found;
  }

  /** `page` is the store's answer to the same request. */
  async #range({ key, from, to, limit }: RangeRequest, page: Range): Promise<Range> {
    const found: Range = [];
    const spilled = this.#entries.from(placeOf(key, from), hashText(key));
    const end = placeOf(key, to);
    let own = spilled.next().value;
    for (let at = 0, pageRows = limit; found.length < limit;) {
      if (at === pageRows) {
        pageRows = Math.max(limit, Math.min(2 * pageRows, RANGE_ROWS_MAX));
        const next = { key, from: `${page.at(-1)![0]}\x01`, to, limit: pageRows };
        [page, at] = [(await this.#work.env.store.readRanges(this.#name, [next]))![0]!, 0];
      }
      const stored = page[at];
      const subkey = own && compareText(own[0], end) < 0 ? own[0].slice(key.length + 1) : undefined;
      if (!stored && subkey === undefined) break;
      const order = subkey === undefined ? 1 : stored ? compareText(subkey, stored[0]) : -1;
      if (order >= 0) at++;
      if (order > 0) found.push(stored!);
      else {
        if (own![1][0] !== null) found.push([subkey!, own![1][0]]);
        own = spilled.next().value;
      }
    }
    return found;
  }

  async readTimers(name: string, clock: TimerClock, page: TimerPage): Promise<StoredTimer[]> {
    const found: StoredTimer[] = [];
    let { after, bytesMax = Infinity } = page;
    const spilled = this.#timers[clock].from(after && { ...after, value: null });
    let own = spilled.next().value;
    if (own && after && compareTimers(own[0], after) === 0) own = spilled.next().value;
    for (let stored: StoredTimer[] = [], at = 0, hasMore = true; found.length < page.limit && bytesMax > 0;) {
      if (at === stored.length && hasMore) {
        [stored, at] = [await this.#work.env.store.readTimers(name, clock, { ...page, after }), 0];
        [after, hasMore] = [stored.at(-1), stored.length > 0];
      }
      let timer = stored[at];
      if (!timer && !own) break;
      const order = !own ? 1 : timer ? compareTimers(own[0], timer) : -1;
      if (order >= 0) at++;
      if (order <= 0) {
        timer = own![1] === false ? undefined : { ...own![0], value: own![1] };
        own = spilled.next().value;
      }
      if (timer) found.push(timer);
      bytesMax -= lengthOf(timer?.value);
    }
    return found;
  }
}

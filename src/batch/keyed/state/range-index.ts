import { compareText, detached } from '../../../base/key.ts';
import type { Steps } from '../../../base/slicer.ts';
import type { RangeRequest } from '../../../contracts/store.ts';
import { sortedMap } from './sorted-map.ts';

const PLACE_BYTES = 128;
const STEP_PLACES = 1024;
/** Above the first character of every subkey. */
const KEY_END = '\x7f';

export const placeOf = (key: string, subkey: string): string => `${key}\n${subkey}`;

/** Sorts the ranges and joins overlaps, so that a hot key's entries are read once. */
export function joinRanges(ranges: RangeRequest[]): RangeRequest[] {
  const joined: RangeRequest[] = [];
  for (const next of ranges.sort((a, b) => compareText(a.key, b.key) || compareText(a.from, b.from))) {
    const last = joined.at(-1);
    const joins =
      last?.key === next.key &&
      last.limit === next.limit &&
      (last.limit === Infinity ? compareText(next.from, last.to) <= 0 : last.from === next.from);
    if (!joins) joined.push(next);
    else if (compareText(next.to, last.to) > 0) joined[joined.length - 1] = { ...last, to: next.to };
  }
  return joined;
}

/** The cached cells in order, and the stretches of that order in which the cache has all there is. */
export class RangeIndex {
  /** The subkey at each place. */
  readonly #live = sortedMap<string, string>(compareText);
  /** From start to end. Stretches neither overlap nor touch. */
  readonly #covered = sortedMap<string, string>(compareText);
  readonly #pageRowsMin: number;
  readonly #loadsKeys: boolean;
  #coveredLength = 0;
  readonly #missing: RangeRequest[] = [];

  constructor(pageRowsMin: number, loadsKeys: boolean) {
    this.#loadsKeys = loadsKeys;
    this.#pageRowsMin = pageRowsMin;
  }

  get isMissing(): boolean {
    return this.#missing.length > 0;
  }

  /** Without the text of the cells' places. A stretch costs memory even where it holds no cell. */
  get bytes(): number {
    return (this.#live.size + this.#covered.size) * PLACE_BYTES + this.#coveredLength;
  }

  update(key: string, subkey: string, present: boolean): void {
    if (present) this.#live.set(placeOf(detached(key), subkey), subkey);
    else this.#live.delete(placeOf(key, subkey));
  }

  /** An index of some of the cells, which covers nothing. */
  *uncovered(keeps: (key: string, subkey: string) => boolean): Steps<RangeIndex> {
    const index = new RangeIndex(this.#pageRowsMin, this.#loadsKeys);
    let seen = 0;
    for (const [place, subkey] of this.#live.entries()) {
      if (keeps(place.slice(0, -subkey.length - 1), subkey)) index.#live.set(place, subkey);
      if (++seen % STEP_PLACES === 0) yield;
    }
    return index;
  }

  /** The end of the stretch that holds the subkey, or the subkey if there is none. */
  #coveredTo(key: string, subkey: string): string {
    const start = placeOf(key, subkey);
    const stretchEnd = this.#covered.getPairOrNextLower(start)?.[1];
    return stretchEnd && compareText(stretchEnd, start) > 0 ? stretchEnd.slice(key.length + 1) : subkey;
  }

  covers(key: string, subkey: string): boolean {
    return this.#coveredTo(key, subkey) !== subkey;
  }

  /**
   * On a miss, where keys are loaded: asks for the key's next page too, so that it is soon all here and misses no
   * more. Says whether that is its first page, which is most likely all that the miss needs.
   */
  wantMoreOf(key: string): boolean {
    if (!this.#loadsKeys) return false;
    const from = this.#coveredTo(key, '');
    if (from !== KEY_END) this.#missing.push({ key, from, to: KEY_END, limit: this.#pageRowsMin });
    return from === '';
  }

  want(key: string, from: string, to: string, limit: number): boolean {
    const coveredTo = this.#coveredTo(key, from);
    if (compareText(coveredTo, to) >= 0) return true;
    if (limit < Infinity && this.read(key, from, coveredTo, limit).length >= limit) return true;
    if (this.wantMoreOf(key)) return false;
    this.#missing.push({ key, from: coveredTo, to, limit: Math.max(limit, this.#pageRowsMin) });
    return false;
  }

  /** The subkeys in the range. */
  read(key: string, from: string, to: string, limit: number): string[] {
    const subkeys: string[] = [];
    if (limit <= 0) return subkeys;
    this.#live.forRange(placeOf(key, from), placeOf(key, to), false, (_, subkey) =>
      subkeys.push(subkey) >= limit ? { break: true } : undefined,
    );
    return subkeys;
  }

  /** What must be read, in the order in which it was wanted. */
  takeMissing(): RangeRequest[] {
    return this.#missing.splice(0);
  }

  /** Records a read. `lastSubkey` is given when its limit cut it short. */
  cover({ key: given, from, to }: RangeRequest, lastSubkey: string | undefined): void {
    const key = detached(given);
    let start = placeOf(key, from);
    // Subkeys hold no NUL, so this is the very next one.
    let end = placeOf(key, lastSubkey === undefined ? to : `${lastSubkey}\x01`);
    for (;;) {
      const stretch = this.#covered.getPairOrNextLower(end);
      if (!stretch || compareText(stretch[1], start) < 0) break;
      if (compareText(stretch[0], start) < 0) start = stretch[0];
      if (compareText(stretch[1], end) > 0) end = stretch[1];
      this.#covered.delete(stretch[0]);
      this.#coveredLength -= stretch[0].length + stretch[1].length;
    }
    this.#covered.set(start, end);
    this.#coveredLength += start.length + end.length;
  }
}

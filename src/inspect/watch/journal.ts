// The keys that a job's own commits have written, so that a watch reads those and not its whole range.
import { compareText } from '../../base/key.ts';
import { total } from '../../base/total.ts';
import type { Written } from '../../contracts/events.ts';
import type { Head, KeyRange } from '../../contracts/store.ts';
import type { Selection } from './selection.ts';

export type Stamp = Pick<Head, 'lineage' | 'owner' | 'attempt' | 'txid'>;

/** Past it the oldest commits are forgotten, and watches read their ranges again. */
const BYTES_MAX = 16 * 2 ** 20;
const ITEM_BYTES = 32;
/** So many ranges are looked for one by one, before the keys are worth sorting. */
const SEARCHES_UNSORTED = 8;

/** Whatever changes a state other than by a plain commit also changes one of these. */
const isSameAttempt = (a: Stamp, b: Stamp): boolean =>
  a.lineage === b.lineage && a.owner === b.owner && a.attempt === b.attempt;

export const isSameCommit = (a: Stamp | undefined, b: Stamp): boolean =>
  a !== undefined && isSameAttempt(a, b) && a.txid === b.txid;

export class Journal {
  #fence: Pick<Stamp, 'owner' | 'attempt'> | undefined;
  #txid = 0;
  /** Without a gap, up to `#txid`. */
  #commits: { states: Written['states']; bytes: number }[] = [];
  #bytes = 0;

  add(txid: number, { owner, attempt, states }: Written): void {
    if (!this.hears({ owner, attempt }) || txid !== this.#txid + 1) this.forgetUpTo(Infinity);
    this.#fence = { owner, attempt };
    this.#txid = txid;
    const bytesOf = (key: string): number => ITEM_BYTES + key.length;
    const bytes = ITEM_BYTES + total(states, ([name, keys]) => bytesOf(name) + total(keys ?? [], bytesOf));
    this.#commits.push({ states, bytes });
    this.#bytes += bytes;
    while (this.#bytes > BYTES_MAX) this.#bytes -= this.#commits.shift()!.bytes;
  }

  forgetUpTo(txid: number): void {
    const kept = Math.max(0, this.#txid - txid);
    const gone = this.#commits.splice(0, Math.max(0, this.#commits.length - kept));
    this.#bytes -= total(gone, ({ bytes }) => bytes);
  }

  /** Whether it is told of this attempt's commits. */
  hears({ owner, attempt }: Pick<Stamp, 'owner' | 'attempt'>): boolean {
    return this.#fence?.owner === owner && this.#fence.attempt === attempt;
  }

  /** A server may show a commit before it has answered the committer. */
  awaits(head: Stamp): boolean {
    return this.hears(head) && head.txid > this.#txid;
  }

  /** Gives a function that says which selected keys were written after a commit and up to `head`, if that is known. */
  upTo(head: Stamp): (name: string, selection: Selection, since: Stamp | undefined) => string[] | undefined {
    const known = new Map<string, KeySet | undefined>();
    return (name, selection, since) => {
      if (isSameCommit(since, head)) return [];
      if (!since || !isSameAttempt(since, head) || !this.hears(head)) return undefined;
      const id = `${since.txid} ${name}`;
      if (!known.has(id)) known.set(id, this.#between(name, since.txid, head.txid));
      return known.get(id)?.within(selection);
    };
  }

  #between(name: string, after: number, upTo: number): KeySet | undefined {
    const before = this.#txid - this.#commits.length;
    if (after < before || after > upTo || upTo > this.#txid) return undefined;
    const found = new Set<string>();
    for (const { states } of this.#commits.slice(after - before, upTo - before)) {
      for (const [, keys] of states.filter(([state]) => state === name)) {
        if (!keys) return undefined;
        for (const key of keys) found.add(key);
      }
    }
    return new KeySet(found);
  }
}

class KeySet {
  readonly #keys: Set<string>;
  #list: string[] | undefined;
  #searches = 0;

  constructor(keys: Set<string>) {
    this.#keys = keys;
  }

  within(selection: Selection): string[] {
    return 'keys' in selection
      ? selection.keys.filter((key) => this.#keys.has(key))
      : selection.ranges.flatMap((range) => this.#inRange(range));
  }

  #inRange([from, to]: KeyRange): string[] {
    const list = (this.#list ??= [...this.#keys]);
    if (++this.#searches < SEARCHES_UNSORTED)
      return list.filter((key) => compareText(from, key) <= 0 && compareText(key, to) < 0);
    if (this.#searches === SEARCHES_UNSORTED) list.sort(compareText);
    return list.slice(countBelow(list, from), countBelow(list, to));
  }
}

function countBelow(sorted: readonly string[], bound: string): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareText(sorted[middle]!, bound) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

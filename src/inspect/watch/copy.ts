// The watched keys and their values as of one commit. A later copy shares all that has not changed with the one before,
// so a reader that is behind costs only what has changed since.
import diffModule from 'sorted-btree/extended/diffAgainst.js';
import { lengthOf } from '../../base/codec.ts';
import { compareText, detached } from '../../base/key.ts';
import { sortedMap } from '../../batch/keyed/state/sorted-map.ts';
import type { Stored } from '../../contracts/store.ts';

// The package is CommonJS: Node gives its whole exports as the default, and bundlers give the function.
const diff = diffModule.default ?? diffModule;

/** A deleted key has no value. */
export type Change = readonly [key: string, value: Stored | undefined];

export interface Changes {
  readonly count: number;
  readonly items: Iterator<Change>;
}

type Tree = ReturnType<typeof sortedMap<string, Stored>>;

const ENTRY_BYTES = 64;
/** Roughly its memory. */
const sizeOf = (key: string, value: Stored | undefined): number =>
  value === undefined ? 0 : ENTRY_BYTES + key.length + lengthOf(value);
const sizeOfChange = (key: string, old: Stored | undefined, value: Stored | undefined): number =>
  ENTRY_BYTES + key.length + lengthOf(old) + lengthOf(value);

/** It is changed only between `draft` and the moment at which readers get it. */
export class Copy {
  bytes = 0;
  /** The size of all the changes up to it, so no net change between two copies is above their difference. */
  #churn = 0;
  /** The churn up to which it is known not to be too far behind. */
  #safeUpTo = 0;
  #tree: Tree = sortedMap(compareText);
  /** The changes since earlier copies, which their readers share. */
  readonly #since = new WeakMap<Copy, Change[]>();
  /** Those since the copy that it was drafted from, unless that was empty. */
  #made: Change[] | undefined;

  get size(): number {
    return this.#tree.size;
  }

  draft(): Copy {
    const next = new Copy();
    next.bytes = this.bytes;
    next.#churn = this.#churn;
    next.#tree = this.#tree.clone();
    // The list lives only as long as a reader has this copy.
    if (this.size > 0) next.#since.set(this, (next.#made = []));
    return next;
  }

  /** Ends a draft, and says whether it differs from its original. */
  seal(original: Copy): boolean {
    this.#made = undefined;
    return this.#churn > original.#churn;
  }

  /** At most once for each key. */
  set(key: string, value: Stored | undefined, old: Stored | undefined = this.#tree.get(key)): void {
    if (value === old) return;
    const change = [detached(key), typeof value === 'string' ? detached(value) : value] as const;
    if (change[1] === undefined) this.#tree.delete(key);
    else this.#tree.set(change[0], change[1]);
    this.#made?.push(change);
    this.bytes += sizeOf(key, value) - sizeOf(key, old);
    this.#churn += sizeOfChange(key, old, value);
  }

  entries(): Iterator<[string, Stored], undefined> {
    return this.#tree.entries();
  }

  changesSince(earlier: Copy): Changes {
    if (earlier.size === 0) return { count: this.size, items: this.entries() };
    if (!this.#since.has(earlier)) {
      const found: Change[] = [];
      this.#compare(earlier, (key, _, value) => void found.push([key, value]));
      this.#since.set(earlier, found);
    }
    const list = this.#since.get(earlier)!;
    return { count: list.length, items: list.values() };
  }

  /** Whether the net change up to `later` is too large. That is measured again only after an eighth of the limit. */
  isBehind(later: Copy, bytesMax: number): boolean {
    if (later.#churn <= Math.max(this.#churn + bytesMax, this.#safeUpTo)) return false;
    let bytes = 0;
    later.#compare(this, (...change) =>
      (bytes += sizeOfChange(...change)) > bytesMax ? { break: true } : undefined,
    );
    if (bytes > bytesMax) return true;
    this.#safeUpTo = later.#churn + Math.max(bytesMax - bytes, bytesMax / 8);
    return false;
  }

  #compare(
    earlier: Copy,
    found: (key: string, old: Stored | undefined, value: Stored | undefined) => { break: true } | undefined,
  ): void {
    diff(
      earlier.#tree,
      this.#tree,
      (key, old) => found(key, old, undefined),
      (key, value) => found(key, undefined, value),
      found,
    );
  }
}

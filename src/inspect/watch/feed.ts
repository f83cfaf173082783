import { compareText } from '../../base/key.ts';
import type { Stored } from '../../contracts/store.ts';
import { Copy } from './copy.ts';
import type { Stamp } from './journal.ts';
import type { Selection } from './selection.ts';
import { overdue } from './turns.ts';
import type { Values } from './values.ts';
import type { Latest, Watcher } from './watcher.ts';

export const idOf = (name: string, selection: Selection): string => JSON.stringify([name, selection]);

/** One selection of one name, with the copy that all its watchers share. */
export class Feed implements Latest {
  readonly id: string;
  readonly name: string;
  readonly selection: Selection;
  readonly watchers: Set<Watcher> = new Set();
  /** Those that wait for their first commit, which must have been read after they came. */
  readonly joining: Set<Watcher> = new Set();
  copy: Copy = new Copy();
  /** The commit that the copy equals. */
  at: Stamp | undefined;
  /** That commit has no such name. */
  isAbsent = false;

  constructor(name: string, selection: Selection) {
    this.id = idOf(name, selection);
    this.name = name;
    this.selection = selection;
  }

  get txid(): number {
    return this.at!.txid;
  }

  /** A draft in which some keys have these values, or none. */
  async patched(keys: readonly string[], values: ReadonlyMap<string, Stored>): Promise<Copy> {
    const next = this.copy.draft();
    for (const [i, key] of keys.entries()) {
      next.set(key, values.get(key));
      if (i % 1024 === 1023) await overdue();
    }
    return next;
  }

  /** A draft that has just these values. It is left unfinished once it is above `bytesMax`. */
  async replaced(values: Values | [], bytesMax: number): Promise<Copy> {
    const next = this.copy.draft();
    const olds = this.copy.entries();
    let old = olds.next().value;
    for await (const page of values) {
      for (const [key, value] of page) {
        for (; old && compareText(old[0], key) < 0; old = olds.next().value)
          next.set(old[0], undefined, old[1]);
        if (old?.[0] !== key) next.set(key, value);
        else {
          next.set(key, value, old[1]);
          old = olds.next().value;
        }
      }
      if (next.bytes > bytesMax) return next;
    }
    for (let i = 1; old; old = olds.next().value, i++) {
      next.set(old[0], undefined, old[1]);
      if (i % 1024 === 0) await overdue();
    }
    return next;
  }

  /** Moves to a commit, with a draft if any key may have changed. */
  advance({ lineage, owner, attempt, txid }: Stamp, draft?: Copy): void {
    this.at = { lineage, owner, attempt, txid };
    if (!draft?.seal(this.copy)) return;
    this.copy = draft;
    for (const watcher of this.watchers) if (watcher.hasBegun) watcher.follow(this);
  }

  admit(watchers: readonly Watcher[]): void {
    for (const watcher of watchers) if (this.joining.delete(watcher)) watcher.follow(this);
  }

  fail(error: unknown): void {
    for (const watcher of this.watchers) watcher.fail(error);
  }
}

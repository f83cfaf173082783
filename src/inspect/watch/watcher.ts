import { LeisterError } from '../../base/errors.ts';
import type { Stored } from '../../contracts/store.ts';
import { Copy, type Changes } from './copy.ts';

export const BEHIND_MB = 16;
const NOTHING = new Copy();

/** A change with its key and value still encoded. */
export interface StoredChange {
  readonly txid: number;
  readonly key: string;
  readonly value: Stored | undefined;
  readonly last: boolean;
}

/** What a watcher follows. */
export interface Latest {
  readonly name: string;
  readonly copy: Copy;
  readonly txid: number;
}

/** One reader's place. It holds the copy that the reader is being brought to, and no queue. */
export class Watcher {
  /** Resolves once the name has been found, or the watch has ended. It rejects if the watch cannot begin. */
  readonly opened: Promise<void>;
  /** The name is there, though it may have no commit to show yet. */
  isFound = false;
  readonly #onEnd: () => void;
  #open!: { resolve(): void; reject(error: unknown): void };
  /** From its first commit until its end. */
  #latest: Latest | undefined;
  #copy = NOTHING;
  #txid = 0;
  #items: Changes['items'] | undefined;
  #left = 0;
  #phase: 'live' | 'draining' | 'ended' = 'live';
  #failure: { error: unknown } | undefined;
  #wake: (() => void) | undefined;

  constructor(onEnd: () => void) {
    this.#onEnd = onEnd;
    this.opened = new Promise((resolve, reject) => (this.#open = { resolve, reject }));
    // `wait` throws the same.
    this.opened.catch(() => {});
  }

  get hasBegun(): boolean {
    return this.#latest !== undefined;
  }

  /** The next change, if there is one now. */
  take(): StoredChange | undefined {
    if (!this.#catchUp()) return undefined;
    const [key, value] = this.#items!.next().value as [string, Stored | undefined];
    const last = --this.#left === 0;
    if (last) this.#items = undefined;
    return { txid: this.#txid, key, value, last };
  }

  /** Until there is a change to take. It gives `false` at the end. */
  async wait(): Promise<boolean> {
    while (!this.#catchUp()) {
      if (this.#failure) throw this.#failure.error;
      if (this.#phase !== 'live') return false;
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    return true;
  }

  found(): void {
    this.isFound = true;
    this.#open.resolve();
  }

  /** Tells it of its first commit, or of a new copy. */
  follow(latest: Latest): void {
    if (this.#phase !== 'live') return;
    const isReady = !this.#latest || this.#wake !== undefined;
    this.#latest = latest;
    this.found();
    // A reader that was waiting is not behind, however large the commit.
    if (isReady) this.#catchUp();
    if (!this.#copy.isBehind(latest.copy, BEHIND_MB * 2 ** 20)) return this.#resume();
    const message =
      `A watch of "${latest.name}" has fallen over ${BEHIND_MB} MB of changes behind. Discard its copy and watch ` +
      'again. To keep up, do less for each change, or watch a key or a prefix.';
    this.fail(new LeisterError('WATCH_BEHIND', message));
  }

  /** No commit follows. The reader gets what is left. */
  drain(): void {
    if (this.#phase === 'live') this.#phase = 'draining';
    this.#resume();
  }

  /** For one that has not begun, and now never will. If it was only waiting, that is no failure. */
  giveUp(error: unknown): void {
    if (this.isFound) this.end();
    else this.fail(error);
  }

  fail(error: unknown): void {
    if (this.#phase === 'ended') return;
    this.#failure = { error };
    this.#open.reject(error);
    this.end();
  }

  end(): void {
    if (this.#phase === 'ended') return;
    this.#phase = 'ended';
    this.#copy = NOTHING;
    this.#latest = this.#items = undefined;
    this.#left = 0;
    this.#open.resolve();
    this.#resume();
    this.#onEnd();
  }

  #catchUp(): boolean {
    if (this.#left === 0 && this.#latest && this.#latest.copy !== this.#copy) {
      const { copy, txid } = this.#latest;
      ({ count: this.#left, items: this.#items } = copy.changesSince(this.#copy));
      this.#copy = copy;
      this.#txid = txid;
    }
    return this.#left > 0;
  }

  #resume(): void {
    this.#wake?.();
    this.#wake = undefined;
  }
}

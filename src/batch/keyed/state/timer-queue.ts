import { compareText } from '../../../base/key.ts';
import { Phase, type TimerClock } from '../../../contracts/operator.ts';
import type { Store, StoredTimer, TimerWrites } from '../../../contracts/store.ts';
import type { Limit } from '../../settings.ts';
import { sortedMap } from './sorted-map.ts';

const TIMER_BYTES = 160;
/** Beyond so many rows of one time, their order across keys gives way to the bound on memory. */
const TIES_MAX = 50_000;

/** The least reading of its clock at which a timer fires. */
export const dueAt = ({ time, phase }: Pick<StoredTimer, 'time' | 'phase'>): number =>
  phase === Phase.At ? time : time + 1;

const compare = (a: StoredTimer, b: StoredTimer): number =>
  a.time - b.time || a.phase - b.phase || compareText(a.key, b.key) || compareText(a.id, b.id);
const idOf = ({ time, phase, key, id }: StoredTimer): string => `${time} ${phase}${key}\n${id}`;
const bytesOf = ({ key, id, value }: StoredTimer): number =>
  TIMER_BYTES + key.length + id.length + (value?.length ?? 0);

interface Change {
  readonly timer: StoredTimer;
  readonly live: boolean;
  /** Whether the store may have it from before this batch. */
  readonly inStore: boolean;
}

interface TimerShare {
  readonly name: string;
  readonly clock: TimerClock;
  readonly task: number;
  readonly tasks: number;
  readonly bytesMax: number;
  readonly pageRows: number;
  readonly limitMet?: ((limit: Limit) => void) | undefined;
}

/** One task's timers on one clock. Memory holds the earliest and the uncommitted; the rest are paged in. */
export class TimerQueue {
  readonly #store: Store;
  readonly #share: TimerShare;
  #timers = sortedMap<StoredTimer, StoredTimer>(compare);
  #bytes = 0;
  /** Memory has every timer up to this one, or with `all` every timer there is. */
  #loadedTo: StoredTimer | 'none' | 'all' = 'none';
  #changes = new Map<string, Change>();
  /** The changes of the batches that are not confirmed, this one included. */
  #unconfirmed: { sequence: number; changes: Map<string, Change> }[] = [];

  constructor(store: Store, share: TimerShare) {
    this.#store = store;
    this.#share = share;
  }

  begin(sequence: number, confirmed: number): void {
    this.#changes = new Map();
    this.#unconfirmed = [
      ...this.#unconfirmed.filter((batch) => batch.sequence > confirmed),
      { sequence, changes: this.#changes },
    ];
    if (this.#bytes <= this.#share.bytesMax) return;
    this.#share.limitMet?.('timer cache');
    const timers = this.#timers;
    let lastKept: StoredTimer | 'none' = 'none';
    let keeping = true;
    this.#timers = sortedMap(compare);
    this.#bytes = 0;
    for (const timer of timers.values()) {
      keeping &&= this.#bytes < this.#share.bytesMax / 2 && this.#isLoaded(timer);
      if (keeping) lastKept = timer;
      if (keeping || this.#isUnconfirmed(timer)) this.#put(timer);
    }
    this.#loadedTo = lastKept;
  }

  set(timer: StoredTimer): void {
    this.#change(timer, true, this.#remove(timer));
    this.#put(timer);
  }

  delete(timer: StoredTimer): void {
    this.#change(timer, false, this.#remove(timer));
  }

  /** Whether `first` must wait for `loadPage`. */
  get needsPage(): boolean {
    if (this.#loadedTo === 'all') return false;
    const first = this.#timers.minKey();
    return !first || !this.#isLoaded(first);
  }

  get first(): StoredTimer | undefined {
    return this.#timers.minKey();
  }

  /** The timers with the time and phase of the first, highest id first. `undefined` asks for `loadPage`. */
  tiedWithFirst(): StoredTimer[] | undefined {
    const { time, phase } = this.first!;
    const isTied = (timer: StoredTimer): boolean => timer.time === time && timer.phase === phase;
    const tied: StoredTimer[] = [];
    for (const timer of this.#timers.values()) {
      if (!isTied(timer) || !this.#isLoaded(timer) || tied.push(timer) >= TIES_MAX) break;
    }
    if (tied.length < TIES_MAX && typeof this.#loadedTo !== 'string' && isTied(this.#loadedTo))
      return undefined;
    return tied.sort((a, b) => compareText(b.id, a.id));
  }

  /** The timers in memory, in order. */
  upcoming(): Iterable<StoredTimer> {
    return this.#timers.values();
  }

  async loadPage(): Promise<void> {
    const { name, clock, task, tasks, pageRows: limit } = this.#share;
    const after = typeof this.#loadedTo === 'string' ? undefined : this.#loadedTo;
    const page = await this.#store.readTimers(name, clock, { after, limit, task, tasks });
    for (const timer of page) {
      if (!this.#timers.has(timer) && !this.#isUnconfirmed(timer)) this.#put(timer);
    }
    if (page.length >= limit) this.#share.limitMet?.('timer page');
    this.#loadedTo = page.length < limit ? 'all' : page.at(-1)!;
  }

  /** This batch's changes. */
  writes(): TimerWrites[] {
    if (this.#changes.size === 0) return [];
    const set: StoredTimer[] = [];
    const deleted: StoredTimer[] = [];
    for (const { timer, live } of this.#changes.values()) {
      if (live) set.push(timer);
      else deleted.push({ ...timer, value: null });
    }
    return [{ name: this.#share.name, clock: this.#share.clock, set, deleted }];
  }

  #change(timer: StoredTimer, live: boolean, existed: boolean): void {
    const id = idOf(timer);
    const inStore = this.#changes.get(id)?.inStore ?? (existed || !this.#isLoaded(timer));
    // A timer that is set and fired within one batch never reaches the store.
    if (live || inStore) this.#changes.set(id, { timer, live, inStore });
    else this.#changes.delete(id);
  }

  #put(timer: StoredTimer): void {
    this.#timers.set(timer, timer);
    this.#bytes += bytesOf(timer);
  }

  #remove(timer: StoredTimer): boolean {
    const old = this.#timers.get(timer);
    if (!old) return false;
    this.#bytes -= bytesOf(old);
    return this.#timers.delete(timer);
  }

  #isLoaded(timer: StoredTimer): boolean {
    const to = this.#loadedTo;
    return typeof to === 'string' ? to === 'all' : compare(timer, to) <= 0;
  }

  #isUnconfirmed(timer: StoredTimer): boolean {
    const id = idOf(timer);
    return this.#unconfirmed.some(({ changes }) => changes.has(id));
  }
}

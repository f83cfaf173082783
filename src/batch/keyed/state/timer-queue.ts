import { assert } from '../../../base/errors.ts';
import { compareText } from '../../../base/key.ts';
import { total } from '../../../base/total.ts';
import { Phase, type TimerClock } from '../../../contracts/operator.ts';
import type { Store, StoredTimer, TimerWrites } from '../../../contracts/store.ts';
import type { Limit } from '../../settings.ts';
import { sortedMap } from './sorted-map.ts';

const TIMER_BYTES = 160;
/** Beyond so many rows of one time, their order across keys gives way to the bound on memory. */
const TIES_MAX = 50_000;
/** A longer row that is paged in only to be sorted among its ties may be left in the store until its turn. */
const TIED_LENGTH_MAX = 256;

/** The least reading of its clock at which a timer fires. */
export const dueAt = ({ time, phase }: Pick<StoredTimer, 'time' | 'phase'>): number =>
  phase === Phase.At ? time : time + 1;

export const compareTimers = (a: StoredTimer, b: StoredTimer): number =>
  a.time - b.time || a.phase - b.phase || compareText(a.key, b.key) || compareText(a.id, b.id);
const idOf = ({ time, phase, key, id }: StoredTimer): string => `${time} ${phase}${key}\n${id}`;
const bytesOf = ({ key, id, value }: StoredTimer): number =>
  TIMER_BYTES + key.length + id.length + (value?.length ?? 0);
const isLargeRow = ({ phase, value }: StoredTimer): boolean =>
  phase === Phase.After && (value?.length ?? 0) > TIED_LENGTH_MAX;

interface Change {
  readonly timer: StoredTimer;
  readonly live: boolean;
  /** Whether the store has it from before this batch. `undefined` until its page is loaded. */
  inStore: boolean | undefined;
}

/** What a change costs until the commit. A deletion keeps no value, and their number is limited. */
const bytesOfChange = (change: Change | undefined): number =>
  change?.live ? bytesOf(change.timer) + (change.timer.value?.length ?? 0) : 0;

interface TimerShare {
  readonly name: string;
  readonly clock: TimerClock;
  readonly task: number;
  readonly tasks: number;
  readonly bytesMax: number;
  readonly pageRows: number;
  readonly readBytes?: number;
  readonly limitMet?: ((limit: Limit) => void) | undefined;
}

/** One task's timers on one clock. Memory holds the earliest and the uncommitted; the rest are paged in. */
export class TimerQueue {
  /** Of the timers that this batch has set. */
  batchBytes = 0;
  readonly #store: Pick<Store, 'readTimers'>;
  readonly #share: TimerShare;
  #timers = sortedMap<StoredTimer, StoredTimer>(compareTimers);
  readonly #hollow = new WeakSet<StoredTimer>();
  #bytes = 0;
  /** Memory has every timer up to this one, or with `all` every timer there is. */
  #loadedTo: StoredTimer | 'none' | 'all' = 'none';
  #changes = new Map<string, Change>();
  /** The changes of the batches that are not confirmed, this one included. */
  #unconfirmed: { sequence: number; changes: Map<string, Change> }[] = [];

  constructor(store: Pick<Store, 'readTimers'>, share: TimerShare) {
    this.#store = store;
    this.#share = share;
  }

  begin(sequence: number, confirmed: number): void {
    this.#changes = new Map();
    this.batchBytes = 0;
    this.#unconfirmed = [
      ...this.#unconfirmed.filter((batch) => batch.sequence > confirmed),
      { sequence, changes: this.#changes },
    ];
    if (this.#bytes <= this.#share.bytesMax) return;
    this.#share.limitMet?.('timer cache');
    const timers = this.#timers;
    let lastKept: StoredTimer | 'none' = 'none';
    let keeping = true;
    this.#timers = sortedMap(compareTimers);
    this.#bytes = 0;
    for (const timer of timers.values()) {
      keeping &&= this.#bytes < this.#share.bytesMax / 2 && this.#isLoaded(timer);
      if (keeping) lastKept = timer;
      if (keeping || this.#isUnconfirmed(timer)) this.#put(timer);
    }
    this.#loadedTo = lastKept;
  }

  set(timer: StoredTimer, isNew = false): void {
    this.#change(timer, true, this.#remove(timer) || (isNew ? false : undefined));
    this.#put(timer);
  }

  delete(timer: StoredTimer): void {
    this.#change(
      timer.value === null ? timer : { ...timer, value: null },
      false,
      this.#remove(timer) || undefined,
    );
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

  /** With `forTies`, large rows are left hollow once half the cache is taken. */
  async loadPage(forTies = false): Promise<void> {
    const { pageRows, readBytes = Infinity, bytesMax, limitMet } = this.#share;
    const page = await this.#read(typeof this.#loadedTo === 'string' ? undefined : this.#loadedTo, pageRows);
    for (const timer of page) {
      const change = this.#changes.size > 0 ? this.#changes.get(idOf(timer)) : undefined;
      if (change) change.inStore ??= true;
      if (this.#timers.has(timer) || this.#isUnconfirmed(timer)) continue;
      if (forTies && 2 * this.#bytes > bytesMax && isLargeRow(timer)) {
        const hollow = { ...timer, value: null };
        this.#hollow.add(hollow);
        this.#put(hollow);
      } else this.#put(timer);
    }
    const isFull = page.length >= pageRows || total(page, ({ value }) => value?.length ?? 0) >= readBytes;
    if (isFull) limitMet?.('timer page');
    this.#loadedTo = isFull ? page.at(-1)! : 'all';
  }

  /** Whether its value must be had from `fill`. */
  isHollow(timer: StoredTimer): boolean {
    return timer.value === null && timer.phase === Phase.After && this.#hollow.has(timer);
  }

  async fill(timer: StoredTimer): Promise<StoredTimer> {
    // A read starts after a timer, and only the rows made of one input row can lie between these two.
    for (let after: StoredTimer | undefined = { ...timer, id: timer.id.slice(0, -1) }; ;) {
      [after] = await this.#read(after, 1);
      assert(after && compareTimers(after, timer) <= 0, 'a waiting row has left the store');
      if (compareTimers(after, timer) === 0) return after;
    }
  }

  #read(after: StoredTimer | undefined, limit: number): Promise<StoredTimer[]> {
    const { name, clock, task, tasks, readBytes: bytesMax } = this.#share;
    return this.#store.readTimers(name, clock, { after, limit, task, tasks, bytesMax });
  }

  /** This batch's changes. It may make no more. */
  takeWrites(): TimerWrites[] {
    if (this.#changes.size === 0) return [];
    const set: StoredTimer[] = [];
    const deleted: StoredTimer[] = [];
    for (const change of this.#changes.values()) {
      if (change.live) set.push(change.timer);
      else if (this.#mayBeStored(change)) deleted.push(change.timer);
    }
    this.#changes = new Map();
    return [{ name: this.#share.name, clock: this.#share.clock, set, deleted }];
  }

  #change(timer: StoredTimer, live: boolean, existed: boolean | undefined): void {
    const id = idOf(timer);
    const before = this.#changes.get(id);
    const change = { timer, live, inStore: before ? before.inStore : existed };
    this.batchBytes += bytesOfChange(change) - bytesOfChange(before);
    // A timer that is set and fired within one batch never reaches the store.
    if (live || this.#mayBeStored(change)) this.#changes.set(id, change);
    else this.#changes.delete(id);
  }

  #mayBeStored({ timer, inStore }: Change): boolean {
    return inStore ?? !this.#isLoaded(timer);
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
    return typeof to === 'string' ? to === 'all' : compareTimers(timer, to) <= 0;
  }

  #isUnconfirmed(timer: StoredTimer): boolean {
    const id = idOf(timer);
    return this.#unconfirmed.some(({ changes }) => changes.has(id));
  }
}

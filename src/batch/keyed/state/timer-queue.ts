import { assert } from '../../../base/errors.ts';
import { compareText } from '../../../base/key.ts';
import type { Slicer, Steps } from '../../../base/slicer.ts';
import { total } from '../../../base/total.ts';
import { Phase, type TimerClock } from '../../../contracts/operator.ts';
import type { Store, StoredTimer, TimerWrites } from '../../../contracts/store.ts';
import type { Limit } from '../../settings.ts';
import { TimerSlots, type Slot } from './timer-slots.ts';

const TIMER_BYTES = 160;
const STEP_TIMERS = 1024;
/** Beyond so many rows of one time, their order across keys gives way to the bound on memory. */
const TIES_MAX = 50_000;
/** A longer row that is paged in only to be sorted among its ties may be left in the store until its turn. */
const TIED_LENGTH_MAX = 256;

/** The least reading of its clock at which a timer fires. */
export const dueAt = ({ time, phase }: Pick<StoredTimer, 'time' | 'phase'>): number =>
  phase === Phase.At ? time : time + 1;

export const compareTimers = (a: StoredTimer, b: StoredTimer): number =>
  a.time - b.time || a.phase - b.phase || compareText(a.key, b.key) || compareText(a.id, b.id);
const bytesOf = ({ key, id, value }: StoredTimer): number =>
  TIMER_BYTES + key.length + id.length + (value?.length ?? 0);
const isLargeRow = ({ phase, value }: StoredTimer): boolean =>
  phase === Phase.After && (value?.length ?? 0) > TIED_LENGTH_MAX;

/** What a change costs until the commit. A deletion keeps no value, and their number is limited. */
const bytesOfChange = ({ isLive, timer }: Slot): number =>
  isLive ? bytesOf(timer) + (timer.value?.length ?? 0) : 0;

interface TimerShare {
  readonly name: string;
  readonly clock: TimerClock;
  readonly task: number;
  readonly tasks: number;
  readonly bytesMax: number;
  /** As for the cells. */
  readonly allowed?: (bytes: number) => number;
  readonly pageRows: number;
  readonly readBytes?: number;
  readonly limitMet?: ((limit: Limit) => void) | undefined;
  readonly slicer?: Slicer | undefined;
}

/** One task's timers on one clock. Memory holds the earliest and the uncommitted; the rest are paged in. */
export class TimerQueue {
  /** Of the timers that this batch has set. */
  batchBytes = 0;
  readonly #store: Pick<Store, 'readTimers'>;
  readonly #share: TimerShare;
  readonly #slots = new TimerSlots();
  readonly #hollow = new WeakSet<StoredTimer>();
  #bytes = 0;
  /** Memory has every timer up to this one, or with `all` every timer there is. */
  #loadedTo: StoredTimer | 'none' | 'all' = 'none';
  #sequence = 0;
  #changes: Slot[] = [];
  /** The changes of the batches that are not confirmed, this one included. */
  readonly #unconfirmed: { sequence: number; changes: Slot[] }[] = [];

  constructor(store: Pick<Store, 'readTimers'>, share: TimerShare) {
    this.#store = store;
    this.#share = share;
  }

  *begin(sequence: number, confirmed: number): Steps {
    while (this.#unconfirmed[0] && this.#unconfirmed[0].sequence <= confirmed) {
      const batch = this.#unconfirmed.shift()!;
      for (const slot of batch.changes)
        if (!slot.isLive && slot.changedIn === batch.sequence) this.#slots.remove(slot);
    }
    this.#sequence = sequence;
    this.#unconfirmed.push({ sequence, changes: (this.#changes = []) });
    this.batchBytes = 0;
    if (this.#bytes > (this.#share.allowed?.(this.#bytes) ?? this.#share.bytesMax))
      yield* this.#evict(confirmed);
  }

  *#evict(confirmed: number): Steps {
    this.#share.limitMet?.('timer cache');
    let lastKept: StoredTimer | 'none' = 'none';
    let keeping = true;
    let keptBytes = 0;
    if (this.#share.slicer) yield* this.#slots.sort(() => true);
    const slots: Slot[] = [];
    for (const slot of this.#slots.inOrder()) if (slots.push(slot) % STEP_TIMERS === 0) yield;
    for (const [i, slot] of slots.entries()) {
      if (i % STEP_TIMERS === 0) yield;
      keeping &&= keptBytes < this.#share.bytesMax / 2 && this.#isLoaded(slot.timer);
      if (keeping) {
        lastKept = slot.timer;
        keptBytes += bytesOf(slot.timer);
      } else if (slot.changedIn <= confirmed) {
        this.#assign(slot, slot.timer, false);
        this.#slots.remove(slot);
      }
    }
    this.#loadedTo = lastKept;
  }

  set(timer: StoredTimer, isNew = false): void {
    this.#change(timer, true, isNew ? false : undefined);
  }

  delete(timer: StoredTimer): void {
    const { time, phase, key, id, value } = timer;
    this.#change(value === null ? timer : { time, phase, key, id, value: null }, false, undefined);
  }

  /** Whether `first` must wait for `loadPage`. */
  get needsPage(): boolean {
    const to = this.#loadedTo;
    if (to === 'all') return false;
    const moment = this.#slots.firstMoment;
    if (to === 'none' || !moment) return true;
    const order = moment.time - to.time || moment.phase - to.phase;
    if (order !== 0) return order > 0;
    const { early } = moment;
    return !(early && this.#isLoaded(early.timer)) && !this.#isLoaded(this.first!);
  }

  /** When `first` is due, or `Infinity`. Unlike `first`, it sorts nothing. */
  get firstDueAt(): number {
    const moment = this.#slots.firstMoment;
    return moment ? dueAt(moment) : Infinity;
  }

  /** On a shared thread: sorts the timers that are due by then a slice at a time, so that `first` need not. */
  async sortAhead(time: number): Promise<void> {
    await this.#share.slicer?.run(this.#slots.sort((moment) => dueAt(moment) <= time));
  }

  get first(): StoredTimer | undefined {
    return this.#slots.first?.timer;
  }

  /** The timers with the time and phase of the first. `undefined` asks for `loadPage`. */
  tiedWithFirst(): StoredTimer[] | undefined {
    const { time, phase } = this.first!;
    const isTied = (timer: StoredTimer): boolean => timer.time === time && timer.phase === phase;
    const tied: StoredTimer[] = [];
    for (const timer of this.upcoming(dueAt({ time, phase }))) {
      if (!isTied(timer) || !this.#isLoaded(timer) || tied.push(timer) >= TIES_MAX) break;
    }
    if (tied.length < TIES_MAX && typeof this.#loadedTo !== 'string' && isTied(this.#loadedTo))
      return undefined;
    return tied;
  }

  /** The timers in memory that are due by then, in order. */
  *upcoming(time: number = Infinity): Iterable<StoredTimer> {
    for (const { timer } of this.#slots.inOrder((moment) => dueAt(moment) <= time)) yield timer;
  }

  /** With `forTies`, large rows are left hollow once half the cache is taken. */
  async loadPage(forTies = false): Promise<void> {
    const { pageRows, readBytes = Infinity, bytesMax, limitMet } = this.#share;
    const page = await this.#read(typeof this.#loadedTo === 'string' ? undefined : this.#loadedTo, pageRows);
    for (const timer of page) {
      const known = this.#slots.find(timer);
      if (known?.changedIn === this.#sequence) known.inStore ??= true;
      if (known) continue;
      const kept =
        forTies && 2 * this.#bytes > bytesMax && isLargeRow(timer) ? { ...timer, value: null } : timer;
      if (kept !== timer) this.#hollow.add(kept);
      this.#assign(this.#slots.add(kept), kept, true);
    }
    const isFull = page.length >= pageRows || total(page, ({ value }) => value?.length ?? 0) >= readBytes;
    if (isFull) limitMet?.('timer page');
    this.#loadedTo = isFull ? page.at(-1)! : 'all';
    if (this.#share.slicer && page.length > 0) await this.sortAhead(dueAt(page.at(-1)!));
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
    const set: StoredTimer[] = [];
    const deleted: StoredTimer[] = [];
    for (const { timer, isLive, inStore } of this.#changes) {
      if (isLive) set.push(timer);
      // A timer that is set and fired within one batch never reaches the store.
      else if (inStore ?? !this.#isLoaded(timer)) deleted.push(timer);
    }
    this.#changes = [];
    if (set.length + deleted.length === 0) return [];
    return [{ name: this.#share.name, clock: this.#share.clock, set, deleted }];
  }

  #change(timer: StoredTimer, isLive: boolean, inStore: boolean | undefined): void {
    const known = this.#slots.find(timer);
    const slot = known ?? this.#slots.add(timer);
    if (slot.changedIn === this.#sequence) this.batchBytes -= bytesOfChange(slot);
    else {
      slot.changedIn = this.#sequence;
      slot.inStore = known ? known.isLive : inStore;
      this.#changes.push(slot);
    }
    this.#assign(slot, timer, isLive);
    this.batchBytes += bytesOfChange(slot);
  }

  #assign(slot: Slot, timer: StoredTimer, isLive: boolean): void {
    this.#bytes += (isLive ? bytesOf(timer) : 0) - (slot.isLive ? bytesOf(slot.timer) : 0);
    slot.timer = timer;
    this.#slots.setLive(slot, isLive);
  }

  #isLoaded(timer: StoredTimer): boolean {
    const to = this.#loadedTo;
    return typeof to === 'string' ? to === 'all' : compareTimers(timer, to) <= 0;
  }
}

// The timers in memory. Many share a time, as a window's do, so they are found by hash and sorted only when their turn comes.
import { compareText } from '../../../base/key.ts';
import type { Steps } from '../../../base/slicer.ts';
import type { StoredTimer } from '../../../contracts/store.ts';
import { sortInSteps, STEP_ITEMS } from './sort-in-steps.ts';
import { sortedMap } from './sorted-map.ts';

/** So many newcomers are put in their places one by one, and more are sorted. */
const INSERTS_MAX = 16;

/** What is known of one timer. A dead one has been deleted, which the store may not know yet. */
export class Slot {
  timer: StoredTimer;
  isLive = false;
  /** The batch that last changed it, or 0. */
  changedIn = 0;
  /** Whether the store has it from before that batch. `undefined` until its page is loaded. */
  inStore: boolean | undefined = undefined;
  /** Whether its moment has it in a list. */
  isListed = false;
  readonly moment: Moment;

  constructor(timer: StoredTimer, moment: Moment) {
    this.timer = timer;
    this.moment = moment;
  }
}

const lastFirst = ({ timer: a }: Slot, { timer: b }: Slot): number =>
  compareText(b.key, a.key) || compareText(b.id, a.id);

/** The timers of one time and phase. */
class Moment {
  readonly time: number;
  readonly phase: StoredTimer['phase'];
  size = 0;
  live = 0;
  /** By key, and then by id. One slot stands for a map of only that. */
  #slots: Slot | Map<string, Slot | Map<string, Slot>> | undefined;
  /** Between them they have every live slot, and some that have died since. */
  #sorted: Slot[] = [];
  #unsorted: Slot[] = [];

  constructor(time: number, phase: StoredTimer['phase']) {
    this.time = time;
    this.phase = phase;
  }

  find({ key, id }: StoredTimer): Slot | undefined {
    const found = this.#slots instanceof Map ? this.#slots.get(key) : this.#slots;
    if (found instanceof Map) return found.get(id);
    return found?.timer.key === key && found.timer.id === id ? found : undefined;
  }

  add(slot: Slot): void {
    if (this.size++ === 0) return void (this.#slots = slot);
    if (this.#slots instanceof Slot) this.#slots = new Map([[this.#slots.timer.key, this.#slots]]);
    const { key, id } = slot.timer;
    const held = this.#slots!.get(key);
    if (held instanceof Map) held.set(id, slot);
    else this.#slots!.set(key, held ? new Map([held, slot].map((one) => [one.timer.id, one])) : slot);
  }

  remove({ timer: { key, id } }: Slot): void {
    if (--this.size === 0) return void (this.#slots = undefined);
    const byKey = this.#slots as Map<string, Slot | Map<string, Slot>>;
    const held = byKey.get(key);
    if (held instanceof Map && held.size > 1) held.delete(id);
    else byKey.delete(key);
    if (this.#sorted.length + this.#unsorted.length > 2 * this.live + INSERTS_MAX) {
      this.#sorted = this.#sorted.filter(staysListed);
      this.#unsorted = this.#unsorted.filter(staysListed);
    }
  }

  list(slot: Slot): void {
    if (!slot.isListed) this.#unsorted.push(slot);
    slot.isListed = true;
  }

  /** Whether `inOrder` would take long. */
  get isCrowded(): boolean {
    const waiting = this.#unsorted.length;
    return waiting > INSERTS_MAX && waiting + this.#sorted.length > 2 * STEP_ITEMS;
  }

  *sort(): Steps {
    this.#sorted = yield* sortInSteps(this.#sorted, this.#unsorted, lastFirst);
  }

  /** An early live slot, found without sorting. */
  get early(): Slot | undefined {
    return this.#sorted.findLast(({ isLive }) => isLive);
  }

  /** With the first one last. That one is live, if any is. */
  inOrder(): readonly Slot[] {
    if (this.#unsorted.length > INSERTS_MAX)
      this.#sorted = this.#sorted.concat(this.#unsorted.splice(0)).filter(staysListed).sort(lastFirst);
    const sorted = this.#sorted;
    for (let slot; (slot = this.#unsorted.pop());) {
      let [low, high] = [0, sorted.length];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (lastFirst(sorted[middle]!, slot) < 0) low = middle + 1;
        else high = middle;
      }
      if (low === sorted.length) sorted.push(slot);
      else sorted.splice(low, 0, slot);
    }
    while (sorted.length > 0 && !staysListed(sorted[sorted.length - 1]!)) sorted.pop();
    return sorted;
  }
}

const staysListed = (slot: Slot): boolean => (slot.isListed = slot.isLive);

type Wanted = (moment: Pick<Moment, 'time' | 'phase'>) => boolean;

export class TimerSlots {
  /** By phase, and then by time. */
  readonly #moments = [0, 1, 2].map(() => new Map<number, Moment>());
  /** Those with a live timer. */
  readonly #due = sortedMap<Moment, Moment>((a, b) => a.time - b.time || a.phase - b.phase);
  /** Those that may be crowded. */
  readonly #crowded = new Set<Moment>();

  find(timer: StoredTimer): Slot | undefined {
    return this.#moments[timer.phase]!.get(timer.time)?.find(timer);
  }

  /** A dead slot, for a timer that has none. */
  add(timer: StoredTimer): Slot {
    const { time, phase } = timer;
    let moment = this.#moments[phase]!.get(time);
    if (!moment) this.#moments[phase]!.set(time, (moment = new Moment(time, phase)));
    const slot = new Slot(timer, moment);
    moment.add(slot);
    return slot;
  }

  /** The slot must be dead. */
  remove(slot: Slot): void {
    const { moment } = slot;
    moment.remove(slot);
    if (moment.size > 0) return;
    this.#moments[moment.phase]!.delete(moment.time);
    this.#crowded.delete(moment);
  }

  setLive(slot: Slot, isLive: boolean): void {
    if (slot.isLive === isLive) return;
    const { moment } = slot;
    slot.isLive = isLive;
    if (isLive) moment.list(slot);
    if (isLive && moment.isCrowded) this.#crowded.add(moment);
    if (isLive && moment.live++ === 0) this.#due.set(moment, moment);
    if (!isLive && --moment.live === 0) this.#due.delete(moment);
  }

  get first(): Slot | undefined {
    return this.#due.minKey()?.inOrder().at(-1);
  }

  /** The time and phase of `first`, for which nothing need be sorted. */
  get firstMoment(): Pick<Moment, 'time' | 'phase' | 'early'> | undefined {
    return this.#due.minKey();
  }

  /** Does the long sorts that `first` and `inOrder` would do at once. None may be changed meanwhile. */
  *sort(isWanted: Wanted): Steps {
    for (const moment of this.#crowded) {
      if (!isWanted(moment)) continue;
      if (moment.isCrowded) yield* moment.sort();
      this.#crowded.delete(moment);
    }
  }

  /** The live ones, in order, up to the first moment that is not wanted. None may be changed meanwhile. */
  *inOrder(isWanted: Wanted = () => true): Iterable<Slot> {
    for (const moment of this.#due.values()) {
      if (!isWanted(moment)) return;
      const sorted = moment.inOrder();
      for (let i = sorted.length - 1; i >= 0; i--) if (sorted[i]!.isLive) yield sorted[i]!;
    }
  }
}

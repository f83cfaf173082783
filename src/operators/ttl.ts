// State that expires. A row judges expiry by its own time; the timer only frees the space.
import { type Keyed, Phase, type Reads, type Timer, type TimerClock } from '../contracts/operator.ts';

export interface Ttl {
  readonly ms: number;
  readonly clock: TimerClock;
}

/** A key's entry. It holds the time of the last write, not of expiry, so the ttl may change between runs. */
export interface Expiring {
  readonly value?: unknown;
  readonly written: number;
}

/** For a stored shape. */
export function describeTtl(ttl: Ttl | undefined): string {
  return ttl ? ` with a ttl ${ttl.clock === 'event' ? 'in event time' : 'by the clock'}` : '';
}

/** The time by which a row is judged. */
export function ttlTime(ttl: Ttl, rowTime: number, keyed: Keyed): number {
  return ttl.clock === 'event' ? rowTime : keyed.nowMs;
}

export function isAlive(entry: Expiring | undefined, ttl: Ttl, time: number): boolean {
  return entry !== undefined && time < entry.written + ttl.ms;
}

/** The key's entry, unless it has expired at `time`. */
export function readAlive<E extends Expiring>(reads: Reads, ttl: Ttl, time: number): E | undefined {
  const entry = reads.get('') as E | undefined;
  return isAlive(entry, ttl, time) ? entry : undefined;
}

/** Needed for a new entry only: a timer that finds its entry renewed sets itself again. */
export function armExpiry(written: number, ttl: Ttl, keyed: Keyed): void {
  keyed.setTimer({ clock: ttl.clock, time: written + ttl.ms - 1, phase: Phase.Cleanup, id: '' });
}

/** Handles the timer of `armExpiry`, and gives the entry if it was freed. */
export function expire<E extends Expiring>(timer: Timer, ttl: Ttl, keyed: Keyed): E | undefined {
  const entry = keyed.get('') as E | undefined;
  if (entry === undefined) return undefined;
  if (isAlive(entry, ttl, timer.time + 1)) {
    armExpiry(entry.written, ttl, keyed);
    return undefined;
  }
  keyed.set('', undefined);
  return entry;
}

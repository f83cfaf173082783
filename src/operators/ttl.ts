// State that expires. A row judges expiry by its own time; the timer only frees the space.
import type { Duration } from '../base/duration.ts';
import { type Form, type Keyed, Phase, type Reads, type Timer, type Ttl } from '../contracts/operator.ts';
import { checkDuration } from './checks.ts';
import { requireTime, type Timing } from './step.ts';

/** The ttl of a state that has had one, and has it no more. */
export const NEVER: Ttl = { ms: Infinity, clock: 'wall' };

/** Before any row's time, so that a timer set for it fires with the first watermark. */
const EARLIEST_MS = -8.64e15;

/** A key's entry. It holds the time of the last write, not of expiry, so the ttl may change between runs. */
export interface Expiring {
  readonly value?: unknown;
  /** `Infinity` stands for the first watermark, until there is one. */
  readonly written: number;
}

/** Stored, as the end of a shape's detail. */
const FORM_TEXTS: Readonly<Record<Exclude<Form, 'rows'>, string>> = {
  bare: '',
  event: ' with a ttl in event time',
  wall: ' with a ttl by the clock',
  removed: ' whose ttl was removed',
};

/** Checks the option. A ttl follows event time if the stream has it. */
export function ttlOf(ttl: Duration, timing: Timing, name: string): Ttl {
  const ms = checkDuration(ttl, `The ttl of "${name}"`, 1);
  if (timing === 'some') requireTime(timing, `The ttl of "${name}"`);
  return { ms, clock: timing === 'event' ? 'event' : 'wall' };
}

export function describeTtl(ttl: Ttl | undefined): string {
  return FORM_TEXTS[ttl === NEVER ? 'removed' : (ttl?.clock ?? 'bare')];
}

/** Every stored detail that starts with this one and goes on about a ttl. */
export function formsOf(detail: string): Map<string, Form> {
  return new Map(Object.entries(FORM_TEXTS).map(([form, text]) => [detail + text, form as Form]));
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
  if (ttl === NEVER) return;
  const time = written === Infinity ? EARLIEST_MS : written + ttl.ms - 1;
  keyed.setTimer({ clock: ttl.clock, time, phase: Phase.Cleanup, id: '' });
}

/** Handles the timer of `armExpiry`, and gives the entry if it was freed. One left by an earlier ttl does no harm. */
export function expire<E extends Expiring>(timer: Timer, ttl: Ttl, keyed: Keyed): E | undefined {
  const entry = keyed.get('') as E | undefined;
  if (entry === undefined || timer.clock !== ttl.clock) return undefined;
  if (!isAlive(entry, ttl, timer.time + 1)) {
    keyed.set('', undefined);
    return entry;
  }
  restamp(
    entry,
    entry.written === Infinity && ttl.clock === 'event' ? keyed.watermark : undefined,
    ttl,
    keyed,
  );
  return undefined;
}

/** Arms an entry's expiry anew. With `written`, the entry is stored as written then. */
export function restamp(entry: object, written: number | undefined, ttl: Ttl, keyed: Keyed): void {
  if (written !== undefined) keyed.set('', { ...entry, written });
  armExpiry(written ?? (entry as Expiring).written, ttl, keyed);
}

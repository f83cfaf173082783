import type { Duration } from '../base/duration.ts';
import type { Keyed, OperatorTask } from '../contracts/operator.ts';
import { checkOptions } from './checks.ts';
import type { Emitting, Site } from './step.ts';
import { armExpiry, describeTtl, expire, isAlive, restamp, ttlOf, type Expiring } from './ttl.ts';
import { isWaiting, release, wait } from './waiting.ts';

export interface DedupeOptions {
  ttl: Duration;
}

/** Stored: for each key, an `Expiring` with the time of the row that was passed. */
export function dedupe<T>({ name, timing }: Site, options: DedupeOptions): Emitting<T> {
  checkOptions(options, ['ttl'], `dedupe "${name}"`);
  const ttl = ttlOf(options.ttl, timing, name);
  const ordered = ttl.clock === 'event';

  function isFirst(time: number, keyed: Keyed): boolean {
    const entry = keyed.get('') as Expiring | undefined;
    if (isAlive(entry, ttl, time)) return false;
    if (!entry) armExpiry(time, ttl, keyed);
    keyed.set('', { written: time });
    return true;
  }

  const task: OperatorTask = {
    needs(_, needs) {
      if (!ordered) needs.want('');
    },
    onRow(input, keyed) {
      if (ordered) wait(input, keyed);
      else if (isFirst(keyed.nowMs, keyed)) keyed.emit(input.value, input.time);
    },
    needsForTimer: (_, needs) => void needs.want(''),
    onTimer(timer, keyed) {
      if (!isWaiting(timer)) return void expire(timer, ttl, keyed);
      const row = release(timer, keyed);
      if (isFirst(timer.time, keyed)) keyed.emit(row, timer.time);
    },
    convert: ({ written }, keyed) => restamp(keyed.get('') as Expiring, written, ttl, keyed),
  };
  return {
    shape: { kind: 'dedupe', detail: `keys${describeTtl(ttl)}` },
    timed: ordered,
    byArrival: !ordered,
    passes: ordered ? 'time' : 'arrival',
    clocks: [ttl.clock],
    ttl,
    show: (_, entry) => ({ value: (entry as Expiring).written }),
    create: () => task,
  };
}

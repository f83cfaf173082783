// An as-of join. The rows of both sides wait for their turn in event time, so a key needs only its latest right row.
import { formatDuration, type Duration } from '../../base/duration.ts';
import { decodeKey } from '../../base/key.ts';
import { Phase, type Keyed, type OperatorTask, type Timer } from '../../contracts/operator.ts';
import { checkDuration, checkOptions } from '../checks.ts';
import type { Joined } from './join.ts';
import { requireTime, type Emitting, type Site } from '../step.ts';
import { isWaiting, release, rowOf, wait } from '../waiting.ts';

export interface JoinAsOfOptions {
  within?: Duration;
}

/** Stored: for each key, the last right row that the watermark has passed. */
interface Latest {
  readonly time: number;
  readonly row: unknown;
}

/** Stored: what the id of a waiting row starts with, by port. At one time, the right rows go first. */
const MARKS = ['1', '0'] as const;
/** Not `''`, which a drain puts off: no left row can come below the watermark, however that was raised. */
const EXPIRY = 'expiry';

const portOf = ({ id }: Pick<Timer, 'id'>): number => (id[0] === MARKS[0] ? 0 : 1);

export function joinAsOf<K, L, R>(
  { name, timing, others }: Site,
  options: JoinAsOfOptions = {},
): Emitting<Joined<K, L, R | null>> {
  checkOptions(options, ['within'], `The joinAsOf "${name}"`);
  const withinMs =
    options.within === undefined ? Infinity : checkDuration(options.within, `The within of "${name}"`);
  requireTime(timing, `The left side of the joinAsOf "${name}"`);
  requireTime(others[0]!, `The right side of the joinAsOf "${name}"`);

  /** It fires after the left rows of its time, for which the right row is just young enough. */
  function armExpiry(rightTime: number, keyed: Keyed): void {
    if (withinMs < Infinity)
      keyed.setTimer({ clock: 'event', time: rightTime + withinMs, phase: Phase.Cleanup, id: EXPIRY });
  }

  const task: OperatorTask = {
    needs() {},
    onRow: (input, keyed) => wait(input, keyed, undefined, MARKS[input.port]! + input.order),
    needsForTimer: (_, needs) => void needs.want(''),
    onTimer(timer, keyed) {
      const { time } = timer;
      const latest = keyed.get('') as Latest | undefined;
      if (!isWaiting(timer)) {
        // A key has one such timer, which moves on if a later right row has come.
        if (latest!.time + withinMs > time) armExpiry(latest!.time, keyed);
        else keyed.set('', undefined);
      } else if (portOf(timer) === 0) {
        const pair = {
          key: decodeKey(keyed.key),
          left: release(timer, keyed),
          right: latest ? latest.row : null,
        };
        keyed.emit(pair, time, timer.id.slice(1));
      } else {
        if (!latest) armExpiry(time, keyed);
        keyed.set('', { time, row: release(timer, keyed) } satisfies Latest);
      }
    },
  };
  return {
    // A longer `within` would miss the right rows that have gone.
    shape: {
      kind: 'join',
      detail: withinMs < Infinity ? `as of, within ${formatDuration(withinMs)}` : 'as of',
    },
    timed: true,
    passes: 'time',
    keepsLatest: true,
    clocks: ['event'],
    rowOfTimer: (timer) =>
      isWaiting(timer) ? { port: portOf(timer), order: timer.id.slice(1), held: [rowOf(timer)] } : undefined,
    show: (_, latest) => ({ value: { side: 'right', ...(latest as Latest) } }),
    create: () => task,
  };
}

// An interval join. Each row is stored by side and time, and meets the other side's rows when it arrives.
import { decode } from '../base/codec.ts';
import { formatDuration, type Duration } from '../base/duration.ts';
import { Phase, type Input, type Keyed, type OperatorTask } from '../contracts/operator.ts';
import { checkChoice, checkDuration, checkOptions } from './checks.ts';
import { requireTime, type Emitting, type Site } from './step.ts';
import { copy, TIME_TEXT_LENGTH, timeAt, timeText } from './subkeys.ts';

export type JoinType = 'inner' | 'left' | 'outer';

export interface JoinOptions<Type extends JoinType> {
  within: Duration;
  type?: Type;
}

export interface Joined<K, L, R> {
  key: K;
  left: L;
  right: R;
}

/** A side is `null` where a row may have found no partner. */
export type JoinResult<K, L, R, Type extends JoinType> = Joined<
  K,
  'outer' extends Type ? L | null : L,
  Type extends 'inner' ? R : R | null
>;

/** Stored under its side, time and order id. */
interface Stored {
  readonly row: unknown;
  /** Set only while the row has no partner, and is to be emitted if it finds none. */
  readonly origin?: string;
}

const SIDES = ['l', 'r'] as const;

export function join<K, L, R, Type extends JoinType>(
  { name, timing, others }: Site,
  options: JoinOptions<Type>,
): Emitting<JoinResult<K, L, R, Type>> {
  checkOptions(options, ['within', 'type'], `The join "${name}"`);
  const type = checkChoice(options.type ?? 'inner', ['inner', 'left', 'outer'], `The type of "${name}"`);
  const withinMs = checkDuration(options.within, `The within of "${name}"`);
  requireTime(timing, `The left side of the join "${name}"`);
  requireTime(others[0]!, `The right side of the join "${name}"`);
  const keepsUnmatched = [type !== 'inner', type === 'outer'];

  function partners({ port, time }: Input): [from: string, to: string] {
    const side = SIDES[1 - port]!;
    return [side + timeText(time - withinMs), side + timeText(time + withinMs + 1)];
  }

  function emit(
    port: number,
    own: unknown,
    other: unknown,
    time: number,
    keyed: Keyed,
    order?: string,
  ): void {
    const key = decode(keyed.key);
    keyed.emit(port === 0 ? { key, left: own, right: other } : { key, left: other, right: own }, time, order);
  }

  const task: OperatorTask = {
    needs: (input, needs) => void needs.wantRange(...partners(input)),
    onRow(input, keyed) {
      const { port, time, value: row } = input;
      const found = keyed.range(...partners(input)) as [string, Stored][];
      for (const [subkey, other] of found) {
        if (other.origin !== undefined) keyed.set(subkey, { row: other.row });
        // A pair's place among ties must not depend on which of its rows came second.
        const otherOrder = subkey.slice(1 + TIME_TEXT_LENGTH);
        const order = port === 0 ? `${input.order}\x01${otherOrder}` : `${otherOrder}\x01${input.order}`;
        emit(port, copy(row), other.row, Math.max(time, timeAt(subkey, 1)), keyed, order);
      }
      const unmatched = keepsUnmatched[port] && found.length === 0;
      const subkey = SIDES[port]! + timeText(time) + input.order;
      keyed.set(subkey, unmatched ? { row, origin: input.origin } : { row }, true);
      // The phase follows the side, not the match, so that how far a drain goes does not depend on arrival.
      const phase = keepsUnmatched[port] ? Phase.After : Phase.Cleanup;
      keyed.setTimer({ clock: 'event', time: time + withinMs, phase, id: subkey });
    },
    needsForTimer(timer, needs) {
      if (timer.phase === Phase.After) needs.want(timer.id);
    },
    onTimer(timer, keyed) {
      const stored = timer.phase === Phase.After ? (keyed.get(timer.id) as Stored | undefined) : undefined;
      keyed.set(timer.id, undefined);
      if (stored?.origin === undefined) return;
      keyed.actFor(stored.origin, stored.row);
      emit(timer.id[0] === SIDES[0] ? 0 : 1, stored.row, null, timer.time, keyed);
    },
  };
  return {
    shape: { kind: 'join', detail: `${type} within ${formatDuration(withinMs)}` },
    timed: true,
    ranged: true,
    clocks: ['event'],
    rowOfTimer: ({ id }) => ({ port: id[0] === SIDES[0] ? 0 : 1, order: id.slice(1 + TIME_TEXT_LENGTH) }),
    show: (subkey, stored) => ({
      value: {
        side: subkey[0] === SIDES[0] ? 'left' : 'right',
        time: timeAt(subkey, 1),
        row: (stored as Stored).row,
      },
    }),
    create: () => task,
  };
}

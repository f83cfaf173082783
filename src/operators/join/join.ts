// A join of two streams. A row meets the other side's rows when it arrives, and is kept for those still to come.
import { decode, Encoded } from '../../base/codec.ts';
import { refuse } from '../../base/errors.ts';
import { snapshot } from '../../base/snapshot.ts';
import { decodeKey } from '../../base/key.ts';
import { joinRow, SIDES, type JoinRow } from '../../contracts/join-block.ts';
import { Phase, type Input, type Keyed, type Operator, type OperatorTask } from '../../contracts/operator.ts';
import { IN_BLOCKS, PARTLY_IN_BLOCKS } from '../../contracts/stored.ts';
import { checkChoice, checkOptions } from '../checks.ts';
import { requireTime, type Emitting, type Site } from '../step.ts';
import type { TimeWindow } from '../window-kinds.ts';
import { Blocks, placeOf, rowAt } from './blocks.ts';
import { reachOf, type Reach, type Within } from './reach.ts';

export type JoinType = 'inner' | 'left' | 'outer';

export interface JoinOptions<Type extends JoinType, W extends Within> {
  within: W;
  type?: Type;
}

export interface Joined<K, L, R> {
  key: K;
  left: L;
  right: R;
}

/** A side is `null` where a row may have found no partner. A pair within a window has that window's bounds. */
export type JoinResult<K, L, R, Type extends JoinType, W extends Within> = W extends TimeWindow
  ? JoinResult<K, L, R, Type, number> & { start: number; end: number }
  : Joined<K, 'outer' extends Type ? L | null : L, Type extends 'inner' ? R : R | null>;

export function join<K, L, R, Type extends JoinType, W extends Within>(
  { name, timing, others }: Site,
  options: JoinOptions<Type, W>,
): Emitting<JoinResult<K, L, R, Type, W>> {
  const given = { ...options } as Record<string, unknown>;
  if ('before' in given || 'after' in given)
    refuse(
      'BAD_PLAN',
      `The bounds of the join "${name}" go inside its within: { within: { before, after } }.`,
    );
  if (given.type === 'right')
    refuse('BAD_PLAN', `The type of "${name}" is 'right'. Swap the two sides, and use 'left'.`);
  checkOptions(options, ['within', 'type'], `The join "${name}"`);
  const type = checkChoice(options.type ?? 'inner', ['inner', 'left', 'outer'], `The type of "${name}"`);
  const reach = reachOf(options.within, `The within of "${name}"`);
  const keepsUnmatched = [type !== 'inner', type === 'outer'];
  const timed = reach.expires.includes(true);
  SIDES.forEach((side, port) => {
    if (timed) requireTime(port === 0 ? timing : others[0]!, `The ${side} side of the join "${name}"`);
    if (!keepsUnmatched[port] || reach.expires[port]) return;
    refuse(
      'BAD_PLAN',
      `The ${type} join "${name}" could never emit a ${side} row alone, as its partner may come at any later time. ` +
        'Give that bound a duration, or join two tables, whose result is corrected when a partner comes.',
    );
  });
  /** A time outside the calendar is this row's error, and must be found before the row asks for its partners. */
  function lift(row: unknown, time: number): unknown {
    if (time > -Infinity) reach.span!(time);
    return row;
  }
  const operatorFor = (detail: string, hasUncounted: boolean): Operator => ({
    shape: { kind: 'join', detail },
    ...(timed && { timed, clocks: ['event'] }),
    ...(reach.span && { fold: { lift } }),
    ranged: true,
    portsInTurn: 'by size',
    takesText: true,
    showsAll: true,
    rowOfTimer: ({ id }) => rowAt(id),
    create: () => joinTask(reach, keepsUnmatched, hasUncounted),
  });
  const detail = `${type} within ${reach.label}`;
  return {
    ...operatorFor(detail + IN_BLOCKS, false),
    forms: new Map([detail, detail + PARTLY_IN_BLOCKS].map((saved) => [saved, 'rows'])),
    stamped: operatorFor(detail + PARTLY_IN_BLOCKS, true),
  };
}

/** Each pair has copies of its own, which user code may change. A row is kept decoded from its second pair on. */
function copyOf(row: JoinRow | undefined): unknown {
  if (!row) return null;
  return row.pairs++ === 0 ? decode(row.text) : snapshot((row.value ??= decode(row.text)));
}

function joinTask(reach: Reach, keepsUnmatched: readonly boolean[], hasUncounted: boolean): OperatorTask {
  const sweeps = reach.expires.map((expires, port) => expires && !keepsUnmatched[port]);
  const blocks = new Blocks({ reach, sweeps, hasUncounted });

  function resultOf(left: JoinRow | undefined, right: JoinRow | undefined, keyed: Keyed): unknown {
    const span = reach.span?.((left ?? right)!.time);
    if (keyed.onlySinks) {
      const bounds = span ? `"start":${span[0]},"end":${span[1]},` : '';
      return new Encoded(
        `{"key":${keyed.key},${bounds}"left":${left?.text ?? null},"right":${right?.text ?? null}}`,
      );
    }
    const key = decodeKey(keyed.key);
    return span
      ? { key, start: span[0], end: span[1], left: copyOf(left), right: copyOf(right) }
      : { key, left: copyOf(left), right: copyOf(right) };
  }

  /** Emits the row's pairs among these. Says whether one of them had been without a partner. */
  function meet(port: number, row: JoinRow, others: readonly JoinRow[], keyed: Keyed): boolean {
    const { time } = row;
    const from = reach.first(port, time);
    const to = reach.last(port, time);
    let hasChanged = false;
    for (const other of others) {
      if (other.time < from || other.time > to) continue;
      hasChanged ||= other.origin !== undefined;
      row.origin = other.origin = undefined;
      const left = port === 0 ? row : other;
      const right = port === 0 ? other : row;
      // A pair's place among ties must not depend on which of its rows came second.
      const order = keyed.isOrderRead
        ? `${left.lane}${left.place}\x01${right.lane}${right.place}`
        : undefined;
      keyed.emit(resultOf(left, right, keyed), Math.max(time, other.time), order);
    }
    return hasChanged;
  }

  return {
    needs: ({ port, time }, needs) =>
      blocks.want(1 - port, reach.first(port, time), reach.last(port, time), needs),
    onRow(input: Input, keyed) {
      const { port, time } = input;
      const row = joinRow(
        time,
        input.lane,
        input.place,
        input.text,
        keepsUnmatched[port] ? input.origin : undefined,
      );
      const last = reach.last(port, time);
      const head = blocks.head(keyed);
      for (const subkey of blocks.sealed(head, 1 - port, reach.first(port, time), last, keyed)) {
        const block = blocks.open(subkey, keyed);
        if (meet(port, row, block.rows[1 - port]!, keyed)) keyed.put(subkey, block);
      }
      const hasChanged = meet(port, row, head.rows[1 - port]!, keyed);
      // It has met all of this batch's partners, and none can come in a later one.
      if (port === keyed.lastPort && last < keyed.nextWatermark && row.origin === undefined)
        return hasChanged ? blocks.saveHead(head, keyed) : undefined;
      blocks.add(head, port, row, keyed);
      // The timer follows the side, not the match, so that how far a drain goes does not depend on arrival.
      if (keepsUnmatched[port])
        keyed.setTimer({
          clock: 'event',
          time: last,
          phase: Phase.After,
          id: placeOf(port, time, input.order),
          isNew: true,
        });
    },
    needsForTimer(timer, needs) {
      if (timer.phase !== Phase.After) return blocks.wantSweep(timer, needs);
      const { port, time } = rowAt(timer.id)!;
      blocks.want(port, time, time, needs);
    },
    onTimer(timer, keyed) {
      if (timer.phase !== Phase.After) return blocks.sweep(timer, keyed);
      const { port, time, order } = rowAt(timer.id)!;
      const row = blocks.remove(port, time, order, keyed)!;
      if (row.origin === undefined) return;
      keyed.actFor(row.origin, null);
      keyed.emit(port === 0 ? resultOf(row, undefined, keyed) : resultOf(undefined, row, keyed), timer.time);
    },
  };
}

// Tumbling and sliding windows: an accumulator and a timer for each open window.
import { decode } from '../base/codec.ts';
import { type Operator, type OperatorTask, Phase, type Shape } from '../contracts/operator.ts';
import { addsUp, type Aggregation, fieldTypes, foldOf, isOrdered } from './aggregation.ts';
import type { Span } from './calendar.ts';
import { memberPrefix, Members, NO_MEMBERS, wantMembers } from './members.ts';
import { copy, TIME_TEXT_LENGTH, timeAt, timeText } from './subkeys.ts';
import type { FixedSpec, WindowSpec } from './window-kinds.ts';

export function windowShape(spec: WindowSpec, aggregation: Aggregation): Shape {
  return { kind: 'window', detail: `${spec.label} of ${aggregation.type}`, ...fieldTypes(aggregation) };
}

function spanAt(subkey: string): { start: number; end: number } {
  const start = timeAt(subkey, 1);
  return { start, end: start + Number(subkey.slice(TIME_TEXT_LENGTH + 2)) };
}

export function fixedWindowOperator(spec: FixedSpec, aggregation: Aggregation): Operator {
  const { add, result, membersOf } = aggregation;
  let latest = { pane: NaN, windows: [] as [...Span, subkey: string][] };

  /** Neighbouring rows are mostly in one pane, so its subkeys are made once. */
  function windowsAt(time: number): [...Span, subkey: string][] {
    const pane = spec.pane(time);
    if (pane !== latest.pane) {
      const spans = spec.spans(time);
      latest = {
        pane,
        windows: spans.map(([start, end]) => [start, end, `w${timeText(start)}+${end - start}`]),
      };
    }
    return latest.windows;
  }

  const task: OperatorTask = {
    needs(input, needs) {
      for (const [start, , subkey] of windowsAt(input.time)) {
        needs.want(subkey);
        if (membersOf) wantMembers(membersOf(input.value), memberPrefix(start), needs);
      }
    },
    onRow(input, keyed) {
      const windows = windowsAt(input.time);
      for (const [start, end, subkey] of windows) {
        const accumulator = keyed.get(subkey);
        if (accumulator === undefined)
          keyed.setTimer({ clock: 'event', time: end, phase: Phase.At, id: subkey });
        const members = membersOf
          ? new Members(keyed, memberPrefix(start), { lastTime: end - 1 })
          : NO_MEMBERS;
        keyed.set(subkey, add(accumulator, windows.length > 1 ? copy(input.value) : input.value, members));
      }
    },
    needsForTimer(timer, needs) {
      if (timer.phase === Phase.At) needs.want(timer.id);
    },
    onTimer(timer, keyed) {
      if (timer.phase === Phase.At) {
        const { start, end } = spanAt(timer.id);
        keyed.emit({ key: decode(keyed.key), start, end, value: result(keyed.get(timer.id)) }, end - 1);
      }
      keyed.set(timer.id, undefined);
    },
  };
  return {
    shape: windowShape(spec, aggregation),
    timed: true,
    fanOut: spec.spans(0).length,
    isOpen: (time, watermark) => spec.spans(time).every(([, end]) => end > watermark),
    byArrival: isOrdered(aggregation),
    addsUp: addsUp(aggregation),
    clocks: ['event'],
    fold: foldOf(aggregation, spec.pane),
    show: (subkey, value) => (subkey[0] === 'w' ? { value: result(value), ...spanAt(subkey) } : undefined),
    create: () => task,
  };
}

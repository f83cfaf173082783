// Count windows. A window is named by the number of the row that fires it.
import { decodeKey } from '../base/key.ts';
import type { Operator, OperatorTask } from '../contracts/operator.ts';
import { addsUp, type Aggregation, mayHaveMembers } from './aggregation.ts';
import { checkCount, checkNoMore } from './checks.ts';
import { freeAllMembers, memberPrefix, Members, wantAllMembers, wantMembers } from './members.ts';
import { copy } from './subkeys.ts';
import { windowShape, checkSlide, toWindowKind, type CountSpec, type CountWindow } from './window-kinds.ts';

/** Fires for every `n` rows of a key, in arrival order. Fewer than `n` stay open, even through a drain. */
export function tumblingCount(n: number, ...nothing: []): CountWindow {
  checkNoMore(nothing, 'tumblingCount(n)');
  return slidingCount(checkCount(n, 'The size of tumblingCount'), n);
}

/** Fires at every `slide` rows of a key, over its last `n` rows, or as many as it has had. */
export function slidingCount(n: number, slide: number, ...nothing: []): CountWindow {
  checkNoMore(nothing, 'slidingCount(n, slide)');
  checkCount(n, 'The size of slidingCount');
  checkCount(slide, 'The slide of slidingCount');
  const label = n === slide ? `tumblingCount(${n})` : `slidingCount(${n}, ${slide})`;
  checkSlide(n, slide, label);
  return toWindowKind({ type: 'count', label, size: n, slide });
}

/** Stored for each key. */
interface Entry {
  rows: number;
  /** The accumulators, next to fire first. */
  open: unknown[];
  members?: true;
}

export function countWindowOperator(spec: CountSpec, aggregation: Aggregation): Operator {
  const { size, slide } = spec;
  const { lift, add, result, membersOf } = aggregation;

  function windowsOf(row: number): number[] {
    const ends = [];
    for (let end = Math.ceil(row / slide) * slide; end < row + size; end += slide) ends.push(end);
    return ends;
  }

  const task: OperatorTask = {
    needs(input, needs) {
      if (!needs.want('') || !mayHaveMembers(aggregation)) return;
      const entry = needs.get('') as Entry | undefined;
      const row = (entry?.rows ?? 0) + 1;
      if (membersOf)
        for (const end of windowsOf(row)) wantMembers(membersOf(input.value), memberPrefix(end), needs);
      if (row % slide === 0 && (membersOf ?? entry?.members)) wantAllMembers(memberPrefix(row), needs);
    },
    onRow(input, keyed) {
      const entry = (keyed.get('') as Entry | undefined) ?? { rows: 0, open: [] };
      const ends = windowsOf(++entry.rows);
      ends.forEach((end, i) => {
        const members = new Members(keyed, memberPrefix(end));
        entry.open[i] = add(entry.open[i], ends.length > 1 ? copy(input.value) : input.value, members);
        if (members.added) entry.members = true;
      });
      if (entry.rows % slide === 0) {
        keyed.emit({ key: decodeKey(keyed.key), value: result(entry.open.shift()) }, input.time);
        if (entry.members) freeAllMembers(memberPrefix(entry.rows), keyed);
      }
      keyed.set('', entry.open.length > 0 ? entry : undefined);
    },
  };
  return {
    shape: windowShape(spec, aggregation),
    byArrival: true,
    passes: 'arrival',
    addsUp: addsUp(aggregation),
    ranged: mayHaveMembers(aggregation),
    loadsKeys: membersOf !== undefined,
    fold: { lift },
    show: (subkey, entry) => (subkey === '' ? { value: result((entry as Entry).open[0]) } : undefined),
    create: () => task,
  };
}

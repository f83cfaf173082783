// The highest of a tree's entries. Ties go by key, and then by a window's start.
import { compareText } from '../../../base/key.ts';
import type { QueryOptions, StateRow } from '../../../contracts/store.ts';
import type { Cursor } from './cursor.ts';
import { magnitudeOf } from './magnitude.ts';
import { RowLayer, type Peak } from './row-layer.ts';
import { byStart, isWindow, linesOf, rowOf } from './shown.ts';
import type { Tree } from './tree.ts';

type Ranked = { readonly magnitude: number | bigint };

/** Keeps the first `count` of what it is given, by magnitude and then by `tieBreak`. */
class Best<T extends Ranked> {
  /** What is below this has no chance. `undefined` while there is room. */
  least: number | bigint | undefined;
  readonly #items: T[] = [];
  readonly #count: number;
  readonly #tieBreak: (a: T, b: T) => number;

  constructor(count: number, tieBreak: (a: T, b: T) => number) {
    this.#count = count;
    this.#tieBreak = tieBreak;
  }

  add(item: T): void {
    if (this.#items.push(item) > 2 * this.#count + 16) this.least = this.items.at(-1)?.magnitude ?? Infinity;
  }

  get items(): T[] {
    this.#items.sort(
      (a, b) => +(a.magnitude < b.magnitude) - +(a.magnitude > b.magnitude) || this.#tieBreak(a, b),
    );
    this.#items.splice(this.#count);
    return this.#items;
  }
}

/** With no runs over the base, the highest entries are in the blocks that have the highest peaks. */
function* candidates(tree: Tree, options: QueryOptions, top: number): Generator<Cursor, void, void> {
  if (options.key !== undefined || options.ranges || tree.runs.length > 0 || !(tree.base instanceof RowLayer))
    return yield* linesOf(tree, options);
  const inOrder = (a: Peak, b: Peak): number => compareText(a.first, b.first);
  const best = new Best(top, inOrder);
  for (const peak of tree.base.peaks())
    if (best.least === undefined || peak.magnitude > best.least) best.add(peak);
  const last = Math.abs(best.items.at(-1)?.magnitude ?? 0);
  // A peak is a rounded bigint, so a tie among such large ones may be none.
  if (last >= 2 ** 53 && last < Infinity) return yield* linesOf(tree, options);
  for (const { first, end } of best.items.sort(inOrder)) yield tree.scan(first, end);
}

export function topRows(tree: Tree, options: QueryOptions, top: number): StateRow[] {
  type Item = Ranked & { row: StateRow };
  const best = new Best<Item>(top, ({ row: a }, { row: b }) => compareText(a.key, b.key) || byStart(a, b));
  for (const line of candidates(tree, options, top)) {
    while (line.next()) {
      const magnitude = magnitudeOf(line);
      const { least } = best;
      if (magnitude === undefined) continue;
      if (least === undefined || magnitude > least || (magnitude >= least && isWindow(line)))
        best.add({ row: rowOf(line)!, magnitude });
    }
  }
  return best.items.map(({ row }) => ({ ...row, value: tree.packs.resolve(row.value) }));
}

// The entries of a tree as a query shows them: by key, and a key's windows by their start.
import { compareText } from '../../../base/key.ts';
import type { QueryOptions, StateRow, Stored } from '../../../contracts/store.ts';
import type { Cursor } from './cursor.ts';
import { entryOf, storedAt } from './entry-lines.ts';
import { END, TAB, UNIT, valueStart, type Line } from './lines.ts';
import type { Tree } from './tree.ts';

function linesOf(tree: Tree, { key, from = '' }: QueryOptions): Cursor {
  // No key holds a control character, and a space is above the tab that ends one.
  if (key === undefined) return tree.scan(from.replace(/[^ -\uffff].*/s, ' '), END);
  return tree.scan(key, `${key} `, tree.runsWith(key, key, `${key} `));
}

function rowOf(line: Line): StateRow | undefined {
  const { key, subkey, value, shown, start, end } = entryOf(line);
  return subkey === '' || shown !== null ? { key, value: shown ?? value, start, end } : undefined;
}

const byStart = (a: StateRow, b: StateRow): number =>
  a.start === b.start ? 0 : (a.start ?? -Infinity) - (b.start ?? -Infinity);

export function* shownRows(tree: Tree, options: QueryOptions): Generator<StateRow, void, void> {
  let windows: StateRow[] = [];
  for (const line = linesOf(tree, options); line.next();) {
    let row = rowOf(line);
    if (!row) continue;
    if (options.keysOnly) row = { ...row, value: 0 };
    if (windows.length > 0 && windows[0]!.key !== row.key) {
      yield* windows.sort(byStart);
      windows = [];
    }
    if (row.start === null) yield row;
    else windows.push(row);
  }
  yield* windows.sort(byStart);
}

/** A window's line has three fields after its value. */
export function isWindow({ bytes, start, end }: Line): boolean {
  const last = bytes.lastIndexOf(UNIT, end - 1);
  const first = valueStart(bytes, start) - 1;
  return last > first && bytes.lastIndexOf(UNIT, last - 1) > first;
}

/** `-Infinity` for what cannot be ranked. */
function magnitudeOf(value: Stored): number | bigint {
  if (typeof value === 'number') return value;
  if (value.startsWith('{"$bigint":')) return BigInt((JSON.parse(value) as { $bigint: string }).$bigint);
  return value === '{"$number":"Infinity"}' ? Infinity : -Infinity;
}

/** The magnitude of a line that is a key and a number, without making a row of it. */
function plainNumber({ bytes, start, end }: Line): number | undefined {
  const at = valueStart(bytes, start);
  if (bytes[at - 2] !== TAB || end - at > 32) return undefined;
  for (let i = at; i < end; i++) if (bytes[i] === UNIT) return undefined;
  const value = storedAt(bytes, at, end);
  return typeof value === 'number' ? value : undefined;
}

export function topRows(tree: Tree, options: QueryOptions, top: number): StateRow[] {
  type Ranked = { row: StateRow; magnitude: number | bigint };
  const byRank = (a: Ranked, b: Ranked): number =>
    Number(a.magnitude < b.magnitude) - Number(a.magnitude > b.magnitude) ||
    compareText(a.row.key, b.row.key) ||
    byStart(a.row, b.row);
  const kept: Ranked[] = [];
  let least: number | bigint = -Infinity;
  for (const line = linesOf(tree, options); line.next();) {
    if ((plainNumber(line) ?? NaN) <= least) continue;
    const row = rowOf(line);
    const magnitude = row && magnitudeOf(row.value);
    if (!row || magnitude! < least || kept.push({ row, magnitude: magnitude! }) < 2 * top + 16) continue;
    kept.sort(byRank).length = top;
    least = kept.at(-1)?.magnitude ?? Infinity;
  }
  return kept
    .sort(byRank)
    .slice(0, top)
    .map(({ row }) => row);
}

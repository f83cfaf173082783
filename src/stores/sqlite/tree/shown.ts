// The entries of a tree as a query shows them: by key, and a key's windows by their start.
import type { QueryOptions, StateRow } from '../../../contracts/store.ts';
import type { Cursor } from './cursor.ts';
import { entryOf } from './entry-lines.ts';
import { byteBefore, END, UNIT, valueStart, type Line } from './lines.ts';
import type { Tree } from './tree.ts';

export function linesOf(tree: Tree, { key, from = '', ranges }: QueryOptions): Cursor[] {
  if (ranges) return ranges.map((range) => tree.scan(...range));
  // No key holds a control character, and a space is above the tab that ends one.
  if (key === undefined) return [tree.scan(from.replace(/[^ -\uffff].*/s, ' '), END)];
  return [tree.scan(key, `${key} `, tree.runsWith(key, key, `${key} `))];
}

/** A long value is given as its reference. */
export function rowOf(line: Line): StateRow | undefined {
  const { key, subkey, value, shown, start, end } = entryOf(line);
  return subkey === '' || shown !== null ? { key, value: shown ?? value, start, end } : undefined;
}

export const byStart = (a: StateRow, b: StateRow): number =>
  a.start === b.start ? 0 : (a.start ?? -Infinity) - (b.start ?? -Infinity);

export function* shownRows(tree: Tree, options: QueryOptions): Generator<StateRow, void, void> {
  let windows: StateRow[] = [];
  for (const line of linesOf(tree, options)) {
    while (line.next()) {
      let row = rowOf(line);
      if (!row) continue;
      row = { ...row, value: options.keysOnly ? 0 : tree.packs.resolve(row.value) };
      if (windows.length > 0 && windows[0]!.key !== row.key) {
        yield* windows.sort(byStart);
        windows = [];
      }
      if (row.start === null) yield row;
      else windows.push(row);
    }
  }
  yield* windows.sort(byStart);
}

/** A window's line has three fields after its value. */
export function isWindow({ bytes, start, end }: Line): boolean {
  const shown = byteBefore(bytes, UNIT, valueStart(bytes, start), end) + 1;
  return shown > 0 && byteBefore(bytes, UNIT, shown, end) >= 0;
}

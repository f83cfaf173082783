// A query's answer, from the rows of a state's table.
import { fromStored } from '../base/codec.ts';
import type { QueryOptions, StateRow, Stored } from '../contracts/store.ts';
import { entryOf, type Row } from './text-rows.ts';

/** `read` gives the rows in order, from one id up to another, which is left out. */
export async function* answerQuery(
  options: QueryOptions,
  read: (from: string, to: string | undefined) => AsyncIterable<readonly Row[]>,
): AsyncGenerator<StateRow[]> {
  const { key, top, from = '' } = options;
  let left = options.limit ?? Infinity;
  if (left <= 0) return;
  const bounds = options.ranges ?? [
    key === undefined ? ([from, undefined] as const) : ([key, `${key}\x01`] as const),
  ];
  const pages = (async function* () {
    for (const [low, high] of bounds) yield* shownRows(read(low, high));
  })();
  if (top !== undefined) return yield await highest(pages, top);
  for await (const page of pages) {
    yield page.slice(0, left);
    if ((left -= page.length) <= 0) return;
  }
}

/** By key, then by the start of the window. Ids order a key's rows by subkey, so a key is held until it is whole. */
async function* shownRows(pages: AsyncIterable<readonly Row[]>): AsyncGenerator<StateRow[]> {
  let group: StateRow[] = [];
  const inOrder = (): StateRow[] => group.sort((a, b) => compare(a.start, b.start));
  for await (const rows of pages) {
    const page: StateRow[] = [];
    for (const row of rows) {
      const { key, subkey, value, shown, start, end } = entryOf(row);
      if (group.length > 0 && group[0]!.key !== key) {
        for (const whole of inOrder()) page.push(whole);
        group = [];
      }
      if (subkey === '' || shown !== null) group.push({ key, value: shown ?? value, start, end });
    }
    if (page.length > 0) yield page;
  }
  if (group.length > 0) yield inOrder();
}

type Magnitude = number | bigint | null;

/** `null` is the least. */
function compare(a: Magnitude, b: Magnitude): number {
  if (a === null || b === null) return Number(b === null) - Number(a === null);
  return a < b ? -1 : a > b ? 1 : 0;
}

function magnitudeOf(value: Stored): Magnitude {
  if (typeof value === 'number') return value;
  const isRanked = value.startsWith('{"$bigint":') || value === '{"$number":"Infinity"}';
  const decoded = isRanked ? fromStored(value) : null;
  return typeof decoded === 'object' ? null : (decoded as number | bigint);
}

async function highest(pages: AsyncIterable<StateRow[]>, count: number): Promise<StateRow[]> {
  let best: { row: StateRow; magnitude: Magnitude }[] = [];
  // The sort is stable, so ties stay in the order of their keys.
  const cut = (): typeof best => best.sort((a, b) => compare(b.magnitude, a.magnitude)).slice(0, count);
  for await (const page of pages) {
    for (const row of page) best.push({ row, magnitude: magnitudeOf(row.value) });
    if (best.length > 2 * count) best = cut();
  }
  return cut().map(({ row }) => row);
}

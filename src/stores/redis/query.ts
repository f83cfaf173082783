// `leister query` on Redis: a state's shown entries as of one commit.
import { fromStored } from '../../base/codec.ts';
import { isLeisterError } from '../../base/errors.ts';
import type { QueryOptions, StateRow, Stored } from '../../contracts/store.ts';
import type { CommitView } from '../../contracts/view.ts';
import { headOf } from '../rules.ts';
import type { HeadFields } from './head.ts';
import type { Namespace } from './namespace.ts';
import { entryOf, stateTable } from './rows.ts';
import { IDS } from './scripts.ts';
import { PAGE_ROWS, View } from './view.ts';

export async function* query(
  space: Namespace,
  name: string,
  options: QueryOptions,
): AsyncGenerator<StateRow[]> {
  const table = stateTable(name);
  if (options.keysOnly) return yield* keysOf(space, table, options);
  const isSmall =
    options.key !== undefined ||
    Math.min(options.top ?? Infinity, options.limit ?? Infinity) <= PAGE_ROWS ||
    ((await space.head())[`size:${table}`] ?? 0) <= PAGE_ROWS;
  // An answer that fits in memory is first tried without a pin, so that most reads write nothing.
  if (isSmall) {
    const pages: StateRow[][] = [];
    try {
      for await (const page of answer(new View(space), table, options)) pages.push(page);
      return yield* pages;
    } catch (error) {
      if (!isLeisterError(error, 'READ_INTERRUPTED')) throw error;
    }
  }
  const view = new View(space);
  try {
    await view.pin();
    yield* answer(view, table, options);
  } finally {
    await view.close();
  }
}

/** Tried without a pin first, like a small query. */
export async function atOneCommit<T>(space: Namespace, use: (view: CommitView) => Promise<T>): Promise<T> {
  try {
    const view = new View(space);
    return await use(commitView(view, await view.head()));
  } catch (error) {
    if (!isLeisterError(error, 'READ_INTERRUPTED')) throw error;
  }
  const view = new View(space);
  try {
    return await use(commitView(view, await view.pin()));
  } finally {
    await view.close();
  }
}

function commitView(view: View, head: HeadFields): CommitView {
  async function rowsOfKey(name: string, key: string): Promise<StateRow[]> {
    const pages = [];
    for await (const page of answer(view, stateTable(name), { key })) pages.push(page);
    return pages.flat();
  }
  return {
    head: async () => headOf(head),
    catalog: async () => [...head.names],
    scan: (name, ranges) => answer(view, stateTable(name), { ranges }),
    rowsAt: async (name, keys) => (await Promise.all(keys.map((key) => rowsOfKey(name, key)))).flat(),
  };
}

async function* keysOf(space: Namespace, table: string, options: QueryOptions): AsyncGenerator<StateRow[]> {
  for (let min = `[${options.from ?? ''}`, left = options.limit ?? Infinity; left > 0;) {
    const ids = await space.run<string[]>(IDS, [table, 'ZRANGEBYLEX', min, '+', String(PAGE_ROWS)]);
    const keys = ids.filter((id) => !id.includes('\0')).slice(0, left);
    if (keys.length > 0) yield keys.map((key) => ({ key, value: 0, start: null, end: null }));
    if (ids.length < PAGE_ROWS) return;
    left -= keys.length;
    min = `(${ids.at(-1)}`;
  }
}

async function* answer(view: View, table: string, options: QueryOptions): AsyncGenerator<StateRow[]> {
  const { key, top, from = '' } = options;
  let left = options.limit ?? Infinity;
  if (left <= 0) return;
  const rows = top === undefined ? Math.min(PAGE_ROWS, left * 2 + 16) : PAGE_ROWS;
  const bounds = options.ranges?.map(([low, high]) => ({ min: `[${low}`, max: `(${high}` })) ?? [
    { min: `[${key ?? from}`, max: key === undefined ? '+' : `(${key}\x01` },
  ];
  const pages = (async function* () {
    for (const range of bounds) yield* shownRows(view, table, { ...range, rows });
  })();
  if (top !== undefined) return yield await highest(pages, top);
  for await (const page of pages) {
    yield page.slice(0, left);
    if ((left -= page.length) <= 0) return;
  }
}

/** By key, then by the start of the window. Ids order a key's rows by subkey, so a key is held until it is whole. */
async function* shownRows(view: View, ...range: Parameters<View['pages']>): AsyncGenerator<StateRow[]> {
  let group: StateRow[] = [];
  const inOrder = (): StateRow[] => group.sort((a, b) => compare(a.start, b.start));
  for await (const rows of view.pages(...range)) {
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

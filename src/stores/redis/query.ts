// `leister query` on Redis: a state's shown entries as of one commit.
import { isLeisterError } from '../../base/errors.ts';
import type { QueryOptions, StateRow } from '../../contracts/store.ts';
import type { CommitView } from '../../contracts/view.ts';
import { headOf } from '../rules.ts';
import type { HeadFields } from './head.ts';
import type { Namespace } from './namespace.ts';
import { answerQuery } from '../text-query.ts';
import { stateTable } from '../text-rows.ts';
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

function answer(view: View, table: string, options: QueryOptions): AsyncGenerator<StateRow[]> {
  const { top, limit = Infinity } = options;
  const rows = top === undefined ? Math.min(PAGE_ROWS, limit * 2 + 16) : PAGE_ROWS;
  return answerQuery(options, (from, to) =>
    view.pages(table, { min: `[${from}`, max: to === undefined ? '+' : `(${to}`, rows }),
  );
}

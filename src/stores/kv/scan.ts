// Reading a table: its runs and recent changes as one, in which the newest change of an id counts.
import { compareText } from '../../base/key.ts';
import { pieces } from '../../base/pieces.ts';
import type { Row } from '../text-rows.ts';
import { mayHave } from './filter.ts';
import type { Change, Child, Place, Run, Table } from './head.ts';
import type { Nodes } from './nodes.ts';

/** Changes in order, each id once. No page is empty. */
export type Pages<T extends Change = Change> = AsyncIterable<readonly T[]> | Iterable<readonly T[]>;

/** `to` is left out. */
export interface Range {
  readonly from?: string | undefined;
  readonly to?: string | undefined;
  readonly backwards?: boolean;
}

/** A scan reads twice as many leaves each time, up to this. */
const READ_AHEAD_BYTES = 2 ** 18;
const LEAVES_KEPT = 8;
/** The leaves that a lookup fetches at once. */
const LOOKUP_BYTES = 2 ** 22;

/** Against a text without these, `<` orders by code point, and is much quicker. */
const HIGH = /[\ud800-\uffff]/;
const compareUnits = (a: string, b: string): number => (a < b ? -1 : a === b ? 0 : 1);

/** The place of the first item that is not below `id`. */
function seek(items: readonly (Change | Child)[], id: string, sign = 1): number {
  const compare = HIGH.test(id) ? compareText : compareUnits;
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sign * compare(items[middle]![0], id) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Sorts in place. Of changes with one id, the last is kept. */
export function inOrder(changes: Change[], sign = 1): Change[] {
  const compare = changes.some(([id]) => HIGH.test(id)) ? compareText : compareUnits;
  changes.sort((a, b) => sign * compare(a[0], b[0]));
  return changes.filter((change, i) => change[0] !== changes[i + 1]?.[0]);
}

function within(leaf: readonly Change[], { from, to, backwards }: Range): (readonly Change[])[] {
  const rows = leaf.slice(from ? seek(leaf, from) : 0, to === undefined ? undefined : seek(leaf, to));
  return rows.length === 0 ? [] : [backwards ? rows.reverse() : rows];
}

export async function* pagesOfRun(
  nodes: Nodes,
  run: Run,
  range: Range = {},
): AsyncGenerator<readonly Change[]> {
  const { from = '', to, backwards } = range;
  let leaves = 0;
  async function* walk(places: Place[], height: number): AsyncGenerator<readonly Change[]> {
    if (backwards) places.reverse();
    for (let at = 0; at < places.length;) {
      if (height > 0) {
        const children = await nodes.get<Child[]>(run.id, places[at++]!);
        const some = children.slice(
          seek(children, from),
          to === undefined ? undefined : seek(children, to) + 1,
        );
        yield* walk(
          some.map(([, place]) => place),
          height - 1,
        );
        continue;
      }
      const [next] = pieces(places.slice(at, at + leaves + 1), (place) => place[2], READ_AHEAD_BYTES);
      const keep = leaves < LEAVES_KEPT;
      at += next!.length;
      leaves += next!.length;
      for (const leaf of await Promise.all(next!.map((place) => nodes.get<Change[]>(run.id, place, keep))))
        yield* within(leaf, range);
    }
  }
  yield* walk([run.root], run.height);
}

/** The sources come oldest first. */
export async function* merged(sources: readonly Pages[], sign = 1): AsyncGenerator<readonly Change[]> {
  if (sources.length === 1) return yield* sources[0]!;
  let cursors = sources.map((source) => ({
    pages: Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator](),
    page: [] as readonly Change[],
    at: 0,
  }));
  for (;;) {
    const spent = cursors.filter(({ page, at }) => at === page.length);
    const results = await Promise.all(spent.map(({ pages }) => pages.next()));
    results.forEach((next, i) => Object.assign(spent[i]!, { page: next.done ? [] : next.value, at: 0 }));
    cursors = cursors.filter(({ page }) => page.length > 0);
    if (cursors.length === 0) return;
    // Up to the end of the page that ends first, nothing more can come.
    const bound = cursors
      .map(({ page }) => page.at(-1)![0])
      .reduce((a, b) => (sign * compareText(a, b) <= 0 ? a : b));
    const changes: Change[] = [];
    for (const cursor of cursors) {
      const { page } = cursor;
      const end = seek(page, bound, sign);
      while (cursor.at < end || page[cursor.at]?.[0] === bound) changes.push(page[cursor.at++]!);
    }
    yield inOrder(changes, sign);
  }
}

export async function* withoutRemoved(pages: Pages): AsyncGenerator<Row[]> {
  for await (const page of pages) {
    const rows = page.filter((change): change is Row => change[1] !== null);
    if (rows.length > 0) yield rows;
  }
}

export function sourcesOf(nodes: Nodes, { runs, recent, floor = '' }: Table, given: Range = {}): Pages[] {
  const range = compareText(given.from ?? '', floor) < 0 ? { ...given, from: floor } : given;
  return [...runs.map((run) => pagesOfRun(nodes, run, range)), within(recent, range)];
}

export function scan(nodes: Nodes, table: Table, range: Range = {}): AsyncGenerator<Row[]> {
  return withoutRemoved(merged(sourcesOf(nodes, table, range), range.backwards ? -1 : 1));
}

export async function firstRows(pages: Pages<Row>, limit: number): Promise<Row[]> {
  const rows: Row[] = [];
  if (limit <= 0) return rows;
  for await (const page of pages) for (const row of page) if (rows.push(row) >= limit) return rows;
  return rows;
}

type Visit = { readonly place: Place; readonly ids: string[] };

/** The leaves that may hold some of `ids`, which are in order. */
async function leavesFor(nodes: Nodes, run: Run, ids: string[]): Promise<Visit[]> {
  let visits: Visit[] = [{ place: run.root, ids }];
  for (let height = run.height; height > 0; height--) {
    const below: Visit[] = [];
    for (const some of pieces(visits, ({ place }) => place[2], LOOKUP_BYTES)) {
      const indexes = await Promise.all(some.map(({ place }) => nodes.get<Child[]>(run.id, place)));
      some.forEach(({ ids }, i) => {
        for (let at = 0, child; at < ids.length && (child = indexes[i]![seek(indexes[i]!, ids[at]!)]);) {
          const [lastId, place, filter] = child;
          const start = at;
          while (at < ids.length && compareText(ids[at]!, lastId) <= 0) at++;
          const own = height > 1 ? ids.slice(start, at) : ids.slice(start, at).filter(mayHave(filter));
          if (own.length > 0) below.push({ place, ids: own });
        }
      });
    }
    visits = below;
  }
  return visits;
}

/** The rows that exist of some ids, in pages, in no order. For a table without a floor. */
export async function* lookUp(nodes: Nodes, table: Table, ids: readonly string[]): AsyncGenerator<Row[]> {
  const open = new Set(ids.toSorted(ids.some((id) => HIGH.test(id)) ? compareText : undefined));
  const take = (leaf: readonly Change[], wanted: Iterable<string>): Row[] => {
    const rows: Row[] = [];
    for (const id of wanted) {
      const change = leaf[seek(leaf, id)];
      if (change?.[0] === id && open.delete(id) && change[1] !== null) rows.push(change as Row);
    }
    return rows;
  };
  yield take(table.recent, open);
  for (const run of table.runs.toReversed()) {
    if (open.size === 0) return;
    for (const some of pieces(
      await leavesFor(nodes, run, [...open]),
      ({ place }) => place[2],
      LOOKUP_BYTES,
    )) {
      const leaves = await Promise.all(some.map(({ place }) => nodes.get<Change[]>(run.id, place)));
      yield some.flatMap((visit, i) => take(leaves[i]!, visit.ids));
    }
  }
}

// Changing tables: new changes become a run, and runs are merged so that there are few.
import { total } from '../../base/total.ts';
import { bytesOf, lengthOfChange, tableOf, type Change, type KvHead, type Run, type Table } from './head.ts';
import type { RunWriter } from './run-writer.ts';
import { inOrder, merged, pagesOfRun, sourcesOf, withoutRemoved, type Pages } from './scan.ts';

type Size = Pick<Run, 'bytes' | 'removed'>;

/** Changes in order, in memory or staged. */
export type Addition = readonly Change[] | (Size & { pages(): Pages });

/** All the recent changes that a head holds, so that it stays small whatever the number of tables. */
const RECENT_BYTES_IN_ALL = 65_536;
/** The rows of an outbox are mostly gone before a merge would pay. */
const QUEUE_RUNS = 6;

export const isQueue = (name: string): boolean => /^(outbox|backlog):/.test(name);

export const sizeOf = (addition: Addition): Size =>
  'pages' in addition
    ? addition
    : {
        bytes: total(addition, lengthOfChange),
        removed: total(addition, ([, text]) => Number(text === null)),
      };

export const pagesOf = (addition: Addition): Pages =>
  'pages' in addition ? addition.pages() : addition.length > 0 ? [addition] : [];

export function stagedRun({ home }: RunWriter, run: Run): Addition {
  return { bytes: run.bytes, removed: run.removed, pages: () => pagesOfRun(home.nodes, run) };
}

/**
 * The newest runs that are due to be merged, with `added` if that is given: back to the oldest that the newer ones
 * outweigh twice. All are due once the newer ones may have replaced the first, or removed half of it.
 */
export function dueRuns(
  name: string,
  runs: readonly Run[],
  added?: Size,
  bytesMax: number = Infinity,
): Run[] {
  if (isQueue(name) && runs.length < QUEUE_RUNS) return [];
  let { bytes, removed } = added ?? { bytes: 0, removed: 0 };
  let from = runs.length;
  for (let i = runs.length - 1; i >= 0 && (bytesMax -= runs[i]!.bytes) >= 0; i--) {
    const run = runs[i]!;
    if (bytes >= 2 * run.bytes || (i === 0 && (bytes >= run.bytes || 2 * removed >= run.rows))) from = i;
    bytes += run.bytes;
    removed += run.removed;
  }
  return runs.slice(from);
}

/** Merges some adjacent runs of a table, and any newer changes. Removals end when they reach the oldest run. */
export function mergeRuns(writer: RunWriter, table: Table, runs: readonly Run[], newer: Pages[] = []): Pages {
  const pages = merged([...sourcesOf(writer.home.nodes, { ...table, runs, recent: [] }), ...newer]);
  return runs[0]?.id === table.runs[0]?.id ? withoutRemoved(pages) : pages;
}

/** So that no more than `fanIn` staged runs are open at once. */
async function narrowed(writer: RunWriter, additions: readonly Addition[]): Promise<readonly Addition[]> {
  const { fanIn } = writer.home.tuning;
  while (additions.filter((one) => 'pages' in one).length > fanIn) {
    const fewer: Addition[] = [];
    for (let at = 0; at < additions.length; at += fanIn) {
      const run = await writer.write(merged(additions.slice(at, at + fanIn).map(pagesOf)));
      if (run) fewer.push(stagedRun(writer, run));
    }
    await writer.flush();
    additions = fewer;
  }
  return additions;
}

/** The tables of a head that is being made. It outlasts a lost race, so that the same run is not written again. */
export class Draft {
  readonly #writer: RunWriter;
  /** The runs that a merge beside the commits is reading. */
  readonly #busy: ReadonlySet<string>;
  readonly #written = new Map<string, Run | undefined>();
  tables: Record<string, Table> = {};

  constructor(writer: RunWriter, busy: ReadonlySet<string> = new Set()) {
    this.#writer = writer;
    this.#busy = busy;
  }

  /** The additions, oldest first, must be the same after each `begin`. */
  async add(name: string, additions: readonly Addition[]): Promise<void> {
    const { recentBytes, mergeBytes } = this.#writer.home.tuning;
    const table = tableOf(this, name);
    const all = [table.recent, ...additions];
    const sizes = all.map(sizeOf);
    const size = { bytes: bytesOf(sizes), removed: total(sizes, ({ removed }) => removed) };
    const roomBytes = Math.min(recentBytes, RECENT_BYTES_IN_ALL / Object.keys(this.tables).length);
    if (size.bytes <= roomBytes && all.every((one) => !('pages' in one))) {
      const recent = inOrder(all.flat() as Change[]).filter(
        ([, text]) => text !== null || table.runs.length > 0,
      );
      return this.set(name, { ...table, recent });
    }
    const idle = table.runs.slice(table.runs.findLastIndex(({ id }) => this.#busy.has(id)) + 1);
    const due = dueRuns(name, table.runs, size, Math.min(mergeBytes, bytesOf(idle)));
    const inputs = JSON.stringify([name, due.map(({ id }) => id), due[0] === table.runs[0], table.recent]);
    if (!this.#written.has(inputs)) {
      const newer = (await narrowed(this.#writer, all)).map(pagesOf);
      this.#written.set(inputs, await this.#writer.write(mergeRuns(this.#writer, table, due, newer)));
    }
    this.#replaceNewest(name, due.length, this.#written.get(inputs));
  }

  /** Merges each table into one run, which leaves nothing that was replaced or removed. */
  async compact(): Promise<void> {
    await this.#writer.flush();
    for (const [name, table] of Object.entries(this.tables)) {
      const { runs, recent, floor } = table;
      if (runs.length === 0 || (runs.length === 1 && recent.length === 0 && !floor)) continue;
      const run = await this.#writer.write(mergeRuns(this.#writer, table, runs, [pagesOf(recent)]));
      this.#replaceNewest(name, runs.length, run);
    }
  }

  begin(head: Pick<KvHead, 'tables'>): this {
    this.tables = { ...head.tables };
    return this;
  }

  set(name: string, table: Table): void {
    if (table.runs.length + table.recent.length > 0) this.tables[name] = table;
    else delete this.tables[name];
  }

  #replaceNewest(name: string, count: number, run: Run | undefined): void {
    const table = tableOf(this, name);
    const runs = [...table.runs.slice(0, table.runs.length - count), ...(run ? [run] : [])];
    this.set(name, { ...table, runs, recent: [] });
  }
}

/** Removes the rows below an id, in a table whose ids are digits. */
export function withFloor({ runs, recent }: Table, floor: string): Table {
  return {
    runs: runs.filter(({ last }) => last! >= floor),
    recent: recent.filter(([id]) => id >= floor),
    floor,
  };
}

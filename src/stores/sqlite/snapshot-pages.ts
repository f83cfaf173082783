// A file as a snapshot, and a snapshot into a new file.
import { groups } from '../../base/groups.ts';
import { atOnce } from '../../base/slicer.ts';
import type { Snapshot, SnapshotPage, SnapshotRows } from '../../contracts/snapshot.ts';
import type { TimerWrites } from '../../contracts/store.ts';
import { headOf } from '../rules.ts';
import { declare, declaredOf, setMark } from './catalog.ts';
import type { Connection } from './connection.ts';
import { explain } from './errors.ts';
import { createState } from './format.ts';
import { readHead, updateHead } from './head.ts';
import { addToOutbox, CHECKPOINTS, LETTERS, NAMES, OUTBOX, PARTITIONS } from './tables.ts';
import { changesOf, entryWrites, streamOf } from './tree/changes.ts';
import { entryOf } from './tree/entry-lines.ts';
import { timerOf } from './tree/timer-lines.ts';
import { Tree } from './tree/tree.ts';
import { LIMITS, Upkeep } from './upkeep.ts';

const PAGE_ROWS = 2000;
const PAGE_CHARACTERS = 2 ** 21;
const TABLES = ['entries', 'timers', 'partitions', 'outbox', 'letters', 'checkpoints'] as const;

/** A snapshot whose pages need no waiting for. */
export type FileSnapshot = Omit<Snapshot, 'pages'> & { readonly pages: Generator<SnapshotPage, void, void> };

export function* paged(
  file: Connection,
  rowsOf: (table: keyof SnapshotRows) => Iterable<object>,
): FileSnapshot['pages'] {
  try {
    for (const table of TABLES) {
      let rows: unknown[] = [];
      let characters = 0;
      for (const row of rowsOf(table)) {
        for (const value of Object.values(row)) if (typeof value === 'string') characters += value.length;
        if (rows.push(row) < PAGE_ROWS && characters < PAGE_CHARACTERS) continue;
        yield { table, rows } as SnapshotPage;
        [rows, characters] = [[], 0];
      }
      if (rows.length > 0) yield { table, rows } as SnapshotPage;
    }
  } catch (error) {
    throw explain(error, file.path);
  }
}

/** The caller holds the file's reads to one commit. */
export function snapshotOf(file: Connection): FileSnapshot {
  function* rowsOf(table: keyof SnapshotRows): Generator<object> {
    if (table !== 'entries' && table !== 'timers') {
      return yield* { partitions: PARTITIONS, outbox: OUTBOX, letters: LETTERS, checkpoints: CHECKPOINTS }[
        table
      ].iterate(file);
    }
    for (const tree of Tree.allOf(file).filter(({ hasKeys }) => hasKeys === (table === 'entries'))) {
      const { name, part: clock } = tree;
      for (const line = tree.scan(); line.next();)
        yield tree.hasKeys ? { name, ...entryOf(line, tree.packs) } : { name, clock, ...timerOf(line) };
    }
  }
  const head = readHead(file);
  return {
    head: headOf(head),
    names: NAMES.all(file).map((name) => ({ ...declaredOf(name), mark: name.mark })),
    letterIdMax: head.letterIdMax,
    pages: paged(file, rowsOf),
  };
}

const timerWrites = (set: SnapshotRows['timers'][]): TimerWrites => {
  const { name, clock } = set[0]!;
  return { name, clock, set, deleted: [] };
};

/** Fills a file that has no tables. Each call is made inside a transaction. */
export class SnapshotLoader {
  readonly #file: Connection;
  readonly #upkeep: Upkeep;

  /** Pages that come `inOrder` go straight into the bases. Others are sorted by way of runs. */
  constructor(file: Connection, { head, names, letterIdMax }: Omit<Snapshot, 'pages'>, inOrder: boolean) {
    this.#file = file;
    this.#upkeep = new Upkeep(file, inOrder ? { ...LIMITS, directLines: Infinity } : LIMITS);
    createState(file, head.lineage);
    updateHead(file, { ...headOf(head), letterIdMax });
    for (const entry of names) {
      declare(file, entry);
      setMark(file, entry.name, entry.mark);
    }
  }

  add(page: SnapshotPage): void {
    const file = this.#file;
    const changes = changesOf(
      page.table === 'entries'
        ? groups(page.rows, ({ name }) => name).map((rows) => entryWrites(rows[0]!.name, rows))
        : [],
      page.table === 'timers' ? groups(page.rows, ({ name, clock }) => clock + name).map(timerWrites) : [],
    ).map(streamOf);
    atOnce(this.#upkeep.makeRoomFor(changes, true));
    this.#upkeep.write(changes);
    if (page.table === 'partitions') for (const row of page.rows) PARTITIONS.insert(file, row);
    if (page.table === 'outbox') for (const row of page.rows) addToOutbox(file, row);
    if (page.table === 'letters') for (const row of page.rows) LETTERS.insert(file, row);
    if (page.table === 'checkpoints') for (const row of page.rows) CHECKPOINTS.insert(file, row);
  }

  /** Outside a transaction. */
  finish(): Promise<void> {
    return this.#upkeep.finish(() => false);
  }
}

/** Inside a transaction. */
export function loadSnapshot(file: Connection, snapshot: FileSnapshot): void {
  const loader = new SnapshotLoader(file, snapshot, true);
  for (const page of snapshot.pages) loader.add(page);
}

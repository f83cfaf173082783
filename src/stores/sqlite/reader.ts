import type { Slicer } from '../../base/slicer.ts';
import { ALL_TXIDS, type Backlog, type TxidRange } from '../../contracts/notes.ts';
import { Phase, type TimerClock } from '../../contracts/operator.ts';
import type {
  Checkpoint,
  Counts,
  Declared,
  Head,
  LetterPage,
  PartitionRecord,
  QueryOptions,
  StateRow,
  StoredLetter,
  StoredTimer,
  TimerPage,
} from '../../contracts/store.ts';
import type { CommitView, ViewingReader } from '../../contracts/view.ts';
import { pageWithin } from '../read-limits.ts';
import { headOf } from '../rules.ts';
import { declaredOf, findName, findTree } from './catalog.ts';
import type { Connection } from './connection.ts';
import { readHead } from './head.ts';
import { readNotes } from './notes.ts';
import { backlogOf } from './outbox.ts';
import { writeSavepoint } from './savepoint.ts';
import { reduceLines } from './sliced-reads.ts';
import { auditOutbox, CHECKPOINTS, LETTERS, NAMES, PARTITIONS } from './tables.ts';
import type { Line } from './tree/lines.ts';
import { readTimers } from './tree/reads.ts';
import { isWindow, shownRows } from './tree/shown.ts';
import { phaseOf, timerOf } from './tree/timer-lines.ts';
import { topRows } from './tree/top.ts';
import type { Part } from './tree/tree.ts';

const PAGE_ROWS = 1000;
const PAGE_LENGTH = 1 << 20;

/** An open file. Where it is a private copy, `file` is the latest. */
export interface OpenFile {
  readonly file: Connection;
  close(): void;
}

export class SqliteReader implements ViewingReader {
  protected readonly slicer: Slicer | undefined;
  readonly #open: OpenFile;

  constructor(open: OpenFile, slicer?: Slicer) {
    this.slicer = slicer;
    this.#open = open;
  }

  protected get file(): Connection {
    return this.#open.file;
  }

  protected async read<T>(action: (file: Connection) => T): Promise<T> {
    const { file } = this;
    return file.readNow(() => action(file));
  }

  head(): Promise<Head> {
    return this.read((file) => headOf(readHead(file)));
  }

  catalog(): Promise<Declared[]> {
    return this.read((file) => NAMES.all(file).map(declaredOf));
  }

  counts(): Promise<Counts> {
    return this.read((file) => {
      auditOutbox(file);
      const [last] = LETTERS.select(file, 'ORDER BY id DESC LIMIT 1');
      const bySink = 'SELECT sink, count(DISTINCT txid) AS txids FROM outbox GROUP BY sink';
      return {
        deadLetters: file.value<number>('SELECT count(*) FROM dead_letters')!,
        lastLetterId: last?.id ?? 0,
        undelivered: file.sql<Counts['undelivered'][number]>(bySink).all(),
      };
    });
  }

  backlog(sink: string, txids: TxidRange = ALL_TXIDS): Promise<Backlog | undefined> {
    return this.read((file) => backlogOf(file, sink, txids));
  }

  notes(): Promise<Map<string, string>> {
    return this.read(readNotes);
  }

  partitions(afterTxid = 0): Promise<PartitionRecord[]> {
    const changed = 'INDEXED BY partitions_by_txid WHERE txid > ? ORDER BY source, partition';
    return this.read((file) =>
      PARTITIONS.select(file, changed, afterTxid).map(({ txid: _, ...record }) => record),
    );
  }

  async *query(name: string, options: QueryOptions = {}): AsyncIterable<StateRow[]> {
    const { file } = this;
    let left = options.limit ?? Infinity;
    let rows: Iterator<StateRow> | undefined;
    let release: (() => void) | undefined;
    try {
      while (left > 0) {
        const page = file.readNow(() => {
          const tree = findTree(file, name, 'entries');
          if (tree && options.top !== undefined) return ((left = 0), topRows(tree, options, options.top));
          rows ??= tree && shownRows(tree, options);
          const taken: StateRow[] = [];
          for (let length = 0; left > 0 && taken.length < PAGE_ROWS && length < PAGE_LENGTH; left--) {
            const row = rows?.next().value as StateRow | undefined;
            if (!row) return ((left = 0), taken);
            length += row.key.length + (typeof row.value === 'string' ? row.value.length : 0);
            taken.push(row);
          }
          // Later pages must see this commit.
          if (left > 0) release ??= file.hold();
          return taken;
        });
        if (page.length > 0 || options.top !== undefined) yield page;
      }
    } finally {
      release?.();
    }
  }

  async atOneCommit<T>(use: (view: CommitView) => Promise<T>): Promise<T> {
    const release = await this.read((file) => file.hold());
    try {
      return await use({
        head: () => this.head(),
        catalog: () => this.catalog(),
        scan: (name, ranges) => this.query(name, { ranges }),
        rowsAt: (name, keys) =>
          this.read((file) => {
            const tree = findTree(file, name, 'entries');
            return tree ? keys.flatMap((key) => [...shownRows(tree, { key })]) : [];
          }),
      });
    } finally {
      release();
    }
  }

  #count(name: string, part: Part, counts: (line: Line) => boolean): Promise<number> {
    return this.#reduce(name, part, 0, (count, line) => count + Number(counts(line)));
  }

  async #reduce<T>(name: string, part: Part, first: T, add: (sofar: T, line: Line) => T): Promise<T> {
    return reduceLines(this.slicer, { file: this.file, name, part }, first, add);
  }

  openWindows(name: string): Promise<number> {
    return this.#count(name, 'entries', isWindow);
  }

  waitingRows(name: string): Promise<number> {
    return this.#count(name, 'event', (line) => phaseOf(line) === Phase.After);
  }

  readTimers(name: string, clock: TimerClock, page: TimerPage): Promise<StoredTimer[]> {
    return this.read((file) => {
      const tree = findTree(file, name, clock);
      return tree ? readTimers(tree, page) : [];
    });
  }

  async lastTimer(name: string, clock: TimerClock): Promise<StoredTimer | undefined> {
    const last = await this.#reduce<Line | undefined>(name, clock, undefined, (before, line) =>
      phaseOf(line) < Phase.Cleanup
        ? { bytes: line.bytes, view: line.view, start: line.start, end: line.end }
        : before,
    );
    return last && timerOf(last);
  }

  letters({ afterId, limit, bytesMax }: LetterPage): Promise<StoredLetter[]> {
    const later = 'WHERE id > ? ORDER BY id LIMIT +?';
    return this.read((file) =>
      pageWithin(LETTERS.iterate(file, later, afterId, limit), ({ row }) => row, bytesMax),
    );
  }

  checkpoints(limit: number): Promise<Checkpoint[]> {
    return this.read((file) => CHECKPOINTS.select(file, 'ORDER BY txid DESC LIMIT +?', limit));
  }

  async savepoint(path: string): Promise<number> {
    return writeSavepoint(this.file, path);
  }

  sinkMark(sink: string): Promise<string | undefined> {
    return this.read((file) => findName(file, sink)?.mark ?? undefined);
  }

  async close(): Promise<void> {
    this.#open.close();
  }
}

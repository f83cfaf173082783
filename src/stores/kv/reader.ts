import { lengthOf } from '../../base/codec.ts';
import { compareText, hashText } from '../../base/key.ts';
import { pieces } from '../../base/pieces.ts';
import { total } from '../../base/total.ts';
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
import { headOf } from '../rules.ts';
import { saveSnapshot } from '../sqlite/snapshot.ts';
import { answerQuery } from '../text-query.ts';
import {
  CHECKPOINTS,
  letterOf,
  LETTERS,
  numberId,
  partitionOf,
  PARTITIONS,
  stateTable,
  timerId,
  timerOf,
  timerTable,
  type Row,
} from '../text-rows.ts';
import { backlogTable, bytesOf, sinksOf, tableOf, type KvHead } from './head.ts';
import { readRecord } from './records.ts';
import { firstRows, scan, type Range } from './scan.ts';
import { snapshotOf } from './snapshot.ts';
import type { Space } from './space.ts';

/** Stored, as the record `notes`. */
export type Notes = readonly (readonly [key: string, text: string])[];

/** An answer up to either size is gathered in memory, and needs no pin. */
const SMALL_ROWS = 1000;
const SMALL_BYTES = 2 ** 20;
/** How many keys' rows are asked for together. */
const KEYS_AT_ONCE = 64;

async function gathered<T>(pages: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const page of pages) all.push(page);
  return all;
}

export class KvReader implements ViewingReader {
  readonly hasChecksums = true;
  protected readonly space: Space;

  constructor(space: Space) {
    this.space = space;
  }

  async head(): Promise<Head> {
    return headOf(await this.space.head());
  }

  async catalog(): Promise<Declared[]> {
    return [...(await this.space.head()).names];
  }

  counts(): Promise<Counts> {
    return this.space.reading(async (head) => {
      const [last] = await firstRows(this.scan(head, LETTERS, { backwards: true }), 1);
      const undelivered = [];
      for (const sink of sinksOf(head).sort(compareText))
        undelivered.push({ sink, txids: (await this.#backlog(head, sink, ALL_TXIDS))!.txids });
      return { deadLetters: head.deadLetters, lastLetterId: Number(last?.[0] ?? 0), undelivered };
    });
  }

  backlog(sink: string, txids: TxidRange = ALL_TXIDS): Promise<Backlog | undefined> {
    return this.space.reading((head) => this.#backlog(head, sink, txids));
  }

  async #backlog(head: KvHead, sink: string, { from, to }: TxidRange): Promise<Backlog | undefined> {
    const sum = { txids: 0, bytes: 0, firstTxid: 0, lastTxid: 0 };
    for await (const rows of this.scan(head, backlogTable(sink), {
      from: numberId(from),
      to: numberId(to + 1),
    })) {
      sum.txids += rows.length;
      sum.bytes += total(rows, ([, bytes]) => Number(bytes));
      sum.firstTxid ||= Number(rows[0]![0]);
      sum.lastTxid = Number(rows.at(-1)![0]);
    }
    return sum.txids > 0 ? sum : undefined;
  }

  async notes(): Promise<Map<string, string>> {
    return new Map((await readRecord<Notes>(this.space.kv, 'notes'))?.value);
  }

  partitions(afterTxid = 0): Promise<PartitionRecord[]> {
    return this.space.reading(async (head) => {
      const rows = await firstRows(this.scan(head, PARTITIONS), Infinity);
      return rows
        .filter(([, text]) => parseInt(text) > afterTxid)
        .map(([, text]): PartitionRecord => {
          const { source, partition, label, position, rows, activeMs, times } = partitionOf(text);
          return { source, partition, label, position, rows, activeMs, times };
        })
        .sort(
          (a, b) =>
            compareText(a.source, b.source) ||
            compareText(JSON.stringify(a.partition), JSON.stringify(b.partition)),
        );
    });
  }

  async *query(name: string, options: QueryOptions = {}): AsyncGenerator<StateRow[]> {
    const { key, top, limit = Infinity, keysOnly } = options;
    const isSmall =
      key !== undefined || top !== undefined || limit <= SMALL_ROWS || (keysOnly && limit < Infinity);
    const pages = await this.space.reading(async (head) =>
      isSmall || bytesOf(tableOf(head, stateTable(name)).runs) <= SMALL_BYTES
        ? gathered(this.#answer(head, name, options))
        : undefined,
    );
    yield* pages ?? this.space.streaming((head) => this.#answer(head, name, options));
  }

  async *#answer(head: KvHead, name: string, options: QueryOptions): AsyncGenerator<StateRow[]> {
    for await (const page of answerQuery(options, (from, to) =>
      this.scan(head, stateTable(name), { from, to }),
    ))
      yield options.keysOnly ? page.map((row) => ({ ...row, value: 0 })) : page;
  }

  atOneCommit<T>(use: (view: CommitView) => Promise<T>): Promise<T> {
    return this.space.reading((head) =>
      use({
        head: async () => headOf(head),
        catalog: async () => [...head.names],
        scan: (name, ranges) => this.#answer(head, name, { ranges }),
        rowsAt: async (name, keys) => {
          const found: StateRow[][][][] = [];
          for (const some of pieces(keys, () => 1, KEYS_AT_ONCE))
            found.push(await Promise.all(some.map((key) => gathered(this.#answer(head, name, { key })))));
          return found.flat(3);
        },
      }),
    );
  }

  openWindows(name: string): Promise<number> {
    return this.#counted(stateTable(name));
  }

  waitingRows(name: string): Promise<number> {
    return this.#counted(timerTable(name, 'event'));
  }

  #counted(name: string): Promise<number> {
    const countIn = (rows: readonly (readonly [string, string | null])[]): number =>
      total(rows, ([, text]) => Number(text?.endsWith('*') ?? false));
    return this.space.reading(async (head) => {
      const { runs, recent } = tableOf(head, name);
      if (countIn(recent) + total(runs, ({ counted }) => counted) === 0) return 0;
      let count = 0;
      for await (const rows of this.scan(head, name)) count += countIn(rows);
      return count;
    });
  }

  readTimers(name: string, clock: TimerClock, page: TimerPage): Promise<StoredTimer[]> {
    const { after, limit, task, tasks } = page;
    return this.space.reading(async (head) => {
      const timers: StoredTimer[] = [];
      let { bytesMax = Infinity } = page;
      if (limit <= 0) return timers;
      for await (const rows of this.scan(head, timerTable(name, clock), {
        from: after && `${timerId(after)}\0`,
      })) {
        for (const row of rows) {
          const timer = timerOf(row);
          if (hashText(timer.key) % tasks !== task) continue;
          if (timers.push(timer) >= limit || (bytesMax -= lengthOf(timer.value)) <= 0) return timers;
        }
      }
      return timers;
    });
  }

  lastTimer(name: string, clock: TimerClock): Promise<StoredTimer | undefined> {
    return this.space.reading(async (head) => {
      for await (const rows of this.scan(head, timerTable(name, clock), { backwards: true })) {
        const timer = rows.map(timerOf).find(({ phase }) => phase !== Phase.Cleanup);
        if (timer) return timer;
      }
      return undefined;
    });
  }

  letters(page: LetterPage): Promise<StoredLetter[]> {
    return this.space.reading(async (head) => {
      const letters: StoredLetter[] = [];
      let { bytesMax = Infinity } = page;
      if (page.limit <= 0) return letters;
      for await (const rows of this.scan(head, LETTERS, { from: numberId(page.afterId + 1) })) {
        for (const [, text] of rows) {
          const letter = letterOf(text, head);
          if (letters.push(letter) >= page.limit || (bytesMax -= letter.row.length) <= 0) return letters;
        }
      }
      return letters;
    });
  }

  async sinkMark(sink: string): Promise<string | undefined> {
    return new Map((await this.space.head()).marks).get(sink);
  }

  checkpoints(limit: number): Promise<Checkpoint[]> {
    return this.space.reading(async (head) => {
      const rows = await firstRows(this.scan(head, CHECKPOINTS, { backwards: true }), limit);
      return rows.map(([, text]) => JSON.parse(text) as Checkpoint);
    });
  }

  savepoint(path: string): Promise<number> {
    return this.space.pinned((head) => saveSnapshot(path, snapshotOf(this.space.nodes, head)));
  }

  close(): Promise<void> {
    return this.space.close();
  }

  protected scan(head: KvHead, table: string, range?: Range): AsyncGenerator<Row[]> {
    return scan(this.space.nodes, tableOf(head, table), range);
  }
}

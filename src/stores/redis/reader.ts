import { lengthOf } from '../../base/codec.ts';
import { compareText, hashText } from '../../base/key.ts';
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
import { UTF8_BYTES_MAX } from '../read-limits.ts';
import { headOf } from '../rules.ts';
import { markField, NOTE } from './head.ts';
import { rowsOf, type Columns, type Namespace } from './namespace.ts';
import { atOneCommit, query } from './query.ts';
import {
  CHECKPOINTS,
  letterOf,
  LETTERS,
  numberId,
  OUTBOX,
  outboxTable,
  partitionOf,
  PARTITIONS,
  partsOf,
  stateTable,
  timerId,
  timerOf,
  timerTable,
  txidOfPart,
  unescaped,
  type Row,
} from '../text-rows.ts';
import { ABOVE, BACKWARDS, IDS, LENGTHS, RANGES, STRETCH } from './scripts.ts';
import { writeSavepoint } from './snapshot.ts';
import { PAGE_ROWS } from './view.ts';

export const limitText = (limit: number): string => String(limit === Infinity ? -1 : limit);
/** The bytes beyond which a read has passed its limit for certain. */
export const bytesText = (bytesMax: number): string =>
  String(Math.min(UTF8_BYTES_MAX * bytesMax, Number.MAX_SAFE_INTEGER));

export class RedisReader implements ViewingReader {
  protected readonly space: Namespace;

  constructor(space: Namespace) {
    this.space = space;
  }

  async head(): Promise<Head> {
    return headOf(await this.space.head());
  }

  async catalog(): Promise<Declared[]> {
    return [...(await this.space.head()).names];
  }

  async counts(): Promise<Counts> {
    const [head, [last]] = await Promise.all([this.space.head(), this.backwards(LETTERS, '+', 1)]);
    const counter = `count:${OUTBOX}`;
    const undelivered = Object.entries(head)
      .filter(([field]) => field.startsWith(counter))
      .map(([field, txids]) => ({ sink: unescaped(field.slice(counter.length)), txids: txids as number }))
      .sort((a, b) => compareText(a.sink, b.sink));
    return { deadLetters: head[`size:${LETTERS}`] ?? 0, lastLetterId: Number(last?.[0] ?? 0), undelivered };
  }

  /** In pages, so that the server is not held up. The bytes include each part's lineage. */
  async backlog(sink: string, { from, to }: TxidRange = ALL_TXIDS): Promise<Backlog | undefined> {
    const sum = { txids: 0, bytes: 0, firstTxid: 0, lastTxid: 0 };
    for (let [min] = partsOf(from); ;) {
      const args = [outboxTable(sink), min, partsOf(to)[1], String(PAGE_ROWS)];
      const [ids, bytes] = await this.space.run<[string[], number]>(LENGTHS, args);
      sum.bytes += bytes;
      for (const txid of ids.map(txidOfPart)) {
        if (txid !== sum.lastTxid) sum.txids++;
        sum.firstTxid ||= txid;
        sum.lastTxid = txid;
      }
      if (ids.length < PAGE_ROWS) return sum.txids > 0 ? sum : undefined;
      min = `(${ids.at(-1)}`;
    }
  }

  async notes(): Promise<Map<string, string>> {
    const fields = Object.entries(await this.space.head()).filter(([field]) => field.startsWith(NOTE));
    return new Map(fields.map(([field, text]) => [unescaped(field.slice(NOTE.length)), text as string]));
  }

  async partitions(afterTxid = 0): Promise<PartitionRecord[]> {
    const texts = await this.space.run<string[]>(ABOVE, [PARTITIONS, String(afterTxid)]);
    return texts
      .map((text): PartitionRecord => {
        const { source, partition, label, position, rows, activeMs, times } = partitionOf(text);
        return { source, partition, label, position, rows, activeMs, times };
      })
      .sort(
        (a, b) =>
          compareText(a.source, b.source) ||
          compareText(JSON.stringify(a.partition), JSON.stringify(b.partition)),
      );
  }

  query(name: string, options: QueryOptions = {}): AsyncIterable<StateRow[]> {
    return query(this.space, name, options);
  }

  atOneCommit<T>(use: (view: CommitView) => Promise<T>): Promise<T> {
    return atOneCommit(this.space, use);
  }

  async openWindows(name: string): Promise<number> {
    return (await this.space.head())[`count:${stateTable(name)}`] ?? 0;
  }

  async waitingRows(name: string): Promise<number> {
    return (await this.space.head())[`count:${timerTable(name, 'event')}`] ?? 0;
  }

  async readTimers(
    name: string,
    clock: TimerClock,
    { after, limit, task, tasks, bytesMax = Infinity }: TimerPage,
  ): Promise<StoredTimer[]> {
    const timers: StoredTimer[] = [];
    const size = Math.min(limit * tasks, Math.max(limit, PAGE_ROWS));
    const min = after ? `(${timerId(after)}` : '-';
    for await (const rows of this.#stretches(timerTable(name, clock), min, size, bytesMax)) {
      for (const timer of rows.map(timerOf)) {
        if (hashText(timer.key) % tasks !== task) continue;
        if (timers.push(timer) >= limit || (bytesMax -= lengthOf(timer.value)) <= 0) return timers;
      }
    }
    return timers;
  }

  async lastTimer(name: string, clock: TimerClock): Promise<StoredTimer | undefined> {
    const table = timerTable(name, clock);
    // Only ids are gone through, since the timers may hold large rows.
    for (let max = '+'; ;) {
      const ids = await this.space.run<string[]>(IDS, [table, 'ZREVRANGEBYLEX', max, '-', String(PAGE_ROWS)]);
      const found = ids.find((id) => timerOf([id, '-']).phase !== Phase.Cleanup);
      const [row] = found === undefined ? [] : await this.range(table, `[${found}`, `[${found}`, 1);
      if (row) return timerOf(row);
      if (found === undefined && ids.length < PAGE_ROWS) return undefined;
      max = `(${found ?? ids.at(-1)}`;
    }
  }

  async letters({ afterId, limit, bytesMax = Infinity }: LetterPage): Promise<StoredLetter[]> {
    const letters: StoredLetter[] = [];
    for await (const rows of this.#stretches(LETTERS, `(${numberId(afterId)}`, limit, bytesMax)) {
      const head = await this.space.head();
      for (const [, text] of rows) {
        const letter = letterOf(text, head);
        if (letters.push(letter) >= limit || (bytesMax -= letter.row.length) <= 0) return letters;
      }
    }
    return letters;
  }

  async checkpoints(limit: number): Promise<Checkpoint[]> {
    return (await this.backwards(CHECKPOINTS, '+', limit)).map(([, text]) => JSON.parse(text) as Checkpoint);
  }

  savepoint(path: string): Promise<number> {
    return writeSavepoint(this.space, path);
  }

  async sinkMark(sink: string): Promise<string | undefined> {
    return (await this.space.head())[markField(sink)];
  }

  async close(): Promise<void> {
    this.space.connection.close();
  }

  protected async range(table: string, min: string, max: string, limit: number): Promise<Row[]> {
    return rowsOf(
      (await this.space.run<Columns[]>(RANGES, [bytesText(Infinity), table, min, max, limitText(limit)]))[0]!,
    );
  }

  /** A table from `min` on, in pieces of bounded size. */
  async *#stretches(table: string, min: string, limit: number, bytesMax: number): AsyncGenerator<Row[]> {
    for (let more = limit > 0 ? 1 : 0, columns; more; min = `(${columns[0].at(-1)}`) {
      const args = [table, min, limitText(limit), String(Math.min(bytesMax, Number.MAX_SAFE_INTEGER))];
      [columns, more] = await this.space.run<[Columns, number]>(STRETCH, args);
      yield rowsOf(columns);
    }
  }

  protected async backwards(table: string, max: string, limit: number): Promise<Row[]> {
    return rowsOf(await this.space.run<Columns>(BACKWARDS, [table, max, limitText(limit)]));
  }
}

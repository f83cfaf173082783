import { compareText, hashText } from '../../base/key.ts';
import { Phase, type TimerClock } from '../../contracts/operator.ts';
import type {
  Checkpoint,
  Counts,
  Declared,
  Head,
  PartitionRecord,
  QueryOptions,
  StateRow,
  StoredLetter,
  StoredTimer,
  StoreReader,
  TimerPage,
} from '../../contracts/store.ts';
import { headOf } from '../rules.ts';
import { letterOf } from './head.ts';
import { rowsOf, type Columns, type Namespace } from './namespace.ts';
import { query } from './query.ts';
import {
  CHECKPOINTS,
  LETTERS,
  numberId,
  OUTBOX,
  partitionOf,
  PARTITIONS,
  stateTable,
  timerId,
  timerOf,
  timerTable,
  unescaped,
  type Row,
} from './rows.ts';
import { ABOVE, BACKWARDS, RANGES } from './scripts.ts';
import { writeSavepoint } from './snapshot.ts';
import { PAGE_ROWS } from './view.ts';

export const limitText = (limit: number): string => String(limit === Infinity ? -1 : limit);

export class RedisReader implements StoreReader {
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

  async openWindows(name: string): Promise<number> {
    return (await this.space.head())[`count:${stateTable(name)}`] ?? 0;
  }

  async waitingRows(name: string): Promise<number> {
    return (await this.space.head())[`count:${timerTable(name, 'event')}`] ?? 0;
  }

  async readTimers(
    name: string,
    clock: TimerClock,
    { after, limit, task, tasks }: TimerPage,
  ): Promise<StoredTimer[]> {
    const timers: StoredTimer[] = [];
    for (let min = after ? `(${timerId(after)}` : '-'; timers.length < limit;) {
      const size = Math.min(limit * tasks, Math.max(limit, PAGE_ROWS));
      const rows = await this.range(timerTable(name, clock), min, '+', size);
      for (const timer of rows.map(timerOf)) if (hashText(timer.key) % tasks === task) timers.push(timer);
      if (rows.length < size) break;
      min = `(${rows.at(-1)![0]}`;
    }
    return timers.slice(0, limit);
  }

  async lastTimer(name: string, clock: TimerClock): Promise<StoredTimer | undefined> {
    for (let max = '+'; ;) {
      const rows = await this.backwards(timerTable(name, clock), max, PAGE_ROWS);
      const found = rows.map(timerOf).find(({ phase }) => phase !== Phase.Cleanup);
      if (found || rows.length < PAGE_ROWS) return found;
      max = `(${rows.at(-1)![0]}`;
    }
  }

  async letters({ afterId, limit }: { afterId: number; limit: number }): Promise<StoredLetter[]> {
    const rows = await this.range(LETTERS, `(${numberId(afterId)}`, '+', limit);
    const head = await this.space.head();
    return rows.map(([, text]) => letterOf(text, head));
  }

  async checkpoints(limit: number): Promise<Checkpoint[]> {
    return (await this.backwards(CHECKPOINTS, '+', limit)).map(([, text]) => JSON.parse(text) as Checkpoint);
  }

  savepoint(path: string): Promise<number> {
    return writeSavepoint(this.space, path);
  }

  async close(): Promise<void> {
    this.space.connection.close();
  }

  protected async range(table: string, min: string, max: string, limit: number): Promise<Row[]> {
    return rowsOf((await this.space.run<Columns[]>(RANGES, [table, min, max, limitText(limit)]))[0]!);
  }

  protected async backwards(table: string, max: string, limit: number): Promise<Row[]> {
    return rowsOf(await this.space.run<Columns>(BACKWARDS, [table, max, limitText(limit)]));
  }
}

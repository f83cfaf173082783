// From a write set to the changes of tables.
import { total } from '../../base/total.ts';
import type { PartitionRecord, WriteSet } from '../../contracts/store.ts';
import { summaryOf, textOf, type Summary } from '../rules.ts';
import {
  entryId,
  entryRow,
  LETTERS,
  numberId,
  outboxTable,
  stateTable,
  timerId,
  timerRow,
  timerTable,
} from '../text-rows.ts';
import type { Change, Run } from './head.ts';
import { inOrder } from './scan.ts';

/** A handle. Its dead letters and outbox parts are numbered from 0, and get their ids in the commit. */
export interface Staged {
  /** A piece has its changes on the server. */
  readonly tables: ReadonlyMap<string, readonly Change[] | Run>;
  /** A piece's, with which its changes go. */
  readonly attempt?: number;
  /** Those that it writes. */
  readonly names: readonly string[];
  readonly sinkBytes: ReadonlyMap<string, number>;
  readonly partitions: readonly PartitionRecord[];
  readonly removedLetters: readonly number[];
  readonly summary: Summary;
}

export function stagedOf(writes: WriteSet): Staged & { tables: ReadonlyMap<string, readonly Change[]> } {
  const {
    entries = [],
    timers = [],
    partitions = [],
    outbox = [],
    letters = [],
    removedLetters = [],
  } = writes;
  const tables = new Map<string, Change[]>();
  const changesOf = (table: string): Change[] => tables.get(table) ?? tables.set(table, []).get(table)!;
  for (const { name, keys, values, details } of entries) {
    const changes = changesOf(stateTable(name));
    keys.forEach((key, i) => {
      const value = values[i] ?? null;
      const subkey = details?.subkeys[i] ?? '';
      if (value === null || !details)
        changes.push([entryId(key, subkey), value === null ? null : String(value)]);
      else {
        const [shown, start, end] = [
          details.shown[i] ?? null,
          details.starts[i] ?? null,
          details.ends[i] ?? null,
        ];
        changes.push(entryRow({ key, subkey, value, shown, start, end }));
      }
    });
  }
  for (const { name, clock, set, deleted } of timers) {
    const changes = changesOf(timerTable(name, clock));
    for (const timer of deleted) changes.push([timerId(timer), null]);
    for (const timer of set) changes.push(timerRow(timer, clock));
  }
  const append = (table: string, text: string): unknown =>
    changesOf(table).push([numberId(changesOf(table).length), text]);
  for (const letter of letters) append(LETTERS, JSON.stringify(letter));
  for (const { sink, rows } of outbox) append(outboxTable(sink), textOf(rows));
  const bytesFor = (sink: string): number =>
    total(outbox, (part) => (part.sink === sink ? Buffer.byteLength(part.rows) : 0));
  return {
    tables: new Map(
      [...tables].flatMap(([name, changes]) => (changes.length > 0 ? [[name, inOrder(changes)]] : [])),
    ),
    names: [...entries, ...timers].map(({ name }) => name),
    sinkBytes: new Map([...new Set(outbox.map(({ sink }) => sink))].map((sink) => [sink, bytesFor(sink)])),
    partitions,
    removedLetters,
    summary: summaryOf(writes),
  };
}

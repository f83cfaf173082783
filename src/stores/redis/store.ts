import { assert, UnreachableError } from '../../base/errors.ts';
import { total } from '../../base/total.ts';
import type {
  Alteration,
  Commit,
  DeliveryPage,
  Fence,
  Handle,
  Head,
  LetterFilter,
  OutboxEntry,
  RangeRequest,
  SinkChange,
  Store,
  Stored,
  WriteSet,
} from '../../contracts/store.ts';
import { entriesWithin, rangesWithin } from '../read-limits.ts';
import {
  checkpointOf,
  deliveryOf,
  endsAttempt,
  headOf,
  HISTORY_TXIDS,
  lastOf,
  progressAfter,
  summaryOf,
  textOf,
  type Summary,
} from '../rules.ts';
import { markFields, noteFields, type HeadFields } from './head.ts';
import { rowsOf, withLength, type Change, type Columns } from './namespace.ts';
import { changeOfNames } from './names.ts';
import { Operations } from './operations.ts';
import { stagePiece, type StagedOperation } from './pieces.ts';
import { bytesText, limitText, RedisReader } from './reader.ts';
import {
  CHECKPOINTS,
  entryId,
  entryValue,
  jsonRow,
  LETTERS,
  numberId,
  outboxPartOf,
  outboxRow,
  outboxTable,
  partId,
  partitionRow,
  PARTITIONS,
  partNumberOf,
  partsOf,
  stateTable,
  purgeOf,
} from '../text-rows.ts';
import { GET, PARTS, RANGES } from './scripts.ts';
import { PAGE_ROWS } from './view.ts';

/**
 * Redis has one writer, so a handle is the write set itself, with its bulk laid out by the task that made it. A piece
 * has its bulk on the server.
 */
type Staged = Omit<WriteSet, 'entries' | 'timers'> & {
  readonly names: readonly string[];
  readonly summary: Summary;
  readonly operations: readonly string[];
  readonly onServer?: readonly StagedOperation[];
};

/** Ample for the thousand rows of one, so that a large commit is not taken for a silent server. */
const STAGED_OPERATION_MS = 100;

export class RedisStore extends RedisReader implements Store {
  async alter(alteration: Alteration): Promise<boolean> {
    for (let change; (change = await this.#altered(alteration));) {
      if (await this.space.apply(change)) return true;
      // Another run that keeps committing would win every time, so after a lost race it is fenced first.
      if (!alteration.basis) await this.space.apply({ set: { owner: '' }, raisesAttempt: true });
    }
    return false;
  }

  async #altered(alteration: Alteration): Promise<Change | undefined> {
    const head = await this.space.head();
    const progress = progressAfter(alteration, head);
    if (!progress) return undefined;
    const { expect, set, operations } = await changeOfNames(alteration, head, () => this.partitions());
    return {
      expect: { ...expect, lineage: head.lineage, attempt: head.attempt, txid: head.txid },
      set: { ...set, pipeline: alteration.pipeline, owner: '', progress },
      raisesAttempt: true,
      operations: [operations],
    };
  }

  async recover(owner: string, claim: boolean): Promise<Head | undefined> {
    const done = await this.space.apply({
      expect: claim ? {} : { owner },
      set: { owner },
      raisesAttempt: true,
    });
    return done && headOf(done.head);
  }

  async isEmpty(name: string): Promise<boolean> {
    return (await this.range(stateTable(name), '-', '+', 1)).length === 0;
  }

  async readEntries(
    name: string,
    keys: readonly string[],
    subkeys: readonly string[],
    bytesMax: number = Infinity,
  ): Promise<(Stored | null)[] | undefined> {
    const ids = keys.map((key, i) => entryId(key, subkeys[i]!));
    const texts = await this.space.run<(string | null)[] | null>(GET, [
      bytesText(bytesMax),
      stateTable(name),
      ...withLength(ids),
    ]);
    if (!texts) return undefined;
    return entriesWithin(
      texts.map((text) => (text === null ? null : entryValue(text))),
      bytesMax,
    );
  }

  async readRanges(
    name: string,
    ranges: readonly RangeRequest[],
    bytesMax: number = Infinity,
  ): Promise<[string, Stored][][] | undefined> {
    const bounds = ranges.flatMap(({ key, from, to, limit }) => [
      `[${entryId(key, from)}`,
      `(${entryId(key, to)}`,
      limitText(limit),
    ]);
    const found = await this.space.run<Columns[] | null>(RANGES, [
      bytesText(bytesMax),
      stateTable(name),
      ...bounds,
    ]);
    const entries = found?.map((columns, i) =>
      rowsOf(columns).map(([id, text]): [string, Stored] => [
        id.slice(ranges[i]!.key.length + 1),
        entryValue(text),
      ]),
    );
    return entries && rangesWithin(entries, bytesMax);
  }

  async stage(
    fence: Fence,
    { entries = [], timers = [], ...rest }: WriteSet,
    kind?: 'piece',
  ): Promise<Handle> {
    // After a failover, this task's connection may still lead to the old primary, and so to old values.
    if ((await this.space.head()).attempt < fence.attempt) {
      this.space.connection.close();
      throw new UnreachableError(`${this.space.shown} has answered from a server that is behind.`);
    }
    const operations = new Operations();
    for (const writes of entries) operations.entries(writes);
    for (const writes of timers) operations.timers(writes);
    const names = [...entries, ...timers].map(({ name }) => name);
    const summary = summaryOf(rest);
    if (kind !== 'piece') return { ...rest, names, summary, operations: operations.list } satisfies Staged;
    operations.remove(LETTERS, (rest.removedLetters ?? []).map(numberId));
    const onServer = await stagePiece(this.space, fence, operations, rest);
    return { partitions: rest.partitions, names, summary, operations: [], onServer } satisfies Staged;
  }

  async commit(commit: Commit): Promise<'committed' | 'fenced'> {
    const { owner, attempt, txid, rows, progress } = commit;
    const handles = commit.handles as readonly Staged[];
    // What is taken from this head changes only with the lineage, attempt or txid, which the commit checks.
    const head = await this.space.head();
    if (head.attempt !== attempt || head.txid !== txid - 1) return 'fenced';
    for (const name of handles.flatMap((handle) => handle.names)) {
      assert(
        head.names.some((declared) => declared.name === name),
        `the store was not told of "${name}"`,
      );
    }
    const { operations, letterIdMax } = bookkeepingOf(commit, handles, head);
    const names = commit.alters && (await changeOfNames(commit.alters, head, () => this.partitions()));
    const done = await this.space.apply({
      expect: { owner, attempt, txid: head.txid, lineage: head.lineage },
      raisesAttempt: endsAttempt(commit),
      set: { ...names?.set, txid, rows: head.rows + rows, progress, last: lastOf(commit), letterIdMax },
      operations: [names?.operations ?? [], ...handles.map((handle) => handle.operations), operations.list],
      grows: true,
      extraMs: STAGED_OPERATION_MS * total(handles, ({ onServer = [] }) => onServer.length),
    });
    return done ? 'committed' : 'fenced';
  }

  async nextDelivery(
    sink: string,
    { bytesMax, from }: DeliveryPage = { bytesMax: Infinity },
  ): Promise<OutboxEntry | undefined> {
    const min = from ? `[${partId(from.txid, from.part)}` : '-';
    const args = [outboxTable(sink), min, String(Math.min(bytesMax, Number.MAX_SAFE_INTEGER))];
    const [columns, next] = await this.space.run<[Columns, string | null]>(PARTS, args);
    const parts = rowsOf(columns).map(outboxPartOf);
    if (from && parts[0]?.txid !== from.txid) return undefined;
    return deliveryOf(parts, next === null ? undefined : partNumberOf(next));
  }

  async updateSink(owner: string, sink: string, { delivered, mark }: SinkChange): Promise<boolean> {
    const done = await this.space.apply({
      expect: { owner },
      set: mark === undefined ? {} : markFields([[sink, mark]]),
      // If another task has delivered this txid already, its mark may be a later one, and it stays.
      operations:
        delivered === undefined ? [] : [new Operations().take(outboxTable(sink), partsOf(delivered)).list],
    });
    return done !== undefined;
  }

  async setNote(key: string, text: string | undefined): Promise<void> {
    await this.space.apply({ set: noteFields(key, text) });
  }

  /** In pages, so that the server is not held up. Letters that come meanwhile stay. */
  async purgeLetters(filter: LetterFilter): Promise<number> {
    const head = await this.space.head();
    const { firstId, lastId, takes } = purgeOf(filter, head.letterIdMax);
    const max = `[${numberId(lastId)}`;
    let removed = 0;
    for (
      let min = `[${numberId(firstId)}`, rows;
      (rows = await this.range(LETTERS, min, max, PAGE_ROWS)).length > 0;
    ) {
      const ids = rows.filter(takes).map(([id]) => id);
      const operations = [new Operations().remove(LETTERS, ids).list];
      removed += (await this.space.apply({ expect: { lineage: head.lineage }, operations }))?.removed ?? 0;
      min = `(${rows.at(-1)![0]}`;
    }
    return removed;
  }
}

/** The rows that depend on the txid, the lineage or the ids given so far. */
function bookkeepingOf(
  commit: Commit,
  handles: readonly Staged[],
  head: HeadFields,
): { operations: Operations; letterIdMax: number } {
  const { txid } = commit;
  const { lineage } = head;
  const partitions = handles.flatMap((handle) => handle.partitions ?? []);
  const summaries = handles.map(({ summary }) => summary);
  const operations = new Operations()
    .put(
      PARTITIONS,
      partitions.map((record) => partitionRow({ ...record, txid })),
    )
    .remove(LETTERS, handles.flatMap((handle) => handle.removedLetters ?? []).map(numberId))
    .put(CHECKPOINTS, [jsonRow(txid, checkpointOf(commit, summaries))])
    .remove(CHECKPOINTS, txid > HISTORY_TXIDS ? [numberId(txid - HISTORY_TXIDS)] : []);
  const nextNumbers = new Map([[LETTERS, head.letterIdMax + 1]]);
  const takeNumbers = (table: string, count: number): number => {
    const first = nextNumbers.get(table) ?? 0;
    nextNumbers.set(table, first + count);
    return first;
  };
  for (const { letters = [], outbox = [], onServer = [] } of handles) {
    const id = takeNumbers(LETTERS, letters.length);
    operations.put(
      LETTERS,
      letters.map((letter, i) => jsonRow(id + i, { id: id + i, txid, ...letter })),
    );
    for (const { sink, rows } of outbox) {
      const table = outboxTable(sink);
      operations.put(table, [outboxRow({ sink, txid, lineage, rows: textOf(rows) }, takeNumbers(table, 1))]);
    }
    for (const one of onServer) {
      const first = one.kind === 'parts' || one.kind === 'letters' ? takeNumbers(one.table, one.length) : 0;
      operations.staged(one, { txid, lineage, first });
    }
  }
  return { operations, letterIdMax: nextNumbers.get(LETTERS)! - 1 };
}

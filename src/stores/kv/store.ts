import { lengthOf } from '../../base/codec.ts';
import { assert } from '../../base/errors.ts';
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
import { deliveryOf, headOf, progressAfter, type OutboxRow } from '../rules.ts';
import {
  entryId,
  entryValue,
  purgeOf,
  LETTERS,
  numberId,
  outboxPartOf,
  outboxTable,
  partId,
  partNumberOf,
  stateTable,
  txidOfPart,
} from '../text-rows.ts';
import { headAfter } from './commit.ts';
import { backlogTable, bytesOf, NO_ROWS, tableOf, type Change, type KvHead, type Run } from './head.ts';
import { Merger } from './merger.ts';
import { changeNames } from './names.ts';
import { KvReader, type Notes } from './reader.ts';
import { updateRecord } from './records.ts';
import { RunWriter } from './run-writer.ts';
import { firstRows, lookUp } from './scan.ts';
import type { Space } from './space.ts';
import { stagedOf, type Staged } from './stage.ts';
import { Draft, sizeOf, withFloor } from './tables.ts';

/** Ranges are read together: few at first, since their values may be large, and then more while they are small. */
const RANGES_AT_ONCE = { first: 8, most: 256, bytes: 2 ** 20 };
const PURGE_LETTERS = 10_000;

/** Every change is one swap of the head, made after the runs that it names are whole. */
export class KvStore extends KvReader implements Store {
  readonly #merger: Merger;
  /** What this connection has staged for one commit. */
  #pieces = { attempt: 0, txid: 0, bytes: 0 };

  constructor(space: Space) {
    super(space);
    this.#merger = new Merger(space);
  }

  async alter(alteration: Alteration): Promise<boolean> {
    const { space } = this;
    for (;;) {
      const found = await space.head();
      if (!progressAfter(alteration, found)) return false;
      const writer = new RunWriter(space, found.attempt);
      const done = await space.update(async (head) => {
        if (head.attempt !== found.attempt || head.txid !== found.txid) return undefined;
        return {
          ...(await changeNames(space.nodes, alteration, head, writer)),
          ...{ pipeline: alteration.pipeline, owner: '', attempt: head.attempt + 1 },
          progress: progressAfter(alteration, head)!,
        };
      }, writer);
      if (done) return true;
      // Another run that keeps committing would win every time, so after a lost race it is fenced first.
      if (!alteration.basis)
        await space.update((head) => ({ ...head, owner: '', attempt: head.attempt + 1 }));
    }
  }

  /** It moves the head, so a commit whose answer was lost is either seen or can never be made. */
  async recover(owner: string, claim: boolean): Promise<Head | undefined> {
    const head = await this.space.update((head) =>
      claim || head.owner === owner ? { ...head, owner, attempt: head.attempt + 1 } : undefined,
    );
    if (head) this.space.garbage.sweep();
    return head && headOf(head);
  }

  isEmpty(name: string): Promise<boolean> {
    return this.space.reading(
      async (head) => (await firstRows(this.scan(head, stateTable(name)), 1)).length === 0,
    );
  }

  readEntries(
    name: string,
    keys: readonly string[],
    subkeys: readonly string[],
    bytesMax: number = Infinity,
  ): Promise<(Stored | null)[] | undefined> {
    const ids = keys.map((key, i) => entryId(key, subkeys[i]!));
    return this.space.reading(async (head) => {
      const found = new Map<string, Stored>();
      let length = 0;
      for await (const rows of lookUp(this.space.nodes, tableOf(head, stateTable(name)), ids)) {
        for (const [id, text] of rows) {
          const value = entryValue(text);
          if ((length += lengthOf(value)) > bytesMax) return undefined;
          found.set(id, value);
        }
      }
      return ids.map((id) => found.get(id) ?? null);
    });
  }

  readRanges(
    name: string,
    ranges: readonly RangeRequest[],
    bytesMax: number = Infinity,
  ): Promise<[string, Stored][][] | undefined> {
    return this.space.reading(async (head) => {
      let length = 0;
      const read = async ({ key, from, to, limit }: RangeRequest): Promise<[string, Stored][]> => {
        const entries: [string, Stored][] = [];
        for await (const rows of this.scan(head, stateTable(name), {
          from: entryId(key, from),
          to: entryId(key, to),
        })) {
          for (const [id, text] of rows.slice(0, limit - entries.length)) {
            entries.push([id.slice(key.length + 1), entryValue(text)]);
            length += lengthOf(entries.at(-1)![1]);
          }
          if (entries.length >= limit || length > bytesMax) break;
        }
        return entries;
      };
      const found: [string, Stored][][] = [];
      for (let count = RANGES_AT_ONCE.first; found.length < ranges.length;) {
        const before = length;
        found.push(...(await Promise.all(ranges.slice(found.length, found.length + count).map(read))));
        if (length > bytesMax) return undefined;
        if (length - before < RANGES_AT_ONCE.bytes) count = Math.min(2 * count, RANGES_AT_ONCE.most);
      }
      return found;
    });
  }

  async stage({ attempt }: Fence, writes: WriteSet, kind?: 'piece'): Promise<Handle> {
    const staged = stagedOf(writes);
    if (kind !== 'piece') return staged;
    const head = await this.space.head();
    // Under a stale fence nothing is stored, since it could never be committed.
    if (head.attempt > attempt) return { ...staged, attempt, tables: new Map() } satisfies Staged;
    const { txid } = head;
    if (this.#pieces.attempt !== attempt || this.#pieces.txid !== txid)
      this.#pieces = { attempt, txid, bytes: 0 };
    this.#pieces.bytes += bytesOf([...staged.tables.values()].map((changes) => sizeOf(changes as Change[])));
    this.space.refuseIfOver(this.#pieces.bytes / 2);
    const writer = new RunWriter(this.space, attempt);
    const tables = new Map<string, Run>();
    for (const [table, changes] of staged.tables)
      tables.set(table, (await writer.write([changes as Change[]]))!);
    await writer.flush();
    return { ...staged, attempt, tables } satisfies Staged;
  }

  async commit(commit: Commit): Promise<'committed' | 'fenced'> {
    const { space } = this;
    const writer = new RunWriter(space, commit.attempt);
    const draft = new Draft(writer, this.#merger.busy);
    await this.#merger.keepUp();
    const next = await space.update((head) => {
      const isNext =
        head.owner === commit.owner && head.attempt === commit.attempt && head.txid === commit.txid - 1;
      return isNext ? headAfter(space, commit, head, writer, draft) : undefined;
    }, writer);
    if (!next) return 'fenced';
    const staged = (commit.handles as readonly Staged[]).flatMap(({ tables }) => [...tables.values()]);
    space.garbage.discard(staged.filter((one) => 'id' in one));
    this.#merger.start(next);
    return 'committed';
  }

  nextDelivery(
    sink: string,
    { bytesMax, from }: DeliveryPage = { bytesMax: Infinity },
  ): Promise<OutboxEntry | undefined> {
    return this.space.reading(async (head) => {
      const parts: OutboxRow[] = [];
      let [txid, length] = [from?.txid, 0];
      for await (const rows of this.scan(head, outboxTable(sink), {
        from: from && partId(from.txid, from.part),
      })) {
        for (const row of rows) {
          if (txidOfPart(row[0]) !== (txid ??= txidOfPart(row[0]))) return deliveryOf(parts, undefined);
          if (parts.length > 0 && length >= bytesMax) return deliveryOf(parts, partNumberOf(row[0]));
          parts.push(outboxPartOf(row));
          length += parts.at(-1)!.rows.length;
        }
      }
      return deliveryOf(parts, undefined);
    });
  }

  async updateSink(owner: string, sink: string, { delivered, mark }: SinkChange): Promise<boolean> {
    let isOwner = false;
    await this.space.update(async (head) => {
      if (!(isOwner = head.owner === owner)) return undefined;
      const marks = mark === undefined ? head.marks : [...new Map(head.marks).set(sink, mark)];
      if (delivered === undefined) return { ...head, marks };
      const tables = await this.#tablesWithout(head, sink, delivered);
      // If another task has delivered this txid already, its mark may be a later one, and it stays.
      return tables && { ...head, marks, tables };
    });
    return isOwner;
  }

  async #tablesWithout(head: KvHead, sink: string, txid: number): Promise<KvHead['tables'] | undefined> {
    const [oldest, next] = await firstRows(this.scan(head, backlogTable(sink)), 2);
    if (!oldest || Number(oldest[0]) > txid) return undefined;
    assert(Number(oldest[0]) === txid, `txid ${txid} was delivered before an earlier one`);
    const tables = { ...head.tables };
    for (const name of [outboxTable(sink), backlogTable(sink)]) {
      if (next) tables[name] = withFloor(tables[name]!, next[0]);
      else delete tables[name];
    }
    return tables;
  }

  async setNote(key: string, text: string | undefined): Promise<void> {
    await updateRecord<Notes>(this.space.kv, 'notes', (notes = []) => {
      const others = notes.filter(([other]) => other !== key);
      if (text !== undefined) return [...others, [key, text]];
      return others.length < notes.length ? others : undefined;
    });
  }

  /** In steps, so that a run's commits get through. Letters that come meanwhile stay. */
  async purgeLetters(filter: LetterFilter): Promise<number> {
    const { space } = this;
    const { lineage, letterIdMax } = await space.head();
    const { firstId, lastId, takes } = purgeOf(filter, letterIdMax);
    const to = numberId(lastId + 1);
    let purged = 0;
    for (let from = numberId(firstId); ;) {
      const { attempt, ids } = await space.reading(async (head) => {
        const ids: string[] = [];
        for await (const rows of head.lineage === lineage ? this.scan(head, LETTERS, { from, to }) : []) {
          for (const row of rows) if (takes(row)) ids.push(row[0]);
          if (ids.length >= PURGE_LETTERS) break;
        }
        return { attempt: head.attempt, ids };
      });
      if (ids.length === 0) return purged;
      const writer = new RunWriter(space, attempt);
      const draft = new Draft(writer);
      const removals = ids.map((id): Change => [id, null]);
      // Counted again only if the letters have changed, so that a retry is as quick as a commit.
      let [counted, count] = ['', 0];
      const done = await space.update(async (head) => {
        if (head.attempt !== attempt) return undefined;
        const table = tableOf(head, LETTERS);
        if (counted !== JSON.stringify(table)) {
          [counted, count] = ['', 0];
          for await (const rows of lookUp(space.nodes, table, ids)) count += rows.length;
          counted = JSON.stringify(table);
        }
        draft.begin(head);
        if (count === head.deadLetters) draft.set(LETTERS, NO_ROWS);
        else await draft.add(LETTERS, [removals]);
        return { ...head, tables: draft.tables, deadLetters: head.deadLetters - count };
      }, writer);
      if (done) [purged, from] = [purged + count, `${ids.at(-1)}\0`];
    }
  }

  settle(signal: AbortSignal): Promise<void> {
    return this.#merger.settle(signal);
  }

  override close(): Promise<void> {
    this.#merger.close();
    return super.close();
  }
}

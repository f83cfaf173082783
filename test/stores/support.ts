import { onTestFinished } from 'vitest';
import type { Store, WriteSet } from '../../src/contracts/store.ts';
import { openSqliteStore } from '../../src/stores/sqlite/store.ts';

export const NAMES = [
  { name: 's', kind: 'aggregate', detail: 'count' },
  { name: 'out', kind: 'sink', detail: 'custom' },
];

/** A store with the state `s` and the sink `out`, owned by `me`. */
export async function ownedStore(path = ':memory:', options = {}) {
  const store = openSqliteStore(path, options);
  onTestFinished(() => store.close());
  await store.alter({ pipeline: 'p', declare: NAMES, reset: [] });
  await store.recover('me', true);
  return store;
}

/** The store's next commit, made of these write sets. */
export async function nextCommit(store: Store, ...writes: WriteSet[]) {
  const { owner, attempt, txid, progress } = await store.head();
  const handles = await Promise.all(writes.map((one) => store.stage({ owner, attempt }, one)));
  return {
    owner,
    attempt,
    progress,
    handles,
    txid: txid + 1,
    sequence: 1,
    timeMs: 0,
    rows: 1,
    more: false,
    due: false,
  };
}

/** As `nextCommit`. The write sets that `isPiece` picks by their place are staged as pieces. */
export async function nextInPieces(store: Store, writes: Iterable<WriteSet>, isPiece = (_: number) => true) {
  const next = await nextCommit(store);
  for (const one of writes)
    next.handles.push(await store.stage(next, one, isPiece(next.handles.length) ? 'piece' : undefined));
  return next;
}

export const commit = async (store: Store, ...writes: WriteSet[]) =>
  store.commit(await nextCommit(store, ...writes));

/** A write set that sets or deletes one key of `s`. */
export const put = (key: string, value: number | string | null) => ({
  entries: [{ name: 's', keys: [key], values: [value] }],
});

export async function collect<T>(pages: AsyncIterable<readonly T[]>) {
  const rows: T[] = [];
  for await (const page of pages) rows.push(...page);
  return rows;
}

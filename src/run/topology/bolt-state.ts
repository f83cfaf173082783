// A stateful bolt's map in a store: the bolt's keys as keys, and the task's index as subkey.
import type { EntryWrites, Handle, Head, Store } from '../../contracts/store.ts';
import type { StateChange } from '../../engine/runtime.ts';

export async function readTask(store: Store, name: string, taskIndex: number): Promise<StateChange[]> {
  const all = new Set<string>();
  for await (const page of store.query(name)) for (const { key } of page) all.add(key);
  const keys = [...all];
  const subkeys = keys.map(() => String(taskIndex));
  const values = (await store.readEntries(name, keys, subkeys))!;
  return keys.flatMap((key, i): StateChange[] => (values[i] === null ? [] : [[key, String(values[i])]]));
}

export function writesOf(name: string, taskIndex: number, changes: readonly StateChange[]): EntryWrites {
  // Numbers are stored as numbers, so that `--top` can rank them.
  const values = changes.map(([, text]) => (text !== null && /^-?\d/.test(text) ? Number(text) : text));
  const nothing = changes.map(() => null);
  const subkeys = changes.map(() => String(taskIndex));
  const details = { subkeys, shown: values, starts: nothing, ends: nothing };
  return { name, keys: changes.map(([key]) => key), values, details };
}

export function stageEntries(store: Store, { owner, attempt }: Head, writes: EntryWrites): Promise<Handle> {
  return store.stage({ owner, attempt }, { entries: [writes] });
}

/** Says whether the handle was committed, under the txid that follows `head`. */
export async function commitAfter(store: Store, head: Head, handle: Handle): Promise<boolean> {
  const { owner, attempt, progress } = head;
  const txid = head.txid + 1;
  const batch = { txid, sequence: txid, timeMs: Date.now(), rows: 0, more: false, due: false };
  return (await store.commit({ owner, attempt, ...batch, progress, handles: [handle] })) === 'committed';
}

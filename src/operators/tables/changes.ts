// A table's `changes()`. It stores what it has told of each key, so `before` is always what came last as `after`.
import { decode, Encoded } from '../../base/codec.ts';
import { detached } from '../../base/key.ts';
import type { OperatorTask } from '../../contracts/operator.ts';
import { CHANGES } from '../../contracts/stored.ts';
import { asItIs, wantEntry, type Part } from './parts.ts';

/** One key's net change in one commit. */
export type Change<K, V> =
  | { op: 'insert'; key: K; before: null; after: V }
  | { op: 'update'; key: K; before: V; after: V }
  | { op: 'delete'; key: K; before: V; after: null };

/** An encoded `Maybe` without a value. */
const NONE = '[]';
const orNull = (maybe: string): string => (maybe === NONE ? 'null' : maybe.slice(1, -1));

const task: OperatorTask = {
  needs: wantEntry,
  onRow({ text: after, time }, keyed) {
    const before = keyed.getText('') ?? NONE;
    if (before === after) return;
    keyed.put('', after === NONE ? undefined : detached(after));
    if (keyed.forgets) return;
    const op = before === NONE ? 'insert' : after === NONE ? 'delete' : 'update';
    const change = `{"op":"${op}","key":${keyed.key},"before":${orNull(before)},"after":${orNull(after)}}`;
    keyed.emit(keyed.onlySinks ? new Encoded(change) : decode(change), time);
  },
};

export const changes: Part = {
  operator: {
    shape: { kind: CHANGES, detail: 'the last of each key' },
    takesChanges: true,
    takesText: true,
    create: () => task,
  },
  inputs: [{ table: 0, take: asItIs }],
};

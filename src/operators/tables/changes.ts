// A table's `changes()`. It stores what it has told of each key, so `before` is always what came last as `after`.
import { decode } from '../../base/codec.ts';
import type { OperatorTask } from '../../contracts/operator.ts';
import type { Maybe } from '../../contracts/plan.ts';
import { CHANGES } from '../../contracts/stored.ts';
import { asItIs, heldBy, hold, isSame, wantEntry, type Part } from './parts.ts';

/** One key's net change in one commit. */
export type Change<K, V> =
  | { op: 'insert'; key: K; before: null; after: V }
  | { op: 'update'; key: K; before: V; after: V }
  | { op: 'delete'; key: K; before: V; after: null };

const task: OperatorTask = {
  needs: wantEntry,
  onRow({ value, time }, keyed) {
    const [before, after] = [heldBy(keyed), value as Maybe];
    if (isSame(before, after)) return;
    hold(keyed, after);
    if (keyed.forgets) return;
    const op = before.length === 0 ? 'insert' : after.length === 0 ? 'delete' : 'update';
    const orNull = (side: Maybe): unknown => (side.length > 0 ? side[0] : null);
    keyed.emit({ op, key: decode(keyed.key), before: orNull(before), after: orNull(after) }, time);
  },
};

export const changes: Part = {
  operator: {
    shape: { kind: CHANGES, detail: 'the last of each key' },
    takesChanges: true,
    create: () => task,
  },
  inputs: [{ table: 0, take: asItIs }],
};

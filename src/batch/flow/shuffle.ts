import type { Fold } from '../../contracts/operator.ts';
import type { ShuffleNode } from '../../contracts/plan.ts';
import { encode, toStored } from '../../core/codec.ts';
import { encodeKey } from '../../core/key.ts';
import { QuietFailure } from '../failures.ts';
import { ROW_BYTES, tryEncode } from './changes.ts';
import type { Lane } from './cursor.ts';
import type { Flow, Push } from './flow.ts';
import type { Outgoing } from './outgoing.ts';

/** Sends a node's rows to their keyed tasks, combined first where the operator allows it. */
export function shuffle(flow: Flow, node: ShuffleNode, outgoing: Outgoing): Push {
  const { fold } = flow.wiring.plan.steps[node.step]!.operator;
  const index = flow.wiring.shuffles.indexOf(node);
  return fold?.combine && !flow.work.batch.careful
    ? combined(flow, node, index, outgoing, fold)
    : oneByOne(flow, node, index, outgoing, fold);
}

function oneByOne(flow: Flow, node: ShuffleNode, index: number, outgoing: Outgoing, fold?: Fold): Push {
  const { cursor, changes } = flow;
  const keepsRow = fold !== undefined && flow.work.batch.careful;
  const keyOf = node.key;
  let lane: Lane | undefined;
  let offset = 0;
  let sibling = 0;
  return (row) => {
    sibling = cursor.lane === lane && cursor.offset === offset ? sibling + 1 : 0;
    ({ lane, offset } = cursor);
    let key, value;
    try {
      key = encodeKey(keyOf(row));
      const lifted = fold ? fold.lift(row, cursor.time) : row;
      value = encode(fold?.pack ? fold.pack(lifted) : lifted);
    } catch (error) {
      return flow.threw(error, node, row);
    }
    changes.bytes += key.length + 2 * value.length + 3 * ROW_BYTES;
    outgoing.addRow(index, key, value, cursor, sibling, keepsRow ? tryEncode(row) : undefined);
  };
}

interface Partial {
  readonly key: string;
  value: unknown;
  time: number;
  lastTime: number;
}

/** A map tells simple keys apart as they are, so they are encoded once a batch and not once a row. */
interface Bucket {
  readonly bySimpleKey: Map<unknown, Partial>;
  readonly byArrayKey: Map<unknown, Partial>;
}

function combined(flow: Flow, node: ShuffleNode, index: number, outgoing: Outgoing, fold: Fold): Push {
  const { cursor, changes } = flow;
  const keyOf = node.key;
  const buckets = new Map<number, Bucket>();
  const bucketAt = (id: number): Bucket => {
    let bucket = buckets.get(id);
    if (!bucket) buckets.set(id, (bucket = { bySimpleKey: new Map(), byArrayKey: new Map() }));
    return bucket;
  };
  const only = fold.bucket ? undefined : bucketAt(0);

  flow.atEnd(() => {
    for (const { bySimpleKey, byArrayKey } of buckets.values()) {
      for (const partials of [bySimpleKey, byArrayKey]) {
        for (const { key, value, time, lastTime } of partials.values()) {
          let stored;
          try {
            stored = toStored(fold.pack ? fold.pack(value) : value);
          } catch {
            throw new QuietFailure();
          }
          outgoing.addCombined(index, key, stored, time, lastTime);
        }
      }
    }
    buckets.clear();
  });

  return (row) => {
    const { time } = cursor;
    let partial, value;
    try {
      const key = keyOf(row);
      value = fold.lift(row, time);
      const bucket = only ?? bucketAt(fold.bucket!(time));
      const simple = typeof key !== 'object' || key === null;
      const partials = simple ? bucket.bySimpleKey : bucket.byArrayKey;
      const id = simple ? key : encodeKey(key);
      partial = partials.get(id);
      if (partial === undefined) {
        const text = simple ? encodeKey(key) : (id as string);
        partials.set(id, { key: text, value, time, lastTime: time });
        changes.bytes += 2 * text.length + (typeof value === 'number' ? 2 : 6) * ROW_BYTES;
        return;
      }
    } catch (error) {
      return flow.threw(error, node, row);
    }
    try {
      partial.value = fold.combine!(partial.value, value);
    } catch {
      // The partial may be half changed. A careful retry finds the row, and can undo its call.
      throw new QuietFailure();
    }
    if (time > partial.lastTime) partial.lastTime = time;
    else if (time < partial.time) partial.time = time;
  };
}

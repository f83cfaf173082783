import type { Fold } from '../../contracts/operator.ts';
import type { ShuffleNode } from '../../contracts/plan.ts';
import { encode, toStored } from '../../core/codec.ts';
import { encodeKey } from '../../core/key.ts';
import { nearKeyOrder } from '../../core/key-order.ts';
import { QuietFailure } from '../failures.ts';
import { NO_TIME } from '../protocol.ts';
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
  const rowBytes = 3 * ROW_BYTES + flow.wiring.extraBytes(node.step);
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
    changes.bytes += key.length + 2 * value.length + rowBytes;
    outgoing.addRow(index, key, value, cursor, sibling, keepsRow ? tryEncode(row) : undefined);
  };
}

/** Rows without a time get no fields for one, which would cost an allocation each. */
interface Partial {
  value: unknown;
  time?: number;
  lastTime?: number;
}

class Bucket {
  /** A map tells simple keys apart as they are, so they are encoded once a batch and not once a row. */
  readonly bySimpleKey = new Map<unknown, Partial>();
  readonly byArrayKey = new Map<unknown, Partial>();
  readonly keys: string[] = [];
  readonly partials: Partial[] = [];
}

function combined(flow: Flow, node: ShuffleNode, index: number, outgoing: Outgoing, fold: Fold): Push {
  const { cursor, changes } = flow;
  const keyOf = node.key;
  const extraBytes = flow.wiring.extraBytes(node.step);
  const buckets = new Map<number, Bucket>();
  let lastId = 0;
  let last: Bucket | undefined;
  const bucketAt = (id: number): Bucket => {
    if (id === lastId && last) return last;
    last = buckets.get((lastId = id));
    if (!last) buckets.set(id, (last = new Bucket()));
    return last;
  };
  const only = fold.bucket ? undefined : bucketAt(0);

  flow.atEnd(() => {
    for (const { keys, partials, bySimpleKey, byArrayKey } of buckets.values()) {
      bySimpleKey.clear();
      byArrayKey.clear();
      // In key order, each chunk's state is read from one stretch of the store.
      for (const i of nearKeyOrder(keys)) {
        const { value, time = NO_TIME, lastTime = NO_TIME } = partials[i]!;
        let stored;
        try {
          stored = toStored(fold.pack ? fold.pack(value) : value);
        } catch {
          throw new QuietFailure();
        }
        outgoing.addCombined(index, keys[i]!, stored, time, lastTime);
      }
      keys.length = partials.length = 0;
    }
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
        partial = time === NO_TIME ? { value } : { value, time, lastTime: time };
        partials.set(id, partial);
        bucket.keys.push(text);
        bucket.partials.push(partial);
        changes.bytes += 2 * text.length + (typeof value === 'number' ? 2 : 6) * ROW_BYTES + extraBytes;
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
    if (time === NO_TIME) return;
    if (time > partial.lastTime!) partial.lastTime = time;
    else if (time < partial.time!) partial.time = time;
  };
}

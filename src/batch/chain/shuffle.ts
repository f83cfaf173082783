import { encode, Encoded, toStored } from '../../base/codec.ts';
import { encodeKey, hashText } from '../../base/key.ts';
import { snapshot } from '../../base/snapshot.ts';
import type { Fold } from '../../contracts/operator.ts';
import type { ShuffleNode } from '../../contracts/plan.ts';
import { shareOf } from '../budget.ts';
import { RetryRowByRow } from '../failures.ts';
import { keyTypes } from '../key-types.ts';
import { NO_TIME } from '../protocol.ts';
import { sizeOf } from '../size-of.ts';
import { TextIndex } from '../text-index.ts';
import { ROW_BYTES, tryEncode } from './changes.ts';
import type { Push, ChainContext } from './context.ts';
import type { Lane } from './cursor.ts';
import type { Outgoing } from './outgoing.ts';
import { shuffleChanges } from './tables.ts';

/** Sends a node's rows to their keyed tasks, combined first where the operator allows it. */
export function shuffle(chain: ChainContext, node: ShuffleNode, outgoing: Outgoing): Push {
  const { fold, takesChanges } = chain.wiring.plan.steps[node.step]!.operator;
  const index = chain.wiring.shuffles.indexOf(node);
  if (takesChanges) return shuffleChanges(chain, node, index, outgoing);
  return fold?.combine && !chain.work.batch.rowByRow
    ? combined(chain, node, index, outgoing, fold)
    : oneByOne(chain, node, index, outgoing, fold);
}

function oneByOne(
  chain: ChainContext,
  node: ShuffleNode,
  index: number,
  outgoing: Outgoing,
  fold?: Fold,
): Push {
  const { cursor, changes } = chain;
  const rowBytes = 3 * ROW_BYTES + chain.wiring.extraBytes(node.step);
  const { keepsRows } = changes;
  // A fold leaves the row behind, unless the batch goes row by row. Without one, the key's function may have changed it.
  const sendsRow = fold ? chain.work.batch.rowByRow : keepsRows;
  const seen = changes.keyTypesOf(chain.wiring.plan.steps[node.step]!.name);
  const keyOf = node.key;
  let lane: Lane | undefined;
  let offset = 0;
  let sibling = 0;
  return (row) => {
    sibling = cursor.lane === lane && cursor.offset === offset ? sibling + 1 : 0;
    ({ lane, offset } = cursor);
    const text = sendsRow ? tryEncode(row) : undefined;
    const before = keepsRows ? snapshot(row) : row;
    let key, value;
    try {
      const given = keyOf(row);
      key = encodeKey(fold?.key ? fold.key(given) : given);
      seen.types |= keyTypes(given);
      const lifted = fold ? fold.lift(row, cursor.time, given) : row;
      const packed = fold?.pack ? fold.pack(lifted) : lifted;
      value = packed instanceof Encoded ? packed.text : encode(packed);
    } catch (error) {
      return chain.threw(error, node, before);
    }
    const sent = !fold && text === value ? null : text;
    changes.budget.bytes += key.length + 2 * (value.length + (sent?.length ?? 0)) + rowBytes;
    outgoing.addRow(index, key, value, cursor, sibling, sent);
  };
}

/** Where each key's partial result is. Simple keys are told apart as they are, so only a new one is encoded. */
class Bucket {
  readonly #byText: TextIndex;
  readonly #bySimpleKey = new Map<unknown, number>();
  readonly #byArrayKey = new Map<string, number>();

  constructor(seed: number) {
    this.#byText = new TextIndex(seed);
  }

  get(key: unknown): number {
    if (typeof key === 'string') return this.#byText.get(key);
    return (isSimple(key) ? this.#bySimpleKey.get(key) : this.#byArrayKey.get(encodeKey(key))) ?? -1;
  }

  add(key: unknown, encoded: string, place: number): void {
    if (typeof key === 'string') this.#byText.add(key, place);
    else if (isSimple(key)) this.#bySimpleKey.set(key, place);
    else this.#byArrayKey.set(encoded, place);
  }
}

const isSimple = (key: unknown): boolean => typeof key !== 'object' || key === null;

/** A row that folds makes up for so many that were looked for in vain. */
const FOLD_WORTH = 8;
const MISSES_MAX = 1024;
const PAUSE_ROWS = 32 * MISSES_MAX;

function combined(
  chain: ChainContext,
  node: ShuffleNode,
  index: number,
  outgoing: Outgoing,
  fold: Fold,
): Push {
  const { cursor, changes, work } = chain;
  const keyOf = node.key;
  const extraBytes = chain.wiring.extraBytes(node.step);
  const { keepsRows } = changes;
  const seen = changes.keyTypesOf(chain.wiring.plan.steps[node.step]!.name);
  const seed = hashText(work.batch.owner);
  const buckets = new Map<number, Bucket>();
  let lastId = 0;
  let last: Bucket | undefined;
  const bucketAt = (id: number): Bucket => {
    if (id === lastId && last) return last;
    last = buckets.get((lastId = id));
    if (!last) buckets.set(id, (last = new Bucket(seed)));
    return last;
  };
  let only = fold.bucket ? undefined : bucketAt(0);
  const keys: string[] = [];
  const partials: unknown[] = [];
  const times: number[] = [];
  const lastTimes: number[] = [];
  // Each row that folds makes room for one more key. So keys that seldom repeat go straight on, which is cheaper.
  let room = 4 * work.env.settings.chunkRowsMax;
  // Where next to none folds, even looking is not worth it. So a long run of misses is followed by a pause.
  let misses = 0;
  const { budget } = changes;
  const unmeasuredMax = shareOf(work) / 2;
  let partialBytes = 0;
  let unmeasured = 0;
  const { measure: sizeOfPartial = sizeOf } = fold;
  const bytesOf = (partial: unknown): number =>
    typeof partial === 'number' ? 2 * ROW_BYTES : Math.max(6 * ROW_BYTES, sizeOfPartial(partial));

  /** A partial may keep all that is combined into it or nothing, so they are measured again now and then. */
  function measure(): void {
    const before = partialBytes;
    partialBytes = unmeasured = 0;
    for (const partial of partials) partialBytes += bytesOf(partial);
    budget.bytes += partialBytes - before;
  }

  function send(key: string, partial: unknown, time: number, lastTime: number): void {
    let stored;
    try {
      const packed = fold.pack ? fold.pack(partial) : partial;
      stored = packed instanceof Encoded ? packed.text : toStored(packed);
    } catch {
      throw new RetryRowByRow();
    }
    outgoing.addCombined(index, key, stored, time, lastTime);
  }

  chain.onRelease(() => {
    buckets.clear();
    last = undefined;
    only &&= bucketAt(0);
    keys.forEach((key, place) => send(key, partials[place], times[place]!, lastTimes[place]!));
    keys.length = partials.length = times.length = lastTimes.length = partialBytes = unmeasured = 0;
  });

  return (row) => {
    const { time } = cursor;
    const before = keepsRows ? snapshot(row) : row;
    let key, value, bucket, place, encoded;
    try {
      key = keyOf(row);
      value = fold.lift(row, time, key);
      if (fold.key) key = fold.key(key);
      bucket = only ?? bucketAt(fold.bucket!(time, value));
      place = misses < MISSES_MAX ? bucket.get(key) : -1;
      if (place < 0) encoded = encodeKey(key);
    } catch (error) {
      return chain.threw(error, node, before);
    }
    if (encoded !== undefined) {
      seen.types |= keyTypes(key);
      const bytes = bytesOf(value);
      budget.bytes += 2 * encoded.length + bytes + extraBytes;
      if (keys.length >= room || misses >= MISSES_MAX) {
        if (++misses >= PAUSE_ROWS) misses = 0;
        return send(encoded, value, time, time);
      }
      partialBytes += bytes;
      bucket.add(key, encoded, keys.push(encoded) - 1);
      partials.push(value);
      times.push(time);
      lastTimes.push(time);
      return;
    }
    room++;
    misses = Math.max(0, misses - FOLD_WORTH);
    if (typeof value !== 'number' && (unmeasured += sizeOfPartial(value)) > unmeasuredMax) measure();
    try {
      partials[place] = fold.combine!(partials[place], value);
    } catch {
      // The partial may be half changed. A row-by-row retry finds the row, and can undo its call.
      throw new RetryRowByRow();
    }
    if (time === NO_TIME) return;
    if (time > lastTimes[place]!) lastTimes[place] = time;
    else if (time < times[place]!) times[place] = time;
  };
}

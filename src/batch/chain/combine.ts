// Folds rows by key before the shuffle, for as long as that pays.
import { Encoded, toStored } from '../../base/codec.ts';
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
import { ROW_BYTES } from './changes.ts';
import type { ChainContext, Push } from './context.ts';
import type { Outgoing } from './outgoing.ts';

/** Where each key's partial result is. Simple keys are told apart as they are, so only a new one is encoded. */
class Bucket {
  readonly #byText: TextIndex;
  readonly #bySimpleKey = new Map<unknown, number>();
  readonly #byArrayKey: TextIndex;

  constructor(seed: number) {
    this.#byText = new TextIndex(seed);
    this.#byArrayKey = new TextIndex(seed);
  }

  /** `encoded` is given for a key that is not simple. */
  get(key: unknown, encoded: string | undefined): number {
    if (typeof key === 'string') return this.#byText.get(key);
    return isSimple(key) ? (this.#bySimpleKey.get(key) ?? -1) : this.#byArrayKey.get(encoded!);
  }

  add(key: unknown, encoded: string, place: number): void {
    if (typeof key === 'string') this.#byText.add(key, place);
    else if (isSimple(key)) this.#bySimpleKey.set(key, place);
    else this.#byArrayKey.add(encoded, place);
  }
}

const isSimple = (key: unknown): boolean => typeof key !== 'object' || key === null;

/** A row that folds makes up for so many that were looked for in vain. */
const FOLD_WORTH = 8;
const MISSES_MAX = 1024;
const PAUSE_ROWS = 32 * MISSES_MAX;
/** Partials that are objects go on once they take so much of the task's share, since the collector copies what lives long. */
const EARLY_SHARE = 1 / 8;
/** That stops if more than so many of their keys then come again. */
const RETURNS_MAX = 1 / 2;

export function combined(
  chain: ChainContext,
  node: ShuffleNode,
  index: number,
  outgoing: Outgoing,
  fold: Fold,
): Push {
  const { cursor, changes, work } = chain;
  const keyOf = chain.marked(node.id, node.key);
  const extraBytes = chain.wiring.extraBytes(node.step);
  const { keepsRows, budget } = changes;
  const seen = changes.keyTypesOf(chain.wiring.plan.steps[node.step]!.name);
  const seed = hashText(work.batch.owner);
  let buckets = new Map<number, Bucket>();
  let lastId = 0;
  let last: Bucket | undefined;
  const bucketAt = (id: number): Bucket => {
    if (id === lastId && last) return last;
    last = buckets.get((lastId = id));
    if (!last) buckets.set(id, (last = new Bucket(seed)));
    return last;
  };
  const keys: string[] = [];
  const partials: unknown[] = [];
  const times: number[] = [];
  const lastTimes: number[] = [];
  // Each row that folds makes room for one more key. So keys that seldom repeat go straight on, which is cheaper.
  let room = 4 * work.env.settings.chunkRowsMax;
  // Where next to none folds, even looking is not worth it. So a long run of misses is followed by a pause.
  let misses = 0;
  const share = shareOf(work);
  let earlyBytes = EARLY_SHARE * share;
  /** The buckets of the partials that last went early, and how many of their keys have come again. */
  let gone: Map<number, Bucket> | undefined;
  let returns = 0;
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

  function sendAll(): void {
    buckets = new Map();
    last = undefined;
    keys.forEach((key, place) => send(key, partials[place], times[place]!, lastTimes[place]!));
    keys.length = partials.length = times.length = lastTimes.length = partialBytes = unmeasured = 0;
  }

  function tend(): void {
    if (unmeasured > Math.min(earlyBytes, share / 2)) measure();
    if (partialBytes <= earlyBytes) return;
    gone = returns > RETURNS_MAX * keys.length ? undefined : buckets;
    returns = 0;
    if (!gone) return void (earlyBytes = Infinity);
    measure();
    sendAll();
  }

  chain.onRelease(sendAll);

  return (row) => {
    const { time } = cursor;
    const before = keepsRows ? snapshot(row) : row;
    let key, value, bucket, place, encoded;
    try {
      key = keyOf(row);
      value = fold.lift(row, time, key);
      if (fold.key) key = fold.key(key);
      bucket = bucketAt(fold.bucket ? fold.bucket(time, value) : 0);
      if (!isSimple(key)) encoded = encodeKey(key);
      place = misses < MISSES_MAX ? bucket.get(key, encoded) : -1;
      if (place < 0) encoded ??= encodeKey(key);
    } catch (error) {
      return chain.threw(error, node, before);
    }
    if (place < 0) {
      seen.types |= keyTypes(key);
      const bytes = bytesOf(value);
      budget.bytes += 2 * encoded!.length + bytes + extraBytes;
      if (keys.length >= room || misses >= MISSES_MAX) {
        if (++misses >= PAUSE_ROWS) misses = 0;
        return send(encoded!, value, time, time);
      }
      if ((gone?.get(lastId)?.get(key, encoded) ?? -1) >= 0) returns++;
      partialBytes += bytes;
      bucket.add(key, encoded!, keys.push(encoded!) - 1);
      partials.push(value);
      times.push(time);
      lastTimes.push(time);
    } else {
      room++;
      misses = Math.max(0, misses - FOLD_WORTH);
      if (typeof value !== 'number') unmeasured += sizeOfPartial(value);
      try {
        partials[place] = fold.combine!(partials[place], value);
      } catch {
        // The partial may be half changed. A row-by-row retry finds the row, and can undo its call.
        throw new RetryRowByRow();
      }
      if (time !== NO_TIME && time > lastTimes[place]!) lastTimes[place] = time;
      else if (time !== NO_TIME && time < times[place]!) times[place] = time;
    }
    if (typeof value !== 'number') tend();
  };
}

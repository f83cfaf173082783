// One partition in a source task: reading a piece of it, and what is stored of it.
import { decode, encode } from '../../base/codec.ts';
import { messageOf, preview, refuse } from '../../base/errors.ts';
import type { EventTimeNode, PlannedSource } from '../../contracts/plan.ts';
import { firstName, type SourceRecord } from '../../contracts/program.ts';
import type { ReadResult, SourceContext } from '../../contracts/source.ts';
import type { PartitionRecord, PartitionTime } from '../../contracts/store.ts';
import type { Chain } from '../chain/chain.ts';
import type { Push } from '../chain/context.ts';
import { NO_LINE, SEPARATOR, sortable } from '../chain/cursor.ts';
import { raisedBy, type Advanced, type PartitionWatermark } from '../chain/watermark.ts';
import { callConnector } from '../failures.ts';
import { HungCalls } from '../hung-calls.ts';
import { Figure, sourceNode } from '../meter.ts';
import {
  leastWatermark,
  NO_PARTITIONS,
  NO_TIME,
  type Assignment,
  type BatchEnv,
  type Watermark,
} from '../protocol.ts';
import type { ArchiveWriter } from './archive.ts';

export interface PartitionState {
  /** As it was last stored. */
  label: string;
  /** Encoded, or as the source gave it if that is immutable. */
  position: string | { readonly value: unknown } | null;
  rows: number;
  activeMs: number;
  /** By slot. */
  readonly watermarks: (PartitionWatermark | undefined)[];
  /** As they were stored, with those of an `eventTime` that has left the program. */
  readonly times: readonly PartitionTime[];
  /** Whether the store has a record of it. */
  known: boolean;
  /** What a row of its last piece came to, in the batch's memory. */
  rowBytes?: number;
}

/** One partition as it was last listed, and what this batch has read of it. */
export interface Reading extends Assignment {
  readonly heldBytes: number;
  readonly planned: PlannedSource;
  readonly record: SourceRecord;
  readonly state: PartitionState;
  shelve(partition: string, position: string): void;
  readonly archive: ArchiveWriter | undefined;
  /** It has nothing to read while it is listed as it is. */
  rests: boolean;
  taken: number;
  moved: boolean;
  /** Its position lies inside a transaction. */
  isPartial: boolean;
  /** When a read last found nothing. */
  emptyMs: number | undefined;
  progress: { done: number; total: number } | undefined;
}

export function sourceContext(env: BatchEnv, pipeline: string, name: string, follow: boolean): SourceContext {
  return {
    pipeline,
    name,
    follow,
    notice: (message) => env.notify({ kind: 'notice', message }),
  };
}

export const positionOf = ({ position }: PartitionState): unknown =>
  typeof position === 'string' ? decode(position) : position?.value;

export async function readPiece(
  chain: Chain,
  reading: Reading,
  limit: number,
): Promise<{ result: ReadResult<unknown, unknown>; advanced: boolean }> {
  const { env, signal, batch, meter } = chain.work;
  const { source, partition, hint, state, planned } = reading;
  const what = `The source "${source}"`;
  const askedMs = env.clock.now();
  const follow = batch.mode.kind === 'read' && batch.mode.follow;
  const shelve = (other: string, position: unknown): void => reading.shelve(other, encode(position));
  const context = {
    ...sourceContext(env, chain.wiring.plan.name, firstName(batch.progress.renamed, source), follow),
    hint,
    shelve,
    archive: reading.archive?.during(chain.work, chain.changes.budget),
  };
  signal.throwIfAborted();
  meter.turnTo(Figure.reading(source));
  const describe = (): string => `The read of the source "${source}", partition "${reading.label}",`;
  const result = await HungCalls.of(env, chain.work.context).watch(
    { component: sourceNode(source), describe, moot: signal },
    () => callConnector(what, () => planned.source.read(partition, positionOf(state), limit, context)),
  );
  signal.throwIfAborted();
  meter.turnTo(Figure.busy);
  const badRead = (problem: string): never =>
    refuse('BAD_SOURCE', `${what}, partition "${reading.label}": ${problem}`);
  if (!Array.isArray(result?.rows)) badRead(`read() gave ${preview(result)}. Return { rows, position }.`);
  let position = state.position;
  try {
    if (result.position !== undefined)
      position = result.immutable ? { value: result.position } : encode(result.position);
  } catch (error) {
    badRead(`its position is not storable. ${messageOf(error)}`);
  }
  if (
    result.rows.length === 0 &&
    typeof result.position === 'number' &&
    result.position < Number(state.position ?? NaN)
  ) {
    badRead(
      `read() gave no rows, and moved back from ${Number(state.position)} to ${result.position}, so rows would be ` +
        'counted again. With no rows, return the position that it was given.',
    );
  }
  reading.progress = result.progress ?? reading.progress;
  meter.add(Figure.rowsFrom(source), result.rows.length);
  if (position === state.position) {
    if (result.rows.length > 0 || result.unreadable?.length) {
      badRead(
        'read() gave rows without a new position, so they would be counted again. Return the position after them.',
      );
    }
    // Such a read knows no more than the listing before its batch.
    reading.emptyMs = planned.source.listsNews ? batch.sentMs : askedMs;
    reading.rests = result.rests === true;
    if (result.waits) state.activeMs = askedMs;
    if (result.partial === false) reading.isPartial = false;
    return { result, advanced: false };
  }
  state.position = position;
  if (result.rows.length > 0) state.activeMs = env.clock.now();
  reading.moved = true;
  reading.isPartial = result.partial === true;
  chain.changes.budget.isWhole ||= reading.isPartial;
  return { result, advanced: true };
}

export async function pushPiece(
  chain: Chain,
  reading: Reading,
  result: ReadResult<unknown, unknown>,
  push: Push,
  turn: number,
): Promise<void> {
  const { cursor } = chain;
  const { budget } = chain.changes;
  const before = budget.bytes;
  const { source, partition, label, state, record } = reading;
  const { slicer } = chain.work.env;
  // The application runs between two rows, and may add to an array that its source gave.
  const rows = slicer ? result.rows.slice() : result.rows;
  const { origin = { prefix: `${source}/${label}:`, numbers: state.rows + 1 } } = result;
  const { numbers } = origin;
  const first = state.rows;
  const textOf = (line: number, offset: number): string | undefined => origin.textOf?.(line, offset - first);
  // Escaped, because an order is stored as text and an id may hold anything.
  const place =
    firstName(chain.work.batch.progress.renamed, source) +
    SEPARATOR +
    JSON.stringify(partition).slice(1, -1) +
    SEPARATOR;
  const order = record.resetAt === undefined ? place : `${place}~${sortable(record.resetAt)}`;
  const lane = { order, prefix: origin.prefix, wave: chain.work.context.taskId, turn, textOf };
  cursor.moveTo(lane, 0, NO_LINE, NO_TIME);
  chain.watermarks = state.watermarks;
  for (let i = 0; i < rows.length; i++) {
    budget.check();
    cursor.offset = first + i;
    cursor.line = typeof numbers === 'number' ? numbers + i : numbers[i]!;
    push(rows[i]);
    if (slicer?.tick()) await chain.work.yieldThread();
  }
  state.rows += rows.length;
  const held = budget.bytes;
  await chain.flush();
  if (rows.length > 0) state.rowBytes = (Math.max(held, budget.bytes) - before) / rows.length;
  chain.watermarks = undefined;
}

/** A partition is idle only by what a read found, so time spent blocked never counts as idleness. */
export function watermarkOf(
  readings: readonly Reading[],
  source: string,
  node: EventTimeNode,
  { floor, to }: Advanced,
): Watermark {
  let least = NO_PARTITIONS;
  for (const { source: name, state, emptyMs, taken } of readings) {
    if (name !== source) continue;
    const idle = emptyMs !== undefined && emptyMs - state.activeMs >= (node.idleAfterMs ?? Infinity);
    const isQuiet = emptyMs !== undefined && taken === 0;
    const watermark = Math.max(state.watermarks[node.slot]?.watermark ?? NO_TIME, isQuiet ? to : floor);
    least = leastWatermark(least, idle ? { idleAt: watermark } : watermark);
  }
  return least;
}

export function recordOf({
  source,
  partition,
  state,
  record,
}: Pick<Reading, 'source' | 'partition' | 'state' | 'record'>): PartitionRecord {
  const times = record.clocks.map(({ slot }, place): PartitionTime => {
    const own = slot === null ? undefined : state.watermarks[slot];
    if (!own || own.watermark === NO_TIME) return state.times[place] ?? { watermark: null, raisedBy: null };
    return { watermark: own.watermark, raisedBy: raisedBy(own), latest: own.latest };
  });
  return {
    source,
    partition,
    label: state.label,
    position:
      state.position && (typeof state.position === 'string' ? state.position : encode(state.position.value)),
    rows: state.rows,
    activeMs: state.activeMs,
    times,
  };
}

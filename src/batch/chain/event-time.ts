import { formatDuration, formatRoughly } from '../../base/duration.ts';
import { messageOf } from '../../base/errors.ts';
import { snapshot } from '../../base/snapshot.ts';
import type { EventTimeNode } from '../../contracts/plan.ts';
import { NO_TIME } from '../protocol.ts';
import type { Flow, Push } from './chain.ts';
import { NO_LINE, originOf } from './cursor.ts';

/** A partition's watermark under one `eventTime`, and the origin of the row that raised it, in two parts. */
export interface PartitionClock {
  watermark: number;
  prefix: string | null;
  line: number;
  /** See `PartitionTime.latest`. */
  latest: number | undefined;
}

export const newClock = (
  watermark: number = NO_TIME,
  prefix: string | null = null,
  latest?: number,
): PartitionClock => ({
  watermark,
  prefix,
  line: NO_LINE,
  latest,
});

export const raisedBy = ({ prefix, line }: PartitionClock): string | null =>
  prefix === null ? null : originOf(prefix, line);

export function formatTime(ms: number): string {
  return new Date(ms).toJSON() ?? `${ms} ms`;
}

/** Gives rows their time, moves the partition's watermark row by row, and decides which rows are late. */
export function eventTime(flow: Flow, node: EventTimeNode, next: Push, late: Push): Push {
  const { cursor, changes } = flow;
  const { fn, picksField, toMs, lagMs, slot } = node;
  const { clock } = flow.work.env;
  const floor = flow.floorOf(node);
  let latestMs = clock.now() + node.maxAheadMs;
  const stats = {
    operator: node.id,
    seen: 0,
    late: 0,
    claimed: node.late.length > 0,
    lagMs,
    worst: null as { lagMs: number; origin: string; raisedBy: string | null } | null,
  };
  changes.late.push(stats);
  let timeless = 0;
  flow.atEnd(() => {
    if (timeless === 0 || timeless < stats.seen || floor > NO_TIME) return;
    const message = `WARNING: ${node.id} finds no valid time in any row, so all become dead letters. Check the field that it reads.`;
    flow.work.env.notify({ kind: 'notice', message });
  });

  return (row) => {
    // A row can become a letter here without a throw.
    const asRead = picksField ? row : snapshot(row);
    let given, time;
    try {
      given = fn(row);
    } catch (error) {
      return flow.threw(error, node, asRead);
    }
    if (stats.seen++ === 0) warnOfUnit(flow, node, given);
    try {
      time = toMs(given);
    } catch (error) {
      if (flow.clocks && !flow.clocks[slot]) timeless++;
      return void changes.setAside('unreadable', messageOf(error), flow.mishap(node, asRead));
    }
    // The clock is read again only for a row that seems ahead of it, as one made during this batch may be.
    if (time > latestMs && time > (latestMs = clock.now() + node.maxAheadMs)) {
      const cause = `Its time ${formatTime(time)} is more than ${formatDuration(node.maxAheadMs)} ahead of the clock.`;
      return void changes.setAside('future', cause, flow.mishap(node, asRead));
    }
    // A retried dead letter belongs to no partition. Each operator downstream judges whether it still counts.
    const partition = flow.clocks ? (flow.clocks[slot] ??= newClock()) : newClock();
    // The floor stays out of the partition's own watermark, which would keep it after the state that set it was reset.
    const watermark = flow.clocks ? Math.max(partition.watermark, floor) : NO_TIME;
    const before = cursor.time;
    if (time >= watermark) {
      partition.latest = Math.max(time, partition.latest ?? partition.watermark + lagMs);
      if (time - lagMs > partition.watermark) {
        partition.watermark = time - lagMs;
        partition.prefix = cursor.lane.prefix;
        partition.line = cursor.line;
      }
      cursor.time = time;
      next(row);
    } else {
      const neededMs = watermark + lagMs - time;
      stats.late++;
      if (neededMs > (stats.worst?.lagMs ?? 0)) {
        const by = watermark > partition.watermark ? null : raisedBy(partition);
        stats.worst = { lagMs: neededMs, origin: cursor.origin, raisedBy: by };
      }
      cursor.time = NO_TIME;
      if (stats.claimed) late(row);
      else changes.setAside('late', lateCause(time, watermark), flow.mishap(node, asRead));
    }
    cursor.time = before;
  };
}

export function lateCause(time: number, watermark: number): string {
  if (time === NO_TIME) return 'It was set aside before its stream had a time.';
  const [exact, rough] = [formatDuration(watermark - time), formatRoughly(watermark - time)];
  return `Its time ${formatTime(time)} is ${exact === rough ? exact : `${exact} (under ${rough})`} behind the watermark.`;
}

const UNITS = [
  { name: 'seconds', perSecond: 1, fix: 'Multiply them by 1000' },
  { name: 'microseconds', perSecond: 1e6, fix: 'Divide them by 1000' },
  { name: 'nanoseconds', perSecond: 1e9, fix: 'Divide them by 1e6' },
];

/** Warns of a number that would be a date from 1985 to 2128 in another unit. */
function warnOfUnit(flow: Flow, node: EventTimeNode, given: unknown): void {
  if (typeof given !== 'number') return;
  const unit = UNITS.find(({ perSecond }) => given >= 5e8 * perSecond && given < 5e9 * perSecond);
  if (!unit) return;
  flow.work.env.notify({
    kind: 'notice',
    message: `The event times of ${node.id} look like ${unit.name}, but are read as epoch milliseconds. ${unit.fix}.`,
  });
}

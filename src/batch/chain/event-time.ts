import { formatDuration, formatRoughly } from '../../base/duration.ts';
import { messageOf } from '../../base/errors.ts';
import { snapshot } from '../../base/snapshot.ts';
import type { EventTimeNode } from '../../contracts/plan.ts';
import type { LetterReason } from '../../contracts/store.ts';
import { NO_TIME } from '../protocol.ts';
import { tryEncode } from './changes.ts';
import type { Push, ChainContext } from './context.ts';
import { advancedIn, newWatermark, raisedBy } from './watermark.ts';

export function formatTime(ms: number): string {
  return new Date(ms).toJSON() ?? `${ms} ms`;
}

/** Stored: it starts the cause of a `future` letter. */
const itsTime = (time: number): string => `Its time ${formatTime(time)} is`;

const TEXT_LENGTH_FREE = 16_384;

/** Stores bound a page of letters by their rows alone, so a long text must not be much longer than its row. */
function isWorthKeeping(text: unknown, row: unknown): boolean {
  if (typeof text !== 'string') return false;
  return text.length <= TEXT_LENGTH_FREE || text.length <= 2 * (tryEncode(row)?.length ?? 0);
}

/** Gives rows their time, moves the partition's watermark row by row, and decides which rows are late. */
export function eventTime(chain: ChainContext, node: EventTimeNode, next: Push, late: Push): Push {
  const { cursor, changes } = chain;
  const { picksField, toMs, lagMs, slot } = node;
  const fn = chain.marked(node.id, node.fn);
  const { clock, bounds } = chain.work.env;
  const wasFuture = bounds && bounds.future.size > 0 ? bounds.future : undefined;
  const floor = Math.max(chain.floorOf(node), advancedIn(chain.work.batch.mode, node).floor);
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
  chain.atEnd(() => {
    if (timeless === 0 || timeless < stats.seen || floor > NO_TIME) return;
    const message = `WARNING: ${node.id} finds no valid time in any row, so all become dead letters. Check the field that it reads.`;
    chain.work.env.notify({ kind: 'notice', message });
  });

  function setAside(reason: LetterReason, cause: string, row: unknown): void {
    const text = cursor.lane.textOf?.(cursor.line, cursor.offset);
    changes.setAside(reason, cause, chain.failedRow(node, row, isWorthKeeping(text, row) ? text : undefined));
  }

  return (row) => {
    // A row can become a letter here without a throw.
    const asRead = picksField ? row : snapshot(row);
    let given, time;
    try {
      given = fn(row);
    } catch (error) {
      return chain.threw(error, node, asRead);
    }
    if (stats.seen++ === 0) warnOfUnit(chain, node, given);
    try {
      time = toMs(given);
    } catch (error) {
      if (chain.watermarks && !chain.watermarks[slot]) timeless++;
      return setAside('unreadable', messageOf(error), asRead);
    }
    // The clock is read again only for a row that seems ahead of it, as one made during this batch may be.
    if (time > latestMs && time > (latestMs = clock.now() + node.maxAheadMs)) {
      const cause = `${itsTime(time)} more than ${formatDuration(node.maxAheadMs)} ahead of the clock.`;
      return setAside('future', cause, asRead);
    }
    // Under another eventTime, or a mended one, the row has another time.
    const former = wasFuture?.get(cursor.origin)?.find((cause) => cause.startsWith(itsTime(time)));
    if (former) return setAside('future', former, asRead);
    // A retried dead letter belongs to no partition. Each operator downstream judges whether it still counts.
    const partition = chain.watermarks ? (chain.watermarks[slot] ??= newWatermark()) : newWatermark();
    // The floor stays out of the partition's own watermark, which would keep it after the state that set it was reset.
    const watermark = chain.watermarks ? Math.max(partition.watermark, floor) : NO_TIME;
    const before = cursor.time;
    if (time >= watermark) {
      partition.onTime++;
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
      else setAside('late', lateCause(time, watermark), asRead);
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
function warnOfUnit(chain: ChainContext, node: EventTimeNode, given: unknown): void {
  if (typeof given !== 'number') return;
  const unit = UNITS.find(({ perSecond }) => given >= 5e8 * perSecond && given < 5e9 * perSecond);
  if (!unit) return;
  chain.work.env.notify({
    kind: 'notice',
    message: `The event times of ${node.id} look like ${unit.name}, but are read as epoch milliseconds. ${unit.fix}.`,
  });
}

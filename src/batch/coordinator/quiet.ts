// `advanceAfter`. Only the coordinator sees all partitions, and knows when the run was able to read them.
import type { SteadyClock } from '../../base/clock.ts';
import { total } from '../../base/total.ts';
import type { EventTimeNode } from '../../contracts/plan.ts';
import type { Head } from '../../contracts/store.ts';
import { advancedTo, placeOfEventTime } from '../event-times.ts';
import { leastWatermark, NO_PARTITIONS, NO_TIME, type Advancing, type Outlook } from '../protocol.ts';
import type { Wiring } from '../wiring.ts';
import type { Listing } from './listing.ts';

/** A poll whose listing, batch and deliveries take longer was held up by something, and only its rest counts. */
const POLL_WORK_MS_MAX = 500;

/** What is needed here of the coordinator's attempt. */
interface Attempt {
  readonly listing: Listing;
  readonly head: Head;
  readonly inFlight: number;
}

/** One `eventTime` of the program. After a `merge` it has a node under each source. */
interface Watch {
  readonly afterMs: number;
  readonly members: { readonly source: string; readonly node: EventTimeNode }[];
  /** All that its sources have given, and when that last grew. */
  rows: number;
  heardMs: number;
  quietMs: number;
  /** What the batch in flight adds, if it finds nothing either. */
  pending?: { readonly quietMs: number; readonly advances: readonly Advancing[] } | undefined;
}

/** Counts the time in which a following run found nothing to read, and moves watermarks on by it. */
export class Quiet {
  readonly #wiring: Wiring;
  readonly #clock: SteadyClock;
  readonly #watches: Watch[];
  /** By node. They may be ahead of the last commit. */
  readonly #floors = new Map<string, number>();
  /** The last read, unless a backlog has come since. */
  #last: { attempt: Attempt; sentMs: number; restedMs: number } | undefined;

  constructor(wiring: Wiring, clock: SteadyClock) {
    const watches = new Map<number, Watch>();
    for (const { node, root: source } of wiring.outline.places) {
      if (node.kind !== 'eventTime' || node.advanceAfterMs === undefined) continue;
      if (!watches.has(node.call))
        watches.set(node.call, {
          afterMs: node.advanceAfterMs,
          members: [],
          rows: 0,
          heardMs: -Infinity,
          quietMs: 0,
        });
      watches.get(node.call)!.members.push({ source, node });
    }
    this.#wiring = wiring;
    this.#clock = clock;
    this.#watches = [...watches.values()];
  }

  /** For a batch that is about to read. Time passes only under `follow`. */
  beforeRead(attempt: Attempt, follow: boolean): Advancing[] {
    const nowMs = this.#nowMs();
    const passedMs = follow && attempt.inFlight === 0 ? this.#passedMs(attempt, nowMs) : 0;
    this.#last = { attempt, sentMs: nowMs, restedMs: 0 };
    return this.#watches.flatMap((watch) => {
      // An attempt that failed may have committed rows all the same.
      this.#hear(watch, attempt);
      const quietMs = watch.quietMs + Math.min(passedMs, nowMs - watch.heardMs);
      const byMs = quietMs - Math.max(watch.quietMs, watch.afterMs);
      const standing = byMs > 0 ? standingOf(this.#wiring, watch, attempt, this.#clock.now()) : NO_TIME;
      const advances = watch.members.map(({ source, node }): Advancing => {
        const { progress } = attempt.head;
        const floor = this.#floorOf(attempt, source, node);
        const to = byMs > 0 ? Math.max(floor, standing) + byMs : floor;
        return { node: node.id, source, place: placeOfEventTime(progress, source, node), floor, to };
      });
      watch.pending = { quietMs, advances };
      return advances.filter(({ to }) => to > NO_TIME);
    });
  }

  afterBatch(attempt: Attempt, { more, due }: { more: boolean; due: boolean }): void {
    if (more || due) this.#last = undefined;
    for (const watch of this.#watches) {
      const { pending } = watch;
      watch.pending = undefined;
      // A batch that left rows unread may not have come to these partitions.
      if (this.#hear(watch, attempt) || more || !pending) continue;
      watch.quietMs = pending.quietMs;
      for (const { node, to } of pending.advances) this.#floors.set(node, to);
    }
  }

  /** Waits for a rest between two polls. One that lasts longer than was asked for was suspended. */
  async rest(askedMs: number, rest: Promise<void>): Promise<void> {
    const sinceMs = this.#nowMs();
    await rest;
    if (this.#last) this.#last.restedMs += Math.min(askedMs, this.#nowMs() - sinceMs);
  }

  outlook(attempt: Attempt): Outlook[] {
    return this.#watches.flatMap((watch) => {
      const standing = standingOf(this.#wiring, watch, attempt, this.#clock.now());
      return watch.members.map(({ source, node }) => ({
        states: this.#wiring.statesUnder(node),
        waitMs: Math.max(0, watch.afterMs - watch.quietMs),
        from: Math.max(standing, this.#floorOf(attempt, source, node)),
      }));
    });
  }

  #floorOf({ head }: Attempt, source: string, node: EventTimeNode): number {
    return Math.max(this.#floors.get(node.id) ?? NO_TIME, advancedTo(head.progress, source, node));
  }

  #nowMs(): number {
    return Math.floor(this.#clock.steadyMs());
  }

  #passedMs(attempt: Attempt, nowMs: number): number {
    if (this.#last?.attempt !== attempt) return 0;
    const { sentMs, restedMs } = this.#last;
    return nowMs - sentMs - restedMs <= POLL_WORK_MS_MAX ? nowMs - sentMs : restedMs;
  }

  /** Says whether rows have come, which ends the quiet. */
  #hear(watch: Watch, { listing }: Attempt): boolean {
    const rows = total(watch.members, ({ source }) => listing.rowsOf(source));
    if (rows === watch.rows) return false;
    watch.rows = rows;
    watch.heardMs = this.#nowMs();
    watch.quietMs = 0;
    return true;
  }
}

/** Where rows have left the watermark. A partition that has given none with a time is passed over. */
function standingOf(wiring: Wiring, { members }: Watch, { listing, head }: Attempt, nowMs: number): number {
  let least = NO_PARTITIONS;
  for (const { source, node } of members) {
    const place = placeOfEventTime(head.progress, source, node);
    for (const { times, activeMs } of listing.recordsOf(source)) {
      const watermark = times[place]?.watermark ?? null;
      if (watermark === null) continue;
      const isIdle = nowMs - activeMs >= (node.idleAfterMs ?? Infinity);
      least = leastWatermark(least, isIdle ? { idleAt: watermark } : watermark);
    }
  }
  // The states are further on after a drain, or if the partitions that moved them have gone.
  const names = wiring.statesUnder(members[0]!.node);
  const below = head.progress.watermarks.flatMap(([name, time]) => (names.includes(name) ? time : []));
  return Math.max(
    typeof least === 'number' ? least : least.idleAt,
    below.length > 0 ? Math.min(...below) : NO_TIME,
  );
}

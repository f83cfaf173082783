import { marked, WATCHED, type Spot } from '../../base/spot.ts';
import type { EventTimeNode, Node, ProcessingTimeNode } from '../../contracts/plan.ts';
import { Places } from '../places.ts';
import { NO_TIME } from '../protocol.ts';
import type { Work } from '../stage-bolt.ts';
import type { Wiring } from '../wiring.ts';
import type { Changes, FailedRow } from './changes.ts';
import { Cursor } from './cursor.ts';
import type { PartitionWatermark } from './watermark.ts';

/** Hands a row to the next link of a chain. */
export type Push = (row: unknown) => void;

/** What every link of a chain works with. */
export class ChainContext {
  readonly cursor: Cursor = new Cursor();
  readonly wiring: Wiring;
  readonly work: Work;
  readonly changes: Changes;
  /** The watermarks of the partition being read, by slot. */
  watermarks: (PartitionWatermark | undefined)[] | undefined;
  /** The step whose output this is, or -1 in a source task. */
  readonly step: number;
  protected readonly endings: (() => void)[] = [];
  protected readonly releases: (() => void)[] = [];

  constructor(wiring: Wiring, work: Work, changes: Changes, step: number) {
    this.wiring = wiring;
    this.work = work;
    this.changes = changes;
    this.step = step;
  }

  /** Where to show that the thread is in the node or step of this name, if a dashboard looks. */
  placeOf(name: string): { spot: Spot; place: number } | undefined {
    const { env, context } = this.work;
    if (!env.spot?.[WATCHED]) return undefined;
    const place = Places.of(this.wiring.plan).numberOf(context.componentId, name);
    return place > 0 ? { spot: env.spot, place } : undefined;
  }

  /** The function itself, unless a dashboard looks. */
  marked<A extends unknown[], R>(name: string, fn: (...args: A) => R): typeof fn {
    const shown = this.placeOf(name);
    return shown ? marked(shown.spot, shown.place, fn) : fn;
  }

  /** The highest watermark downstream. No row may go on with a time below it. */
  floorOf(node: EventTimeNode | ProcessingTimeNode): number {
    const names = this.wiring.statesUnder(node);
    return this.work.batch.progress.watermarks.reduce(
      (floor, [name, time]) => (names.includes(name) ? Math.max(floor, time) : floor),
      NO_TIME,
    );
  }

  failedRow(node: Node, row: unknown, text?: string): FailedRow {
    const { origin, time, lane } = this.cursor;
    const { key, stamp, counted } = lane;
    const retry = {
      ...this.wiring.retryAt(node, time),
      ...(key !== undefined && { key }),
      ...(stamp !== undefined && { stamp }),
      ...(counted && { counted }),
      ...(text !== undefined && { text }),
    };
    return { operator: node.id, origin, row, retry };
  }

  threw(error: unknown, node: Node, row: unknown): void {
    this.changes.threw(error, this.failedRow(node, row));
  }

  atEnd(callback: () => void): void {
    this.endings.push(callback);
  }

  /** For a link that holds rows back: the callback must pass them all on. It is called at least once, at the end. */
  onRelease(callback: () => void): void {
    this.releases.push(callback);
  }
}

import { decode, encode, Encoded } from '../../base/codec.ts';
import { option } from '../../base/spelling.ts';
import { allNodes, type EventTimeNode, type Node } from '../../contracts/plan.ts';
import { retryOf, type Retry, type NodeRetry } from '../../contracts/retry.ts';
import type { StoredLetter } from '../../contracts/store.ts';
import { leastWatermark, NO_PARTITIONS, NO_TIME, type Watermark } from '../protocol.ts';
import { stateComponent } from '../wiring.ts';
import { ChainContext, type Push } from './context.ts';
import { NO_LINE, SEPARATOR, sortable } from './cursor.ts';
import { eventTime, formatTime } from './event-time.ts';
import { applyFunction } from './functions.ts';
import { mapAsync } from './map-async.ts';
import { Outgoing } from './outgoing.ts';
import { shuffle } from './shuffle.ts';
import { applyToTable } from './tables.ts';

/** Senders and waves are numbered by step, with room for so many in each. Those of sources come first. */
export const NUMBERS_PER_STEP: number = 2 ** 20;

export interface NodeLetter {
  readonly letter: StoredLetter;
  readonly retry: NodeRetry;
}

/** A tree of nodes, and the watermarks that enter it. */
interface Root {
  readonly nodes: readonly Node[];
  readonly watermark: Watermark;
  watermarkAt?(node: EventTimeNode): Watermark;
}

/** The fused operators of one sender for one batch, as a chain of closures. */
export class Chain extends ChainContext {
  readonly #writers = new Map<string, (text: string) => void>();
  readonly #outgoing = new Map<number, Outgoing>();
  readonly #entries = new Map<string, Push>();
  /** Parents first, so that one pass empties them all. */
  readonly #flushes: (() => Promise<void>)[] = [];

  /** Under a table, `wanted` leaves out the branches that are to get nothing. */
  compile(nodes: readonly Node[], wanted?: (node: Node) => boolean): Push {
    const pushes = (wanted ? nodes.filter(wanted) : nodes).map((node) => {
      const push = this.#unlessCounted(node, this.#compileNode(node, wanted));
      this.#entries.set(node.id, push);
      return push;
    });
    if (pushes.length === 1) return pushes[0]!;
    return (row) => {
      for (const push of pushes) push(row);
    };
  }

  #unlessCounted(node: Node, push: Push): Push {
    if (this.work.batch.mode.kind !== 'retry' || 'next' in node) return push;
    const { plan, outline } = this.wiring;
    const ends = outline.namesBelow([node], 'lookups');
    // A table's letter brings the key's present value, which does no harm.
    if (ends.length === 0 || (node.kind === 'shuffle' && plan.steps[node.step]!.operator.takesChanges))
      return push;
    return (row) => void (ends.every((name) => this.cursor.lane.counted?.includes(name)) || push(row));
  }

  #compileNode(node: Node, wanted?: (node: Node) => boolean): Push {
    switch (node.kind) {
      case 'mapValues':
      case 'filterValues':
        return applyToTable(this, node, this.compile(node.next, wanted));
      case 'shuffle':
        return shuffle(this, node, this.#outgoingTo(node.step));
      case 'sink': {
        const write = this.#writerFor(node.name);
        return (row) => {
          let text;
          try {
            text = row instanceof Encoded ? row.text : encode(row);
          } catch (error) {
            return this.threw(error, node, row);
          }
          write(text);
        };
      }
      case 'eventTime':
        return eventTime(this, node, this.compile(node.next), this.compile(node.late));
      case 'processingTime': {
        const { cursor } = this;
        const time = Math.max(this.work.batch.processingMs, this.floorOf(node));
        const next = this.compile(node.next);
        let ahead = time - this.work.batch.processingMs > 1000;
        return (row) => {
          if (ahead) this.#warnOfFutureTime(node, time);
          ahead = false;
          const before = cursor.time;
          cursor.time = time;
          next(row);
          cursor.time = before;
        };
      }
      case 'mapAsync': {
        const place = this.#flushes.length;
        const { push, flush } = mapAsync(this, node, this.compile(node.next));
        this.#flushes.splice(place, 0, flush);
        return push;
      }
      default:
        return applyFunction(this, node, this.compile(node.next));
    }
  }

  /** Whether the order ids of the rows that pass these nodes may be used. Rows that are folded lose theirs. */
  readsOrder(nodes: readonly Node[]): boolean {
    const { steps } = this.wiring.plan;
    return allNodes(nodes).some((node) => {
      if (node.kind === 'sink') return steps[this.step]?.operator.passes !== undefined;
      return (
        node.kind === 'shuffle' && (this.work.batch.rowByRow || !steps[node.step]!.operator.fold?.combine)
      );
    });
  }

  #writerFor(sink: string): (text: string) => void {
    let write = this.#writers.get(sink);
    if (!write) {
      const { context } = this.work;
      const isShared = context.tasksOf(context.componentId).length > 1;
      const merges = isShared && this.wiring.plan.steps[this.step]?.operator.passes !== undefined;
      write = merges ? this.changes.orderedWriterFor(sink, this.cursor) : this.changes.writerFor(sink);
      this.#writers.set(sink, write);
    }
    return write;
  }

  #warnOfFutureTime(node: Node, time: number): void {
    const message =
      `WARNING: ${node.id} gives rows the time ${formatTime(time)}, which is ahead of the clock, because windows ` +
      `up to then have fired. Each drain moves it on again: leave ${option({ drain: true })} out, and the clock closes windows.`;
    this.work.env.notify({ kind: 'notice', message });
  }

  #outgoingTo(step: number): Outgoing {
    let outgoing = this.#outgoing.get(step);
    if (!outgoing) {
      const tasks = this.work.context.tasksOf(stateComponent(this.wiring.plan.steps[step]!.name));
      const sender = (this.step + 1) * NUMBERS_PER_STEP + this.work.context.taskId;
      outgoing = new Outgoing(this, step, sender, tasks);
      this.#outgoing.set(step, outgoing);
    }
    return outgoing;
  }

  /** Finishes the async calls of the rows pushed so far. */
  async flush(): Promise<void> {
    for (const flush of this.#flushes) await flush();
  }

  /** Passes on or stages all the output that it holds. */
  async spill(): Promise<void> {
    await this.#release();
    await this.changes.stagePiece();
  }

  async #release(): Promise<void> {
    await this.flush();
    for (const release of this.releases) release();
  }

  /** The dead letters that this batch retries, with where each re-enters. */
  retries(): { letter: StoredLetter; retry: Retry }[] {
    const { mode } = this.work.batch;
    if (mode.kind !== 'retry') return [];
    return mode.letters.map((letter) => ({ letter, retry: retryOf(letter)! }));
  }

  /** Removes a letter, and points the cursor at it. If its row fails again, it gets a new one. */
  takeLetter(
    letter: StoredLetter,
    time: number,
    { key, stamp, counted, text }: Pick<NodeRetry, 'key' | 'stamp' | 'counted' | 'text'> = {},
  ): void {
    this.changes.removedLetters.push(letter.id);
    const lane = {
      order: SEPARATOR + sortable(letter.id),
      prefix: letter.origin,
      wave: 0,
      turn: letter.id,
      key,
      stamp,
      counted,
      textOf: () => text,
    };
    this.cursor.moveTo(lane, 0, NO_LINE, time);
  }

  /** The letters that re-enter at these nodes. */
  retriesAtNodes(): NodeLetter[] {
    return this.retries().flatMap(({ letter, retry }) =>
      retry.at === 'node' && this.#entries.has(retry.node) ? { letter, retry } : [],
    );
  }

  reenter({ letter, retry }: NodeLetter, row: unknown = decode(letter.row)): void {
    this.changes.budget.check();
    this.takeLetter(letter, retry.time, retry);
    this.#entries.get(retry.node)!(row);
  }

  /** Sends the remaining chunks, and to each step an end marker with the least watermark that reaches it. */
  async end(roots: readonly Root[]): Promise<void> {
    await this.#release();
    for (const callback of this.endings) callback();
    const { mode, processingMs } = this.work.batch;
    const least = new Map<number, Watermark>();
    const visit = (root: Root, nodes: readonly Node[], watermark: Watermark): void => {
      for (const node of nodes) {
        if (node.kind === 'shuffle') {
          least.set(node.step, leastWatermark(least.get(node.step) ?? NO_PARTITIONS, watermark));
        } else if (node.kind === 'eventTime') {
          visit(root, node.next, root.watermarkAt!(node));
          visit(root, node.late, NO_TIME);
        } else if (node.kind === 'processingTime') {
          visit(root, node.next, mode.kind === 'read' ? processingMs : NO_TIME);
        } else if (node.kind !== 'sink') {
          visit(root, node.next, watermark);
        }
      }
    };
    for (const root of roots) visit(root, root.nodes, root.watermark);
    for (const [step, watermark] of least) this.#outgoing.get(step)!.end(watermark);
  }
}

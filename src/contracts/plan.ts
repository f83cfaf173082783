// A pipeline as the batch layer runs it. Every worker builds the same plan from the user's module.
import type { Operator } from './operator.ts';
import type { Sink } from './sink.ts';
import type { Source } from './source.ts';

interface NodeBase {
  /**
   * Unique in the plan, and made of the path from the root, as in `text > flatMap > groupBy(counts)`, with `#2`
   * on a sibling that would have the same. Messages show it. It changes when branches are reordered.
   */
  readonly id: string;
  /** A hash of the text of its function, or 0. It tells apart steps that nothing else does. */
  readonly code: number;
}

export interface FunctionNode extends NodeBase {
  readonly kind: 'map' | 'filter' | 'flatMap' | 'peek';
  fn(row: unknown): unknown;
  readonly next: readonly Node[];
}

export interface MapAsyncNode extends NodeBase {
  readonly kind: 'mapAsync';
  fn(row: unknown): unknown;
  readonly concurrency: number;
  readonly retries: number;
  readonly next: readonly Node[];
}

/** Only under a source, with no keyed step before it. */
export interface EventTimeNode extends NodeBase {
  readonly kind: 'eventTime';
  /** Counts this source's `eventTime` nodes from 0. `EventTimeRecord.slot` leads from it to what is stored. */
  readonly slot: number;
  /** The user's function. A throw follows the error rules. */
  fn(row: unknown): unknown;
  /** The function does nothing but pick a field, so it cannot change its row. */
  readonly picksField: boolean;
  /** Turns its result into whole epoch milliseconds. A throw makes the row an `unreadable` dead letter. */
  readonly toMs: (time: unknown) => number;
  readonly lagMs: number;
  readonly idleAfterMs: number | undefined;
  readonly advanceAfterMs: number | undefined;
  /** The nodes that one call of `eventTime` has made, under the sources that were merged before it, share this number. */
  readonly call: number;
  readonly maxAheadMs: number;
  readonly next: readonly Node[];
  /** Late rows go here, without a time. With no nodes here they become dead letters. */
  readonly late: readonly Node[];
}

export interface ProcessingTimeNode extends NodeBase {
  readonly kind: 'processingTime';
  readonly next: readonly Node[];
}

/** A value, or none. */
export type Maybe<T = unknown> = readonly [] | readonly [T];

/** What flows from a table: a key's value as the batch leaves it. Without the field, the key has none. */
export interface TableRow {
  readonly key: unknown;
  readonly value?: unknown;
}

/** A function of a table's rows. A row for which it throws goes on without a value. */
export interface TableNode extends NodeBase {
  readonly kind: 'mapValues' | 'filterValues';
  take(value: unknown, key: unknown): Maybe;
  readonly next: readonly Node[];
}

/** Sends rows to a keyed step. */
export interface ShuffleNode extends NodeBase {
  readonly kind: 'shuffle';
  key(row: unknown): unknown;
  /** An index into `Plan.steps`, above that of the step (if any) which this node is under. */
  readonly step: number;
  readonly port: number;
  /** Under a table: the step gets what this makes of each value, or `[]` where there is none or it throws. */
  take?(value: unknown, key: unknown): Maybe;
}

export interface SinkNode extends NodeBase {
  readonly kind: 'sink';
  readonly name: string;
}

/** The fused operators under a source or step form a tree: what follows a `merge` stands once per input. */
export type Node =
  FunctionNode | MapAsyncNode | EventTimeNode | ProcessingTimeNode | TableNode | ShuffleNode | SinkNode;

/** Whether it takes `TableRow`s. Right under a step, those are the changes of what its state shows, not its emits. */
export function takesTable(node: Node): boolean {
  return 'take' in node;
}

export interface PlannedSource {
  readonly name: string;
  readonly source: Source<unknown>;
  readonly bootstrap: boolean;
  readonly nodes: readonly Node[];
}

/**
 * A keyed operator and what follows it. The first step with a name owns that state. Later ones with the same
 * name only read it, as `stateQuery` does: they run after the owner in each batch, and their shape is ignored.
 */
export interface Step {
  readonly name: string;
  /** What the ids of its nodes start with. */
  readonly label: string;
  /** For a state that the user has not named: the table that it serves, or whose `changes()` it gives. */
  readonly partOf?: string;
  readonly operator: Operator;
  readonly nodes: readonly Node[];
}

export interface Plan {
  readonly name: string;
  readonly sources: readonly PlannedSource[];
  /** Upstream first. */
  readonly steps: readonly Step[];
  readonly sinks: readonly { readonly name: string; readonly sink: Sink<unknown> }[];
  readonly metrics?: readonly { readonly name: string; readonly read: () => number }[];
}

const PICKS_FIELD = /^\(?(\w+)\)?=>\1(\.\w+)*$/;

/** Whether the function does nothing but pick a field of its argument. */
export const picksField = (fn: unknown): boolean => PICKS_FIELD.test(String(fn).replace(/\s/g, ''));

/** Every node of the trees, parents first. */
export function allNodes(nodes: readonly Node[], found: Node[] = []): Node[] {
  for (const node of nodes) {
    found.push(node);
    if ('next' in node) allNodes(node.next, found);
    if ('late' in node) allNodes(node.late, found);
  }
  return found;
}

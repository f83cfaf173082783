import type { TraceEvent } from './trace.ts';

const ENDED_KEPT = 1000;
const OPEN_MAX = 100_000;
const EVENTS_MAX = 10_000;

/** A tuple that was sent, and neither acked nor failed. */
export interface UnackedTuple {
  readonly componentId: string;
  readonly taskId: number;
  readonly tupleId: string;
  /** False if it was still queued, or was lost with a worker. */
  readonly executed: boolean;
}

/** One try at one message. */
export interface Trace {
  readonly traceId: string;
  readonly messageId: string | undefined;
  readonly outcome: 'open' | 'untracked' | 'acked' | 'failed' | 'timeout';
  /** By time. Only the first 10,000 are kept. */
  readonly events: readonly TraceEvent[];
  /** As things stand, or as they stood at the timeout. */
  readonly unacked: readonly UnackedTuple[];
}

interface Tree {
  readonly traceId: string;
  messageId: string | undefined;
  outcome: Trace['outcome'];
  readonly events: TraceEvent[];
  readonly tuples: Map<string, { emit?: TraceEvent; executed?: boolean; answered?: boolean }>;
  frozen?: UnackedTuple[];
}

const RANK: Partial<Record<TraceEvent['event'], number>> = { start: -1, acked: 1, failed: 1, timeout: 1 };

/** Puts trees together from the events of all workers, which arrive in any order. */
export class Tracer {
  readonly #open = new Map<string, Tree>();
  // Apart, so that successes do not wash out the trees that someone will want to look at.
  readonly #fine = new Map<string, Tree>();
  readonly #troubled = new Map<string, Tree>();

  /** Returns the trace of a tree that this event timed out. */
  add(event: TraceEvent): Trace | undefined {
    const { root, traceId, tupleId, event: kind } = event;
    let tree = this.#open.get(root) ?? this.#fine.get(root) ?? this.#troubled.get(root);
    if (!tree) {
      tree = { traceId, messageId: undefined, outcome: 'open', events: [], tuples: new Map() };
      keep(this.#open, root, tree, OPEN_MAX);
    }
    if (tree.events.length < EVENTS_MAX) tree.events.push(event);
    if (tupleId !== undefined) {
      const tuple = tree.tuples.get(tupleId) ?? {};
      if (kind === 'emit') tuple.emit = event;
      else if (kind === 'execute') tuple.executed = true;
      else tuple.answered = true;
      if (tuple.emit && tuple.answered) tree.tuples.delete(tupleId);
      else tree.tuples.set(tupleId, tuple);
      return undefined;
    }
    if (kind === 'start') tree.messageId = event.messageId;
    if (kind === 'start' && event.messageId !== undefined) return undefined;
    tree.outcome = kind === 'start' ? 'untracked' : (kind as Trace['outcome']);
    this.#open.delete(root);
    keep(kind === 'failed' || kind === 'timeout' ? this.#troubled : this.#fine, root, tree, ENDED_KEPT);
    if (kind !== 'timeout') return undefined;
    tree.frozen = unackedOf(tree);
    return toTrace(tree);
  }

  /** The trees with this trace id or message id, oldest first. */
  find(id: string): Trace[] {
    return [...this.#troubled.values(), ...this.#fine.values(), ...this.#open.values()]
      .filter(({ traceId, messageId }) => traceId === id || messageId === id)
      .map(toTrace)
      .sort((a, b) => a.events[0]!.timeMs - b.events[0]!.timeMs);
  }
}

/** Drops the oldest in bulk, because deleting a Map's first key over and over is slow. */
function keep(trees: Map<string, Tree>, root: string, tree: Tree, kept: number): void {
  if (trees.set(root, tree).size <= kept * 1.25) return;
  for (const oldest of trees.keys()) if (trees.size > kept) trees.delete(oldest);
}

function unackedOf({ tuples }: Tree): UnackedTuple[] {
  return [...tuples].flatMap(([tupleId, { emit, executed = false }]) =>
    emit ? { componentId: emit.toComponent!, taskId: emit.toTask!, tupleId, executed } : [],
  );
}

function toTrace(tree: Tree): Trace {
  const { traceId, messageId, outcome } = tree;
  const events = tree.events.toSorted(
    (a, b) => a.timeMs - b.timeMs || (RANK[a.event] ?? 0) - (RANK[b.event] ?? 0),
  );
  return { traceId, messageId, outcome, events, unacked: tree.frozen ?? unackedOf(tree) };
}

export function explainTimeout({ traceId, messageId, unacked }: Trace): string {
  const culprits = new Set(
    unacked.map(({ componentId, taskId, executed }) => {
      return `"${componentId}" (task ${taskId}) ${executed ? 'never acked' : 'never executed'} its tuple`;
    }),
  );
  const why =
    [...culprits].slice(0, 5).join('; ') || 'every bolt acked, but an ack was lost or came too late';
  return `Message ${messageId}${traceId === messageId ? '' : ` of trace ${traceId}`} timed out: ${why}.`;
}

// What outlives a crash: the store, the input, and what the sinks have taken. Tasks reach it across the boundary.
import type { Node, Plan } from '../../contracts/plan.ts';
import type { Sink } from '../../contracts/sink.ts';
import type { Source } from '../../contracts/source.ts';
import type { Commit, Store } from '../../contracts/store.ts';
import type { Random } from '../../core/clock.ts';
import { decode, encode } from '../../core/codec.ts';
import { Audit } from './audit.ts';
import type { Boundary } from './boundary.ts';
import type { Actor } from './scheduler.ts';

/** Rows by source and partition. */
export type Inputs = Readonly<Record<string, Readonly<Record<string, readonly unknown[]>>>>;

interface Witness {
  committed(commit: Commit): void;
  refused(commit: Commit): void;
  delivered(sink: string, txid: number, again: boolean): void;
}

export class World {
  readonly store: Store;
  readonly audit: Audit;
  /** Each txid's rows once, as a target keeps them that records the txid with the rows. */
  readonly sinks: Map<string, unknown[]> = new Map();
  readonly #inputs = new Map<string, Map<string, unknown[]>>();
  readonly #boundary: Boundary;
  readonly #random: Random;
  readonly #witness: Witness;

  constructor(store: Store, boundary: Boundary, random: Random, witness: Witness) {
    this.store = store;
    this.audit = new Audit(store);
    this.#boundary = boundary;
    this.#random = random;
    this.#witness = witness;
  }

  append(inputs: Inputs): void {
    for (const [source, partitions] of Object.entries(inputs)) {
      const held = this.#inputs.get(source) ?? new Map<string, unknown[]>();
      for (const [id, rows] of Object.entries(partitions)) held.set(id, [...(held.get(id) ?? []), ...rows]);
      this.#inputs.set(source, held);
    }
  }

  get rows(): number {
    return [...this.#inputs.values()].flatMap((held) => [...held.values()]).reduce((n, r) => n + r.length, 0);
  }

  /** The plan as one task sees it. The user's own sources and sinks are never called. */
  planFor(actor: Actor, plan: Plan): Plan {
    const nodes = (list: readonly Node[]): Node[] => list.map((node) => this.#node(actor, node, nodes));
    return {
      ...plan,
      sources: plan.sources.map((planned) => ({
        ...planned,
        source: this.#source(actor, planned.name, planned.source.pinned ?? false),
        nodes: nodes(planned.nodes),
      })),
      steps: plan.steps.map((step) => ({ ...step, nodes: nodes(step.nodes) })),
      sinks: plan.sinks.map(({ name }) => ({ name, sink: this.#sink(actor, name) })),
    };
  }

  storeFor(actor: Actor): Store {
    return new Proxy(this.store, {
      get: (store, name) => {
        const member: unknown = Reflect.get(store, name);
        if (typeof member !== 'function' || typeof name !== 'string') return member;
        return (...args: unknown[]) =>
          this.#boundary.call({ actor, target: 'store', name }, (effect) => {
            if (name === 'commit') return this.#commit(args[0] as Commit, effect?.tear);
            if (name === 'recover') return this.#recover(...(args as Parameters<Store['recover']>));
            return Reflect.apply(member, store, args) as unknown;
          });
      },
    });
  }

  async #recover(owner: string, claim: boolean): ReturnType<Store['recover']> {
    const head = await this.store.recover(owner, claim);
    if (head) await this.audit.recovered(head);
    return head;
  }

  async #commit(commit: Commit, tear: (() => void) | undefined): ReturnType<Store['commit']> {
    const outcome = await this.store.commit(tear ? torn(commit, tear) : commit);
    if (outcome === 'fenced') this.#witness.refused(commit);
    else {
      this.audit.committed(commit);
      this.#witness.committed(commit);
    }
    return outcome;
  }

  #node(actor: Actor, node: Node, nodes: (list: readonly Node[]) => Node[]): Node {
    if (!('next' in node)) return node;
    const next = nodes(node.next);
    if (node.kind === 'eventTime') return { ...node, next, late: nodes(node.late) };
    if (node.kind !== 'mapAsync') return { ...node, next };
    const what = `A call of "${node.id}"`;
    return { ...node, next, fn: (row) => this.#boundary.outside(actor, what, () => node.fn(row)) };
  }

  #source(actor: Actor, name: string, pinned: boolean): Source<unknown, number> {
    const held = this.#inputs.get(name) ?? new Map<string, unknown[]>();
    return {
      pinned,
      partitions: () =>
        this.#boundary.call({ actor, target: 'source', name: 'partitions', subject: name }, () => [
          ...held.keys(),
        ]),
      read: (partition, position = 0, limit) =>
        this.#boundary.call({ actor, target: 'source', name: 'read', subject: partition }, () => {
          // A source may give less than it is asked for, and a replay need not be cut as before.
          const count = this.#random() < 0.25 ? 1 + Math.floor(this.#random() * Math.min(limit, 8)) : limit;
          const rows = (held.get(partition) ?? []).slice(position, position + count).map(copyOf);
          const origin = { prefix: `${partition}:`, numbers: position + 1 };
          return { rows, position: rows.length > 0 ? position + rows.length : undefined, origin };
        }),
    };
  }

  #sink(actor: Actor, name: string): Sink<unknown> {
    if (!this.sinks.has(name)) this.sinks.set(name, []);
    return {
      write: (rows, delivery) =>
        this.#boundary.call({ actor, target: 'sink', name: 'write', subject: name }, () => {
          const isNew = this.audit.delivered(name, rows, delivery);
          if (isNew) for (const row of rows) this.sinks.get(name)!.push(row);
          this.#witness.delivered(name, delivery.txid, !isNew);
        }),
    };
  }
}

/** A real source makes its rows anew for each read, so user code may change them. */
function copyOf(row: unknown): unknown {
  if (typeof row !== 'object' || row === null) return row;
  try {
    return decode(encode(row));
  } catch {
    // An instance of the user's own class cannot be copied faithfully.
    return row;
  }
}

/** A commit that breaks off when the store comes to its progress, which it writes after the rows. */
function torn(commit: Commit, tear: () => void): Commit {
  const get = (): never => {
    tear();
    throw new Error('The commit was cut off');
  };
  return { ...commit, progress: new Proxy(commit.progress, { get }) };
}

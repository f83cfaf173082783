// What outlives a crash: the store, the input, and what the sinks have taken. Tasks reach it across the boundary.
import type { Random } from '../../base/clock.ts';
import { decode, encode } from '../../base/codec.ts';
import type { DeployOptions } from '../../batch/deploy/prepare.ts';
import { nameBefore } from '../../batch/deploy/renamed-view.ts';
import type { Node, Plan } from '../../contracts/plan.ts';
import type { Delivery, Sink } from '../../contracts/sink.ts';
import type { Image } from '../../contracts/snapshot.ts';
import type { ConnectorContext, Source } from '../../contracts/source.ts';
import type { Commit, NameChanges, Store } from '../../contracts/store.ts';
import { Audit, type Ledger } from './audit.ts';
import type { Boundary } from './boundary.ts';
import { restoreStore, saveStore } from './memory-store.ts';
import type { Actor } from './scheduler.ts';

/** Rows by source and partition. */
export type Inputs = Readonly<Record<string, Readonly<Record<string, readonly unknown[]>>>>;

export interface Savepoint {
  readonly txid: number;
  readonly image: Image;
  readonly ledger: Ledger;
  readonly sinks: ReadonlyMap<string, readonly unknown[]>;
}

interface Witness {
  committed(commit: Commit): void;
  refused(commit: Commit): void;
  progressed(): void;
  delivered(sink: string, txid: number, again: boolean): void;
}

export class World {
  readonly store: Store;
  readonly audit: Audit;
  /** Each txid's rows once, as a target keeps them that records the txid with the rows. */
  readonly sinks: Map<string, unknown[]> = new Map();
  /** The names that a start has yet to reset. */
  resets: readonly string[] = [];
  /** As on a command line: they stay for every start, and act once. */
  flags: Omit<DeployOptions, 'reset'> = {};
  /** Whether the next row is in the same transaction of its source, so that a read which ends here is partial. */
  continues: (row: unknown) => boolean = () => false;
  #restores = 0;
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
      const held = this.#partitionsOf(source);
      for (const [id, rows] of Object.entries(partitions)) held.set(id, [...(held.get(id) ?? []), ...rows]);
    }
  }

  /** A renamed source keeps its input, and a renamed sink its rows. Gives the function that takes it all back. */
  rename(names: Readonly<Record<string, string>>): () => void {
    const undos = [
      moveKeys(this.#inputs, names, ({ size }) => size),
      moveKeys(this.sinks, names, ({ length }) => length),
    ];
    return () => undos.forEach((undo) => undo());
  }

  save(): Savepoint {
    const sinks = new Map([...this.sinks].map(([name, rows]) => [name, [...rows]]));
    return { txid: this.audit.txid, image: saveStore(this.store), ledger: this.audit.save(), sinks };
  }

  /** What the sinks were owed at the savepoint is in its outbox, and the next run delivers it. */
  async restore({ image, ledger, sinks }: Savepoint): Promise<void> {
    await restoreStore(this.store, image, `restored-${++this.#restores}`);
    this.audit.restore(ledger);
    this.sinks.clear();
    for (const [name, rows] of sinks) this.sinks.set(name, [...rows]);
  }

  /** Has the audit check that all the input of these sources is committed. */
  finished(sources: readonly string[]): Promise<void> {
    return this.audit.finished(new Map(sources.map((name) => [name, this.#partitionsOf(name)])));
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
        source: {
          ...this.#source(actor, planned.name, planned.source.pinned ?? false),
          snapshots: planned.source.snapshots,
          // So that a rebuild is refused here as it would be there.
          replayable: planned.source.retains || planned.source.replayable,
        },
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
        // No message here leaves its thread.
        if (name === 'buffersOf') return undefined;
        if (name === 'query') return (...args: Parameters<Store['query']>) => this.#query(actor, args);
        return (...args: unknown[]) =>
          this.#boundary.call({ actor, target: 'store', name }, (effect) => {
            if (name === 'commit') return this.#commit(args[0] as Commit, effect?.tear);
            if (name === 'alter') return this.#alter(...(args as Parameters<Store['alter']>));
            if (name === 'recover') return this.#recover(...(args as Parameters<Store['recover']>));
            return Reflect.apply(member, store, args) as unknown;
          });
      },
    });
  }

  /** A rebuild's store, whose commits the audit has no part in. */
  scratchFor(actor: Actor, scratch: Store): Store {
    return new Proxy(scratch, {
      get: (store, name) => {
        const member: unknown = Reflect.get(store, name);
        if (typeof member !== 'function' || typeof name !== 'string') return member;
        if (name === 'buffersOf') return undefined;
        if (name === 'query') return member.bind(store) as unknown;
        return (...args: unknown[]) =>
          this.#boundary.call({ actor, target: 'store', name, subject: 'scratch space' }, () => {
            if (name === 'commit') this.#witness.progressed();
            return Reflect.apply(member, store, args) as unknown;
          });
      },
    });
  }

  async *#query(actor: Actor, args: Parameters<Store['query']>): ReturnType<Store['query']> {
    yield* await this.#boundary.call({ actor, target: 'store', name: 'query' }, async () => {
      const pages = [];
      for await (const page of this.store.query(...args)) pages.push(page);
      return pages;
    });
  }

  #partitionsOf(source: string): Map<string, unknown[]> {
    if (!this.#inputs.has(source)) this.#inputs.set(source, new Map());
    return this.#inputs.get(source)!;
  }

  /** The resets are done as soon as the store has them, whether or not the process lives to hear it. */
  async #alter(change: Parameters<Store['alter']>[0]): Promise<boolean> {
    if (this.resets.length === 0 || !change.reset.includes(this.resets[0]!)) return this.store.alter(change);
    const done = await this.audit.resetting(this.#storedResets(change), () => this.store.alter(change));
    if (done) this.resets = [];
    return done;
  }

  #storedResets({ rename = [] }: NameChanges): string[] {
    return this.resets.flatMap((name) => nameBefore(rename, name) ?? []);
  }

  async #recover(owner: string, claim: boolean): ReturnType<Store['recover']> {
    const head = await this.store.recover(owner, claim);
    if (head) await this.audit.recovered(head);
    return head;
  }

  async #commit(commit: Commit, tear: (() => void) | undefined): ReturnType<Store['commit']> {
    const rewound = commit.alters?.reset.length ? this.#storedResets(commit.alters) : [];
    let outcome!: 'committed' | 'fenced';
    const act = async (): Promise<boolean> =>
      (outcome = await this.store.commit(tear ? torn(commit, tear) : commit)) === 'committed';
    if (rewound.length === 0) await act();
    else if (await this.audit.resetting(rewound, act)) this.resets = [];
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
    const held = this.#partitionsOf(name);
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
          const partial = rows.length > 0 && this.continues(rows.at(-1));
          return { rows, position: rows.length > 0 ? position + rows.length : undefined, origin, partial };
        }),
    };
  }

  #sink(actor: Actor, name: string): Sink<unknown> {
    if (!this.sinks.has(name)) this.sinks.set(name, []);
    const write = (rows: readonly unknown[], delivery: Delivery, known: ConnectorContext): Promise<void> =>
      this.#boundary.call({ actor, target: 'sink', name: 'write', subject: name }, () => {
        // A target knows a sink that was renamed by its first name.
        const isNew = this.audit.delivered(known.name, rows, delivery);
        if (isNew) for (const row of rows) this.sinks.get(name)!.push(row);
        this.#witness.delivered(name, delivery.txid, !isNew);
      });
    return {
      write,
      // As in a transaction, the parts count only once the last has come.
      async writeParts(parts, delivery, context) {
        const taken: unknown[][] = [];
        for await (const part of parts) taken.push(part);
        await write(taken.flat(), delivery, context);
      },
    };
  }
}

function moveKeys<T>(
  map: Map<string, T>,
  names: Readonly<Record<string, string>>,
  sizeOf: (held: T) => number,
): () => void {
  const before = [...map];
  for (const [old, name] of Object.entries(names)) {
    if (!map.has(old) || (map.has(name) && sizeOf(map.get(name)!) > 0)) continue;
    map.set(name, map.get(old)!).delete(old);
  }
  return () => {
    map.clear();
    for (const [name, held] of before) map.set(name, held);
  };
}

/** A real source makes its rows anew for each read, so user code may change them. */
export function copyOf(row: unknown): unknown {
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

// The tables behind types.ts. They add to the graph, and forward each keyed operator to its file.
import { refuse } from '../base/errors.ts';
import type { Key } from '../base/key.ts';
import type { TableNode } from '../contracts/plan.ts';
import { CHANGES } from '../contracts/stored.ts';
import type { Aggregators } from '../operators/aggregation.ts';
import { checkSyncFunction, notPromise } from '../operators/checks.ts';
import { aggregateTable } from '../operators/tables/aggregate.ts';
import { changes, type Change } from '../operators/tables/changes.ts';
import { joinTables, type TableJoinOptions } from '../operators/tables/join.ts';
import type { Outlet, StepTap, Tap } from './graph.ts';
import type { GroupedTable, Stream, Table } from './types.ts';

/** Streams make tables and tables make streams, so the way back is handed in. */
export type StreamOf = <T>(tap: Tap) => Stream<T>;

export class RowTable<K, V> implements Table<K, V> {
  /** The named table that it is, or is made of. */
  readonly #root: StepTap;
  readonly #outlet: Outlet;
  readonly #streamOf: StreamOf;

  constructor(root: StepTap, streamOf: StreamOf, outlet: Outlet = root.outlet) {
    this.#root = root;
    this.#outlet = outlet;
    this.#streamOf = streamOf;
  }

  /** The step that stores a table, for a lookup. */
  static stepOf(table: unknown): StepTap | undefined {
    if (!(table instanceof RowTable)) return undefined;
    if (table.#outlet === table.#root.outlet) return table.#root;
    refuse(
      'BAD_PLAN',
      `stateQuery needs a table that is stored, and filter and mapValues store nothing. Look up "${table.#root.name}" ` +
        'itself, and apply the function to what that gives.',
    );
  }

  #then<U>(kind: TableNode['kind'], fn: unknown, take: (value: V, key: K) => [] | [unknown]): Table<K, U> {
    const next: Outlet = [];
    this.#root.graph.checkOpen(kind);
    this.#outlet.push({ kind, fn, take, next });
    return new RowTable(this.#root, this.#streamOf, next);
  }

  filter<U extends V>(fn: (value: V, key: K) => unknown): Table<K, U> {
    checkSyncFunction(fn, 'The argument of filter');
    return this.#then('filterValues', fn, (value, key) =>
      notPromise(fn(value, key), 'filter') ? [value] : [],
    );
  }

  mapValues<U>(fn: (value: V, key: K) => U): Table<K, U> {
    checkSyncFunction(fn, 'The argument of mapValues');
    return this.#then('mapValues', fn, (value, key) => [notPromise(fn(value, key), 'mapValues')]);
  }

  groupBy<G extends Key>(fn: (value: V, key: K) => G): GroupedTable<G, V> {
    checkSyncFunction(fn, 'The argument of groupBy');
    const { graph } = this.#root;
    const grouped: GroupedTable<G, V> = {
      aggregate: (name, aggregator) => {
        graph.claim(name, 'aggregate');
        graph.unfinished.delete(grouped);
        const parts = aggregateTable(name, fn, aggregator);
        return new RowTable(graph.addParts(name, 'aggregate', parts, [this.#outlet]), this.#streamOf);
      },
    };
    graph.unfinished.set(
      grouped,
      "A table's groupBy leads nowhere. Follow it with aggregate(name, aggregator).",
    );
    return grouped;
  }

  aggregate<R>(name: string, aggregator: Aggregators<V, R>): Table<null, R> {
    return this.groupBy(() => null).aggregate(name, aggregator);
  }

  join<J>(name: string, other: object, options?: TableJoinOptions): Table<K, J> {
    const { graph } = this.#root;
    graph.claim(name, 'join');
    const tap = other instanceof RowTable ? { ...other.#root, outlet: other.#outlet } : undefined;
    const right = graph.own(tap, other, `The join "${name}"`, 'a table as its other side');
    const parts = joinTables(name, options);
    return new RowTable(graph.addParts(name, 'join', parts, [this.#outlet, right.outlet]), this.#streamOf);
  }

  changes(): Stream<Change<K, V>> {
    const { graph, name } = this.#root;
    graph.checkOpen('changes');
    return this.#streamOf(
      graph.addParts(graph.claimPart(name, CHANGES), 'changes', [changes], [this.#outlet], name),
    );
  }
}

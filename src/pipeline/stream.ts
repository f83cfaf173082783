// The streams behind types.ts. They add to the graph, and forward each keyed step to its operator's file.
import { refuse } from '../base/errors.ts';
import type { Key } from '../base/key.ts';
import { type Time, toEpochMs } from '../base/time.ts';
import { checkSink } from '../connectors/define.ts';
import type { Operator } from '../contracts/operator.ts';
import type { FunctionNode } from '../contracts/plan.ts';
import type { Sink } from '../contracts/sink.ts';
import { type AggregateOptions, type KeyValue, persistentAggregate } from '../operators/aggregate.ts';
import type { Aggregators } from '../operators/aggregation.ts';
import {
  checkCount,
  checkDuration,
  checkFunction,
  checkOptions,
  checkSyncFunction,
} from '../operators/checks.ts';
import { dedupe, type DedupeOptions } from '../operators/dedupe.ts';
import { joinAsOf, type JoinAsOfOptions } from '../operators/join/as-of.ts';
import {
  join,
  type Joined,
  type JoinOptions,
  type JoinResult,
  type JoinType,
} from '../operators/join/join.ts';
import type { Within } from '../operators/join/reach.ts';
import { type BoltOptions, type KeyedBolt, statefulBolt } from '../operators/stateful-bolt.ts';
import type { Emitting, Site } from '../operators/step.ts';
import { table, type TableOptions } from '../operators/tables/table.ts';
import { windowTable } from '../operators/tables/windows.ts';
import { type CountWindow, specOf, type TimeWindow } from '../operators/window-kinds.ts';
import { windowAggregate } from '../operators/window.ts';
import { type KeyedTap, mergedTiming, type Outlet, type StepTap, type Tap, type Vertex } from './graph.ts';
import { RowTable, type StreamOf } from './table.ts';
import type { Grouped, State, Stream, Table, TimedStream, Windowed } from './types.ts';

const streamOf: StreamOf = (tap) => new RowStream(tap);

class AggregateState<K, V> extends RowTable<K, V> implements State<K, V> {
  readonly #tap: StepTap;

  constructor(tap: StepTap) {
    super(tap, streamOf);
    this.#tap = tap;
  }

  newValues(): Stream<KeyValue<K, V>> {
    return new RowStream(this.#tap);
  }
}

class GroupedStream<K, T> implements Grouped<K, T> {
  readonly #tap: KeyedTap;

  constructor(tap: KeyedTap) {
    this.#tap = tap;
    tap.graph.unfinished.set(
      this,
      'A groupBy leads nowhere. Follow it with persistentAggregate, table, window, statefulBolt, join, joinAsOf or dedupe.',
    );
  }

  /** The one way in for a keyed operator. `others` are its further inputs, such as a join's right side. */
  #add(method: string, name: string, make: (site: Site) => Operator, others: object[] = []): StepTap {
    const { graph, timing } = this.#tap;
    graph.claim(name, method);
    const taps = others.map((other) => {
      const tap = other instanceof GroupedStream ? other.#tap : undefined;
      const what = `The ${method} "${name}"`;
      if (other instanceof RowTable)
        refuse('BAD_PLAN', `${what} joins streams, but got a table. Look its rows up with stateQuery.`);
      return graph.own(tap, other, what, 'the result of a groupBy as its other side');
    });
    for (const grouped of [this, ...others]) graph.unfinished.delete(grouped);
    const operator = make({ name, timing, others: taps.map((tap) => tap.timing) });
    return graph.addStep(name, operator, [this.#tap, ...taps]);
  }

  #step<U>(method: string, name: string, make: (site: Site) => Emitting<U>, others?: object[]): Stream<U> {
    return new RowStream(this.#add(method, name, make, others));
  }

  persistentAggregate<R>(
    name: string,
    aggregator: Aggregators<T, R>,
    options?: AggregateOptions,
  ): State<K, R> {
    const tap = this.#add('persistentAggregate', name, (at) => persistentAggregate(at, aggregator, options));
    return new AggregateState(tap);
  }

  table<V>(name: string, options?: TableOptions<T, V>): Table<K, NonNullable<V>> {
    return new RowTable(
      this.#add('table', name, (at) => table(at, options)),
      streamOf,
    );
  }

  window<W extends TimeWindow<K> | CountWindow>(kind: W): Windowed<K, T, W['~window']> {
    const spec = specOf(kind);
    const { graph, timing } = this.#tap;
    const { unfinished } = graph;
    const windowed: Windowed<K, T, W['~window']> = {
      aggregate: (name, aggregator) => {
        unfinished.delete(windowed);
        return this.#step('aggregate', name, (at) => windowAggregate(at, spec, aggregator));
      },
      table: (name, aggregator, options) => {
        unfinished.delete(windowed);
        graph.claim(name, 'table');
        const { windows, table: operator } = windowTable(
          { name, timing, others: [] },
          spec,
          aggregator,
          options,
        );
        const { outlet } = graph.addStep(graph.claimPart(name, 'windows'), windows, [this.#tap], {
          partOf: name,
        });
        return new RowTable(
          graph.addParts(name, 'table', [{ operator, inputs: [{ table: 0 }] }], [outlet]),
          streamOf,
        );
      },
    };
    unfinished.delete(this);
    unfinished.set(
      windowed,
      `The window ${spec.label} leads nowhere. Follow it with aggregate(name, aggregator), or table.`,
    );
    return windowed;
  }

  statefulBolt<V, Out>(
    name: string,
    factory: () => KeyedBolt<T, V, Out, K>,
    options?: BoltOptions<V>,
  ): Stream<Out> {
    return this.#step('statefulBolt', name, (at) => statefulBolt(at, factory, options));
  }

  join<R, Type extends JoinType, W extends Within>(
    name: string,
    right: Grouped<K, R>,
    options: JoinOptions<Type, W>,
  ): Stream<JoinResult<K, T, R, Type, W>> {
    return this.#step('join', name, (at) => join(at, options), [right]);
  }

  joinAsOf<R>(name: string, right: Grouped<K, R>, options?: JoinAsOfOptions): Stream<Joined<K, T, R | null>> {
    return this.#step('joinAsOf', name, (at) => joinAsOf(at, options), [right]);
  }

  dedupe(name: string, options: DedupeOptions): Stream<T> {
    return this.#step('dedupe', name, (at) => dedupe(at, options));
  }
}

export class RowStream<T> implements TimedStream<T> {
  readonly #tap: Tap;
  readonly #late: Outlet | undefined;

  constructor(tap: Tap, late?: Outlet) {
    this.#tap = tap;
    this.#late = late;
  }

  #then<U>(vertex: Extract<Vertex, { next: Outlet }>, timing = this.#tap.timing): TimedStream<U> {
    const { graph, outlet } = this.#tap;
    graph.checkOpen(vertex.kind);
    outlet.push(vertex);
    return new RowStream({ graph, outlet: vertex.next, timing }, 'late' in vertex ? vertex.late : undefined);
  }

  #apply<U>(kind: FunctionNode['kind'], fn: (row: T) => unknown): Stream<U> {
    checkSyncFunction(fn, `The argument of ${kind}`);
    return this.#then({ kind, fn, next: [] });
  }

  map<U>(fn: (row: T) => U): Stream<U> {
    return this.#apply('map', fn);
  }

  filter<U extends T>(fn: (row: T) => unknown): Stream<U> {
    return this.#apply('filter', fn);
  }

  flatMap<U>(fn: (row: T) => Iterable<U>): Stream<U> {
    return this.#apply('flatMap', fn);
  }

  peek(fn: (row: T) => unknown): Stream<T> {
    return this.#apply('peek', fn);
  }

  mapAsync<U>(fn: (row: T) => PromiseLike<U> | U, options: Parameters<Stream<T>['mapAsync']>[1]): Stream<U> {
    checkFunction(fn, 'The first argument of mapAsync');
    checkOptions(options, ['concurrency', 'retries'], 'mapAsync');
    const concurrency = checkCount(options.concurrency, 'The concurrency of mapAsync');
    const retries = checkCount(options.retries ?? 0, 'The retries of mapAsync', 0);
    return this.#then({ kind: 'mapAsync', fn, concurrency, retries, next: [] });
  }

  merge<U extends unknown[]>(...streams: { [I in keyof U]: Stream<U[I]> }): Stream<T | U[number]> {
    const others = streams.map((stream) => {
      const tap = stream instanceof RowStream ? stream.#tap : undefined;
      return this.#tap.graph.own(tap, stream, 'merge', 'streams, as in a.merge(b, c)');
    });
    const vertex = { kind: 'merge' as const, next: [] };
    const merged = this.#then<T | U[number]>(vertex, mergedTiming([this.#tap, ...others]));
    for (const { outlet } of others) outlet.push(vertex);
    return merged;
  }

  groupBy<K extends Key>(fn: (row: T) => K): GroupedStream<K, T> {
    checkSyncFunction(fn, 'The argument of groupBy');
    return new GroupedStream({ ...this.#tap, key: fn });
  }

  eventTime(fn: (row: T) => Time, options: Parameters<Stream<T>['eventTime']>[1]): TimedStream<T> {
    checkSyncFunction(fn, 'The first argument of eventTime');
    checkOptions(options, ['lag', 'idleAfter', 'advanceAfter', 'maxAhead'], 'eventTime');
    const { lag, idleAfter, advanceAfter, maxAhead = '1d' } = options;
    if (lag === undefined)
      refuse('BAD_PLAN', `eventTime needs a lag: how far out of order rows may be, such as '10s', or 0.`);
    const settings = {
      lagMs: checkDuration(lag, 'The lag of eventTime'),
      idleAfterMs:
        idleAfter === undefined ? undefined : checkDuration(idleAfter, 'The idleAfter of eventTime'),
      advanceAfterMs:
        advanceAfter === undefined ? undefined : checkDuration(advanceAfter, 'The advanceAfter of eventTime'),
      maxAheadMs: checkDuration(maxAhead, 'The maxAhead of eventTime'),
    };
    return this.#then({ kind: 'eventTime', fn, toMs: toEpochMs, ...settings, next: [], late: [] }, 'event');
  }

  late(): Stream<T> {
    if (!this.#late)
      refuse('BAD_PLAN', 'late() must be called on the result of eventTime itself. Keep that in a variable.');
    return new RowStream({ graph: this.#tap.graph, outlet: this.#late, timing: 'none' });
  }

  processingTime(): Stream<T> {
    return this.#then({ kind: 'processingTime', next: [] }, 'processing');
  }

  stateQuery<K, V>(state: Table<K, V>, key: (row: T) => K): Stream<{ row: T; value: V | undefined }> {
    const { graph } = this.#tap;
    graph.checkOpen('stateQuery');
    checkSyncFunction(key, 'The second argument of stateQuery');
    const wanted = 'the result of persistentAggregate, or another table';
    const { name, operator } = graph.own(RowTable.stepOf(state), state, 'stateQuery', wanted);
    return new RowStream(graph.addStep(name, operator.lookup!, [{ ...this.#tap, key }], { query: true }));
  }

  sink(name: string, sink: Sink<T>): void {
    const { graph, outlet } = this.#tap;
    graph.claim(name, 'sink');
    checkSink(sink, `The sink "${name}"`);
    graph.sinks.push({ name, sink });
    outlet.push({ kind: 'sink', name });
  }

  persistentAggregate<R>(
    name: string,
    aggregator: Aggregators<T, R>,
    options?: AggregateOptions,
  ): State<null, R> {
    return this.groupBy(() => null).persistentAggregate(name, aggregator, options);
  }

  window<W extends TimeWindow<null> | CountWindow>(kind: W): Windowed<null, T, W['~window']> {
    return this.groupBy(() => null).window(kind);
  }
}

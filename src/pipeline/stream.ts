// The streams behind types.ts. Each call checks its arguments and adds to the graph.
import type { Duration } from '../base/duration.ts';
import { preview, refuse } from '../base/errors.ts';
import { toEpochMs } from '../base/time.ts';
import { checkSink } from '../connectors/define.ts';
import type { Operator, Ttl } from '../contracts/operator.ts';
import type { FunctionNode } from '../contracts/plan.ts';
import type { Sink } from '../contracts/sink.ts';
import { aggregateOperator, stateQueryOperator } from '../operators/aggregate.ts';
import { aggregationOf } from '../operators/aggregation.ts';
import {
  checkChoice,
  checkCount,
  checkDuration,
  checkFunction,
  checkOptions,
  checkSyncFunction,
} from '../operators/checks.ts';
import { countWindowOperator } from '../operators/count-window.ts';
import { dedupeOperator } from '../operators/dedupe.ts';
import { fixedWindowOperator } from '../operators/fixed-window.ts';
import { joinOperator, type JoinType } from '../operators/join.ts';
import { sessionOperator } from '../operators/session-window.ts';
import { type BoltSettings, statefulBoltOperator } from '../operators/stateful-bolt.ts';
import { specOf } from '../operators/window-kinds.ts';
import type { Graph, Outlet, Timing, Vertex } from './graph.ts';

type Fn = (row: unknown) => unknown;

/** A stream's place in the graph. */
interface Place {
  readonly graph: Graph;
  readonly outlet: Outlet;
  readonly timing: Timing;
}

function mergeTiming(a: Timing, b: Timing): Timing {
  if (a === b) return a;
  return hasTime(a) && hasTime(b) ? 'event' : 'some';
}

function hasTime(timing: Timing): boolean {
  return timing === 'event' || timing === 'processing';
}

function requireTime(timing: Timing, what: string): void {
  if (hasTime(timing)) return;
  refuse(
    'BAD_PLAN',
    timing === 'some'
      ? `${what} needs a time for every row, but is fed by a merge of streams with and without one. ` +
          `Give each of them eventTime(fn, { lag }) or processingTime().`
      : `${what} needs rows with a time. Put eventTime(fn, { lag }) or processingTime() before groupBy.`,
  );
}

function ttlOf(ttl: Duration, timing: Timing, name: string): Ttl {
  const ms = checkDuration(ttl, `The ttl of "${name}"`, 1);
  if (timing === 'some') requireTime(timing, `The ttl of "${name}"`);
  return { ms, clock: timing === 'event' ? 'event' : 'wall' };
}

function checkSameGraph(
  own: Graph,
  other: Graph | undefined,
  value: unknown,
  what: string,
  wanted: string,
): void {
  if (!other) refuse('BAD_PLAN', `${what} takes ${wanted}, but got ${preview(value, 80)}.`);
  if (other !== own)
    refuse('BAD_PLAN', `${what} got part of another pipeline. Make both inside the same function.`);
}

/** Adds a keyed step that the inputs feed, one port each. */
function addStep(name: string, operator: Operator, inputs: [Place, Fn][], query = false): Place {
  const { graph } = inputs[0]![0];
  const next: Outlet = [];
  const step = graph.steps.push({ name, query, operator, next }) - 1;
  inputs.forEach(([{ outlet }, key], port) => outlet.push({ kind: 'shuffle', key, step, port }));
  return { graph, outlet: next, timing: inputs.map(([{ timing }]) => timing).reduce(mergeTiming) };
}

/** The result of `persistentAggregate`. */
class AggregateState {
  readonly #place: Place;
  readonly #name: string;
  readonly #reader: Operator;

  constructor(place: Place, name: string, reader: Operator) {
    this.#place = place;
    this.#name = name;
    this.#reader = reader;
  }

  static query(state: unknown, from: Place, key: Fn): Place {
    const graph = state instanceof AggregateState ? state.#place.graph : undefined;
    checkSameGraph(from.graph, graph, state, 'stateQuery', 'the result of persistentAggregate');
    const known = state as AggregateState;
    return addStep(known.#name, known.#reader, [[from, key]], true);
  }

  newValues(): RowStream {
    return new RowStream(this.#place);
  }
}

interface WindowedStream {
  aggregate(name: string, aggregator: unknown): RowStream;
}

class GroupedStream {
  readonly #place: Place;
  readonly #key: Fn;

  constructor(place: Place, key: Fn) {
    this.#place = place;
    this.#key = key;
    place.graph.unfinished.set(
      this,
      'A groupBy leads nowhere. Follow it with persistentAggregate, window, statefulBolt, join or dedupe.',
    );
  }

  #claim(name: string, what: string): void {
    this.#place.graph.claim(name, what);
    this.#place.graph.unfinished.delete(this);
  }

  #add(name: string, operator: Operator): Place {
    return addStep(name, operator, [[this.#place, this.#key]]);
  }

  persistentAggregate(name: string, aggregator: unknown, options: { ttl?: Duration } = {}): object {
    this.#claim(name, 'persistentAggregate');
    checkOptions(options, ['ttl'], `persistentAggregate "${name}"`);
    const aggregation = aggregationOf(aggregator, name);
    const ttl = options.ttl === undefined ? undefined : ttlOf(options.ttl, this.#place.timing, name);
    const place = this.#add(name, aggregateOperator(aggregation, ttl));
    return new AggregateState(place, name, stateQueryOperator(aggregation, ttl));
  }

  window(kind: unknown): WindowedStream {
    const spec = specOf(kind);
    const { graph, timing } = this.#place;
    const windowed: WindowedStream = {
      aggregate: (name, aggregator) => {
        this.#claim(name, 'aggregate');
        graph.unfinished.delete(windowed);
        const aggregation = aggregationOf(aggregator, name);
        if (spec.type === 'count')
          return new RowStream(this.#add(name, countWindowOperator(spec, aggregation)));
        requireTime(timing, `The window "${name}", ${spec.label},`);
        const operator =
          spec.type === 'session'
            ? sessionOperator(spec, aggregation)
            : fixedWindowOperator(spec, aggregation);
        return new RowStream(this.#add(name, operator));
      },
    };
    graph.unfinished.delete(this);
    graph.unfinished.set(
      windowed,
      `The window ${spec.label} leads nowhere. Follow it with aggregate(name, aggregator).`,
    );
    return windowed;
  }

  statefulBolt(
    name: string,
    factory: BoltSettings['factory'],
    options: { order?: string; ttl?: Duration } = {},
  ): RowStream {
    this.#claim(name, 'statefulBolt');
    checkSyncFunction(factory, `The factory of "${name}", as in () => ({ execute(row, call) { ... } }),`);
    checkOptions(options, ['order', 'ttl'], `statefulBolt "${name}"`);
    const { timing } = this.#place;
    const ttl = options.ttl === undefined ? undefined : ttlOf(options.ttl, timing, name);
    const order = options.order ?? (ttl?.clock === 'event' ? 'eventTime' : 'arrival');
    const ordered = checkChoice(order, ['arrival', 'eventTime'], `The order of "${name}"`) === 'eventTime';
    if (ordered) requireTime(timing, `"${name}", with order: 'eventTime',`);
    const operator = statefulBoltOperator({ name, factory, ordered, hasTime: hasTime(timing), ttl });
    return new RowStream(this.#add(name, operator));
  }

  join(name: string, other: unknown, options: { within: Duration; type?: JoinType }): RowStream {
    this.#claim(name, 'join');
    const what = `The join "${name}"`;
    const { graph } = this.#place;
    const otherGraph = other instanceof GroupedStream ? other.#place.graph : undefined;
    checkSameGraph(graph, otherGraph, other, what, 'the result of a groupBy as its other side');
    const right = other as GroupedStream;
    graph.unfinished.delete(right);
    checkOptions(options, ['within', 'type'], what);
    const type = checkChoice(options.type ?? 'inner', ['inner', 'left', 'outer'], `The type of "${name}"`);
    const withinMs = checkDuration(options.within, `The within of "${name}"`);
    requireTime(this.#place.timing, `The left side of the join "${name}"`);
    requireTime(right.#place.timing, `The right side of the join "${name}"`);
    const sides = [this, right].map((side): [Place, Fn] => [side.#place, side.#key]);
    return new RowStream(addStep(name, joinOperator(type, withinMs), sides));
  }

  dedupe(name: string, options: { ttl: Duration }): RowStream {
    this.#claim(name, 'dedupe');
    checkOptions(options, ['ttl'], `dedupe "${name}"`);
    return new RowStream(this.#add(name, dedupeOperator(ttlOf(options.ttl, this.#place.timing, name))));
  }
}

export class RowStream {
  readonly #place: Place;
  readonly #late: Outlet | undefined;

  constructor(place: Place, late?: Outlet) {
    this.#place = place;
    this.#late = late;
  }

  #then(vertex: Extract<Vertex, { next: Outlet }>, timing = this.#place.timing): RowStream {
    const { graph, outlet } = this.#place;
    graph.checkOpen(vertex.kind);
    outlet.push(vertex);
    return new RowStream({ graph, outlet: vertex.next, timing }, 'late' in vertex ? vertex.late : undefined);
  }

  #apply(kind: FunctionNode['kind'], fn: Fn): RowStream {
    checkSyncFunction(fn, `The argument of ${kind}`);
    return this.#then({ kind, fn, next: [] });
  }

  map(fn: Fn): RowStream {
    return this.#apply('map', fn);
  }

  filter(fn: Fn): RowStream {
    return this.#apply('filter', fn);
  }

  flatMap(fn: Fn): RowStream {
    return this.#apply('flatMap', fn);
  }

  peek(fn: Fn): RowStream {
    return this.#apply('peek', fn);
  }

  mapAsync(fn: Fn, options: { concurrency: number; retries?: number }): RowStream {
    checkFunction(fn, 'The first argument of mapAsync');
    checkOptions(options, ['concurrency', 'retries'], 'mapAsync');
    const concurrency = checkCount(options.concurrency, 'The concurrency of mapAsync');
    const retries = checkCount(options.retries ?? 0, 'The retries of mapAsync', 0);
    return this.#then({ kind: 'mapAsync', fn, concurrency, retries, next: [] });
  }

  merge(...streams: unknown[]): RowStream {
    const others = streams.map((stream) => {
      const place = stream instanceof RowStream ? stream.#place : undefined;
      checkSameGraph(this.#place.graph, place?.graph, stream, 'merge', 'streams, as in a.merge(b, c)');
      return place!;
    });
    const vertex = { kind: 'merge' as const, next: [] };
    const merged = this.#then(
      vertex,
      others.map(({ timing }) => timing).reduce(mergeTiming, this.#place.timing),
    );
    for (const { outlet } of others) outlet.push(vertex);
    return merged;
  }

  groupBy(fn: Fn): GroupedStream {
    checkSyncFunction(fn, 'The argument of groupBy');
    return new GroupedStream(this.#place, fn);
  }

  eventTime(fn: Fn, options: { lag: Duration; idleAfter?: Duration; maxAhead?: Duration }): RowStream {
    checkSyncFunction(fn, 'The first argument of eventTime');
    checkOptions(options, ['lag', 'idleAfter', 'maxAhead'], 'eventTime');
    const { lag, idleAfter, maxAhead = '1d' } = options;
    if (lag === undefined)
      refuse('BAD_PLAN', `eventTime needs a lag: how far out of order rows may be, such as '10s', or 0.`);
    const settings = {
      lagMs: checkDuration(lag, 'The lag of eventTime'),
      idleAfterMs:
        idleAfter === undefined ? undefined : checkDuration(idleAfter, 'The idleAfter of eventTime'),
      maxAheadMs: checkDuration(maxAhead, 'The maxAhead of eventTime'),
    };
    return this.#then({ kind: 'eventTime', fn, toMs: toEpochMs, ...settings, next: [], late: [] }, 'event');
  }

  late(): RowStream {
    if (!this.#late)
      refuse('BAD_PLAN', 'late() must be called on the result of eventTime itself. Keep that in a variable.');
    return new RowStream({ graph: this.#place.graph, outlet: this.#late, timing: 'none' });
  }

  processingTime(): RowStream {
    return this.#then({ kind: 'processingTime', next: [] }, 'processing');
  }

  stateQuery(state: unknown, key: Fn): RowStream {
    this.#place.graph.checkOpen('stateQuery');
    checkSyncFunction(key, 'The second argument of stateQuery');
    return new RowStream(AggregateState.query(state, this.#place, key));
  }

  sink(name: string, sink: Sink<unknown>): void {
    const { graph, outlet } = this.#place;
    graph.claim(name, 'sink');
    checkSink(sink, `The sink "${name}"`);
    graph.sinks.push({ name, sink });
    outlet.push({ kind: 'sink', name });
  }

  persistentAggregate(name: string, aggregator: unknown, options?: { ttl?: Duration }): object {
    return this.groupBy(() => null).persistentAggregate(name, aggregator, options);
  }

  window(kind: unknown): WindowedStream {
    return this.groupBy(() => null).window(kind);
  }
}

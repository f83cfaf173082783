// The typed surface of a pipeline. Each call returns a new stream, and a stream may feed any number of them.
// Options are spelled out, since a user's own .d.ts cannot name a type that the package does not export.
import type { Duration } from '../base/duration.ts';
import type { Key } from '../base/key.ts';
import type { Time } from '../base/time.ts';
import type { Sink } from '../contracts/sink.ts';
import type { Source } from '../contracts/source.ts';
import type { KeyValue } from '../operators/aggregate.ts';
import type { Aggregators } from '../operators/aggregation.ts';
import type { Joined, JoinResult, JoinType } from '../operators/join/join.ts';
import type { Within } from '../operators/join/reach.ts';
import type { KeyedBolt } from '../operators/stateful-bolt.ts';
import type { Change } from '../operators/tables/changes.ts';
import type { LiveWindow } from '../operators/tables/windows.ts';
import type { CountWindow, TimeWindow } from '../operators/window-kinds.ts';
import type { WindowRow } from '../operators/window.ts';

/** Made by `pipeline(name, build)`. Export it as a module's default, or hand it to `start`. */
export interface Pipeline {
  readonly name: string;
  /** Only so that no other object with a name passes for one. */
  readonly '~pipeline': true;
}

export interface PipelineBuilder {
  /** A `bootstrap` source is read to its end before the others start, to fill a table that they look up. */
  source<T>(name: string, source: Source<T>, options?: { bootstrap?: boolean }): Stream<T>;
  /** The value of `--arg NAME=VALUE`. With no `fallback`, the run is refused when it is missing. */
  arg(name: string, fallback?: string): string;
  /** Shows a number on the dashboard and in `/metrics`. `read` is called on each thread, and the results are added. */
  metric(name: string, read: () => number): void;
}

/** `Sink.write` is a method, so TypeScript would let a sink pass that needs more than the rows have. */
interface Takes<T> {
  write: (rows: T[], ...rest: never[]) => unknown;
}

/** What can be done with rows by key. An ungrouped stream has the one key `null`. */
export interface Aggregatable<K, T> {
  /**
   * Keeps one result for each key, for `leister query`, `job.get` and `stateQuery`. With `ttl`, a key starts from
   * empty when a row comes `ttl` or more after its last one. That is judged in event time if the stream has it,
   * and rows then count only once the watermark is past them; otherwise by the clock.
   */
  persistentAggregate<R>(
    name: string,
    aggregator: Aggregators<T, R>,
    options?: { ttl?: Duration },
  ): State<K, R>;
  /** Needs `eventTime` or `processingTime`. A window fires once, when the watermark reaches its end. */
  window(kind: TimeWindow<K>): Windowed<K, T, 'time'>;
  window(kind: CountWindow): Windowed<K, T, 'count'>;
}

export interface Stream<T> extends Aggregatable<null, T> {
  map<U>(fn: (row: T) => U): Stream<U>;
  filter<U extends T>(fn: (row: T) => row is U): Stream<U>;
  filter(fn: (row: T) => unknown): Stream<T>;
  /** `fn` returns an array or other iterable, but not a string. */
  flatMap<U>(fn: (row: T) => Iterable<U> & object): Stream<U>;
  /** For logging. A replayed batch calls it again, so effects that must happen once belong in a sink. */
  peek(fn: (row: T) => unknown): Stream<T>;
  /**
   * Runs up to `concurrency` calls at a time in each task, and keeps the order of rows. A call that rejects is
   * tried `retries` more times (default 0). A replayed batch calls it again.
   */
  mapAsync<U>(
    fn: (row: T) => PromiseLike<U> | U,
    options: { concurrency: number; retries?: number },
  ): Stream<U>;
  /** The rows of all the streams. The result has a time only if each of them has. */
  merge<U extends unknown[]>(...streams: { [I in keyof U]: Stream<U[I]> }): Stream<T | U[number]>;
  groupBy<K extends Key>(fn: (row: T) => K): Grouped<K, T>;
  /**
   * Gives each row its time, before any `groupBy`. A partition's watermark is its highest time so far minus `lag`,
   * and a row below it is late. A partition with nothing to read holds the others back until `idleAfter`. Once none
   * has had anything for `advanceAfter`, a run that follows its input moves the watermark on at the clock's pace. A row
   * more than `maxAhead` (default `'1d'`) past the clock is a dead letter.
   */
  eventTime(
    fn: (row: T) => Time,
    options: { lag: Duration; idleAfter?: Duration; advanceAfter?: Duration; maxAhead?: Duration },
  ): TimedStream<T>;
  /** Gives each row the time of the clock. Results then differ from run to run. */
  processingTime(): Stream<T>;
  /** Looks up each row's key in a named table, after its own batch's updates. `value` is `undefined` for a key that has none. */
  stateQuery<K, V>(state: Table<K, V>, key: (row: T) => NoInfer<K>): Stream<{ row: T; value: V | undefined }>;
  /** Delivers rows after they are committed. */
  sink(name: string, sink: Sink<T> & Takes<T>): void;
}

export interface TimedStream<T> extends Stream<T> {
  /** The late rows, without a time. If nothing follows it, they become dead letters. */
  late(): Stream<T>;
}

export interface Grouped<K, T> extends Aggregatable<K, T> {
  /**
   * Keeps each key's latest `value(row)`, by default the row. `null` deletes the key. With `version` the highest wins
   * whatever the order, deletions too; without, the last to arrive.
   */
  table<V = T>(
    name: string,
    options?: {
      value?: (row: T) => V;
      version?: (row: T) => number | bigint | Date | readonly (number | bigint | string | Date)[];
    },
  ): Table<K, NonNullable<V>>;
  /**
   * Your own logic over one value and timers for each key. `factory` runs once in each task. Under the order
   * `'eventTime'` a row waits until the watermark is past it, and results do not depend on batch cuts. The default
   * is `'arrival'`, unless there is a `ttl` in event time. With `ttl`, a value is gone `ttl` after it was last set.
   */
  statefulBolt<Value = unknown, Out = unknown>(
    name: string,
    factory: () => KeyedBolt<T, Value, Out, K>,
    options?: {
      order?: 'arrival' | 'eventTime';
      ttl?: Duration;
      /** Of the stored values, by default 1. Raise it when their form changes. */
      version?: number;
      /** Gives a value of an earlier version its present form. Every stored one goes through it before a row is read. */
      migrate?(value: unknown, fromVersion: number): Value;
    },
  ): Stream<Out>;
  /**
   * Pairs rows of one key whose times differ by at most `within`. That may also be `{ before, after }`, a tumbling
   * window that both must be in, or `Infinity`, which needs no times. `'left'` also emits this side's rows that found
   * no partner, and `'outer'` both sides', once the watermark shows that none can come.
   */
  join<R, Type extends JoinType = 'inner', W extends Within = Duration>(
    name: string,
    right: Grouped<K, R>,
    options: { within: W; type?: Type },
  ): Stream<JoinResult<K, T, R, Type, W>>;
  /**
   * Gives each row of this side the latest right row of its key at or before its time, or `null`, once both sides'
   * watermarks are past it. `within` is the greatest age of that right row.
   */
  joinAsOf<R>(
    name: string,
    right: Grouped<K, R>,
    options?: { within?: Duration },
  ): Stream<Joined<K, T, R | null>>;
  /**
   * Passes a key's first row, and drops those less than `ttl` after it. With event time, first means earliest, and
   * a row is passed on once the watermark is past it; otherwise `ttl` follows the clock.
   */
  dedupe(name: string, options: { ttl: Duration }): Stream<T>;
}

export interface Windowed<K, T, Kind extends 'time' | 'count'> {
  /** Aggregates as rows arrive, emits each window when it fires, and then frees it. */
  aggregate<R>(name: string, aggregator: Aggregators<T, R>): Stream<WindowRow<K, R, Kind>>;
  /**
   * The windows so far, brought up to date at every commit, under the group's key and their start. A final window is
   * forgotten once the watermark reaches `end + keep`; by default it stays.
   */
  table<R>(
    name: Kind extends 'time' ? string : never,
    aggregator: Aggregators<T, R>,
    options?: { keep?: Duration },
  ): Table<readonly [...(K extends readonly unknown[] ? K : [K]), number], LiveWindow<R>>;
}

/** One value for each key, which may change or go. At every commit it equals its query over the rows committed. */
export interface Table<K, V> extends GroupedTable<null, V> {
  filter<U extends V>(fn: (value: V, key: K) => value is U): Table<K, U>;
  filter(fn: (value: V, key: K) => unknown): Table<K, V>;
  mapValues<U>(fn: (value: V, key: K) => U): Table<K, U>;
  groupBy<G extends Key>(fn: (value: V, key: K) => G): GroupedTable<G, V>;
  /** Many to one: `on` gives the other table's key, and `null` matches nothing. The result has this table's keys. */
  join<RightKey, R, Type extends 'inner' | 'left' = 'inner'>(
    name: string,
    other: Table<RightKey, R>,
    options: { on: (value: V, key: K) => NoInfer<RightKey> | null; type?: Type },
  ): Table<K, { left: V; right: Type extends 'inner' ? R : R | null }>;
  /** Pairs the values of each key. `'left'` also keeps this side's that have no partner, and `'outer'` both sides'. */
  join<R, Type extends JoinType = 'inner'>(
    name: string,
    other: Table<K, R>,
    options?: { type?: Type },
  ): Table<K, { left: 'outer' extends Type ? V | null : V; right: Type extends 'inner' ? R : R | null }>;
  /** One net change for each key and commit. The rows have no time. */
  changes(): Stream<Change<K, V>>;
}

export interface GroupedTable<K, V> {
  /** Keeps one result for each group, of the values that are now in it. A group goes with its last row. */
  aggregate<R>(name: string, aggregator: Aggregators<V, R>): Table<K, R>;
}

/** The result of `persistentAggregate`. */
export interface State<K, V> extends Table<K, V> {
  /** The new value of each key that a batch touched; with a `ttl` in event time, after each row. */
  newValues(): Stream<KeyValue<K, V>>;
}

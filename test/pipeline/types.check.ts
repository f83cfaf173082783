// Compiled by types.test.ts, never run.
import {
  type Change,
  type LiveWindow,
  combiner,
  count,
  countDistinct,
  defineSink,
  defineSource,
  last,
  max,
  mean,
  min,
  pipeline,
  pushSource,
  reducer,
  session,
  sliding,
  slidingCount,
  type State,
  type Stream,
  sum,
  topK,
  approxDistinct,
  maxBy,
  maxDecimal,
  minBy,
  minDecimal,
  quantile,
  stddev,
  sumDecimal,
  tumbling,
  tumblingCount,
} from '../../src/pipeline/index.ts';

export type Same<A, B> = (<X>() => X extends A ? 1 : 2) extends <X>() => X extends B ? 1 : 2 ? true : false;
export type Flat<T> = T extends object ? { [F in keyof T]: Flat<T[F]> } : T;

/** `rows<T>()(stream)` compiles only if the stream's rows are exactly `T`; `any` does not pass. */
declare function rows<Wanted>(): <T>(
  stream: Stream<T>,
  ...mismatch: Same<Flat<T>, Flat<Wanted>> extends true ? [] : [never]
) => void;

interface Trip {
  at: number;
  fare: number;
  cents: bigint;
  zone: string | null;
}
interface Tip {
  zone: string;
  tip: number;
}

pipeline('types', (p) => {
  const trips = p.source('trips', pushSource<Trip>());
  const tips = p.source('tips', pushSource<Tip>()).processingTime();
  const timed = trips.eventTime((trip) => trip.at, { lag: p.arg('lag', '1m') });
  const byZone = timed.groupBy((trip) => trip.zone ?? 'unknown');
  const tipsByZone = tips.groupBy((tip) => tip.zone);

  // @ts-expect-error the check itself can fail
  rows<string>()(trips);
  // @ts-expect-error and is not fooled by any
  rows<string>()(trips.map((): any => 1));

  rows<Trip>()(timed.late().peek(console.log));
  rows<string>()(trips.map((trip) => trip.zone).filter((zone) => zone !== null));
  rows<string>()(tips.flatMap((tip) => tip.zone.match(/\p{L}+/gu) ?? []));
  rows<number>()(trips.mapAsync(async (trip) => trip.fare, { concurrency: 2 }));
  rows<Trip | Tip | number>()(
    trips.merge(
      tips,
      tips.map((tip) => tip.tip),
    ),
  );
  rows<Trip>()(byZone.dedupe('d', { ttl: '1h' }));

  const orders = defineSource({
    partitions: () => ['orders'],
    async read(_, position: number | undefined) {
      return { rows: [{ id: 1 }], position: (position ?? 0) + 1 };
    },
  });
  rows<{ id: number }>()(p.source('orders', orders));

  const fares = byZone.persistentAggregate(
    'f',
    sum((trip) => trip.fare),
  );
  rows<{ key: string; value: number }>()(fares.newValues());
  rows<{ key: null; value: number }>()(trips.persistentAggregate('n', count()).newValues());
  rows<{ key: string; value: Trip }>()(byZone.persistentAggregate('l', last()).newValues());
  rows<{ key: string; value: bigint }>()(
    byZone
      .persistentAggregate(
        'b',
        sum((trip) => trip.cents),
      )
      .newValues(),
  );
  rows<{ row: Tip; value: number | undefined }>()(tips.stateQuery(fares, (tip) => tip.zone));

  const hourly = byZone.window(tumbling('1h')).aggregate('h', {
    trips: count(),
    fares: sum((trip) => trip.fare),
    cents: sum((trip) => trip.cents),
    least: min((trip) => trip.fare),
    most: max((trip) => trip.cents),
    mean: mean((trip) => trip.fare),
    zones: countDistinct((trip) => trip.zone),
    last: last(),
    top: topK(3, (trip) => trip.fare),
    total: sumDecimal((trip) => trip.fare),
    cheapest: minDecimal((trip) => trip.fare.toFixed(2)),
    dearest: maxDecimal((trip) => trip.cents),
    first: minBy((trip) => trip.at),
    best: maxBy((trip) => [trip.fare, trip.cents, trip.zone ?? '']),
    p99: quantile((trip) => trip.fare, 0.99),
    spread: stddev((trip) => trip.cents),
    places: approxDistinct((trip) => trip.zone),
    any: combiner({ zero: false, init: (trip) => trip.fare > 0, combine: (a, b) => a || b }),
    times: reducer({ init: () => [] as number[], reduce: (times, trip) => [...times, trip.at] }),
    text: reducer({ init: '', reduce: (text, trip) => text + trip.zone }),
  });
  rows<{
    key: string;
    start: number;
    end: number;
    value: {
      trips: number;
      fares: number;
      cents: bigint;
      least: number | null;
      most: bigint | null;
      mean: number | null;
      zones: number;
      last: Trip;
      top: Trip[];
      total: string;
      cheapest: string | null;
      dearest: string | null;
      first: Trip | null;
      best: Trip | null;
      p99: number | null;
      spread: number | null;
      places: number;
      any: boolean;
      times: number[];
      text: string;
    };
  }>()(hourly);
  // @ts-expect-error A bare string is no score.
  maxBy((trip: Trip) => trip.zone);
  rows<{ key: null; start: number; end: number; value: number }>()(
    hourly.window(sliding('1d', '1h')).aggregate(
      's',
      sum((hour) => hour.value.fares),
    ),
  );
  rows<{ key: string; start: number; end: number; value: number }>()(
    byZone
      .window(session('5m'))
      .aggregate('c', combiner({ zero: () => 0, init: (trip) => trip.fare, combine: (a, b) => a + b })),
  );
  rows<{ key: string; value: number }>()(byZone.window(tumblingCount(2)).aggregate('t', count()));
  rows<{ key: null; value: Trip[] }>()(
    trips.window(slidingCount(4, 2)).aggregate(
      'k',
      topK(2, (trip) => trip.fare),
    ),
  );

  rows<{ key: string; left: Trip; right: Tip }>()(byZone.join('i', tipsByZone, { within: 1 }));
  rows<{ key: string; left: Trip; right: Tip | null }>()(
    byZone.join('l', tipsByZone, { within: 1, type: 'left' }),
  );
  rows<{ key: string; left: Trip | null; right: Tip | null }>()(
    byZone.join('o', tipsByZone, { within: 1, type: 'outer' }),
  );
  rows<{ key: string; left: Trip; right: Tip | null }>()(byZone.joinAsOf('a', tipsByZone));
  rows<{ key: string; left: Trip; right: Tip }>()(
    byZone.join('b', tipsByZone, { within: { before: 0, after: '1h' } }),
  );
  rows<[number, number, Tip]>()(
    byZone
      .join('w', tipsByZone, { within: tumbling('1h') })
      .map(({ start, end, right }): [number, number, Tip] => [start, end, right]),
  );

  const alerts = byZone.statefulBolt<{ total: number }, { zone: string }>(
    'v',
    () => ({
      execute(trip, { key, time, state, timers, emit }) {
        state.set({ total: (state.get()?.total ?? 0) + trip.fare });
        timers.set(time + 60_000, { clock: 'wall' });
        emit({ zone: key });
        // @ts-expect-error the state has another type
        state.set(1);
        // @ts-expect-error so have the rows it emits
        emit(trip);
      },
      onTimer: (_, { state }) => state.delete(),
    }),
    { order: 'eventTime' },
  );
  rows<{ zone: string }>()(alerts);
  alerts.sink('out', defineSink<{ zone: string }>({ write() {} }));
  alerts.sink('anything', defineSink<unknown>({ write() {} }));

  // @ts-expect-error a sink for other rows
  alerts.sink('out', defineSink<Trip>({ write() {} }));
  // @ts-expect-error a sink that needs more than the rows have
  alerts.sink('out', defineSink<Tip>({ write() {} }));
  // @ts-expect-error join needs groupBy
  timed.join('j', tipsByZone, { within: 1 });
  // @ts-expect-error on both sides
  byZone.join('j', tips, { within: 1 });
  // prettier-ignore
  // @ts-expect-error keys that can never be equal
  byZone.join('j', tips.groupBy((tip) => tip.tip), { within: 1 });
  // prettier-ignore
  // @ts-expect-error the same as of a time
  byZone.joinAsOf('j', tips.groupBy((tip) => tip.tip));
  // @ts-expect-error the same in a lookup
  tips.stateQuery(fares, (tip) => tip.tip);
  // @ts-expect-error only the result of eventTime has late rows
  trips.late();
  // @ts-expect-error an object is not a key
  trips.groupBy((trip) => trip);
  // @ts-expect-error nor is undefined
  trips.groupBy((trip) => trip.zone?.length);
  // @ts-expect-error a string would be split into characters
  tips.flatMap((tip) => tip.zone);
  // @ts-expect-error a time may not be missing
  trips.eventTime((trip) => trip.zone, { lag: 0 });
  // @ts-expect-error a lag is needed
  trips.eventTime((trip) => trip.at, {});
  // prettier-ignore
  // @ts-expect-error text cannot be added
  byZone.persistentAggregate('s', sum((trip) => trip.zone));
  // @ts-expect-error no such field
  byZone.persistentAggregate('s', { total: sum((trip) => trip.tip) });
  // prettier-ignore
  // @ts-expect-error an aggregator of other rows
  byZone.persistentAggregate('s', sum((tip: Tip) => tip.tip));
  // @ts-expect-error an aggregator is called
  byZone.persistentAggregate('s', count);
  // @ts-expect-error a window kind is needed
  byZone.window('1h');
  // @ts-expect-error a state is not a stream
  (fares satisfies State<string, number>).map(String);
});

pipeline('tables', (p) => {
  const log = p.source('log', pushSource<{ id: number; trip: Trip | null }>()).groupBy((row) => row.id);
  const trips = log.table('trips', { value: (row) => row.trip, version: (row) => [row.id, 'a'] });
  const tips = p
    .source('tips', pushSource<Tip>())
    .groupBy((tip) => tip.zone)
    .table('zones');
  rows<Change<number, Trip>>()(trips.changes());
  rows<Change<number, string>>()(
    trips
      .mapValues((trip) => trip.zone)
      .filter((zone) => zone !== null)
      .changes(),
  );
  rows<Change<number, { left: Trip; right: Tip }>>()(
    trips.join('a', tips, { on: (trip) => trip.zone }).changes(),
  );
  rows<Change<number, { left: Trip; right: Tip | null }>>()(
    trips.join('b', tips, { on: (trip, id) => trip.zone ?? id.toFixed(), type: 'left' }).changes(),
  );
  const byZone = trips
    .groupBy((trip) => trip.zone ?? '')
    .aggregate('c', { n: count(), cents: sum((trip) => trip.cents) });
  rows<Change<string, { left: { n: number; cents: bigint } | null; right: Tip | null }>>()(
    byZone.join('d', tips, { type: 'outer' }).changes(),
  );
  rows<Change<null, number | null>>()(
    log
      .persistentAggregate('e', count())
      .aggregate(
        'f',
        max((n) => n),
      )
      .changes(),
  );
  rows<{ row: Tip; value: Trip | undefined }>()(
    p.source('more', pushSource<Tip>()).stateQuery(trips, (tip) => tip.tip),
  );

  const byName = p
    .source('timed', pushSource<Tip>())
    .processingTime()
    .groupBy((tip) => tip.zone);
  const days = byName.window(tumbling('day', { zone: (key) => key.toUpperCase() })).table(
    'k',
    sum((tip) => tip.tip),
  );
  rows<Change<readonly [string, number], LiveWindow<number>>>()(days.changes());
  // @ts-expect-error A count window has no start.
  byName.window(tumblingCount(2)).table('l', count());
  // @ts-expect-error The keys have other types.
  trips.join('g', tips);
  // @ts-expect-error So has this.
  trips.join('h', tips, { on: (trip) => trip.fare });
  // @ts-expect-error A right row alone has no left key.
  trips.join('i', tips, { on: (trip) => trip.zone, type: 'outer' });
  // @ts-expect-error Text is no version.
  log.table('j', { version: (row) => row.id.toFixed() });
});

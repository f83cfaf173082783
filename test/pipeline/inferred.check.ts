// What a library exports without an annotation. Its declarations must be writable with public names alone.
import { count, tumbling, tumblingCount, type Grouped, type Stream } from 'leister';

type Keyed = Grouped<string, number>;
declare const all: [
  Parameters<Stream<number>['mapAsync']>[1],
  Parameters<Stream<number>['eventTime']>[1],
  Parameters<Keyed['dedupe']>[1],
  Parameters<Keyed['persistentAggregate']>[2],
  Parameters<Keyed['statefulBolt']>[2],
];

export const [mapAsync, eventTime, dedupe, aggregate, bolt] = all;

export const results = <K, T>(rows: Grouped<K, T>) => ({
  inner: rows.join('j', rows, { within: 1 }),
  asOf: rows.joinAsOf('j', rows),
  outer: rows.join('j', rows, { within: 1, type: 'outer' }),
  timed: rows.window(tumbling(1)).aggregate('w', count()),
  counted: rows.window(tumblingCount(1)).aggregate('w', count()),
  updates: rows.persistentAggregate('a', count()).newValues(),
  table: rows.table('t'),
  live: rows.window(tumbling(1)).table('w', count()),
  grouped: rows.table('t').groupBy(() => 1),
  changes: rows.table('t').join('j', rows.table('u'), { type: 'left' }).changes(),
});

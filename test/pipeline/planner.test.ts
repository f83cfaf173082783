import { expect, test } from 'vitest';
import { allNodes } from '../../src/contracts/plan.ts';
import * as api from '../../src/pipeline/index.ts';
import { isPipeline, planOf } from '../../src/pipeline/planner.ts';

// Programs run without a type check, so misuse has to be caught when the plan is made.
const { combiner, count, defineSink, defineSource, last, pipeline, reducer, sum, topK } = api as any;
const { session, sliding, slidingCount, stddev, sumDecimal, tumbling, tumblingCount } = api as any;

const source = defineSource({ partitions: () => [], read: () => ({ rows: [], position: undefined }) });
const sink = defineSink({ write() {} });
const id = (row: any) => row;
const timed = (stream: any) => stream.eventTime(id, { lag: 0 });
const bolt = () => ({ execute() {} });

type Build = (stream: any, p: any) => unknown;
const plan = (build: Build, options = {}) =>
  planOf(
    pipeline('test', (p: any) => void build(p.source('in', source), p)),
    options,
  );

test.each<[string, Build]>([
  ['"w", tumbling(10ms), needs rows with a time', (s) => s.window(tumbling(10)).aggregate('w', count())],
  ['needs rows with a time', (s) => timed(s).late().window(session(5)).aggregate('w', count())],
  ['merge of streams with and without', (s) => timed(s).merge(s).window(tumbling(5)).aggregate('w', count())],
  ['merge of streams with and without', (s) => timed(s).merge(s).groupBy(id).dedupe('d', { ttl: 5 })],
  ['The advanceAfter of eventTime', (s) => s.eventTime(id, { lag: 0, advanceAfter: 'soon' })],
  ['right side of the joinAsOf "j"', (s) => timed(s).groupBy(id).joinAsOf('j', s.groupBy(id))],
  ['right side of the join "j"', (s) => timed(s).groupBy(id).join('j', s.groupBy(id), { within: 1 })],
  ['needs rows with a time', (s) => s.groupBy(id).statefulBolt('b', bolt, { order: 'eventTime' })],
  ['"in" is used twice, by source and by sink', (s) => s.sink('in', sink)],
  ['"n" is used twice', (s) => s.persistentAggregate('n', count()).newValues().sink('n', sink)],
  ['takes a name as its first argument', (s) => s.persistentAggregate(count())],
  ['takes a name as its first argument', (s) => s.sink(' ', sink)],
  ['control or broken character', (s) => s.sink('a\nb', sink)],
  ['control or broken character', (s) => s.sink('\ud800', sink)],
  ["'10 minutes', which is not a duration", (s) => s.eventTime(id, { lag: '10 minutes' })],
  ['-1, which is not a duration', (s) => s.eventTime(id, { lag: -1 })],
  ['eventTime needs a lag', (s) => s.eventTime(id, {})],
  ['eventTime takes an object', (s) => s.eventTime(id)],
  ['thousands of years', () => tumbling(1e15)],
  ['slide of sliding is 0', () => sliding(10, 0)],
  ['slides further than its size', () => sliding('1m', '1h')],
  ['over 100000 windows', () => sliding('1d', 1)],
  ['takes nothing more', () => sliding('1d', '1h', { zone: 'UTC' })],
  ['slide of slidingCount is 0', () => slidingCount(3, 0)],
  ['size of tumblingCount is 1.5', () => tumblingCount(1.5)],
  ['gap of session is 0', () => session(0)],
  ["zone 'Europe/Lndon' is not known", () => tumbling('day', { zone: 'Europe/Lndon' })],
  ["zone 'local' is not known", () => tumbling('day', { zone: 'local' })],
  ['stddev(fn) takes nothing more', () => stddev(id, { population: true })],
  ['sumDecimal(fn) takes nothing more', () => sumDecimal(id, { scale: 2 })],
  ['Look its rows up with stateQuery', (s) => s.groupBy(id).joinAsOf('j', s.groupBy(id).table('t'))],
  ['must divide a day', () => tumbling('7d', { zone: 'UTC' })],
  ["window got '1h'", (s) => s.window('1h')],
  ['Did you mean "idleAfter"?', (s) => s.eventTime(id, { lag: 0, idleafter: 1 })],
  ['no option "timezone". It takes zone', () => tumbling('day', { timezone: 'UTC' })],
  ['Did you mean "bootstrap"?', (_, p) => p.source('b', source, { boostrap: true })],
  ['Did you mean "ttl"?', (s) => s.persistentAggregate('n', count(), { tll: 1 })],
  ["Use 'arrival' or 'eventTime'", (s) => s.groupBy(id).statefulBolt('b', bolt, { order: 'time' })],
  ["is 'right'", (s) => s.groupBy(id).join('j', s.groupBy(id), { within: 1, type: 'right' })],
  ['the result of a groupBy as its other side', (s) => s.groupBy(id).join('j', s, { within: 1 })],
  ['needs both before and after', (s) => s.groupBy(id).join('j', s.groupBy(id), { within: { after: 1 } })],
  ['"j", before, is -1', (s) => s.groupBy(id).join('j', s.groupBy(id), { within: { before: -1, after: 1 } })],
  [
    'left side of the join "j" needs',
    (s) => s.groupBy(id).join('j', s.groupBy(id), { within: { before: 0, after: Infinity } }),
  ],
  [
    'never emit a left row alone',
    (s) => s.groupBy(id).join('j', s.groupBy(id), { within: Infinity, type: 'left' }),
  ],
  ['go inside its within', (s) => s.groupBy(id).join('j', s.groupBy(id), { before: 0, after: 1 })],
  ['It may also be { before, after }', (s) => s.groupBy(id).join('j', s.groupBy(id), { within: 'day' })],
  ['only a tumbling window', (s) => s.groupBy(id).join('j', s.groupBy(id), { within: sliding(2, 1) })],
  ['ttl of "d" is undefined', (s) => s.groupBy(id).dedupe('d', {})],
  ['concurrency of mapAsync is 0', (s) => s.mapAsync(id, { concurrency: 0 })],
  ['eventTime cannot follow groupBy', (s) => timed(s.persistentAggregate('n', count()).newValues())],
  ['by two paths', (s) => timed(s.filter(id).merge(s.map(id)))],
  ['late() must be called on the result of eventTime', (s) => timed(s).map(id).late()],
  ['A groupBy leads nowhere', (s) => s.groupBy(id)],
  ['Follow it with aggregate', (s) => s.window(tumblingCount(2))],
  ['Nothing reads the source "in"', () => {}],
  ['argument of map is async', (s) => s.map(async () => 1)],
  ['argument of groupBy must be a function', (s) => s.groupBy('word')],
  ['argument of sum is async', () => sum(async () => 1)],
  ['reduce of reducer is async', () => reducer({ init: 0, reduce: async () => 1 })],
  ['zero of combiner is missing', () => combiner({ init: id, combine: id })],
  ['k of topK is 0', () => topK(0, id)],
  ['count takes no argument', () => count(id)],
  ['last takes no argument', () => last(id)],
  ['Call it, as in count()', (s) => s.persistentAggregate('n', count)],
  ['field "a" of "n" is 1', (s) => s.persistentAggregate('n', { a: 1 })],
  ['is {}, which is not an aggregator', (s) => s.persistentAggregate('n', {})],
  ['factory of "b"', (s) => s.groupBy(id).statefulBolt('b', bolt())],
  ['the result of persistentAggregate', (s) => s.stateQuery('counts', id)],
  ['merge takes streams', (s) => s.merge([s])],
  ['source "b" is \'book.txt\'', (_, p) => p.source('b', 'book.txt')],
  ['needs "write" to be a function', (s) => s.sink('out', source)],
  ['needs "partitions" to be a function', () => defineSource({ read() {} })],
])('refuses a plan: %s', (message, build) => {
  expect(() => plan(build)).toThrow(
    expect.objectContaining({ code: 'BAD_PLAN', message: expect.stringContaining(message) }),
  );
});

test('refuses a pipeline with no source, or with an async function', () => {
  expect(() => planOf(pipeline('empty', () => {}))).toThrow('"empty" has no source');
  const waits = pipeline('waits', async (p: any) => p.source(await 'in', source));
  expect(() => planOf(waits)).toThrow('is async');
});

test('refuses a stream kept from another pipeline', () => {
  let kept: any;
  plan((s) => (kept = s).sink('out', sink));
  expect(() => kept.map(id)).toThrow("after the pipeline's function had returned");
  expect(() => plan((s) => s.merge(kept))).toThrow('part of another pipeline');
});

test('args come from the run, then the default, and a missing one names its flag', () => {
  const seen: string[] = [];
  const build: Build = (s, p) => {
    seen.push(p.arg('a', 'default'), p.arg('b', 'default'), p.arg('constructor'));
    s.sink('out', sink);
  };
  expect(() => plan(build)).toThrow(
    expect.objectContaining({
      code: 'USAGE',
      message: expect.stringContaining("args: { constructor: '...' }"),
    }),
  );
  expect(plan(build, { args: { a: '', typo: 'x' }, placeholderArgs: true })).toMatchObject({
    unusedArgs: ['typo'],
    missingArgs: ['constructor'],
  });
  expect(seen).toEqual(['', 'default', '<constructor>']);
});

test('node ids are paths, and what follows a merge stands once for each input', () => {
  const { sources, steps } = plan((s) => {
    const counts = s.map(id).merge(s.map(id)).groupBy(id).persistentAggregate('counts', count());
    s.stateQuery(counts, id).sink('out', sink);
  });
  expect(allNodes([...sources, ...steps].flatMap(({ nodes }) => nodes)).map((node) => node.id)).toEqual([
    'in > map',
    'in > map > groupBy(counts)',
    'in > map#2',
    'in > map#2 > groupBy(counts)',
    'in > stateQuery(counts)',
    'stateQuery(counts) > sink(out)',
  ]);
  expect(steps.map(({ name }) => name)).toEqual(['counts', 'counts']);
});

test('a shape changes with the meaning of the state, not with its spelling', () => {
  const shape = (kind: unknown, aggregator: unknown) =>
    plan((s) => timed(s).window(kind).aggregate('w', aggregator)).steps[0]!.operator.shape;
  expect(shape(tumbling('60s'), count())).toEqual({ kind: 'window', detail: 'tumbling(1m) of count' });
  expect(shape(sliding('1m', 60_000), count())).toEqual(shape(tumbling('1m'), count()));
  expect(shape(tumbling('day', { zone: 'Asia/Tokyo' }), topK(3, id)).detail).toBe(
    'tumbling(day in Asia/Tokyo) of topK(3)',
  );
  expect(shape(session(5), { n: count(), total: sum(id) }).fields).toEqual({ n: 'count', total: 'sum' });
});

test('only a pipeline is a pipeline', () => {
  expect([pipeline('p', id), { name: 'p' }, null, 'p'].map(isPipeline)).toEqual([true, false, false, false]);
});

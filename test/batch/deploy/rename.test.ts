import { count, defineSink, defineSource, pipeline, start, sum, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { join } from 'node:path';
import { tempDir } from '../../support/files.ts';
import { at, byKey, deploys, sink, timed, windows } from '../deploys.ts';

const counted =
  (...names: string[]) =>
  (from) => {
    const rows = byKey(from());
    for (const name of names) rows.persistentAggregate(name, count());
  };

test('a state keeps its values, and the flag may stay', async () => {
  const { run } = deploys();
  await run(counted('a'), at('k@1'));
  const rename = { a: 'b' };
  expect((await run(counted('b'), at('k@2'), { rename })).said).toBe('Renamed "a" to "b".');
  const both = await run(counted('a', 'b'), at('k@3'), { rename });
  expect([both.state('a'), both.state('b')]).toEqual([{ k: 1 }, { k: 3 }]);
  const { state, said } = await run(counted('a', 'b'), at('k@4'), { rename });
  expect([state('a'), state('b')]).toEqual([{ k: 2 }, { k: 4 }]);
  expect(said).toContain('Skipped the rename');
});

test('renames follow each other, shift names along, and go back', async () => {
  const { run } = deploys();
  await run(counted('a'), at('k@1'));
  await run(counted('a', 'x'), at('k@2'));
  for (let twice = 0; twice < 2; twice++) {
    const { state } = await run(counted('c', 'a'), [], { rename: { x: 'a', a: 'b', b: 'c' } });
    expect([state('c'), state('a')]).toEqual([{ k: 2 }, { k: 1 }]);
  }
  expect((await run(counted('x'), [], { rename: { a: 'x' } })).state('x')).toEqual({ k: 1 });
  expect((await run(counted('a'), [], { rename: { x: 'a' } })).state('a')).toEqual({ k: 1 });
});

test('a program from before the rename is refused, and a rebuild that is done stays done', async () => {
  const { run } = deploys();
  await run(counted('a'), at('k@1'), { rebuild: ['a'] });
  const { said } = await run(counted('b'), [], { rename: { a: 'b' }, rebuild: ['b'] });
  expect(said).toContain('Skipped the rebuild');
  await expect(run(counted('a'))).rejects.toThrow("rename: { b: 'a' }");
  expect((await run(counted('a'), [], { rename: { b: 'a' } })).state('a')).toEqual({ k: 1 });
});

test('on a new state whose program has both names, a restart moves nothing', async () => {
  const { run } = deploys();
  await run(counted('a', 'b'), at('k@1'), { rename: { a: 'b' } });
  expect((await run(counted('a', 'b'), at('k@1'), { rename: { a: 'b' } })).state('a')).toEqual({ k: 2 });
});

test.each([
  [['b'], { typo: 'b' }, /no "typo" to rename. The state has: in, a, x/],
  [['b'], { a: 'typo' }, /the program has no "typo"/],
  [['x'], { a: 'x' }, /has a "x" already/],
  [['a', 'x'], { a: 'x', x: 'a' }, /already/],
  [['b'], { in: 'b' }, /saved as source/],
])('%j with %j is refused', async (names, rename, message) => {
  const { run } = deploys();
  await run(counted('a', 'x'), at('k@1'));
  await expect(run(counted(...names), [], { rename })).rejects.toThrow(message);
  expect((await run(counted('a', 'x'))).state('a')).toEqual({ k: 1 });
});

test('open windows, watermarks and dead letters go along, and a renamed name can be rebuilt', async () => {
  const { run } = deploys();
  const program = (name, isMended) => (from) =>
    timed(from().peek((row) => isMended || row.k !== 'b' || row.no.field))
      .window(tumbling(10))
      .aggregate(name, count())
      .sink('out', sink);
  await run(program('old', false), at('a@1 a@12 b@13'), { onError: 'dead-letter' });
  const renamed = await run(program('new', true), at('a@9'), {
    rename: { old: 'new' },
    retryDeadLetters: true,
  });
  expect(renamed.letters).toEqual([['late', { k: 'a', t: 9 }]]);
  const options = { rename: { new: 'newer' }, rebuild: ['newer'], drain: true };
  expect(windows((await run(program('newer', true), [], options)).sinks.out)).toEqual([
    'a[0,10)=1',
    'a[10,20)=1',
    'b[10,20)=1',
  ]);
});

test("a table's operators and changes() go on as they were", async () => {
  const { run } = deploys();
  const program = (table, total) => (from) =>
    byKey(from())
      .table(table, { value: (row) => row.t })
      .aggregate(
        total,
        sum((t: number) => t),
      )
      .changes()
      .sink('out', sink);
  await run(program('t', 's'), at('a@1 b@2'));
  const { sinks, said } = await run(program('u', 'v'), at('a@5'), { rename: { t: 'u', s: 'v' } });
  expect(sinks.out.map(({ after }) => after)).toEqual([3, 7]);
  expect(said).toBe('Renamed "t" to "u".\nRenamed "s" to "v".');
});

test('a source and a sink are still told their first names, which no other may take', async () => {
  const state = join(tempDir(), 's.db');
  const told: string[] = [];
  let length = 1;
  const rows = defineSource({
    partitions: () => ['p'],
    read: (_, position: number = 0, __, { name }) => ({
      rows: position < length ? [`${position} from ${name}`] : [],
      position: Math.min(position + 1, length),
    }),
  });
  const target = defineSink({ write: (all, _, { name }) => told.push(`${all} to ${name}`) });
  const run = async (source: string, sinks: string[], rename = {}) => {
    const program = pipeline('job', (p) => {
      const stream = p.source(source, rows);
      for (const name of sinks) stream.sink(name, target);
    });
    await (
      await start(program, { state, rename, onNotice() {} })
    ).done;
    length++;
  };
  await run('in', ['out']);
  await run('orders', ['report'], { in: 'orders', out: 'report' });
  await run('orders', ['report']);
  expect(told).toEqual(['0 from in to out', '1 from in to out', '2 from in to out']);
  await expect(run('orders', ['report', 'out'])).rejects.toThrow('Give the new "out" another name');
});

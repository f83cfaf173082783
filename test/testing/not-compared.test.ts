import { count, last, pipeline, tumbling } from 'leister';
import { checkRecovery } from 'leister/testing';
import { expect, test } from 'vitest';
import { sink, source } from '../operators/scenario.ts';
import { printed } from './printed.ts';

const rows = [1, 2, 3].map((time) => ({ key: 'a', time }));
const check = (build, options = {}) =>
  checkRecovery(
    pipeline('p', (p) => void build(p.source('in', source))),
    { inputs: { in: { left: rows, right: rows } }, runs: 1, seed: 4, ...options },
  );
const latest = (stream) => stream.groupBy((row) => row.key).persistentAggregate('latest', last());

test('a result that was compared in no run, or only in some, is printed with its reason', async () => {
  const lines = printed();
  const build = (stream) => {
    latest(stream);
    stream.sink('all', sink);
    stream.filter(() => false).sink('none', sink);
  };
  const { notCompared } = await check(build);
  expect(notCompared).toEqual([
    expect.stringContaining('"latest" was not compared: it depends on arrival order'),
    '"none" was not compared: it was empty after every run.',
  ]);
  expect(lines).toEqual(notCompared.map((line) => `checkRecovery: ${line}`));
  const { exempt } = await check(latest, { runs: 6 });
  expect(lines.at(-1)).toContain(`"latest" was compared in only ${exempt[0].comparedIn} of 6 runs`);
});

test('nothing is printed when all was compared', async () => {
  const lines = printed();
  await check((stream) => stream.sink('all', sink));
  expect(lines).toEqual([]);
});

test.for<[string, (stream) => unknown, object]>([
  ['did not fix', latest, {}],
  ['No run had any rows', latest, { inputs: { in: [] }, invariant: () => true }],
  [
    'give each window a sink',
    (stream) =>
      stream
        .eventTime((row) => row.time, { lag: 0 })
        .window(tumbling(2))
        .aggregate('w', count()),
    {},
  ],
  [
    'dead letters',
    (stream) => stream.map((row) => row.no.such).sink('out', sink),
    { onError: 'dead-letter' },
  ],
])('a check that compared nothing says so first: %s', async ([why, build, options]) => {
  const { notCompared } = await check(build, options);
  expect(notCompared[0]).toMatch(/^Nothing of ".*" was compared/);
  expect(notCompared.join()).toContain(why);
});

// Runs in one process that are given the same source or sink.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { count, defineSink, defineSource, fromSpout, LeisterError } from 'leister';
import { pipeline, pushSource, start, writeJsonl } from 'leister';
import { expect, test } from 'vitest';
import { until } from '../../support/cli.ts';
import { tempDir } from '../../support/files.ts';

const newState = () => join(tempDir(), 'state.db');
const counting = (source: any, name = 'p') =>
  pipeline(name, (p) => void p.source('in', source).persistentAggregate('rows', count()));
const follow = (program: any, state = newState(), more = {}) =>
  start(program, { state, follow: true, onNotice() {}, ...more });

const listed = (rows: unknown[], more = {}) =>
  defineSource({
    partitions: () => ['only'],
    read: (_, at: number | undefined = 0) => ({ rows: rows.slice(at), position: rows.length }),
    ...more,
  });

test.for<[string, (votes: any, state: string) => Promise<unknown>]>([
  ['the same state', (votes, state) => follow(counting(votes), state)],
  ['another state', (votes) => follow(counting(votes))],
  ['another pipeline', (votes) => follow(counting(votes, 'other'))],
  ['a copy of the source', (votes) => follow(counting({ ...votes }))],
])('a second start on a pushSource, with %s, is refused and leaves the first alone', async ([, second]) => {
  const [votes, state] = [pushSource(), newState()];
  const job = await follow(counting(votes), state);
  const pending = votes.push([1, 2]);
  await expect(second(votes, state)).rejects.toThrow(/"in" .* is a pushSource that another run is using/);
  await Promise.all([pending, votes.push([3])]);
  expect(await job.get('rows', null)).toBe(3);
  await job.stop();

  const later = await follow(counting(votes));
  await votes.push([4]);
  expect(await later.get('rows', null)).toBe(1);
  await later.stop();
});

test('of starts that race for a pushSource, one gets it, with every row', async () => {
  const votes = pushSource();
  const early = votes.push([1, 2]);
  const results = await Promise.allSettled([0, 1, 2].map(() => follow(counting(votes))));
  const [job, ...others] = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  await early;
  expect([await job!.get('rows', null), others]).toEqual([2, []]);
  await job!.stop();
});

test('a refused start holds none of its sources, and a failed one lets go of them', async () => {
  const [busy, free] = [pushSource(), pushSource()];
  const job = await follow(counting(busy));
  const early = free.push([1]);
  const both = pipeline('both', (p) => {
    p.source('free', free).merge(p.source('busy', busy)).persistentAggregate('rows', count());
  });
  await expect(follow(both)).rejects.toMatchObject({ code: 'SOURCE_IN_USE' });
  await Promise.all([
    expect(follow(counting(free), newState(), { reset: ['none'] })).rejects.toThrow('no "none" to reset'),
    expect(early).rejects.toThrow('not committed'),
  ]);
  await Promise.all([(await follow(counting(free))).stop(), job.stop()]);
});

test('a spout serves one run at a time too', async () => {
  const source = fromSpout(() => ({ outputs: { default: ['n'] }, nextTuple() {} }));
  const job = await follow(counting(source));
  await expect(follow(counting(source))).rejects.toThrow('is a fromSpout that another run is using');
  await job.stop();
});

test('a start that fails closes no source or sink that another run has, and the last run closes them', async () => {
  const [rows, got, closed]: unknown[][] = [[1], [], []];
  const source = listed(rows!, { close: () => void closed!.push('source') });
  let lineage: string | undefined;
  const sink = defineSink({
    open(context) {
      if ((lineage ??= context.lineage) !== context.lineage) throw new LeisterError('TAKEN', 'It is taken.');
    },
    write: (written) => got!.push(...written),
    close: () => void closed!.push('sink'),
  });
  const copy = pipeline('p', (p) => void p.source('in', source).sink('out', sink));
  const [state, foreign] = [newState(), newState()];
  await (
    await start(counting(listed([1]), 'other'), { state: foreign })
  ).done;
  const job = await follow(copy, state);
  await until(() => got!.length === 1);

  await expect(follow(copy, state)).rejects.toMatchObject({ code: 'STATE_LOCKED' });
  await expect(follow(copy, foreign)).rejects.toMatchObject({ code: 'OTHER_PIPELINE' });
  await expect((await follow(copy)).done).rejects.toThrow('It is taken.');
  expect(closed).toEqual([]);
  await job.stop();
  expect([got, closed]).toEqual([[1], ['sink', 'source']]);
});

test('a shared sink is still closed after a failed write, so that it can mend itself', async () => {
  let [isDown, opens] = [false, 0];
  const got: unknown[] = [];
  const sink = defineSink({
    open: () => void opens++,
    write(rows) {
      if (isDown) throw new Error('down');
      got.push(...rows);
    },
    close: () => void (isDown = false),
  });
  const copy = (rows: unknown[]) => pipeline('p', (p) => void p.source('in', listed(rows)).sink('out', sink));
  const other = await follow(copy([]));
  await until(() => opens === 1);
  isDown = true;
  await (
    await follow(copy([7]), newState(), { follow: false })
  ).done;
  expect(got).toEqual([7]);
  await other.stop();
});

test('a file sink that one run has open is refused to another, and goes on', async () => {
  const path = join(tempDir(), 'out.jsonl');
  writeFileSync(path, '');
  const [sink, rows] = [writeJsonl(path), [1]];
  const copy = pipeline('p', (p) => void p.source('in', listed(rows)).sink('out', sink));
  const job = await follow(copy);
  await until(() => readFileSync(path, 'utf8') === '1\n');
  await expect((await follow(copy)).done).rejects.toMatchObject({ code: 'OUTPUT_LOCKED' });
  rows.push(2);
  await until(() => readFileSync(path, 'utf8') === '1\n2\n');
  await job.stop();
});

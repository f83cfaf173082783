import { join } from 'node:path';
import { count, defineSink, defineSource, pipeline, start, sum, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { tempDir } from '../support/files.ts';

const partitions = (rows: Record<string, any[]>) =>
  defineSource({
    partitions: () => Object.keys(rows),
    read(partition, position: number | undefined = 0, limit) {
      const taken = rows[partition].slice(position, position + limit);
      return { rows: taken, position: position + taken.length };
    },
  });

function setUp() {
  const state = join(tempDir(), 'p.db');
  const [out, notices] = [[] as any[], [] as string[]];
  const begin = (build: (p: any) => void, options = {}) =>
    start(pipeline('p', build), { state, onNotice: (text) => notices.push(text), ...options });
  return {
    out,
    notices,
    begin,
    sink: defineSink({ write: (rows) => void out.push(...rows) }),
    async run(build: (p: any) => void, options = {}) {
      const job = await begin(build, options);
      return { ...(await job.done), get: job.get };
    },
  };
}

const refusing = (refused: unknown) => (row: any) => (row === refused ? JSON.parse('{') : row);

test('a letter is kept when a step was put before its own, which would see the row twice', async () => {
  const { run, notices } = setUp();
  const total = (steps: ((row: any) => any)[]) => (p: any) =>
    steps
      .reduce((rows, step) => rows.map(step), p.source('in', partitions({ only: [1, 2, 4] })))
      .persistentAggregate(
        'cents',
        sum((cents: number) => cents),
      );
  const toCents = (euros: number) => euros * 100;
  await run(total([toCents, refusing(200)]), { onError: 'dead-letter' });

  const shifted = await run(total([Math.abs, toCents, refusing(null)]), { retryDeadLetters: true });
  expect([await shifted.get('cents', null), shifted.deadLettersKept]).toEqual([500, 1]);
  expect(notices.at(-1)).toContain('the steps on its branch have changed');
  const same = await run(total([toCents, refusing(null)]), { retryDeadLetters: true });
  expect([await same.get('cents', null), same.deadLettersKept]).toEqual([700, 0]);
});

test.each([
  ['counts in a window that is still open', [10, 20, 50], [3], {}],
  ['is late for a window that has fired', [10, 20, 150], [1, 1], { late: 1 }],
])('a retried row behind the watermark %s', async (_, times, counts, letters) => {
  const { run, out, sink } = setUp();
  const windows = (refused: unknown) => (p: any) =>
    p
      .source('in', partitions({ only: times }))
      .map(refusing(refused))
      .eventTime((time: number) => time, { lag: 0 })
      .window(tumbling(100))
      .aggregate('w', count())
      .sink('out', sink);
  await run(windows(20), { onError: 'dead-letter' });
  const { deadLetters } = await run(windows(null), { retryDeadLetters: true, drain: true });
  expect([out.map(({ value }) => value), deadLetters]).toEqual([counts, letters]);
});

test('partitions that go idle together leave the watermark at the one furthest on', async () => {
  const { begin, out, sink } = setUp();
  const job = await begin(
    (p) =>
      p
        .source('in', partitions({ busy: [10, 20, 300], dead: [5], empty: [] }))
        .eventTime((time: number) => time, { lag: 0, idleAfter: 100 })
        .window(tumbling(100))
        .aggregate('w', count())
        .sink('out', sink),
    { follow: true },
  );
  await until(() => out.length > 0);
  expect((await job.stop()).openWindows).toMatchObject([{ windows: 1, watermark: 300 }]);
  expect(out).toEqual([{ key: null, start: 0, end: 100, value: 3 }]);
});

test('processing time that a drain has pushed ahead of the clock is reported', async () => {
  const { run, notices, sink } = setUp();
  const rows = [1];
  const windows = (p: any) =>
    p
      .source('in', partitions({ rows }))
      .processingTime()
      .window(tumbling('36500d'))
      .aggregate('w', count())
      .sink('out', sink);
  await run(windows, { drain: true });
  expect(notices).toEqual([]);
  rows.push(2);
  await run(windows);
  expect(notices).toEqual([expect.stringMatching(/2069-12-07T00:00:00.000Z, which is ahead of the clock/)]);
});

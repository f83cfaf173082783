import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  count,
  sliding,
  defineSink,
  defineSource,
  last,
  pipeline,
  readJsonl,
  start,
  sum,
  tumbling,
} from 'leister';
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

test('a letter is not retried once its source was rewound, since its row has been read again', async () => {
  const { run } = setUp();
  const total = (refused: unknown) => (p: any) => {
    const [a, b] = Object.entries({ a: [1, 2], ab: [2] }).map(([name, only]) =>
      p.source(name, partitions({ only })).map(refusing(refused)),
    );
    a.persistentAggregate('first', count());
    b.persistentAggregate('second', count());
  };
  await run(total(2), { onError: 'dead-letter' });
  await run(total(null), { reset: ['a', 'first'] });
  const { get } = await run(total(null), { retryDeadLetters: true });
  expect([await get('first', null), await get('second', null)]).toEqual([2, 1]);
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

test('a source with no partition yet holds a join back, so a later partner is not missed', async () => {
  const { run, out, sink } = setUp();
  const payments: Record<string, number[]> = {};
  const timed = (p: any, name: string, rows: any) =>
    p
      .source(name, partitions(rows))
      .eventTime((time: number) => time, { lag: 0 })
      .groupBy(() => 'k');
  const paid = (p: any) =>
    timed(p, 'orders', { only: [1, 100] })
      .join('paid', timed(p, 'payments', payments), { within: 5, type: 'left' })
      .sink('out', sink);
  await run(paid);
  payments.first = [3];
  await run(paid);
  expect(out).toEqual([{ key: 'k', left: 1, right: 3 }]);
});

const lookup = (table: (p: any) => any, sink: any, options?: object) => (p: any) => {
  const rates = table(p)
    .groupBy((row: any) => row.k)
    .persistentAggregate('rates', last(), options);
  p.source('in', partitions({ only: ['a'] }))
    .stateQuery(rates, (key: string) => key)
    .sink('out', sink);
};

test('under follow, a bootstrap table must exist, and is read to its very end first', async () => {
  const { begin, out, sink } = setUp();
  const path = join(tempDir(), 'table.jsonl');
  const build = lookup((p) => p.source('table', readJsonl(path), { bootstrap: true }), sink);
  await expect((await begin(build, { follow: true })).done).rejects.toMatchObject({ code: 'INPUT_MISSING' });
  writeFileSync(path, '{"k":"a"}');
  const job = await begin(build, { follow: true });
  await until(() => out.length > 0);
  await job.stop();
  expect(out).toEqual([{ row: 'a', value: { k: 'a' } }]);
});

test('a bootstrap table whose rows would wait for a watermark is refused', async () => {
  const { run, sink } = setUp();
  const table = (p: any) =>
    p.source('table', partitions({}), { bootstrap: true }).eventTime(() => 1, { lag: 0 });
  await expect(run(lookup(table, sink, { ttl: '1d' }))).rejects.toThrow('lookups in "rates" would miss them');
});

test('rows with no time at all, and rows stranded by a renamed sink, are warned of', async () => {
  const { run, notices, sink } = setUp();
  const build = (name: string, target: any) => (p: any) => {
    const rows = p.source('in', partitions({ only: [{ t: 1 }] }));
    rows.sink(name, target);
    rows.eventTime((row: any) => row.typo, { lag: 0 }).persistentAggregate('n', count());
  };
  const failing = defineSink({ write: () => Promise.reject(new Error('down')) });
  await expect(run(build('old', failing), { conf: { 'leister.retries': 0 } })).rejects.toThrow('down');
  await run(build('new', sink));
  expect(notices.filter((text) => text.startsWith('WARNING'))).toEqual([
    expect.stringContaining('finds no valid time in any row'),
    expect.stringContaining('never reached the sink "old"'),
  ]);
});

test('batches are smaller where each row opens many windows', async () => {
  const batchesFor = async (window: any) => {
    const { run, sink } = setUp();
    const build = (p: any) =>
      p
        .source('in', partitions({ only: Array.from({ length: 100 }, (_, i) => i) }))
        .eventTime(() => 0, { lag: 0 })
        .groupBy((key: number) => key)
        .window(window)
        .aggregate('w', count())
        .sink('out', sink);
    return (await run(build, { conf: { 'leister.batch.mb': 1 } })).txid;
  };
  // 10,000 windows at half a kilobyte or more do not fit in four batches of a megabyte.
  expect(await batchesFor(sliding(100, 1))).toBeGreaterThan(4);
  expect(await batchesFor(tumbling(100))).toBe(1);
});

import { statSync } from 'node:fs';
import { join } from 'node:path';
import {
  combiner,
  count,
  defineSink,
  defineSource,
  openState,
  pipeline,
  start,
  sum,
  UnreachableError,
} from 'leister';
import { expect, test } from 'vitest';
import { openReader } from '../../../src/stores/open-store.ts';
import { until } from '../../support/cli.ts';
import { tempDir } from '../../support/files.ts';

const listSource = (rows: any[], more = {}) =>
  defineSource({
    partitions: () => ['only'],
    read(_partition, position: number | undefined = 0, limit) {
      const taken = rows.slice(position, position + limit);
      return { rows: taken, position: position + taken.length };
    },
    ...more,
  });

const counting = (source: any) =>
  pipeline('p', (p) => {
    p.source('in', source)
      .groupBy((row: any) => row)
      .persistentAggregate('counts', count());
  });

function setUp() {
  const state = join(tempDir(), 'p.db');
  const notices: string[] = [];
  const options = { state, onNotice: (message: string) => notices.push(message) };
  return {
    state,
    notices,
    options,
    run: async (target: any, more = {}) => (await start(target, { ...options, ...more })).done,
    async get(name: string, key: any) {
      const saved = openState(state);
      return saved.get(name, key).finally(() => saved.close());
    },
    async letters() {
      const reader = await openReader(state);
      return reader.letters({ afterId: 0, limit: 100 }).finally(() => reader.close());
    },
  };
}

test('a run resumes where the last ended, and keeps keys of different types apart', async () => {
  const { run, get } = setUp();
  const rows = [1, '1', 1n, [1], 1];
  expect(await run(counting(listSource(rows)))).toMatchObject({ fromTxid: 0, txid: 1, rows: 5 });
  rows.push('1', '1');
  expect(await run(counting(listSource(rows)))).toMatchObject({ fromTxid: 1, txid: 2, rows: 2 });
  expect(await Promise.all([1, '1', 1n, [1], 'none'].map((key) => get('counts', key)))).toEqual([
    2,
    3,
    1,
    1,
    undefined,
  ]);
  await expect(get('count', 1)).rejects.toThrow('There is no state "count". The names are: counts.');
});

test('a second run in the same process is refused until the first has ended', async () => {
  const { run, options } = setUp();
  const job = await start(counting(listSource([])), { ...options, follow: true });
  await expect(run(counting(listSource([])))).rejects.toMatchObject({ code: 'STATE_LOCKED' });
  expect((await job.stop()).stopped).toBe(true);
  expect((await run(counting(listSource(['a'])))).rows).toBe(1);
});

test('an idle run writes nothing, and a source with `wait` is not polled', async () => {
  const { options, state } = setUp();
  const rows = ['a'];
  let [reads, listings] = [0, 0];
  let wake = () => {};
  const source = listSource(rows);
  const waiting = defineSource({
    partitions: () => (listings++, ['only']),
    read: (...args: any[]) => (reads++, (source as any).read(...args)),
    wait: () => new Promise<void>((resolve) => (wake = resolve)),
  });
  const job = await start(counting(waiting), { ...options, follow: true });
  // One read finds the row, one the end, and one more batch finds nothing.
  await until(() => reads === 3);
  const written = statSync(`${state}-wal`);
  // An idle run lists its partitions at the times when it would poll.
  const listed = listings;
  await until(() => listings >= listed + 3);
  expect([reads, statSync(`${state}-wal`).mtimeMs]).toEqual([3, written.mtimeMs]);
  rows.push('a');
  wake();
  await until(async () => (await job.get('counts', 'a')) === 2);
  await job.stop();
});

test('an unreachable sink is retried beyond the limit, with the same rows, and with no room holds reading back', async () => {
  const { run, notices } = setUp();
  const read: number[] = [];
  const writes: unknown[] = [];
  const sink = defineSink({
    write(rows, { txid }) {
      if (writes.push([txid, rows, read.length]) <= 3) throw new UnreachableError('down');
    },
  });
  const copy = pipeline('p', (p) => {
    p.source('in', listSource([7, 8]))
      .peek((row) => read.push(row))
      .sink('out', sink);
  });
  await run(copy, { batchSize: 1, conf: { 'leister.retries': 0, 'leister.sink.backlog.bytes': 0 } });
  expect(writes).toEqual([...Array(4).fill([1, [7], 1]), [2, [8], 2]]);
  expect(notices).toEqual(['Retrying: The sink "out" is unreachable: down']);
});

test('a stop while a sink is away says that rows wait for it', async () => {
  const { options, notices } = setUp();
  const sink = defineSink({ write: () => Promise.reject(new UnreachableError('down')) });
  const job = await start(
    pipeline('p', (p) => void p.source('in', listSource([7])).sink('out', sink)),
    options,
  );
  await until(() => notices.length > 0);
  await job.stop();
  expect(notices.at(-1)).toMatch(/"out" has not taken all its committed rows/);
});

test('a sink that keeps throwing stops the run, and the next run delivers its rows', async () => {
  const { run } = setUp();
  const got: unknown[] = [];
  const copy = (write: (rows: unknown[]) => void) =>
    pipeline('p', (p) => void p.source('in', listSource([7])).sink('out', defineSink({ write })));
  await expect(run(copy(() => JSON.parse('{')))).rejects.toThrow(
    /The sink "out" failed: SyntaxError[^]*No row is lost/,
  );
  await run(copy((rows) => got.push(...rows)));
  expect(got).toEqual([7]);
});

test('a source that gives rows without moving is refused, not counted for ever', async () => {
  const stuck = defineSource({
    partitions: () => ['only'],
    read: () => ({ rows: ['a'], position: undefined }),
  });
  await expect(setUp().run(counting(stuck))).rejects.toThrow('rows without a new position');
});

test('a source that falls back to its start when it has no rows is refused', async () => {
  const read = (_: string, at = 0) => (at === 0 ? { rows: ['a'], position: 1 } : { rows: [], position: 0 });
  const looping = defineSource({ partitions: () => ['only'], read });
  await expect(setUp().run(counting(looping))).rejects.toThrow('moved back from 1 to 0');
});

test('a batch that times out is retried smaller until it fits', async () => {
  const { run, get } = setUp();
  const rows = listSource(Array(40).fill('a'));
  // Only a read of a few rows ever answers.
  const slow = defineSource({
    partitions: () => ['only'],
    read: (partition, position, limit) =>
      limit > 20 ? new Promise(() => {}) : (rows as any).read(partition, position, limit),
  });
  await run(counting(slow), { conf: { 'topology.message.timeout.secs': 0.2 } });
  expect(await get('counts', 'a')).toBe(40);
});

test('a throw inside a combiner is laid on its row, and only that row is set aside', async () => {
  const { run, get, letters } = setUp();
  const collect = (refused: number) =>
    pipeline('p', (p) => {
      p.source('in', listSource([1, 2, 3, 4])).persistentAggregate(
        'all',
        combiner({
          zero: () => [] as number[],
          init: (row: number) => [row],
          combine(a, b) {
            a.push(...b);
            if (a.length > b.length && b.includes(refused)) throw new Error('no');
            return a.sort();
          },
        }),
      );
    });
  await expect(run(collect(3))).rejects.toThrow('failed on the row 3 from in/only:3: no');
  await run(collect(3), { onError: 'dead-letter' });
  expect(await get('all', null)).toEqual([1, 2, 4]);
  expect(await letters()).toMatchObject([{ reason: 'error', origin: 'in/only:3', row: '3' }]);
  await run(collect(0), { retryDeadLetters: true });
  expect([await get('all', null), await letters()]).toEqual([[1, 2, 3, 4], []]);
});

test('a retried letter re-enters at its operator, so a sibling branch does not count it again', async () => {
  const { run, get } = setUp();
  const branches = (amountOf: (row: any) => number) =>
    pipeline('p', (p) => {
      const rows = p.source('in', listSource([{ n: 1 }, null, { n: 2 }]));
      rows.persistentAggregate('rows', count());
      rows.map(amountOf).persistentAggregate(
        'total',
        sum((n) => n),
      );
    });
  await run(
    branches((row) => row.n),
    { onError: 'dead-letter' },
  );
  await run(
    branches((row) => row?.n ?? 10),
    { retryDeadLetters: true },
  );
  expect([await get('rows', null), await get('total', null)]).toEqual([3, 13]);
});

test.each([
  ['filter', () => Promise.resolve(false), 'filter returned a promise'],
  ['flatMap', () => 'text', 'Return an array'],
  ['flatMap', () => undefined, 'Return an array'],
  ['map', () => new (class Order {})(), 'An instance of Order cannot be stored'],
])('a wrong result from %s stops the run', async (operator, fn, message) => {
  const wrong = pipeline('p', (p) => {
    const rows: any = p.source('in', listSource([1]));
    rows[operator](fn).sink('out', defineSink({ write() {} }));
  });
  await expect(setUp().run(wrong, { conf: { 'leister.retries': 0 } })).rejects.toThrow(message);
});

test('a switch may be any value that means what it says, and null stands for a default', async () => {
  const program = pipeline(
    'p',
    (p) => void p.source('in', listSource([1])).sink('out', defineSink({ write() {} })),
  );
  const options: any = { drain: 1, follow: '', retryDeadLetters: null, workers: null };
  await expect(setUp().run(program, options)).resolves.toMatchObject({ rows: 1 });
});

test.each([
  [{ workers: 2 }, 'give start its module'],
  [{ batchSize: 0 }, 'batchSize is 0'],
  [{ drain: 'false' }, "drain is 'false'. Give true or false."],
  [{ follow: '0' }, "follow is '0'"],
  [{ standby: 'no' }, "standby is 'no'"],
  [{ overwrite: 'false', from: 'a.db' }, "overwrite is 'false'"],
  [{ workers: '2' }, "workers is '2'"],
  [{ reset: 'in' }, 'Give an array of names'],
  [{ reset: [1] }, 'Give an array of names'],
  [{ conf: new Map() }, 'Give an object of settings'],
  [{ args: ['a=1'] }, 'args is of the wrong type'],
  [{ state: new URL('postgres://u:secret@h/db') }, "state is of the wrong type. Give a file's path"],
  [{ onNotice: 'log' }, 'Give a function'],
  [{ follow: true, drain: true }, 'drain: true says that the input ends here, and follow: true that'],
  [{ standby: true, reset: ['in'] }, 'A standby takes neither `reset` nor `from`'],
  [{ standby: true, from: 'a.db' }, 'in one run without standby: true'],
  [{ folow: true }, 'no option "folow"'],
  [{ conf: { 'leister.cache': 1 } }, 'no configuration key "leister.cache"'],
  [{ conf: { 'topology.acker.executors': 0 } }, 'needs the acker'],
  [{ state: 'mysql://user:secret@127.0.0.1/db' }, /^There is no store for mysql:\/\/ URLs\. Give/],
  [{ state: 'jdbc:postgresql://127.0.0.1:1/db?password=secret' }, "looks like a server's address"],
  [{ state: '"redis://:secret@127.0.0.1:1"' }, "looks like a server's address"],
  [{ state: 'app:secret@127.0.0.1/db' }, "looks like a server's address"],
  [{ state: 'localhost:1' }, "looks like a server's address"],
  [{ state: 'host=127.0.0.1 password=secret' }, "looks like a server's address"],
  [{ state: 'postgres://127.0.0.1:1/db?namespce=a' }, 'no parameter "namespce". Did you mean "namespace"?'],
  [{ state: 'postgres://127.0.0.1:1/db?schema=a' }, 'The schema of a state is "namespace"'],
  [{ state: 'postgres://127.0.0.1:1/db?application_name=a?namespace=b' }, 'Join parameters with "&"'],
  [{ state: 'postgres://127.0.0.1:1/db?password=a&secret' }, /^(?!.*secret).*write & as %26/],
])('the options %j are refused', async (options, message) => {
  await expect(setUp().run(counting(listSource([])), options)).rejects.toThrow(message);
});

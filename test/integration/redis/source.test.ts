import fc from 'fast-check';
import { checkSource } from 'leister/testing';
import { expect, onTestFinished, test } from 'vitest';
import { decode, encode } from '../../../src/base/codec.ts';
import { count, pipeline, start } from '../../../src/index.ts';
import { readRedisStream } from '../../../src/redis.ts';
import { until } from '../../support/cli.ts';
import { tempDir } from '../../support/files.ts';
import { collector, gone } from '../../support/replay.ts';
import { sharedServer } from './support.ts';

const server = sharedServer({ appendonly: 'no' });

/** Plays the engine's part for a new stream. */
function stream(options = {}, follow = false) {
  const key = server.newKey();
  const notices: string[] = [];
  const context = {
    pipeline: 'p',
    name: 'in',
    follow,
    hint: undefined,
    notice: (text) => void notices.push(text),
  };
  let position: unknown;
  let added = 0;
  const sources = [options, { ...options, onLoss: 'skip' }].map((given) =>
    readRedisStream({ url: server.url, stream: key, ...given }),
  );
  const close = () => sources.forEach((source) => source.close!());
  onTestFinished(close);
  async function result(limit = 100, { skip = false } = {}) {
    const got = await sources[Number(skip)].read(key, position, limit, context);
    position = decode(encode(got.position));
    return got;
  }
  return {
    key,
    notices,
    result,
    close,
    /** Adds entries whose ids and `n` count up. */
    async add(entries: number) {
      for (let i = 0; i < entries; i++) await server.send('XADD', key, `${++added}-0`, 'n', added);
    },
    read: async (...args: Parameters<typeof result>) =>
      (await result(...args)).rows.map((row) => +row.fields.n),
  };
}

test('keeps the contract of a source', async () => {
  const newInput = () => {
    const key = server.newKey();
    return {
      source: () => readRedisStream({ url: server.url, stream: key }),
      async add(rows) {
        for (const { id } of rows) await server.send('XADD', key, '*', 'id', id);
      },
      contents: () => server.send('DBSIZE'),
    };
  };
  const { skipped } = await checkSource(newInput, { pick: ({ fields }) => ({ id: Number(fields.id) }) });
  expect(skipped).toEqual([]);
});

test('gives each entry once, with its id and time, and tells its backlog', async () => {
  const { key, add, read, result } = stream();
  await server.send('XADD', key, '0-7', 'a', 'é', '__proto__', '', '', '\ufeff');
  await add(3);
  const first = await result(1);
  const fields = JSON.parse('{"a":"é","__proto__":"","":"\ufeff"}');
  expect(first).toMatchObject({
    rows: [{ stream: key, id: '0-7', time: 0 }],
    progress: { done: 1, total: 4 },
  });
  expect(Object.entries(first.rows[0].fields)).toEqual(Object.entries(fields));
  expect((await result(1)).rows).toEqual([{ stream: key, id: '1-0', time: 1, fields: { n: '1' } }]);
  expect([await read(), await read()]).toEqual([[2, 3], []]);
});

test('starts at the oldest entry that is left, or with latest after the newest', async () => {
  for (const [start, expected] of [
    ['earliest', [3, 5]],
    ['latest', []],
  ] as const) {
    const { key, add, read } = stream({ start });
    await add(5);
    await server.send('XTRIM', key, 'MAXLEN', 3);
    await server.send('XDEL', key, '4-0');
    expect(await read()).toEqual(expected);
    await add(1);
    expect(await read()).toEqual([6]);
  }
});

test('a missing stream is an error, but a following run waits and then misses nothing', async () => {
  await expect(stream().read()).rejects.toThrow(
    /There is no stream "key:\d+" at redis:\/\/127.0.0.1:\d+\. Check the key/,
  );
  const { add, read, notices } = stream({ start: 'latest' }, true);
  expect(await read()).toEqual([]);
  expect(notices).toEqual([expect.stringContaining('yet. Waiting for it.')]);
  await add(2);
  expect(await read()).toEqual([1, 2]);
  const other = stream({}, true);
  await server.send('SET', other.key, 1);
  await expect(other.read()).rejects.toThrow(/that key holds a string/);
});

test('trimming past the position stops the read, unless skipping is asked for', async () => {
  const { key, add, read, notices } = stream();
  await add(7);
  expect(await read(2)).toEqual([1, 2]);
  await server.send('XTRIM', key, 'MINID', 6);
  await expect(read()).rejects.toThrow(
    /has lost 3 entries that had not been read.* up to 2-0.* onLoss: 'skip'/,
  );
  expect(await read(100, { skip: true })).toEqual([6, 7]);
  expect(notices).toEqual([expect.stringMatching(/^WARNING: .* has lost 3 entries/)]);
  await server.send('XTRIM', key, 'MAXLEN', 0);
  await add(1);
  expect(await read()).toEqual([8]);
});

test('after any trims and deletions, exactly the unread entries that went are reported', async () => {
  const step = fc.tuple(
    fc.constantFrom('add', 'add', 'read', 'read', 'trim', 'delete'),
    fc.integer({ min: 1, max: 5 }),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 25, size: 'max' }), async (steps) => {
      const { key, add, read, notices, close } = stream({ onLoss: 'skip' }, true);
      await read();
      let present: number[] = [];
      let [added, last, lost] = [0, 0, 0];
      const remove = (gone: number[]) => {
        lost += gone.filter((n) => n > last).length;
        present = present.filter((n) => !gone.includes(n));
      };
      for (const [action, n] of [...steps, ['read', 1000] as const]) {
        if (action === 'add') {
          await add(n);
          for (let i = 0; i < n; i++) present.push(++added);
        } else if (action === 'trim') {
          await server.send('XTRIM', key, 'MAXLEN', n - 1);
          remove(present.slice(0, Math.max(0, present.length - n + 1)));
        } else if (action === 'delete') {
          const gone = present.at(-n) ?? 0;
          await server.send('XDEL', key, `${gone}-0`);
          remove([gone]);
        } else {
          const expected = present.filter((id) => id > last).slice(0, n);
          expect(await read(n)).toEqual(expected);
          last = expected.at(-1) ?? last;
        }
      }
      close();
      const reported = notices
        .filter((text) => text.startsWith('WARNING'))
        .map((text) => +/lost (\d+) entr/.exec(text)![1]);
      expect(reported.reduce((sum, n) => sum + n, 0)).toBe(lost);
    }),
    { numRuns: 150, seed: 1 },
  );
});

test.for([0, 1, 2, 5])('a stream that was deleted and given %i later entries is noticed', async (entries) => {
  const { key, add, read } = stream();
  await add(2);
  await read();
  await server.send('DEL', key);
  await add(entries);
  await expect(read()).rejects.toThrow(/was deleted.* after it was read up to 2-0/);
  expect(await read(100, { skip: true })).toEqual([3, 4, 5, 6, 7].slice(0, entries));
  await add(1);
  expect(await read()).toEqual([3 + entries]);
});

test.for([[1], [1, 2, 3], [1, 2, 3, 4], [1, 2, 4, 5]])(
  'a stream made again with the ids %j is never skipped over',
  async (ids) => {
    const { key, add, read } = stream();
    await add(3);
    await read();
    await server.send('DEL', key);
    for (const id of ids) await server.send('XADD', key, `${id}-0`, 'n', -id);
    await expect(read(100, { skip: true })).rejects.toThrow(
      /is not the one that was read up to 3-0.* reset: \['in'\]/,
    );
  },
);

test('bytes that are not text, and a repeated field, make dead letters', async () => {
  for (const binary of [false, true]) {
    const { key, result } = stream({ binary });
    await server.send('XADD', key, '1-0', 'a', Buffer.of(0xff));
    await server.send('XADD', key, '2-0', 'a', 1, 'a', 2);
    const { rows, unreadable } = await result();
    expect(rows.map((row) => row.fields)).toEqual(binary ? [{ a: Uint8Array.of(0xff) }] : []);
    expect(unreadable).toEqual(
      [
        {
          origin: `${key}:1-0`,
          cause: expect.stringContaining('not UTF-8'),
          text: '["a",{"base64":"/w=="}]',
        },
        { origin: `${key}:2-0`, cause: 'It has two fields of one name.', text: '["a","1","a","2"]' },
      ].slice(Number(binary)),
    );
  }
});

test('large entries are read a few at a time', async () => {
  const { key, result } = stream();
  for (let i = 0; i < 12; i++) await server.send('XADD', key, '*', 'a', 'x'.repeat(2 ** 20));
  expect([(await result()).rows.length, (await result()).rows.length]).toEqual([8, 4]);
});

test('a following run blocks on its streams, and leaves no connection behind', async () => {
  const keys = [server.newKey(), server.newKey()];
  const clients = async () => objectOfInfo(await server.send('INFO', 'clients'));
  await until(async () => (await clients()).connected_clients === 1);
  const counts = pipeline('counts', (p) => {
    p.source('in', readRedisStream({ url: server.url, stream: keys }))
      .groupBy((entry) => entry.stream)
      .persistentAggregate('n', count());
  });
  const job = await start(counts, { state: `${tempDir()}/s.db`, follow: true, onNotice() {} });
  for (const [i, key] of [...keys, keys[0]].entries()) {
    await until(async () => (await clients()).blocked_clients === 2);
    await server.send('XADD', key, '*', 'a', 1);
    await until(async () => (await job.get('n', key)) === (i === 2 ? 2 : 1));
  }
  expect(await job.stop()).toMatchObject({ rows: 3 });
  await until(async () => (await clients()).connected_clients === 1);
});

const objectOfInfo = (text: string) =>
  Object.fromEntries(Array.from(text.matchAll(/(\w+):(\d+)/g), ([, name, value]) => [name, +value]));

/** A stream of five entries, of which the first was trimmed before a run read the others. */
async function committedStream(options = {}) {
  const { key, add } = stream();
  const collected = collector(() => readRedisStream({ url: server.url, stream: key, ...options }));
  await add(5);
  await server.send('XTRIM', key, 'MAXLEN', 4);
  await collected.run();
  return { key, add, ...collected };
}

test.each([
  ['earliest', ['2', '3', '4', '5', '6', '7']],
  ['latest', ['6', '7']],
])('a stream that was begun at the %s is read again as it was committed', async (start, numbers) => {
  const { add, run, again, rows } = await committedStream({ start });
  expect(await again()).toEqual(rows);
  await add(2);
  await run();
  await add(2);
  expect(rows.map(({ fields }) => fields.n)).toEqual(numbers);
  for (const limit of [1, 3, 100]) expect(await again(limit)).toEqual(rows);
});

test.each([
  ['trimmed', [['XTRIM', 'MAXLEN', 3]], /trimmed.*entry 2-0/],
  ['thinned', [['XDEL', '3-0']], /3 of the 4 rows/],
  ['deleted', [['DEL']], /has been deleted/],
  ['made anew', [['DEL'], ...[2, 3, 4, 5].map((id) => ['XADD', `${id}-0`, 'n', 0])], /made again/],
])('a stream that was %s cannot be read again', async (_, commands, cause) => {
  const { key, again } = await committedStream();
  for (const [command, ...rest] of commands) await server.send(command, key, ...rest);
  await expect(again()).rejects.toMatchObject(gone(cause));
});

import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { writeRedis, type RedisWriter } from '../../../src/redis.ts';
import { built, sinkConformance, type Row } from '../../connectors/sink-conformance.ts';
import { entriesOf, objectOf, ownServer, sharedServer, userUrl, type Server } from './support.ts';

const server = sharedServer();

sinkConformance('writeRedis', {
  async target() {
    const [stream, txidKey] = [server.newKey(), server.newKey()];
    const write = (row: Row, redis: RedisWriter) => {
      redis.xAdd(stream, row);
      redis.hIncrBy(`${stream}:times`, row.id, 1);
    };
    const [url, key] = [server.url, stream].map((text) => JSON.stringify(text));
    return {
      sink: () => writeRedis({ url: server.url, write, txidKey }),
      module: `import { writeRedis } from ${built('redis.js')};
        export default writeRedis({ url: ${url}, write: (row, redis) => redis.xAdd(${key}, row) });`,
      rows: async () =>
        (await entriesOf(server, stream)).map(({ id, text = null, amount }) => ({
          id: +id,
          text,
          amount: +amount,
        })),
      contents: () => server.send('DBSIZE'),
      async refuse(id) {
        await server.send('HSET', `${stream}:times`, id, 'many');
        return () => server.send('HDEL', `${stream}:times`, id);
      },
    };
  },
});

type Call = (redis: RedisWriter) => unknown;

/** A sink whose rows are calls to its writer. */
function sinkAt(url: string) {
  const sink = writeRedis<Call>({ url, write: (call, redis) => call(redis) });
  onTestFinished(() => sink.close!());
  const lineage = server.newKey();
  let txid = 0;
  const context = {
    pipeline: 'p',
    name: 'out',
    lineage,
    mark: undefined as unknown,
    notices: [] as string[],
    notice: (text: string) => void context.notices.push(text),
    committedTxid: async () => txid,
    record: async () => {},
    recordOnDelivery: (mark: unknown) => void (context.mark = mark),
  };
  return {
    context,
    open: async () => sink.open!(context),
    write: async (...calls: Call[]) => sink.write(calls, { lineage, txid: ++txid }, context),
    writeParts: async (parts: () => AsyncIterator<Call[]>) =>
      sink.writeParts!({ [Symbol.asyncIterator]: parts }, { lineage, txid: ++txid }, context),
  };
}

async function contentOf(on: Server, key: string) {
  const type = await on.send('TYPE', key);
  const read = {
    none: () => null,
    string: () => on.send('GET', key),
    hash: async () => objectOf(await on.send('HGETALL', key)),
    list: () => on.send('LRANGE', key, 0, -1),
    set: async () => (await on.send('SMEMBERS', key)).sort(),
    zset: () => on.send('ZRANGE', key, 0, -1, 'WITHSCORES'),
    stream: () => entriesOf(on, key),
  };
  return [type, await read[type]()];
}

test('parts wait in the hash of txids, which keeps nothing of them however the delivery ends', async () => {
  const key = server.newKey();
  const { context, write, writeParts } = sinkAt(
    await userUrl(server, `~${key} ~leister:txids +eval +evalsha +@read +@write`),
  );
  const fields = async () =>
    (await server.send('HKEYS', 'leister:txids')).filter((one) => one.startsWith(`${context.lineage} `));
  const bytes = Buffer.of(255, 0, 10);
  const partsEndingIn = (last: Call, meanwhile?: () => Promise<unknown>) =>
    async function* () {
      yield [(redis: RedisWriter) => redis.rPush(key, bytes)];
      await meanwhile?.();
      yield [() => {}, last];
    };

  await expect(writeParts(partsEndingIn((redis) => redis.incrBy(key, 1)))).rejects.toThrow(
    `INCRBY '${key}' would fail, because the key holds a list`,
  );
  await expect(writeParts(partsEndingIn((redis) => redis.set(key, NaN)))).rejects.toThrow('NaN');
  const lose = async () => {
    expect(await fields()).toHaveLength(2);
    await server.send('HDEL', 'leister:txids', ...(await fields()));
  };
  await expect(writeParts(partsEndingIn(() => {}, lose))).rejects.toMatchObject({ code: 'UNREACHABLE' });
  expect([await fields(), await server.send('EXISTS', key)]).toEqual([[], 0]);

  // It never goes on, as in a run that was killed.
  await new Promise(
    (killed) =>
      void writeParts(
        partsEndingIn(
          () => {},
          () => new Promise(killed),
        ),
      ),
  );
  expect(await fields()).toHaveLength(2);
  await write(() => {});
  expect(await fields()).toHaveLength(1);

  await writeParts(partsEndingIn((redis) => redis.rPush(key, 'last')));
  expect(await fields()).toHaveLength(1);
  expect([await server.send('LPOS', key, bytes), await server.send('LLEN', key)]).toEqual([0, 2]);
});

test('a delivery does what its commands do one by one, or, if any would fail, nothing', async () => {
  const key = fc.constantFrom('a', 'b');
  const name = fc.constantFrom('x', 'y');
  const value = fc.constantFrom('5', '-7', '0', '-0', '05', '1.5', ' 1', '', 'text', '9223372036854775807');
  const by = fc.constantFrom(1, -3, 5n * 10n ** 18n);
  const score = fc.constantFrom(2, -0.5, 1e308);
  const call = (method: string, ...args: fc.Arbitrary<unknown>[]) =>
    fc.tuple(fc.constant(method), key, ...args);
  const families = [
    [call('set', value), call('incrBy', by)],
    [call('hSet', name, value), call('hIncrBy', name, by), call('hDel', name)],
    [call('zAdd', score, name), call('zIncrBy', score, name), call('zRem', name)],
    [call('sAdd', name), call('sRem', name), call('rPush', value), call('xAdd', name, value), call('del')],
  ];
  const any = fc.oneof(...families.flat());
  const deliveries = fc.constantFrom(...families).chain((family) => {
    const mostly = fc.oneof({ arbitrary: fc.oneof(...family), weight: 6 }, any);
    return fc.array(fc.array(mostly, { minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 4 });
  });
  const outcomes = { written: 0, refused: 0 };
  const { write } = sinkAt(server.url);
  const on = await ownServer({ appendonly: 'no' });
  await fc.assert(
    fc.asyncProperty(deliveries, async (all) => {
      const prefix = server.newKey();
      const contents = (of: Server) => Promise.all(['a', 'b'].map((key) => contentOf(of, prefix + key)));
      for (const calls of all as [string, string, ...any[]][][]) {
        const before = await contents(server);
        const replies = await Promise.allSettled(
          calls.map(([method, key, ...args]) =>
            on.send(method, prefix + key, ...(method === 'xAdd' ? ['*'] : []), ...args),
          ),
        );
        const error = await write(
          ...calls.map(([method, key, ...args]): Call => {
            const given = ['hSet', 'xAdd'].includes(method) ? [objectOf(args)] : args;
            return (redis) => redis[method](prefix + key, ...given);
          }),
        ).catch((error) => error);
        const isSound = replies.every(({ status }) => status === 'fulfilled');
        outcomes[error ? 'refused' : 'written']++;
        if (!error) {
          expect(isSound).toBe(true);
          expect(await contents(server)).toEqual(await contents(on));
          continue;
        }
        expect(error.code).toBe('OUTPUT_REFUSED');
        expect(await contents(server)).toEqual(before);
        // The two limits of the check: the top of the 64-bit range, and a key that a removal may have emptied.
        const mayEmpty = calls.some(([method]) => /Del|Rem/.test(method));
        if (isSound) expect(error.message).toMatch(mayEmpty ? /9\.2e18|the key holds/ : /9\.2e18/);
        return;
      }
    }),
    { numRuns: 300, seed: 1 },
  );
  expect(Math.min(outcomes.written, outcomes.refused)).toBeGreaterThan(80);
});

test('writes each kind of value in its documented form', async () => {
  const [hash, stream, bytes] = [server.newKey(), server.newKey(), server.newKey()];
  await sinkAt(server.url).write(
    (redis) =>
      redis.hSet(hash, {
        gone: 1,
        kept: 'k',
        big: 2n ** 70n,
        yes: true,
        at: new Date(0),
        deep: { a: [1, 2n] },
      }),
    (redis) => redis.hSet(hash, { gone: null, kept: undefined }),
    (redis) => redis.expire(hash, '1h'),
    (redis) => redis.set(bytes, Uint8Array.of(0xff, 0)),
    (redis) => [1, 2, 3].forEach((n) => redis.xAdd(stream, { n, none: null }, { maxLength: 2 })),
  );
  expect(objectOf(await server.send('HGETALL', hash))).toEqual({
    kept: 'k',
    big: '1180591620717411303424',
    yes: 'true',
    at: '1970-01-01T00:00:00.000Z',
    deep: '{"a":[1,{"$bigint":"2"}]}',
  });
  expect(Math.ceil((await server.send('TTL', hash)) / 600)).toBe(6);
  expect(await server.send('BITFIELD', bytes, 'GET', 'u16', 0)).toEqual([0xff00]);
  expect(await entriesOf(server, stream)).toEqual([{ n: '2' }, { n: '3' }]);
});

test.for<[Call, RegExp]>([
  [(redis) => redis.incrBy('k', 0.5), /increment is 0.5. Give a whole number, such as cents/],
  [(redis) => redis.incrBy('k', 2 ** 53), /increment is 9007199254740992/],
  [(redis) => redis.set(undefined!, 1), /The key is undefined/],
  [(redis) => redis.set('k', NaN), /The value is NaN/],
  [(redis) => redis.set('k', '\ud800'), /half a surrogate pair/],
  [(redis) => redis.zAdd('k', Infinity, 'm'), /The score is Infinity/],
  [(redis) => redis.xAdd('k', { a: null }), /needs from 1 to 3000 fields/],
  [(redis) => redis.xAdd('k', 'text' as never), /Give an object/],
  [(redis) => redis.xAdd('k', { a: 1 }, { maxLen: 1 } as never), /Did you mean "maxLength"/],
  [(redis) => redis.expire('k', '0s'), /not a duration above zero/],
  [(redis) => redis.expire('k', 3600 as never), /has no unit. Write '3600s' or '3600ms'/],
  [(redis) => redis.expire('k', '3600'), /has no unit/],
  [(redis: any) => redis.set('k', 1, { NX: true }), /set takes 2 arguments, and was also given { NX: true }/],
  [(redis: any) => redis.rPush('k', 1, 2), /rPush takes 2 arguments, and was also given 2/],
  [(redis: any) => redis.del('k', 'l'), /del takes 1 argument, and was also given 'l'/],
  [(redis) => redis.del('leister:txids'), /that key holds the txids/],
  [async (redis) => redis.del('k'), /must not be async/],
])('refuses the whole delivery for %s', async ([call, message]) => {
  const key = server.newKey();
  await expect(sinkAt(server.url).write((redis) => redis.set(key, 1), call)).rejects.toThrow(message);
  expect(await server.send('EXISTS', key)).toBe(0);
});

test('a stream whose ids are used up, or a key that the user may not write, leaves nothing behind', async () => {
  await server.send('XADD', 'ours:full', '18446744073709551615-18446744073709551615', 'a', 1);
  const { write, open, context } = sinkAt(
    await userUrl(server, '~ours:* ~leister:txids +@all -config -sadd'),
  );
  await open();
  expect(context.notices).toEqual([
    expect.stringMatching(/does not show its settings. It can lose delivered rows/),
  ]);
  const first: Call = (redis) => redis.incrBy('ours:n', 1);
  await expect(write(first, (redis) => redis.xAdd('ours:full', { a: 1 }))).rejects.toThrow(/no ids left/);
  await expect(write(first, (redis) => redis.set('theirs', 1))).rejects.toThrow(
    /SET 'theirs' would fail.*ACL/,
  );
  await expect(write(first, (redis) => redis.sAdd('ours:s', 1))).rejects.toThrow(
    /SADD 'ours:s' would fail.*ACL/,
  );
  await write(first);
  expect(await server.send('GET', 'ours:n')).toBe('1');
});

test('a delivery that fills the server is written whole, and the next waits for room', async () => {
  const own = await ownServer({ maxmemory: '7mb' });
  const { write } = sinkAt(own.url);
  // The request takes 4 MB, and the list as much again.
  await write(...Array<Call>(400).fill((redis) => redis.rPush('list', 'x'.repeat(10_000))));
  expect(await own.send('LLEN', 'list')).toBe(400);
  await own.send('CONFIG', 'SET', 'maxmemory', '3mb');
  const next = () =>
    write(
      (redis) => redis.del('other'),
      (redis) => redis.rPush('list', 'y'),
    );
  await expect(next()).rejects.toMatchObject({
    code: 'UNREACHABLE',
    message: expect.stringContaining('OOM'),
  });
  await own.send('CONFIG', 'SET', 'maxmemory', 0);
  await next();
  expect(await own.send('LLEN', 'list')).toBe(401);
});

test('a server that comes back without rows that it acknowledged stops the sink', async () => {
  const own = await ownServer({ appendonly: 'no' });
  const { write, open, context } = sinkAt(own.url);
  await open();
  expect(context.notices).toEqual([
    expect.stringMatching(/can lose delivered rows when it crashes. Set appendonly yes\./),
  ]);
  const add: Call = (redis) => redis.incrBy('n', 1);
  await write(add);
  await own.send('SAVE');
  await write(add);
  await own.restart();
  const lost = /has delivered up to txid 2, but .* has only up to txid 1.* reset: \['out'\]/;
  await expect(write(add)).rejects.toThrow(lost);
  await expect(open()).rejects.toThrow(lost);
  expect(await own.send('GET', 'n')).toBe('1');
  context.mark = undefined;
  await write(add);
  expect(await own.send('GET', 'n')).toBe('2');
});

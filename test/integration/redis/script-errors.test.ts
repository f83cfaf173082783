// Each error that a script raises. Redis and Valkey add the script's place to it, each in its own words.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parseAddress } from '../../../src/io/redis/address.ts';
import { RedisConnection, script } from '../../../src/io/redis/connection.ts';
import { writeRedis } from '../../../src/redis.ts';
import { Namespace } from '../../../src/stores/redis/namespace.ts';
import { SWAP } from '../../../src/stores/redis/writing-scripts.ts';
import { commit, nextInPieces, put } from '../../stores/support.ts';
import { installRedis, installValkey, startRedis } from '../servers/redis.mjs';
import { ownedState, userUrl, type Server } from './support.ts';

const many = (value: number) => ({
  entries: [{ name: 's', keys: [...Array(2500).keys()].map(String), values: Array(2500).fill(value) }],
});

async function expectError(action: Promise<unknown>, code: string, words: string | RegExp) {
  const error: any = await action.catch((error) => error);
  expect(error).toMatchObject({ code });
  expect(error.message).toMatch(words);
  expect(error.message).not.toMatch(/user_script|NaN/);
}

describe.for(Object.entries({ Redis: installRedis, Valkey: installValkey }))('%s', ([, install]) => {
  let server: Server;
  beforeAll(async () => void (server = await startRedis({ appendonly: 'no' }, install())));
  afterAll(() => server?.stop());

  function connect() {
    const connection = new RedisConnection(parseAddress(server.url));
    onTestFinished(() => connection.close());
    return connection;
  }

  /** A state at txid 2. */
  async function owned(url?: string) {
    const made = await ownedState(server, url);
    for (const value of [1, 2]) await commit(made.store, put('"a"', value));
    return made;
  }

  test('a reply is what the script raised, and no more', async () => {
    const raises = script('reads', `error({ err = ARGV[1] })`);
    for (const reply of ['LEISTER EXISTS 7', 'LEISTER DAMAGED a script: b']) {
      await expect(connect().run(raises, [], [reply])).rejects.toMatchObject({ reply });
    }
  });

  test.for([
    ['HSET head format 2', 'STATE_NEWER', /format 2\b/],
    ['HDEL head format', 'STATE_FOREIGN', 'that Leister did not write'],
    ['SET head text', 'STATE_FOREIGN', 'that Leister did not write'],
    ['DEL head', 'STATE_LOST', 'has lost this state'],
    ['HSET head txid 1', 'STATE_LOST', 'older data, at txid 1, though this run had seen txid 2'],
    ['DEL rows:state:s', 'STATE_CORRUPT', ':rows:state:s or its index'],
  ] as const)('after %s', async ([damage, code, words]) => {
    const { store, prefix } = await owned();
    const [command, key, ...rest] = damage.split(' ');
    await server.send(command, prefix + key, ...rest);
    await expectError(store.readEntries('s', ['"a"'], ['']), code, words);
  });

  test('a lost piece, and a lost pin', async () => {
    const { store, prefix } = await owned();
    const next = await nextInPieces(store, [many(1)]);
    await server.send('DEL', `${prefix}staged`);
    await expectError(store.commit(next), 'UNREACHABLE', 'in the middle of a batch');
    await commit(store, many(1));
    const pages = store.query('s')[Symbol.asyncIterator]();
    await pages.next();
    await server.send('HDEL', `${prefix}head`, 'pins');
    await expectError(pages.next(), 'READ_INTERRUPTED', 'changed while it was read');
  });

  test('a restore that finds a state in its place, or the copy of a rival', async () => {
    const { state, prefix } = await owned();
    const space = new Namespace(connect(), state, prefix);
    const swap = (overwrite: string) =>
      space.run(SWAP, ['"new"', overwrite, '0'], [`${prefix}incoming:head`]);
    await expectError(swap('0'), 'STATE_EXISTS', 'at txid 2. ');
    await expectError(swap('1'), 'STATE_LOCKED', 'Another restore');
  });

  test('a right that is missing, in the store and in the sink', async () => {
    const { store } = await owned(await userUrl(server, '+@all ~*:head ~*:state:s ~*:checkpoints %R~*'));
    const refused = /NOPERM .*\nCheck the user's ACL rules/;
    await expectError(commit(store, { outbox: [{ sink: 'out', rows: '[1]' }] }), 'REDIS_REFUSED', refused);
    for (const rules of ['+@all ~* -hset', '+@all ~* -type']) {
      const url = await userUrl(server, rules);
      const sink = writeRedis<number>({ url, write: (n, redis) => redis.incrBy('n', n) });
      onTestFinished(() => sink.close!());
      const context: any = { pipeline: 'p', name: 'out', lineage: 'a' };
      const write = async () => sink.write([1], { lineage: 'a', txid: 1 }, context);
      await expectError(write(), 'REDIS_REFUSED', "Check the user's ACL rules");
    }
    expect(await server.send('GET', 'n')).toBeNull();
  });
});

// The conformance suite, and what only Redis can do to a store.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { takeStore } from '../../../src/stores/open-store.ts';
import { redisServer } from '../../../src/stores/redis/server.ts';
import { storeConformance } from '../../stores/conformance.ts';
import { collect, commit, NAMES, nextCommit, nextInPieces, put } from '../../stores/support.ts';
import { tempDir } from '../../support/files.ts';
import { objectOf, ownedState, ownServer, sharedServer, userUrl } from './support.ts';

const server = sharedServer({ appendonly: 'no' });

storeConformance(() => server.newState());

const owned = (url?: string) => ownedState(server, url);

const range = (count: number) => Array.from({ length: count }, (_, i) => i);
const setAll = (count: number, value: number) => ({
  entries: [{ name: 's', keys: range(count).map(String), values: Array(count).fill(value) }],
});
const keysUnder = async (prefix: string) =>
  (await server.send('KEYS', `${prefix}*`)).map((key) => key.slice(prefix.length)).sort();

test('the keys of format 1 are read, and written again the same', async () => {
  const rows = {
    'state:s': { '"a"': '3', '"b"\0w': '[1]\n0.5\n-10\n0\n*' },
    'timers:event:s': { 'c0140000000000001"a"\0id': '=7*' },
    partitions: {
      '["in","p"]':
        '1\n{"source":"in","partition":"p","label":"l","position":"9","rows":2,"activeMs":3,"times":[]}',
    },
    'outbox:out': { '00000000000000010000000000000000': 'L\n[1]*' },
    letters: {
      '0000000000000001':
        '{"id":1,"txid":1,"reason":"late","origin":"o","cause":"c","row":"1","operator":"in","retry":null}',
    },
    checkpoints: {
      '0000000000000001': '{"txid":1,"timeMs":0,"rows":1,"deadLetters":1,"watermark":null,"positions":[]}',
    },
  };
  const head = {
    ...{
      format: 1,
      revision: 4,
      pipeline: 'p',
      lineage: 'L',
      owner: '',
      attempt: 2,
      txid: 1,
      rows: 1,
      last: null,
    },
    ...{
      progress: { watermarks: [], drain: null, drained: false },
      names: NAMES,
      letterIdMax: 1,
      rewinds: [],
    },
    ...{ 'mark:out': '5', 'count:state:s': 1, 'count:timers:event:s': 1, 'count:outbox:out': 1 },
  };
  for (const [table, content] of Object.entries(rows)) {
    head[`size:${table}`] = Object.keys(content).length;
    await server.send('HSET', `leister:frozen:rows:${table}`, ...Object.entries(content).flat());
    await server.send(
      'ZADD',
      `leister:frozen:order:${table}`,
      ...Object.keys(content).flatMap((id) => [0, id]),
    );
  }
  await server.send(
    'HSET',
    'leister:frozen:head',
    ...Object.entries(head).flatMap(([k, v]) => [k, JSON.stringify(v)]),
  );

  const store = await redisServer.open(`${server.url}?namespace=frozen`);
  onTestFinished(() => store.close());
  expect(await collect(store.query('s'))).toEqual([
    { key: '"a"', value: 3, start: null, end: null },
    { key: '"b"', value: 0.5, start: -10, end: 0 },
  ]);
  expect(await store.lastTimer('s', 'event')).toEqual({
    time: 5,
    phase: 1,
    key: '"a"',
    id: 'id',
    value: '7',
  });
  expect(await store.nextDelivery('out')).toEqual({ lineage: 'L', txid: 1, parts: ['[1]'] });
  expect(await store.partitions()).toMatchObject([{ source: 'in', partition: 'p', position: '9' }]);
  expect([await store.sinkMark('out'), await store.openWindows('s'), await store.waitingRows('s')]).toEqual([
    '5',
    1,
    1,
  ]);

  const from = join(tempDir(), 'saved.db');
  await store.savepoint(from);
  await (await takeStore(`${server.url}?namespace=thawed`, { from })).release();
  const canonical = (text: string) => (text[0] === '{' ? JSON.parse(text) : text);
  for (const [table, content] of Object.entries(rows)) {
    const found = objectOf(await server.send('HGETALL', `leister:thawed:rows:${table}`));
    expect(Object.keys(found).sort()).toEqual(Object.keys(content));
    for (const [id, text] of Object.entries(content)) expect(canonical(found[id])).toEqual(canonical(text));
  }
  expect(await keysUnder('leister:thawed:')).toEqual(await keysUnder('leister:frozen:'));
});

test('a newer format and keys of another program are refused and left alone', async () => {
  await server.send('HSET', 'leister:newer:head', 'format', 2);
  await server.send('HSET', 'leister:hash:head', 'a', 1);
  await server.send('SET', 'leister:text:head', 1);
  for (const [name, code] of Object.entries({
    newer: 'STATE_NEWER',
    hash: 'STATE_FOREIGN',
    text: 'STATE_FOREIGN',
  })) {
    const before = await server.send('DUMP', `leister:${name}:head`);
    await expect(redisServer.open(`${server.url}?namespace=${name}`)).rejects.toMatchObject({ code });
    expect(await server.send('DUMP', `leister:${name}:head`)).toBe(before);
  }
});

test.for(['rows:state:s', 'order:state:s', 'head'])(
  'an evicted %s is never taken for empty state',
  async (key) => {
    const { store, state, prefix } = await owned();
    await commit(store, put('"a"', 1));
    const from = join(tempDir(), 'saved.db');
    await store.savepoint(from);
    const next = await nextCommit(store, { outbox: [{ sink: 'out', rows: '[1]' }] }, put('"a"', 2));
    await server.send('DEL', prefix + key);
    const code = key === 'head' ? 'STATE_LOST' : 'STATE_CORRUPT';
    await expect(store.commit(next)).rejects.toMatchObject({ code });
    expect(await keysUnder(prefix)).not.toContain('rows:outbox:out');

    const later = await redisServer.open(state);
    onTestFinished(() => later.close());
    for (const read of [
      () => later.isEmpty('s'),
      () => later.readEntries('s', ['"a"'], ['']),
      () => collect(later.query('s')),
    ]) {
      await expect(read()).rejects.toMatchObject({ code: 'STATE_CORRUPT' });
    }
    await (await takeStore(state, { from, overwrite: true })).release();
    expect(await later.readEntries('s', ['"a"'], [''])).toEqual([1]);
  },
);

test('a commit that the user may make only in part is not begun', async () => {
  const rules = '+@all ~*:head ~*:state:s ~*:checkpoints %R~*';
  const { store } = await owned(await userUrl(server, rules));
  await commit(store, put('"a"', 1));
  await expect(commit(store, put('"a"', 2), { outbox: [{ sink: 'out', rows: '[1]' }] })).rejects.toThrow(
    /NOPERM/,
  );
  expect([(await store.head()).txid, await store.readEntries('s', ['"a"'], [''])]).toEqual([1, [1]]);
});

test('pieces wait on the server, and go with their commit or with the next recovery', async () => {
  const { store, prefix } = await owned();
  const sets = [setAll(2500, 1), { outbox: [{ sink: 'out', rows: `[${range(5000)}]` }] }];
  const next = await nextInPieces(store, sets);
  expect(JSON.stringify(next.handles).length).toBeLessThan(1000);
  expect(await keysUnder(prefix)).toEqual(['head', 'staged']);
  await store.recover('me', false);
  await store.stage(next, put('"stale"', 1), 'piece');
  expect(await keysUnder(prefix)).toEqual(['head']);
  expect(await store.commit(await nextInPieces(store, sets))).toBe('committed');
  expect(await keysUnder(prefix)).not.toContain('staged');
});

test('a commit that has lost one of its pieces is not begun', async () => {
  const { store, prefix } = await owned();
  const next = await nextInPieces(store, [put('"a"', 1), setAll(2500, 1)], (place) => place === 1);
  await server.send('HDEL', `${prefix}staged`, (await server.send('HKEYS', `${prefix}staged`)).sort().at(-1));
  await expect(store.commit(next)).rejects.toMatchObject({ code: 'UNREACHABLE' });
  expect([(await store.head()).txid, await keysUnder(prefix)]).toEqual([0, ['head', 'staged']]);
});

test('during a long commit, other clients find the server unreachable and then see all of it', async () => {
  const own = await ownServer({ appendonly: 'no', 'busy-reply-threshold': 1 });
  const { store, state } = await owned(own.url);
  const reader = await redisServer.read(state);
  onTestFinished(() => reader.close());
  const sets = range(10).map((set) => ({
    entries: [{ name: 's', keys: range(10_000).map((i) => `${10 * i + set}`), values: range(10_000) }],
  }));
  const committing = store.commit(await nextInPieces(store, sets));
  const answers = new Set<unknown>();
  while (!answers.has(1))
    answers.add(
      await reader.head().then(
        ({ txid }) => txid,
        ({ code }) => code,
      ),
    );
  expect([...answers].filter((answer) => answer !== 0)).toEqual(['UNREACHABLE', 1]);
  expect(await committing).toBe('committed');
  expect(await collect(reader.query('s'))).toHaveLength(100_000);
});

test('a full server takes no commit, but can still be saved and emptied', async () => {
  const own = await ownServer({ appendonly: 'no' });
  const { store } = await owned(own.url);
  await commit(store, setAll(1500, 1));
  await own.send('CONFIG', 'SET', 'maxmemory', 1);
  await expect(commit(store, setAll(2, 2))).rejects.toMatchObject({ code: 'UNREACHABLE' });
  expect(await store.savepoint(join(tempDir(), 'saved.db'))).toBe(1);
  await store.alter({ pipeline: 'p', declare: NAMES, reset: ['s'] });
  expect(await store.isEmpty('s')).toBe(true);
});

test.for(['commit', 'recovery'])('after the server loses a %s, every call fails for good', async (lost) => {
  const own = await ownServer({ appendonly: 'no' });
  const { store, state } = await owned(own.url);
  await commit(store, put('"a"', 1));
  await own.send('SAVE');
  await (lost === 'commit' ? commit(store, put('"a"', 2)) : store.recover('me', false));
  await own.restart();
  if (lost === 'commit') {
    // Another connection, which never saw that commit, makes up the revisions.
    const other = await redisServer.open(state);
    for (let i = 0; i < 3; i++) await other.recover('me', false);
    await other.close();
  }
  await store.head().catch(() => {});
  for (const call of [() => store.recover('me', false), () => store.readEntries('s', ['"a"'], [''])]) {
    await expect(call()).rejects.toMatchObject({ code: 'STATE_LOST' });
  }
});

test('a task that a failover left on the old primary contributes nothing that it read there', async () => {
  const own = await ownServer({ appendonly: 'no' });
  const { store, state } = await owned(own.url);
  await commit(store, put('"a"', 1));
  const { owner, attempt } = await store.head();
  const unreachable = { code: 'UNREACHABLE' };
  await expect(store.stage({ owner, attempt: attempt + 1 }, put('"a"', 2))).rejects.toMatchObject(
    unreachable,
  );

  // It has no password for its new primary, so it stays behind.
  await own.send('REPLICAOF', '127.0.0.1', server.port);
  await expect(store.readEntries('s', ['"a"'], [''])).rejects.toMatchObject(unreachable);
  const reader = await redisServer.read(state);
  onTestFinished(() => reader.close());
  expect(await reader.savepoint(join(tempDir(), 'saved.db'))).toBe(1);
  await own.send('REPLICAOF', 'NO', 'ONE');
  expect(await commit(store, put('"a"', 2))).toBe('committed');
});

test('readers that began at different commits each see their own, whatever is added and removed', async () => {
  const { store, prefix } = await owned();
  const model = new Map(range(3000).map((i) => [String(i * 2), 0]));
  await commit(store, { entries: [{ name: 's', keys: [...model.keys()], values: [...model.values()] }] });
  const readers: { expected: string; seen: string[]; pages: AsyncIterator<any[]>; done?: boolean }[] = [];
  for (let round = 1; round <= 3 || readers.some(({ done }) => !done); round++) {
    if (round <= 3) {
      const expected = [...model.keys()]
        .sort()
        .map((key) => `${key}=${model.get(key)}`)
        .join();
      readers.push({ expected, seen: [], pages: store.query('s')[Symbol.asyncIterator]() });
    }
    for (const reader of readers) {
      const { value = [], done } = await reader.pages.next();
      reader.seen.push(...value.map((row) => `${row.key}=${row.value}`));
      reader.done = done;
    }
    const changes = new Map(
      fc.sample(fc.noBias(fc.tuple(fc.nat(6000).map(String), fc.boolean())), { numRuns: 2000, seed: round }),
    );
    for (const [key, stays] of changes) void (stays ? model.set(key, round) : model.delete(key));
    const values = Array.from(changes.values(), (stays) => (stays ? round : null));
    await commit(store, { entries: [{ name: 's', keys: [...changes.keys()], values }] });
  }
  for (const { seen, expected } of readers) expect(seen.join()).toBe(expected);
  expect((await keysUnder(prefix)).join()).not.toContain('pin');
});

test('a savepoint taken while commits go on holds exactly one of them', async () => {
  const { store, state } = await owned();
  await commit(store, setAll(3000, 1));
  const reader = await redisServer.read(state);
  onTestFinished(() => reader.close());
  const from = join(tempDir(), 'saved.db');
  let isSaving = true;
  const saving = reader.savepoint(from).finally(() => (isSaving = false));
  for (let next = 2; isSaving; next++) await commit(store, setAll(3000, next));
  const txid = await saving;
  const copy = await takeStore(join(tempDir(), 'copy.db'), { from });
  onTestFinished(copy.release);
  expect((await collect(copy.store.query('s'))).map(({ value }) => value)).toEqual(Array(3000).fill(txid));
  expect((await copy.store.checkpoints(1))[0].txid).toBe(txid);
  expect((await store.head()).txid).toBeGreaterThan(txid);
});

test('a reader that was killed costs nothing once its lease is over, and one that wakes up is told', async () => {
  const { store, prefix } = await owned();
  await commit(store, setAll(2500, 1));
  const pages = store.query('s')[Symbol.asyncIterator]();
  await pages.next();
  await commit(store, setAll(2500, 2));
  const [pin] = Object.keys(JSON.parse(await server.send('HGET', `${prefix}head`, 'pins')));
  expect(await server.send('HLEN', `${prefix}rows:pin:${pin}`)).toBe(2501);
  await server.send('HSET', `${prefix}head`, 'pins', JSON.stringify({ [pin]: 1 }));
  await commit(store, setAll(1, 3));
  expect((await keysUnder(prefix)).join()).not.toContain('pin');
  await expect(pages.next()).rejects.toMatchObject({ code: 'READ_INTERRUPTED' });
});

test('a user who may only read gets one commit or an error, never a mixture', async () => {
  const { store, namespace } = await owned();
  await commit(store, setAll(2500, 1));
  const reader = await redisServer.read(
    `${await userUrl(server, '~leister:* +@read +eval +evalsha')}?namespace=${namespace}`,
  );
  onTestFinished(() => reader.close());
  expect(await collect(reader.query('s'))).toHaveLength(2500);
  const path = join(tempDir(), 'saved.db');
  expect([await reader.savepoint(path), existsSync(path)]).toEqual([1, true]);
  const pages = reader.query('s')[Symbol.asyncIterator]();
  await pages.next();
  await commit(store, setAll(2500, 2));
  await expect(pages.next()).rejects.toMatchObject({ code: 'READ_INTERRUPTED' });
  expect(await collect(reader.query('s', { from: '24', limit: 2 }))).toMatchObject([
    { key: '24', value: 2 },
    { key: '240', value: 2 },
  ]);
});

// What every store must do. Expected values come from plain maps and from sorting UTF-8 bytes.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { joinStore, openReader, takeStore } from '../../src/stores/open-store.ts';
import type { Store, StoredTimer, StoreReader } from '../../src/contracts/store.ts';
import { encodeKey, hashText } from '../../src/base/key.ts';
import { tempDir } from '../support/files.ts';
import { collect, commit, NAMES, nextCommit, nextInPieces, ownedStore, put } from './support.ts';

const DECLARED = [
  ...NAMES,
  { name: `t "é'`, kind: 'window', detail: 'tumbling(10)', fields: { z: 'count', a: 'sum' } },
  { name: 'in', kind: 'source', detail: 'custom' },
  { name: 'in "2"', kind: 'source', detail: 'custom' },
];
const OTHER = DECLARED[2]!.name;
const ODD = `nul \0, lone \ud800, quote ' " \\ {a,b} NULL 😀`;
/** Free text that every store keeps as it is. */
const FREE = ODD.toWellFormed();
/** Text that does not compress, so that it is too long for any index. */
const noise = (length: number) =>
  Array.from({ length }, (_, i) => String.fromCodePoint(0x4e00 + (hashText(`${i}`) % 9000))).join('');
const LONG = noise(1500);
const TEXTS = [
  '',
  'a',
  'B',
  'a b',
  'a"',
  'é',
  '\uffff',
  '😀',
  'NULL',
  LONG,
  `${LONG}a`,
  `${LONG}B`,
  `${LONG}é`,
  LONG.slice(0, 256),
  '😀'.repeat(200),
  '😀'.repeat(300),
];

const byBytes = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const timer = (time: number, phase: 0 | 1 | 2, key = '"a"', id = '') => ({
  time,
  phase,
  key,
  id,
  value: null,
});
const setTimers = (set: StoredTimer[], deleted: StoredTimer[] = [], clock: 'event' | 'wall' = 'event') => ({
  timers: [{ name: 's', clock, set, deleted }],
});
const letter = (origin: string, reason: 'late' | 'error' = 'late', operator = 'in > map') => ({
  ...{ reason, origin, operator },
  ...{ cause: FREE, row: JSON.stringify(ODD), retry: '[1]' },
});
const partition = (source: string, id: string, rows = 1) => ({
  ...{ source, partition: id, label: FREE, position: `{"at":${rows}}`, rows, activeMs: 1_700_000_000_123 },
  times: [{ watermark: -5, raisedBy: ODD }],
});

type Entry = [
  key: string,
  subkey: string,
  value: number | string | null,
  shown?: number | string,
  start?: number,
];
const entries = (name: string, ...list: Entry[]) => ({
  entries: [
    {
      name,
      keys: list.map((entry) => entry[0]),
      values: list.map((entry) => entry[2]),
      details: {
        subkeys: list.map((entry) => entry[1]),
        shown: list.map((entry) => entry[3] ?? null),
        starts: list.map((entry) => entry[4] ?? null),
        ends: list.map((entry) => (entry[4] === undefined ? null : entry[4] + 10)),
      },
    },
  ],
});

const allTimers = (store: Store, clock: 'event' | 'wall' = 'event') =>
  store.readTimers('s', clock, { after: undefined, limit: 10_000, task: 0, tasks: 1 });
const allLetters = (store: StoreReader) => store.letters({ afterId: 0, limit: 1000 });

async function take(state: string, restore = {}) {
  const { store, release } = await takeStore(state, restore);
  onTestFinished(release);
  return Object.assign(store, { release });
}

/** Commits something of every kind, leaving the store at txid 3. */
async function fill(store: Store) {
  const many = Array.from({ length: 2500 }, (_, i): Entry => [`${i}`, '', i / 7]);
  await commit(
    store,
    entries(
      's',
      ...many,
      [encodeKey(LONG), LONG, encodeKey(LONG)],
      ['"a"', 'w', '[1]', 0.1, -10],
      ['"b"', '', `[${encodeKey(LONG)}]`, encodeKey(LONG)],
    ),
    {
      outbox: ['[1]', '[2]'].map((rows) => ({ sink: 'out', rows })),
    },
  );
  await store.updateSink('me', 'out', { mark: '"m"' });
  await commit(
    store,
    setTimers([timer(-1, 0), { ...timer(2 ** 53, 1, encodeKey(LONG), LONG), value: '{"a":1}' }]),
    setTimers([timer(7, 2)], [], 'wall'),
    { partitions: [partition('in', ODD)], letters: [letter('a'), letter('b'), letter('c')] },
  );
  const writes = {
    partitions: [partition('in', LONG)],
    removedLetters: [3],
    outbox: [{ sink: 'out', rows: '[3]' }],
  };
  const progress = {
    watermarks: [['s', 5] as const],
    drain: { name: 's', horizon: { event: 9, wall: null } },
    drained: false,
  };
  await store.commit({ ...(await nextCommit(store, writes)), progress });
}

async function contentsOf(store: Store) {
  const { pipeline, txid, rows, progress, last } = await store.head();
  return {
    head: { pipeline, txid, rows, progress, last },
    catalog: await store.catalog(),
    counts: await store.counts(),
    shown: JSON.stringify(await collect(store.query('s'))),
    hidden: await store.readEntries('s', [encodeKey(LONG), '"a"'], [LONG, 'w']),
    timers: [await allTimers(store), await allTimers(store, 'wall')],
    share: await store.readTimers('s', 'event', {
      after: undefined,
      limit: 9,
      task: hashText('"a"') % 7,
      tasks: 7,
    }),
    partitions: [await store.partitions(), await store.partitions(2)],
    letters: await allLetters(store),
    checkpoints: await store.checkpoints(10),
    delivery: await store.nextDelivery('out'),
    mark: await store.sinkMark('out'),
  };
}

/** `newState` gives a value for `--state` that holds nothing yet. */
export function storeConformance(newState: () => Promise<string>) {
  /** A store owned by `me`. */
  async function owned(state?: string) {
    const store = await take(state ?? (await newState()));
    await store.alter({ pipeline: 'p', declare: DECLARED, reset: [] });
    await store.recover('me', true);
    return store;
  }

  describe('fencing', () => {
    test('new state is empty, and reading does not create it', async () => {
      const state = await newState();
      for (let twice = 0; twice < 2; twice++)
        await expect(openReader(state)).rejects.toMatchObject({ code: 'NO_STATE' });
      const store = await take(state);
      const progress = { watermarks: [], drain: null, drained: false };
      expect(await store.head()).toMatchObject({ pipeline: null, txid: 0, rows: 0, last: null, progress });
      expect(await store.counts()).toEqual({ deadLetters: 0, lastLetterId: 0, undelivered: [] });
      expect((await store.head()).lineage).not.toBe((await (await owned()).head()).lineage);
      expect(await store.catalog()).toEqual([]);
    });

    test('a commit needs the current owner, the current attempt and the next txid', async () => {
      const store = await owned();
      const good = await nextCommit(store, put('"a"', 1));
      for (const wrong of [{ owner: 'other' }, { attempt: good.attempt - 1 }, { txid: 2 }, { txid: 0 }]) {
        expect(await store.commit({ ...good, ...wrong })).toBe('fenced');
      }
      expect(await store.isEmpty('s')).toBe(true);
      expect(await store.commit(good)).toBe('committed');
      expect(await store.commit(good)).toBe('fenced');
    });

    test('a recovery or an alteration fences the batch in flight', async () => {
      const store = await owned();
      const first = await nextCommit(store, put('"a"', 1));
      expect(await store.recover('me', false)).toMatchObject({
        owner: 'me',
        attempt: first.attempt + 1,
        txid: 0,
      });
      expect(await store.commit(first)).toBe('fenced');
      const second = await nextCommit(store, put('"a"', 2));
      await store.alter({ pipeline: 'p', declare: [], reset: [] });
      expect(await store.commit(second)).toBe('fenced');
      expect(await store.recover('me', false)).toBeUndefined();
      expect(await store.isEmpty('s')).toBe(true);
    });

    test('a superseded owner can neither recover, commit nor move a sink', async () => {
      const store = await owned();
      await commit(store, { outbox: [{ sink: 'out', rows: '[1]' }] });
      const stale = await nextCommit(store, put('"a"', 1));
      await store.recover('next', true);
      expect(await store.recover('me', false)).toBeUndefined();
      expect(await store.commit(stale)).toBe('fenced');
      expect(await store.updateSink('me', 'out', { delivered: 1, mark: '1' })).toBe(false);
      expect(await store.nextDelivery('out')).toMatchObject({ txid: 1, parts: ['[1]'] });
      expect(await store.sinkMark('out')).toBeUndefined();
    });

    test('handles are plain data that another connection commits, and only those named count', async () => {
      const state = await newState();
      const store = await owned(state);
      const other = await joinStore(state);
      onTestFinished(() => other.close());
      const first = await nextCommit(other, put('"a"', 1));
      const second = await nextCommit(other, put('"b"', 2));
      await nextCommit(other, put('"a"', 99));
      expect(await store.commit(structuredClone(first))).toBe('committed');
      expect(await other.readEntries('s', ['"a"', '"b"'], ['', ''])).toEqual([1, null]);
      expect(await store.commit({ ...second, txid: 2 })).toBe('committed');
      expect(await other.readEntries('s', ['"a"', '"b"'], ['', ''])).toEqual([1, 2]);
    });

    test('of commits that race for a txid, one wins whole', async () => {
      const state = await newState();
      const stores = [await owned(state), await joinStore(state), await joinStore(state)];
      onTestFinished(async () => void (await Promise.all(stores.slice(1).map((store) => store.close()))));
      for (let txid = 1; txid <= 5; txid++) {
        const commits = await Promise.all(
          stores.map((store, i) =>
            nextCommit(store, put('"a"', i), { outbox: [{ sink: 'out', rows: `[${i}]` }] }),
          ),
        );
        const results = await Promise.all(stores.map((store, i) => store.commit(commits[i]!)));
        expect(results.toSorted()).toEqual(['committed', 'fenced', 'fenced']);
        const winner = results.indexOf('committed');
        expect(await stores[0]!.readEntries('s', ['"a"'], [''])).toEqual([winner]);
        expect(await stores[0]!.nextDelivery('out')).toMatchObject({ txid, parts: [`[${winner}]`] });
        await stores[0]!.updateSink('me', 'out', { delivered: txid });
      }
    });

    test('a commit that fails midway leaves nothing', async () => {
      const store = await owned();
      const broken = { entries: [{ name: 'undeclared', keys: ['1'], values: [1] }] };
      const outbox = [{ sink: 'out', rows: '[1]' }];
      await expect(commit(store, put('"a"', 1), { outbox }, broken)).rejects.toThrow();
      expect((await store.head()).txid).toBe(0);
      expect([await store.isEmpty('s'), await store.nextDelivery('out')]).toEqual([true, undefined]);
    });
  });

  describe('pieces', () => {
    const SETS = 120;
    const range = (length: number) => Array.from({ length }, (_, i) => i);

    test('a commit of many pieces and ordinary write sets holds them all, in the order of the handles', async () => {
      const state = await newState();
      const store = await owned(state);
      const other = await joinStore(state);
      onTestFinished(() => other.close());
      const old = range(SETS);
      await commit(
        store,
        entries('s', ...old.map((i): Entry => [`"old${i}"`, '', i])),
        setTimers(old.map((i) => timer(i, 0))),
        { letters: [letter('first'), letter('second')] },
      );
      // The keys of all sets interleave, and every tenth set is long.
      const keysOf = (set: number) => range(set % 10 === 0 ? 1200 : 3).map((i) => i * SETS + set);
      const valueOf = (key: number) =>
        key === 0 ? JSON.stringify(noise(40_000)) : `"${'v'.repeat(30)}${key}"`;
      const sets = range(SETS).map((set) => ({
        entries: [
          ...entries('s', [`"old${set}"`, '', set % 2 ? null : -set - 1]).entries,
          ...entries(OTHER, ...keysOf(set).map((key): Entry => [`${key}`, 'w', '0', valueOf(key), 0]))
            .entries,
        ],
        ...setTimers([{ ...timer(1000 + set, 1), value: `${set}` }], [timer(set, 0)]),
        outbox: [`[${set}]`, JSON.stringify([ODD, set])].map((rows) => ({ sink: 'out', rows })),
        letters: [letter(`${set}a`), letter(`${set}b`)],
        ...(set === 7 && { removedLetters: [1], partitions: [partition('in', ODD)] }),
      }));
      const next = await nextInPieces(other, [...sets, {}], (place) => place % 7 !== 3);
      await nextInPieces(other, [put('"unnamed"', 1)]);
      expect(await store.readEntries('s', ['"old1"'], [''])).toEqual([1]);
      expect(await store.counts()).toEqual({ deadLetters: 2, lastLetterId: 2, undelivered: [] });
      expect(await store.commit(structuredClone(next))).toBe('committed');
      expect(await store.commit(next)).toBe('fenced');

      const shown = async (name: string) =>
        new Map((await collect(other.query(name))).map(({ key, value }) => [key, value]));
      const keys = range(SETS).flatMap(keysOf);
      expect(await shown('s')).toEqual(
        new Map(old.filter((i) => i % 2 === 0).map((i) => [`"old${i}"`, -i - 1])),
      );
      expect(await shown(OTHER)).toEqual(new Map(keys.map((key) => [`${key}`, valueOf(key)])));
      expect(await store.openWindows(OTHER)).toBe(keys.length);
      expect(await allTimers(store)).toEqual(sets.flatMap(({ timers }) => timers[0]!.set));
      expect((await store.nextDelivery('out'))?.parts).toEqual(
        sets.flatMap(({ outbox }) => outbox.map(({ rows }) => rows)),
      );
      expect(await allLetters(store)).toEqual([
        { ...letter('second'), id: 2, txid: 1 },
        ...sets.flatMap(({ letters }) => letters).map((one, i) => ({ ...one, id: i + 3, txid: 2 })),
      ]);
      expect(await store.counts()).toEqual({
        deadLetters: 2 * SETS + 1,
        lastLetterId: 2 * SETS + 2,
        undelivered: [{ sink: 'out', txids: 1 }],
      });
      expect(await store.partitions(1)).toEqual([partition('in', ODD)]);
      expect(await store.checkpoints(1)).toMatchObject([
        { txid: 2, deadLetters: 2 * SETS, positions: [{ source: 'in', rows: 1 }] },
      ]);
    });

    test('pieces of an abandoned attempt never show, and a commit that fails midway leaves none', async () => {
      const store = await owned();
      const outbox = [{ sink: 'out', rows: '[1]' }];
      const stale = await nextInPieces(store, [put('"a"', 1), { outbox }]);
      await store.recover('me', false);
      await store.stage(stale, put('"b"', 1), 'piece');
      expect(await store.commit(stale)).toBe('fenced');
      const broken = { entries: [{ name: 'undeclared', keys: ['1'], values: [1] }] };
      const failing = nextInPieces(store, [put('"c"', 1), { outbox }, broken]).then((next) =>
        store.commit(next),
      );
      await expect(failing).rejects.toThrow();
      expect(await store.commit(await nextInPieces(store, [put('"d"', 1)]))).toBe('committed');
      expect(await collect(store.query('s'))).toMatchObject([{ key: '"d"', value: 1 }]);
      expect(await store.nextDelivery('out')).toBeUndefined();
    });
  });

  describe('entries and timers', () => {
    test('any key and any number come back exactly, singly and in bulk', async () => {
      const odd = fc.constantFrom(ODD, '\ud800', '\ud801', "'; DROP TABLE entries", noise(60_000), ...TEXTS);
      const key = fc.oneof(fc.string({ unit: 'binary' }), fc.integer(), odd).map(encodeKey);
      const number = fc.double({ noNaN: true, noDefaultInfinity: true }).filter((n) => n !== 0);
      const text = fc.constantFrom('"12"', 'null', 'true', '[1]', JSON.stringify(ODD), null);
      const pair = fc.tuple(key, fc.oneof(number, fc.maxSafeInteger(), text));
      const store = await owned();
      const model = new Map();
      await fc.assert(
        fc.asyncProperty(
          fc.uniqueArray(pair, { selector: ([k]) => k, maxLength: 300, size: 'max' }),
          async (pairs) => {
            await commit(store, {
              entries: [{ name: 's', keys: pairs.map(([k]) => k), values: pairs.map(([, v]) => v) }],
            });
            for (const [k, v] of pairs) model.set(k, v);
            const keys = [...model.keys()];
            expect(await store.readEntries('s', keys, Array(keys.length).fill(''))).toEqual([
              ...model.values(),
            ]);
          },
        ),
        { seed: 1, numRuns: 12, endOnFailure: true },
      );
      const kept = [...model].filter(([, value]) => value !== null).sort(([a], [b]) => byBytes(a, b));
      expect((await collect(store.query('s'))).map(({ key, value }) => [key, value])).toEqual(kept);
      for (const from of ['"', '"a\0', `"${LONG}`, '1', '~']) {
        const found = await collect(store.query('s', { from, limit: 5 }));
        const later = kept.map(([key]) => key).filter((key) => byBytes(key, from) >= 0);
        expect(found.map(({ key }) => key)).toEqual(later.slice(0, 5));
      }
      expect([await store.isEmpty('s'), await store.isEmpty(OTHER)]).toEqual([false, true]);
    });

    test('ranges are half-open, limited and in code point order, also for long subkeys', async () => {
      const store = await owned();
      const keys = ['1', '12', encodeKey(`${LONG}1`), encodeKey(`${LONG}2`)];
      const all = keys.flatMap((key, k) => TEXTS.map((subkey, i): Entry => [key, subkey, 100 * k + i]));
      await commit(store, entries('s', ...all));
      const gone = all.filter((_, i) => i % 5 === 0);
      await commit(store, entries('s', ...gone.map(([key, subkey]): Entry => [key, subkey, null])));
      const kept = all.filter((entry) => !gone.includes(entry)).sort((a, b) => byBytes(a[1], b[1]));
      const bound = fc.constantFrom(...TEXTS, '\u{10ffff}');
      const range = fc.record({
        key: fc.constantFrom(...keys, '0'),
        from: bound,
        to: bound,
        limit: fc.constantFrom(1, 2, 5, Infinity),
      });
      const ranges = fc.sample(range, { seed: 1, numRuns: 300 });
      expect(await store.readRanges('s', ranges)).toEqual(
        ranges.map(({ key, from, to, limit }) =>
          kept
            .filter((entry) => entry[0] === key && byBytes(entry[1], from) >= 0 && byBytes(entry[1], to) < 0)
            .slice(0, limit)
            .map(([, subkey, value]) => [subkey, value]),
        ),
      );
      expect(
        await store.readEntries(
          's',
          all.map(([key]) => key),
          all.map(([, subkey]) => subkey),
        ),
      ).toEqual(all.map((entry) => (gone.includes(entry) ? null : entry[2])));
    });

    test('reads keep to their bytesMax, which counts the length of strings', async () => {
      const store = await owned();
      const text = fc
        .tuple(fc.constantFrom('x', 'é', '語', '😀', '\n'), fc.constantFrom(0, 5, 40, 3000))
        .map(([unit, count]) => JSON.stringify(unit.repeat(count)));
      const texts = fc.sample(text, { seed: 1, numRuns: 150 });
      const stored = texts.map((value, i): Entry => [`${i % 3}`, `${100 + i}`, i % 4 ? value : i / 7, value]);
      const timers = texts.map((value, i) => ({ ...timer(i, 1, `${i}`), value: i % 4 ? value : null }));
      const letters = texts.map((row, i) => ({ ...letter(`${i}`), row }));
      await commit(store, entries('s', ...stored), setTimers(timers), { letters });
      const lengthOf = (values: unknown[]) => values.filter((one) => typeof one === 'string').join('').length;
      /** The limits around the length of the first few, each with how many items a page then has. */
      const pagesOf = (values: unknown[], count: number, limit: number) =>
        [0, 1, 1e9].map((more) => {
          const bytesMax = Math.max(1, lengthOf(values.slice(0, count)) + more);
          const end = values.findIndex((_, i) => lengthOf(values.slice(0, i + 1)) >= bytesMax);
          return { bytesMax, length: Math.min(limit, end < 0 ? values.length : end + 1) };
        });

      for (const count of [1, 2, 3, 9, 70, 150]) {
        const some = stored.slice(0, count);
        const values = some.map(([, , value]) => value);
        const read = (bytesMax: number) =>
          store.readEntries(
            's',
            [...some.map(([key]) => key), '9'],
            [...some.map(([, at]) => at), ''],
            bytesMax,
          );
        expect(await read(lengthOf(values))).toEqual([...values, null]);
        if (count > 1) for (const less of [0, lengthOf(values) - 1]) expect(await read(less)).toBeUndefined();

        const ranges = ['0', '1', '2'].map((key) => ({ key, from: '', to: '~', limit: count }));
        const found = ranges.map(({ key }) => stored.filter((entry) => entry[0] === key).slice(0, count));
        const length = lengthOf(found.flat().map(([, , value]) => value));
        expect(await store.readRanges('s', ranges, length)).toEqual(
          found.map((list) => list.map(([, subkey, value]) => [subkey, value])),
        );
        for (const less of [0, length - 1]) expect(await store.readRanges('s', ranges, less)).toBeUndefined();

        const own = timers.slice(3).filter(({ key }) => hashText(key) % 2 === 1);
        for (const { bytesMax, length } of pagesOf(
          own.map(({ value }) => value),
          count,
          60,
        )) {
          const page = { after: timers[2], limit: 60, task: 1, tasks: 2, bytesMax };
          expect(await store.readTimers('s', 'event', page)).toEqual(own.slice(0, length));
        }
        for (const { bytesMax, length } of pagesOf(texts.slice(2), count, 100)) {
          const page = await store.letters({ afterId: 2, limit: 100, bytesMax });
          expect(page.map(({ row }) => row)).toEqual(texts.slice(2, 2 + length));
        }
      }
    });

    test('keys can be listed without their values', async () => {
      const store = await owned();
      const keys = [...Array.from({ length: 1500 }, (_, i) => `${i}`), encodeKey(LONG)].sort(byBytes);
      const both = (key: string): Entry[] => [
        [key, '', '"value"', '"shown"'],
        [key, 'member', 1],
      ];
      await commit(store, entries('s', ...keys.flatMap(both)));
      for (const [start, limit] of [
        [0, 2000],
        [7, 1200],
        [1500, 1],
      ] as const) {
        const found = await collect(store.query('s', { from: keys[start], limit, keysOnly: true }));
        expect(found.map(({ key, value }) => [key, value])).toEqual(
          keys.slice(start, start + limit).map((key) => [key, 0]),
        );
      }
    });

    test('timers come in pages, in order, each to one task', async () => {
      const store = await owned();
      const one = fc.record({
        time: fc.constantFrom(-(2 ** 53), -10, -9, 0, 9, 1_700_000_000_001, 2 ** 53 - 1),
        phase: fc.constantFrom(0 as const, 1 as const),
        key: fc.constantFrom(...[1, 12, ...TEXTS].map(encodeKey)),
        id: fc.constantFrom(...TEXTS),
        value: fc.constantFrom(null, '1', '{"a":"é"}'),
      });
      const made = fc.sample(one, { seed: 1, numRuns: 200 }).map((t) => ({ ...t }));
      const timers = [
        ...new Map(made.map((t) => [JSON.stringify([t.time, t.phase, t.key, t.id]), t])).values(),
      ];
      await commit(store, setTimers(timers), setTimers([timer(1, 0)], [], 'wall'));
      const changed = timers.slice(20, 30).map((t) => ({ ...t, value: '"new"' }));
      await commit(store, setTimers(changed, timers.slice(0, 20)));
      const kept = [...changed, ...timers.slice(30)].sort(
        (a, b) => a.time - b.time || a.phase - b.phase || byBytes(a.key, b.key) || byBytes(a.id, b.id),
      );
      for (const [task, tasks, limit] of [
        [0, 1, 3],
        [0, 2, 7],
        [1, 2, 50],
      ] as const) {
        const seen: StoredTimer[] = [];
        for (let page; !page || page.length === limit; seen.push(...page)) {
          page = await store.readTimers('s', 'event', { after: seen.at(-1), limit, task, tasks });
        }
        expect(seen).toEqual(kept.filter(({ key }) => hashText(key) % tasks === task));
      }
      expect(await store.waitingRows('s')).toBe(kept.filter(({ phase }) => phase === 1).length);
      expect(await allTimers(store, 'wall')).toEqual([timer(1, 0)]);
    });

    test('the last timer is the latest that is not a clean-up', async () => {
      const store = await owned();
      await commit(store, setTimers([timer(4, 1), timer(5, 0), timer(5, 1), timer(6, 2)]));
      expect([await store.lastTimer('s', 'event'), await store.lastTimer('s', 'wall')]).toEqual([
        timer(5, 1),
        undefined,
      ]);
    });

    test('a query shows results by key and window, and ranks numbers of every kind', async () => {
      const store = await owned();
      const big = '{"$bigint":"100000000000000000000"}';
      const infinity = '{"$number":"Infinity"}';
      const values = [9, '"text"', -1.5, big, 10, infinity, 1e21, 1e-7];
      await commit(
        store,
        entries(
          's',
          ...values.map((value, i): Entry => [`${i}`, '', value]),
          ['8', '', '[0]', 11],
          ['8', 'm', 500],
        ),
        entries(
          OTHER,
          ['"a"', 'w1', '[0]', 2, 5],
          ['"a"', 'w2', '[0]', '"x"', -20],
          ['"B"', 'w1', '[0]', 3, 5],
        ),
      );
      const top = async (top: number) => (await collect(store.query('s', { top }))).map(({ value }) => value);
      expect(await top(20)).toEqual([infinity, 1e21, big, 11, 10, 9, 1e-7, -1.5, '"text"']);
      expect(await top(2)).toEqual([infinity, 1e21]);
      const windows = [
        { key: '"B"', value: 3, start: 5, end: 15 },
        { key: '"a"', value: '"x"', start: -20, end: -10 },
        { key: '"a"', value: 2, start: 5, end: 15 },
      ];
      expect(await collect(store.query(OTHER))).toEqual(windows);
      expect(await collect(store.query(OTHER, { key: '"a"' }))).toEqual(windows.slice(1));
      expect(await collect(store.query('s', { key: '8' }))).toEqual([
        { key: '8', value: 11, start: null, end: null },
      ]);
      expect(await collect(store.query('s', { key: '"none"' }))).toEqual([]);
      expect([await store.openWindows(OTHER), await store.openWindows('s')]).toEqual([3, 0]);
    });

    test('a query shows one commit, though others follow while it is read', async () => {
      const state = await newState();
      const store = await owned(state);
      const keys = Array.from({ length: 2500 }, (_, i) => `${i}`);
      const setAll = (value: number) =>
        commit(store, { entries: [{ name: 's', keys, values: keys.map(() => value) }] });
      await setAll(1);
      const reader = await openReader(state);
      onTestFinished(() => reader.close());
      const seen = [];
      for await (const page of reader.query('s')) {
        if (seen.length === 0) await setAll(2);
        seen.push(...page.map(({ value }) => value));
      }
      expect([seen.length, new Set(seen)]).toEqual([2500, new Set([1])]);
    });
  });

  describe('the rest of a checkpoint', () => {
    test('the head, positions and history follow each commit', async () => {
      const store = await owned();
      const moved = Array.from({ length: 20 }, (_, i) => partition('in', `p${i + 10}`));
      await commit(
        store,
        { partitions: moved.slice(0, 10) },
        { partitions: moved.slice(10), letters: [letter('a')] },
      );
      const odd = [
        partition('in', ODD, 2),
        partition('in', 'p10', 2 ** 40),
        { ...partition('in', LONG), position: null },
      ];
      const progress = { watermarks: [['s', 7] as const, [OTHER, -3] as const], drain: null, drained: true };
      const last = {
        attempt: (await store.head()).attempt,
        sequence: 4,
        timeMs: 1_700_000_000_001,
        rows: 5,
        more: true,
        due: true,
      };
      await store.commit({ ...(await nextCommit(store, { partitions: odd })), ...last, progress });
      expect(await store.head()).toMatchObject({ pipeline: 'p', txid: 2, rows: 6, progress, last });
      expect(await store.partitions(1)).toEqual(odd);
      expect([(await store.partitions()).length, await store.partitions(2)]).toEqual([22, []]);
      const brief = ({ source, label, position, rows }: any) => ({ source, label, position, rows });
      expect(await store.checkpoints(5)).toEqual([
        { txid: 2, timeMs: last.timeMs, rows: 5, deadLetters: 0, watermark: -3, positions: odd.map(brief) },
        {
          txid: 1,
          timeMs: 0,
          rows: 1,
          deadLetters: 1,
          watermark: null,
          positions: moved.slice(0, 16).map(brief),
        },
      ]);
      expect(await store.catalog()).toEqual(DECLARED);
      expect(Object.keys((await store.catalog())[2]!.fields!)).toEqual(['z', 'a']);
    });

    test('the history of checkpoints is bounded', async () => {
      // The first txids come from a savepoint, which is quicker than a sync for each.
      const [early, from] = [await ownedStore(), join(tempDir(), 'saved.db')];
      for (let txid = 1; txid <= 995; txid++) await commit(early);
      await early.savepoint(from);
      const store = await take(await newState(), { from });
      await store.recover('me', true);
      for (let txid = 996; txid <= 1005; txid++) await commit(store);
      const txids = (await store.checkpoints(5000)).map(({ txid }) => txid);
      expect([txids.length, txids[0], txids.at(-1)]).toEqual([1000, 1005, 6]);
    });

    test('a sink gets txids in order, their parts in the order of the handles, and a repeat moves no mark', async () => {
      const store = await owned();
      const parts = Array.from({ length: 24 }, (_, i) => `[${i}]`);
      const sets = [0, 12, 20].map((from, i, starts) => ({
        outbox: parts.slice(from, starts[i + 1]).map((rows) => ({ sink: 'out', rows })),
      }));
      await commit(store, ...sets);
      await commit(store, { outbox: ['out', 'other'].map((sink) => ({ sink, rows: '["x"]' })) });
      const { lineage } = await store.head();
      expect((await store.counts()).undelivered).toEqual([
        { sink: 'other', txids: 1 },
        { sink: 'out', txids: 2 },
      ]);
      expect(await store.nextDelivery('out')).toEqual({ lineage, txid: 1, parts });
      expect(await store.updateSink('me', 'out', { delivered: 1, mark: '10' })).toBe(true);
      expect(await store.nextDelivery('out')).toEqual({ lineage, txid: 2, parts: ['["x"]'] });
      await store.updateSink('me', 'out', { delivered: 2 });
      expect(await store.updateSink('me', 'out', { delivered: 1, mark: '5' })).toBe(true);
      expect([await store.nextDelivery('out'), await store.sinkMark('out')]).toEqual([undefined, '10']);
      await store.alter({ pipeline: 'p', declare: DECLARED, reset: [] });
      expect([await store.sinkMark('out'), (await store.nextDelivery('other'))?.txid]).toEqual(['10', 2]);
    });

    test("a sink's backlog is measured in any range of txids, however long it is", async () => {
      const store = await owned();
      const rows = JSON.stringify(['é'.repeat(500)]);
      const parts = (sink: string, length: number) => Array.from({ length }, () => ({ sink, rows }));
      await commit(store, { outbox: parts('out', 1500) });
      await commit(store, { outbox: parts('other', 1) });
      await commit(store, { outbox: [...parts('out', 2), ...parts('other', 1)] });
      const check = async (range: any, [txids, firstTxid, lastTxid]: number[], count: number) => {
        const { bytes, ...rest } = (await store.backlog('out', range))!;
        expect(rest).toEqual({ txids, firstTxid, lastTxid });
        // A store may count a part's lineage too.
        expect(bytes / count).toSatisfy((each: number) => each >= 1004 && each <= 1044);
      };
      await check(undefined, [2, 1, 3], 1502);
      await check({ from: 1, to: 1 }, [1, 1, 1], 1500);
      await check({ from: 2, to: 9 }, [1, 3, 3], 2);
      expect([await store.backlog('out', { from: 2, to: 2 }), await store.backlog('none')]).toEqual([
        undefined,
        undefined,
      ]);
      await store.updateSink('me', 'out', { delivered: 1 });
      await check(undefined, [1, 3, 3], 2);
    });

    test('notes are set, replaced and removed, and outlast commits', async () => {
      const store = await owned();
      await store.setNote('absent', undefined);
      expect(await store.notes()).toEqual(new Map());
      for (const [key, text] of [
        ['a "é"', '1'],
        ['b', '2'],
        ['a "é"', '{"x":3}'],
        ['b', undefined],
      ])
        await store.setNote(key!, text);
      await commit(store, { outbox: [{ sink: 'out', rows: '[1]' }] });
      expect(await store.notes()).toEqual(new Map([['a "é"', '{"x":3}']]));
    });

    test('a part that is given as UTF-8 is delivered as its text', async () => {
      const store = await owned();
      const parts = ['[1]', JSON.stringify(['é😀'.repeat(500)]), '["\ufeff"]'];
      const sets = parts.map((rows) => ({ outbox: [{ sink: 'out', rows: new TextEncoder().encode(rows) }] }));
      for (let txid = 1; txid <= 4; txid++)
        await store.commit(await nextInPieces(store, sets, (place) => place === txid % 3));
      for (let txid = 1; txid <= 4; txid++) {
        expect(await store.nextDelivery('out')).toMatchObject({ txid, parts });
        await store.updateSink('me', 'out', { delivered: txid });
      }
    });

    test('a txid comes in pages by bytes, and has no further page once it is delivered', async () => {
      const store = await owned();
      const parts = Array.from({ length: 150 }, (_, i) => JSON.stringify([i, 'é😀x'.repeat((i * 37) % 200)]));
      const outbox = parts.flatMap((rows) => ['out', 'other'].map((sink) => ({ sink, rows })));
      const sets = [0, 1, 2].map((i) => ({ outbox: outbox.slice(100 * i, 100 * i + 100) }));
      await store.commit(await nextInPieces(store, sets, (place) => place !== 1));
      await commit(store, { outbox: [{ sink: 'out', rows: '["later"]' }] });
      const { lineage } = await store.head();
      for (const bytesMax of [0, 999.5, 20_000, 1e9]) {
        const pages: (readonly string[])[] = [];
        let from;
        do {
          const page = (await store.nextDelivery('out', { bytesMax, from }))!;
          expect(page).toMatchObject({ lineage, txid: 1 });
          expect(page.parts.slice(0, -1).join('').length).toBeLessThan(Math.max(1, bytesMax));
          pages.push(page.parts);
          from = page.next === undefined ? undefined : { txid: 1, part: page.next };
          if (from) expect(page.parts.join('').length).toBeGreaterThan(bytesMax / 3);
        } while (from);
        expect(pages.flat()).toEqual(parts);
      }
      const from = { txid: 1, part: (await store.nextDelivery('out', { bytesMax: 1 }))!.next! };
      await store.updateSink('me', 'out', { delivered: 1 });
      expect(await store.nextDelivery('out', { bytesMax: 1, from })).toBeUndefined();
      expect(await store.nextDelivery('out', { bytesMax: 1 })).toEqual({
        lineage,
        txid: 2,
        parts: ['["later"]'],
      });
      expect((await store.nextDelivery('other'))?.parts).toEqual(parts);
    });

    test('dead letters are numbered in order, and an id is never given twice', async () => {
      const store = await owned();
      await commit(store, { letters: [letter('a'), letter('b', 'error')] }, { letters: [letter(FREE)] });
      expect(await store.letters({ afterId: 1, limit: 1 })).toEqual([
        { ...letter('b', 'error'), id: 2, txid: 1 },
      ]);
      await commit(store, { removedLetters: [3], letters: [letter('d'), letter('e')] });
      expect((await allLetters(store)).map(({ id, origin }) => id + origin)).toEqual([
        '1a',
        '2b',
        '4d',
        '5e',
      ]);
      expect(await store.purgeLetters({ reason: 'late', upToId: 4 })).toBe(2);
      expect(await store.counts()).toMatchObject({ deadLetters: 2, lastLetterId: 5 });
      expect(await store.purgeLetters({})).toBe(2);
      await commit(store, { letters: [letter(FREE)] });
      expect(await allLetters(store)).toEqual([{ ...letter(FREE), id: 6, txid: 3 }]);
    });

    test('a purge by ids takes just those, and passes over any that are gone', async () => {
      const store = await owned();
      await commit(store, {
        letters: [...'abcdef'].map((name) => letter(name, name < 'e' ? 'late' : 'error')),
      });
      expect(await store.purgeLetters({ ids: [] })).toBe(0);
      expect(await store.purgeLetters({ ids: [2, 4] })).toBe(2);
      expect(await store.purgeLetters({ ids: [2, 3, 5, 99], reason: 'error' })).toBe(1);
      expect((await allLetters(store)).map(({ origin }) => origin)).toEqual(['a', 'c', 'f']);
      expect(await store.counts()).toMatchObject({ deadLetters: 3 });
    });

    test('a reset empties one name, and keeps undelivered rows', async () => {
      const store = await owned();
      const outbox = [{ sink: 'out', rows: '[1]' }];
      const first = await nextCommit(
        store,
        put('"a"', 1),
        setTimers([timer(1, 0)]),
        entries(OTHER, ['1', '', 1]),
        { outbox },
      );
      await store.commit({
        ...first,
        progress: {
          ...first.progress,
          watermarks: [
            ['s', 1],
            [OTHER, 2],
          ],
        },
      });
      await store.updateSink('me', 'out', { mark: '1' });
      await store.alter({ pipeline: 'p', declare: DECLARED, reset: ['out'] });
      expect([await store.isEmpty('s'), await store.lastTimer('s', 'event')]).toEqual([false, timer(1, 0)]);
      await store.alter({ pipeline: 'p', declare: DECLARED, reset: ['s'] });
      expect([await store.isEmpty('s'), await store.lastTimer('s', 'event')]).toEqual([true, undefined]);
      expect([await store.isEmpty(OTHER), await store.sinkMark('out')]).toEqual([false, undefined]);
      expect((await store.head()).progress.watermarks).toEqual([[OTHER, 2]]);
      expect(await store.nextDelivery('out')).toMatchObject({ txid: 1 });
    });

    test('a rename moves entries, timers, positions, undelivered rows and a mark, and frees the name', async () => {
      const store = await owned();
      await fill(store);
      const before = await contentsOf(store);
      const away = { s: `x "é'`, in: 'y', out: 'z' };
      await store.alter({ pipeline: 'p', rename: Object.entries(away), declare: DECLARED, reset: [] });
      expect(await collect(store.query(away.s))).toEqual(JSON.parse(before.shown));
      expect(await store.waitingRows(away.s)).toBe(1);
      expect(await store.openWindows(away.s)).toBe(1);
      expect((await store.partitions()).map(({ source }) => source)).toEqual(['y', 'y']);
      expect([await store.nextDelivery('z'), await store.sinkMark('z')]).toEqual([before.delivery, '"m"']);
      expect(await contentsOf(store)).toMatchObject({
        shown: '[]',
        timers: [[], []],
        delivery: undefined,
        mark: undefined,
      });

      await store.alter({ pipeline: 'p', declare: [], reset: Object.keys(away) });
      const rename = Object.entries(away).map(([from, to]) => [to, from] as const);
      await store.alter({ pipeline: 'p', rename, declare: [], reset: [] });
      await store.recover('me', true);
      await commit(store, { partitions: [partition('in', ODD)] });
      const { shown, hidden, timers, counts, delivery, mark } = before;
      expect(await contentsOf(store)).toMatchObject({ shown, hidden, timers, counts, delivery, mark });
      expect(await store.partitions()).toEqual(before.partitions[0]);
    });

    test('a commit may change names too, all or nothing, and then ends its attempt', async () => {
      const store = await owned();
      await fill(store);
      await store.alter({ pipeline: 'p', declare: [{ name: 'new', kind: 'part', detail: '' }], reset: [] });
      await store.recover('me', true);
      const before = await contentsOf(store);
      const declare = ['s', 'new'].map((name) => ({ name, kind: 'aggregate', detail: 'sum' }));
      const alters = { rename: [['in', 'y'] as const], reset: ['s', 'new'], declare };
      const writes = [
        entries('s', ['1', '', 10], ['"c"', '', 11]),
        entries('new', ['2', '', 12]),
        { partitions: [partition('y', LONG, 5)] },
      ];
      const next = { ...(await nextInPieces(store, writes, (place) => place < 2)), alters };
      expect(await store.commit({ ...next, owner: 'another' })).toBe('fenced');
      expect(await contentsOf(store)).toEqual(before);

      expect(await store.commit(next)).toBe('committed');
      const pairs = async (name: string) =>
        (await collect(store.query(name))).map((row) => [row.key, row.value]);
      expect(await pairs('s')).toEqual([
        ['"c"', 11],
        ['1', 10],
      ]);
      expect(await pairs('new')).toEqual([['2', 12]]);
      expect(await allTimers(store)).toEqual([]);
      expect(await store.catalog()).toEqual(expect.arrayContaining(declare));
      expect((await store.partitions()).map(({ source, rows }) => source + rows).sort()).toEqual([
        'y1',
        'y5',
      ]);
      expect(await store.head()).toMatchObject({ txid: 4, attempt: next.attempt + 1 });
    });

    test('an alteration takes its progress, unless the head has moved since it was worked out', async () => {
      const store = await owned();
      const { attempt, txid } = await store.head();
      const progress = { watermarks: [], drain: null, drained: true, keyTypes: [[ODD, 3] as const] };
      const alter = (at: { attempt: number; txid: number }) =>
        store.alter({ pipeline: 'p', declare: DECLARED, reset: ['s'], basis: { ...at, progress } });
      await commit(store, put('"a"', 1));
      const before = await store.head();
      expect([await alter({ attempt, txid }), await alter({ attempt: attempt - 1, txid: txid + 1 })]).toEqual(
        [false, false],
      );
      expect([await store.head(), await store.isEmpty('s')]).toEqual([before, false]);
      expect(await alter(before)).toBe(true);
      expect([(await store.head()).progress, await store.isEmpty('s')]).toEqual([progress, true]);
    });

    test('rewinding a source leaves the dead letters of spared steps armed', async () => {
      const store = await owned();
      const operators = ['s', 's > map', `${OTHER} > map`, 'stateQuery(s) > map', 'stateQuery(s)#2 > map'];
      const letters = operators.map((operator) => letter('a', 'error', operator));
      await commit(store, { letters, partitions: [partition('in', 'p')] });
      await store.alter({
        pipeline: 'p',
        declare: DECLARED,
        reset: ['in'],
        spared: [OTHER, 'stateQuery(s)'],
      });
      expect((await allLetters(store)).map(({ retry }) => retry)).toEqual([null, null, '[1]', '[1]', null]);
    });

    test('rewinding a source disarms every dead letter but those of other sources', async () => {
      const store = await owned();
      const operators = ['in', 'in > map', 's > map', 'in "2"', 'in "2" > map', 'in "2"x'];
      const letters = operators.map((operator) => letter('a', 'error', operator));
      await commit(store, { letters, partitions: [partition('in', 'p'), partition('in "2"', 'p')] });
      await store.alter({ pipeline: 'p', declare: DECLARED, reset: ['in'] });
      expect((await allLetters(store)).map(({ retry }) => retry)).toEqual([
        null,
        null,
        null,
        '[1]',
        '[1]',
        null,
      ]);
      expect(await store.partitions()).toEqual([partition('in "2"', 'p')]);
    });
  });

  describe('savepoints', () => {
    test('a savepoint carries everything, to this store and to SQLite, under a new lineage', async () => {
      const dir = tempDir();
      const store = await owned();
      await fill(store);
      const from = join(dir, 'saved.db');
      expect(await store.savepoint(from)).toBe(3);
      expect(readdirSync(dir)).toEqual(['saved.db']);
      const [before, { lineage }] = [await contentsOf(store), await store.head()];
      for (const state of [await newState(), join(dir, 'copy.db')]) {
        const restored = await take(state, { from });
        expect(await contentsOf(restored)).toEqual(before);
        const head = (await restored.recover('me', true))!;
        expect(head.lineage).not.toBe(lineage);
        await commit(restored, { letters: [letter('d')], outbox: [{ sink: 'out', rows: '[4]' }] });
        expect((await allLetters(restored)).map(({ id }) => id)).toEqual([1, 2, 4]);
        // Undelivered rows keep the lineage that made them.
        for (const [txid, made] of [
          [1, lineage],
          [3, lineage],
          [4, head.lineage],
        ] as const) {
          expect(await restored.nextDelivery('out')).toMatchObject({ txid, lineage: made });
          await restored.updateSink('me', 'out', { delivered: txid });
        }
      }
    });

    test('neither a file nor state is replaced unasked, and an overwrite leaves nothing of the old', async () => {
      const from = join(tempDir(), 'saved.db');
      const small = await owned();
      await commit(small, put('"only"', 1));
      await small.savepoint(from);
      await expect(small.savepoint(from)).rejects.toMatchObject({ code: 'SAVEPOINT_EXISTS' });

      const state = await newState();
      const full = await owned(state);
      await fill(full);
      await full.release();
      await expect(takeStore(state, { from })).rejects.toMatchObject({ code: 'STATE_EXISTS' });
      expect(await contentsOf(await take(state, { from, overwrite: true }))).toEqual(await contentsOf(small));
    });

    test('a restore from a savepoint that is damaged halfway leaves the state as it was', async () => {
      const from = join(tempDir(), 'saved.db');
      const source = await owned();
      await fill(source);
      await source.savepoint(from);
      const bytes = readFileSync(from);
      // The page that holds one of the entries.
      const page = Math.floor(bytes.indexOf('2400') / 4096) * 4096;
      writeFileSync(from, bytes.fill(0xff, page, page + 4096));

      const state = await newState();
      const store = await owned(state);
      await commit(store, put('"only"', 1));
      const before = await contentsOf(store);
      await store.release();
      await expect(takeStore(state, { from, overwrite: true })).rejects.toMatchObject({
        code: 'STATE_CORRUPT',
      });
      expect(await contentsOf(await take(state))).toEqual(before);
    });
  });
}

// With tiny limits, a few commits reach every state of merging and folding. A Map says what must be read in each.
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { checkSqlite } from '../../src/stores/sqlite/open.ts';
import { placesOf } from '../../src/stores/sqlite/tree/places.ts';
import { Upkeep } from '../../src/stores/sqlite/upkeep.ts';
import { tempDir } from '../support/files.ts';
import { collect, commit, NAMES, nextCommit, ownedStore, put } from './support.ts';

const byBytes = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const byPlace = (a: any, b: any) => byBytes(a.key, b.key) || byBytes(a.subkey, b.subkey);
const rank = (value: unknown) => (typeof value === 'number' ? value : -Infinity);

const ODD = ['', 'a', 'a b', 'a\x01', 'a\t', 'a\x1f', 'a!', '\\', '"', '\\u0001', 'é', '\uffff', '😀', '😁'];
const key = fc.oneof(
  fc.nat(150).map(String),
  fc.nat(150).map((n) => `"user-${n}"`),
  fc.constantFrom(...ODD).map((text) => JSON.stringify(text)),
);
const subkey = fc.oneof({ arbitrary: fc.constant(''), weight: 2 }, fc.constantFrom(...ODD, 'a'.repeat(9000)));
const LONG = JSON.stringify('é😀'.repeat(90));
const stored = fc.oneof(
  fc.integer(),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0),
  fc.constantFrom(2 ** 53, 2 ** 60, 2 ** 63, -(2 ** 63), 1e21, 0.1),
  fc.constantFrom(...ODD, 'x'.repeat(900), 'é'.repeat(7000)).map((text) => JSON.stringify(text)),
  fc.constantFrom(LONG, `["é",${LONG},"😀"]`),
);
const entry = fc.record({
  key,
  subkey,
  value: fc.option(stored, { freq: 3 }),
  shown: fc.option(stored, { freq: 2 }),
  start: fc.option(fc.integer({ min: -5, max: 5 }), { freq: 2 }),
});
const timer = fc.record({
  time: fc.constantFrom(-1e300, -2, 0, 1, 2 ** 53),
  phase: fc.constantFrom(0 as const, 1 as const),
  key: fc.nat(9).map(String),
  id: fc.constantFrom(...ODD, 'a\nb'),
  value: fc.constantFrom(null, '0.1', JSON.stringify('x'.repeat(1400))),
  isSet: fc.boolean(),
});
const placeOf = (one: any) => JSON.stringify([one.time, one.phase, one.key, one.subkey, one.id]);
const action = fc.record({
  entries: fc.uniqueArray(entry, { selector: placeOf, maxLength: 120, size: 'max' }),
  timers: fc.uniqueArray(timer, { selector: placeOf, maxLength: 40, size: 'max' }),
  more: fc.boolean(),
  quietSteps: fc.constantFrom(0, 0, 0, 0, 0, 1, 3, 1000),
  weight: fc.constantFrom(1, 500, 4000),
});

function writesOf(entries: any[], timers: any[]) {
  const column = (field: string) => entries.map((one) => one[field]);
  const ends = entries.map(({ start }) => (start === null ? null : start + 1));
  const details = { subkeys: column('subkey'), shown: column('shown'), starts: column('start'), ends };
  const [set, deleted] = [true, false].map((isSet) => timers.filter((one) => one.isSet === isSet));
  return {
    entries: [{ name: 's', keys: column('key'), values: column('value'), details }],
    timers: [{ name: 's', clock: 'event' as const, set: set!, deleted: deleted! }],
  };
}

test('every read and the SQL view agree with a map, whatever has been merged or folded', async () => {
  const path = join(tempDir(), 'state.db');
  const limits = { directLines: 20, runsMax: 3, smallStep: 300, largeStep: 3000 };
  const store = await ownedStore(path, { limits });
  const sql = new Database(path, { readonly: true });
  onTestFinished(() => void sql.close());
  const upkeep = new Upkeep(store['file'], limits);
  const seen = new Set<string>();

  const property = fc.asyncProperty(fc.array(action, { minLength: 8, maxLength: 16 }), async (actions) => {
    await store.alter({ pipeline: 'p', declare: NAMES, reset: ['s'] });
    const [entries, timers, asked] = [new Map(), new Map(), new Map()];
    for (const { more, quietSteps, weight, ...changes } of actions) {
      // A large commit does all the merging that is due, and a small one leaves some.
      const size = weight === 1 ? 2 : Infinity;
      const [changed, set] = [changes.entries.slice(0, size), changes.timers.slice(0, size)];
      const halves = [0, 1].map((half) => (_: unknown, i: number) => i % 2 === half);
      const writes = halves.map((half) => writesOf(changed.filter(half), set.filter(half)));
      await store.commit({ ...(await nextCommit(store, ...writes)), more });
      for (let i = 0; i < quietSteps && upkeep.step(quietSteps > 3 ? 1e6 : weight, 'ended'); i++);
      for (const one of changed) {
        asked.set(placeOf(one), one);
        if (one.value === null) entries.delete(placeOf(one));
        else entries.set(placeOf(one), one);
      }
      for (const { isSet, ...one } of set) {
        if (isSet) timers.set(placeOf(one), one);
        else timers.delete(placeOf(one));
      }
      for (const { target, first } of sql.prepare('SELECT * FROM runs').all() as any[])
        seen.add(`${target === null ? 'idle' : target ? 'merging' : 'folding'}${first ? ', halfway' : ''}`);

      const wanted = [...asked.values()];
      const [keys, subkeys] = [wanted.map((one) => one.key), wanted.map((one) => one.subkey)];
      expect(await store.readEntries('s', keys, subkeys)).toEqual(
        wanted.map((one) => entries.get(placeOf(one))?.value ?? null),
      );
      const all = [...entries.values()].sort(byPlace);
      const ranges = changed
        .slice(0, 9)
        .map(({ key, subkey }) => ({ key, from: subkey, to: '😁', limit: 3 }));
      expect(await store.readRanges('s', ranges)).toEqual(
        ranges.map(({ key, from, to }) =>
          all
            .filter((one) => one.key === key && byBytes(one.subkey, from) >= 0 && byBytes(one.subkey, to) < 0)
            .slice(0, 3)
            .map((one) => [one.subkey, one.value]),
        ),
      );
      const shown = all
        .filter((one) => one.subkey === '' || one.shown !== null)
        .sort((a, b) => byBytes(a.key, b.key) || (a.start ?? -9) - (b.start ?? -9))
        .map(({ key, value, shown, start }) => ({
          key,
          value: shown ?? value,
          start,
          end: start === null ? null : start + 1,
        }));
      expect(JSON.stringify(await collect(store.query('s')))).toBe(JSON.stringify(shown));
      const ranked = shown.toSorted((a, b) => Math.sign(rank(b.value) - rank(a.value)) || 0).slice(0, 3);
      // A key's windows lie here in no order of time, so only which key wins a tie is fixed.
      const brief = (rows: any[]) => rows.map(({ key, value }) => [key, rank(value)]);
      expect(brief(await collect(store.query('s', { top: 3 })))).toEqual(brief(ranked));
      const view = `SELECT key, value, window_start AS start, window_end AS "end" FROM state WHERE name = 's'`;
      const texts = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort();
      expect(texts(sql.prepare(view).all())).toEqual(texts(shown));
      // A number finds the key whose text it is, as in any TEXT column.
      expect(texts(sql.prepare(`${view} AND key = 7`).all())).toEqual(
        texts(shown.filter(({ key }) => key === '7')),
      );
      const intoJson = `${view} AND key ->> '$' = 'user-7' AND value ->> '$' IS NOT NULL`;
      expect(texts(sql.prepare(intoJson).all())).toEqual(
        texts(shown.filter(({ key }) => key === '"user-7"')),
      );
      expect(await store.openWindows('s')).toBe(all.filter(({ start }) => start !== null).length);

      const paged: any[] = [];
      for (let page; !page || page.length === 7; paged.push(...page))
        page = await store.readTimers('s', 'event', { after: paged.at(-1), limit: 7, task: 0, tasks: 1 });
      expect(paged).toEqual(
        [...timers.values()].sort(
          (a, b) => a.time - b.time || a.phase - b.phase || byBytes(a.key, b.key) || byBytes(a.id, b.id),
        ),
      );
    }
    expect(checkSqlite(path).damage).toEqual([]);
  });
  await fc.assert(property, { seed: 2, numRuns: Number(process.env.RUNS ?? 15), endOnFailure: true });
  expect([...seen].sort()).toEqual(['folding, halfway', 'idle', 'merging', 'merging, halfway']);
});

test.each([0, Infinity])(
  'long values that were replaced give their room back, with %d direct lines',
  async (directLines) => {
    const path = join(tempDir(), 'state.db');
    const store = await ownedStore(path, {
      limits: { directLines, runsMax: 3, smallStep: 300, largeStep: 1e5 },
    });
    const sql = new Database(path, { readonly: true });
    onTestFinished(() => void sql.close());
    const packed = () => sql.prepare('SELECT total(length(body)) FROM packs').pluck().get() as number;
    const all = Array.from({ length: 200 }, (_, i) => `${1000 + i}`);
    const latest = new Map<string, string>();
    // Each commit leaves a few keys behind for good, so that no pack ever empties by itself.
    for (let round = 0; round < 40; round++) {
      const keys = all.filter((_, i) => i % 40 >= round);
      const values = keys.map((key) => JSON.stringify(`${key} ${round}`.padEnd(500)));
      keys.forEach((key, i) => latest.set(key, values[i]!));
      await store.commit({
        ...(await nextCommit(store, { entries: [{ name: 's', keys, values }] })),
        more: true,
      });
      expect(packed()).toBeLessThan(7 * 200 * 510);
    }
    await store.settle(new AbortController().signal);
    expect(packed()).toBeLessThan(2 * 200 * 510);
    expect(sql.prepare('SELECT key, value FROM state ORDER BY key').raw().all()).toEqual([...latest]);
    await commit(store, { entries: [{ name: 's', keys: all, values: all.map(() => null) }] });
    await store.settle(new AbortController().signal);
    expect([packed(), checkSqlite(path).damage]).toEqual([0, []]);
  },
);

test('an inner state is read as any other, and SQL does not show it', async () => {
  const path = join(tempDir(), 'state.db');
  const store = await ownedStore(path);
  const sql = new Database(path, { readonly: true });
  onTestFinished(() => void sql.close());
  await store.alter({ pipeline: 'p', declare: [{ name: 's~rows', kind: 'part', detail: '' }], reset: [] });
  const keys = Array.from({ length: 900 }, (_, i) => `${1000 + i}`);
  const values = keys.map((key, i) => (i % 3 ? 10 ** (i % 16) + i : JSON.stringify(key.repeat(50))));
  await commit(store, { entries: [{ name: 's~rows', keys, values }] }, put('"shown"', 1));
  for (let twice = 0; twice < 2; twice++) {
    expect(await store.readEntries('s~rows', keys, Array(900).fill(''))).toEqual(values);
    expect(sql.prepare('SELECT name, key FROM state').raw().all()).toEqual([['s', '"shown"']]);
    await store.settle(new AbortController().signal);
  }
  expect(checkSqlite(path).damage).toEqual([]);
});

test('places are sorted by their bytes, however alike they are', () => {
  const text = fc.string({
    unit: fc.constantFrom('0', '9', 'é', '😀', '00000000', '99999999'),
    maxLength: 4,
  });
  const pairs = fc.array(
    fc.tuple(
      text.map((one) => `"${one}"`),
      text,
    ),
    { maxLength: 400, size: 'max' },
  );
  const neighbours = Array.from({ length: 25 }, (_, i): [string, string] => [
    i % 2 ? '19999999' : '20000000',
    '',
  ]);
  fc.assert(
    fc.property(pairs, (all) => {
      const { order } = placesOf(
        all.map(([key]) => key),
        all.map(([, subkey]) => subkey),
      );
      expect(new Set(order).size).toBe(all.length);
      expect(Array.from(order, (i) => all[i]!.join()).join()).toBe(
        all.toSorted((a, b) => byBytes(a[0], b[0]) || byBytes(a[1], b[1])).join(),
      );
    }),
    { seed: 1, numRuns: 40, examples: [[neighbours]] },
  );
});

test.skipIf(spawnSync('sqlite3', ['--version']).error && !process.env.CI)(
  'a plain sqlite3 shell reads every fraction exactly, before the runs are folded and after',
  async () => {
    const path = join(tempDir(), 'state.db');
    const store = await ownedStore(path);
    const doubles = fc.sample(fc.double({ min: 1e-30, max: 1e30, noNaN: true }), { seed: 1, numRuns: 6000 });
    const values = doubles.map((value, i) => (i % 2 ? value : -(i + 1) / 7));
    const entries = [{ name: 's', keys: values.map((_, i) => `${i}`), values }];
    await store.commit({ ...(await nextCommit(store, { entries })), more: true });
    const shell = (text: string) =>
      execFileSync('sqlite3', ['-readonly', path, text], { encoding: 'utf8' }).trim();
    const bits = 'SELECT hex(ieee754_to_blob(value)) FROM state ORDER BY CAST(key AS INTEGER)';
    const read = () =>
      shell(bits)
        .split('\n')
        .map((hex) => Buffer.from(hex, 'hex').readDoubleBE());
    expect([shell('SELECT count(*) FROM runs'), read()]).toEqual(['1', values]);
    await store.settle(new AbortController().signal);
    expect([shell('SELECT count(*) FROM runs'), read()]).toEqual(['0', values]);
    expect(shell(`EXPLAIN QUERY PLAN SELECT value FROM state WHERE name = 's' AND key = '5'`)).toContain(
      'key=?',
    );
  },
);

test.each<[string, (i: number) => number | string, number[]]>([
  ['rising numbers', (i) => i, [2999, 2998, 2997]],
  ['ties', (i) => (i === 2000 ? 2 : 1), [2000, 0, 1]],
  ['bigints that round alike', (i) => `{"$bigint":"${2n ** 80n + BigInt(i)}"}`, [2999, 2998, 2997]],
  ['text', (i) => (i === 1500 ? -5 : '"a$"'), [1500, 0, 1]],
])('the top of a folded state is right for %s', async (_, valueOf, expected) => {
  const store = await ownedStore();
  const keys = Array.from({ length: 3000 }, (_, i) => `${10_000 + i}`);
  await commit(store, { entries: [{ name: 's', keys, values: keys.map((_, i) => valueOf(i)) }] });
  await store.settle(new AbortController().signal);
  expect((await collect(store.query('s', { top: 3 }))).map(({ key }) => Number(key) - 10_000)).toEqual(
    expected,
  );
});

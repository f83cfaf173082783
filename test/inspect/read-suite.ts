// Prefix reads and watches, on any store. Expected values come from plain loops over the input.
import { join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { count, defineSink, defineSource, pipeline, pushSource, sum, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { openReader } from '../../src/stores/open-store.ts';
import { tempDir } from '../support/files.ts';
import { all, byId, follow, hasPrefix, idOf, keep, opened } from './support.ts';

export const WAIT = { timeout: 60_000, interval: 10 };

/** A table of what was pushed last for each key. `null` deletes. */
export function board() {
  const rows = pushSource<{ key: any; value: any }>();
  const program = pipeline('board', (p) => {
    p.source('rows', rows)
      .groupBy((row) => row.key)
      .table('values', { value: (row) => row.value });
  });
  const set = (values: Record<string, unknown>) =>
    rows.push(Object.entries(values).map(([key, value]) => ({ key, value })));
  return { rows, program, set };
}

const LONG = 'k'.repeat(3000);
const CHARACTERS = [
  'a',
  'b',
  '"',
  '\\',
  '\n',
  '\0',
  ' ',
  ',',
  ']',
  '\x7f',
  'é',
  '\ud7ff',
  '\ue000',
  '\uffff',
];
const HALVES = ['\ud83d', '\ude00', '\udbff', '\udfff'];
const text = fc
  .array(fc.constantFrom(...CHARACTERS, ...HALVES, '😀', '\u{10ffff}', LONG), { maxLength: 3 })
  .map((parts) => parts.join(''));
const part = fc.constantFrom<unknown>(
  1,
  10,
  1.5,
  -1,
  1e21,
  1n,
  10n,
  '1',
  'a',
  'ab',
  '',
  true,
  null,
  Infinity,
  LONG,
);

type Row = { key: any; value: number | null; time: number };

/** What each state shows after these rows. */
const MODELS: Record<string, (rows: Row[]) => Map<any, unknown>> = {
  values: (rows) =>
    new Map([...new Map(rows.map((row) => [row.key, row.value]))].filter(([, v]) => v !== null)),
  sums: (rows) => perKey(rows, (own) => own.reduce((total, row) => total + (row.value ?? 0), 0)),
  holders(rows) {
    const values = [...MODELS.values(rows).values()];
    return new Map(values.map((value) => [value, values.filter((other) => other === value).length]));
  },
  windows(rows) {
    const now = rows.at(-1)?.time ?? 0;
    const startOf = ({ time }: Row) => time - (time % 100);
    return perKey(
      rows.filter((row) => startOf(row) + 100 > now - 200),
      (own) =>
        [...new Set(own.map(startOf))].map((start) => {
          return { start, end: start + 100, value: own.filter((row) => startOf(row) === start).length };
        }),
    );
  },
};

const perKey = (rows: Row[], fold: (own: Row[]) => unknown) =>
  new Map(rows.map(({ key }) => [key, fold(rows.filter((row) => row.key === key))]));

const KEYS = ['a', 'ab', 'abc', 'b', '😀', LONG, 1, [1], [1, 'x'], [10], [10, 'x']];
const SELECTIONS: any[] = [{}, { key: 'ab' }, { key: [1] }, { key: 1 }, { prefix: 'a' }, { prefix: [1] }];

export function readSuite(newState: () => string | Promise<string>, runs: number) {
  test('a prefix gives exactly the keys that start with it, in the order of all entries', async () => {
    const sample = <T>(one: fc.Arbitrary<T>, numRuns: number) => fc.sample(one, { seed: 7, numRuns });
    const drawn = [...sample(text, 300), ...sample(fc.array(part, { maxLength: 3 }), 300), 1, 10, null, true];
    const keys = [...new Map(drawn.map((key) => [idOf(key), key])).values()];
    const { rows, program } = board();
    const state = await newState();
    const job = await follow(program, state);
    await rows.push(keys.map((key, value) => ({ key, value })));
    const everything = await all(job.entries<number>('values'));
    expect(everything.map(({ key }) => idOf(key)).sort()).toEqual(keys.map(idOf).sort());

    const saved = opened(state);
    const prefixes = ['', [], ...CHARACTERS, ...HALVES, '\u{10ffff}', [1], [1n], ['a'], LONG, [LONG]];
    async function check(more: any[]) {
      for (const prefix of [...prefixes, ...more]) {
        const expected = everything.filter(({ key }) => hasPrefix(key, prefix));
        expect(await all(saved.entries('values', { prefix })), idOf(prefix)).toEqual(expected);
        const highest = expected.toSorted((a, b) => b.value - a.value).slice(0, 2);
        expect(await all(saved.entries('values', { prefix, top: 2 })), idOf(prefix)).toEqual(highest);
      }
    }
    await check(sample(fc.oneof(text, fc.array(part, { maxLength: 2 })), 15 * runs));
    // A SQLite file has another layout once its run has ended.
    await job.stop();
    await check([]);
    expect(await all(job.entries('values', { prefix: [10] }))).toEqual(
      everything.filter(({ key }) => hasPrefix(key, [10])),
    );
  });

  test('a copy kept from a watch equals the input so far at every last, through failed batches and restarts', async () => {
    const change = fc.record({
      key: fc.constantFrom<any>(...KEYS),
      value: fc.option(fc.nat(3), { freq: 3 }),
    });
    const step = fc.record({
      changes: fc.array(change, { minLength: 1, maxLength: 6 }),
      pauseMs: fc.constantFrom(0, 0, 0, 10, 25),
      then: fc.constantFrom('go on', 'go on', 'go on', 'go on', 'join', 'fail', 'restart'),
    });
    let compared = 0;
    const property = fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 30 }), async (steps) => {
      const state = await newState();
      const [pushed, countAt] = [[] as Row[], new Map<number, number>()];
      let [fails, rows] = [false, pushSource<Row>()];
      const program = pipeline('model', (p) => {
        const timed = p
          .source('rows', rows)
          .peek(() => {
            if (fails && !(fails = false)) throw new Error('once');
          })
          .eventTime((row) => row.time, { lag: 200 });
        const byKey = timed.groupBy((row) => row.key);
        byKey
          .table('values', { value: (row) => row.value })
          .groupBy((value) => value)
          .aggregate('holders', count());
        byKey.persistentAggregate(
          'sums',
          sum((row) => row.value ?? 0),
        );
        byKey.window(tumbling(100)).aggregate('windows', count());
        // Each row's time gives its place in the input, so this says how far each commit has read.
        const write = (some: Row[], { txid }) =>
          void countAt.set(txid, Math.max(...some.map(({ time }) => (time - 5) / 10 + 1)));
        timed.sink('commits', defineSink({ write }));
      });

      const kept: any[] = [];
      function watchAll(reads, isLive: () => boolean) {
        for (const name of Object.keys(MODELS)) {
          for (const selection of SELECTIONS) {
            const pause =
              kept.length % 3 === 0 ? () => sleep(2) : kept.length % 3 === 1 ? nextTurn : undefined;
            kept.push({ name, selection, isLive, ...keep(reads.watch(name, selection), pause) });
          }
        }
      }
      const expected = ({ name, selection: { key, prefix } }, some: Row[]) =>
        Object.fromEntries(
          [...MODELS[name](some)]
            .filter(([one]) =>
              prefix ? hasPrefix(one, prefix) : key === undefined || idOf(one) === idOf(key),
            )
            .map(([one, value]) => [idOf(one), value]),
        );

      let job;
      async function begin() {
        rows = pushSource<Row>();
        const own = (job = await follow(program, state, { batchSize: 4 }));
        watchAll(own, () => job === own);
      }
      await begin();
      const saved = opened(state);
      watchAll(saved, () => true);
      for (const { changes, pauseMs, then } of steps) {
        const some = changes.map((one, i) => ({ ...one, time: (pushed.length + i) * 10 + 5 }));
        pushed.push(...some);
        fails = then === 'fail';
        await rows.push(some);
        if (pauseMs > 0) await sleep(pauseMs);
        if (then === 'join') watchAll(saved, () => true);
        if (then === 'restart') await job.stop().then(begin);
      }
      for (const one of kept.filter(({ isLive }) => isLive()))
        await expect.poll(one.latest, WAIT).toEqual(expected(one, pushed));
      await job.stop();
      await saved.close();

      for (const one of kept) {
        await one.ended;
        let before = { txid: -1, values: {} };
        for (const copy of one.copies) {
          const read = Math.max(0, ...[...countAt].map(([txid, count]) => (txid <= copy.txid ? count : 0)));
          expect(copy.values).toEqual(expected(one, pushed.slice(0, read)));
          expect(copy.txid).toBeGreaterThan(before.txid);
          // Changes are net: each key comes once, and with another value than the reader has.
          expect(new Set(copy.changes.map(({ key }) => idOf(key))).size).toBe(copy.changes.length);
          for (const { txid, key, value } of copy.changes) {
            expect(txid).toBe(copy.txid);
            expect(value).not.toEqual(before.values[idOf(key)]);
          }
          before = copy;
          compared++;
        }
      }
    });
    await fc.assert(property, { seed: 20, numRuns: runs, endOnFailure: true });
    expect(compared).toBeGreaterThan(100 * runs);
  });

  test('a watch never mixes two commits of a state that takes many pages to read', async () => {
    const { rows, program } = board();
    const state = await newState();
    const job = await follow(program, state);
    const KEYS = 2500;
    // Each push moves money between two far accounts, in one commit.
    const balances = Array<number>(KEYS).fill(10);
    const rowOf = (key: number) => ({ key, value: balances[key] });
    await rows.push(balances.map((_, key) => rowOf(key)));
    const kept = [job, opened(state)].map((reads) => keep(reads.watch('values')));
    for (let i = 0; kept.some(({ copies }) => copies.length < 3); i++) {
      const [from, to] = [1000 + (i % 50), 900 + (i % 70)];
      balances[from]--;
      balances[to]++;
      await rows.push([rowOf(from), rowOf(to)]);
    }
    for (const { values } of kept.flatMap(({ copies }) => copies)) {
      expect(Object.keys(values).length).toBe(KEYS);
      expect((Object.values(values) as number[]).reduce((a, b) => a + b)).toBe(10 * KEYS);
    }
  });

  test('a watch from outside follows a reset, which makes no commit, and a restore to an earlier txid', async () => {
    const state = await newState();
    const savepoint = join(tempDir(), 'saved.db');
    let { program, set } = board();
    let job = await follow(program, state);
    async function restart(more: object) {
      await job.stop();
      ({ program, set } = board());
      job = await follow(program, state, more);
    }
    await set({ a: 1, b: 2 });
    const reader = await openReader(state);
    const savedTxid = await reader.savepoint(savepoint).finally(() => reader.close());
    const saved = opened(state);
    const [whole, one] = [keep(saved.watch('values')), keep(saved.watch('values', { key: 'a' }))];
    async function shows(values: Record<string, number>) {
      await expect.poll(whole.latest, WAIT).toEqual(byId(values));
      await expect.poll(one.latest, WAIT).toEqual(byId('a' in values ? { a: values.a } : {}));
    }
    await set({ a: 3, c: 4 });
    await shows({ a: 3, b: 2, c: 4 });
    await restart({ reset: ['values'] });
    await shows({});
    await set({ d: 5 });
    await shows({ d: 5 });
    await restart({ from: savepoint, overwrite: true });
    await shows({ a: 1, b: 2 });
    expect(whole.copies.at(-1)!.txid).toBe(savedTxid);
    await set({ b: null, e: 6 });
    await shows({ a: 1, e: 6 });
  });

  test('a watch goes from the old sums to the rebuilt ones, and waits for a name that is new', async () => {
    const state = await newState();
    const input = Array.from({ length: 40 }, (_, i) => ({ key: `k${i % 2}`, amount: i }));
    const source = defineSource({
      partitions: () => ['only'],
      read: (_, at = 0) => ({ rows: input.slice(at, at + 4), position: Math.min(at + 4, input.length) }),
    });
    const summing = (factor: number, names: string[], gate?: Promise<void>) =>
      pipeline('sums', (p) => {
        const byKey = p
          .source('in', source)
          .mapAsync(async (row) => (row.amount === 30 && (await gate), row), { concurrency: 1 })
          .groupBy((row) => row.key);
        for (const name of names)
          byKey.persistentAggregate(
            name,
            sum((row) => factor * row.amount),
          );
      });
    const sums = (factor: number) =>
      byId(
        Object.fromEntries(
          perKey(input as any, (own: any[]) => own.reduce((all, row) => all + factor * row.amount, 0)),
        ),
      );
    await (
      await follow(summing(1, ['old']), state, { follow: false })
    ).done;
    const saved = opened(state);
    const changed = keep(saved.watch('old'));
    await expect.poll(changed.latest, WAIT).toEqual(sums(1));

    let open!: () => void;
    const gate = new Promise<void>((resolve) => (open = resolve));
    const names = ['old', 'new'];
    const job = await follow(summing(2, names, gate), state, { rebuild: names, batchSize: 4 });
    await expect.poll(() => job.get('new', 'k0').catch(({ code }) => code), WAIT).toBe('REBUILDING');
    const added = [keep(saved.watch('new')), keep(job.watch('new'))];
    // These come after the others, which have therefore looked too.
    for (const reads of [saved, job])
      await expect.poll(keep(reads.watch('old')).latest, WAIT).toEqual(sums(1));
    open();
    for (const { latest } of [changed, ...added]) await expect.poll(latest, WAIT).toEqual(sums(2));
    expect([changed, ...added].map(({ copies }) => copies.length)).toEqual([2, 1, 1]);

    await job.stop();
    const renamed = await follow(summing(2, ['other', 'new']), state, { rename: { old: 'other' } });
    await expect(changed.ended).rejects.toMatchObject({ code: 'NO_SUCH_STATE' });
    await expect.poll(keep(renamed.watch('other')).latest, WAIT).toEqual(sums(2));
  });

  test("a standby's watch begins before there is a state, follows the owner, and goes on when it takes over", async () => {
    const state = await newState();
    const [first, second] = [board(), board()];
    const owner = await follow(first.program, state, { standby: true });
    const early = keep(owner.watch('values'));
    await expect.poll(() => owner.active, WAIT).toBe(true);
    const standby = await follow(second.program, state, { standby: true });
    const kept = keep(standby.watch('values'));
    await first.set({ a: 1 });
    for (const { latest } of [early, kept]) await expect.poll(latest, WAIT).toEqual(byId({ a: 1 }));
    expect(await all(standby.entries('values', { prefix: 'a' }))).toEqual([{ key: 'a', value: 1 }]);
    await owner.stop();
    await expect.poll(() => standby.active, WAIT).toBe(true);
    await second.set({ a: null, b: 2 });
    await expect.poll(kept.latest, WAIT).toEqual(byId({ b: 2 }));
  });

  test('a join is watched as get shows it', async () => {
    const rows = pushSource<{ key: string; side: string; time: number }>();
    const program = pipeline('pairs', (p) => {
      const timed = p.source('rows', rows).eventTime((row) => row.time, { lag: 0 });
      const [left, right] = ['left', 'right'].map((side) =>
        timed.filter((row) => row.side === side).groupBy((row) => row.key),
      );
      left.join('held', right, { within: 100 }).sink('out', defineSink({ write() {} }));
    });
    const job = await follow(program, await newState());
    const kept = keep(job.watch('held'));
    async function shows(...keys: string[]) {
      const values = await Promise.all(keys.map(async (key) => [key, await job.get('held', key)]));
      expect(values.map(([, value]) => value)).not.toContain(undefined);
      await expect.poll(kept.latest, WAIT).toEqual(byId(Object.fromEntries(values)));
    }
    await rows.push([{ key: 'a', side: 'right', time: 1 }]);
    await shows('a');
    await rows.push(Array.from({ length: 300 }, (_, i) => ({ key: 'ab'[i % 2], side: 'left', time: 2 })));
    await shows('a', 'b');
    await rows.push([{ key: 'c', side: 'left', time: 5000 }]);
    await shows('c');
  });
}

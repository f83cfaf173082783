// A closed state with a changed byte, or cut short, gives what it held or an error that names the damage.
import { lstatSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import fc from 'fast-check';
import { count, pipeline, readJsonl, start, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { checkState } from '../../src/stores/check-state.ts';
import { openReader, purgeLetters, takeStore } from '../../src/stores/open-store.ts';
import { PAGE_BYTES } from '../../src/stores/sqlite/schema.ts';
import { leister, rowsOf } from '../support/cli.ts';
import { tempDir } from '../support/files.ts';
import { collect, commit, nextCommit, ownedStore, put } from './support.ts';

const range = (length: number) => Array.from({ length }, (_, i) => i);
const KEYS = range(1500).map((i) => `"user-${1000 + i}"`);
const TIMERS = range(300).map((i) => ({ time: i, phase: 1 as const, key: `${i}`, id: '', value: `[${i}]` }));
const PARTITIONS = range(80).map((i) => ({
  ...{ source: 'in', partition: `p${100 + i}`, label: 'a file', position: `${i}`, rows: i },
  ...{ activeMs: 1, times: [{ watermark: i, raisedBy: null }] },
}));
const LETTERS = range(120).map((i) => ({
  ...{ reason: 'late' as const, origin: `in:${i}`, cause: 'It is late.', operator: 'in' },
  ...{ row: `${i}`, retry: null },
}));
const PARTS = range(60).map((i) => JSON.stringify(range(30).map((j) => i + j)));
const NOTE = `,"note":"${'long '.repeat(40)}"`;
/** The second commit changes every third key, and deletes every tenth. */
const valueOf = (i: number) =>
  i % 10 === 0 ? null : i % 3 === 0 ? `{"cents":${i}${i % 2 ? NOTE : ''}}` : i / 4;

/** The bytes of a closed state. With `folded` false its second commit is still a run, as after a crash. */
async function stateBytes(folded: boolean) {
  const path = join(tempDir(), 'state.db');
  const store = await ownedStore(path);
  const settle = () => store.settle(new AbortController().signal);
  await commit(store, {
    entries: [{ name: 's', keys: KEYS, values: KEYS.map((_, i) => i / 4) }],
    partitions: PARTITIONS,
    letters: LETTERS,
    outbox: PARTS.map((rows) => ({ sink: 'out', rows })),
  });
  await settle();
  const changed = range(KEYS.length).filter((i) => valueOf(i) !== i / 4);
  const second = await nextCommit(store, {
    entries: [{ name: 's', keys: changed.map((i) => KEYS[i]!), values: changed.map(valueOf) }],
    timers: [{ name: 's', clock: 'event', set: TIMERS, deleted: [] }],
  });
  await store.commit({ ...second, more: true });
  await store.updateSink('me', 'out', { mark: '1234' });
  if (folded) await store.close();
  else await store.savepoint(`${path}.copy`);
  return readFileSync(folded ? path : `${path}.copy`);
}

const shown = KEYS.flatMap((key, i) => (valueOf(i) === null ? [] : [[key, valueOf(i)]]));
const page = { after: undefined, limit: 1000, task: 0, tasks: 1 };
const pairsOf = async (store: any) =>
  (await collect<any>(store.query('s'))).map(({ key, value }) => [key, value]);

/** Each is judged by itself, so that one which finds the damage hides no other's wrong answer. */
const READS: Record<string, [read: (store: any) => Promise<unknown>, expected: unknown]> = {
  head: [async (store) => (await store.head()).rows, 2],
  query: [pairsOf, shown],
  top: [
    async (store) => (await collect<any>(store.query('s', { top: 2 }))).map(({ value }) => value),
    [374.75, 374.5],
  ],
  lookups: [
    (store) => store.readEntries('s', KEYS, Array(KEYS.length).fill('')),
    KEYS.map((_, i) => valueOf(i)),
  ],
  timers: [(store) => store.readTimers('s', 'event', page), TIMERS],
  positions: [(store) => store.partitions(), PARTITIONS],
  letters: [
    (store) => store.letters({ afterId: 60, limit: 1000 }),
    LETTERS.map((letter, i) => ({ id: i + 1, txid: 1, ...letter })).slice(60),
  ],
  counts: [
    (store) => store.counts(),
    { deadLetters: 120, lastLetterId: 120, undelivered: [{ sink: 'out', txids: 1 }] },
  ],
  outbox: [async (store) => (await store.nextDelivery('out'))?.parts, PARTS],
  mark: [(store) => store.sinkMark('out'), '1234'],
  // Writing over the damage must not make it look whole.
  afterWrites: [
    async (store) => {
      await store.recover('next', true);
      await commit(store, put('"user-1001!"', 1), put('"z"', 1));
      await store.settle(new AbortController().signal);
      return pairsOf(store);
    },
    [['"user-1001!"', 1], ...shown, ['"z"', 1]],
  ],
};

/** Says whether any read met the damage. */
async function readAll(path: string, bytes: Buffer) {
  for (const suffix of ['-wal', '-shm']) rmSync(path + suffix, { force: true });
  writeFileSync(path, bytes);
  let isNamed = false;
  const named = (error: any) => {
    expect(error.message).toMatch(/corrupt/);
    expect(error.message).toContain(path);
    isNamed = true;
  };
  const found = await checkState(path).catch(named);
  const taken = await takeStore(path).catch(named);
  for (const [name, [read, expected]] of taken ? Object.entries(READS) : []) {
    await read(taken!.store).then((got) => {
      if (JSON.stringify(got) !== JSON.stringify(expected)) expect(got, name).toEqual(expected);
    }, named);
  }
  await taken?.release();
  // Byte 18 only says whether the file may be written, which a check does not try.
  if (isNamed && found && bytes[18]! <= 2) expect(found.damage).not.toEqual([]);
  return isNamed;
}

const RUNS = Number(process.env.DAMAGE_RUNS ?? (process.env.FULL ? 1000 : 60));

test.each([true, false])(
  'a changed byte or a cut gives the right result or is named, folded: %s',
  async (folded) => {
    const whole = await stateBytes(folded);
    const path = join(tempDir(), 'damaged.db');
    expect(await readAll(path, whole)).toBe(false);
    const within = (length: number) => fc.noBias(fc.nat(length - 1));
    // A page's first bytes say how many rows it has and where, so a change there loses rows and alters none.
    const inPageHeader = fc
      .tuple(within(whole.length / PAGE_BYTES), within(24))
      .map(([page, at]) => PAGE_BYTES * page + at);
    const change = fc
      .tuple(
        fc.oneof(within(whole.length), inPageHeader),
        fc.oneof(
          within(8).map((bit) => 1 << bit),
          fc.integer({ min: 1, max: 255 }),
        ),
      )
      .map(([at, bits]) => ({ at, bits }));
    const cut = within(whole.length - 1).map((at) => ({ at: at + 1, bits: 0 }));
    let named = 0;
    await fc.assert(
      fc.asyncProperty(
        fc.oneof({ arbitrary: change, weight: 9 }, { arbitrary: cut, weight: 1 }),
        async ({ at, bits }) => {
          const bytes = Buffer.from(whole);
          bytes[at]! ^= bits;
          if (await readAll(path, bits ? bytes : bytes.subarray(0, at))) named++;
        },
      ),
      { seed: Number(process.env.SEED ?? 1), numRuns: RUNS, endOnFailure: true },
    );
    expect(named).toBeGreaterThan(RUNS / 3);
  },
  1_800_000,
);

test("a change to any byte of the file's header is harmless or named", async () => {
  const whole = await stateBytes(true);
  const path = join(tempDir(), 'damaged.db');
  for (const at of process.env.FULL ? range(100) : [0, 16, 18, 19, 20, 31, 47, 55, 59, 63, 71]) {
    for (const bits of process.env.FULL ? [1, 2, 3, 128] : [3]) {
      const bytes = Buffer.from(whole);
      bytes[at]! ^= bits;
      await readAll(path, bytes).catch((cause) =>
        Promise.reject(new Error(`byte ${at}, bits ${bits}`, { cause })),
      );
    }
  }
  expect(await readAll(path, whole.subarray(0, 1))).toBe(true);
}, 1_800_000);

test.each(['first_key', 'end_key', 'bytes', 'peak'])(
  'a span whose %s has changed its type is named',
  async (column) => {
    const path = join(tempDir(), 'damaged.db');
    writeFileSync(path, await stateBytes(true));
    const third = '(SELECT sum FROM spans ORDER BY tree, first_key LIMIT 1 OFFSET 2)';
    new Database(path)
      .exec(`UPDATE spans SET ${column} = CAST(${column} AS BLOB) WHERE sum = ${third}`)
      .close();
    expect(await readAll(path, readFileSync(path))).toBe(true);
  },
);

test.each([
  'DELETE FROM packs WHERE id = 2',
  'UPDATE packs SET body = (SELECT body FROM packs WHERE id = 1), sum = (SELECT sum FROM packs WHERE id = 1)',
  'DELETE FROM pack_uses WHERE id = 2',
  'UPDATE pack_uses SET live = 1 WHERE id = 2',
])('check names the damage of %s, and no read is wrong', async (statement) => {
  const path = join(tempDir(), 'damaged.db');
  writeFileSync(path, await stateBytes(true));
  new Database(path).exec(statement).close();
  expect((await checkState(path)).damage).toEqual([expect.stringContaining('the entries of "s"')]);
  await readAll(path, readFileSync(path));
});

test('check names a row whose subkey has changed its type, which a read may not notice', async () => {
  const path = join(tempDir(), 'damaged.db');
  writeFileSync(path, await stateBytes(true));
  new Database(path).exec(`UPDATE entries SET subkey = x'' WHERE key = '"user-2332"'`).close();
  expect((await checkState(path)).damage).toEqual(['a checksum fails in the entries of "s"']);
});

test('check names each damaged part, a savepoint refuses them, and a reset clears one', async () => {
  const dir = tempDir();
  const path = join(dir, 'state.db');
  writeFileSync(path, await stateBytes(true));
  const check = () => leister(['check', '--state', path, '--format', 'jsonl']);
  expect(await check()).toMatchObject({ code: 0, stderr: expect.stringContaining('is whole') });

  new Database(path)
    .exec(`UPDATE entries SET value = 9 WHERE key = '"user-2001"'; DELETE FROM outbox WHERE id = 3`)
    .close();
  const { code, stdout, stderr } = await check();
  const damage = [
    'part of the undelivered rows is missing or out of date',
    'a checksum fails in the entries of "s"',
  ];
  expect([code, JSON.parse(stdout)]).toEqual([1, { state: path, checksums: true, damage }]);
  expect(stderr).toContain(`${path} is damaged:\n  ${damage.join('\n  ')}\nRestore a savepoint`);
  const reader = await openReader(path);
  await expect(reader.savepoint(join(dir, 'saved.db'))).rejects.toMatchObject({ code: 'STATE_CORRUPT' });
  await reader.close();

  const { store, release } = await takeStore(path);
  await store.alter({ pipeline: 'p', declare: [], reset: ['s'] });
  await release();
  expect((await checkState(path)).damage).toEqual([damage[0]]);
});

test('damaged timers, letters and history can each be given up, and the rest kept', async () => {
  const dir = tempDir();
  const [state, link, saved] = ['state.db', 'link.db', 'saved.db'].map((name) => join(dir, name)) as [
    string,
    string,
    string,
  ];
  const input = join(dir, 'in.jsonl');
  writeFileSync(input, '{"t":5}\n{"t":6}\nnot json\n');
  const program = pipeline('p', (p) => {
    const rows = p.source('in', readJsonl<{ t: number }>(input));
    rows.persistentAggregate('all', count());
    rows
      .eventTime(({ t }) => t, { lag: 0 })
      .window(tumbling(10))
      .aggregate('w', count());
  });
  const run = async (options: object) => (await start(program, { state, onNotice() {}, ...options })).done;
  await run({});
  new Database(state)
    .exec(
      `UPDATE blocks SET sum = 1 WHERE length(body) > 0; DELETE FROM dead_letters; DELETE FROM checkpoints`,
    )
    .close();
  expect((await checkState(state)).damage).toHaveLength(3);

  await purgeLetters(state, {});
  await run({ reset: ['w'] });
  expect(await leister(['savepoint', saved, '--state', state])).toMatchObject({ code: 0 });
  symlinkSync(state, link);
  await run({ state: link, from: saved, overwrite: true });
  expect([lstatSync(link).isSymbolicLink(), (await checkState(state)).damage]).toEqual([true, []]);
  expect(await rowsOf(['query', 'all', '--state', state])).toEqual([{ key: null, value: 2 }]);
});

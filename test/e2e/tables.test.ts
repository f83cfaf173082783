// Tables through the real command: under kills, and with changes that are far larger than the heap.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { leister, until } from '../support/cli.ts';
import { jsonl, jsonlFile, root } from '../support/files.ts';
import { expectShop, shopArgs } from './shop.ts';
import { expectSame, FULL, workspace } from './workspace.ts';

const TRANSFERS = Number(process.env.TRANSFERS ?? (FULL ? 200_000 : 6000));
const KILLS = Number(process.env.KILLS ?? (FULL ? 10 : 2));
const ORDERS = Number(process.env.ORDERS ?? 200_000);
/** A million orders get the default limits. Fewer get less, so that they spill all the same. */
const [HEAP_MB, LIMIT_MB] = ORDERS >= 1e6 ? [256] : [96, 8];

const example = (name) => join(root, 'docs/examples', name);

function seeded(seed) {
  return (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
}

test(`the total of all balances is zero at every commit of ${TRANSFERS} transfers, with ${KILLS} kills`, async () => {
  const below = seeded(11);
  const transfers = Array.from({ length: TRANSFERS }, (_, i) => ({
    // A fifth correct or cancel an earlier one, and some of those come too late to count.
    ...(below(5) === 0
      ? { id: below(i + 1), revision: (below(2) ? 1 : -1) * i, cancelled: below(3) === 0 }
      : { id: i, revision: 0.5 }),
    from: `a${below(1000)}`,
    to: `a${below(1000)}`,
    cents: 1 + below(100_000),
  }));
  const w = workspace({
    'in-0.jsonl': jsonl(transfers.filter((_, i) => i % 2 === 0)),
    'in-1.jsonl': jsonl(transfers.filter((_, i) => i % 2 === 1)),
  });
  const args = [
    'run',
    example('balances.ts'),
    '--arg',
    'input=in-*.jsonl',
    '--arg',
    'output=out',
    '--state',
    's.db',
  ];
  args.push(
    '--arg',
    'totals=totals',
    '--workers',
    '2',
    '--batch-size',
    String(Math.ceil(TRANSFERS / KILLS / 24)),
  );
  for (const delayMs of fc.sample(fc.noBias(fc.nat(50)), { numRuns: KILLS, seed: 1 })) {
    const before = await w.txid();
    const run = w.launch(...args);
    await until(async () => run.child.exitCode !== null || (await w.txid()) > before + 1);
    await sleep(delayMs);
    run.child.kill('SIGKILL');
    const { signal, stderr } = await run.exited;
    expect(signal, stderr).toBe('SIGKILL');
    const sums = [await w.values('credits'), await w.values('debits')].map((all) =>
      [...all.values()].reduce((a, b) => a + b),
    );
    expect(sums[0]).toBe(sums[1]);
  }
  await w.ok(...args);

  expect(jsonlFile(w.path('totals'))).toEqual([{ op: 'insert', key: null, before: null, after: 0 }]);
  const latest = new Map();
  for (const row of transfers)
    if (row.revision > (latest.get(row.id)?.revision ?? -Infinity)) latest.set(row.id, row);
  const expected = new Map();
  for (const { from, to, cents, cancelled } of latest.values()) {
    if (cancelled) continue;
    expected.set(from, (expected.get(from) ?? 0) - cents).set(to, (expected.get(to) ?? 0) + cents);
  }
  const told = new Map();
  for (const { op, key, before, after } of jsonlFile(w.path('out'))) {
    if (before !== (told.get(key) ?? null)) expect.fail(`${key} was ${told.get(key)}, and not ${before}`);
    if (op === 'delete') told.delete(key);
    else told.set(key, after);
  }
  expectSame(told, expected);
}, 900_000);

test('the top ten survives deletions, over two runs', async () => {
  const below = seeded(5);
  const scores = Array.from({ length: 2000 }, (_, i) => ({
    game: `g${below(3)}`,
    player: `p${below(40)}`,
    points: below(3) === 0 ? null : below(1000) * 10_000 + i,
  }));
  const w = workspace({ in: '' });
  for (const end of [1000, 2000]) {
    w.append('in', jsonl(scores.slice(end - 1000, end)));
    await w.ok('run', example('top-ten.ts'), '--arg', 'input=in', '--state', 's.db', '--batch-size', '200');
    const latest = [
      ...new Map(scores.slice(0, end).map((row) => [`${row.game} ${row.player}`, row])).values(),
    ];
    const best = (name) =>
      latest
        .filter(({ game, points }) => game === name && points !== null)
        .sort((a, b) => b.points! - a.points!)
        .slice(0, 10)
        .map(({ player, points }) => ({ player, points }));
    expect(await w.values('top-ten')).toEqual(new Map(['g0', 'g1', 'g2'].map((game) => [game, best(game)])));
  }
});

test('query and status show a window table, and a restore warns of the copy that it may leave behind', async () => {
  const w = workspace({
    in: jsonl([
      { time: 0, cents: 5 },
      { time: 1000, cents: 7 },
    ]),
    'live.mjs': `import { count, pipeline, readJsonl, sum, tumbling, writeJsonl } from 'leister';
      export default pipeline('live', (p) => {
        p.source('in', readJsonl('in')).eventTime((row) => row.time, { lag: 0 }).window(tumbling('1s'))
          .table('seconds', { n: count(), cents: sum((row) => row.cents) }).changes().sink('copy', writeJsonl('out'));
      });`,
  });
  await w.ok('run', 'live.mjs', '--state', 's.db');
  const { stdout } = await w.ok('query', 'seconds', '--state', 's.db', '--format', 'csv');
  expect(stdout.trim().split(/\r?\n/)).toEqual([
    'key,start,end,value.n,value.cents,final',
    '"[null,0]",0,1000,1,5,true',
    '"[null,1000]",1000,2000,1,7,false',
  ]);
  expect((await w.rows('status', '--state', 's.db'))[0].states).toMatchObject([
    { name: 'seconds', openWindows: 1 },
  ]);
  await w.ok('savepoint', 'saved.db', '--state', 's.db');
  const { stderr } = await w.ok('run', 'live.mjs', '--from', 'saved.db', '--state', 's.db', '--overwrite');
  expect(stderr).toContain('empty it and add --reset copy');
});

test.each([1, 2])(
  `${ORDERS} rows in one transaction or under one parent commit whole in a heap of ${HEAP_MB} MB, on %i worker(s)`,
  async (workers) => {
    const w = workspace();
    const env = { ...process.env, NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}` };
    for (const transactions of [1, 2, 3]) {
      const args = [
        ...shopArgs(w.cwd, ORDERS, transactions, LIMIT_MB),
        '--state',
        's.db',
        '--workers',
        `${workers}`,
      ];
      const { code, stderr } = await leister(['run', ...args], { cwd: w.cwd, env });
      expect(code, stderr).toBe(0);
      expect(stderr).not.toMatch(/Retrying/);
      expect((await w.head()).txid).toBe(transactions);
    }
    expectShop(w.cwd, ORDERS, 3);
  },
  1_800_000,
);

// The tests that each kind of Jest project runs, with Leister as that kind imports it.
/* eslint-disable @typescript-eslint/no-require-imports */
/* global test, expect */
const { mkdtempSync, readFileSync } = require('node:fs');
const { access, readFile } = require('node:fs/promises');
const { join } = require('node:path');
const fc = require('fast-check');

module.exports = (leister, { checkRecovery, openTest, runTest }) => {
  const { countDistinct, last, LeisterError, pipeline, pushSource, start, sum, writeJsonl } = leister;
  const tempDir = () => mkdtempSync(join(process.cwd(), 'state-'));

  const saleOf = (cents) => ({
    till: 'north',
    cents,
    at: new Date(cents),
    tags: new Set(['a']),
    parts: new Map([[1n, [{ raw: new Uint8Array([1]), bytes: Buffer.from('b') }]]]),
  });
  const shopOf = (sales = pushSource(), out = 'out.jsonl') =>
    pipeline('shop', (p) => {
      // A clone is of Node's realm, not of the test's.
      const cloned = p.source('sales', sales).map((sale) => structuredClone(sale));
      const copies = cloned.map((sale) => ({ ...sale, parts: saleOf(0).parts }));
      copies
        .eventTime((sale) => sale.at, { lag: 0 })
        .groupBy((sale) => sale.till)
        .persistentAggregate('tills', {
          cents: sum((sale) => sale.cents),
          prices: countDistinct((sale) => sale.cents),
          last: last(),
        });
      cloned.map(({ at }) => ({ at })).sink('times', writeJsonl(out));
    });
  const tillOf = (cents, prices, latest) => ({ cents, prices, last: saleOf(latest) });

  test('runTest gives values of the classes that the test has', async () => {
    const { states, sinks, deadLetters } = await runTest(shopOf(), {
      inputs: { sales: [1, 2, 2, 4].map(saleOf) },
    });
    expect(states).toStrictEqual({ tills: [{ key: 'north', value: tillOf(9, 3, 4) }] });
    expect(sinks).toStrictEqual({ times: [1, 2, 2, 4].map((ms) => ({ at: new Date(ms) })) });
    expect(deadLetters).toStrictEqual([]);
  });

  test('checkRecovery passes a right model and fails a wrong one', async () => {
    const prices = fc.array(fc.integer({ min: 1, max: 5 }), { minLength: 1 });
    const check = (error) =>
      checkRecovery(shopOf(), {
        inputs: { sales: prices.map((all) => all.sort().map(saleOf)) },
        model({ sales }) {
          const all = sales.map(({ cents }) => cents);
          const value = tillOf(all.reduce((a, b) => a + b) + error, new Set(all).size, all.at(-1));
          return { states: { tills: [{ key: 'north', value }] } };
        },
        runs: 5,
        seed: 1,
      });
    expect((await check(0)).runs).toBe(5);
    await expect(check(1)).rejects.toThrow('Smallest input');
  });

  test('openTest keeps values over a restart', async () => {
    const run = await openTest(shopOf());
    await run.send('sales', [saleOf(1)]);
    await run.restart();
    await run.send('sales', [saleOf(2)]);
    expect((await run.results()).states.tills).toStrictEqual([{ key: 'north', value: tillOf(3, 2, 2) }]);
    await run.close();
  });

  test('start commits, resumes, writes and serves its dashboard', async () => {
    const dir = tempDir();
    for (const [cents, expected] of [
      [1, tillOf(1, 1, 1)],
      [2, tillOf(3, 2, 2)],
    ]) {
      const sales = pushSource();
      const options = { state: join(dir, 'shop.db'), follow: true };
      const job = await start(shopOf(sales, join(dir, 'out.jsonl')), options);
      expect((await sales.push([saleOf(cents)])).rejected).toStrictEqual([]);
      expect(await job.get('tills', 'north')).toStrictEqual(expected);
      expect((await job.dashboard()(new Request('http://localhost/api/state/tills'))).status).toBe(200);
      await job.stop();
    }
    expect(readFileSync(join(dir, 'out.jsonl'), 'utf8')).toBe(
      '{"at":"1970-01-01T00:00:00.001Z"}\n{"at":"1970-01-01T00:00:00.002Z"}\n',
    );
  });

  const through = (step) =>
    runTest(
      pipeline(
        'steps',
        (p) => void step(p.source('rows', pushSource())).sink('out', writeJsonl('out.jsonl')),
      ),
      { inputs: { rows: [1] } },
    );

  test("Node's own promise does not pass for true, and its error is quoted", async () => {
    await expect(through((rows) => rows.filter(() => access('.')))).rejects.toThrow('returned a promise');
    const failed = through((rows) => rows.mapAsync(() => readFile('missing'), { concurrency: 1 }));
    await expect(failed).rejects.toThrow(/: ENOENT: no such file or directory, open 'missing'/);
    await expect(failed).rejects.toBeInstanceOf(LeisterError);
  });

  test('an instance of a class is refused', async () => {
    const making = (make) => through((rows) => rows.map(make));
    await expect(making(() => new (class Money {})())).rejects.toThrow('Money cannot be stored');
    await expect(making(() => new URL('file:///'))).rejects.toThrow('URL cannot be stored');
  });
};

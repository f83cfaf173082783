import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { UnreachableError } from '../../src/base/errors.ts';
import { pipeline, pushSource, start } from '../../src/index.ts';
import { SqliteStore } from '../../src/stores/sqlite/store.ts';
import { tempDir } from '../support/files.ts';
import { ledger } from '../support/pushes.ts';

const newState = () => join(tempDir(), 'state.db');
const negative = (index: number) => ({ index, reason: 'error', cause: 'Negative.' });

test('each push hears of its own dead letters, and of the commit that has its last row', async () => {
  const state = newState();
  await ledger(state).run([[1, 2, 3]]);
  const { source, begin } = ledger(state);
  const answers = Promise.all([[-1, 1, 1, -1, 1], [1], [-1], [1, -1]].map((rows) => source.push(rows)));
  const job = await begin({ batchSize: 2, onError: 'dead-letter' });
  expect(await answers).toEqual([
    { txid: 4, rejected: [negative(0), negative(3)] },
    { txid: 4, rejected: [] },
    { txid: 5, rejected: [negative(0)] },
    { txid: 6, rejected: [negative(1)] },
  ]);
  expect(await source.push([])).toEqual({ txid: 6, rejected: [] });
  await job.stop();
});

test.each(['before', 'after'])(
  'a commit that fails %s it is made is answered once it is known',
  async (when) => {
    const { source, begin, again } = ledger(newState(), { retain: 'forever' });
    const { commit } = SqliteStore.prototype;
    const spy = vi.spyOn(SqliteStore.prototype, 'commit').mockImplementationOnce(async function (
      this: SqliteStore,
      given,
    ) {
      if (when === 'after') await commit.call(this, given);
      throw new UnreachableError('The connection broke.');
    });
    onTestFinished(() => spy.mockRestore());
    const job = await begin({ onError: 'dead-letter' });
    expect(await source.push([1, -1, 2])).toEqual({ txid: 1, rejected: [negative(1)] });
    expect(await source.push([-1])).toEqual({ txid: 2, rejected: [negative(0)] });
    expect(await job.get('sum', 'all')).toBe(3);
    await job.stop();
    expect((await again()).rows).toEqual([1, -1, 2, -1]);
  },
);

test('a row of an earlier run that fails when its time comes is not laid on a new one', async () => {
  const source = pushSource<{ at: number; isBad?: boolean }>();
  const program = pipeline('timed', (p) => {
    p.source('in', source)
      .eventTime((row) => row.at, { lag: 0 })
      .groupBy(() => 'all')
      .statefulBolt('checked', () => ({ execute: (row) => void (row.isBad && expect.fail()) }), {
        order: 'eventTime',
      });
  });
  const options = { state: newState(), follow: true, onError: 'dead-letter', onNotice() {} } as const;
  const first = await start(program, options);
  expect((await source.push([{ at: 10, isBad: true }])).rejected).toEqual([]);
  await first.stop();
  const second = await start(program, options);
  const { rejected } = await source.push([{ at: 20 }, { at: 5 }, { at: NaN }, { at: 9e15 / 2 }]);
  expect(rejected.map(({ index, reason }) => [index, reason])).toEqual([
    [1, 'late'],
    [2, 'unreadable'],
    [3, 'future'],
  ]);
  expect((await second.stop()).deadLetters.error).toBe(1);
});

test('letters from beyond a flatMap and a shuffle reach their push from other threads', async () => {
  const path = join(import.meta.dirname, 'programs', 'baskets.mjs');
  const { start } = await import('../../dist/index.js');
  const { baskets } = await import(path);
  const options = {
    state: newState(),
    follow: true,
    workers: 2,
    batchSize: 7,
    onError: 'dead-letter',
  } as const;
  const pushes = Array.from({ length: 20 }, (_, i) =>
    Array.from({ length: 5 }, (_, j) => [(i * 5 + j) % 11, (i + j) % 11]),
  );
  const job = await start(pathToFileURL(path), { ...options, onNotice() {} });
  const answers: any[] = await Promise.all(pushes.map((rows) => baskets.push(rows)));
  await job.stop();
  expect(answers.map(({ rejected }) => rejected.map(({ index }) => index))).toEqual(
    pushes.map((rows) => rows.flatMap((items, index) => (items.some((item) => item % 5 === 0) ? index : []))),
  );
  expect(answers.map(({ txid }) => txid)).toEqual(pushes.map((_, i) => Math.ceil((5 * (i + 1)) / 7)));
});

test('beyond maxWaiting a push is refused whole, until rows have been committed', async () => {
  const { source, begin } = ledger(newState(), { maxWaiting: 3 });
  const taken = [source.push([1, 2])];
  await expect(source.push([10, 20])).rejects.toMatchObject({ code: 'BUSY', message: /Try again later/ });
  taken.push(source.push([4]));
  const job = await begin();
  await Promise.all(taken);
  await expect(source.push([1, 1, 1, 1])).rejects.toThrow('Push fewer at a time');
  await source.push([8, 16, 32]);
  expect(await job.get('sum', 'all')).toBe(63);
  await job.stop();
});

test('without maxWaiting, a notice is given at 100,000 rows', async () => {
  const source = pushSource<number>();
  const notice = vi.fn();
  await source.partitions({ pipeline: 'p', name: 'in', follow: true, positions: new Map(), notice });
  const pushes = [source.push(Array(99_999).fill(0))];
  expect(notice).not.toHaveBeenCalled();
  pushes.push(source.push([0]));
  expect(notice).toHaveBeenCalledWith(expect.stringMatching(/100000 rows.*"in".*maxWaiting/));
  await source.close!();
  await Promise.allSettled(pushes);
});

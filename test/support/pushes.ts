// What retained pushes must do on every store.
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { pipeline, pushSource, start, type StartOptions, sum } from '../../src/index.ts';
import { openReader } from '../../src/stores/open-store.ts';
import { tempDir } from './files.ts';
import { gone, readAgain } from './replay.ts';

/** Adds up the numbers that are pushed, and throws on a negative one. */
export function ledger(state: string, options?: Parameters<typeof pushSource>[0], name = 'in') {
  const source = pushSource<number>(options);
  const notices: string[] = [];
  const program = pipeline('ledger', (p) => {
    p.source(name, source)
      .peek((amount) => {
        if (amount < 0) throw new Error('Negative.');
      })
      .groupBy(() => 'all')
      .persistentAggregate(
        'sum',
        sum((amount) => amount),
      );
  });
  const begin = (more: StartOptions = {}) =>
    start(program, { state, follow: true, onNotice: (text) => void notices.push(text), ...more });
  async function reading<T>(use: (reader: Awaited<ReturnType<typeof openReader>>) => Promise<T>) {
    const reader = await openReader(state);
    return use(reader).finally(() => reader.close());
  }
  return {
    source,
    notices,
    begin,
    reading,
    /** Gives the sum after these pushes, and after all that a reset reads again. */
    async run(pushes: number[][], more: StartOptions = {}) {
      const job = await begin({ follow: pushes.length > 0, ...more });
      for (const rows of pushes) await source.push(rows);
      await (pushes.length > 0 ? job.stop() : job.done);
      return job.get('sum', 'all');
    },
    again: async (limit?: number) => (await readAgain(program, state, limit)).get('pushed')!,
    blocks: () =>
      reading(async (reader) => {
        let count = 0;
        for await (const page of reader.query(`${name}~retained`)) count += page.length;
        return count;
      }),
  };
}

export function retainSuite(newState: () => Promise<string>) {
  test('retained pushes are read again as they were committed, while later ones wait for the run', async () => {
    const state = await newState();
    await ledger(state, { retain: 'forever' }).run([[1, 2, 3], [4]], { batchSize: 2 });
    await ledger(state, { retain: '30d' }).run([[5, 6, 7]]);
    const { source, again, begin } = ledger(state, { retain: '30d' });
    const waiting = source.push([100]);
    for (const limit of [1, 2, 1000]) {
      const rows = [1, 2, 3, 4, 5, 6, 7];
      expect(await again(limit)).toEqual({ rows, origins: rows.map((n) => `in:${n}`), unreadable: [] });
    }
    const job = await begin();
    await waiting;
    expect(await job.get('sum', 'all')).toBe(128);
    await job.stop();
  });

  test('a reset reads them again before any new push, goes on after a failure, and keeps each once', async () => {
    const state = await newState();
    await ledger(state, { retain: 'forever' }).run([[1, 2, -1, 4], [8]], { onError: 'dead-letter' });
    const next = ledger(state, { retain: 'forever' });
    const failing = next.run([], { reset: ['in', 'sum'], batchSize: 1, conf: { 'leister.retries': 0 } });
    await expect(failing).rejects.toThrow('from in:3');
    expect(next.notices.join()).not.toContain('WARNING');
    expect((await next.again()).rows).toEqual([1, 2]);
    const job = await next.begin({ onError: 'dead-letter' });
    expect((await next.source.push([16, 32, 64])).rejected).toEqual([]);
    expect(await job.get('sum', 'all')).toBe(127);
    await job.stop();
    expect((await next.again()).rows).toEqual([1, 2, -1, 4, 8, 16, 32, 64]);
  });

  test('a rebuild counts them, and a push that is made meanwhile resolves after it', async () => {
    const state = await newState();
    await ledger(state, { retain: '1d' }).run([[1, 2], [4]]);
    const source = pushSource<number>({ retain: '1d' });
    const program = pipeline('ledger', (p) => {
      const all = p.source('in', source).groupBy(() => 'all');
      all.persistentAggregate(
        'sum',
        sum((amount) => amount),
      );
      all.persistentAggregate(
        'squares',
        sum((amount) => amount ** 2),
      );
    });
    const pushed = source.push([8]);
    const job = await start(program, { state, follow: true, rebuild: ['squares'], onNotice() {} });
    await pushed;
    expect([await job.get('sum', 'all'), await job.get('squares', 'all')]).toEqual([15, 85]);
    await job.stop();
    expect((await readAgain(program, state)).get('pushed')!.rows).toEqual([1, 2, 4, 8]);
  });

  test('a savepoint has them', async () => {
    const first = ledger(await newState(), { retain: 'forever' });
    await first.run([[1, 2], [4]]);
    const from = join(tempDir(), 'saved.db');
    await first.reading((reader) => reader.savepoint(from));
    const restored = ledger(await newState(), { retain: 'forever' });
    expect(await restored.run([[8]], { from })).toBe(15);
    expect((await restored.again()).rows).toEqual([1, 2, 4, 8]);
  });

  test('those that have expired are removed, and missed', async () => {
    vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const { run, again, blocks } = ledger(await newState(), { retain: '1h' });
    for (const amount of [1, 2, 4]) {
      await run([[amount], [10 * amount]]);
      vi.setSystemTime(Date.now() + 40 * 60_000);
    }
    expect(await blocks()).toBe(4);
    await expect(again()).rejects.toMatchObject(gone(/oldest rows have expired/));
    expect(await run([], { reset: ['in', 'sum'] })).toBe(66);
  });
}

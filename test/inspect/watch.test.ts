import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline, pushSource } from 'leister';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SqliteReader } from '../../src/stores/sqlite/reader.ts';
import { tempDir } from '../support/files.ts';
import { board, readSuite, WAIT } from './read-suite.ts';
import { all, byId, follow, keep, opened } from './support.ts';

const newState = () => join(tempDir(), 'state.db');

readSuite(newState, process.env.FULL ? 5 : 1);

async function running(values: Record<string, unknown>) {
  const [state, made] = [newState(), board()];
  const job = await follow(made.program, state);
  await made.set(values);
  return { ...made, state, job };
}

const reading = (changes: AsyncIterable<any>) => {
  const iterator = changes[Symbol.asyncIterator]();
  return { iterator, next: async () => (await iterator.next()).value };
};

/** Counts the rows that watches read from the store. */
function countRowsRead() {
  const counted = { rows: 0 };
  const { atOneCommit } = SqliteReader.prototype;
  const spy = vi.spyOn(SqliteReader.prototype, 'atOneCommit').mockImplementation(function (this: any, use) {
    return atOneCommit.call(this, (view) =>
      use({
        ...view,
        rowsAt: (name, keys) => ((counted.rows += keys.length), view.rowsAt(name, keys)),
        async *scan(...given) {
          for await (const page of view.scan(...given)) yield ((counted.rows += page.length), page);
        },
      }),
    );
  });
  onTestFinished(() => spy.mockRestore());
  return counted;
}

test("a job's watchers share one read, and a commit costs the keys that it wrote", async () => {
  const values = Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`k${i}`, i]));
  const { job, set } = await running(values);
  const counted = countRowsRead();
  const whole = Array.from({ length: 20 }, () => keep(job.watch('values')));
  const parts = Array.from({ length: 10 }, (_, i) => keep(job.watch('values', { prefix: `k2${i}` })));
  for (const { copies } of [...whole, ...parts]) await expect.poll(() => copies.length, WAIT).toBe(1);
  expect(counted.rows).toBe(300 + 10 * 11);
  const changed = { k7: -1, k205: -2, k299: -3 };
  await set(changed);
  for (const { latest } of whole) await expect.poll(latest, WAIT).toEqual(byId({ ...values, ...changed }));
  expect(
    parts.map(({ copies }) => copies.slice(1).flatMap(({ changes }) => changes.map(({ key }) => key))),
  ).toEqual([['k205'], [], [], [], [], [], [], [], [], ['k299']]);
  expect(counted.rows).toBe(300 + 10 * 11 + 3);
});

test('a slow reader gets the net change, and one that is too far behind an error of its own', async () => {
  const { job, set } = await running({ a: 1, b: 2, c: 3 });
  const [slow, stuck] = [reading(job.watch('values')), reading(job.watch('values'))];
  const quick = keep(job.watch('values'));
  const setAndSee = async (values: Record<string, unknown>) => {
    const seen = quick.copies.length;
    await set(values);
    await expect.poll(() => quick.copies.length, WAIT).toBeGreaterThan(seen);
  };
  expect([await slow.next(), await stuck.next()]).toMatchObject([{ key: 'a', last: false }, { key: 'a' }]);
  const large = (letter: string) => letter.repeat(5 * 2 ** 20);
  // Much that comes and goes again is no net change.
  for (const values of [{ a: 9, b: null, d: large('x') }, { d: large('y') }, { a: 1, c: 4, d: null }])
    await setAndSee(values);
  const rest = [await slow.next(), await slow.next(), await slow.next(), await slow.next()];
  expect(rest.slice(0, 2)).toMatchObject([
    { key: 'b', value: 2 },
    { key: 'c', value: 3, last: true },
  ]);
  expect(Object.fromEntries(rest.slice(2).map(({ key, value }) => [key, value]))).toStrictEqual({
    b: undefined,
    c: 4,
  });
  expect(rest.slice(2).map(({ last }) => last)).toEqual([false, true]);

  for (const key of 'efgh') await setAndSee({ [key]: large(key) });
  await expect(stuck.next()).rejects.toMatchObject({
    code: 'WATCH_BEHIND',
    message: expect.stringMatching(/"values".*16 MB/),
  });
  expect(Object.keys(quick.latest()).length).toBe(6);
});

test('a watch ends without an error on its signal, a break, close and the end of the job', async () => {
  const { job, set, state } = await running({ a: 1 });
  const saved = opened(state);
  const stopping = new AbortController();
  const [signalled, closed, ending] = [
    keep(job.watch('values', { signal: stopping.signal })),
    keep(saved.watch('values')),
    keep(job.watch('values')),
  ];
  for (const { latest } of [signalled, closed, ending])
    await expect.poll(latest, WAIT).toEqual(byId({ a: 1 }));
  stopping.abort();
  await signalled.ended;
  expect(await all(job.watch('values', { signal: stopping.signal }))).toEqual([]);
  const unread = saved.watch('values');
  await saved.close();
  await closed.ended;
  expect(await all(unread)).toEqual([]);

  const { iterator } = reading(job.watch('values', { key: 'none' }));
  const waiting = iterator.next();
  await iterator.return!();
  expect(await waiting).toEqual({ done: true, value: undefined });

  await set({ a: 2 });
  const { txid } = await job.stop();
  await ending.ended;
  expect(ending.latest()).toEqual(byId({ a: 2 }));
  expect(await all(job.watch('values'))).toEqual([{ txid, key: 'a', value: 2, last: true }]);
});

test('each watcher gets a value of its own, and a new one sees what was pushed before it', async () => {
  const { job, set } = await running({ a: { at: new Date(5), n: 1n } });
  const [first, second] = [reading(job.watch('values')), reading(job.watch('values'))];
  (await first.next()).value.n = 7n;
  expect((await second.next()).value).toEqual({ at: new Date(5), n: 1n });
  for (let value = 0; value < 5; value++) {
    await set({ a: value });
    expect((await reading(job.watch('values')).next()).value).toBe(value);
  }
});

test('a watch follows a state that is deleted and made anew, and says when its name is gone', async () => {
  const { job, state } = await running({ a: 1 });
  const kept = keep(opened(state).watch('values'));
  await expect.poll(kept.latest, WAIT).toEqual(byId({ a: 1 }));
  await job.stop();
  for (const suffix of ['', '-wal', '-shm']) rmSync(state + suffix, { force: true });
  const { program, set } = board();
  const next = await follow(program, state);
  await set({ b: 2 });
  await expect.poll(kept.latest, WAIT).toEqual(byId({ b: 2 }));
  await next.stop();
  const without = pipeline(
    'board',
    (p) => void p.source('rows', pushSource<string>()).groupBy(String).table('other'),
  );
  await follow(without, state, { reset: ['values'] });
  await expect(kept.ended).rejects.toMatchObject({ code: 'NO_SUCH_STATE' });
});

test('a watch that outgrows the limit on copies ends, and a narrower one goes on', async () => {
  const { job, set } = await running({ a: 1 });
  const [whole, one] = [keep(job.watch('values')), keep(job.watch('values', { key: 'a' }))];
  const value = 'x'.repeat(8 * 2 ** 20);
  for (let i = 0; i < 32; i++) {
    await expect.poll(() => whole.copies.length, WAIT).toBe(i + 1);
    await set({ [`k${i}`]: value });
  }
  await expect(whole.ended).rejects.toMatchObject({ code: 'WATCH_TOO_LARGE' });
  await expect(all(job.watch('values', { prefix: 'k' }))).rejects.toMatchObject({
    code: 'WATCH_TOO_LARGE',
  });
  await set({ a: 2 });
  await expect.poll(one.latest, WAIT).toEqual(byId({ a: 2 }));
});

test('wrong arguments are refused', async () => {
  const { job } = await running({ a: 1 });
  const refusal = (read: () => AsyncIterable<unknown>) => expect((async () => all(read()))()).rejects;
  await refusal(() => job.watch('value')).toThrow('There is no state "value". The names are: values.');
  await refusal(() => opened(newState()).watch('values')).toMatchObject({ code: 'NO_STATE' });
  await refusal(() => job.watch('values', { key: 'a', prefix: 'a' })).toThrow('a key or a prefix, not both');
  await refusal(() => job.watch('values', { key: {} as any })).toMatchObject({ code: 'BAD_KEY' });
  await refusal(() => job.watch('values', { keys: 'a' } as any)).toThrow('watch has no option "keys"');
  await refusal(() => job.watch('values', { signal: new AbortController() as any })).toThrow(
    'Give an AbortSignal',
  );
  for (const prefix of [1, null, [{}], [undefined], [[1]]] as any[])
    await refusal(() => job.entries('values', { prefix })).toThrow(/^The prefix is .* first elements/);
  await refusal(() => job.entries('values', { prefx: 'a' } as any)).toThrow('entries has no option "prefx"');
  await refusal(() => job.entries('values', { top: -1 })).toThrow('top is -1');
});

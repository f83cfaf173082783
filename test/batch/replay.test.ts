// Sources without a hook of their own. Files and pushes have their own tests.
import { expect, test } from 'vitest';
import { defineSource, type Source } from '../../src/index.ts';
import { collector, gone } from '../support/replay.ts';

/** Logs by partition, whose positions are offsets. `null` has been removed, and `'?'` is unreadable. */
function logs(content: Record<string, (string | null)[]>, more: Partial<Source<string, number>> = {}) {
  const told: number[] = [];
  const source = defineSource<string, number>({
    partitions: () => Object.keys(content),
    read(partition, from = 0, limit) {
      const taken = content[partition]!.slice(from, from + limit);
      return {
        rows: taken.filter((row): row is string => row !== null && row !== '?'),
        unreadable: taken.flatMap((text) => (text === '?' ? { origin: partition, cause: 'Odd.', text } : [])),
        position: from + taken.length,
      };
    },
    committed: (_, position) => void told.push(position),
    ...more,
  });
  const { run, again } = collector(() => source);
  return { told, run: () => run(), again: (limit?: number) => again(limit) };
}

test.each([1, 2, 100])('gives the committed rows and no later ones, %i at a time', async (limit) => {
  const content: Record<string, (string | null)[]> = { a: ['a1', '?', 'a2', null, '?'], b: ['b1'] };
  const { run, again, told } = logs(content);
  await run();
  content.a!.push('?', 'a3');
  content.c = ['c1'];
  told.length = 0;
  expect(await again(limit)).toEqual(['a1', 'a2', 'b1']);
  expect(told).toEqual([]);
});

test.each([
  ['is gone', {}, /"input" again, partition "a": the source no longer lists it/],
  ['is cut', { a: ['1', '2'] }, /partition "a": it now has 2 of the 3 rows/],
  ['has lost its start, and grown', { a: [null, '2', '3', '4'] }, /has 2 of the 3 rows/],
  ['has moved', { a: [null, null, null, null, '1', '2', '3'] }, /has 0 of the 3 rows|no longer end/],
])('refuses a partition that %s', async (_, later, cause) => {
  const content: Record<string, (string | null)[]> = { a: ['1', '2', '3'] };
  const { run, again } = logs(content);
  await run();
  delete content.a;
  Object.assign(content, later);
  await expect(again()).rejects.toMatchObject(gone(cause));
});

test('refuses a row that has appeared among the committed ones', async () => {
  const content = { a: ['1', '2', null] };
  const { run, again } = logs(content);
  await run();
  content.a[2] = '3';
  await expect(again()).rejects.toMatchObject(gone(/no longer end at the committed position/));
});

test('refuses a source that gives each row once, unless it has given none', async () => {
  const content: Record<string, string[]> = {};
  const { run, again } = logs(content, { replayable: false });
  await run();
  expect(await again()).toEqual([]);
  content.a = ['1'];
  await run();
  await expect(again()).rejects.toMatchObject(gone(/only once/));
});

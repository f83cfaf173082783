import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { pushSource } from '../../src/index.ts';
import { tempDir } from '../support/files.ts';
import { ledger, retainSuite } from '../support/pushes.ts';
import { gone } from '../support/replay.ts';

retainSuite(async () => join(tempDir(), 'state.db'));

const newState = () => join(tempDir(), 'state.db');

test('rows that were pushed without retain are missed, and those that were kept stay until they are reset', async () => {
  const state = newState();
  await ledger(state, { retain: 'forever' }).run([[1], [2]]);
  const without = ledger(state);
  await without.run([[4]]);
  expect(without.notices).toEqual([
    expect.stringMatching(/"in~retained".*reset: \['in~retained'\] removes them/),
  ]);
  await expect(without.again()).rejects.toMatchObject(gone(/"in".*"pushed".*has no retain/));

  const back = ledger(state, { retain: '1d' });
  expect(await back.run([[8]])).toBe(15);
  expect(back.notices).toEqual([]);
  await expect(back.again()).rejects.toMatchObject(gone(/pushed while it had no retain/));
  expect(await back.run([], { reset: ['in', 'sum'] })).toBe(11);
  expect(back.notices).toContainEqual(expect.stringMatching(/^WARNING: only some rows of "in" come back/));
  expect((await back.again()).rows).toEqual([1, 2, 8]);

  expect(await back.run([], { reset: ['in~retained'] })).toBe(11);
  await expect(back.again()).rejects.toMatchObject(gone(/removed by a reset/));
});

test('a source that is reset without retain does not bring its old rows back later', async () => {
  const state = newState();
  await ledger(state, { retain: 'forever' }).run([[1]]);
  await ledger(state).run([], { reset: ['in', 'sum'] });
  expect(await ledger(state, { retain: 'forever' }).run([[2]])).toBe(2);
});

test('a renamed source keeps its retained rows, and its answers', async () => {
  const state = newState();
  await ledger(state, { retain: 'forever' }).run([[1, 2]]);
  const renamed = ledger(state, { retain: 'forever' }, 'amounts');
  const job = await renamed.begin({ rename: { in: 'amounts' }, onError: 'dead-letter' });
  expect((await renamed.source.push([4, -1])).rejected).toMatchObject([{ index: 1 }]);
  await job.stop();
  expect((await renamed.again()).rows).toEqual([1, 2, 4, -1]);
});

test('an idle run drops rows as they expire', async () => {
  const { begin, source, blocks } = ledger(newState(), { retain: 200 });
  const job = await begin();
  await source.push([1]);
  expect(await blocks()).toBe(1);
  await vi.waitFor(async () => expect(await blocks()).toBe(0), { timeout: 20_000 });
  await job.stop();
});

test.each([
  [{ retain: 'always' }, /"retain" of pushSource.*'always'/],
  [{ retain: 0 }, /above zero/],
  [{ maxWaiting: 1.5 }, /"maxWaiting".*1\.5/],
  [{ retains: '1d' }, /no option "retains"/],
])('%o is refused', (options: any, message) => {
  expect(() => pushSource(options)).toThrow(message);
});

import { expect, test } from 'vitest';
import { at, byKey, deploys, range } from '../deploys.ts';

const first = (from, options = {}) =>
  byKey(from()).statefulBolt(
    'seen',
    () => ({ execute: (_, { state }) => state.set((state.get() ?? 0) + 1) }),
    options,
  );
const later = (options) => (from) =>
  byKey(from()).statefulBolt(
    'seen',
    () => ({ execute: (_, { state }) => state.set({ ...state.get(), rows: (state.get()?.rows ?? 0) + 1 }) }),
    options,
  );
const migrate = (rows, from) => ({ rows, from });

test.each([
  [{}, {}],
  [{ ttl: 100 }, { ttl: 100 }],
  [{}, { ttl: 100 }],
  [{ ttl: 100 }, {}],
])('every value is migrated once before a row is read, from %j to %j', async (before, after) => {
  const { run } = deploys();
  const keys = range(40).map((k) => ({ k }));
  await run((from) => first(from, before), keys);
  const tiny = { workers: 2, chunkRowsMax: 3, batchBytes: 300, cacheBytes: 0 };
  await run(later({ ...after, version: 3, migrate }), [{ k: 0 }], tiny);
  const { state, said } = await run(later({ ...after, version: 3, migrate }), [{ k: 0 }]);
  expect(state('seen')).toEqual(
    Object.fromEntries(keys.map(({ k }) => [k, { rows: k === 0 ? 3 : 1, from: 1 }])),
  );
  expect(said).toBe('');
});

test('a key expires when it would have', async () => {
  const { run, sim } = deploys();
  await run((from) => first(from, { ttl: 100 }), at('a@1'));
  sim.advanceClock(60);
  expect((await run(later({ ttl: 100, version: 2, migrate }))).state('seen')).toEqual({
    a: { rows: 1, from: 1 },
  });
  sim.advanceClock(60);
  expect((await run(later({ ttl: 100, version: 2, migrate }))).state('seen')).toEqual({});
});

test.each([
  [
    'throws',
    (rows) => (rows > 1 ? rows.no.field : { rows }),
    /migrate of "seen" failed on the key "b".*still has version 1/s,
  ],
  ['forgets to return', () => {}, /gave undefined/],
  ['is missing', undefined, /Give it migrate\(value, fromVersion\)/],
])('if migrate %s, no value changes and the earlier program goes on', async (_, migrate, message) => {
  const { run } = deploys();
  await run(first, at('a@1 b@1 b@2 c@1'));
  await expect(
    run(later({ version: 2, migrate }), at('a@3'), { onError: 'dead-letter', chunkRowsMax: 1 }),
  ).rejects.toThrow(message);
  expect((await run(first)).state('seen')).toEqual({ a: 2, b: 2, c: 1 });
});

test('an earlier version is refused, and a rebuild needs no migrate', async () => {
  const { run } = deploys();
  await run(first, at('a@1'));
  expect((await run(later({ version: 2 }), [], { rebuild: ['seen'] })).state('seen')).toEqual({
    a: { rows: 1 },
  });
  await expect(run(first)).rejects.toThrow('its values have version 2');
});

test.each([{ version: 0 }, { version: '2' }, { migrate: 1 }, { migrate: async () => {} }])(
  '%j is refused',
  async (options) => {
    await expect(deploys().run(later(options))).rejects.toThrow(/The (version|migrate) of "seen"/);
  },
);

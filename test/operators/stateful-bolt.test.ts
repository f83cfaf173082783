import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { KeyedBolt } from '../../src/pipeline/index.ts';
import {
  bag,
  byKey,
  groups,
  inTimeOrder,
  lags,
  onTime,
  partitions,
  type Row,
  rowsOf,
  run,
  RUNS,
  settings,
} from './scenario.ts';

const history = (): KeyedBolt<Row, string[], unknown> => ({
  execute(row, { key, state, emit }) {
    const ids = [...(state.get() ?? []), row.id];
    state.set(ids);
    emit({ key, ids });
  },
});

test.each([
  ['eventTime', partitions(), inTimeOrder],
  ['arrival', partitions(1), (rows: Row[]) => rows],
] as const)('under the order %s a bolt sees the rows of a key in that order', async (order, inputs, sort) => {
  await fc.assert(
    fc.asyncProperty(inputs, lags, settings, async (parts, lag, options) => {
      const { out, states } = await run(parts, options, (rows) =>
        byKey(rows, lag).statefulBolt('history', history, { order }),
      );
      const all = groups(sort(onTime(parts, lag))).map(([key, rows]) => ({
        key,
        value: rows.map((row) => row.id),
      }));
      expect(bag(states.history)).toEqual(bag(all));
      expect(bag(out)).toEqual(
        bag(all.flatMap(({ key, value }) => value.map((_, i) => ({ key, ids: value.slice(0, i + 1) })))),
      );
    }),
    RUNS,
  );
});

const spans = fc.integer({ min: 1, max: 12 });

test('a value is gone a ttl after it was last set', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(), lags, spans, settings, async (parts, lag, ttl, options) => {
      const { out } = await run(parts, options, (rows) =>
        byKey(rows, lag).statefulBolt('history', history, { ttl }),
      );
      const expected = groups(inTimeOrder(onTime(parts, lag))).flatMap(([key, rows]) => {
        let ids: string[] = [];
        return rows.map((row, i) => {
          ids = i > 0 && row.time < rows[i - 1]!.time + ttl ? [...ids, row.id] : [row.id];
          return { key, ids };
        });
      });
      expect(bag(out)).toEqual(bag(expected));
    }),
    RUNS,
  );
});

test('a timer that each row moves fires for every silence, before a row of its own time', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(), lags, spans, settings, async (parts, lag, silence, options) => {
      const watch = (): KeyedBolt<Row, number, unknown> => ({
        execute(_, { time, state, timers }) {
          if (state.get() !== undefined) timers.delete(state.get()!);
          state.set(time + silence);
          timers.set(time + silence);
        },
        onTimer(time, { key, state, emit }) {
          state.delete();
          emit({ key, time });
        },
      });
      const { out, states } = await run(parts, options, (rows) =>
        byKey(rows, lag).statefulBolt('watch', watch, { order: 'eventTime' }),
      );
      const expected = groups(inTimeOrder(onTime(parts, lag))).flatMap(([key, rows]) =>
        rows
          .filter((row, i) => (rows[i + 1]?.time ?? Infinity) >= row.time + silence)
          .map((row) => ({ key, time: row.time + silence })),
      );
      expect(bag(out)).toEqual(bag(expected));
      expect(bag(states.watch)).toEqual([]);
    }),
    RUNS,
  );
});

const runBolt = (text: string, bolt: KeyedBolt<any, any, any>, options = {}, boltOptions = {}) =>
  run([rowsOf(text)], options, (rows) =>
    byKey(rows, 0).statefulBolt('bolt', () => bolt, { order: 'eventTime', ...boltOptions }),
  );

test('a timer set in the past takes the time of the row', async () => {
  const { out } = await runBolt('a@7 a@9', {
    execute: (_, { timers }) => timers.set(2),
    onTimer: (time, { emit }) => emit(time),
  });
  expect(out).toEqual([7, 9]);
});

// The drain goes as far as the latest timer that is set when it begins: a's at 30, or else b's at 25.
test.each([
  [10, [0, 10, 20, 30]],
  [0, Array.from({ length: 26 }, (_, time) => time)],
])('a timer that sets itself again %i ms later ends with the drain', async (step, times) => {
  const { out } = await runBolt('a@0 b@24', {
    execute: (_, { key, timers }) => timers.set(key === 'a' ? 0 : 25),
    onTimer(time, { key, timers, emit }) {
      if (key !== 'a') return;
      emit(time);
      timers.set(time + step);
    },
  });
  expect(out).toEqual(times);
});

test('a wall timer fires on a stream without time', async () => {
  const { out } = await run([['a', 'b']], {}, (rows) =>
    rows.groupBy(String).statefulBolt<number, string>('later', () => ({
      execute(_, { now, state, timers }) {
        state.set(now);
        timers.set(now + 60_000, { clock: 'wall' });
      },
      onTimer: (time, { key, clock, state, emit }) => emit(`${key} ${clock} ${time - state.get()!}`),
    })),
  );
  expect(out.sort()).toEqual(['a wall 60000', 'b wall 60000']);
});

test.each(['arrival', 'eventTime'])(
  'a call that throws leaves no state, timer or row behind (%s)',
  async (order) => {
    const bolt: KeyedBolt<any, number, string> = {
      execute(row, { time, state, timers, emit }) {
        state.set((state.get() ?? 0) + time);
        timers.set(time + 100);
        emit(`row ${time}`);
        row.time = 'changed';
        if (time === 2) throw new Error('no twos');
      },
      onTimer: (time, { emit }) => emit(`timer ${time}`),
    };
    const { out, states, deadLetters } = await runBolt(
      'a@1 a@2 a@4',
      bolt,
      { onError: 'dead-letter' },
      { order },
    );
    expect(out).toEqual(['row 1', 'row 4', 'timer 101', 'timer 104']);
    expect(states.bolt).toEqual([{ key: 'a', value: 5 }]);
    expect(deadLetters).toMatchObject([{ reason: 'error', row: { key: 'a', time: 2 } }]);
  },
);

test('a row is emitted as it was, even if the bolt then changes it', async () => {
  const { out } = await runBolt('a@1', {
    execute(_, { emit }) {
      const buffer = [1];
      emit(buffer);
      buffer.length = 0;
    },
  });
  expect(out).toEqual([[1]]);
});

test('a value with a ttl is shown as it was set', async () => {
  const { states } = await runBolt(
    'a@1',
    { execute: (_, { state }) => state.set({ n: 1 }) },
    {},
    { ttl: 50 },
  );
  expect(states.bolt).toEqual([{ key: 'a', value: { n: 1 } }]);
});

let kept: any;

test.each<[string, any]>([
  ['execute of "bolt" is async', { async execute() {} }],
  ['onTimer of "bolt" is async', { execute() {}, async onTimer() {} }],
  ['execute of "bolt" returned a promise', { execute: () => Promise.reject(new Error('later')) }],
  ['execute of "bolt" must be a function', { process() {} }],
  ['has no onTimer', { execute: (_: any, { timers }: any) => timers.set(5) }],
  ['NaN is not a time', { execute: (_: any, { timers }: any) => timers.set(NaN), onTimer() {} }],
  [
    "Use 'event' or 'wall'",
    { execute: (_: any, { timers }: any) => timers.set(5, { clock: 'now' }), onTimer() {} },
  ],
  ['A function at .f cannot be stored', { execute: (_: any, { state }: any) => state.set({ f() {} }) }],
  ['after its call had returned', { execute: (_: any, { emit }: any) => (kept ??= emit)(1) }],
])('misuse stops the run: %s', async (message, bolt) => {
  await expect(runBolt('a@1 a@2', bolt)).rejects.toThrow(message);
});

test('an event-time timer needs rows with a time', async () => {
  const running = run([['a']], {}, (rows) =>
    rows
      .groupBy(String)
      .statefulBolt('bolt', () => ({ execute: (_, { timers }) => timers.set(5), onTimer() {} })),
  );
  await expect(running).rejects.toThrow('Add eventTime before groupBy');
});

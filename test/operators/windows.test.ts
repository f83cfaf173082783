import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  count,
  reducer,
  session,
  sliding,
  slidingCount,
  sum,
  tumbling,
  tumblingCount,
} from '../../src/pipeline/index.ts';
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
  sink,
  timed,
  windowsText,
} from './scenario.ts';
import { aggregatorOf, type Choice, everything, ordered, orderFree, summaryOf } from './summaries.ts';

const asFields = (choice: Choice) => aggregatorOf([choice].flat());

const slidingWindows = (rows: Row[], size: number, slide: number, choice: Choice) =>
  windowsOf(rows, size, slide).map(({ inside, ...rest }) => ({ ...rest, value: summaryOf(choice, inside) }));

function windowsOf(rows: Row[], size: number, slide: number) {
  return groups(rows).flatMap(([key, own]) => {
    const windows = [];
    for (let start = -150 * slide; start < 150; start += slide) {
      const inside = own.filter(({ time }) => time >= start && time < start + size);
      if (inside.length > 0) windows.push({ key, start, end: start + size, inside });
    }
    return windows;
  });
}

function sessions(rows: Row[], gap: number) {
  return groups(inTimeOrder(rows)).flatMap(([key, own]) => {
    const runs: Row[][] = [];
    own.forEach((row, i) =>
      i > 0 && row.time - own[i - 1]!.time < gap ? runs.at(-1)!.push(row) : runs.push([row]),
    );
    return runs.map((inside) => ({ key, start: inside[0]!.time, end: inside.at(-1)!.time + gap, inside }));
  });
}

const sizes = fc.tuple(fc.integer({ min: 1, max: 8 }), fc.constantFrom(0, 0, 1, 4, 9));
const gaps = fc.integer({ min: 1, max: 9 });

test.each([
  ['in any order', partitions(), orderFree],
  ['in the order of one partition', partitions(1), ordered],
])('tumbling and sliding windows summarise the on-time rows %s', async (_, inputs, choices) => {
  await fc.assert(
    fc.asyncProperty(
      inputs,
      lags,
      sizes,
      fc.constantFrom(...choices),
      settings,
      async (parts, lag, [slide, more], choice, options) => {
        const kind = more === 0 ? tumbling(slide) : sliding(slide + more, slide);
        const { out, states, deadLetters } = await run(parts, options, (rows) =>
          byKey(rows, lag).window(kind).aggregate('windows', aggregatorOf(choice)),
        );
        const kept = onTime(parts, lag);
        expect(bag(out)).toEqual(bag(slidingWindows(kept, slide + more, slide, choice)));
        expect(bag(deadLetters.map(({ row }) => row))).toEqual(
          bag(parts.flat().filter((row) => !kept.includes(row))),
        );
        expect(bag(states.windows)).toEqual([]);
      },
    ),
    RUNS,
  );
});

test('with no drain, a window has fired if every watermark reached its end, and is shown as open if not', async () => {
  await fc.assert(
    fc.asyncProperty(
      partitions(),
      lags,
      fc.constantFrom(...orderFree),
      settings,
      async (parts, lag, choice, options) => {
        const { out, states } = await run(parts, { ...options, drain: false }, (rows) =>
          byKey(rows, lag).window(sliding(6, 3)).aggregate('windows', aggregatorOf(choice)),
        );
        const watermark = Math.min(...parts.map((rows) => Math.max(...rows.map((row) => row.time)) - lag));
        const all = slidingWindows(onTime(parts, lag), 6, 3, choice);
        expect(bag(out)).toEqual(bag(all.filter(({ end }) => end <= watermark)));
        const open = states.windows.map(({ key, start, end, value }: any) => ({
          key,
          start,
          end,
          value,
        }));
        expect(bag(open)).toEqual(bag(all.filter(({ end }) => end > watermark)));
      },
    ),
    RUNS,
  );
});

test('sessions hold the rows that are less than a gap apart, and a reducer sees them in time order', async () => {
  const choices = fc.constantFrom<Choice>(...orderFree, 'reducer', ['sum', 'reducer'], ['reducer']);
  await fc.assert(
    fc.asyncProperty(
      partitions(),
      lags,
      gaps,
      choices,
      settings,
      async (parts, lag, gap, choice, options) => {
        const { out, states } = await run(parts, options, (rows) =>
          byKey(rows, lag).window(session(gap)).aggregate('sessions', aggregatorOf(choice)),
        );
        const expected = sessions(onTime(parts, lag), gap);
        expect(bag(out)).toEqual(
          bag(expected.map(({ inside, ...rest }) => ({ ...rest, value: summaryOf(choice, inside) }))),
        );
        expect(bag(states.sessions)).toEqual([]);
      },
    ),
    { ...RUNS, numRuns: RUNS.numRuns * 2 },
  );
});

test('a window table has every window so far but the forgotten, and its final rows are what aggregate emits', async () => {
  const kinds = fc.oneof(sizes, gaps);
  const keeps = fc.constantFrom(undefined, 0, 4);
  await fc.assert(
    fc.asyncProperty(
      partitions(),
      lags,
      kinds,
      keeps,
      fc.constantFrom(...orderFree),
      settings,
      async (parts, lag, size, keep, choice, options) => {
        const kind = typeof size === 'number' ? session(size) : sliding(size[0] + size[1], size[0]);
        const { out, states, sinks } = await run(parts, { ...options, drain: false }, (rows) => {
          const grouped = byKey(rows, lag);
          const table = grouped
            .window(kind)
            .table('live', { chosen: count(), ...asFields(choice) }, { keep });
          table.changes().sink('changes', sink);
          table.aggregate(
            'total',
            sum(({ value }) => value.chosen),
          );
          return grouped.window(kind).aggregate('closed', { chosen: count(), ...asFields(choice) });
        });
        const watermark = Math.min(...parts.map((rows) => Math.max(...rows.map((row) => row.time)) - lag));
        const all =
          typeof size === 'number'
            ? sessions(onTime(parts, lag), size)
            : windowsOf(onTime(parts, lag), size[0] + size[1], size[0]);
        const expected = all.map(({ key, start, end, inside }) => {
          // In a session, countDistinct has only the rows that the watermark is past.
          const seen = (field) =>
            typeof size === 'number' && ['countDistinct', 'distinctPairs'].includes(field)
              ? inside.filter(({ time }) => time < watermark)
              : inside;
          const fields = [choice].flat().map((field) => [field, summaryOf(field, seen(field))]);
          const value = { chosen: inside.length, ...Object.fromEntries(fields) };
          return { key: [key, start], value: { start, end, value, final: end <= watermark } };
        });
        expect(bag(states.live)).toEqual(
          bag(expected.filter(({ value }) => value.end + (keep ?? Infinity) > watermark)),
        );
        const last = new Map(
          sinks.changes.map(({ key, after }: any) => [JSON.stringify(key), { key, value: after }]),
        );
        expect(bag([...last.values()].filter(({ value }) => value))).toEqual(bag(expected));
        const finals = (sinks.changes as any[]).filter(({ after }) => after?.final);
        expect(
          bag(finals.map(({ key: [key], after: { start, end, value } }) => ({ key, start, end, value }))),
        ).toEqual(bag(out));
        expect(states.total[0].value).toBe(all.flatMap(({ inside }) => inside).length);
      },
    ),
    RUNS,
  );
});

test('the last row of a session is the one that arrived last, through merges', async () => {
  const { out } = await run([rowsOf('a@16 a@0 a@8 a@3')], {}, (rows) =>
    byKey(rows, 20).window(session(10)).aggregate('sessions', aggregatorOf('last')),
  );
  expect(out).toEqual([{ key: 'a', start: 0, end: 26, value: { key: 'a', time: 3 } }]);
});

test('count windows fire at every slide over the last rows of a key, full or not', async () => {
  const counts = fc.tuple(fc.integer({ min: 1, max: 3 }), fc.constantFrom(0, 1, 3));
  const choices = fc.constantFrom(everything, ...ordered);
  await fc.assert(
    fc.asyncProperty(
      partitions(1),
      counts,
      choices,
      settings,
      async (parts, [slide, more], choice, options) => {
        const size = slide + more;
        const kind = more === 0 ? tumblingCount(size) : slidingCount(size, slide);
        const { out } = await run(parts, options, (rows) =>
          rows
            .groupBy((row) => row.key)
            .window(kind)
            .aggregate('windows', aggregatorOf(choice)),
        );
        for (const [key, rows] of groups(parts.flat())) {
          const ends = rows.map((_, i) => i + 1).filter((end) => end % slide === 0);
          expect(out.filter((result) => result.key === key)).toEqual(
            ends.map((end) => ({ key, value: summaryOf(choice, rows.slice(Math.max(end - size, 0), end)) })),
          );
        }
      },
    ),
    RUNS,
  );
});

test('a window takes the results of another, each at its end less one', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(), lags, gaps, settings, async (parts, lag, gap, options) => {
      const { out } = await run(parts, options, (rows) =>
        byKey(rows, lag)
          .window(session(gap))
          .aggregate('sessions', count())
          .groupBy((result) => result.key)
          .window(sliding(10, 5))
          .aggregate(
            'windows',
            sum((result) => result.value),
          ),
      );
      const results = sessions(onTime(parts, lag), gap).map(({ key, end, inside }) => {
        return { id: '', key, time: end - 1, value: inside.length };
      });
      expect(bag(out)).toEqual(bag(slidingWindows(results, 10, 5, 'sum')));
    }),
    RUNS,
  );
});

test('late() gets exactly the rows behind their partition, which are then no dead letters', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(), lags, settings, async (parts, lag, options) => {
      const { out, deadLetters } = await run(parts, options, (rows) => {
        const stream = timed(rows, lag);
        stream.window(tumbling(5)).aggregate('windows', count());
        return stream.late();
      });
      const kept = onTime(parts, lag);
      expect(bag(out)).toEqual(bag(parts.flat().filter((row) => !kept.includes(row))));
      expect(deadLetters).toEqual([]);
    }),
    RUNS,
  );
});

test('windows in processing time hold every row once', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(), settings, async (parts, options) => {
      const { out, deadLetters } = await run(parts, options, (rows) =>
        rows.processingTime().window(tumbling(7)).aggregate('windows', aggregatorOf('combiner')),
      );
      expect(out.flatMap(({ value }) => value).sort()).toEqual(parts.flat().map((row) => row.id));
      expect(new Set(out.map(({ start }) => start)).size).toBe(out.length);
      expect(deadLetters).toEqual([]);
    }),
    RUNS,
  );
});

const counted = (text: string, options: object) =>
  run([rowsOf(text)], options, (rows) => byKey(rows, 0).window(tumbling(10)).aggregate('windows', count()));

test('rows that wait in a window survive a crash, and count once', async () => {
  const faults = [{ kind: 'crash-after-commit', txid: 1 }];
  const { out } = await counted('a@1 a@2 a@3 a@10', { batchSize: 2, faults, drain: false });
  expect(windowsText(out)).toEqual(['a[0,10)=3']);
});

test('more workers than partitions do not stall the watermark', async () => {
  const { out } = await counted('a@1 a@10', { workers: 4, drain: false });
  expect(windowsText(out)).toEqual(['a[0,10)=1']);
});

test('one row from a clock far ahead makes no other row late', async () => {
  const { out, deadLetters } = await counted('a@1 a@4102444800000 a@2 a@11', { drain: false });
  expect(windowsText(out)).toEqual(['a[0,10)=2']);
  expect(deadLetters.map(({ reason }) => reason)).toEqual(['future']);
});

test.each([1, 2, 100])('results are not late for the next window, at batch size %i', async (batchSize) => {
  const { out, deadLetters } = await run([rowsOf('a@1 a@11 a@20')], { batchSize, drain: false }, (rows) =>
    byKey(rows, 0)
      .window(tumbling(10))
      .aggregate('tens', count())
      .groupBy((result) => result.key)
      .window(tumbling(20))
      .aggregate(
        'twenties',
        sum((result) => result.value),
      ),
  );
  expect([windowsText(out), deadLetters]).toEqual([['a[0,20)=2'], []]);
});

test.each([count(), reducer({ init: 0, reduce: (n) => n + 1 })])(
  'a bridging row merges sessions (%#)',
  async (aggregator) => {
    const { out } = await run([rowsOf('a@0 a@16 a@8')], { batchSize: 1 }, (rows) =>
      byKey(rows, 20).window(session(10)).aggregate('sessions', aggregator),
    );
    expect(windowsText(out)).toEqual(['a[0,26)=3']);
  },
);

test('a time that JavaScript would guess at is a dead letter', async () => {
  const times = ['2024-02-30', 'hello 1', NaN, '1970-01-01 00:00:00.005'];
  const { out, deadLetters } = await run([times], {}, (rows) =>
    rows
      .eventTime((time) => time, { lag: 0 })
      .window(tumbling(10))
      .aggregate('windows', count()),
  );
  expect(windowsText(out)).toEqual(['null[0,10)=1']);
  expect(deadLetters.map(({ reason }) => reason)).toEqual(['unreadable', 'unreadable', 'unreadable']);
});

test('the day on which the clocks go back has 25 hours', async () => {
  const start = Date.parse('2015-10-24T23:00Z');
  const hours = Array.from({ length: 26 }, (_, hour) => ({ time: start + hour * 3_600_000 }));
  const { out } = await run([hours], {}, (rows) =>
    timed(rows, 0)
      .window(tumbling('day', { zone: 'Europe/London' }))
      .aggregate('days', count()),
  );
  expect(out.map(({ value }) => value)).toEqual([25, 1]);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { tumbling } from '../../src/operators/fixed-window.ts';
import { specOf, type FixedSpec } from '../../src/operators/window-kinds.ts';

const spanOf = (size: string, zone: string | undefined, time: number) =>
  (specOf(tumbling(size, { zone })) as FixedSpec).spans(time)[0]!;

const minutes = (ms: number) => new Date(ms).toISOString().slice(0, 16);

test.each([
  ['day', 'Europe/London', '2024-10-27T00:30Z', '2024-10-26T23:00', '2024-10-28T00:00'],
  ['day', 'Europe/London', '2024-03-31T12:00Z', '2024-03-31T00:00', '2024-03-31T23:00'],
  ['1d', 'Europe/London', '2024-03-31T12:00Z', '2024-03-31T00:00', '2024-03-31T23:00'],
  // The repeated hour is two windows.
  ['1h', 'Europe/London', '2024-10-27T00:30Z', '2024-10-27T00:00', '2024-10-27T01:00'],
  ['1h', 'Europe/London', '2024-10-27T01:30Z', '2024-10-27T01:00', '2024-10-27T02:00'],
  ['6h', 'Europe/London', '2024-10-27T01:30Z', '2024-10-26T23:00', '2024-10-27T06:00'],
  ['1h', 'Asia/Kolkata', '2024-01-01T00:00Z', '2023-12-31T23:30', '2024-01-01T00:30'],
  // Midnight was skipped, midnight came twice, and a whole day was skipped.
  ['day', 'America/Sao_Paulo', '2018-11-04T12:00Z', '2018-11-04T03:00', '2018-11-05T02:00'],
  ['day', 'America/Havana', '2023-11-05T05:30Z', '2023-11-05T04:00', '2023-11-06T05:00'],
  ['day', 'Pacific/Apia', '2011-12-30T10:00Z', '2011-12-30T10:00', '2011-12-31T10:00'],
  ['week', undefined, '2024-03-03T23:59Z', '2024-02-26T00:00', '2024-03-04T00:00'],
  ['month', undefined, '1969-02-10T00:00Z', '1969-02-01T00:00', '1969-03-01T00:00'],
  ['month', 'America/New_York', '2024-04-01T03:59Z', '2024-03-01T05:00', '2024-04-01T04:00'],
])('the %s window in %s of %s', (size, zone, time, start, end) => {
  expect(spanOf(size, zone, Date.parse(time)).map(minutes)).toEqual([start, end]);
});

const zones = fc.constantFrom('Europe/London', 'America/Santiago', 'Australia/Lord_Howe', 'Asia/Kathmandu');
const times = fc.integer({ min: Date.UTC(2015, 0), max: Date.UTC(2025, 0) });

test('a day or month is exactly the instants that the zone gives that date or month', () => {
  fc.assert(
    fc.property(zones, times, fc.constantFrom('day', 'month'), (timeZone, time, unit) => {
      const format = new Intl.DateTimeFormat('en', {
        timeZone,
        month: 'long',
        ...(unit === 'day' && { day: 'numeric' }),
      });
      const [start, end] = spanOf(unit, timeZone, time);
      const same = [start - 1, start, end - 1, end].map(
        (other) => format.format(other) === format.format(time),
      );
      expect(same).toEqual([false, true, true, false]);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test.each(['20m', '1h', '90m', '12h', 'day', 'week'])('%s windows leave no gap and never overlap', (size) => {
  for (const zone of ['America/Santiago', 'Australia/Lord_Howe', 'America/St_Johns']) {
    const { spans } = specOf(tumbling(size, { zone })) as FixedSpec;
    let [, time] = spans(Date.UTC(2010, 2, 1))[0]!;
    const wrong = [];
    while (time < Date.UTC(2010, 10, 20)) {
      const [start, end] = spans(time)[0]!;
      if (start !== time || end <= start || spans(end - 1)[0]![0] !== start) wrong.push(minutes(time));
      time = Math.max(end, time + 1);
    }
    expect(wrong).toEqual([]);
  }
});

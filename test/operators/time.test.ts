import fc from 'fast-check';
import { DateTime } from 'luxon';
import { expect, test } from 'vitest';
import { parseIso, toEpochMs } from '../../src/base/time.ts';

test('ISO text in any offset reads as the instant it was made from', () => {
  const instants = fc.integer({ min: Date.parse('0001-01-02'), max: Date.parse('9999-12-30') });
  const formats = fc.constantFrom("yyyy-MM-dd'T'HH:mm:ss.SSSZZ", 'yyyy-MM-dd HH:mm:ss,SSSZZZ');
  fc.assert(
    fc.property(instants, fc.integer({ min: -840, max: 840 }), formats, (ms, offset, format) => {
      const text = DateTime.fromMillis(ms).toUTC(offset).toFormat(format);
      expect(toEpochMs(text)).toBe(ms);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test.each([
  ['2024-02-29', Date.UTC(2024, 1, 29)],
  ['2024-03-01 12:30', Date.UTC(2024, 2, 1, 12, 30)],
  ['2024-03-01T12:30:15.5', Date.UTC(2024, 2, 1, 12, 30, 15, 500)],
  ['2024-03-01T12:30:15.123999999Z', Date.UTC(2024, 2, 1, 12, 30, 15, 123)],
  ['2024-03-01 12:30:15+02', Date.UTC(2024, 2, 1, 10, 30, 15)],
  ['2024-03-01T24:00:00Z', Date.UTC(2024, 2, 2)],
  ['2024-03-01 12:30:15 UTC', Date.UTC(2024, 2, 1, 12, 30, 15)],
  ['2024-03-01 12:30:15.250000 UTC', Date.UTC(2024, 2, 1, 12, 30, 15, 250)],
  ['2024-03-01 12:30:15 +0000 UTC', Date.UTC(2024, 2, 1, 12, 30, 15)],
  ['2024-03-01T12:30 GMT', Date.UTC(2024, 2, 1, 12, 30)],
  ['2024-03-01 UTC', Date.UTC(2024, 2, 1)],
  [new Date(5), 5],
  [1.9, 1],
  [-0.5, -1],
  [-0, 0],
])('%j is a time, in UTC when it has no zone', (time, ms) => {
  expect(toEpochMs(time)).toBe(ms);
});

test.each([
  ...['2024-02-30', '2023-02-29', '1900-02-29', '2024-13-01', '2024-00-10', '2024-01-00', '20x4-01-01'],
  ...['2024-01-01T', '2024-01-01T25:00', '2024-01-01T24:01', '2024-01-01T10:60', '2024-01-01T10:00:00.'],
  ...['2024-01-01T10:00+24:00', '2024-01-01T10:00+1', '2024-01-01T10:00Zx', '2024-01-01Z', '2024-1-1'],
  ...['2024-01-01 10:00 UTC+1', '2024-01-01 10:00 +0100 UTC', '2024-01-01 10:00 CET', '2024-02-30 UTC'],
  ...['hello 1', '', '1700000000000', NaN, Infinity, 1.7e18, 5n, null, undefined, new Date(NaN), {}],
])('%o is not a time', (time) => {
  expect(() => toEpochMs(time)).toThrow(expect.objectContaining({ code: 'BAD_TIME' }));
});

test('only a text with no zone is read in the zone given', () => {
  const hourEarlier = (wall: number) => wall - 3_600_000;
  expect(parseIso('1970-01-01 02:00', hourEarlier)).toBe(3_600_000);
  expect(parseIso('1970-01-01 02:00Z', hourEarlier)).toBe(7_200_000);
});

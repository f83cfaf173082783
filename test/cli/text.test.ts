import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { csvCell, tableCell } from '../../src/cli/format.ts';
import { keysFor } from '../../src/inspect/key-text.ts';
import { printable } from '../../src/base/printable.ts';
import { Progress } from '../../src/cli/progress.ts';
import { lateMessage } from '../../src/cli/summary.ts';
import { elapsed } from '../../src/cli/words.ts';

const nasty = fc.string({ unit: fc.constantFrom(...'a1 ,;"\'\n\r\t=+-@\x1b\x7f\x9b\u202eé😀') });

test('printable text holds no control character, and JSON keeps its meaning', () => {
  fc.assert(
    fc.property(nasty, (text) => {
      expect(printable(text)).not.toMatch(/[\p{Cc}\u202e]/u);
      expect(JSON.parse(printable(JSON.stringify(text)))).toBe(text);
    }),
    { seed: 1 },
  );
});

test('a CSV cell reads back as its text, and never as a formula', () => {
  fc.assert(
    fc.property(nasty, (text) => {
      const [[cell, next]] = parse(`${csvCell(text)},x\n`) as [[string, string]];
      expect([text, `'${text}`]).toContain(cell);
      expect(next).toBe('x');
      expect(cell).not.toMatch(/^\s*([=+@]|-(?!\d+$))/);
    }),
    { seed: 1, numRuns: 500 },
  );
  expect([-5, { $bigint: '-7' }, null, 'a'].map(csvCell)).toEqual(['-5', '-7', '', 'a']);
});

test('a table tells text from other types', () => {
  const values = [1, '1', null, 'null', '', ' a', 'a b', { $bigint: '12' }, { $bigint: '1', b: 2 }];
  expect(values.map((value) => tableCell(value)).join('|')).toBe(
    '1|"1"|null|"null"|""|" a"|a b|12|{"$bigint":"1","b":2}',
  );
});

test('a key that JSON would round is never taken for its neighbour', () => {
  expect(keysFor('9007199254740993', false)).toEqual([
    '"9007199254740993"',
    '{"$bigint":"9007199254740993"}',
  ]);
  expect(keysFor('"1"', true)).toEqual(['"1"']);
  expect(keysFor('{"a":1}', true)).toEqual([]);
});

test('the progress line shows the recent rate, and fits the terminal', () => {
  const progress = new Progress(0);
  const read = [{ partition: 'a', done: 1, total: 4 }];
  progress.onEvent({
    kind: 'commit',
    txid: 7,
    rows: 5000,
    deadLetters: {},
    retried: 0,
    late: [],
    progress: read,
  });
  expect(progress.line(2000, 80)).toBe('█████░░░░░░░░░░░░░░░  25%  5,000 rows  2,500 rows/s  txid 7');
  expect(progress.line(9000, 40)).toBe(' 25%  5,000 rows  0 rows/s  txid 7');
});

test('a lag is given exactly, and rounded up', () => {
  const worst = { lagMs: 30 * 86_400_000 + 1000, origin: 'a:9', raisedBy: 'a:1' };
  expect(lateMessage({ operator: 'e', seen: 9, late: 1, claimed: true, lagMs: 0, worst })).toMatch(
    /late\(\) stream[^]*2592001s \(or, rounded up, 31d\)/,
  );
});

test('a duration never shows sixty seconds', () => {
  expect([250, 59_990, 119_600, 3_720_000].map(elapsed)).toEqual([
    '0.25 s',
    '1 min 0 s',
    '2 min 0 s',
    '1 h 2 min',
  ]);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cutTo, dataText } from '../../src/base/data-text.ts';
import { encodeKey } from '../../src/base/key.ts';
import { tableCell } from '../../src/cli/format.ts';
import { exactKeys, searchStarts } from '../../src/inspect/key-search.ts';
import { keysFor } from '../../src/inspect/key-text.ts';
import { anyKey } from '../ui/keys.ts';

const stored = anyKey.map(encodeKey);
const RUNS = { seed: 1, numRuns: 600 };

test('a key as the page prints it is the first that a search names', () => {
  fc.assert(
    fc.property(stored, (key) => exactKeys(dataText(JSON.parse(key)))[0] === key),
    RUNS,
  );
});

test('a key is still found by what is left of it when it is cut', () => {
  fc.assert(
    fc.property(stored, fc.nat(), (key, place) => {
      const printed = dataText(JSON.parse(key));
      const cut = cutTo(2 + (place % printed.length), printed);
      return cut === printed || searchStarts(cut).some((start) => key.startsWith(start));
    }),
    RUNS,
  );
});

test('query takes a key back as its table, its JSON lines or the page print it', () => {
  fc.assert(
    fc.property(stored, (key) => {
      const json = JSON.parse(key);
      expect(keysFor(tableCell(json, 'key'), false)).toContain(key);
      expect(keysFor(dataText(json), false)).toContain(key);
      expect(keysFor(JSON.stringify(json), true)[0]).toBe(key);
    }),
    RUNS,
  );
});

test('a typed escape is understood, and text that only looks like one comes first', () => {
  expect(keysFor('a\\nb', false)).toEqual(['"a\\\\nb"', '"a\\nb"']);
  const longest = ` ${'x'.repeat(65_533)}`;
  expect(keysFor(JSON.stringify(longest), false)).toEqual([`"${longest}"`]);
});

test('an array is not taken for the one that JSON would round it to', () => {
  expect(keysFor('["eu",9007199254740993]', true)).toEqual([]);
  expect(keysFor('["9007199254740993", 1]', true)).toEqual(['["9007199254740993",1]']);
});

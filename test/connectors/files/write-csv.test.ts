import { readFileSync, renameSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readCsv, writeCsv, type WriteCsvOptions } from '../../../src/connectors/files/index.ts';
import { tempDir } from '../../support/files.ts';
import { readAll, writer } from './harness.ts';

function setUp(options?: WriteCsvOptions) {
  const path = join(tempDir(), 'out.csv');
  return { path, text: () => readFileSync(path, 'utf8'), ...writer(() => writeCsv(path, options)) };
}

test('has a BOM, CRLF and one header, and spreads nested objects', async () => {
  const { run, text } = setUp();
  await run([[{ key: 'é', value: { trips: 2, fares: -1.5 } }]]);
  await run([
    [
      { value: { fares: 2n ** 64n }, key: ['a', 1] },
      { key: new Date(0), value: null },
    ],
  ]);
  expect(text()).toBe(
    '\ufeffkey,value.trips,value.fares\r\né,2,-1.5\r\n"[""a"",1]",,18446744073709551616\r\n1970-01-01T00:00:00.000Z,,\r\n',
  );
});

test('text that looks like a formula stays text, in the header too', async () => {
  const { run, text } = setUp();
  await run([['=1+1', '+1', '-A1', '@x', '\t=1', ' =1', 'a;=1', '-5', -5].map((cell) => ({ '=h': cell }))]);
  expect(text().slice(1).split('\r\n')).toEqual([
    "'=h",
    "'=1+1",
    "'+1",
    "'-A1",
    "'@x",
    `"'\t=1"`,
    "' =1",
    '"a;=1"',
    '-5',
    '-5',
    '',
  ]);
});

test('any text comes back from csv-parse and from readCsv', async () => {
  const cell = fc.string({ unit: fc.constantFrom('a', 'é', ' ', '"', ',', ';', '|', '\n', '\r', '=') });
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.record({ n: fc.nat().map(String), a: cell, b: cell }, { noNullPrototype: true }), {
        minLength: 1,
      }),
      async (rows) => {
        const { path, run, text } = setUp({ spreadsheet: false });
        await run([rows]);
        expect(parse(text(), { columns: true })).toEqual(rows);
        expect((await readAll(readCsv(path))).rows).toEqual(rows);
      },
    ),
    { seed: 1, numRuns: 40 },
  );
});

test('a field that has no column is refused, and a new file takes it', async () => {
  const { path, run, text } = setUp({ spreadsheet: false });
  await run([[{ a: 1 }]]);
  await expect(run([[{ a: 2, b: 3 }]])).rejects.toThrow(/the field 'b'/);
  expect(text()).toBe('a\r\n1\r\n');
  renameSync(path, `${path}.1`);
  await run([[{ a: 2, b: 3 }]]);
  expect(text()).toBe('a,b\r\n2,3\r\n');
});

test('chosen columns select and order the fields, and cannot change within a file', async () => {
  const { path, run, text, state } = setUp({ columns: ['v.n', 'k'], delimiter: ';', spreadsheet: false });
  await run([[{ k: 'a', v: { n: 1, other: 2 } }]]);
  expect(text()).toBe('v.n;k\r\n1;a\r\n');
  const changed = writer(() => writeCsv(path, { columns: ['k'] }));
  Object.assign(changed.state, state);
  await expect(changed.run([[{ k: 'b' }]])).rejects.toThrow(/other columns/);
});

test('rows that are not objects fill one column, and an empty one is still a row', async () => {
  const { run, text } = setUp({ spreadsheet: false });
  await run([['a', null, 1]]);
  expect(text()).toBe('value\r\na\r\n""\r\n1\r\n');
});

test('a crash within the header leaves one header', async () => {
  const { path, run, text } = setUp();
  await run([[{ key: 1 }]], { crash: true });
  truncateSync(path, 5);
  await run([[{ key: 1 }]]);
  expect(text()).toBe('\ufeffkey\r\n1\r\n');
});

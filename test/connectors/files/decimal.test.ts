import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readCsv, type ReadCsvOptions, writeCsv } from '../../../src/connectors/files/index.ts';
import { tempDir } from '../../support/files.ts';
import { fileWith, readAll, writer } from './harness.ts';

async function read(cells: string[], options: ReadCsvOptions = {}, delimiter = ',') {
  const text = `k${delimiter}v\n${cells.map((cell) => `k${delimiter}"${cell}"\n`).join('')}`;
  const columns = { v: 'decimal?' } as const;
  const { rows, unreadable } = await readAll(readCsv(fileWith(text, 'in.csv'), { ...options, columns }));
  return { values: rows.map(({ v }) => v), causes: unreadable.map(({ cause }) => cause) };
}

const plain = fc.stringMatching(/^(0|-?[1-9]\d{0,24})(\.\d{1,20})?$/);

test.each([
  ['.', { '12.50': '12.50', '-0.05': '-0.05', '+007.10': '7.10', '-0.00': '0.00', '.5': '0.5', '5.': '5' }],
  [
    '.',
    { '1,234.50': '1234.50', "1'234.50": '1234.50', '12,34,567.00': '1234567.00', '１２．５０': '12.50' },
  ],
  [
    '.',
    { '(12.50)': '-12.50', '12.50-': '-12.50', '−12.50': '-12.50', '-$1,000.00': '-1000.00', '$ -': '0' },
  ],
  ['.', { '1e3': '1000', '1.50E-2': '0.0150', '9007199254740993.01': '9007199254740993.01', NULL: null }],
  [
    ',',
    { '1.234,50': '1234.50', '1 234,50 €': '1234.50', '-0,10': '-0.10', '1,5e2': '150', '1.000': '1000' },
  ],
  [
    ',',
    { '12,50': '12.50', '100,-': '100', '€ 1.200,--': '1200', '-7,– €': '-7', '(3,-)': '-3', '4-': '-4' },
  ],
  ['.', { '12.50': '12.50', "1'200.-": '1200' }],
] as const)('every digit is kept, with the mark %s (%#)', async (decimal, cells) => {
  const expected = { values: Object.values(cells), causes: [] };
  expect(await read(Object.keys(cells), { decimal })).toEqual(expected);
  expect(await read(Object.keys(cells), {}, ';')).toEqual(expected);
});

test.each(['en-US', 'en-IN', 'de-DE', 'de-CH', 'fr-FR', 'sv-SE'])(
  'amounts in %s read back',
  async (locale) => {
    const amounts = ['1234567.50', ...fc.sample(plain, { seed: 1, numRuns: 40 })];
    const cells = amounts.map((amount) => {
      const digits = amount.split('.')[1]?.length ?? 0;
      const format = new Intl.NumberFormat(locale, {
        minimumFractionDigits: digits,
        maximumFractionDigits: digits,
      });
      return format.format(amount as never);
    });
    expect(await read(cells, {}, ';')).toEqual({ values: amounts, causes: [] });
  },
);

test('what is no amount is a dead letter, and what could be two is not guessed', async () => {
  const { values, causes } = await read(['1.5', '1e999999999', 'Infinity', '5%', '0x10', '1,5'], {
    decimal: '.',
  });
  expect(values).toEqual(['1.5']);
  expect(causes).toEqual(
    [
      /over 1000 digits/,
      /not a decimal\.$/,
      /percentage/,
      /not a decimal\.$/,
      /with the decimal mark '\.'/,
    ].map((cause) => expect.stringMatching(cause)),
  );
  await expect(read(['1.250'], {}, ';')).rejects.toThrow(/decimals or thousands/);
});

test.each([',', ';', '\t'])('what writeCsv writes with %j reads back', async (delimiter) => {
  const longest = `-${'9'.repeat(1000)}.${'0'.repeat(1000)}`;
  const amounts = ['1.250', '-0.50', '-7', longest, null, ...fc.sample(plain, { seed: 2, numRuns: 40 })];
  const rows = amounts.map((amount) => ({ shop: 'a', amount }));
  const path = join(tempDir(), 'out.csv');
  await writer(() => writeCsv(path, { delimiter })).run([rows]);
  const columns = { shop: 'string', amount: 'decimal?' } as const;
  expect(await readAll(readCsv(path, { columns }))).toMatchObject({ rows, unreadable: [] });
});

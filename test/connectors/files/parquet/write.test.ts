// What other programs read of these files is in test/integration/parquet.
import fc from 'fast-check';
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { expect, test } from 'vitest';
import { loaded, written } from './files.ts';

/** The library's reading of what is stored: decimals without their point, and times in microseconds. */
function stored(bytes: Buffer) {
  const file = new Uint8Array(bytes).buffer;
  const metadata = parquetMetadata(file);
  for (const element of metadata.schema) {
    if (element.converted_type !== 'UTF8') element.converted_type = element.logical_type = undefined;
  }
  return parquetReadObjects({ file, metadata });
}

const wide = (bytes: Uint8Array) =>
  BigInt.asIntN(bytes.length * 8, BigInt(`0x${Buffer.from(bytes).toString('hex')}`));

async function valuesOf(column: any, values: unknown[]) {
  const rows = await stored(
    await written(
      { a: column },
      values.map((a) => ({ a })),
    ),
  );
  return rows.map(({ a }) => (a instanceof Uint8Array ? wide(a) : a));
}

test('a file has the columns named, in their order, and nulls for what is missing', async () => {
  const columns = { s: 'string?', n: 'number?', i: 'bigint?', b: 'boolean?', t: 'time?' } as const;
  const bytes = await written(columns, [{ t: 5, b: true, i: 7, n: 1.5, s: 'é😀', other: 1 }, { s: null }]);
  const rows = await stored(bytes);
  expect(rows).toEqual([
    { s: 'é😀', n: 1.5, i: 7n, b: true, t: 5000n },
    { s: null, n: null, i: null, b: null, t: null },
  ]);
  expect(Object.keys(rows[0])).toEqual(Object.keys(columns));
});

test('a name with dots reaches into objects, and no name reaches a prototype', async () => {
  const format = await loaded({ 'value.total': 'number', 'a.b': 'number', constructor: 'string?' as const });
  expect(format.pick({ value: { total: 3 }, 'a.b': 1, a: { b: 2 } })).toEqual({
    'value.total': 3,
    'a.b': 1,
    constructor: null,
  });
});

test('a decimal of any precision keeps every digit', async () => {
  const cases = fc.integer({ min: 1, max: 38 }).chain((precision) => {
    const most = 10n ** BigInt(precision) - 1n;
    const wholes = fc
      .array(fc.bigInt(-most, most), { maxLength: 4 })
      .map((some) => [most, -most, 0n, ...some]);
    return fc.record({ precision: fc.constant(precision), scale: fc.nat(precision), wholes });
  });
  await fc.assert(
    fc.asyncProperty(cases, async ({ precision, scale, wholes }) => {
      const texts = wholes.map((whole) => `${whole}e-${scale}`);
      expect((await valuesOf({ type: 'decimal', precision, scale }, texts)).map(BigInt)).toEqual(wholes);
    }),
    { seed: 1, numRuns: 80 },
  );
});

test.each([
  ['decimal', ['-0.5', 3, 4n, 1e-7], [-5n * 10n ** 17n, 3n * 10n ** 18n, 4n * 10n ** 18n, 10n ** 11n]],
  [{ type: 'decimal', scale: 2 }, ['1.2300', '-0.00', 19.99], [123n, 0n, 1999n]],
  ['bigint', [2n ** 63n - 1n, -(2n ** 63n), 3], [2n ** 63n - 1n, -(2n ** 63n), 3n]],
  [
    'number',
    [0, -0, NaN, -Infinity, 5n, ...Array(99).fill(0)],
    [0, -0, NaN, -Infinity, 5, ...Array(99).fill(0)],
  ],
  [
    'string',
    ['', '\ufeffa\0', 12, 2n ** 70n, true],
    ['', '\ufeffa\0', '12', '1180591620717411303424', 'true'],
  ],
  [
    'time',
    [
      -1,
      1.25,
      -0.5,
      new Date(8.64e15),
      '1970-01-02',
      '1969-12-31T23:59:59.99901Z',
      '1970-01-01 01:00:00.000100000+01',
    ],
    [-1000n, 1250n, -500n, 864n * 10n ** 16n, 86_400_000_000n, -990n, 100n],
  ],
])('%j takes each form of its values exactly', async (column, values, expected) => {
  expect(await valuesOf(column, values)).toEqual(expected);
});

test.each([
  [{ type: 'decimal', scale: 2 }, '1.005', { type: 'decimal', scale: 3 }],
  [{ type: 'decimal', scale: 2 }, 0.1 + 0.2, { type: 'decimal', scale: 17 }],
  [{ type: 'decimal', scale: 2, precision: 4 }, '-100', { type: 'decimal', scale: 2 }],
  ['decimal', '1'.repeat(21), { type: 'decimal', scale: 17 }],
  ['decimal', `1.${'1'.repeat(38)}`, 'string'],
  ['decimal', '1,5', 'string'],
  ['decimal', NaN, 'number'],
  ['bigint', 2n ** 63n, { type: 'decimal', scale: 0 }],
  ['bigint', 1.5, 'number'],
  ['bigint', 2 ** 53, 'number'],
  ['number', 2n ** 53n + 1n, 'bigint'],
  ['number', '12.50', 'decimal'],
  ['boolean', 1, 'number'],
  ['time', '2024-02-30', 'string'],
  ['time', '2024-03-01T00:00:00.1234567Z', 'string'],
  ['time', 1.0001, 'number'],
  ['time', 1.7e18, 'number'],
  ['string', new Date(0), 'time'],
  ['number', null, 'number?'],
  ['number', undefined, 'number?'],
])('%j refuses %o, and names a type that takes it', async (column: any, value, better: any) => {
  const format = await loaded({ amount: column });
  const advice = typeof better === 'string' ? `'${better}'` : `{ type: 'decimal', scale: ${better.scale} }`;
  expect(() => format.pick({ amount: value })).toThrow(
    expect.objectContaining({ code: 'OUTPUT_COLUMNS', message: expect.stringContaining('"amount"') }),
  );
  expect(() => format.pick({ amount: value })).toThrow(`the column as ${advice}`);
  expect(await valuesOf(better, [value])).toHaveLength(1);
});

test.each([
  [{ a: '😀'.slice(0, 1) }, 'half of a character'],
  [{ a: { total: 1 } }, "such as 'a.total'"],
  [{ a: [1] }, 'Leave the column out'],
  ['text', 'must be an object'],
])('%o is refused', async (row, message) => {
  const format = await loaded({ a: 'string' });
  expect(() => format.pick(row)).toThrow(message);
});

test('rows that were picked under other columns keep their meaning, or are refused', async () => {
  const scaled = (scale: number) => ({ a: { type: 'decimal', scale, precision: 9 } }) as const;
  const later = { b: 'number?', ...scaled(4) } as const;
  expect(await stored(await written(scaled(2), [{ a: '1.25' }], later))).toEqual([{ b: null, a: 12500 }]);
  await expect(written(scaled(2), [{ a: '1.25' }], scaled(1))).rejects.toThrow('Nothing is rounded');
});

test('a row group is written before more than 16 MiB of rows is taken', async () => {
  const format = await loaded({ a: 'string' });
  const row = format.pick({ a: 'x'.repeat(2 ** 20) });
  let taken = 0;
  async function* rows() {
    while (taken < 40) yield (taken++, [row]);
  }
  const parts: Uint8Array[] = [];
  const takenAt: number[] = [];
  for await (const part of format.encode(rows())) {
    parts.push(part);
    takenAt.push(taken);
  }
  expect(takenAt).toEqual([16, 32, 40, 40]);
  expect(parquetMetadata(Buffer.concat(parts)).row_groups.map(({ num_rows }) => num_rows)).toEqual([
    16n,
    16n,
    8n,
  ]);
});

test.each([
  [undefined, 'must give names and types'],
  [['a'], 'must give names and types'],
  [{ a: 'int' }, 'The column "a" of parquet cannot be \'int\''],
  [{ '': 'string' }, 'empty name'],
  [{ a: { type: 'decimal' } }, 'needs a "scale"'],
  [{ a: { type: 'decimal', scale: 5, precision: 4 } }, 'from 0 to 4'],
  [{ a: { type: 'decimal', scale: 2, precision: 39 } }, 'from 1 to 38'],
  [{ a: { type: 'decimal', scale: 2, precison: 9 } }, 'Did you mean "precision"'],
  [{ a: { type: 'time', zone: 'Europe/London' } }, 'takes no options'],
])('the columns %j are refused', async (columns: any, message) => {
  await expect(loaded(columns)).rejects.toMatchObject({
    code: 'USAGE',
    message: expect.stringContaining(message),
  });
});

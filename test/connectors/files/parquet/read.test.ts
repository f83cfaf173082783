// Files of DuckDB and pyarrow are read in test/integration/parquet.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { readParquet } from '../../../../src/parquet.ts';
import { tempDir } from '../../../support/files.ts';
import { fileWith, readAll, reader } from '../harness.ts';
import { field, list, made, map, text } from './files.ts';

const read = (bytes: Uint8Array, options?: any) =>
  readAll(readParquet(fileWith(bytes, 'in.parquet'), options));
const ids = (id: number[], options = {}) => made([field('id', 'INT32')], { id }, options);
const cents = (name: string) => field(name, 'INT64', { converted_type: 'DECIMAL', precision: 18, scale: 2 });
const micros = (name: string) => field(name, 'INT64', { converted_type: 'TIMESTAMP_MICROS' });
const day = (name: string) => field(name, 'INT32', { converted_type: 'DATE' });

test('decimals are exact, integers are bigints only beyond 2^53, and times are rounded down with a notice', async () => {
  const { rows, notices } = await read(
    made([cents('amount'), field('n', 'INT64'), micros('at')], {
      amount: [999_999_999_999_999_999n, -5n, 0n, null],
      n: [2n ** 53n - 1n, 2n ** 53n, -(2n ** 53n), 1n - 2n ** 53n],
      at: [1999n, -1n, -1000n, 2n ** 62n],
    }),
  );
  expect(rows).toEqual([
    { amount: '9999999999999999.99', n: 2 ** 53 - 1, at: 1 },
    { amount: '-0.05', n: 2n ** 53n, at: -1 },
    { amount: '0.00', n: -(2n ** 53n), at: -1 },
    { amount: null, n: 1 - 2 ** 53, at: 4_611_686_018_427_387 },
  ]);
  expect(notices).toEqual([
    expect.stringMatching(/"at".*rounded down/),
    expect.stringMatching(/"n".*bigints/),
  ]);
});

test.each([
  [cents('a'), 1250n, { decimal: '12.50', string: '12.50', number: 12.5 }],
  [cents('a'), 10000n, { number: 100 }],
  [field('a', 'INT64'), -7n, { bigint: -7n, number: -7, decimal: '-7', string: '-7' }],
  [micros('a'), -999_999n, { time: -1000, string: '1969-12-31T23:59:59.000001Z' }],
  [day('a'), 19_783, { time: Date.UTC(2024, 2, 1), string: '2024-03-01' }],
  [field('a', 'BYTE_ARRAY'), Uint8Array.of(104, 105), { string: 'hi' }],
])('a declared column has its type: %j', async (element, value, expected) => {
  const bytes = made([element, text('other')], { a: [value, null], other: ['x', 'y'] });
  for (const [type, a] of Object.entries(expected))
    expect((await read(bytes, { columns: { a: `${type}?` } })).rows).toEqual([{ a }, { a: null }]);
});

test.each([
  [[field('a', 'INT64')], 2n ** 53n, 1n, { a: 'number' }, "Declare it as 'bigint'"],
  [[cents('a')], 999_999_999_999_999_999n, 1n, { a: 'number' }, 'a number would round'],
  [[field('a', 'INT32')], null, 1, { a: 'number' }, "declare it as 'number?'"],
  [[text('a')], Uint8Array.of(0xff), '\ufffd', undefined, 'not valid UTF-8'],
  [[micros('a')], 2n ** 63n - 1n, 0n, undefined, 'infinite'],
  [[day('a')], 2 ** 31 - 1, 0, undefined, 'infinite'],
  [
    map('a', text('key'), text('value')),
    [
      ['k', 'x'],
      ['k', 'y'],
    ],
    [],
    undefined,
    "the key 'k' twice",
  ],
  [list('a', field('element', 'BYTE_ARRAY')), [new Uint8Array(2 ** 24)], [], undefined, 'limit of 16 MiB'],
])('a value that would be changed costs its own row only: %#', async (fields, bad, good, columns, cause) => {
  const source = readParquet(
    fileWith(
      made(fields, { a: [good, bad, good] }, { codec: 'UNCOMPRESSED', statistics: false }),
      'in.parquet',
    ),
    {
      columns,
    } as any,
  );
  const { origins, unreadable } = await readAll(source);
  expect(origins.map((origin) => origin.at(-1))).toEqual(['1', '3']);
  expect(unreadable).toMatchObject([
    { origin: expect.stringMatching(/in.parquet:2$/), cause: expect.stringContaining(cause) },
  ]);
  await expect(source.reread!(unreadable[0].text, undefined)).rejects.toThrow('Only a part');
});

test('fields and keys may have the names of a prototype', async () => {
  const data = Object.fromEntries([
    ['__proto__', [[['__proto__', 1]]]],
    ['toString', [[[2, 'b']]]],
  ]);
  const fields = [
    ...map('__proto__', text('key'), field('value', 'INT32')),
    ...map('toString', field('key', 'INT32'), text('value')),
  ];
  const [row] = (await read(made(fields, data))).rows;
  expect(Object.getPrototypeOf(row)).toBe(Object.prototype);
  const [[first, object], second] = Object.entries<any>(row);
  expect([first, Object.entries(object)]).toEqual(['__proto__', [['__proto__', 1]]]);
  expect(second).toEqual(['toString', new Map([[2, 'b']])]);
});

test('a row that the schema refuses is a dead letter, which a better schema reads again', async () => {
  const path = fileWith(made([field('n', 'INT64')], { n: [1n, 2n ** 60n, 3n] }));
  const schema = z.object({ n: z.number() }).transform(async ({ n }) => n * 2);
  const { rows, origins, unreadable } = await readAll(readParquet(path, { schema }));
  expect([rows, origins.map((origin) => origin.at(-1))]).toEqual([
    [2, 6],
    ['1', '3'],
  ]);
  expect(unreadable).toMatchObject([{ cause: expect.stringContaining('does not fit the schema: n') }]);
  const again = (schema) => readParquet(path, { schema }).reread!(unreadable[0].text, undefined);
  await expect(again(schema)).rejects.toThrow('does not fit');
  expect(await again(z.object({ n: z.bigint() }))).toEqual([{ n: 2n ** 60n }]);
});

test('a sequence is read in order across restarts, and later runs read only new files', async () => {
  const dir = tempDir();
  writeFileSync(join(dir, 'day-10.parquet'), ids([4, 5, 6], { rowGroupSize: 2 }));
  writeFileSync(join(dir, 'day-2.parquet'), ids([1, 2, 3]));
  writeFileSync(join(dir, 'day-3.parquet'), ids([]));
  const input = reader(() => readParquet(join(dir, '*.parquet'), { sequence: 'name', columns: ['id'] }));
  expect(await input.rows({ limit: 2, restart: true })).toEqual([1, 2, 3, 4, 5, 6].map((id) => ({ id })));
  writeFileSync(join(dir, 'day-11.parquet'), ids([7]));
  expect(await input.rows()).toEqual([{ id: 7 }]);
});

test('a file without its end stops a plain run, and is waited for by one that follows', async () => {
  const bytes = ids([1, 2]);
  const path = fileWith(bytes.subarray(0, -1));
  const input = reader(() => readParquet(path));
  await expect(input.run()).rejects.toThrow('cut short');
  expect(await input.rows({ follow: true })).toEqual([]);
  writeFileSync(path, bytes);
  expect(await input.rows({ follow: true })).toEqual([{ id: 1 }, { id: 2 }]);
});

const variant = [
  { name: 'v', repetition_type: 'OPTIONAL', num_children: 2, logical_type: { type: 'VARIANT' } },
  ...['metadata', 'value'].map((name) => field(name, 'BYTE_ARRAY')),
];

test.each([
  ['id,name\n1,ann\n', {}, 'not a Parquet file'],
  ['PARE and then anything PARE', {}, 'it is encrypted'],
  ['PAR1\xff\xff\xff\xffPAR1', {}, 'is a damaged Parquet file'],
  [ids([1], { codec: 'LZO', compressors: { LZO: (bytes) => bytes } }), {}, 'compressed with LZO'],
  [made(variant, { v: [1] }), {}, 'column "v" has the type VARIANT'],
  [ids([1], { compressors: { SNAPPY: () => Uint8Array.of(1, 0, 7) } }), {}, 'another length'],
  [ids([1]), { columns: ['Id'] }, 'no column "Id". Did you mean "id"?'],
  [ids([1]), { columns: { id: 'time' } }, "holds integers, which are not read as 'time'"],
  [made([field('a', 'DOUBLE')], { a: [0.1] }), { columns: { a: 'decimal' } }, "Declare it as 'number'"],
  [made(list('a', text('element')), { a: [[]] }), { columns: { a: 'string' } }, 'as a list of names'],
])('a file is refused by name: %#', async (content, options, message) => {
  const reading = read(typeof content === 'string' ? Buffer.from(content, 'latin1') : content, options);
  await expect(reading).rejects.toMatchObject({
    code: 'INPUT_FORMAT',
    message: expect.stringContaining('in.parquet'),
  });
  await expect(reading).rejects.toThrow(message);
});

test('a column that cannot be read can be left out', async () => {
  const bytes = made([...variant, field('id', 'INT32')], { v: [1], id: [2] });
  expect((await read(bytes, { columns: ['id'] })).rows).toEqual([{ id: 2 }]);
});

test.each([
  [{ colums: ['a'] }, 'Did you mean "columns"'],
  [{ encoding: 'utf-8' }, 'no option "encoding"'],
  [{ columns: [] }, 'must give names and types'],
  [{ columns: [1] }, 'a list of strings'],
  [{ columns: { a: 'float' } }, "cannot be 'float'"],
  [{ schema: {} }, 'Standard Schema'],
])('the options %j are refused', async (options, message) => {
  await expect(read(ids([1]), options)).rejects.toMatchObject({
    code: 'USAGE',
    message: expect.stringContaining(message),
  });
});

test('standard input is refused', async () => {
  await expect(readAll(readParquet('-'))).rejects.toThrow('Save it to a file');
});

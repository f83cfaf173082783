// Reading from any row, within any bound on memory, and of damaged bytes.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isLeisterError } from '../../../../src/base/errors.ts';
import { loadReader } from '../../../../src/connectors/files/parquet/libraries.ts';
import { Readers } from '../../../../src/connectors/files/parquet/readers.ts';
import { field, list, made, text } from './files.ts';

const library = await loadReader();

function fileOf(bytes: Buffer, id = 'one') {
  const file = {
    name: id,
    id,
    size: bytes.length,
    bytesRead: 0,
    read(offset: number, length: number) {
      file.bytesRead += length;
      return Buffer.from(new Uint8Array(bytes.subarray(offset, offset + length)).buffer);
    },
    notice() {},
  };
  return file;
}

const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { freq: 4 });
const word = fc.oneof(
  fc.constantFrom('', 'north', 'northern'),
  fc.string({ unit: fc.constantFrom('a', 'é', '😀'), maxLength: 30 }),
);
const some = <T>(value: fc.Arbitrary<T>) => maybe(fc.array(value, { maxLength: 4 }));
const plain = { noNullPrototype: true };
const row = fc.record(
  {
    id: fc.integer(),
    name: maybe(word),
    flag: maybe(fc.boolean()),
    items: some(maybe(fc.record({ price: maybe(fc.integer()), tags: some(maybe(word)) }, plain))),
  },
  plain,
);
const FIELDS = [
  field('id', 'INT32', { repetition_type: 'REQUIRED' }),
  text('name'),
  field('flag', 'BOOLEAN'),
  ...list(
    'items',
    { name: 'element', repetition_type: 'OPTIONAL', num_children: 2 },
    field('price', 'INT32'),
    ...list('tags', text('element')),
  ),
];
const layout = fc.record({
  rowGroupSize: fc.integer({ min: 5, max: 60 }),
  pageSize: fc.constantFrom(8, 100, 10_000),
  codec: fc.constantFrom('SNAPPY', 'UNCOMPRESSED'),
  encodings: fc.record({
    id: fc.constantFrom('PLAIN', 'RLE_DICTIONARY', 'DELTA_BINARY_PACKED', 'BYTE_STREAM_SPLIT'),
    name: fc.constantFrom('PLAIN', 'RLE_DICTIONARY', 'DELTA_BYTE_ARRAY', 'DELTA_LENGTH_BYTE_ARRAY'),
    items: fc.constantFrom('PLAIN', 'RLE_DICTIONARY'),
  }),
});
const sample = fc
  .tuple(fc.array(row, { minLength: 1, maxLength: 60, size: 'max' }), layout)
  .map(([rows, options]) => {
    const data = Object.fromEntries(Object.keys(rows[0]).map((name) => [name, rows.map((row) => row[name])]));
    return { rows, bytes: made(FIELDS, data, options) };
  });

test('any calls, on any files, within any bounds, give the rows that were written', () => {
  const samples = fc.sample(sample, { seed: 1, numRuns: 30 });
  const files = fc.array(fc.nat(samples.length - 1), { minLength: 1, maxLength: 3 });
  const call = fc.record({
    which: fc.nat(),
    jump: fc.option(fc.nat(), { freq: 2 }),
    limit: fc.integer({ min: 1, max: 15 }),
  });
  const bounds = fc.record({
    pageBytes: fc.constantFrom(1, 300, 3000, 1e9),
    fixedBytes: fc.constantFrom(1, 1e9, 1e9),
  });
  fc.assert(
    fc.property(files, bounds, fc.array(call, { maxLength: 30, size: 'max' }), (files, bounds, calls) => {
      const readers = new Readers(undefined, bounds);
      const places = files.map(() => 0);
      for (const { which, jump, limit } of calls) {
        const i = which % files.length;
        const { rows, bytes } = samples[files[i]];
        const skipped = (jump ?? places[i]) % rows.length;
        const got: any = readers.read(fileOf(bytes, `${i}`), library, skipped, limit);
        const expected = rows.slice(skipped, skipped + limit);
        expect(JSON.stringify(got.rows)).toBe(JSON.stringify(expected));
        expect([got.total, got.numbers[0], got.rejected]).toEqual([rows.length, skipped + 1, []]);
        places[i] = skipped + expected.length;
      }
    }),
    { seed: 1, numRuns: 80 },
  );
});

test.each([
  ['room for all', 1e9, 1.1],
  ['room for a quarter', 100 * 4000, 7],
])('files read in turn, with %s, are not decoded again for each call', (_, pageBytes, timesMax) => {
  const id = Array.from({ length: 4000 }, (_, i) => i);
  const bytes = made([field('id', 'INT32')], { id }, { codec: 'UNCOMPRESSED' });
  const files = Array.from({ length: 100 }, (_, i) => fileOf(bytes, `${i}`));
  const readers = new Readers(undefined, { pageBytes, fixedBytes: 1e9 });
  let [sum, peak] = [0, 0];
  for (let skipped = 0; skipped < id.length; skipped += 20) {
    for (const file of files) {
      for (const row of (readers.read(file, library, skipped, 20) as any).rows) sum += row.id;
      peak = Math.max(peak, readers.bytes);
    }
  }
  expect(sum).toBe((100 * 3999 * 4000) / 2);
  expect(Math.max(...files.map(({ bytesRead }) => bytesRead))).toBeLessThan(timesMax * bytes.length);
  expect(peak).toBeLessThan(pageBytes + files.length * 6000);
  expect(readers.bytes).toBe(0);
});

test('files that are left half read do not pile up', () => {
  const bytes = made([field('id', 'INT32')], { id: [1, 2] });
  const readers = new Readers(undefined, { pageBytes: 1000, fixedBytes: 50_000 });
  for (let i = 0; i < 200; i++) {
    readers.read(fileOf(bytes, `${i}`), library, 0, 1);
    expect(readers.bytes).toBeLessThanOrEqual(51_000);
  }
});

test('a call gives about a MiB of rows, whatever its limit', () => {
  const bytes = made(
    [text('a')],
    { a: Array(33).fill('x'.repeat(2 ** 18)) },
    { encodings: { a: 'PLAIN' }, pageSize: 0 },
  );
  expect((new Readers(undefined).read(fileOf(bytes), library, 0, 100) as any).rows).toHaveLength(4);
});

test('a changed byte gives as many rows as there were, or an error that names the file', () => {
  const samples = fc.sample(sample, { seed: 2, numRuns: 10 });
  const damage = fc.noBias(fc.tuple(fc.nat(9), fc.nat(), fc.integer({ min: 1, max: 255 })));
  let refused = 0;
  for (const [which, at, bits] of fc.sample(damage, { seed: 1, numRuns: 600 })) {
    const bytes = Buffer.from(samples[which].bytes);
    bytes[at % bytes.length] ^= bits;
    let got;
    try {
      got = new Readers(undefined).read(fileOf(bytes, 'in.parquet'), library, 0, 100);
    } catch (error) {
      expect(isLeisterError(error, 'INPUT_FORMAT') && error.message).toContain('in.parquet');
      refused++;
      continue;
    }
    if (got !== 'incomplete') expect(got.rows.length + got.rejected.length).toBe(samples[which].rows.length);
  }
  expect(refused).toBeGreaterThan(100);
});

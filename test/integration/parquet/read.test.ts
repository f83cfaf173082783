// Files that pyarrow and DuckDB write are read as they read them.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { encode } from '../../../src/base/codec.ts';
import { readParquet } from '../../../src/parquet.ts';
import { readAll, reader } from '../../connectors/files/harness.ts';
import { duckdb, sqlText } from '../../support/duckdb.ts';
import { tempDir } from '../../support/files.ts';
import { installPyarrow, python } from './pyarrow.ts';

beforeAll(installPyarrow);

/** As text, which tells apart all that can be stored, and sees a field named `__proto__`. */
function expectRows(actual: unknown[], expected: unknown[], what: string) {
  expect(actual.length, what).toBe(expected.length);
  for (const [i, row] of actual.entries()) expect(encode(row), `${what}, row ${i}`).toBe(encode(expected[i]));
}

/** Reads at one go, and with a restart after every few rows. */
async function expectFile(path: string, expected: unknown[], options = {}) {
  for (const way of [{}, { restart: true, limit: Math.ceil(expected.length / 7) + 1 }]) {
    const { rows, unreadable } = await reader(() => readParquet(path, options)).run(way);
    expect(unreadable).toEqual([]);
    expectRows(rows, expected, path);
  }
}

const SMALL_PAGES = 'row_group_size=150, data_page_size=200, write_batch_size=16';
const LAYOUTS = [
  ...['none', 'snappy', 'zstd', 'gzip', 'brotli', 'lz4'].flatMap((codec) => [
    `compression='${codec}'`,
    `compression='${codec}', data_page_version='2.0', ${SMALL_PAGES}`,
  ]),
  `use_dictionary=False, ${SMALL_PAGES}`,
  "use_dictionary=False, data_page_version='2.0'",
  `dictionary_pagesize_limit=100, write_page_checksum=True, ${SMALL_PAGES}`,
  'store_decimal_as_integer=True, write_page_index=True, use_compliant_nested_type=False',
  'use_deprecated_int96_timestamps=True',
  `use_dictionary=False, ${SMALL_PAGES}, column_encoding={
    **dict.fromkeys(['int8', 'int32', 'int64', 'uint32', 'uint64', 'at_ns', 'date'], 'DELTA_BINARY_PACKED'),
    **dict.fromkeys(['text', 'fixed', 'decimal38'], 'DELTA_BYTE_ARRAY'),
    **dict.fromkeys(['bytes', '__proto__'], 'DELTA_LENGTH_BYTE_ARRAY'),
    **dict.fromkeys(['float', 'double', 'half', 'int16', 'at_us', 'decimal19'], 'BYTE_STREAM_SPLIT'),
    'flag': 'RLE'}`,
];

test('every type of pyarrow, in every codec, encoding and kind of page', async () => {
  const dir = tempDir();
  const writes = LAYOUTS.map(
    (layout, i) => `pq.write_table(table, '${i}.parquet', ${layout})\nshow(rows_of('${i}.parquet'))`,
  );
  const expected = python(dir, ['table = table_of(250)', ...writes].join('\n'));
  expect(expected.map((rows) => rows.length)).toEqual(LAYOUTS.map(() => 250));
  for (const [i, rows] of expected.entries()) await expectFile(join(dir, `${i}.parquet`), rows);
});

test('every type that DuckDB writes, in every codec and both versions', async () => {
  const dir = tempDir();
  // DuckDB makes floats of the widest decimals, and cuts times of day to microseconds.
  python(dir, "pq.write_table(table_of(2100).drop_columns(['decimal76', 'time_ns']), 'seed.parquet')");
  const layouts = ['uncompressed', 'snappy', 'zstd', 'gzip'].map(
    (codec, i) => `COMPRESSION ${codec}, PARQUET_VERSION V${(i % 2) + 1}`,
  );
  const [seed, ...paths] = ['seed', ...layouts.keys()].map((name) => join(dir, `${name}.parquet`));
  const copy = (layout: string, i: number) =>
    `COPY (FROM ${sqlText(seed)}) TO ${sqlText(paths[i])} (${layout}, ROW_GROUP_SIZE 2048)`;
  duckdb(layouts.map(copy).join(';'));
  const [expected] = python(dir, "show(rows_of('0.parquet'))");
  expect(expected).toHaveLength(2100);
  for (const path of paths) await expectFile(path, expected);
  // DuckDB's reading of pyarrow's file, which it wrote out again, is ours too.
  expectRows((await readAll(readParquet(seed))).rows, expected, 'the seed');
});

test("DuckDB's own types, and its spelling of decimals, dates and times", async () => {
  const path = join(tempDir(), 'own.parquet');
  const select = `SELECT ((i * 7919 - 4000000) / 1000)::DECIMAL(9, 3) AS small, (i * 1e12 - 0.01)::DECIMAL(18, 2) AS middle,
    (i::HUGEINT * 10000000000000000000000000 - 7)::DECIMAL(38, 1) AS wide, DATE '1969-12-01' + i::INT AS day,
    TIME '00:00' + to_microseconds(i * 86399901) AS clock, md5(i::VARCHAR)::UUID AS id,
    ['a', 'b'][i % 2 + 1]::ENUM('a', 'b') AS kind, ('{"n": ' || i || '}')::JSON AS json,
    TIMESTAMPTZ '2024-03-01 00:00:00+02' + to_microseconds(i * 1001) AS at, INTERVAL '14 months 3 days 1.5 seconds' AS span
    FROM range(1000) t(i)`;
  const expected = duckdb(`COPY (${select}) TO ${sqlText(path)};
    SELECT COLUMNS(* EXCLUDE ("at", span))::VARCHAR, epoch_us("at") // 1000 AS at,
      { months: 14, days: 3, milliseconds: 1500 } AS span FROM ${sqlText(path)}`);
  expect(expected).toHaveLength(1000);
  await expectFile(path, expected);
});

test('infinite times are dead letters, in every unit', async () => {
  const dir = tempDir();
  const types = ['DATE', 'TIMESTAMP', 'TIMESTAMPTZ', 'TIMESTAMP_NS', 'TIMESTAMP_MS'];
  const copy = (type: string) =>
    `COPY (SELECT unnest(['infinity', '1970-01-02', '-infinity'])::${type} AS t) TO ${sqlText(join(dir, `${type}.parquet`))}`;
  duckdb(types.map(copy).join(';'));
  const { rows, unreadable } = await readAll(readParquet(join(dir, '*'), { columns: { t: 'time' } }));
  expect(rows).toEqual(types.map(() => ({ t: 86_400_000 })));
  expect(unreadable.map(({ cause }) => cause)).toEqual(Array(10).fill(expect.stringContaining('infinite')));
});

test('INT96 reaches the years 1 and 9999, and every half-precision float is read', async () => {
  const dir = tempDir();
  const [halves] = python(
    dir,
    `far = pa.array([-62135596800000000, 253402300799999999], pa.timestamp('us'))
pq.write_table(pa.table({'t': far}), 'far.parquet', use_deprecated_int96_timestamps=True)
pq.write_table(pa.table({'h': pa.array(range(2**16), pa.uint16()).view(pa.float16())}), 'half.parquet', use_dictionary=False)
show(rows_of('half.parquet'))`,
  );
  const far = [{ t: '0001-01-01T00:00:00.000000000Z' }, { t: '9999-12-31T23:59:59.999999000Z' }];
  await expectFile(join(dir, 'far.parquet'), far, { columns: { t: 'string' } });
  expect(encode((await readAll(readParquet(join(dir, 'half.parquet')))).rows)).toBe(encode(halves));
});

test('files without rows, and empty row groups, give nothing', async () => {
  const dir = tempDir();
  duckdb(`COPY (SELECT 1 AS n WHERE false) TO ${sqlText(join(dir, 'duck.parquet'))}`);
  python(
    dir,
    `table = pa.table({'n': [1, 2]})
pq.write_table(table.slice(0, 0), 'empty.parquet')
pq.write_table(pa.table({}), 'bare.parquet')
with pq.ParquetWriter('gaps.parquet', table.schema) as writer:
    for start, length in (0, 0), (0, 1), (0, 0), (1, 1), (0, 0): writer.write_table(table.slice(start, length))`,
  );
  await expectFile(join(dir, '*.parquet'), [{ n: 1 }, { n: 2 }], { columns: { n: 'number' } });
});

test('what cannot be read is refused by name', async () => {
  const dir = tempDir();
  python(
    dir,
    `import base64, pyarrow.parquet.encryption as pe
table = pa.table({'n': range(100), 'secret': range(100)})
pq.write_table(table, 'summed', compression='none', use_dictionary=False, write_page_checksum=True)
pq.write_table(table.rename_columns(['n', 'n']), 'twins')
footer = pq.read_metadata('summed')
footer.set_file_path('part-0.parquet')
footer.write_metadata_file('_metadata')
class Keys(pe.KmsClient):
    def wrap_key(self, key, name): return base64.b64encode(key)
for name, is_plain in ('locked', False), ('column', True):
    settings = pe.EncryptionConfiguration('f', column_keys={'c': ['secret']}, plaintext_footer=is_plain)
    keys = pe.CryptoFactory(lambda _: Keys()).file_encryption_properties(pe.KmsConnectionConfig(), settings)
    pq.write_table(table, name, encryption_properties=keys)
pq.write_table(pa.table({'huge': [bytes(2**20)] * 257}), 'huge', compression='zstd', use_dictionary=False, write_statistics=False, data_page_size=2**30)`,
  );
  duckdb(`COPY (SELECT 1::VARIANT AS v) TO ${sqlText(join(dir, 'variant'))} (FORMAT parquet)`);
  const bytes = readFileSync(join(dir, 'summed'));
  writeFileSync(join(dir, 'cut'), bytes.subarray(0, 500));
  bytes[400] ^= 1;
  writeFileSync(join(dir, 'summed'), bytes);
  const messages = {
    summed: 'fails its checksum',
    cut: 'cut short',
    twins: 'two fields named "n"',
    _metadata: 'rows that are in other files',
    locked: 'it is encrypted',
    column: 'column "secret" is encrypted',
    huge: 'a page of over 256 MiB',
    variant: 'column "v" has the type VARIANT',
  };
  for (const [name, message] of Object.entries(messages)) {
    await expect(readAll(readParquet(join(dir, name))), name).rejects.toMatchObject({
      name: 'LeisterError',
      message: expect.stringMatching(`${name}.*${message}`),
    });
  }
  expect((await readAll(readParquet(join(dir, 'column'), { columns: ['n'] }))).rows).toHaveLength(100);
});

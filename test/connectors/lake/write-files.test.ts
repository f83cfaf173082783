import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { parse } from 'csv-parse/sync';
import { writeFiles } from 'leister';
import { parquet } from 'leister/parquet';
import { describe, expect, test } from 'vitest';
import {
  contextOf,
  finishedIn,
  newDiskFolder,
  newState,
  opened,
  range,
  rowsIn,
  runOf,
  stagedIn,
  textsIn,
} from './support.ts';

const upper = (layout: string) => ({
  extension: 'txt',
  layout,
  async load() {},
  pick: (row) => row.text.toUpperCase(),
  async *encode(parts) {
    for await (const rows of parts) yield Buffer.from(rows.join(' '));
  },
});

describe('formats', () => {
  test('a CSV file has a header with the fields of all its rows, and nothing for spreadsheets', async () => {
    const folder = newDiskFolder();
    const rows = [{ a: '=1', b: null }, { a: 'x,\n"y"', b: { c: 2n ** 64n } }, { d: new Date(0) }];
    await runOf(
      writeFiles(folder.url, { format: 'csv' }),
      rows.map((row) => [row]),
    );
    const [[name, text]] = await textsIn(folder);
    expect(name).toMatch(/^\d{8}T\d{9}Z-[\da-f]{16}-0{11}3-0{6}\.csv$/);
    expect(parse(text)).toEqual([
      ['a', 'b.c', 'd'],
      ['=1', '', ''],
      ['x,\n"y"', '18446744073709551616', ''],
      ['', '', '1970-01-01T00:00:00.000Z'],
    ]);
  });

  test('JSON lines spell values as writeJsonl does', async () => {
    const folder = newDiskFolder();
    const rows = [{ n: 2n ** 64n, at: new Date(0), no: undefined }, '/a\n=', { $date: 1 }, NaN, undefined];
    await runOf(writeFiles(folder.url, { format: 'jsonl' }), [rows]);
    expect((await textsIn(folder))[0][1]).toBe(
      '{"n":18446744073709551616,"at":"1970-01-01T00:00:00.000Z"}\n"/a\\n="\n{"$date":1}\n{"$number":"NaN"}\nnull\n',
    );
  });

  test('a row that no CSV file can hold is refused before it is staged', async () => {
    const folder = newDiskFolder();
    const run = await opened(writeFiles(folder.url, { format: 'csv' }));
    await expect(run.write([{ 'a.b': 1, a: { b: 2 } }])).rejects.toThrow(/two fields .* 'a\.b'/);
    expect(await stagedIn(folder)).toEqual([]);
  });

  test('what a format leaves out never reaches the target', async () => {
    const folder = newDiskFolder();
    await (
      await opened(writeFiles(folder.url, { format: upper('') }))
    ).write([{ text: 'a', card: 'secret' }]);
    const staged = String(await folder.read((await stagedIn(folder))[0]));
    expect(staged).toContain('"A"');
    expect(staged).not.toContain('secret');
  });

  test('staged rows keep their format and folder when the program changes', async () => {
    const folder = newDiskFolder();
    const state = newState();
    const before = writeFiles(folder.url, { format: 'csv', partitionBy: () => ({ v: 1 }) });
    await (await opened(before, state)).write([{ text: 'a' }]);
    await runOf(writeFiles(folder.url, { format: upper('') }), [[{ text: 'b' }]], state);
    expect((await textsIn(folder)).map(([name, text]) => [name.replace(/[^/]+\./, '*.'), text])).toEqual([
      ['v=1/*.csv', 'text\r\na\r\n'],
      ['*.txt', 'B'],
    ]);
  });

  test("Parquet's columns are its layout", async () => {
    const folder = newDiskFolder();
    const state = newState();
    const sink = (scale: number) =>
      writeFiles(folder.url, { format: parquet({ columns: { fee: { type: 'decimal', scale } } }) });
    await (await opened(sink(3), state)).write([{ fee: '0.125' }]);
    await expect(opened(sink(2), state)).rejects.toThrow(/"fee" decimal\(38,3\).*"fee" decimal\(38,2\)/);
  });

  test('rows staged under another layout are refused until its program has finished them', async () => {
    const folder = newDiskFolder();
    const state = newState();
    const sink = (layout: string) => writeFiles(folder.url, { format: upper(layout) });
    await (await opened(sink('old'), state)).write([{ text: 'a' }]);
    const refusal = /staged for the format txt \(old\), but now writes txt \(new\)/;
    await expect(sink('new').check!(contextOf(state))).rejects.toThrow(refusal);
    // The crash may have come before the mark was stored.
    await expect(opened(sink('new'), { ...state, mark: undefined })).rejects.toThrow(refusal);
    await runOf(sink('old'), [], state);
    await runOf(sink('new'), [[{ text: 'b' }]], state);
    expect((await textsIn(folder)).map(([, text]) => text)).toEqual(['A', 'B']);
  });
});

test('files are nearly as large as rollAtMb and no larger, however the rows come', async () => {
  const folder = newDiskFolder();
  const rows = range(80).map((n) => String(n).padEnd(997, '.'));
  const deliveries = [...range(40).map((n) => [rows[n]]), rows.slice(40)];
  await runOf(writeFiles(folder.url, { format: 'jsonl', rollAtMb: 12_000 / 2 ** 20 }), deliveries);
  expect((await textsIn(folder)).map(([, text]) => text.length / 1000)).toEqual([
    10, 10, 10, 10, 12, 12, 12, 4,
  ]);
  expect(await rowsIn(folder)).toEqual(rows);
});

describe('staged rows', () => {
  const sinkOf = ({ url }) => writeFiles(url, { format: 'jsonl' });

  test('are refused if any of their bytes has changed', async () => {
    const folder = newDiskFolder();
    const state = newState();
    await (await opened(sinkOf(folder), state)).write([{ cents: 100 }]);
    const path = join(folder.url, (await stagedIn(folder))[0]);
    const whole = readFileSync(path, 'utf8');
    for (const text of [whole.replace('100', '900'), whole.slice(0, -66), `[${whole}`, '']) {
      writeFileSync(path, text);
      await expect(opened(sinkOf(folder), state)).rejects.toThrow(/are damaged at txid 1/);
    }
    writeFileSync(path, whole);
    await runOf(sinkOf(folder), [], state);
    expect(await rowsIn(folder)).toEqual([{ cents: 100 }]);
  });

  test('bind the state to their target, which is free to change or go once they are finished', async () => {
    const [first, second] = [newDiskFolder(), newDiskFolder()];
    const state = newState();
    await (await opened(sinkOf(first), state)).write([1]);
    await expect(sinkOf(second).check!(contextOf(state))).rejects.toThrow(/run once with the former one/);
    await runOf(sinkOf(first), [], state);
    const run = await opened(sinkOf(second), state);
    await run.write([2]);
    await run.end();
    expect([await rowsIn(first), await rowsIn(second)]).toEqual([[1], [2]]);
    rmSync(second.url, { recursive: true });
    await runOf(sinkOf(second), [[3], [4]], state);
    expect(await rowsIn(second)).toEqual([3, 4]);
  });

  test('outlast a reset of the sink', async () => {
    const folder = newDiskFolder();
    const state = newState();
    await (await opened(sinkOf(folder), state)).write([1]);
    await runOf(sinkOf(folder), [[2]], { ...state, mark: undefined });
    expect(await rowsIn(folder)).toEqual([1, 2]);
  });

  test.for([
    { abandoned: 'crashed', rows: [1, 2], notice: /^$/ },
    {
      abandoned: 'ended',
      rows: [1, 2, 2],
      notice: /^WARNING: .* rows from after the savepoint.* txid above 1\./,
    },
    { abandoned: 'lost its folder', rows: [2], notice: /^WARNING: .* rows up to txid 1 staged/ },
  ])(
    'of a savepoint are finished once, if the run that went on $abandoned',
    async ({ abandoned, rows, notice }) => {
      const folder = newDiskFolder();
      const state = newState();
      const run = await opened(sinkOf(folder), state);
      await run.write([1]);
      const restored = { ...state, lineage: 'second' };
      await run.write([2]);
      if (abandoned === 'ended') await run.end();
      if (abandoned === 'lost its folder') rmSync(folder.url, { recursive: true });
      await runOf(sinkOf(folder), [[2]], restored);
      await runOf(sinkOf(folder), [], restored);
      expect(await rowsIn(folder)).toEqual(rows);
      expect(state.notices.join('\n')).toMatch(notice);
      expect(state.notices.length).toBeLessThan(2);
    },
  );
});

test.for<[unknown, RegExp]>([
  ['2024-03-01', /gave '2024-03-01'\. It must give an object/],
  [Promise.resolve({}), /gave Promise/],
  [{ '': 1 }, /needs a name/],
  [{ k: NaN }, /gave NaN for "k"/],
  [{ k: new Date(NaN) }, /gave Invalid Date for "k"/],
  [{ k: ['a'] }, /gave \[ 'a' \] for "k"/],
  [{ k: 'é'.repeat(127) }, /has 256 bytes where 255 fit/],
  [{ k: '/'.repeat(85) }, /has 257 bytes where 255 fit/],
  [Object.fromEntries(range(5).map((n) => [n, 'x'.repeat(200)])), /has 1015 bytes where \d+ fit/],
])(
  'partition %# is refused, and its rows are written once the function is corrected',
  async ([partition, message]) => {
    const folder = newDiskFolder();
    const state = newState();
    const sink = (partitionBy) => writeFiles(folder.url, { format: 'jsonl', partitionBy });
    const refused = runOf(
      sink((n) => (n === 2 ? partition : { k: n })),
      [[1, 2]],
      state,
    );
    await expect(refused).rejects.toMatchObject({
      code: 'OUTPUT_PARTITION',
      message: expect.stringMatching(message),
    });
    await runOf(
      sink((k) => ({ k })),
      [[1, 2]],
      { ...state, txid: 0 },
    );
    expect((await finishedIn(folder)).map(posix.dirname)).toEqual(['k=1', 'k=2']);
  },
);

test.for<[unknown, unknown, RegExp]>([
  [undefined, { format: 'csv' }, /needs a folder's path or URL/],
  ['out', undefined, /takes an object \{ format, /],
  ['out', {}, /"format" of writeFiles must be 'jsonl', 'csv'/],
  ['out', { format: 'parquet' }, /parquet\(\{ columns \}\) from leister\/parquet, not 'parquet'/],
  ['out', { format: { ...upper(''), extension: '/../x' } }, /"format"/],
  ['out', { format: 'csv', partitionBy: 'day' }, /"partitionBy" of writeFiles must be a function/],
  ['out', { format: 'csv', rollAfter: 'soon' }, /"rollAfter" of writeFiles is 'soon'/],
  ['out', { format: 'csv', rollAtMb: '5' }, /"rollAtMb" of writeFiles must be a number/],
  ['out', { format: 'csv', rollAtMb: 0 }, /"rollAtMb"/],
  ['out', { format: 'csv', rollAt: 5 }, /no option "rollAt".*rollAtMb/],
  [import.meta.filename, { format: 'csv' }, /is a file, not a folder/],
  ['hdfs://127.0.0.1/out', { format: 'csv' }, /Write webhdfs:\/\/ instead/],
  ['ftp://me:hunter2@127.0.0.1/out', { format: 'csv' }, /cannot write to a ftp:\/\/ URL/],
  ['webhdfs://me:hunter2@127.0.0.1/out', { format: 'csv' }, /must have the form webhdfs:/],
  ['webhdfs://127.0.0.1/out?token=hunter2', { format: 'csv' }, /must have the form webhdfs:/],
  ['webhdfs://127.0.0.1/a/../b', { format: 'csv' }, /must have the form webhdfs:/],
  ['webhdfs://127.0.0.1:99999/a', { format: 'csv' }, /must have the form webhdfs:/],
])('the arguments %s, %o are refused', async ([target, options, message]) => {
  const sink = writeFiles(target as string, options as any);
  const error = await (sink.check!(contextOf(newState())) as Promise<any>).catch((error) => error);
  expect(error).toMatchObject({ name: 'LeisterError', message: expect.stringMatching(message) });
  expect(error.message).not.toContain('hunter2');
});

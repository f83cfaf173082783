import { appendFileSync, renameSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { readJsonl } from '../../../src/connectors/files/index.ts';
import type { Partition } from '../../../src/contracts/source.ts';
import { fileWith, readAll, reader } from './harness.ts';

const jsonFile = (content: string | Buffer) => fileWith(content, 'in.json');
const read = (content: string | Buffer, options = {}) => readAll(readJsonl(jsonFile(content), options));
const orders = (count: number) =>
  Array.from({ length: count }, (_, id) => ({ id, note: `a ] and a , in ${id}` }));

const text = fc.string({ unit: fc.constantFrom(...'[]{},:"\\ \né😀\u5d22\u225d') });
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.oneof(text, fc.integer(), fc.constantFrom(true, null, 1.5)),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(text, tie('value'), { maxKeys: 3, noNullPrototype: true }),
  ),
}));
const layout = fc.constantFrom<(values: unknown[]) => string>(
  (values) => JSON.stringify(values),
  (values) => `\n${JSON.stringify(values, null, 2)}\n`,
  (values) => JSON.stringify(values, null, '\t').replaceAll('\n', '\r\n'),
  (values) => `[${values.map((one) => JSON.stringify(one)).join(',\n')}]\n`,
  (values) => `[ ${values.map((one) => JSON.stringify(one)).join('\n, ')}\n]`,
);
const utf16 = (json: string) => Buffer.from(`\ufeff${json}`, 'utf16le');

test('any array gives its elements once, in any form, restarted at each', async () => {
  const path = jsonFile('');
  const encoding = fc.constantFrom<(json: string) => string | Buffer>(
    (json) => json,
    (json) => `\ufeff${json}`,
    utf16,
    (json) => utf16(json).swap16(),
    (json) => gzipSync(json),
  );
  const property = fc.asyncProperty(
    fc.array(value, { maxLength: 6 }),
    layout,
    encoding,
    async (values, write, encode) => {
      writeFileSync(path, encode(write(values)));
      const whole = await readAll(readJsonl(path));
      expect(whole).toMatchObject({ rows: values, unreadable: [], notices: [] });
      const { run, rows } = reader(() => readJsonl(path));
      expect(await run({ limit: 1, restart: true })).toEqual(whole);
      expect(await rows()).toEqual([]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('an array that is written in pieces gives each element once, and only when it is whole', async () => {
  const property = fc.asyncProperty(
    fc.array(value, { maxLength: 4 }),
    layout,
    fc.boolean(),
    async (values, write, follow) => {
      const path = jsonFile('');
      const { run } = reader(() => readJsonl(path));
      const bytes = Buffer.from(write(values));
      const rows = [];
      for (let at = 0; at < bytes.length; at += 3) {
        appendFileSync(path, bytes.subarray(at, at + 3));
        const seen = await run({ follow });
        expect(seen.unreadable).toEqual([]);
        rows.push(...seen.rows);
      }
      expect(rows).toEqual(values);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test('an unfinished array is pointed out, and its last piece is a dead letter once no more can come', async () => {
  expect(await read('[{"n":1},{"n":')).toMatchObject({
    rows: [{ n: 1 }],
    unreadable: [],
    notices: [expect.stringMatching(/ends before its array does. It waits/)],
  });
  expect(await read(gzipSync('[1,23'))).toMatchObject({
    rows: [1],
    unreadable: [{ cause: expect.stringMatching(/in the middle/) }],
  });
});

test('a bad element is a dead letter with its line, number and text', async () => {
  const bad = ['{"n": oops}', '{"n": "x}\n }', '{"n": "a\nb"}', 'nope', '1e400', '{"n": "say "hi" now"}'];
  for (const element of bad) {
    const path = jsonFile(`[\n {"n": 1},\n ${element},\n {"n": 3},\n]`);
    expect(await readAll(readJsonl(path)), element).toMatchObject({
      rows: [{ n: 1 }, { n: 3 }],
      origins: [`${path}:2`, `${path}:${3 + element.split('\n').length}`],
      unreadable: [{ origin: `${path}:3`, text: element, cause: expect.stringMatching(/^Element 2 of/) }],
    });
  }
});

test.each([
  ['[\n{"n":1}\n{"n":2}\n]', /in\.json:3: a comma is missing before element 2/],
  ['[{"n":1},{"n":2,{"n":3}]', /element 2 of the array do not pair up/],
  ['[{"n":"x},{"n":"y"}]', /element 1 of the array do not pair up/],
  ['[\n1\n]\n[\n2\n]', /in\.json:4: .*more follows/],
  ['// exported today\n[\n  1,\n  2\n]\n', /text that is not JSON above its array/],
  ['```json\n[{"n":1},{"n":2}]\n```\n', /text that is not JSON above its array/],
  ['{"rows": [\n{"n":1},\n{"n":2}\n]}\n', /spread over many lines.*FIELD/],
])('%j stops the run', (json, message) => expect(read(json)).rejects.toThrow(message));

test('a schema and bigints apply to each element', async () => {
  const schema = z.object({ n: z.bigint() });
  expect(await read('[{"n":9007199254740993},{"n":"x"},{"n":9007199254740995}]', { schema })).toMatchObject({
    rows: [{ n: 9007199254740993n }, { n: 9007199254740995n }],
    unreadable: [{ text: '{"n":"x"}', cause: expect.stringMatching(/schema: n: /) }],
    notices: [expect.stringMatching(/bigints/)],
  });
});

test('other encodings are decoded by element', async () => {
  // The second bytes of these three are those of a backslash, a closing bracket and a closing brace.
  const bytes = Buffer.concat([Buffer.from('["'), Buffer.from('835d837d835c', 'hex'), Buffer.from('",2]')]);
  expect((await read(bytes, { encoding: 'shift_jis' })).rows).toEqual(['ゾマソ', 2]);
  expect(await read(Buffer.from('["é"]', 'latin1'))).toMatchObject({
    rows: ['é'],
    notices: [expect.stringMatching(/1252/)],
  });
});

describe.each([0, 2])('saved again, with an indent of %i', (indent) => {
  async function readThenSave(before: unknown[], after: string) {
    const path = jsonFile(JSON.stringify(before, null, indent));
    const { run } = reader(() => readJsonl(path));
    await run();
    writeFileSync(`${path}.tmp`, after);
    renameSync(`${path}.tmp`, path);
    return run();
  }

  test.each([0, 3, 100])('%i elements and more give the new ones', async (count) => {
    const all = orders(count + 2);
    expect((await readThenSave(orders(count), JSON.stringify(all, null, indent))).rows).toEqual(
      all.slice(count),
    );
  });

  test.each([3, 100])('%i elements in another form or order stop the run', async (count) => {
    const all = orders(count + 1);
    const forms = [
      JSON.stringify(all, null, 4),
      JSON.stringify([all.at(-1), ...orders(count)], null, indent),
      all.map((order) => `${JSON.stringify(order)}\n`).join(''),
    ];
    for (const form of forms)
      await expect(readThenSave(orders(count), form)).rejects.toMatchObject({ code: 'INPUT_EDITED' });
  });

  test('a last number that has grown is not read as another', () =>
    expect(readThenSave([1, 2], JSON.stringify([1, 23], null, indent))).rejects.toThrow(/comma is missing/));
});

test('an array that has been read has nothing pending', async () => {
  for (const encode of [String, gzipSync]) {
    const path = jsonFile(encode(JSON.stringify(orders(3), null, 2)));
    const { run, positions } = reader(() => readJsonl(path));
    await run({ limit: 1 });
    const context = { pipeline: 'test', name: 'input', follow: false, notice() {}, positions };
    expect(
      ((await readJsonl(path).partitions(context)) as Partition[]).flatMap(({ hint }) => (hint as any).files),
    ).toEqual([]);
  }
});

test.each([
  ['in.json', '[1,2]\n[3]\n', [[1, 2], [3]], 0],
  ['in.jsonl', '[{"n":1}]\n[{"n":2}]', [[{ n: 1 }], [{ n: 2 }]], 0],
  ['in.jsonl', '[1,2]\n', [[1, 2]], 0],
  ['in.jsonl', '[1,\n[2]\n[3]\n', [[2], [3]], 1],
  [
    'in.jsonl',
    '# pairs\n[1,2]\n[3,4]\n',
    [
      [1, 2],
      [3, 4],
    ],
    1,
  ],
  ['in.jsonl', '{"n":1,\n{"n":2}\n', [{ n: 2 }], 1],
  ['in.jsonl', '[INFO] started\n{"n":1}\n', [{ n: 1 }], 1],
  ['in.txt', '[{"n":1},{"n":2}]\n', [{ n: 1 }, { n: 2 }], 0],
  ['in.txt', '[1,\n2]\n', [1, 2], 0],
])('lines are told from one array: %s with %j', async (name, content, rows, letters) => {
  const seen = await readAll(readJsonl(fileWith(content, name)));
  expect([seen.rows, seen.unreadable.length]).toEqual([rows, letters]);
});

test('a followed file whose first line is an array of objects waits for its second', async () => {
  const path = fileWith('[{"n":1}]\n', 'in.jsonl');
  const { run, rows } = reader(() => readJsonl(path));
  expect(await run({ follow: true })).toMatchObject({ rows: [], notices: [expect.stringMatching(/waits/)] });
  appendFileSync(path, '[{"n":2}]\n');
  expect(await rows({ follow: true })).toEqual([[{ n: 1 }], [{ n: 2 }]]);
});

test('one line may be longer than the limit, but not one element', async () => {
  const element = JSON.stringify('x'.repeat(2 ** 20));
  expect((await read(`[${Array(18).fill(element)}]`)).rows.map(({ length }) => length)).toEqual(
    Array(18).fill(2 ** 20),
  );
  await expect(read(`[1,"${'x'.repeat(17 * 2 ** 20)}",2]`)).rejects.toThrow(/element 2 .* 16 MiB/);
});

import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { readCsv, readJsonl, readLines } from '../../../src/connectors/files/index.ts';
import type { Source } from '../../../src/contracts/source.ts';
import { isLeisterError } from '../../../src/base/errors.ts';
import { hasShared, jsonlFile, shared, tempDir } from '../../support/files.ts';
import { fileWith, readAll, reader } from './harness.ts';

const utf16 = (text: string) => Buffer.from(text, 'utf16le');
const ENCODINGS: Record<string, (text: string) => Buffer> = {
  'UTF-8': (text) => Buffer.from(text),
  'UTF-8 with a BOM': (text) => Buffer.from(`\ufeff${text}`),
  'UTF-16LE': (text) => utf16(`\ufeff${text}`),
  'UTF-16BE': (text) => utf16(`\ufeff${text}`).swap16(),
  'Windows-1252': (text) => Buffer.from(text.replaceAll('€', '\x80'), 'latin1'),
  gzip: (text) => gzipSync(text),
  'gzip of UTF-16': (text) => gzipSync(utf16(`\ufeff${text}`)),
};

describe.each(Object.entries(ENCODINGS))('%s', (name, encode) => {
  // In UTF-16, these two hold the bytes of CR and LF.
  const wide = name === 'Windows-1252' ? [] : ['😀', '\u0d0a', '\u0a00'];
  const word = (...extra: string[]) =>
    fc.string({
      unit: fc.constantFrom('a', 'é ', '€', ' ', ',', '"', 'x'.repeat(300), ...wide, ...extra),
      maxLength: 5,
    });
  const quoted = (cell: string) => `"${cell.replaceAll('"', '""')}"`;

  function resumes<T>(
    read: (path: string) => Source<unknown>,
    row: fc.Arbitrary<T>,
    line: (row: T) => string,
    head: string[] = [],
  ) {
    const path = fileWith('');
    return fc.assert(
      fc.asyncProperty(
        fc.array(row, { maxLength: 8 }),
        fc.constantFrom('\n', '\r\n', '\r'),
        fc.boolean(),
        async (rows, end, ended) => {
          const lines = [...head, ...rows.map(line)];
          writeFileSync(
            path,
            encode(lines.join(end) + (lines.length > 0 && (ended || lines.at(-1) === '') ? end : '')),
          );
          const whole = await readAll(read(path));
          expect(whole.rows).toEqual(rows);
          const stepped = await reader(() => read(path)).run({ limit: 1, restart: true });
          expect([stepped.rows, stepped.origins, stepped.unreadable]).toEqual([rows, whole.origins, []]);
        },
      ),
      { seed: 1, numRuns: 25 },
    );
  }

  test('lines, restarted at every row, are those of one read', () =>
    resumes(readLines, word(), (line) => line));

  test('so are JSON Lines', () =>
    resumes(
      readJsonl,
      word('\n').map((k) => ({ k })),
      (row) => JSON.stringify(row),
    ));

  test('so is CSV', () =>
    resumes(
      readCsv,
      word('\n', '\r\n', '\r').map((v) => ({ k: 'a', v })),
      ({ k, v }) => `${k},${quoted(v)}`,
      ['k,v'],
    ));
});

describe('random bytes', () => {
  const noise = fc.array(
    fc.oneof(fc.integer({ min: 0, max: 255 }), fc.constantFrom(...Buffer.from('\n\n\r",{}[]:1a'))),
    { maxLength: 120, size: 'max' },
  );
  const linesOf = (bytes: number[]) =>
    Buffer.from(bytes)
      .toString('latin1')
      .match(/[^\r\n]*(\r\n?|\n)|[^\r\n]+/g) ?? [];
  const lineOf = (origin: string) => Number(origin.split(':').at(-1));

  test('each line is a row that encodes back to its bytes', async () => {
    const path = fileWith('');
    await fc.assert(
      fc.asyncProperty(noise, fc.integer({ min: 1, max: 9 }), async (tail, limit) => {
        const bytes = [...Buffer.from('first line\n'), ...tail];
        writeFileSync(path, Buffer.from(bytes));
        const rows = await reader(() => readLines(path)).rows({ limit });
        const expected = linesOf(bytes).map((line) => line.replace(/[\r\n]/g, ''));
        expect(rows).toHaveLength(expected.length);
        rows.forEach((row, i) => {
          if (Buffer.from(row).toString('latin1') === expected[i]) return;
          const masked = (text: string) => text.replace(/[^\0-\x7f\xa0-\xff]/g, '?');
          expect(masked(row)).toBe(masked(expected[i]!));
        });
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test('each line of JSON Lines or CSV is in one row, in one dead letter, or blank', async () => {
    const path = fileWith('');
    await fc.assert(
      fc.asyncProperty(noise, fc.boolean(), fc.integer({ min: 1, max: 9 }), async (tail, csv, limit) => {
        const bytes = [...Buffer.from(csv ? 'key,value\n' : '{"key":1}\n'), ...tail, 10];
        writeFileSync(path, Buffer.from(bytes));
        const source = csv ? readCsv(path, { header: 1, delimiter: ',' }) : readJsonl(path);
        const { rows, origins, unreadable } = await reader<object>(() => source).run({ limit });
        const covered = csv ? [1] : [];
        const cover = (origin: string, text: string) =>
          text.split(/\r\n?|\n/).forEach((_, i) => covered.push(lineOf(origin) + i));
        rows.forEach((row, i) => cover(origins[i]!, csv ? Object.values(row).join() : ''));
        unreadable.forEach(({ origin, text }) => cover(origin, text));
        expect(new Set(covered).size).toBe(covered.length);
        const rest = linesOf(bytes).filter((_, i) => !covered.includes(i + 1));
        expect(rest.join('')).toMatch(csv ? /^[\s,"]*$/ : /^\s*$/);
      }),
      { seed: 1, numRuns: 400 },
    );
  });

  test('behind any signature, a file is read to its end, waits for more or is refused in words', async () => {
    const path = fileWith('');
    const start = fc.constantFrom(
      [],
      [0xff, 0xfe],
      [0xfe, 0xff],
      [0xef, 0xbb, 0xbf],
      [0x1f, 0x8b, 8],
      [0, 0, 0, 0, 0, 0, 0, 0],
    );
    await fc.assert(
      fc.asyncProperty(
        start,
        noise,
        fc.constantFrom<(path: string) => Source<unknown>>(readLines, readJsonl, readCsv),
        async (head, tail, read) => {
          const bytes = Buffer.from([...head, ...tail]);
          writeFileSync(path, bytes);
          const { run, positions } = reader(() => read(path));
          const result = await run({ limit: 2 }).catch((error: Error) => error);
          if (result instanceof Error) return void expect(isLeisterError(result), result.stack).toBe(true);
          const [position] = positions.values() as Iterable<{ files: { offset: number }[] }>;
          const isBlank = tail.every((byte) => '\r\n\t ,'.includes(String.fromCharCode(byte)));
          expect(
            position?.files[0]!.offset === bytes.length ||
              isBlank ||
              result.notices.some((text) => /waits/.test(text)),
          ).toBe(true);
        },
      ),
      { seed: 1, numRuns: 600 },
    );
  });
});

describe('encodings', () => {
  test('Windows-1252 is announced, and the option overrides it', async () => {
    const path = fileWith(Buffer.from('\x80 \x93\xe9\x94\n', 'latin1'));
    expect(await readAll(readLines(path))).toMatchObject({
      rows: ['€ “é”'],
      notices: [expect.stringMatching(/Windows-1252.*`encoding`/)],
    });
    expect(await readAll(readLines(path, { encoding: 'windows-1251' }))).toMatchObject({
      rows: ['Ђ “й”'],
      notices: [],
    });
  });

  test('in a file declared to be UTF-8, a line that is not is a dead letter', async () => {
    const path = fileWith(Buffer.concat([Buffer.from('é\na'), Buffer.of(0xe9), Buffer.from('\nb\n')]));
    expect(await readAll(readLines(path, { encoding: 'utf-8' }))).toMatchObject({
      rows: ['é', 'b'],
      unreadable: [{ origin: `${path}:2`, text: 'a\ufffd' }],
    });
  });

  test('UTF-16 is recognised without a BOM', async () => {
    for (const bytes of [utf16('año\nb\n'), utf16('año\nb\n').swap16()]) {
      expect((await readAll(readLines(fileWith(bytes)))).rows).toEqual(['año', 'b']);
    }
  });

  test('a workbook is refused as one', async () => {
    await expect(readAll(readCsv(fileWith('PK\x03\x04rest\n')))).rejects.toThrow(/Excel workbook/);
  });
});

describe('gzip', () => {
  const lines = Array.from({ length: 60_000 }, (_, i) => `line ${(i * 7919) % 100_003}`);
  const packed = gzipSync(`${lines.join('\n')}\n`);

  test('a large file is read whole, and a member appended later adds its lines', async () => {
    const path = fileWith(packed);
    const { rows } = reader(() => readLines(path));
    expect((await rows()).join()).toBe(lines.join());
    expect(await rows()).toEqual([]);
    appendFileSync(path, gzipSync('more\n'));
    expect(await rows()).toEqual(['more']);
  });

  test('a file that is cut short stops a plain run, and is waited for when following', async () => {
    const path = fileWith(packed.subarray(0, 50_000));
    await expect(readAll(readLines(path))).rejects.toThrow(/middle of its gzip data/);
    const { rows } = reader(() => readLines(path));
    const first = await rows({ follow: true });
    appendFileSync(path, packed.subarray(50_000));
    expect([...first, ...(await rows({ follow: true }))].join()).toBe(lines.join());
  });

  test('a wrong checksum is named, and padding after the data is not', async () => {
    const broken = gzipSync('a\n');
    broken[broken.length - 6]! ^= 1;
    await expect(readAll(readLines(fileWith(broken)))).rejects.toThrow(/gzip data is damaged/);
    expect(
      (await readAll(readLines(fileWith(Buffer.concat([gzipSync('a\nb'), Buffer.alloc(40_000)]))))).rows,
    ).toEqual(['a', 'b']);
  });
});

describe('JSON Lines', () => {
  test('blank lines are skipped, and a bad line is a dead letter with its place and text', async () => {
    const path = fileWith('{"n":1}\n\n{bad\n \nnull\n');
    expect(await readAll(readJsonl(path))).toMatchObject({
      rows: [{ n: 1 }, null],
      origins: [`${path}:1`, `${path}:5`],
      unreadable: [{ origin: `${path}:3`, text: '{bad', cause: expect.stringMatching(/not valid JSON/) }],
    });
  });

  test('broken lines never join into a row', async () => {
    const lines = ['{"a":[{}', '{}]}', '{},{}', '"x', 'y"', '1,2,3'];
    for (const count of [3, 6]) {
      const { rows, unreadable } = await readAll(
        readJsonl(fileWith(`${lines.slice(0, count).join('\n')}\n`)),
      );
      expect([rows, unreadable.map(({ text }) => text)]).toEqual([[], lines.slice(0, count)]);
    }
  });

  test('integers beyond 2^53 stay distinct', async () => {
    const text =
      '{"id":9007199254740993}\n{"id":9007199254740992}\n[-9007199254740993,"\\"9007199254740993",1e21,9007199254740991]\n1e999\n';
    expect(await readAll(readJsonl(fileWith(text)))).toMatchObject({
      rows: [
        { id: 9007199254740993n },
        { id: 9007199254740992n },
        [-9007199254740993n, '"9007199254740993', 1e21, 9007199254740991],
      ],
      unreadable: [{ text: '1e999' }],
      notices: [expect.stringMatching(/bigints/)],
    });
  });

  test.each([
    z.object({ n: z.coerce.number() }),
    z.object({ n: z.coerce.number().refine(async () => true) }),
  ])('a schema makes the row or names the field', async (schema) => {
    const { rows, unreadable } = await readAll(readJsonl(fileWith('{"n":"x"}\n{"n":"2"}\n'), { schema }));
    expect(rows.map(({ n }) => n)).toEqual([2]);
    expect(unreadable).toMatchObject([{ text: '{"n":"x"}', cause: expect.stringMatching(/schema: n: /) }]);
  });

  test('indented JSON is refused, but not a line of arrays', async () => {
    await expect(readAll(readJsonl(fileWith('{\n  "n": 1\n}\n')))).rejects.toThrow(/many lines/);
    expect((await readAll(readJsonl(fileWith('[{"n":1}]\n[2]\n')))).rows).toEqual([[{ n: 1 }], [2]]);
  });
});

describe('limits', () => {
  const MIB = 2 ** 20;

  test('a line over the limit is one dead letter, and reading goes on', async () => {
    const path = fileWith(`a\n${'x'.repeat(17 * MIB)}\n${'y'.repeat(MIB)}\nb\n`);
    const { rows, origins, unreadable } = await readAll(readLines(path));
    expect(rows.map((row) => row.length)).toEqual([1, MIB, 1]);
    expect(origins.at(-1)).toBe(`${path}:4`);
    expect(unreadable).toMatchObject([{ origin: `${path}:2`, cause: expect.stringMatching(/16 MiB/) }]);
    expect(unreadable[0]!.text.length).toBeLessThan(5000);
  });

  test('a stray quote before more than the limit costs one line', async () => {
    const { rows, unreadable } = await readAll(
      readCsv(fileWith(`k,v\na,"x\n${`b,${'y'.repeat(9997)}\n`.repeat(1800)}`)),
    );
    expect([rows.length, unreadable.map(({ text }) => text)]).toEqual([1800, ['a,"x']]);
  });

  test('JSON nested too deeply is a dead letter', async () => {
    const nested = (depth: number) => `${'['.repeat(depth)}${']'.repeat(depth)}\n`;
    const { rows, unreadable } = await readAll(
      readJsonl(fileWith(nested(100) + nested(101) + nested(100_000))),
    );
    expect(rows).toHaveLength(1);
    expect(unreadable.map(({ cause }) => /100 levels/.test(cause))).toEqual([true, true]);
  });

  test.skipIf(process.platform !== 'linux')('ten thousand files hold no descriptors', async () => {
    const dir = tempDir();
    for (let i = 0; i < 10_000; i++) writeFileSync(join(dir, `${i}.txt`), `${i}\n`);
    const source = readLines(join(dir, '*.txt'));
    const open = () => readdirSync('/proc/self/fd').length;
    const before = open();
    let atEnd = NaN;
    const { rows } = await readAll({ ...source, close: () => void (atEnd = open()) });
    expect(rows.join()).toBe(Array.from({ length: 10_000 }, (_, i) => i).join());
    expect(atEnd - before).toBeLessThan(10);
  });
});

test.skipIf(!hasShared)('the public text files are read as a plain split reads them', async () => {
  for (const [name, count] of [
    ['moby-dick.txt', 22_333],
    ['mongod.log', 653],
  ] as const) {
    const { rows } = await readAll(readLines(shared('data', name)));
    expect(rows).toHaveLength(count);
    expect(`${rows.join('\n')}\n`).toBe(
      new TextDecoder().decode(readFileSync(shared('data', name))).replaceAll('\r\n', '\n'),
    );
  }
  const trace = shared('data/vehicle-trace.jsonl');
  expect((await readAll(readJsonl(trace))).rows).toEqual(jsonlFile(trace));
});

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { readCsv, readJsonl } from '../../../src/connectors/files/index.ts';
import { Records } from '../../../src/connectors/files/csv/records.ts';
import { jsonl, root } from '../../support/files.ts';
import { fileWith, readAll, reader } from './harness.ts';

const fuzz = '../../soak/json.mjs';
const { assertSame, families, linesOf, searchJson } = await import(fuzz);

afterEach(() => void vi.restoreAllMocks());

const times = <T>(count: number, make: (i: number) => T) => Array.from({ length: count }, (_, i) => make(i));

/** Also gives the share of the file that went to `JSON.parse`, and how many functions were compiled. */
async function watch(text: string, options = {}, limit = 4096) {
  const path = fileWith(text);
  const parse = vi.spyOn(JSON, 'parse');
  const compile = vi.spyOn(globalThis, 'Function');
  const seen = await reader(() => readJsonl(path, options)).run({ limit });
  const parsed = parse.mock.calls.reduce((sum, [piece]) => sum + piece.length, 0);
  const code = compile.mock.calls.map((call) => call.join());
  vi.restoreAllMocks();
  return { ...seen, path, share: parsed / text.length, code };
}

/** Runs `body` in a new process, where `each(source, use)` reads a file. */
function inProcess(flag: string, body: string) {
  const files = pathToFileURL(join(root, 'dist/connectors/files/index.js'));
  const script = `
    import { readCsv, readJsonl } from '${files}';
    async function each(source, use) {
      const context = { follow: false, notice() {}, positions: new Map() };
      const [{ id, hint }] = await source.partitions(context);
      for (let read = {}; (read = await source.read(id, read.position, 4096, { ...context, hint })).position; )
        read.rows.forEach(use);
    }
    ${body}`;
  return JSON.parse(
    execFileSync(process.execPath, [flag, '--input-type=module', '-e', script], { encoding: 'utf8' }),
  );
}

describe('JSON Lines', () => {
  test('the compiled parser takes no line but as JSON.parse does', () => {
    const { taken, changedAndTaken, left } = searchJson({ seed: 1, runs: 40 });
    expect(Math.min(taken, changedAndTaken, left)).toBeGreaterThan(500);
  });

  test('rows, dead letters and line numbers are those of JSON.parse on each line', async () => {
    let compiled = 0;
    const property = fc.asyncProperty(families, fc.constantFrom(7, 100), async (family: any, limit) => {
      const { sound, changed } = linesOf(family);
      const isSmall = (line: string) => !/(?<![.\d])\d{16}|\d[eE]\+?\d/.test(line);
      const mixed = times(400, (i) =>
        i % 9 === 8 ? changed[(i * 7) % changed.length] : sound[i % sound.length],
      );
      const text = ['{}', ...mixed.filter(isSmall), ''].join(family.end);
      const { rows, origins, unreadable, path, share } = await watch(text, {}, limit);
      const expected = { rows: [] as unknown[], origins: [] as string[], unreadable: [] as unknown[] };
      for (const [i, line] of text.split(/\r\n?|\n/).entries()) {
        const origin = `${path}:${i + 1}`;
        try {
          expected.rows.push(JSON.parse(line));
          expected.origins.push(origin);
        } catch (error: any) {
          const cause = `It is not valid JSON: ${error.message}`;
          if (line.trim()) expected.unreadable.push({ origin, cause, text: line });
        }
      }
      assertSame({ rows, origins, unreadable }, expected, text.slice(0, 200));
      if (share < 0.6) compiled++;
    });
    await fc.assert(property, { seed: 1, numRuns: 12 });
    expect(compiled).toBeGreaterThan(3);
  });

  test.each([
    ['numbers', (i) => JSON.stringify({ a: -i, b: i / 7, c: i * 1e-9, d: i % 2 ? null : i % 3 === 0 })],
    ['optional fields', (i) => JSON.stringify({ a: i % 2 || undefined, b: i, c: i % 3 || undefined })],
    ['nesting', (i) => JSON.stringify({ a: { b: [{ c: i }] }, tags: times(i % 4, String) })],
    ['other scripts', (i) => JSON.stringify({ имя: `名${i}😀` })],
    ['spaces and CRLF', (i) => `{"a": ${i}, "b": "x"}\r`],
  ])('rows with %s go to the compiled parser', async (_, line) => {
    const lines = times(2000, line);
    const { rows, share } = await watch(`${lines.join('\n')}\n`, {}, 100);
    assertSame(rows, JSON.parse(`[${lines}]`));
    expect(share).toBeLessThan(0.1);
  });

  test('among compiled rows, what needs a closer look still gets it', async () => {
    const odd = ['{"n":9007199254740993}', '{"n":1e999}', '\ufeff{"n":"é"}\r{"n":-0}', '{"n":true}', '{"n":'];
    const schema = z.object({ n: z.union([z.number(), z.bigint(), z.string()]) });
    const { rows, unreadable, notices, path, share } = await watch(
      jsonl(times(1000, (n) => ({ n }))) + odd.join('\n'),
      { schema },
      50,
    );
    expect(rows.slice(999)).toEqual([{ n: 999 }, { n: 9007199254740993n }, { n: 'é' }, { n: -0 }]);
    expect(unreadable).toMatchObject([
      { origin: `${path}:1002`, text: '{"n":1e999}' },
      { origin: `${path}:1005`, text: '{"n":true}' },
    ]);
    expect(notices).toEqual([expect.stringMatching(/bigints/), expect.stringMatching(/:1006 is incomplete/)]);
    expect(share).toBeLessThan(0.2);
  });

  test('the limit on nesting holds for a shape that repeats', async () => {
    const nested = (depth: number) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}\n`;
    const text = (nested(16) + nested(100) + nested(101)).repeat(20);
    const { rows, unreadable } = await watch(text, {}, 15);
    expect([rows.length, unreadable.length]).toEqual([40, 20]);
  });

  test('no text of the input is in the code', async () => {
    const row = { 'zq":globalThis.zq=1,"': 'zq', ['__proto__']: { zq: '*/zq/*' } };
    const { rows, code, share } = await watch(jsonl(times(500, () => row)), {}, 20);
    assertSame(rows.at(-1), row);
    expect(share).toBeLessThan(0.1);
    expect(code).toEqual([expect.not.stringMatching(/zq|proto/)]);
  });

  test('shapes that do not last are compiled only a few times', async () => {
    const rows = times(3000, (i) => ({ [`k${i >> 5}`]: i }));
    const seen = await watch(jsonl(rows), {}, 20);
    assertSame(seen.rows, rows);
    expect(seen.code.length).toBeGreaterThan(0);
    expect(seen.code.length).toBeLessThan(20);
  });

  test('a file in another encoding is not read as UTF-8', async () => {
    const path = fileWith(jsonl(times(3000, (i) => ({ a: i < 2999 ? 'e' : 'é' }))));
    expect((await readAll(readJsonl(path, { encoding: 'windows-1252' }))).rows.at(-1)).toEqual({ a: 'Ã©' });
  });
});

describe('CSV', () => {
  const CELLS = {
    string: ['a', 'two words', 'sum', 'x'.repeat(30), 'é中😀', '"a,b;c"', '"say ""hi"""', ' a ', '5'],
    number: [
      '0',
      '-0',
      '007',
      '-12',
      '1704067204397',
      '999999999999999',
      '1.5',
      '-0.25',
      '"3"',
      '"-1.5"',
      '-999',
    ],
    time: ['2024-03-01', '2024-03-01T12:00:00.5Z', '1704067204397', '23/03/2019'],
    boolean: ['true', 'N'],
    decimal: ['1.50', '-3'],
  };
  const ODD = [
    ...['"1', '"1"2', '"1""', '"1,5"', '1"', '"Total"', '" "'],
    ...[
      '',
      ' ',
      '""',
      '\u00a0',
      'NA',
      'Total',
      ' subtotal:',
      'c0',
      '"c0"',
      '\x1a',
      '\0',
      '\t',
      '\ufeffa',
      '\ufeff',
    ],
    ...[
      '"',
      'a"b',
      '"a"b',
      ' "a"',
      '"a" ',
      '"a\nb"',
      '"é\r\n\ufeffb"',
      ',',
      ';',
      '\n',
      '\r',
      '-',
      '1.',
      '.5',
    ],
    ...[
      '1,5',
      '1.234',
      '1e3',
      '+1',
      '1 ',
      '12:',
      '9007199254740993',
      '0.1234567890123456',
      '45000',
      '01/02/2024',
    ],
  ];
  const tables = fc.record({
    types: fc.array(fc.constantFrom(...Object.keys(CELLS), 'string', 'number'), {
      minLength: 1,
      maxLength: 4,
    }),
    uses: fc.option(fc.array(fc.constantFrom('', '', '?', 'unwanted'), { minLength: 4, maxLength: 4 })),
    picks: fc.array(fc.noBias(fc.nat(9999)), { minLength: 160, maxLength: 160 }),
    delimiter: fc.constantFrom(',', ',', ';', '\t', '|'),
    end: fc.constantFrom('\n', '\r\n'),
    trailing: fc.constantFrom('none', 'none', 'rows', 'all'),
    decimal: fc.constantFrom(undefined, '.', '.', ','),
    missing: fc.constantFrom(undefined, undefined, ['-999']),
    limit: fc.constantFrom(5, 4096),
    quote: fc.constantFrom(undefined, undefined, false),
  });

  test('compiled records give the rows, dead letters, notices and positions that all others do', async () => {
    const split = { compiled: 0, forbidden: 0 };
    const property = fc.asyncProperty(tables, async (table) => {
      const { types, uses, picks, delimiter, end, trailing, decimal, missing, limit, quote } = table;
      const cell = (type: string, pick: number) => {
        const from = pick % 16 === 0 ? ODD : CELLS[type];
        return from[(pick >> 4) % from.length];
      };
      const records = times(40, (i) => types.map((type, j) => cell(type, picks[i * 4 + j]!)));
      const lines = [types.map((_, j) => `c${j}`), ...records].map(
        (cells, i) =>
          cells.join(delimiter) + (trailing === 'all' || (trailing === 'rows' && i > 0) ? delimiter : ''),
      );
      const path = fileWith(lines.join(end) + (picks[0]! % 4 ? end : ''));
      const wanted = types.flatMap((type, j) =>
        !uses || uses[j] === 'unwanted' ? [] : [[`c${j}`, type + uses[j]]],
      );
      const columns = wanted.length > 0 ? Object.fromEntries(wanted.reverse()) : undefined;
      const outcome = async (way: keyof typeof split) => {
        const next = vi.spyOn(Records.prototype, 'skipTo');
        if (way === 'forbidden') {
          vi.spyOn(globalThis, 'Function').mockImplementation(function () {
            throw new EvalError();
          });
        }
        const { run, positions } = reader(() =>
          readCsv(path, { columns, delimiter, decimal, missing, quote, header: 1 }),
        );
        const seen = await run({ limit }).catch(({ message }) => message);
        split[way] += next.mock.calls.length;
        vi.restoreAllMocks();
        return { seen, positions: [...positions.values()] };
      };
      assertSame(await outcome('compiled'), await outcome('forbidden'));
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
    expect(split.compiled).toBeLessThan(split.forbidden * 0.6);
  });

  test('without quoting, records that hold quotes are compiled too', async () => {
    const rows = times(300, (i) => ({ title: `"${i}`, size: `${i}"`, both: `"é${i}"` }));
    const path = fileWith(
      `title\tsize\tboth\n${rows.map((row) => `${Object.values(row).join('\t')}\n`).join('')}`,
    );
    const split = vi.spyOn(Records.prototype, 'skipTo');
    expect((await readAll(readCsv(path, { quote: false }))).rows).toEqual(rows);
    expect(split).not.toHaveBeenCalled();
  });

  test('a header is data', async () => {
    const { rows } = await readAll(
      readCsv(fileWith('__proto__,"x"":fail(),""y",2,1\na,b,c,d\n'), { header: 1 }),
    );
    assertSame(rows, [JSON.parse('{"__proto__":"a","x\\":fail(),\\"y":"b","2":"c","1":"d"}')]);
  });
});

const quoted = (cell: string) => (cell.includes('"') ? `"${cell.replaceAll('"', '""')}"` : cell);
const csv = (rows: object[]) =>
  [Object.keys(rows[0]!), ...rows.map(Object.values)].map((cells) => `${cells.map(quoted)}\n`).join('');

const formats = [
  ['JSON Lines', 'readJsonl', jsonl],
  ['CSV', 'readCsv', csv],
] as const;

describe.each(formats)('%s', (_, read, write) => {
  test('is read where code generation is forbidden', () => {
    const rows = times(3000, (i) => ({ a: `a${i}`, b: 'b' }));
    const body = `
      const rows = [];
      await each(${read}(${JSON.stringify(fileWith(write(rows)))}), (row) => rows.push(row));
      console.log(JSON.stringify(rows));`;
    expect(inProcess('--disallow-code-generation-from-strings', body)).toEqual(rows);
  });

  test('a field that is kept does not keep the block that it was read from', () => {
    const ids = ['x'.repeat(13), 'x'.repeat(24), 'x'.repeat(36), 'é'.repeat(20), `"${'x'.repeat(20)}`];
    const rows = times(8000, (i) => ({ id: ids[i % 5], rest: 'y'.repeat(1000) }));
    const body = `
      const source = ${read}(${JSON.stringify(fileWith(write(rows)))});
      const used = () => (gc(), process.memoryUsage().heapUsed);
      const before = used();
      const kept = [];
      await each(source, (row) => kept.push(row.id));
      console.log(JSON.stringify({ grown: used() - before, kept }));`;
    const { grown, kept } = inProcess('--expose-gc', body);
    expect(kept).toEqual(rows.map(({ id }) => id));
    // The file has 8 MB.
    expect(grown).toBeLessThan(2e6);
  });
});

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { readJsonl } from '../../../src/connectors/files/index.ts';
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
    const lines = times(3000, line);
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
    const rows = times(20_000, (i) => ({ [`k${i >> 3}`]: i }));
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

const formats = [['JSON Lines', 'readJsonl', jsonl]] as const;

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

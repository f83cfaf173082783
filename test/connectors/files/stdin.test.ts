import { PassThrough } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { afterEach, expect, test, vi } from 'vitest';
import { readCsv, readJsonl, readLines } from '../../../src/connectors/files/index.ts';
import type { Partition, Source } from '../../../src/contracts/source.ts';
import { fileWith, readAll } from './harness.ts';

afterEach(() => void vi.restoreAllMocks());

/** Plays the engine's part for one run, with a pipe of its own. */
async function piped<T>(
  make: (path: string) => Source<T>,
  { follow = false, positions = new Map<string, unknown>() } = {},
) {
  const pipe = new PassThrough();
  vi.spyOn(process, 'stdin', 'get').mockReturnValue(pipe as never);
  const source = make('-');
  const notices: string[] = [];
  const context = {
    pipeline: 'test',
    name: 'input',
    follow,
    hint: undefined,
    notice: (text: string) => void notices.push(text),
  };
  source.open!();
  const [{ id }] = (await source.partitions({ ...context, positions })) as [Partition];

  /** Reads from the committed position until there is nothing more. */
  async function batch() {
    const seen = { rows: [] as T[], letters: [] as string[], position: positions.get(id) };
    for (;;) {
      const { rows, position, unreadable = [] } = await source.read(id, seen.position, 4096, context);
      if (position === undefined) return seen;
      seen.rows = seen.rows.concat(rows);
      seen.letters.push(...unreadable.map(({ text }) => text));
      seen.position = position;
    }
  }
  async function commit() {
    const seen = await batch();
    positions.set(id, seen.position);
    await source.committed!(id, seen.position, context);
    return seen;
  }
  async function toEnd() {
    const all = { rows: [] as T[], letters: [] as string[] };
    do {
      const { rows, letters } = await commit();
      all.rows = all.rows.concat(rows);
      all.letters.push(...letters);
    } while (await source.awaitMore!(new AbortController().signal));
    return all;
  }
  await commit();
  return { pipe, source, positions, notices, batch, commit, toEnd };
}

test.each<[string, (path: string) => Source<unknown>, string | Buffer]>([
  ['lines', readLines, 'é\r\n\nlast'],
  ['UTF-16', readLines, Buffer.from('\ufeffé\nb\n', 'utf16le')],
  ['gzip', readJsonl, gzipSync('[1]\n{bad\n[2]\n')],
  ['an array', readJsonl, '[{"a":1},\n22]'],
  ['CSV', (path) => readCsv(path, { columns: { v: 'number' } }), 'T\nk;v\na;1.234\n"\nb";1,5'],
])('%s in pieces gives what a file gives', async (_, make, content) => {
  const { rows, unreadable } = await readAll(make(fileWith(content)));
  expect(rows.length).toBeGreaterThan(1);
  const { pipe, commit, toEnd } = await piped(make);
  const bytes = Buffer.from(content);
  const parts = [];
  for (let at = 0; at < bytes.length; at += at === 0 ? 1 : 6) {
    pipe.write(bytes.subarray(at, at === 0 ? 1 : at + 6));
    parts.push(await commit());
  }
  pipe.end();
  parts.push(await toEnd());
  expect(parts.flatMap((part) => part.rows)).toEqual(rows);
  expect(parts.flatMap((part) => part.letters)).toEqual(unreadable.map(({ text }) => text));
});

test.each([
  ['[]\n', []],
  ['[1,2]\n', [1, 2]],
  ['', []],
])('%j is all of the input', async (text, rows) => {
  const { pipe, toEnd } = await piped(readJsonl);
  pipe.end(text);
  expect(await toEnd()).toEqual({ rows, letters: [] });
});

test('what is not committed is read again, and only so much of it is taken from the writer', async () => {
  const { pipe, batch, commit, toEnd } = await piped((path) => readLines(path));
  const count = 400;
  let written = 0;
  void (async () => {
    for (; written < count; written++) {
      if (!pipe.write(`${`${written}`.padEnd(100_000)}\n`))
        await new Promise((done) => pipe.once('drain', done));
    }
    pipe.end();
  })();
  let first = await batch();
  while (first.rows.length < 330) first = await batch();
  await turn();
  expect(written).toBeLessThan(370);
  const numbers = [...(await commit()).rows, ...(await toEnd()).rows].map(Number);
  expect(numbers).toEqual([...Array(count).keys()]);
});

test('a dead letter is read again under the header of its own run', async () => {
  const first = await piped((path) => readCsv(path, { columns: { v: 'number' } }));
  first.pipe.end('k;v\na;1\nb;\n');
  const { letters } = await first.toEnd();
  const second = await piped((path) => readCsv(path, { columns: { v: 'number?' } }), first);
  second.pipe.end('v,x,y\n1,2,3\n');
  await second.toEnd();
  expect(await second.source.reread!(letters[0]!, [...second.positions.values()][0])).toEqual([{ v: null }]);
});

test('a bad first line is not given by itself, before the rows that follow a pause', async () => {
  const { pipe, commit, toEnd } = await piped(readJsonl);
  pipe.write('connecting\n');
  expect((await commit()).letters).toEqual([]);
  pipe.end('{"n":1}\n');
  expect(await toEnd()).toEqual({ rows: [{ n: 1 }], letters: ['connecting'] });
});

test('gzip that is cut short is named', async () => {
  const { pipe, toEnd } = await piped(readLines);
  pipe.end(gzipSync('a\nb\n').subarray(0, -4));
  await expect(toEnd()).rejects.toThrow(/standard input: its gzip data is damaged or cut short/);
});

test('a second source is refused', async () => {
  await piped(readLines);
  const context = { pipeline: 'test', name: 'other', follow: false, notice() {}, positions: new Map() };
  expect(() => readLines('-').partitions(context)).toThrow(/"other" cannot read standard input/);
});

import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { count, pipeline, readCsv, readJsonl, readLines, start } from 'leister';
import { expect, test } from 'vitest';
import { selectedLetters, shownLetter, sieveFor } from '../../src/inspect/letters.ts';
import { openReader } from '../../src/stores/open-store.ts';
import { tempDir } from '../support/files.ts';

async function lettersAfter(state: string, build: Parameters<typeof pipeline>[1], options = {}) {
  const job = await start(pipeline('p', build), { state, onError: 'dead-letter', onNotice() {}, ...options });
  await job.done;
  return lettersIn(state);
}

async function lettersIn(state: string) {
  const reader = await openReader(state);
  const letters = [];
  for await (const { selected } of selectedLetters(reader, await sieveFor(reader, {}), 0, 1e9))
    letters.push(...selected.map(shownLetter));
  await reader.close();
  return letters;
}

function fileOf(name: string, content: string | Buffer) {
  const path = join(tempDir(), name);
  writeFileSync(path, content);
  return path;
}

const fail = () => {
  throw new Error('no');
};

test('a late row keeps its text, in every format, past rows that are skipped and over several blocks', async () => {
  const numbers = Array.from({ length: 900 }, (_, i) => i);
  const isLate = (i: number) => i % 61 > 58;
  const time = (i: number) => (isLate(i) ? 1 : 1000 + i);
  const json = numbers.map((i) => `{ "t": ${time(i)}.0, "name": "é\\u0041 ${i}" }`);
  const csv = numbers.map((i) => `${time(i)};${i % 2 ? `"two\r\nlines ""${i}"""` : `plain é ${i}`}`);
  const spoilt = (texts: string[], junk: string) =>
    texts.flatMap((text, i) => (i % 50 === 7 ? [junk, text] : text));
  const schema: any = {
    '~standard': {
      version: 1,
      vendor: 'test',
      validate: (value) => (value.t ? { value } : { issues: [{ message: 'no t' }] }),
    },
  };
  const table = `t;name\r\n${spoilt(csv, 'a;b;c\r\n').join('\r\n')}\r\n`;
  const inputs = {
    jsonl: [json, readJsonl(fileOf('a.jsonl', `${spoilt(json, '\n{bad').join('\n')}\n`))],
    gzip: [
      json,
      readJsonl(fileOf('a.jsonl.gz', gzipSync(`${spoilt(json, '{}').join('\r\n')}\r\n`)), { schema }),
    ],
    array: [json, readJsonl(fileOf('a.json', `[${spoilt(json, '{}').join(', ')}]`), { schema })],
    lines: [json, readLines(fileOf('a.txt', json.join('\n')))],
    csv: [csv, readCsv(fileOf('a.csv', table), { columns: { t: 'number' } })],
    utf16: [
      csv,
      readCsv(fileOf('b.csv', Buffer.from(`\ufeff${table}`, 'utf16le')), { columns: { t: 'number' } }),
    ],
  } as const;
  const letters = await lettersAfter(join(tempDir(), 's.db'), (p) => {
    for (const [name, [, source]] of Object.entries(inputs)) {
      const rows = p.source(name, source as any);
      const times =
        name === 'lines'
          ? rows.mapAsync(async (line: any) => JSON.parse(line).t, { concurrency: 4 })
          : rows.map((row: any) => row.t);
      times
        .eventTime((t) => t, { lag: 0 })
        .groupBy(() => 0)
        .persistentAggregate(`of ${name}`, count());
    }
  });
  for (const [name, [texts]] of Object.entries(inputs)) {
    const late = letters.filter(({ source, reason }) => source === name && reason === 'late');
    expect(
      late.map(({ text, row }) => [text, row]),
      name,
    ).toEqual(texts.filter((_, i) => isLate(i)).map((text) => [text, 1]));
  }
});

test('a row without a time keeps its text through a retry that fails again', async () => {
  const [path, state] = [fileOf('a.jsonl', '{"t": 1}\n{"t": "soon"}\n'), join(tempDir(), 's.db')];
  const build = (p) =>
    void p
      .source('in', readJsonl(path))
      .eventTime((row) => row.t, { lag: 0 })
      .groupBy(() => 0)
      .persistentAggregate('n', count());
  const letter = { reason: 'unreadable', row: { t: 'soon' }, text: '{"t": "soon"}' };
  expect(await lettersAfter(state, build)).toMatchObject([{ id: 1, ...letter }]);
  expect(await lettersAfter(state, build, { retryDeadLetters: true })).toMatchObject([{ id: 2, ...letter }]);
});

test("a letter's source is what is stored, whatever its labels look like, and follows a rename", async () => {
  const [path, state] = [fileOf('a.txt', 'x\n'), join(tempDir(), 's.db')];
  const program = (first: string) => (p) => {
    // The step "a > map" of the first source is also the name of the second.
    const [a, b] = [first, 'a > map'].map((name) => p.source(name, readLines(path)));
    a.map(fail).groupBy(String).persistentAggregate('never', count());
    b.groupBy(String)
      .persistentAggregate('own', count())
      .newValues()
      .map(fail)
      .groupBy(String)
      .persistentAggregate('x', count());
    a.merge(b)
      .groupBy(String)
      .persistentAggregate('both', count())
      .newValues()
      .map(fail)
      .groupBy(String)
      .persistentAggregate('y', count());
  };
  const sources = (letters) => Object.fromEntries(letters.map(({ operator, source }) => [operator, source]));
  const expected = { 'a > map': 'a', 'own > map': 'a > map', 'both > map': null };
  expect(sources(await lettersAfter(state, program('a')))).toEqual(expected);
  expect(sources(await lettersAfter(state, program('c'), { rename: { a: 'c' } }))).toEqual({
    ...expected,
    'a > map': 'c',
  });
});

test.each(['1.db', '2.db'])(
  'the letters of the frozen state %s have their source, and no text',
  async (name) => {
    const state = join(tempDir(), name);
    copyFileSync(join(import.meta.dirname, '../stores/formats', name), state);
    const letters = await lettersIn(state);
    expect(letters.map(({ reason, source, text }) => [reason, source, text]).sort()).toEqual([
      ['error', 'words', null],
      ['late', 'sales', null],
      ['unreadable', 'sales', null],
    ]);
  },
);

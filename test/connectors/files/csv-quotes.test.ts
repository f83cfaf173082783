import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readCsv, type ReadCsvOptions } from '../../../src/connectors/files/index.ts';
import { fileWith, readAll, reader } from './harness.ts';

const textOf = (records: string[][], delimiter: string) =>
  records.map((cells) => `${cells.join(delimiter)}\n`).join('');
const read = (records: string[][], delimiter: string, options?: ReadCsvOptions) =>
  readAll(readCsv(fileWith(textOf(records, delimiter), 'in.csv'), options));

const TITLES = ['plain', '"half a title', 'ordinary', 'another', 'a screen of 27"', '"Heat" again', '"last'];
const FILMS = [['id', 'title'], ...TITLES.map((title, i) => [`${i}`, title])];
const films = TITLES.map((title, i) => ({ id: `${i}`, title }));

test.each(['\t', '|'])('between %j, lone quotes are text, wherever a read ends', async (delimiter) => {
  const path = fileWith(textOf(FILMS, delimiter));
  for (const limit of [1, 4096]) {
    expect(await reader(() => readCsv(path)).run({ limit, restart: true })).toMatchObject({
      rows: films,
      origins: TITLES.map((_, i) => `${path}:${i + 2}`),
      notices: [expect.stringMatching(/lone quotes.*quote: false/)],
    });
  }
});

test.each([',', ';'])('between %j they stop the run, and either remedy works', async (delimiter) => {
  const records = FILMS.slice(0, 6);
  await expect(read(records, delimiter)).rejects.toThrow(/in\.csv:3: .*line 6.*quote: false.*quote: true/);
  expect((await read(records, delimiter, { quote: false })).rows).toEqual(films.slice(0, 5));
  expect((await read(records, delimiter, { quote: true })).rows).toEqual([
    films[0],
    { id: '1', title: 'half a title\n2,ordinary\n3,another\n4,a screen of 27'.replaceAll(',', delimiter) },
  ]);
});

test('a header does not swallow rows either', async () => {
  const records = [
    ['id', '"title'],
    ['1', 'a'],
    ['2', '27"'],
    ['3', 'b'],
  ];
  await expect(read(records, '\t')).rejects.toThrow(/in\.csv:1: .*quote: false/);
  expect((await read(records, '\t', { quote: false })).rows).toHaveLength(3);
});

test('in a file that quotes nothing, no line is lost in silence, and with the option each is a row', async () => {
  const cell = fc.constantFrom('a', 'b c', 'é', '"open', 'shut"', 'in"side');
  const path = fileWith('');
  const property = fc.asyncProperty(
    fc.array(fc.tuple(cell, cell), { minLength: 1, maxLength: 8 }),
    fc.constantFrom('\t', '|', ',', ';'),
    fc.boolean(),
    async (pairs, delimiter, isNumbered) => {
      const rows = pairs.map(([a, b], i) => ({ k: isNumbered ? `${i}` : 'row', a, b }));
      writeFileSync(path, textOf([['k', 'a', 'b'], ...rows.map(Object.values)], delimiter));
      expect((await readAll(readCsv(path, { quote: false }))).rows).toEqual(rows);
      const seen = await readAll(readCsv(path, { delimiter })).catch((error: Error) => error);
      if (seen instanceof Error) return void expect(seen.message).toMatch(/quote: false/);
      if (seen.rows.length + seen.unreadable.length === rows.length) return;
      expect([',;'.includes(delimiter), isNumbered]).toEqual([true, false]);
      expect(seen.notices.join()).toMatch(/could be rows/);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test('a TSV as a spreadsheet saves it keeps its cells of several lines', async () => {
  const cell = fc.string({ unit: fc.constantFrom('a', '1', ' ', ',', '"', '\n') });
  const quoted = (text: string) => (/["\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const property = fc.asyncProperty(fc.array(fc.tuple(cell, cell), { minLength: 1 }), async (pairs) => {
    const rows = pairs.map(([a, b], i) => ({ a, n: `${i}`, b }));
    const records = [['a', 'n', 'b'], ...rows.map((row) => Object.values(row).map(quoted))];
    expect(await read(records, '\t')).toMatchObject({ rows, unreadable: [], notices: [] });
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a cell that holds a table of the same width is not split on a guess', async () => {
  const records = [
    ['id', 'note'],
    ['1', '"Items:\napple\t3\npear\t4"'],
  ];
  await expect(read(records, '\t')).rejects.toThrow(/quote: true/);
  expect(
    (
      await read(
        [
          ['id', 'address'],
          ['1', '"Flat 2\n12 High St, Soho\nLondon, UK"'],
        ],
        ',',
      )
    ).rows,
  ).toHaveLength(1);
});

test('the option applies to a file that is part read, and to its dead letters', async () => {
  const path = fileWith('k,v\na,"x\n');
  const { run, positions } = reader(() => readCsv(path));
  const [letter] = (await run()).unreadable;
  expect(letter!.cause).toMatch(/quote: false/);
  const unquoted = readCsv(path, { quote: false });
  expect(await unquoted.reread!(letter!.text, [...positions.values()][0])).toEqual([{ k: 'a', v: '"x' }]);
  writeFileSync(path, 'k,v\na,"x\nb,"y"\n');
  expect(await reader(() => unquoted, positions).rows()).toEqual([{ k: 'b', v: '"y"' }]);
});

test('the option is checked', () =>
  expect(read(FILMS, '\t', { quote: "'" as never })).rejects.toThrow(
    /"quote" of readCsv must be true or false/,
  ));

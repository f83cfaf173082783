import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readCsv, type ReadCsvOptions } from '../../../src/connectors/files/index.ts';
import { fileWith, readAll } from './harness.ts';

const read = (lines: string[], options?: ReadCsvOptions) =>
  readAll(readCsv(fileWith(`${lines.join('\n')}\n`, 'in.csv'), options));

const PEOPLE = ['Ada,Oslo,red', 'Bram,Ghent,blue', 'Cleo,Bern,green', 'Dev,Pune,pink'];
const people = PEOPLE.map((line) => line.split(',')).map(([name, city, team]) => ({ name, city, team }));

test('whatever the widths, a row has the real names, or is a dead letter, or the run stops', async () => {
  const cell = {
    word: (i: number, j: number) => `${'abcdef'[i]}${'uvwxyz'[j]}`,
    same: () => 'member',
    number: (i: number, j: number) => `${i * 7 + j}`,
    money: (i: number) => `$${i}.50`,
    time: (i: number) => `2024-03-0${i + 1}T10:00:00Z`,
  };
  const table = fc.record({
    names: fc.integer({ min: 2, max: 4 }),
    kinds: fc.array(fc.constantFrom(...(Object.keys(cell) as (keyof typeof cell)[])), {
      minLength: 2,
      maxLength: 6,
    }),
    count: fc.integer({ min: 1, max: 6 }),
    trailing: fc.constantFrom('none', 'header', 'rows', 'both'),
    title: fc.constantFrom([], [], ['Members'], ['Members, by team', '']),
    delimiter: fc.constantFrom(',', ';', '\t'),
    isTyped: fc.boolean(),
  });
  let readWhole = 0;
  const property = fc.asyncProperty(
    table,
    async ({ names, kinds, count, trailing, title, delimiter, isTyped }) => {
      const header = ['name', 'city', 'team', 'rank'].slice(0, names);
      const records = Array.from({ length: count }, (_, i) => kinds.map((kind, j) => cell[kind](i, j)));
      const lineOf = (cells: string[], part: string) =>
        cells.join(delimiter) + ([part, 'both'].includes(trailing) ? delimiter : '');
      const lines = [...title, lineOf(header, 'header'), ...records.map((cells) => lineOf(cells, 'rows'))];
      const seen = await read(lines, isTyped ? { columns: { name: 'string' } } : {}).catch(
        (error: Error) => error,
      );
      if (seen instanceof Error) {
        expect(names).not.toBe(kinds.length);
        return void expect(seen.message).toMatch(/header: \d/);
      }
      expect(seen.rows.length + seen.unreadable.length).toBe(count);
      if (names === kinds.length) expect(seen.rows).toHaveLength(count);
      if (seen.rows.length === 0) return;
      expect(seen.rows.map(({ name }) => name)).toEqual(records.map(([name]) => name));
      readWhole++;
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
  expect(readWhole).toBeGreaterThan(40);
});

test('a line that could be a title or the header stops the run, and either remedy works', async () => {
  const lines = ['Report,Staff', 'name,city,team', ...PEOPLE];
  await expect(read(lines)).rejects.toThrow(/header could be line 1.*or line 2.*header: 2.*header: 1/);
  expect((await read(lines, { header: 2 })).rows).toEqual(people);
  expect((await read(lines, { header: 1 })).unreadable).toHaveLength(5);
});

test.each([
  ['another delimiter', 'name;city;team', /header could be line 1/],
  ['a stray quote', '"name,city,team', /header could be line 1/],
])('a header with %s is not passed over', (_, header, message) =>
  expect(read([header, ...PEOPLE])).rejects.toThrow(message),
);

test('one odd first row costs only itself', async () => {
  for (const odd of ['Eve,Rome', 'Eve,Rome,red,guest'])
    expect(await read(['name,city,team', odd, ...PEOPLE])).toMatchObject({
      rows: people,
      unreadable: [{ text: odd }],
    });
});

test.each([
  [['Staff']],
  [['Staff,,']],
  [['Staff, March']],
  [['Report,Staff', '']],
  [['Author:,Ada']],
  [['Report,Staff', 'Exported,2024-03-01']],
])('%j is a title, even above text', async (title) => {
  expect(await read([...title, 'name,city,team', ...PEOPLE])).toMatchObject({
    rows: people,
    notices: [expect.stringMatching(/lines above it as a title/)],
  });
});

test.each([['Report,Fares'], ['Fares, March, by zone']])(
  '%j is a title above names that stand over figures',
  async (title) => {
    expect((await read([title, 'name,fare,zone', 'a,1.5,x', 'b,2,y'])).rows).toEqual([
      { name: 'a', fare: '1.5', zone: 'x' },
      { name: 'b', fare: '2', zone: 'y' },
    ]);
  },
);

test('years are names below a title, and a word among the figures of a wide row makes it no header', async () => {
  expect((await read(['Sales,,', 'name,2023,2024', 'Ada,12,13'])).rows).toEqual([
    { name: 'Ada', 2023: '12', 2024: '13' },
  ]);
  const wide = await read(['name,age', 'Ada,unknown,5', 'Bram,33,7', 'Cleo,41,9']);
  expect([wide.rows, wide.unreadable.length]).toEqual([[], 3]);
});

describe('a file without a header', () => {
  test('is refused if its first line is plainly a row', async () => {
    const lines = ['17,Ada,12.50', '18,Bram,7.25', '19,Cleo,3'];
    await expect(read(lines)).rejects.toThrow(/line 1.*looks like a row.*header: \[/);
    expect((await read(lines, { header: ['id', 'name', 'paid'] })).rows).toHaveLength(3);
    expect((await read(lines, { header: 1 })).rows).toHaveLength(2);
  });

  test('is pointed out if it may be', async () => {
    expect((await read([...PEOPLE, 'Eve,Oslo,grey'])).notices).toEqual([
      expect.stringMatching(/could be a row/),
    ]);
  });

  test.each(['name,2023,2024', '0,1,2', '10,20,30', 'name,2024-01-01,2024-02-01', 'id,5,10'])(
    'is not one that starts with %s',
    async (header) => {
      const first = header.startsWith('name') ? 'Ada' : '7';
      expect((await read([header, `${first},12,13`, `${first}${first},14,15`])).rows).toHaveLength(2);
    },
  );
});

test('a row that holds a wanted name is not the header', async () => {
  const columns = { total: 'string' } as const;
  await expect(read(['item,price', 'tea,3', 'Total,3', 'milk,4'], { columns })).rejects.toThrow(
    /no column "total"/,
  );
  const wide = await read(['name,total', 'a,b,c,d', 'total,e,f,g', 'h,i,j,k'], { columns });
  expect([wide.rows, wide.unreadable.length]).toEqual([[], 3]);
});

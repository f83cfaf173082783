import { appendFileSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type CsvColumn, readCsv, type ReadCsvOptions } from '../../../src/connectors/files/index.ts';
import { hasShared, shared, tempDir } from '../../support/files.ts';
import { fileWith, readAll, reader } from './harness.ts';

const read = (text: string | Buffer, options?: ReadCsvOptions) =>
  readAll(readCsv(fileWith(text, 'in.csv'), options));

/** The value of each cell, or the cause of its dead letter. */
async function cells(column: CsvColumn, texts: string[], options: ReadCsvOptions = {}, delimiter = ',') {
  const text = `k${delimiter}v\n${texts.map((cell, i) => `${i}${delimiter}"${cell}"\n`).join('')}`;
  const { rows, unreadable } = await read(text, { columns: { k: 'string', v: column }, ...options });
  return texts.map((_, i) => {
    const row = rows.find(({ k }) => k === `${i}`);
    return row ? row.v : unreadable.find((letter) => letter.text.startsWith(`${i}${delimiter}`))!.cause;
  });
}

// The row type is checked in types.check.ts.
test('the source names its kind', () => {
  expect(readCsv('').kind).toBe('file-csv');
});

describe('shape', () => {
  const expected = [
    { name: 'é a', fare: '1.5', zone: 'x' },
    { name: 'b', fare: '2', zone: 'y' },
  ];
  test.each(
    Object.entries({
      comma: 'name,fare,zone\né a,1.5,x\nb,2,y\n',
      semicolon: 'name;fare;zone\r\né a;1.5;x\r\nb;2;y',
      tab: 'name\tfare\tzone\ré a\t1.5\tx\rb\t2\ty\r',
      bar: 'name|fare|zone\né a|1.5|x\nb|2|y\n',
      'a sep line': 'sep=^\nname^fare^zone\né a^1.5^x\nb^2^y\n',
      titles: 'Trips, March\n\n# exported today\nname,fare,zone\né a,1.5,x\nb,2,y\n',
      'padded titles': 'fare;;\n;;\nname;fare;zone\né a;1.5;x\nb;2;y\n',
      spaces: 'name, fare, zone\n"é a" , 1.5, "x"\nb, 2, y\n',
      'empty rows': '\nname,fare,zone\n\né a,1.5,x\n,,\n \nb,2,y\n,,\n',
      'empty columns': 'name,fare,zone,,\né a,1.5,x,,\nb,2,y\n',
      'rows that end in a delimiter': 'name,fare,zone\né a,1.5,x,\nb,2,y,\n',
      'joined files': '\ufeffname,fare,zone\né a,1.5,x\n\ufeffname,fare,zone\nb,2,y\n',
    }),
  )('%s', async (_name, text) => {
    expect(await read(text)).toMatchObject({ rows: expected, unreadable: [] });
    const { rows } = await read(text, { columns: { fare: 'number' } });
    expect(rows).toEqual([{ fare: 1.5 }, { fare: 2 }]);
  });

  test('decimal commas do not make the comma the delimiter', async () => {
    expect((await read('a;b\n1,5;2,5\n3,5;4,5\n')).rows[0]).toEqual({ a: '1,5', b: '2,5' });
  });

  test('a header matches in another case or spacing, and an exact name wins', async () => {
    const columns = { pickup_zone: 'string', id: 'number' } as const;
    expect((await read(' Pickup Zone ,ID,id\nx,1,2\n', { columns })).rows).toEqual([
      { pickup_zone: 'x', id: 2 },
    ]);
  });

  test('a missing or doubled column is named, with those that exist', async () => {
    const columns = { k: 'string', fare: 'number' } as const;
    await expect(read('Title\nk;fair\na;1\n', { columns })).rejects.toThrow(
      /no column "fare". Its columns are 'k', 'fair'/,
    );
    await expect(read('x,y\n', { columns })).rejects.toThrow(/no column "k". Its columns are 'x', 'y'/);
    await expect(read('k,fare,fare\na,1,2\n', { columns })).rejects.toThrow(/columns 2 and 3/);
    await expect(read('{"k":"a"}\n{"k":"b"}\n', { columns })).rejects.toThrow(/readJsonl/);
  });

  test('unnamed, repeated and awkward names all keep their cells', async () => {
    const { rows } = await read(',a,a,a_2,__proto__,\n1,2,3,4,5,6\n');
    expect(Object.values(rows[0]!)).toEqual(['1', '2', '3', '4', '5', '6']);
    expect(Object.keys(rows[0]!)).toEqual(['column1', 'a', 'a_3', 'a_2', '__proto__', 'column6']);
  });

  test('the header can be given by line or by names', async () => {
    expect((await read('x,y\nk,v\na,1\n', { header: 2 })).rows).toEqual([{ k: 'a', v: '1' }]);
    expect((await read('a;1\nb;2\n', { header: ['k', 'v'], columns: { v: 'number' } })).rows).toEqual([
      { v: 1 },
      { v: 2 },
    ]);
  });

  test('a row with too few or too many cells is a dead letter with its line and text', async () => {
    const { rows, unreadable } = await read('k,v,note\na,1,\nb,1,5,\nc,2\n"d\nd",3,\ne,4,x,y\n');
    expect(rows.map(({ k }) => k)).toEqual(['a', 'd\nd']);
    expect(unreadable.map(({ origin, text }) => [origin.split(':').at(-1), text])).toEqual([
      ['3', 'b,1,5,'],
      ['4', 'c,2'],
      ['7', 'e,4,x,y'],
    ]);
  });

  test('a BOM before a quoted header, with a restart after each row', async () => {
    const path = fileWith('\ufeff"k",v\r\né,"x\ny"\r\nb,2\n');
    expect(await reader(() => readCsv(path)).run({ limit: 1, restart: true })).toMatchObject({
      rows: [
        { k: 'é', v: 'x\ny' },
        { k: 'b', v: '2' },
      ],
      origins: [`${path}:2`, `${path}:4`],
    });
  });

  test.each(['k,v\na,"x\nb,2\n', 'k,v\na,"x\nb,"2"\n', 'k,v\na,"x\nb,2'])(
    'a stray quote costs one line: %j',
    async (text) => {
      expect(await read(text)).toMatchObject({ rows: [{ k: 'b', v: '2' }], unreadable: [{ text: 'a,"x' }] });
    },
  );

  test('well-formed text is split as csv-parse splits it', async () => {
    const cell = fc.string({ unit: fc.constantFrom('a', 'é', ' ', '"', ',', ';', '\n', '\r\n', '\r', '😀') });
    const table = fc.array(fc.tuple(cell, cell), { maxLength: 20 });
    const path = fileWith('');
    await fc.assert(
      fc.asyncProperty(
        table,
        fc.constantFrom(',', ';', '\t', '|'),
        fc.constantFrom('\n', '\r\n'),
        async (rows, delimiter, end) => {
          const quoted = (text: string) =>
            /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
          const text = [['n', 'a', 'b'], ...rows.map((row, i) => [`${i}`, ...row])]
            .map((row) => row.map(quoted).join(delimiter) + end)
            .join('');
          writeFileSync(path, text);
          expect((await readAll(readCsv(path))).rows).toEqual(parse(text, { columns: true, delimiter }));
        },
      ),
      { seed: 1, numRuns: 300 },
    );
  });
});

describe('a growing file', () => {
  test('written a byte at a time gives the rows of the whole', async () => {
    const path = fileWith('');
    const { rows } = reader(() => readCsv(path, { columns: { k: 'string', v: 'number' } }));
    const seen = [];
    for (const byte of Buffer.from('\ufeffTitle\r\nk;v\r\n"é\r\n""x""";1,5\r\nb;22\r\n')) {
      appendFileSync(path, Buffer.of(byte));
      seen.push(...(await rows({ follow: true })));
    }
    expect(seen).toEqual([
      { k: 'é\r\n"x"', v: 1.5 },
      { k: 'b', v: 22 },
    ]);
  });

  test('a last row that lacks cells waits for them', async () => {
    const path = fileWith('k,v\na,1\nb');
    const { run } = reader(() => readCsv(path));
    expect(await run()).toMatchObject({
      rows: [{ k: 'a' }],
      unreadable: [],
      notices: [expect.stringMatching(/:3 is incomplete/)],
    });
    appendFileSync(path, ',2\n');
    expect((await run()).rows).toEqual([{ k: 'b', v: '2' }]);
  });

  test('a stray quote holds up a followed file only until it is quiet', async () => {
    const path = fileWith('k,v\na,"x\nb,2\n');
    const { run } = reader(() => readCsv(path));
    utimesSync(path, 1, Date.now() / 1000 + 600);
    expect((await run({ follow: true })).rows).toEqual([]);
    utimesSync(path, 1, 1);
    expect(await run({ follow: true })).toMatchObject({ rows: [{ k: 'b' }], unreadable: [{ text: 'a,"x' }] });
  });

  test('is resumed with the conventions detected earlier', async () => {
    const path = fileWith('t;v\n13/01/2024;1,5\n');
    const { rows } = reader(() => readCsv(path, { columns: { t: 'time', v: 'number' } }));
    await rows();
    appendFileSync(path, '01/02/2024;1.234\n');
    expect(await rows()).toEqual([{ t: Date.UTC(2024, 1, 1), v: 1234 }]);
  });

  test('overwritten in place, it is not resumed through its header', async () => {
    const path = fileWith('k\na\n');
    const { rows } = reader(() => readCsv(path));
    await rows();
    writeFileSync(path, 'k\nb\nc\n');
    expect(await rows()).toEqual([{ k: 'b' }, { k: 'c' }]);
  });
});

describe('numbers', () => {
  test('in their usual spellings', async () => {
    const texts = [
      '1,234.5',
      '1,234',
      '12,34,567',
      ' +7 ',
      '−2',
      '(3.50)',
      '4-',
      '-$5',
      '6 €',
      '1e3',
      '.5',
      "1'000",
      '1\u00a0000',
      '-0.00',
    ];
    expect(await cells('number', texts)).toEqual([
      1234.5, 1234, 1234567, 7, -2, -3.5, -4, -5, 6, 1000, 0.5, 1000, 1000, 0,
    ]);
    expect(await cells('number', ['1.234', '1.234,5', '1 000,25', '1,5E+03'], {}, ';')).toEqual([
      1234, 1234.5, 1000.25, 1500,
    ]);
  });

  test.each([
    '',
    'NA',
    'abc',
    '0x10',
    'Infinity',
    '1e999',
    '1,2,3',
    '1.2.3',
    '5%',
    '1$2',
    '--1',
    '1 2',
    '9007199254740993',
  ])('%j is a dead letter', async (text) =>
    expect(await cells('number', [text])).toEqual([expect.stringContaining('The column "v"')]),
  );

  test('thousands are never guessed', async () => {
    await expect(cells('number', ['5', '1,234'])).rejects.toThrow(/in\.csv:3: '1,234'.*ambiguous.*decimal/);
    await expect(cells('number', ['1.234'], {}, ';')).rejects.toThrow(/ambiguous/);
    await expect(cells('number', ['1.234', '1,234'])).rejects.toThrow(/ambiguous/);
    await expect(cells('number', ['1.5', '1,5'])).rejects.toThrow(/two ways/);
    expect(await cells('number', ['1.234'])).toEqual([1.234]);
    expect(await cells('number', ['1,234'], { decimal: ',' })).toEqual([1.234]);
  });

  test('a point in a sum of money is not presumed to be the decimal mark', async () => {
    for (const text of ['1.200 €', '€1.200', '-1.200€', '1.200 $', '(₺ 1.200)'])
      await expect(cells('decimal', ['5 €', text]), text).rejects.toThrow(/in\.csv:3.*ambiguous.*decimal/);
    await expect(cells('number', ['2.500', '1.200 €'])).rejects.toThrow(/ambiguous/);
    expect(await cells('number', ['1.200 €', '7,50 €'])).toEqual([1200, 7.5]);
    expect(await cells('number', ['1.200 €', '7.50 €'])).toEqual([1.2, 7.5]);
    expect(await read('k,v\na,$3.499\n', { columns: { v: 'number' } })).toMatchObject({
      rows: [{ v: 3.499 }],
      notices: [expect.stringMatching(/decimal point/)],
    });
  });

  test('another column can settle the decimal mark, and one odd value does not', async () => {
    const { rows } = await read('a;b\n1.234;0,5\n', { columns: { a: 'number', b: 'number' } });
    expect(rows).toEqual([{ a: 1234, b: 0.5 }]);
    expect(await cells('number', ['1,5', '1.5', '2.5', '3.5'])).toEqual([
      expect.stringMatching(/decimal mark '\.'/),
      1.5,
      2.5,
      3.5,
    ]);
  });

  test('bigints keep every digit', async () => {
    expect(await cells('bigint', ['9007199254740993', '-1,000,000', '7.0', '7.5', '1.2E+17'])).toEqual([
      9007199254740993n,
      -1000000n,
      7n,
      expect.stringMatching(/not a bigint/),
      expect.stringMatching(/rounded/),
    ]);
  });
});

test('booleans and missing values', async () => {
  expect(await cells('boolean?', ['TRUE', 'no', 'Y', '0', '', 'N/A', 'maybe'])).toEqual([
    true,
    false,
    true,
    false,
    null,
    null,
    expect.stringMatching(/not a boolean/),
  ]);
  expect(await cells('number?', ['', 'NULL', '-', '\\N'])).toEqual([null, null, null, null]);
  expect(await cells('string?', ['', 'NA', '-', ' a '])).toEqual([null, null, '-', ' a ']);
  expect(await cells('string?', ['NA', '?'], { missing: ['?'] })).toEqual(['NA', null]);
  expect(await cells('string', ['NA', ''])).toEqual(['NA', expect.stringMatching(/is empty.*'string\?'/)]);
});

describe('times', () => {
  test.each([
    '2019-03-23 20:21:00',
    '2019-03-23T16:21-0400',
    '2019-03-23 21:21:00 +01:00',
    '2019/3/23 20:21 UTC',
    '23.03.2019 20:21',
    '23/03/2019 20:21:00.000',
    '3/23/19 20:21',
    '3/23/2019 8:21:00 PM',
    '23-Mar-2019 20:21',
    'March 23, 2019 8:21 pm',
    'Sat, 23 Mar 2019 20:21:00 GMT',
    '23/Mar/2019:22:21:00 +0200',
    '1553372460000',
  ])('%s', async (text) => expect(await cells('time', [text])).toEqual([Date.UTC(2019, 2, 23, 20, 21)]));

  test.each([
    '2024-02-30',
    'hello 1',
    '31/04/2024',
    '19-03-23',
    '2024-01-01 25:00',
    '1 Foo 2024',
    '20240131',
    '43547.8',
    '2024-01-01 10:00 EST',
  ])('%j is a dead letter', async (text) =>
    expect(await cells('time', [text])).toEqual([expect.stringMatching(/not a time.*format/)]),
  );

  test('day and month are never guessed, and the format that the message offers works', async () => {
    await expect(cells('time', ['01/02/2024 10:30'])).rejects.toThrow(/ambiguous.*format: 'd\/M\/yyyy H:mm'/);
    expect(await cells({ type: 'time', format: 'd/M/yyyy H:mm' }, ['01/02/2024 10:30'])).toEqual([
      Date.UTC(2024, 1, 1, 10, 30),
    ]);
  });

  test('a date far down the file settles the order', async () => {
    const { rows } = await read(`t\n${'01/02/2024\n'.repeat(15_000)}01/13/2024\n`, {
      columns: { t: 'time' },
    });
    expect([rows.length, rows[0]]).toEqual([15_001, { t: Date.UTC(2024, 0, 2) }]);
  });

  test('a repeated hour is its first occurrence, and a skipped one moves forward', async () => {
    const column = { type: 'time', format: 'dd/MM/yyyy HH:mm', zone: 'Europe/London' } as const;
    const times = await cells(column, [
      '27/10/2024 01:30',
      '27/10/2024 02:00',
      '31/03/2024 01:30',
      '31/03/2024 02:00',
      '01/07/2024 12:00',
    ]);
    const utc = ['10-27T00:30', '10-27T02:00', '03-31T01:30', '03-31T01:00', '07-01T11:00'];
    expect(times).toEqual(utc.map((time) => Date.parse(`2024-${time}Z`)));
  });

  test('a zone applies only to times that name none', async () => {
    expect(
      await cells({ type: 'time', zone: 'America/New_York' }, ['2024-01-01 00:00', '2024-01-01T00:00Z']),
    ).toEqual([Date.UTC(2024, 0, 1, 5), Date.UTC(2024, 0, 1)]);
  });

  test.each([
    undefined,
    'yyyy-MM-dd HH:mm:ss',
    "yyyy-MM-dd HH:mm:ss 'UTC'",
    'yyyy-MM-dd HH:mm:ss z',
    'yyyy-MM-dd HH:mm:ss ZZ',
  ])('a time that ends in UTC has named its zone, with the format %s', async (format) =>
    expect(await cells({ type: 'time', format, zone: 'Asia/Tokyo' }, ['2024-03-01 12:00:05 UTC'])).toEqual([
      Date.UTC(2024, 2, 1, 12, 0, 5),
    ]),
  );

  test('counts of seconds and spreadsheet days', async () => {
    expect(await cells({ type: 'time', format: 'seconds' }, ['1364323939.012', '1.001'])).toEqual([
      1364323939012, 1001,
    ]);
    expect(await cells({ type: 'time', format: 'excel' }, ['45292.5'])).toEqual([Date.UTC(2024, 0, 1, 12)]);
    expect((await read('t\n1364323939\n', { columns: { t: 'time' } })).notices).toEqual([
      expect.stringMatching(/look like seconds/),
    ]);
  });

  test.each([
    { format: 'dd/mm/yyyy' },
    { format: 'DD/MM/YYYY' },
    { format: 'HH:mm' },
    { format: 'dd/MM/yyyy hh:mm' },
    { zone: 'Mars/Base' },
    { zone: 'local' },
  ])('%j is refused', (column) =>
    expect(cells({ type: 'time', ...column }, ['1'])).rejects.toMatchObject({ code: 'USAGE' }),
  );
});

test('each file of a sequence has its own header', async () => {
  const dir = tempDir();
  writeFileSync(join(dir, '1.csv'), 'k,v\na,1.5\n');
  writeFileSync(join(dir, '2.csv'), 'V;K\n2,5;b\n');
  const { rows } = await readAll(
    readCsv(join(dir, '*.csv'), { sequence: 'name', columns: { k: 'string', v: 'number' } }),
  );
  expect(rows).toEqual([
    { k: 'a', v: 1.5 },
    { k: 'b', v: 2.5 },
  ]);
});

test('a dead letter is read again with corrected columns', async () => {
  const path = fileWith('k;v\na;1,5\nb;\n');
  const strict = readCsv(path, { columns: { v: 'number' } });
  const { run, positions } = reader(() => strict);
  const { text } = (await run()).unreadable[0]!;
  const [position] = positions.values();
  await expect(strict.reread!(text, position)).rejects.toThrow(/is empty/);
  expect(await readCsv(path, { columns: { v: 'number?' } }).reread!(text, position)).toEqual([{ v: null }]);
});

test('day numbers read as milliseconds, and a row of totals, are pointed out', async () => {
  const { rows, notices } = await read('k,t,v\na,43862,１．５\nTotal,,1.5\n', {
    columns: { t: 'time?', v: 'number' },
  });
  expect(rows.map(({ v }) => v)).toEqual([1.5, 1.5]);
  expect(notices).toEqual([expect.stringMatching(/format: 'excel'/), expect.stringMatching(/'Total'/)]);
});

test('a wrong column type is refused', async () => {
  await expect(read('a\n1\n', { columns: { a: 'int' as 'number' } })).rejects.toThrow(/"a" cannot be 'int'/);
});

describe.skipIf(!hasShared)('public data', () => {
  test('csv-spectrum', async () => {
    const names = readdirSync(shared('data/csv-spectrum/csvs')).filter(
      (name) => name !== 'location_coordinates.csv',
    );
    expect(names).toHaveLength(11);
    for (const name of names) {
      const expected = JSON.parse(
        readFileSync(shared('data/csv-spectrum/json', name.replace('.csv', '.json')), 'utf8'),
      );
      expect((await readAll(readCsv(shared('data/csv-spectrum/csvs', name)))).rows, name).toEqual(expected);
    }
  });

  test.each(['taxis.csv', 'earthquakes.csv', 'csv-spectrum/csvs/location_coordinates.csv'])(
    '%s is read as csv-parse reads it',
    async (name) => {
      const { rows, unreadable } = await readAll(readCsv(shared('data', name)));
      const expected = parse(readFileSync(shared('data', name)), { columns: true, relax_quotes: true });
      expect(unreadable).toEqual([]);
      expect(JSON.stringify(rows)).toBe(JSON.stringify(expected));
    },
  );

  test('typed earthquakes', async () => {
    const path = shared('data/earthquakes.csv');
    const { rows } = await readAll(
      readCsv(path, { columns: { time: 'time', mag: 'number?', dmin: 'number?' } }),
    );
    const number = (text: string) => (text === '' ? null : Number(text));
    const expected = parse<Record<string, string>>(readFileSync(path), { columns: true }).map((row) => ({
      time: Date.parse(row.time!),
      mag: number(row.mag!),
      dmin: number(row.dmin!),
    }));
    expect(JSON.stringify(rows)).toBe(JSON.stringify(expected));
  });
});

test('a short year is not presumed to come last, and the format that the message offers works', async () => {
  const texts = ['24/03/01', '24/03/15'];
  await expect(cells('time', texts)).rejects.toThrow(/ambiguous.*format.*'yy\/M\/d' if the year/);
  await expect(cells('time', ['12.12.01'])).rejects.toThrow(/'yy\.M\.d'/);
  expect(await cells({ type: 'time', format: 'yy/M/d' }, texts)).toEqual([
    Date.UTC(2024, 2, 1),
    Date.UTC(2024, 2, 15),
  ]);
  expect(await cells('time', ['03/01/24', '03/15/24'])).toEqual([
    Date.UTC(2024, 2, 1),
    Date.UTC(2024, 2, 15),
  ]);
  expect(await cells('time', ['15/03/24', '1/03/24'])).toEqual([Date.UTC(2024, 2, 15), Date.UTC(2024, 2, 1)]);
});

test('small numbers among dates are dead letters, above them or below', async () => {
  const letter = expect.stringMatching(/bare number among dates/);
  const day = Date.UTC(2024, 2, 1);
  expect(await cells('time', ['45352', '2024-03-01', '2024', '1709287200', `${day}`])).toEqual([
    letter,
    day,
    letter,
    letter,
    day,
  ]);
  expect(await cells('time', ['0', '1500'])).toEqual([0, 1500]);
  const path = fileWith('t\n2024-03-01\n');
  const { run } = reader(() => readCsv(path, { columns: { t: 'time' } }));
  await run();
  appendFileSync(path, '45352\n');
  expect(await run()).toMatchObject({ rows: [], unreadable: [{ cause: letter }] });
});

test('a decimal point that is presumed between tabs is pointed out', async () => {
  const columns = { n: 'number' } as const;
  expect(await read('a\tn\nx\t2.500\n', { columns })).toMatchObject({
    rows: [{ n: 2.5 }],
    notices: [expect.stringMatching(/'2\.500'.*decimal: ','/)],
  });
  expect((await read('a\tn\nx\t2.500\ny\t1.5\n', { columns })).notices).toEqual([]);
});

test('a single column may hold a delimiter', async () => {
  for (const options of [{}, { columns: { name: 'string' } }] as const) {
    expect((await read('name\nSmith; John\nDoe; Jane\n', options)).rows).toEqual([
      { name: 'Smith; John' },
      { name: 'Doe; Jane' },
    ]);
  }
  const columns = { n: 'number' } as const;
  expect((await read('n\n1,5\n2,5\n', { columns })).unreadable[0]!.cause).toMatch(/delimiter: ';'/);
  expect((await read('n\n1,5\n2,5\n', { columns, delimiter: ';' })).rows).toEqual([{ n: 1.5 }, { n: 2.5 }]);
});

test('the dash of the accounting format is zero', async () => {
  expect(await cells('number?', [' $ -   ', '- €', '-'])).toEqual([0, 0, null]);
  expect(await cells('bigint', ['$-'])).toEqual([0n]);
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { start } from '../../dist/index.js';
import { jsonlFile, root, tempDir } from '../support/files.ts';

const HEADER = ['pickup', 'fare', 'pickup_borough', 'note'];
const TRIPS = [
  ['2019-03-02 08:05:00', '7.5', 'Montréal', 'a, b'],
  ['2019-03-02 08:59:00', '1200.25', 'Montréal', 'two\nlines'],
  ['2019-03-02 09:10:00', '4', '', ''],
  ['2019-03-23 20:21:00', '12.5', 'Queens', 'said "hi"'],
];
const hour = (day: number, hour: number) => Date.UTC(2019, 2, day, hour);
const EXPECTED = [
  { key: 'Montréal', start: hour(2, 8), end: hour(2, 9), value: { trips: 2, fares: 1207.75 } },
  { key: 'unknown', start: hour(2, 9), end: hour(2, 10), value: { trips: 1, fares: 4 } },
  { key: 'Queens', start: hour(23, 20), end: hour(23, 21), value: { trips: 1, fares: 12.5 } },
];

function csv({ delimiter = ',', end = '\n', header = HEADER, trips = TRIPS } = {}) {
  const quote = (cell: string) =>
    /["\n]/.test(cell) || cell.includes(delimiter) ? `"${cell.replaceAll('"', '""')}"` : cell;
  return [header, ...trips].map((row) => row.map(quote).join(delimiter) + end).join('');
}
const changed = (column: number, change: (cell: string) => string) =>
  TRIPS.map((row) => row.with(column, change(row[column]!)));
const dated = (form: string) => changed(0, (cell) => cell.replace(/(\d+)-(\d+)-(\d+)/, form));
const utf16 = () => Buffer.from(`\ufeff${csv({ delimiter: '\t', end: '\r\n' })}`, 'utf16le');

async function run(content: string | Buffer) {
  const dir = tempDir();
  const args = { input: join(dir, 'trajets été (1).csv'), output: join(dir, 'hourly.jsonl') };
  writeFileSync(args.input, content);
  const example = pathToFileURL(join(root, 'docs/examples/taxi-revenue.ts'));
  await (
    await start(example, { state: join(dir, 'state.db'), args, drain: true })
  ).done;
  return jsonlFile(args.output).sort((a, b) => a.start - b.start);
}

test.each(
  Object.entries({
    clean: csv(),
    'a BOM': `\ufeff${csv()}`,
    CRLF: csv({ end: '\r\n' }),
    CR: csv({ end: '\r' }),
    'UTF-16LE': utf16(),
    'UTF-16BE': utf16().swap16(),
    'Windows-1252': Buffer.from(csv(), 'latin1'),
    gzip: gzipSync(csv()),
    semicolons: csv({ delimiter: ';' }),
    tabs: csv({ delimiter: '\t' }),
    bars: csv({ delimiter: '|' }),
    'a sep line': `sep=;\n${csv({ delimiter: ';' })}`,
    'title rows': `Trips, March\n,,,\n${csv()}`,
    'a header in capitals, with spaces': csv({ header: HEADER.map((name) => ` ${name.toUpperCase()} `) }),
    'empty rows': csv({ end: '\n,,,\n\n' }),
    'empty trailing columns': csv({ end: ',,\n' }),
    'decimal commas': csv({
      delimiter: ';',
      trips: changed(1, (cell) => Number(cell).toLocaleString('de-DE')),
    }),
    'thousands separators': csv({ trips: changed(1, (cell) => Number(cell).toLocaleString('en-US')) }),
    'NULL for no value': csv({ trips: changed(2, (cell) => cell || 'NULL') }),
    'the day first': csv({ trips: dated('$3.$2.$1') }),
    'the month first': csv({ trips: dated('$2/$3/$1') }),
  }),
)('the taxi example gives the same result with %s', async (_form, content) => {
  expect(await run(content)).toEqual(EXPECTED);
});

test('and names the cause when the file cannot tell', async () => {
  await expect(run(csv({ trips: dated('$3/$2/$1').slice(0, 3) }))).rejects.toThrow(
    /the day or the month first/,
  );
  await expect(run(csv({ header: HEADER.with(1, 'price') }))).rejects.toThrow(/no column "fare".*'price'/);
});

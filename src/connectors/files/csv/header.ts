// Finds a CSV file's delimiter and header, and the place of each wanted column.
import { preview, refuse } from '../../../base/errors.ts';
import { type Chunk, endsLine } from '../format.ts';
import { repaired, splitLines } from '../text.ts';
import type { ReadCsvOptions } from './options.ts';
import { checkHeaderQuotes } from './quotes.ts';
import { filledWidth } from './records.ts';
import { type Sample, sample, SAMPLE_RECORDS, type Sampled, usual } from './sample.ts';
import { byShape, checkIsNoRow, couldBeHeader, isRowAmong } from './titles.ts';

/** A storage format: what was detected in a file, so that a resumed run reads it the same way. */
export interface Layout {
  readonly delimiter: string;
  /** The names as the file has them, without spaces around them. */
  readonly header: readonly string[];
  /** How many cells a row may have. It exceeds the header's when the rows end in a delimiter. */
  readonly width: number;
  /** Whether cells are padded with spaces, as the header is. */
  readonly padded: boolean;
  /** The length of everything before the first row. */
  readonly headerChars: number;
  /** The decimal mark or the order of day and month, by the index of a column that needed one. */
  readonly conventions: Readonly<Record<number, string>>;
  /** Whether a time column without a format has dates written out, by its index, once that is known. */
  readonly dated?: Readonly<Record<number, boolean>>;
}

const DELIMITERS = [',', ';', '\t', '|'];
const COLUMNS_MAX = 100_000;

/** Gives the layout and the lines before the first row, or nothing if it takes more text to tell. */
export function detect(
  chunk: Chunk,
  options: ReadCsvOptions,
  wanted: readonly string[] | undefined,
): { layout: Layout; lines: number } | undefined {
  const { header: given } = options;
  const known = chunk.again?.layout as Layout | undefined;
  if (known?.headerChars) {
    if (chunk.text.length < known.headerChars) return undefined;
    return { layout: known, lines: splitLines(chunk.text.slice(0, known.headerChars)).length };
  }
  const declared = /^"?sep=([^"\r\n])"?[,;\t]*(?:\r|\n|$)/i.exec(chunk.text)?.[1];
  const fixed = options.delimiter ?? declared;
  const skipped = typeof given === 'number' ? given - 1 : declared ? 1 : 0;
  const samples = (fixed ? [fixed] : DELIMITERS).map((delimiter) =>
    sample(chunk.text, delimiter, options.quote, skipped),
  );
  if (!chunk.exhausted && samples.some(({ records }) => records.length < SAMPLE_RECORDS)) return undefined;
  samples.sort((a, b) => b.regularity - a.regularity || b.width - a.width);
  const likeliest = samples[0]!;
  if (likeliest.records.length === 0) return undefined;
  if (typeof given === 'object') {
    const { delimiter } = samples.find(({ width }) => width === given.length) ?? likeliest;
    const layout = {
      delimiter,
      header: given,
      width: given.length,
      padded: false,
      headerChars: 0,
      conventions: {},
    };
    return { layout: known ?? layout, lines: skipped };
  }

  const depth = given ? 1 : SAMPLE_RECORDS;
  const named = wanted && byNames(samples, wanted, depth);
  if (/^\s*\[?\s*\{\s*"/.test(chunk.text) && !named) {
    refuse('INPUT_FORMAT', `${chunk.name} holds JSON, not CSV. Read it with readJsonl.`);
  }
  const isList = !fixed && (named?.index ?? 0) === 0 && isOneColumn(likeliest);
  const commas = samples.find(({ delimiter }) => delimiter === ',');
  const { delimiter, records } = isList ? commas! : (named?.sample ?? likeliest);
  const index = isList ? 0 : (named?.index ?? (given ? 0 : byShape(likeliest, chunk.name)));
  const header = records[index]!;
  const { cells, line, lines, at, ended } = header;
  const rows = records.slice(index + 1);
  // What has been written so far may be only a title, or half a header.
  if (rows.length === 0 && !(chunk.linesFinal && (ended || named))) return undefined;
  if (rows.length === 0 && !named && !wanted && !chunk.closed) return undefined;
  if (cells.length > COLUMNS_MAX) {
    refuse('INPUT_FORMAT', `${chunk.name} has more than the limit of ${COLUMNS_MAX} columns.`);
  }
  if (header.fault === 'unclosed' && !chunk.linesFinal) return undefined;
  checkHeaderQuotes(header, delimiter, options.quote, chunk);
  if (!given && !wanted) checkIsNoRow(header, rows, chunk);
  if (!given && !wanted) checkHasHeader(cells, chunk);
  if (index > 0 && (named || !wanted)) {
    chunk.notice(
      `${chunk.name}: line ${line} is taken as the header, and the lines above it as a title. ` +
        'If that is wrong, give readCsv the option { header: LINE }.',
    );
  }
  const complete = endsLine(chunk.text) ? rows : rows.slice(0, Math.max(1, rows.length - 1));
  const trailing = complete.every((row) => filledWidth(row.cells) <= cells.length);
  const layout = {
    delimiter,
    header: cells.map((cell) => repaired(cell).trim()),
    width: Math.max(cells.length, trailing ? usual(complete.map((row) => row.cells.length)) : 0),
    padded: cells.some((cell) => cell !== cell.trim()),
    headerChars: at,
    conventions: {},
  };
  return { layout, lines };
}

/** A writer does not repeat its header when its file is emptied under it. */
function checkHasHeader(cells: readonly string[], { emptied, name }: Chunk): void {
  const former = (emptied?.layout as Layout | undefined)?.header;
  const names = new Set(former?.map(loosely));
  const isRow = former?.length === cells.length && !cells.some((cell) => names.has(loosely(cell)));
  if (!isRow && !emptied?.hasZeros) return;
  refuse(
    'INPUT_FORMAT',
    `${name} ${isRow ? 'has been emptied and no longer starts with its header' : 'starts with zero bytes where its header may have been'}, ` +
      'so its first line may be a row. Give readCsv the option `header`: the names of the columns, or 1 if that line is the header.',
  );
}

/** The record that names most of the wanted columns; of several, the widest and then the first. */
function byNames(
  samples: readonly Sample[],
  wanted: readonly string[],
  depth: number,
): { sample: Sample; index: number } | undefined {
  const names = wanted.map(loosely);
  let best: { sample: Sample; index: number; score: number } | undefined;
  for (const sample of samples) {
    const scores = sample.records.slice(0, depth).map((record, i) => {
      const { cells } = record;
      const found = new Set(cells.slice(0, COLUMNS_MAX).map(loosely));
      const count = names.filter((name) => found.has(name)).length;
      if (count === 0 || (i > 0 && isRowAmong(record, sample.records.slice(1)))) return 0;
      // A title may well be the name of a column, but it is narrower than the rows.
      const isWide = cells.length >= sample.width - 1 && filledWidth(cells) > 1;
      return isWide || couldBeHeader(record, sample) ? count + 0.5 : count;
    });
    const score = Math.max(0, ...scores);
    if (score > (best?.score ?? 0)) best = { sample, index: scores.indexOf(score), score };
  }
  return best;
}

/** Whether one name stands right above text such as "Smith; John", in which the delimiter is punctuation. */
function isOneColumn({ delimiter, records: [first, ...rest], width }: Sample): boolean {
  if (!',;'.includes(delimiter) || width !== 2 || first?.cells.length !== 1) return false;
  const isProse = ({ cells }: Sampled): boolean => cells.slice(1).every((cell) => /^ \p{L}/u.test(cell));
  return rest[0]?.line === first.line + 1 && rest.every(isProse);
}

const caseless = (name: string): string => name.trim().normalize().toLowerCase();
const loosely = (name: string): string => caseless(name).replace(/[\s_-]+/g, '');

/** The index of a wanted column. An exact name wins over one in another case, and that over other spacing. */
export function placeOf(name: string, { header }: Layout, file: string): number {
  for (const fold of [(text: string) => text, caseless, loosely]) {
    const wanted = fold(name);
    const places = header.flatMap((cell, i) => (fold(cell) === wanted ? [i] : []));
    if (places.length === 1) return places[0]!;
    if (places.length === 0) continue;
    refuse(
      'INPUT_FORMAT',
      `${file} has the column "${name}" more than once, as columns ${places.map((i) => i + 1).join(' and ')}. ` +
        'Rename all but one.',
    );
  }
  const names = header.filter((cell) => cell !== '');
  const list = names.slice(0, 100).map((cell) => preview(cell, 80));
  refuse(
    'INPUT_FORMAT',
    `${file} has no column "${name}". Its columns are ${list.join(', ') || 'unnamed'}${names.length > 100 ? ', …' : ''}. ` +
      'Correct `columns`, or give readCsv the option `delimiter`, or `header` with the names if the file has none.',
  );
}

/** A distinct name for every column, when none were asked for. */
export function namesOf(header: readonly string[]): string[] {
  const taken = new Set(header);
  const uses = new Map<string, number>();
  return header.map((cell, i) => {
    const base = cell || `column${i + 1}`;
    let n = uses.get(base) ?? 0;
    let name = n === 0 ? base : `${base}_${n + 1}`;
    while (taken.has(name) && (n > 0 || !cell)) name = `${base}_${++n + 1}`;
    uses.set(base, n + 1);
    taken.add(name);
    return name;
  });
}

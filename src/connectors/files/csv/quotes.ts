// Many writers quote nothing. In their files a cell that starts with a quote seems to run on to the next one, over rows.
import { refuse } from '../../../base/errors.ts';
import type { Chunk } from '../format.ts';
import { splitLines } from '../text.ts';
import { isFigure, type Sampled } from './sample.ts';

const IF_UNQUOTED =
  'If quotes are ordinary characters in this file, give readCsv the option { quote: false }.';

export const QUOTE_FAULTS: Readonly<Record<'unclosed' | 'malformed', string>> = {
  unclosed: `A quote opens a cell and is never closed. ${IF_UNQUOTED}`,
  malformed: `A quote opens a cell but does not close it properly. A quote inside a quoted cell is written "". ${IF_UNQUOTED}`,
};

type Judged = Pick<Sampled, 'cells' | 'source' | 'fault'>;

/** How many cells a row has. */
interface Shape {
  readonly delimiter: string;
  readonly least: number;
  readonly most: number;
}

interface Place {
  readonly chunk: Chunk;
  readonly line: number;
}

/**
 * Whether the quotes on a record's first line are ordinary characters. Takes a record with a fault or of several lines,
 * and goes by that record alone, so that the answer does not depend on where a chunk was cut. Throws rather than guess.
 */
export function areStray(record: Judged, shape: Shape, { chunk, line }: Place): boolean {
  const verdict = judge(record, shape);
  if (verdict === 'ambiguous') refuseAmbiguous(record, { chunk, line });
  if (verdict === 'stray') {
    chunk.notice(`${chunk.name} has lone quotes, which are read as ordinary characters. ${IF_UNQUOTED}`);
  } else if (verdict === 'likely quoted') {
    chunk.notice(
      `${chunk.name} has a quoted cell whose lines could be rows. It is read as one cell. ${IF_UNQUOTED}`,
    );
  }
  return verdict === 'stray';
}

function judge(
  { cells, source, fault }: Judged,
  { delimiter, least, most }: Shape,
): 'quoted' | 'likely quoted' | 'ambiguous' | 'stray' {
  if (least < 2) return 'quoted';
  const fits = ({ length }: readonly string[]): boolean => length >= least && length <= most;
  const lines = splitLines(source).flatMap((line) => (line.trim() === '' ? [] : [line.split(delimiter)]));
  const rows = lines.filter(fits);
  // Text is full of these, so their files are quoted as a rule. A cell seldom holds a tab or a bar.
  const isPunctuation = ',; '.includes(delimiter);
  if (fault) {
    const quotesOthers = lines[0]!.some((cell) => /^\s*".*"\s*$/.test(cell));
    return isPunctuation || quotesOthers || rows.length === 0 ? 'quoted' : 'stray';
  }
  if (rows.length < 2 || rows.length * 2 <= lines.length) return 'quoted';
  // As one record it would be no row at all.
  if (!fits(cells)) return !isPunctuation || rows.length === lines.length ? 'stray' : 'quoted';
  const hasFigures = rows[0]!.some((_, i) => rows.every((row) => isFigure(row[i] ?? '')));
  if (!isPunctuation) {
    const isPlain = hasFigures && rows.length > 2 && fits(lines[0]!) && source.split('"').length === 3;
    return isPlain ? 'stray' : 'ambiguous';
  }
  const isProse = rows.slice(1).every((row) => row.slice(1).some((cell) => cell.startsWith(' ')));
  const isFull = rows.length > 2 && rows.every((row) => row.every((cell) => /[^\s"]/.test(cell)));
  return hasFigures || (isFull && !isProse) ? 'ambiguous' : 'likely quoted';
}

function refuseAmbiguous({ source }: Judged, { chunk, line }: Place): never {
  refuse(
    'INPUT_AMBIGUOUS',
    `${chunk.name}:${line}: a quote opens a cell that ends on line ${line + splitLines(source).length - 1}, but ` +
      `those lines could as well be rows. ${IF_UNQUOTED} If they are one cell, give { quote: true }.`,
  );
}

/** A header's names are stored for good, so no doubt about its quotes is let pass. */
export function checkHeaderQuotes(
  header: Sampled,
  delimiter: string,
  quote: boolean | undefined,
  chunk: Chunk,
): void {
  const { cells, fault, line } = header;
  if (fault)
    refuse('INPUT_FORMAT', `${chunk.name}:${line}: the header cannot be read. ${QUOTE_FAULTS[fault]}`);
  if (quote !== undefined || !header.isMultiline) return;
  const verdict = judge(header, { delimiter, least: cells.length, most: cells.length });
  if (verdict === 'ambiguous' || verdict === 'stray') refuseAmbiguous(header, { chunk, line });
}

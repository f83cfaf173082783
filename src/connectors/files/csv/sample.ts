// The first records of a file under one delimiter, from which its layout is told.
import { filledWidth, Records } from './records.ts';

/** The header is looked for among this many records. */
export const SAMPLE_RECORDS = 100;

export interface Sampled extends Readonly<
  Pick<Records, 'cells' | 'source' | 'fault' | 'isMultiline' | 'lines' | 'at' | 'ended'>
> {
  readonly line: number;
}

export interface Sample {
  readonly delimiter: string;
  readonly records: Sampled[];
  /** The usual number of cells, and the share of the records that have it. */
  readonly width: number;
  readonly regularity: number;
}

export function sample(
  text: string,
  delimiter: string,
  quote: boolean | undefined,
  skippedLines: number,
): Sample {
  const reader = new Records(text, { delimiter }, quote);
  const records: Sampled[] = [];
  for (let line = 1; records.length < SAMPLE_RECORDS && reader.next(); line = reader.lines + 1) {
    const { cells, source, fault, isMultiline, lines, at, ended } = reader;
    if (line <= skippedLines) continue;
    if (fault || filledWidth(cells) > 0)
      records.push({ cells, source, fault, isMultiline, line, lines, at, ended });
  }
  const widths = records.map(({ cells }) => cells.length);
  const width = usual(widths.filter((count) => count > 1));
  const regularity = widths.filter((count) => count === width).length / Math.max(widths.length, 1);
  return { delimiter, records, width, regularity: width > 1 ? regularity : 0 };
}

/** The most frequent number, the larger of two that tie. */
export function usual(numbers: readonly number[]): number {
  const counts = new Map<number, number>();
  for (const number of numbers) counts.set(number, (counts.get(number) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
}

/** Whether a cell is a number, a sum or a time in digits, as a column's name seldom is. */
export const isFigure = (cell: string): boolean =>
  /\d/.test(cell) && !/\p{L}/u.test(cell.replace(/(?<=\d)(?:[TE](?=[-+]?\d)| ?(?:Z|UTC|[AP]M)\s*$)/gi, ''));

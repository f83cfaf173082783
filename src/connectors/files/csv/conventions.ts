// Decides what "1,234" or "01/02/2024" means from the cells that can be read in only one way.
import { preview, refuse } from '../../../base/errors.ts';
import type { Column } from './columns.ts';
import type { Layout } from './header.ts';
import { Records } from './records.ts';
import { fitsYearFirst, isCount, showsYearLast } from './times.ts';

/** Evidence is weighed over this many records, and further on only while there is none. */
const SURVEY_RECORDS = 1000;

/** A comma, or a point in a sum of money that is not written the English way, as in "1.200 €". */
const HINTS_AT_THOUSANDS = /,|\.\d{3}.*\p{Sc}|(?![$£])\p{Sc}.*\.\d{3}/u;

export interface Placed {
  readonly column: Column;
  readonly index: number;
}

interface Question {
  readonly asked: Placed;
  /** The cell that raised it, and its `file:line`. */
  readonly cell: string;
  readonly origin: string;
  readonly columns: readonly Placed[];
  readonly layout: Layout;
  readonly quote: boolean | undefined;
  /** The file from that cell's record on, and whether there is no more to be had. */
  readonly text: string;
  readonly exhausted: boolean;
  notice(message: string): void;
}

interface Tally {
  readonly votes: [number, number];
  readonly examples: [string?, string?];
}

/** Gives the column's convention, or nothing if it takes more text to tell. Throws rather than guess. */
export function decideConvention(question: Question): string | undefined {
  const { asked, layout } = question;
  const rivals = asked.column.rivals!;
  const kin = question.columns.filter(({ column }) => column.rivals === rivals);
  const own: Tally = { votes: [0, 0], examples: [] };
  const others: Tally = { votes: [0, 0], examples: [] };
  for (const { index } of kin) {
    const known = rivals.indexOf(layout.conventions[index] ?? '');
    if (known >= 0) others.votes[known as 0 | 1]++;
  }
  // Where commas are not decimal marks, "1.234" is as ordinary as a number gets.
  let presumed = asked.column.type !== 'time' && layout.delimiter !== ';';
  // Until some date shows otherwise, "24/03/15" may have its year first.
  let mayBeYearFirst = asked.column.type === 'time' && others.votes[0] + others.votes[1] === 0;
  const winner = ({ votes }: Tally): string | undefined => {
    const [fewer, more] = [Math.min(...votes), Math.max(...votes)];
    return more > 0 && more >= fewer * 3 ? rivals[votes.indexOf(more)] : undefined;
  };
  const hasVotes = ({ votes }: Tally): boolean => votes[0] + votes[1] > 0;
  const verdict = (): string | undefined => {
    if (mayBeYearFirst && fitsYearFirst(question.cell)) return undefined;
    if (hasVotes(own)) return winner(own) ?? refuseMixed(question, own);
    return winner(others) ?? (presumed ? presumePoint(question) : undefined);
  };

  const records = new Records(question.text, layout, question.quote);
  for (let count = 1; records.next(); count++) {
    // Cells of a broken or half-written record are no evidence.
    const isSound =
      records.cells.length <= layout.width && (records.ended || count === 1 || question.exhausted);
    for (const placed of isSound ? kin : []) {
      const cell = records.cells[placed.index]?.trim() ?? '';
      const [first, second] = rivals.map((way) => placed.column.read(cell, way) !== undefined);
      if (placed === asked && first && second && HINTS_AT_THOUSANDS.test(cell)) presumed = false;
      if ((first || second) && showsYearLast(cell)) mayBeYearFirst = false;
      if (first === second) continue;
      const tally = placed === asked ? own : others;
      tally.votes[first ? 0 : 1]++;
      tally.examples[first ? 0 : 1] ??= cell;
    }
    const decided = count >= SURVEY_RECORDS ? verdict() : undefined;
    if (decided) return decided;
  }
  if (!question.exhausted) return undefined;
  return verdict() ?? refuseAmbiguous(question);
}

function presumePoint(question: Question): string {
  const { asked, cell, origin, layout } = question;
  // Tabs and bars say nothing of the decimal mark, as commas between the cells do of a bare number.
  if (layout.delimiter !== ',' || !/^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(cell)) {
    question.notice(
      `${origin}: ${preview(cell, 80)} in the column "${asked.column.name}" is read with a decimal point, though ` +
        `it could hold thousands and no other value settles it. ${remedy(question)}`,
    );
  }
  return '.';
}

/** Whether a time column has dates written out, or nothing if it takes more text to tell. */
export function hasDates({ asked, layout, quote, text, exhausted }: Question): boolean | undefined {
  const records = new Records(text, layout, quote);
  for (let count = 1; records.next(); count++) {
    const cell = records.cells[asked.index]?.trim() ?? '';
    const isTime = asked.column.rivals!.some((way) => asked.column.read(cell, way) !== undefined);
    if (isTime && !isCount(cell)) return true;
    if (count >= SURVEY_RECORDS) return false;
  }
  return exhausted ? false : undefined;
}

function remedy({ asked, cell }: Question): string {
  if (asked.column.type !== 'time') return "Give readCsv the option { decimal: '.' } or { decimal: ',' }.";
  const format = (first: string, second: string, third?: string): string =>
    cell
      .replace(/^\d+(\D+)\d+(\D+)(\d+)/, (_, a: string, b: string, year: string) =>
        [first, a, second, b, third ?? 'y'.repeat(year.length)].join(''),
      )
      .replace(
        /\d+:\d\d(:\d\d)?/,
        (_, seconds) => `${/[ap]m/i.test(cell) ? 'h' : 'H'}:mm${seconds ? ':ss' : ''}`,
      )
      .replace(/[ap]m$/i, 'a');
  return (
    `Give the column as { type: 'time', format: '${format('d', 'M')}' } if the day comes first, ` +
    `or with the format '${format('M', 'd')}' if the month does` +
    (fitsYearFirst(cell) ? `, or '${format('yy', 'M', 'd')}' if the year does.` : '.')
  );
}

function refuseAmbiguous(question: Question): never {
  const { asked, cell, origin } = question;
  const first = fitsYearFirst(cell) ? 'the day, the month or the year' : 'the day or the month';
  const doubt = asked.column.type === 'time' ? `have ${first} first` : 'hold decimals or thousands';
  refuse(
    'INPUT_AMBIGUOUS',
    `${origin}: ${preview(cell, 80)} in the column "${asked.column.name}" is ambiguous. It could ${doubt}, ` +
      `and no other value settles it. ${remedy(question)}`,
  );
}

function refuseMixed(question: Question, { examples }: Tally): never {
  refuse(
    'INPUT_AMBIGUOUS',
    `${question.origin}: from here on the column "${question.asked.column.name}" is written in two ways, as in ` +
      `${preview(examples[0], 80)} and ${preview(examples[1], 80)}. ${remedy(question)} ` +
      'Rows written the other way then become dead letters.',
  );
}

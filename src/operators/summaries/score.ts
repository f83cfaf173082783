// What rows are ranked by. Scores compare column by column, and a bare number is a score of one column.
import { preview } from '../../base/errors.ts';
import { compareText } from '../../base/key.ts';
import { isDate } from '../../base/realm.ts';
import { badValue } from '../aggregator-values.ts';
import { notPromise } from '../checks.ts';
import { inverted, type Numeric, numericText, readNumeric } from '../ordered-text.ts';

type Column = Numeric | string;

export type Score = number | bigint | readonly (number | bigint | string)[];

/** Which score is best. */
export type Best = 'lowest' | 'highest';

const WANTED = 'a number, a bigint, an array of numbers, bigints and strings, or null';

const isNumeric = (value: unknown): value is Numeric =>
  typeof value === 'bigint' || (typeof value === 'number' && !Number.isNaN(value));

/** Checks what the user's function returned, and copies it. `null` stays, to be skipped. */
export function scoreOf(value: unknown, type: string): Score | null {
  if (isNumeric(value)) return typeof value === 'number' ? value + 0 : value;
  if (value === null) return null;
  if (typeof value === 'string') {
    const advice =
      "As text, '9.00' would outrank '10.00'. Convert it with Number(), or write [text] to rank text.";
    return badValue(value, type, WANTED, advice);
  }
  if (!Array.isArray(value)) return badValue(value, type, WANTED);
  if (value.length === 0) return badValue(value, type, WANTED, 'Give at least one column.');
  const columns = new Array<Column>(value.length);
  for (let i = 0; i < columns.length; i++) columns[i] = columnOf(value, i, type);
  return columns;
}

function columnOf(score: readonly unknown[], i: number, type: string): Column {
  const column = score[i];
  if (isNumeric(column)) return typeof column === 'number' ? column + 0 : column;
  // Half of a surrogate pair has no place in the order of code points.
  if (typeof column === 'string') return column.replace(/\p{Cs}/gu, '\ufffd');
  notPromise(column, `The score of ${type}`);
  const remedy = isDate(column)
    ? 'Convert it with getTime().'
    : 'To skip the row, return null for the whole score.';
  return badValue(score, type, WANTED, `Its column ${i + 1} is ${preview(column, 40)}. ${remedy}`);
}

const columnsOf = (score: Score): readonly Column[] => (typeof score === 'object' ? score : [score]);

function compareColumns(a: Column, b: Column): number {
  if (typeof a === 'string') return typeof b === 'string' ? compareText(a, b) : 1;
  return typeof b === 'string' || a < b ? -1 : Number(a > b);
}

/** Numbers are below strings, and a score is below the longer ones that start with it. */
export function compareScores(a: Score, b: Score): number {
  if (typeof a !== 'object' && typeof b !== 'object') return compareColumns(a, b);
  const left = columnsOf(a);
  const right = columnsOf(b);
  for (let i = 0; i < left.length && i < right.length; i++) {
    const order = compareColumns(left[i]!, right[i]!);
    if (order !== 0) return order;
  }
  return left.length - right.length;
}

/**
 * Stored: what starts a column, and what ends a string's bytes. The first two sort after any JSON where the lowest
 * is best, and otherwise before it. A first column that is numeric has no mark.
 */
const MARKS = {
  lowest: { numeric: '|', text: '}', end: '.' },
  highest: { numeric: '!', text: ' ', end: '~' },
};

/** A text that sorts the best score first, whatever JSON follows it. */
export function scoreText(score: Score, best: Best): string {
  const marks = MARKS[best];
  const texts = columnsOf(score).map((column, i) => {
    if (typeof column !== 'string')
      return (i > 0 ? marks.numeric : '') + numericText(best === 'lowest' ? column : -column);
    const bytes = Buffer.from(column).toString('hex');
    return marks.text + (best === 'lowest' ? bytes : inverted(bytes)) + marks.end;
  });
  return texts.join('');
}

/** What follows the `scoreText` at the start. */
export function afterScore(text: string, best: Best): string {
  const marks = MARKS[best];
  let rest = text[0] === marks.text ? text : marks.numeric + text;
  for (;;) {
    if (rest[0] === marks.text) rest = rest.slice(rest.indexOf(marks.end) + 1);
    else if (rest[0] === marks.numeric) rest = readNumeric(rest.slice(1))[1];
    else return rest;
  }
}

// Tells a header from a title above it and from a row below it, when no wanted name shows which it is.
import { preview, refuse } from '../../../base/errors.ts';
import type { Chunk } from '../format.ts';
import { MISSING_VALUE } from './columns.ts';
import { filledWidth } from './records.ts';
import { isFigure, type Sample, type Sampled, usual } from './sample.ts';

/** So many columns and rows are enough to tell by. */
const COLUMNS_MAX = 200;
const ROWS_MAX = 32;

/** The index of the header: the first record that is as wide as the rows. Throws rather than guess. */
export function byShape(sample: Sample, file: string): number {
  const { records, width, regularity } = sample;
  if (regularity === 0) return 0;
  const filled = usual(
    records.filter(({ cells }) => cells.length === width).map(({ cells }) => filledWidth(cells)),
  );
  const isWide = ({ cells }: Sampled): boolean => filledWidth(cells) >= filled;
  const first = records.findIndex(isWide);
  const index = records.findIndex((record, i) => isWide(record) && !isWideTitle(sample, i));
  if (index <= 0) return 0;
  const [record, above, below] = [records[index]!, records[index - 1]!, records.slice(index + 1)];
  const isTable = below.filter(({ cells }) => cells.length >= filled).length * 2 > below.length;
  const look = lookOf(record, below);
  if (look === 'header' && isTable) return index;
  const figures = record.cells.map((cell) => cell.trim()).filter(isFigure);
  const hasNamesOnly = figures.length === 0 || (figures.length > 1 && areLabels(figures));
  if (!isTable || !hasNamesOnly) {
    if (first < index) return first;
    // Rows of another width than their header's will be refused as that.
    const headsNarrower = !isTable && below.length > 0 && below.every(({ cells }) => cells.length > 1);
    const candidates = records.slice(0, headsNarrower ? index + 1 : index);
    const named = candidates.findIndex((one) => couldBeHeader(one, sample));
    return Math.max(0, named);
  }
  const isApart = record.line > above.lines + 1;
  const isRival =
    look === 'much like a row' || (couldBeHeader(above, sample) && (!isApart || look === 'like a row'));
  if (!isRival && !(first < index && above.cells.length === record.cells.length)) return index;
  refuse(
    'INPUT_AMBIGUOUS',
    `${file}: the header could be line ${above.line}, ${preview(above.source, 80)}, or line ${record.line}, ` +
      `${preview(record.source, 80)}. If the first is a title, give readCsv the option { header: ${record.line} }. ` +
      `If it is the header, it needs a name for each of the ${filled} cells of a row: correct it, or give { header: ${above.line} }.`,
  );
}

/** Whether its delimiters are punctuation: a space follows each, which is not so in the table. */
function isProse(record: Sampled, { records }: Sample): boolean {
  const isSpaced = ({ cells }: Sampled): boolean =>
    filledWidth(cells) > 1 && cells.slice(1, filledWidth(cells)).every((cell) => cell.startsWith(' '));
  return isSpaced(record) && records.filter(isSpaced).length * 2 <= records.length;
}

/** A title such as "Sales, March" may have as many cells as a row. What follows it shows that it is one. */
function isWideTitle(sample: Sample, index: number): boolean {
  const [record, next, ...below] = sample.records.slice(index) as [Sampled, ...Sampled[]];
  if (!next || !isProse(record, sample) || next.cells.some(isFigure)) return false;
  const isApart = next.line > record.lines + 1;
  return isApart || filledWidth(next.cells) > record.cells.length || lookOf(next, below) === 'header';
}

/** Whether a record is a list of names, whatever its width and delimiter. */
export function couldBeHeader(record: Sampled, sample: Sample): boolean {
  const cells = record.cells.slice(0, filledWidth(record.cells));
  if (record.fault) return record.source.includes(sample.delimiter);
  const names = cells.length === 1 && !record.source.includes('"') ? cells[0]!.split(/[,;\t|](?! )/) : cells;
  return (
    names.length > 1 &&
    !isProse(record, sample) &&
    !names.some((name) => isFigure(name) || /:\s*$/.test(name))
  );
}

type Look = 'header' | 'row' | 'much like a row' | 'like a row' | 'unknown';

/** A name above figures shows a header. A figure among figures shows a row. A text that others repeat hints at one. */
function lookOf(record: Sampled, records: readonly Sampled[]): Look {
  const others = records.slice(0, ROWS_MAX).filter(({ source }) => source.trim() !== record.source.trim());
  let standsOut = false;
  let repeats = false;
  let isUsual = false;
  const figures: string[] = [];
  for (const [i, cell] of record.cells.slice(0, COLUMNS_MAX).entries()) {
    const text = cell.trim();
    if (!isPresent(text)) continue;
    const column = others.map(({ cells }) => cells[i]?.trim() ?? '').filter(isPresent);
    const same = column.filter((other) => other === text).length;
    if (column.filter(isFigure).length * 2 <= column.length) {
      repeats ||= same > 0;
      isUsual ||= same > 1 && same * 2 > others.length;
    } else if (!isFigure(text)) standsOut = true;
    else if (column.some((other) => formOf(other) === formOf(text))) figures.push(text);
  }
  if (standsOut) return isUsual || !areLabels(figures) ? 'unknown' : 'header';
  if (!areLabels(figures)) return 'row';
  if (isUsual) return 'much like a row';
  return repeats || figures.length > 0 ? 'like a row' : 'unknown';
}

const isPresent = (text: string): boolean => text !== '' && !MISSING_VALUE.test(text);

/** A date above amounts is a name, and has another form than they have. */
const formOf = (figure: string): string =>
  figure.replace(/^[-+]/, '').replace(/\d+([.,]\d+)?(?![.,]?\d)/g, '0');

/** Columns are also named by years, or by numbers that rise in even steps. */
function areLabels(figures: readonly string[]): boolean {
  if (figures.every((figure) => /^(19|20)\d\d$/.test(figure))) return true;
  const numbers = figures.map(Number);
  const step = numbers.length > 2 ? numbers[1]! - numbers[0]! : 1;
  return numbers.length > 1 && step > 0 && numbers.every((number, i) => number === numbers[0]! + i * step);
}

/** Whether a record that holds a wanted name is a row all the same, such as one of totals. */
export const isRowAmong = (record: Sampled, records: readonly Sampled[]): boolean =>
  lookOf(record, records) === 'row';

/** A file without a header would lose its first row. */
export function checkIsNoRow(header: Sampled, rows: readonly Sampled[], chunk: Chunk): void {
  const look = lookOf(header, rows);
  const what = `${chunk.name}: line ${header.line}, ${preview(header.source, 80)},`;
  const remedy =
    "If the file has no header, give readCsv the names of its columns, as in { header: ['id', 'name'] }.";
  if (look === 'like a row' || look === 'much like a row')
    chunk.notice(`${what} is taken as the header, though it could be a row. ${remedy}`);
  if (look !== 'row') return;
  refuse(
    'INPUT_AMBIGUOUS',
    `${what} looks like a row and not like a header. ${remedy} If it is the header, give { header: ${header.line} }.`,
  );
}

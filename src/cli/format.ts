// Rows as a table, JSON lines or CSV, a page at a time. Values are JSON, in the codec's tagged form.
import { printable } from '../base/printable.ts';
import type { Format } from './options.ts';
import { printableLines, write } from './output.ts';
import { isoTime } from './words.ts';

export interface Column<Row> {
  readonly name: string;
  /** `undefined` leaves the cell empty. */
  readonly value: (row: Row) => unknown;
  /** How a table shows it: as a date, as words of our own that need no quotes, or as a key that can be pasted back. */
  readonly as?: 'time' | 'words' | 'key';
}

type Pages<Row> = AsyncIterable<readonly Row[]> | Iterable<readonly Row[]>;

// One long cell must not push every other row off the screen.
const PADDED_WIDTH_MAX = 100;

export const chosenFormat = (format: Format | undefined): Format =>
  format ?? (process.stdout.isTTY ? 'table' : 'jsonl');

export function field<Row>(name: keyof Row & string, as?: Column<Row>['as']): Column<Row> {
  return { name, value: (row) => row[name], as };
}

/** Says how many rows it printed. JSON lines hold the whole row; the other formats hold the columns. */
export async function printRows<Row>(
  format: Format | undefined,
  columns: readonly Column<Row>[],
  pages: Pages<Row>,
): Promise<number> {
  const chosen = chosenFormat(format);
  if (chosen === 'csv') await write(`${columns.map(({ name }) => csvCell(name)).join(',')}\n`);
  const render = {
    table: chosen === 'table' ? await tableRenderer(columns) : undefined,
    jsonl: (rows: readonly Row[]) => rows.map((row) => JSON.stringify(row)),
    csv: (rows: readonly Row[]) =>
      rows.map((row) => columns.map(({ value }) => csvCell(value(row))).join(',')),
  }[chosen]!;
  let count = 0;
  for await (const rows of pages) {
    if (rows.length === 0) continue;
    count += rows.length;
    const text = `${render(rows).join('\n')}\n`;
    await write(process.stdout.isTTY ? printableLines(text) : text);
  }
  return count;
}

/** One record, with a column for each field. A table shows it as a list. */
export async function printRecord(
  format: Format | undefined,
  record: Record<string, unknown>,
): Promise<void> {
  const names = Object.keys(record);
  if (chosenFormat(format) !== 'table') {
    const columns = names.map((name) => field<typeof record>(name));
    await printRows(format, columns, [[record]]);
    return;
  }
  const width = Math.max(...names.map((name) => name.length));
  const lines = names.map((name) => `${name.padEnd(width)}  ${tableCell(record[name], 'words')}`.trimEnd());
  await write(`${lines.join('\n')}\n`);
}

/** The digits of a number or of a tagged bigint. */
function numberText(value: unknown): string | undefined {
  return typeof value === 'number' ? String(value) : (tagged(value, '$bigint') ?? tagged(value, '$number'));
}

function tagged(value: unknown, tag: string): string | undefined {
  if (typeof value !== 'object' || value === null || !(tag in value)) return undefined;
  const [body, ...others] = Object.values(value) as unknown[];
  return typeof body === 'string' && others.length === 0 ? body : undefined;
}

function plainText(value: unknown): string {
  if (value === undefined) return '';
  if (typeof value === 'string') return value;
  return numberText(value) ?? tagged(value, '$date') ?? JSON.stringify(value);
}

export function csvCell(value: unknown): string {
  let text = value === null ? '' : plainText(value);
  // A spreadsheet would run these as formulas. The apostrophe makes it show them as text.
  if (typeof value === 'string' && /^\s*[=+\-@]|^[\t\r]/.test(text) && !/^-\d+(\.\d+)?$/.test(text)) {
    text = `'${text}`;
  }
  return /[",;\t\r\n]/.test(text) || value === '' ? `"${text.replaceAll('"', '""')}"` : text;
}

// Text that would be invisible, or be taken for another type, as the key "1" for the key 1.
const NEEDS_QUOTES = /^$|^[\s"[{]|\s$|^(true|false|null|-?\d+(\.\d+)?(e[+-]\d+)?)$/;

export function tableCell(value: unknown, as?: Column<never>['as']): string {
  if (as === 'key') {
    // Unquoted, its own backslashes could not be told from those of its escapes.
    const isMixed = typeof value === 'string' && value.includes('\\') && printable(value) !== value;
    return isMixed ? printable(JSON.stringify(value)) : tableCell(value);
  }
  if (as && value === null) return '';
  if (as === 'time' && typeof value === 'number') return isoTime(value);
  const quoted = !as && typeof value === 'string' && NEEDS_QUOTES.test(value);
  return printable(quoted ? JSON.stringify(value) : plainText(value));
}

/** Columns are as wide as their cells so far, so that the table need not be held in memory. */
async function tableRenderer<Row>(
  columns: readonly Column<Row>[],
): Promise<(rows: readonly Row[]) => string[]> {
  const { default: stringWidth } = await import('string-width');
  const widthOf = (text: string): number => (/^[ -~]*$/.test(text) ? text.length : stringWidth(text));
  const widths = columns.map(() => 0);
  let numeric: boolean[] | undefined;
  return (rows) => {
    const lines = rows.map((row) => columns.map(({ value, as }) => tableCell(value(row), as)));
    if (!numeric) lines.unshift(columns.map(({ name }) => printable(name)));
    const right = (numeric ??= columns.map(
      ({ value, as = 'key' }) =>
        as === 'key' && rows.every((row) => numberText(value(row) ?? 0) !== undefined),
    ));
    for (const cells of lines) {
      cells.forEach(
        (cell, i) => (widths[i] = Math.max(widths[i]!, Math.min(widthOf(cell), PADDED_WIDTH_MAX))),
      );
    }
    const pad = (cell: string, i: number): string => {
      const space = ' '.repeat(Math.max(0, widths[i]! - widthOf(cell)));
      return right[i] ? space + cell : cell + space;
    };
    return lines.map((cells) => cells.map(pad).join('  ').trimEnd());
  };
}

import { preview, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import { isDate } from '../../base/realm.ts';
import type { Sink } from '../../contracts/sink.ts';
import { isRecord, toJson } from '../json.ts';
import { checkChoice, checkDelimiter, checkStrings } from '../options.ts';
import type { Parts } from '../parts.ts';
import type { Rendering } from './rendered.ts';
import { fileSink } from './sink.ts';

export interface WriteCsvOptions {
  /** The fields to write, in order, with dots for nested ones: `value.trips`. By default, all. */
  readonly columns?: readonly string[];
  /** One character. By default, a comma. */
  readonly delimiter?: string;
  /** `false` leaves out what only a spreadsheet needs: the BOM, and the apostrophe before formula-like text. */
  readonly spreadsheet?: boolean;
}

/** A storage format: how the file was begun. */
interface Layout {
  readonly columns: readonly string[];
  readonly delimiter: string;
}

/** The column of rows that are not objects. */
const VALUE = 'value';

/** Appends each row to a CSV file, exactly once. Nested objects are spread over columns. */
export function writeCsv<T = unknown>(path: string, options: WriteCsvOptions = {}): Sink<T> {
  const { delimiter = ',', spreadsheet = true } = options;
  return fileSink<T, Layout>(path, {
    name: 'writeCsv',
    kind: 'file-csv',
    check() {
      checkOptions(options, ['columns', 'delimiter', 'spreadsheet'], 'writeCsv');
      checkStrings('writeCsv', 'columns', options.columns);
      checkDelimiter('writeCsv', delimiter);
      checkChoice('writeCsv', 'spreadsheet', spreadsheet, [true, false]);
    },
    prepare: (parts, begun, name) => csvOf(parts, options, begun, name),
  });
}

/** How to write these rows to the file `name`, which has no layout yet at its start. */
export async function csvOf<T>(
  parts: Parts<T>,
  options: WriteCsvOptions,
  begun: Layout | undefined,
  name: string,
): Promise<Rendering<T, Layout>> {
  const { delimiter = ',', spreadsheet = true } = options;
  const layout = { columns: options.columns ?? begun?.columns ?? (await columnsOf(parts)), delimiter };
  if (
    begun &&
    JSON.stringify([begun.columns, begun.delimiter]) !== JSON.stringify([layout.columns, delimiter])
  ) {
    refuse(
      'OUTPUT_COLUMNS',
      `Cannot write ${name}: it was begun with other columns or another delimiter. ${MOVE_AWAY}`,
    );
  }
  const line = (cells: readonly unknown[]): string =>
    `${cells.map((cell) => quote(textOf(cell, spreadsheet), delimiter)).join(delimiter) || '""'}\r\n`;
  const spread = spreader(layout.columns, options.columns !== undefined, name);
  const head = begun ? '' : (spreadsheet ? '\ufeff' : '') + line(layout.columns);
  return { head, layout, textOf: (rows) => rows.map((row) => line(spread(recordOf(row)))).join('') };
}

/** Refuses a row that no columns could hold, which takes a dot in a field's name. */
export function checkFields(row: unknown, name: string): void {
  if (!isRecord(row) || !hasDots(row)) return;
  const finder = columnFinder();
  finder.add(row);
  spreader(finder.columns(), false, name)(row);
}

function hasDots(record: Record<string, unknown>): boolean {
  for (const field in record) {
    const value = record[field];
    if (field.includes('.') || (typeof value === 'object' && isRecord(value) && hasDots(value))) return true;
  }
  return false;
}

const MOVE_AWAY = 'Move it away and run again: the rows still to be written go to a new file.';

const recordOf = (row: unknown): Record<string, unknown> => (isRecord(row) ? row : { [VALUE]: row });

async function columnsOf(parts: Parts<unknown>): Promise<string[]> {
  const finder = columnFinder();
  for await (const rows of parts) for (const row of rows) finder.add(row);
  return finder.columns();
}

/** Every field of the rows. One that is null here and an object there is spread like the object. */
function columnFinder(): { add(row: unknown): void; columns(): string[] } {
  const holdsValue = new Map<string, boolean>();
  const parents = new Set<string>();
  const visit = (record: Record<string, unknown>, prefix: string): void => {
    for (const [field, value] of Object.entries(record)) {
      const path = prefix + field;
      if (isRecord(value) && Object.keys(value).length > 0) {
        parents.add(path);
        visit(value, `${path}.`);
      } else {
        holdsValue.set(path, holdsValue.get(path) === true || !(isEmpty(value) || isRecord(value)));
      }
    }
  };
  return {
    add: (row) => visit(recordOf(row), ''),
    columns() {
      const columns = [...holdsValue]
        .filter(([path, holds]) => holds || !parents.has(path))
        .map(([path]) => path);
      return columns.length > 0 ? columns : [VALUE];
    },
  };
}

const isEmpty = (value: unknown): boolean => value === null || value === undefined;

/** Puts a row's fields in their columns. Unless these were `chosen`, a field without one is refused. */
function spreader(
  columns: readonly string[],
  chosen: boolean,
  name: string,
): (record: Record<string, unknown>) => unknown[] {
  const places = new Map(columns.map((column, i) => [column, i]));
  const parents = new Set(
    columns.flatMap((column) => [...column.matchAll(/\./g)].map(({ index }) => column.slice(0, index))),
  );
  const badColumns = (why: string): never => refuse('OUTPUT_COLUMNS', `Cannot write ${name}: ${why}`);
  const visit = (record: Record<string, unknown>, prefix: string, cells: unknown[]): unknown[] => {
    for (const [field, value] of Object.entries(record)) {
      const path = prefix + field;
      const place = places.get(path);
      if (isEmpty(value)) continue;
      if (isRecord(value) && (place === undefined || parents.has(path))) {
        visit(value, `${path}.`, cells);
      } else if (place !== undefined) {
        if (cells[place] !== null)
          badColumns(`two fields of a row belong in the column ${preview(path)}. Rename one.`);
        cells[place] = value;
      } else if (!chosen) {
        badColumns(
          `a row has the field ${preview(path)}, but the file's columns are ${preview(columns)}. ${MOVE_AWAY} ` +
            'To fix the columns beforehand, give writeCsv the option `columns`.',
        );
      }
    }
    return cells;
  };
  return (record) => visit(record, '', new Array<unknown>(columns.length).fill(null));
}

/** A spreadsheet runs a cell that starts like this. A negative number is harmless. */
const FORMULA = /^(?!-\d+(\.\d+)?$)([\t\r]|\s*[-=+@＝＋－＠])/;

function textOf(value: unknown, spreadsheet: boolean): string {
  if (typeof value === 'string') return spreadsheet && FORMULA.test(value) ? `'${value}` : value;
  if (typeof value !== 'object' || value === null) return String(value ?? '');
  return isDate(value) && !Number.isNaN(value.getTime()) ? value.toISOString() : toJson(value);
}

/** Any usual delimiter is quoted, since a spreadsheet splits at the one of its own locale. */
function quote(text: string, delimiter: string): string {
  return /[",;\t\r\n]|^\s|\s$/.test(text) || text.includes(delimiter)
    ? `"${text.replaceAll('"', '""')}"`
    : text;
}

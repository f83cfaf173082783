import { preview, refuse } from '../../../base/errors.ts';
import { checkOptions } from '../../../base/options.ts';
import { checkChoice, checkDelimiter, checkStrings } from '../../options.ts';
import { FILE_OPTIONS, type ReadFileOptions } from '../source.ts';

interface Values {
  string: string;
  number: number;
  bigint: bigint;
  decimal: string;
  boolean: boolean;
  time: number;
}

type CsvType = keyof Values;

/** A column's type, with `?` when a cell may be empty. A time is epoch milliseconds, and a decimal a string. */
export type CsvColumn =
  | CsvType
  | `${CsvType}?`
  | {
      readonly type: 'time' | 'time?';
      /** Luxon's tokens, as in `dd/MM/yyyy HH:mm`; or `seconds`, `milliseconds`, `microseconds` or `excel`. */
      readonly format?: string;
      /** The zone of times that name none, such as `Europe/London`. By default, UTC. */
      readonly zone?: string;
    };

type ValueOf<C> = C extends { readonly type: infer Type }
  ? ValueOf<Type>
  : C extends `${infer Type extends CsvType}?`
    ? Values[Type] | null
    : Values[C & CsvType];

export type Columns = Readonly<Record<string, CsvColumn>>;

/** The row that `readCsv` makes of these columns. */
export type CsvRow<C extends Columns> = { -readonly [Name in keyof C]: ValueOf<C[Name]> } & {};

export interface ReadCsvOptions<C extends Columns = Columns> extends ReadFileOptions {
  /** The columns to read, and their types. Without it, every column is read as text. */
  readonly columns?: C;
  /** One character. By default it is detected among comma, semicolon, tab and bar. */
  readonly delimiter?: string;
  /** `false` makes a quote an ordinary character. With `true`, a quoted cell is one even if its lines look like rows. */
  readonly quote?: boolean;
  /** The decimal mark. By default it is detected. */
  readonly decimal?: '.' | ',';
  /** The line that holds the header, or the names of the columns when the file has none. */
  readonly header?: number | readonly string[];
  /** The texts that mean "no value" in a column marked `?`, besides an empty cell. They replace the usual ones. */
  readonly missing?: readonly string[];
}

export interface ColumnSpec {
  readonly name: string;
  readonly type: CsvType;
  readonly optional: boolean;
  readonly format?: string;
  readonly zone?: string;
}

export function checkCsvOptions(options: ReadCsvOptions): void {
  checkOptions(
    options,
    ['columns', 'delimiter', 'quote', 'decimal', 'header', 'missing', ...FILE_OPTIONS],
    'readCsv',
  );
  checkChoice('readCsv', 'quote', options.quote, [true, false]);
  checkChoice('readCsv', 'decimal', options.decimal, ['.', ',']);
  checkDelimiter('readCsv', options.delimiter);
  checkStrings('readCsv', 'missing', options.missing);
  const { header } = options;
  if (!(Number.isInteger(header) && Number(header) > 0)) checkStrings('readCsv', 'header', header);
  specsOf(options.columns);
}

export function specsOf(columns: Columns | undefined): ColumnSpec[] | undefined {
  if (columns === undefined) return undefined;
  if (typeof columns !== 'object' || Array.isArray(columns) || Object.keys(columns ?? {}).length === 0) {
    refuse(
      'USAGE',
      `The "columns" of readCsv must give names and types, as in { fare: 'number' }, not ${preview(columns)}.`,
    );
  }
  return Object.entries(columns).map(([name, column]) => {
    const given = typeof column === 'string' ? { type: column } : { ...column };
    checkOptions(given, ['type', 'format', 'zone'], `The column "${name}"`);
    const [, type, mark] =
      /^(string|number|bigint|decimal|boolean|time)(\??)$/.exec(String(given.type)) ?? [];
    if (!type || (type !== 'time' && Object.keys(given).length > 1)) {
      refuse(
        'USAGE',
        `The column "${name}" cannot be ${preview(column)}. Use 'string', 'number', 'bigint', 'decimal', ` +
          "'boolean' or 'time', with ? if it may be empty, or { type: 'time', format, zone }.",
      );
    }
    return { ...given, name, type: type as CsvType, optional: mark === '?' };
  });
}

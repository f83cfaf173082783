// The `columns` option, which has the type names of `readCsv`.
import { preview, refuse } from '../../../base/errors.ts';
import { checkOptions } from '../../../base/options.ts';
import { isRecord } from '../../json.ts';

export type TypeName = 'string' | 'number' | 'bigint' | 'decimal' | 'boolean' | 'time';

/** A column's type, with `?` when it may be null. A bare `'decimal'` has a precision of 38 and a scale of 18. */
export type ParquetColumn =
  | TypeName
  | `${TypeName}?`
  | {
      readonly type: 'decimal' | 'decimal?';
      /** The digits after the point. */
      readonly scale: number;
      /** The digits on both sides of it. By default 38, which is the most. */
      readonly precision?: number;
    };

export interface Declared {
  readonly name: string;
  readonly type: TypeName;
  readonly isNullable: boolean;
}

export interface Written extends Declared {
  /** These two matter to a decimal only. */
  readonly precision: number;
  readonly scale: number;
}

/** The most that DuckDB and Spark read exactly. DuckDB reads a wider decimal as a float. */
export const PRECISION_MAX = 38;
const SCALE_DEFAULT = 18;

export function entriesOf(columns: unknown, what: string): [string, unknown][] {
  if (isRecord(columns) && Object.keys(columns).length > 0) return Object.entries(columns);
  refuse(
    'USAGE',
    `The "columns" of ${what} must give names and types, as in { fare: 'decimal' }, not ${preview(columns)}.`,
  );
}

export function declared(name: string, type: unknown, what: string): Declared {
  const match = typeof type === 'string' && /^(string|number|bigint|decimal|boolean|time)(\??)$/.exec(type);
  if (match) return { name, type: match[1] as TypeName, isNullable: match[2] === '?' };
  refuse(
    'USAGE',
    `The column "${name}" of ${what} cannot be ${preview(type)}. Use 'string', 'number', 'bigint', 'decimal', ` +
      "'boolean' or 'time', with ? if it may be null.",
  );
}

export function writtenColumns(columns: unknown): Written[] {
  return entriesOf(columns, 'parquet').map(([name, given]) => {
    if (name === '') refuse('USAGE', 'A column of parquet has an empty name. Give it one.');
    const column = declared(name, isRecord(given) ? given.type : given, 'parquet');
    if (!isRecord(given)) return { ...column, precision: PRECISION_MAX, scale: SCALE_DEFAULT };
    const what = `The column "${name}" of parquet`;
    if (column.type !== 'decimal')
      refuse('USAGE', `${what} takes no options, as only a decimal does. Write ${preview(given.type)}.`);
    checkOptions(given, ['type', 'scale', 'precision'], what);
    const { precision = PRECISION_MAX, scale } = given;
    if (!isWithin(precision, 1, PRECISION_MAX)) {
      refuse(
        'USAGE',
        `${what} needs a "precision" from 1 to ${PRECISION_MAX}, not ${preview(precision)}. ` +
          "Write longer numbers as 'string'.",
      );
    }
    if (!isWithin(scale, 0, precision)) {
      refuse(
        'USAGE',
        `${what} needs a "scale", its digits after the point, from 0 to ${precision}, not ${preview(scale)}.`,
      );
    }
    return { ...column, precision, scale };
  });
}

const isWithin = (value: unknown, least: number, most: number): value is number =>
  typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most;

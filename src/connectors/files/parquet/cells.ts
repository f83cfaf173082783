// A row's values as a file holds them. A value is kept exactly, or refused. Its row is committed by then, so the way
// out of a refusal is always a change to the columns.
import { types } from 'node:util';
import { isDecimal, plainDecimal } from '../../../base/decimal.ts';
import { preview, refuse } from '../../../base/errors.ts';
import { parseIso, TIME_MAX_MS } from '../../../base/time.ts';
import { isRecord } from '../../json.ts';
import { PRECISION_MAX, type TypeName, type Written } from './columns.ts';

/** A decimal is a bigint without its point, and a time is one of microseconds. */
export type Cell = string | number | bigint | boolean | null;

/** A name such as `value.total` reaches into nested objects, as in `writeCsv`. */
export function fieldOf(row: Record<string, unknown>, name: string): unknown {
  if (Object.hasOwn(row, name)) return row[name];
  for (let dot = name.indexOf('.'); dot >= 0; dot = name.indexOf('.', dot + 1)) {
    const inner = fieldOf(row, name.slice(0, dot));
    const value = isRecord(inner) ? fieldOf(inner, name.slice(dot + 1)) : undefined;
    if (value !== undefined) return value;
  }
  return undefined;
}

export function cellOf(value: unknown, column: Written): Cell {
  if (value !== null && value !== undefined) return CELLS[column.type](value, column);
  if (column.isNullable) return null;
  refuse(
    'OUTPUT_COLUMNS',
    `The Parquet column "${column.name}" needs a value, but a row ${value === null ? 'has null' : 'lacks that field'}. ` +
      `Check the name, or declare the column as '${column.type}?'.`,
  );
}

const CELLS: Record<TypeName, (value: unknown, column: Written) => Cell> = {
  string(value, column) {
    if (typeof value === 'object') return mismatch(value, column);
    const text = String(value);
    if (!/\p{Surrogate}/u.test(text)) return text;
    const why = 'it has half of a character, which UTF-8 cannot hold, as after a slice through an emoji';
    return unfit(value, column, why, 'Leave the column out, and repair later rows with toWellFormed().');
  },
  number(value, column) {
    if (typeof value === 'number') return value;
    const isExact = typeof value === 'bigint' && Number.isSafeInteger(Number(value));
    return isExact ? Number(value) : mismatch(value, column);
  },
  bigint(value, column) {
    if (typeof value !== 'bigint' && !Number.isSafeInteger(value)) return mismatch(value, column);
    const whole = BigInt(value as bigint | number);
    if (BigInt.asIntN(64, whole) === whole) return whole;
    const advice = "Declare the column as { type: 'decimal', scale: 0 }, or as 'string'.";
    return unfit(value, column, 'it needs more than 64 bits', advice);
  },
  decimal(value, column) {
    const plain = typeof value === 'object' ? undefined : plainDecimal(String(value));
    if (plain === undefined) return mismatch(value, column);
    const [whole, fraction] = sidesOf(plain);
    const digits = whole.replace(/^-?0?/, '').length;
    const { precision, scale } = column;
    if (digits <= precision - scale && fraction.length <= scale)
      return BigInt(whole + fraction.padEnd(scale, '0'));
    const wanted = Math.min(Math.max(scale, fraction.length), PRECISION_MAX - digits);
    const type = wanted < fraction.length ? "'string'" : `{ type: 'decimal', scale: ${wanted} }`;
    const why = `there is room for ${precision - scale} digits before the point and ${scale} after it`;
    const advice =
      `Nothing is rounded. Declare the column as ${type}. Then query the earlier files apart from the later ` +
      'ones, since DuckDB rounds the files of one query to one type.';
    return unfit(value, column, why, advice);
  },
  boolean: (value, column) => (typeof value === 'boolean' ? value : mismatch(value, column)),
  time(value, column) {
    const ms = typeof value === 'string' ? parseIso(value) : types.isDate(value) ? value.getTime() : value;
    if (typeof ms !== 'number' || !(Math.abs(ms) <= TIME_MAX_MS)) return mismatch(value, column);
    if (typeof value !== 'string' && Number.isInteger(ms)) return BigInt(ms) * 1000n;
    // The digits below a millisecond are a number's decimals, or what a text has after its first three.
    const [whole, finer] =
      typeof value === 'string'
        ? ['0', /[.,]\d{3}(\d*?)0*(?!\d)/.exec(value)?.[1] ?? '']
        : sidesOf(plainDecimal(String(ms))!);
    if (finer.length > 3) {
      const advice = `Nothing is rounded. Declare the column as '${typeof value}'.`;
      return unfit(value, column, 'it is finer than a microsecond', advice);
    }
    const micros = BigInt(whole + finer.padEnd(3, '0'));
    return typeof value === 'string' ? BigInt(ms) * 1000n + micros : micros;
  },
};

/** What is before a plain decimal's point, and what is after it without trailing zeros. */
function sidesOf(plain: string): [string, string] {
  const point = plain.indexOf('.');
  return point < 0 ? [plain, ''] : [plain.slice(0, point), plain.slice(point + 1).replace(/0+$/, '')];
}

function mismatch(value: unknown, column: Written): never {
  const type = typeFor(value);
  const advice =
    type && type !== column.type
      ? `Declare the column as '${type}'.`
      : isRecord(value)
        ? `Name its fields as columns, such as '${column.name}.${Object.keys(value)[0] ?? 'id'}'.`
        : 'Leave the column out, and convert that field in later rows.';
  return unfit(value, column, `it is declared as '${column.type}'`, advice);
}

function typeFor(value: unknown): string | undefined {
  if (typeof value === 'object') return types.isDate(value) ? 'time' : undefined;
  const isExact = typeof value === 'string' && value.length <= PRECISION_MAX && isDecimal(value);
  return isExact ? 'decimal' : typeof value;
}

function unfit(value: unknown, { name }: Written, why: string, advice: string): never {
  refuse(
    'OUTPUT_COLUMNS',
    `The Parquet column "${name}" cannot hold ${preview(value, 80)}: ${why}. ${advice}`,
  );
}

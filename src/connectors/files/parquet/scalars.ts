// What a single value becomes, by its type in the file and the type that was asked for.
import { isUtf8 } from 'node:buffer';
import type { LogicalType, SchemaElement, TimeUnit } from 'hyparquet';
import { DECIMAL_DIGITS_MAX, plainDecimal, withPoint } from '../../../base/decimal.ts';
import { TIME_MAX_MS } from '../../../base/time.ts';
import type { TypeName } from './columns.ts';
import type { Convert } from './cursor.ts';
import { widthOf } from './encodings.ts';
import { demand, unsupported } from './faults.ts';

export interface Remarks {
  /** Makes the row a dead letter. */
  reject(cause: string): void;
  notice(message: string): void;
}

/** A column's kind, in words, and how it is read: by `own` unless a type is asked for. */
export type Scalar = { readonly kind: string; readonly own: Convert } & Partial<Record<TypeName, Convert>>;

type Whole = (data: Buffer, start: number, end: number) => number | bigint;

const DAY_MS = 86_400_000;
const DIGITS: Readonly<Record<TimeUnit, number>> = { MILLIS: 3, MICROS: 6, NANOS: 9 };
/** The Julian day of 1 January 1970. */
const EPOCH_DAY = 2_440_588;
/** DuckDB writes its infinite times as this and its negative, in any unit. */
const ENDLESS = 2n ** 63n - 1n;

export function scalarOf(element: SchemaElement, name: string, remarks: Remarks): Scalar {
  const logical = element.logical_type ?? logicalOf(element);
  const { type } = element;
  const width = widthOf(element);
  const column = `The column "${name}"`;
  const needs = (isRight: boolean): void =>
    demand(isRight, `"${name}" is a ${logical?.type} stored as ${type}`);
  demand(type === 'BYTE_ARRAY' || width! > 0, `"${name}" has no type`);
  const isWhole = type === 'INT32' || type === 'INT64';
  const signed: Whole = type === 'INT32' ? (data, at) => data.readInt32LE(at) : int64;
  switch (logical ? logical.type : element.type!) {
    case 'NULL':
      return nothing();
    case 'BOOLEAN': {
      const own: Convert = (data, at) => data[at] === 1;
      return { kind: 'booleans', own, boolean: own };
    }
    case 'INT32':
    case 'INT64':
      return integers(signed, column, remarks);
    case 'INTEGER':
      needs(isWhole);
      if (logical?.type === 'INTEGER' && logical.isSigned) return integers(signed, column, remarks);
      return integers(type === 'INT32' ? (data, at) => data.readUInt32LE(at) : uint64, column, remarks);
    case 'FLOAT':
      return floats((data, at) => data.readFloatLE(at));
    case 'DOUBLE':
      return floats((data, at) => data.readDoubleLE(at));
    case 'FLOAT16':
      needs(width === 2);
      return floats((data, at) => float16(data.readUInt16LE(at)));
    case 'DECIMAL': {
      const { scale } = logical as { scale: number };
      needs((isWhole || type!.endsWith('BYTE_ARRAY')) && scale >= 0 && scale <= DECIMAL_DIGITS_MAX);
      return decimals(isWhole ? signed : bigEndian, scale, column, remarks);
    }
    case 'STRING':
    case 'ENUM':
    case 'JSON': {
      needs(type!.endsWith('BYTE_ARRAY'));
      const own = text(column, remarks);
      return { kind: 'text', own, string: own };
    }
    case 'UUID': {
      needs(width === 16);
      const own: Convert = (data, start, end) =>
        data.toString('hex', start, end).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
      return { kind: 'UUIDs', own, string: own };
    }
    case 'BYTE_ARRAY':
    case 'FIXED_LEN_BYTE_ARRAY':
    case 'BSON':
    case 'GEOMETRY':
    case 'GEOGRAPHY':
      return { kind: 'bytes', own: bytes, string: text(column, remarks) };
    case 'DATE':
      needs(type === 'INT32');
      return dates(column, remarks);
    case 'TIME':
      needs(isWhole);
      return timesOfDay(signed, DIGITS[(logical as { unit: TimeUnit }).unit], column, remarks);
    case 'TIMESTAMP':
      needs(type === 'INT64');
      return timestamps(int64, DIGITS[(logical as { unit: TimeUnit }).unit], column, remarks);
    case 'INT96':
      return timestamps(int96, 9, column, remarks);
    case 'INTERVAL':
      needs(width === 12);
      return { kind: 'intervals', own: interval };
    default:
      return unknownType(name, logical?.type);
  }
}

export function unknownType(name: string, type: string | undefined): never {
  unsupported(
    `its column "${name}" has ${type ? `the type ${type}, which is not read` : 'a type that is not known'}. ` +
      'Leave it out of "columns", or export it as text.',
  );
}

/** Older writers give only a converted type. */
function logicalOf({
  converted_type: old,
  scale = 0,
  precision = 0,
}: SchemaElement): LogicalType | undefined {
  if (old === undefined) return undefined;
  const [family, detail] = old.split('_');
  if (family === 'INT' || family === 'UINT')
    return { type: 'INTEGER', bitWidth: Number(detail), isSigned: family === 'INT' };
  if (family === 'TIME' || family === 'TIMESTAMP')
    return { type: family, isAdjustedToUTC: true, unit: detail as TimeUnit };
  if (old === 'DECIMAL') return { type: old, scale, precision };
  return { type: old === 'UTF8' ? 'STRING' : old } as LogicalType;
}

function nothing(): Scalar {
  const own = (): null => null;
  return { kind: 'nulls', own, string: own, number: own, bigint: own, decimal: own, boolean: own, time: own };
}

/** A number where that is exact, since a bigint costs far more. */
function int64(data: Buffer, at: number): number | bigint {
  const number = data.readInt32LE(at + 4) * 2 ** 32 + data.readUInt32LE(at);
  return Number.isSafeInteger(number) ? number : data.readBigInt64LE(at);
}

const uint64: Whole = (data, at) => (data[at + 7]! < 128 ? int64(data, at) : data.readBigUInt64LE(at));

const int96: Whole = (data, at) =>
  BigInt(data.readInt32LE(at + 8) - EPOCH_DAY) * 86_400_000_000_000n + data.readBigInt64LE(at);

function bigEndian(data: Buffer, start: number, end: number): number | bigint {
  // Leading bytes that only repeat the sign say nothing.
  while (end - start > 6 && data[start] === (data[start + 1]! < 128 ? 0 : 255)) start++;
  if (end - start <= 6) return start === end ? 0 : data.readIntBE(start, end - start);
  return BigInt.asIntN(8 * (end - start), BigInt(`0x${data.toString('hex', start, end)}`));
}

function float16(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  const special = fraction === 0 ? Infinity : NaN;
  const size = exponent === 31 ? special : (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
  return bits >> 15 ? -size : size;
}

const floats = (own: Convert): Scalar => ({ kind: 'floating-point numbers', own, number: own });

const bytes: Convert = (data, start, end) => new Uint8Array(data.subarray(start, end));

const interval: Convert = (data, at) => ({
  months: data.readUInt32LE(at),
  days: data.readUInt32LE(at + 4),
  milliseconds: data.readUInt32LE(at + 8),
});

function text(column: string, remarks: Remarks): Convert {
  return (data, start, end) => {
    const string = data.toString('utf8', start, end);
    if (string.includes('\ufffd') && !isUtf8(data.subarray(start, end)))
      remarks.reject(`${column} has text that is not valid UTF-8.`);
    return string;
  };
}

function integers(read: Whole, column: string, remarks: Remarks): Scalar {
  const digits: Convert = (data, start, end) => String(read(data, start, end));
  const unless =
    (onBigint: () => void): Convert =>
    (data, start, end) => {
      const whole = read(data, start, end);
      if (typeof whole === 'bigint') onBigint();
      return whole;
    };
  const notice = `${column} has integers beyond 2^53, which are read as bigints.`;
  return {
    kind: 'integers',
    own: unless(() => remarks.notice(notice)),
    number: unless(() => remarks.reject(`${column} has an integer beyond 2^53. Declare it as 'bigint'.`)),
    bigint: (data, start, end) => BigInt(read(data, start, end)),
    decimal: digits,
    string: digits,
  };
}

function decimals(read: Whole, scale: number, column: string, remarks: Remarks): Scalar {
  const own = (data: Buffer, start: number, end: number): string => {
    const whole = read(data, start, end);
    return whole < 0 ? `-${withPoint(String(-whole), scale)}` : withPoint(String(whole), scale);
  };
  const number: Convert = (data, start, end) => {
    const exact = own(data, start, end);
    if (plainDecimal(String(Number(exact))) !== (scale > 0 ? exact.replace(/\.?0*$/, '') : exact))
      remarks.reject(`${column} has ${exact}, which a number would round. Declare it as 'decimal'.`);
    return Number(exact);
  };
  const bigint: Convert = (data, start, end) => BigInt(read(data, start, end));
  return { kind: 'decimals', own, decimal: own, string: own, number, ...(scale === 0 && { bigint }) };
}

/** Gives whether a `Date` can hold the time, and rejects the row if not. */
function isInRange(ms: number, column: string, remarks: Remarks): boolean {
  if (Math.abs(ms) <= TIME_MAX_MS) return true;
  remarks.reject(
    `${column} has a time that is infinite, or beyond the range of a Date. Leave it out of "columns".`,
  );
  return false;
}

function dates(column: string, remarks: Remarks): Scalar {
  const time = (data: Buffer, at: number): number | null => {
    const ms = data.readInt32LE(at) * DAY_MS;
    return isInRange(ms, column, remarks) ? ms : null;
  };
  // Neighbouring rows mostly have the same date, and spelling one is slow.
  let last: { ms: number | null; text: string | null } = { ms: null, text: null };
  const own: Convert = (data, at) => {
    const ms = time(data, at);
    if (ms !== last.ms) last = { ms, text: ms === null ? null : new Date(ms).toISOString().slice(0, -14) };
    return last.text;
  };
  return { kind: 'dates', own, string: own, time };
}

/** Divides ticks of a second with so many `digits` into whole milliseconds, rounded down, and the ticks left. */
function split(ticks: number | bigint, digits: number): [ms: number, rest: number] {
  const perMs = 10 ** (digits - 3);
  if (typeof ticks === 'number') {
    const rest = ((ticks % perMs) + perMs) % perMs;
    return [(ticks - (ticks % perMs)) / perMs - (ticks % perMs < 0 ? 1 : 0), rest];
  }
  if (ticks === ENDLESS || ticks === -ENDLESS) return [Infinity, 0];
  const rest = Number(ticks % BigInt(perMs));
  return [Number(ticks / BigInt(perMs)) - (rest < 0 ? 1 : 0), (rest + perMs) % perMs];
}

/** ISO 8601 with every digit, and without the zone. */
const spell = (ms: number, rest: number, digits: number): string =>
  new Date(ms).toISOString().slice(0, -1) + (digits > 3 ? String(rest).padStart(digits - 3, '0') : '');

function timestamps(read: Whole, digits: number, column: string, remarks: Remarks): Scalar {
  const notice = `${column} has times finer than a millisecond, which are rounded down. To keep every digit, declare it as 'string'.`;
  const own: Convert = (data, start, end) => {
    const [ms, rest] = split(read(data, start, end), digits);
    if (!isInRange(ms, column, remarks)) return null;
    if (rest > 0) remarks.notice(notice);
    return ms;
  };
  const string: Convert = (data, start, end) => {
    const [ms, rest] = split(read(data, start, end), digits);
    return isInRange(ms, column, remarks) ? `${spell(ms, rest, digits)}Z` : null;
  };
  return { kind: 'timestamps', own, time: own, string };
}

function timesOfDay(read: Whole, digits: number, column: string, remarks: Remarks): Scalar {
  const own: Convert = (data, start, end) => {
    const [ms, rest] = split(read(data, start, end), digits);
    if (ms === DAY_MS && rest === 0) return '24:00:00';
    if (ms >= 0 && ms < DAY_MS)
      return spell(ms, rest, digits)
        .slice(11)
        .replace(/\.?0*$/, '');
    remarks.reject(`${column} has a time of day that is outside the day.`);
    return null;
  };
  return { kind: 'times of day', own, string: own };
}

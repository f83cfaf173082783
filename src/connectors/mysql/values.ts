// A row's values as literals of their columns' types. What the server converts, it may change, and it would take the
// number 0 as equal to any text.
import { preview } from '../../base/errors.ts';
import { isBytes, isDate, isPlainObject, isSet } from '../../base/realm.ts';
import { Unfit } from '../sql-rows.ts';
import { decimalLiteral, floatLiteral, integerLiteral, type Lose } from './numbers.ts';
import { bytesLiteral, textLiteral } from './sql.ts';
import { dateLiteral, instantLiteral, timeLiteral } from './times.ts';

export interface ColumnType {
  /** Such as `decimal`, and all of it: `decimal(10,2) unsigned`. */
  readonly name: string;
  readonly text: string;
  readonly length: number | undefined;
  readonly scale: number | undefined;
  /** The server would put the time or the next number in the place of a NULL, also in an update. */
  readonly fillsNull: boolean;
}

export function parseType(text: string, fillsNull: boolean): ColumnType {
  const [, name, ...sizes] = /^(\w+)(?:\((\d+)(?:,(\d+))?\))?/.exec(text)!;
  const [length, scale] = sizes.map((size) => (size ? Number(size) : undefined));
  return { name: name!.replace(/^(tiny|small|medium|big|long)/, ''), text, length, scale, fillsNull };
}

function wellFormed(text: string): string {
  if (/\p{Cs}/u.test(text))
    throw new Unfit(`${preview(text, 60)} has a lone surrogate, which MySQL cannot hold`);
  return text;
}

/** If it `isBinary`, the server keeps it as numbers and not as text. */
function jsonOf(value: unknown, isBinary: boolean): string {
  if (value === null || value === undefined) return 'null';
  if (typeof value === 'string') return JSON.stringify(wellFormed(value));
  if (typeof value === 'bigint' && isBinary && (value >= 2n ** 64n || value < -(2n ** 63n)))
    throw new Unfit(`${value} has more than 64 bits, and a JSON column would round it`);
  if (typeof value === 'bigint' || typeof value === 'boolean' || Number.isFinite(value)) return String(value);
  if (isDate(value) && !Number.isNaN(value.getTime())) return JSON.stringify(value);
  if (Array.isArray(value) || isSet(value)) return `[${Array.from(value, (item) => jsonOf(item, isBinary))}]`;
  if (!isPlainObject(value)) throw new Unfit(`${preview(value, 60)} has no form in JSON`);
  const fields = Object.entries(value).filter(([, child]) => child !== undefined);
  return `{${fields.map(([name, child]) => `${jsonOf(name, isBinary)}:${jsonOf(child, isBinary)}`)}}`;
}

function textOf(value: unknown): string {
  if (typeof value === 'string') return wellFormed(value);
  if (['number', 'bigint', 'boolean'].includes(typeof value)) return String(value);
  if (isBytes(value)) throw new Unfit('is bytes, and its column holds text');
  const json = jsonOf(value, false);
  return isDate(value) ? json.slice(1, -1) : json;
}

/** The server drops spaces that do not fit, and those at the end of a CHAR, and would not find the row by them. */
function charactersLiteral(value: unknown, { name, length }: ColumnType): string {
  const text = name === 'char' ? textOf(value).replace(/(?<! ) +$/, '') : textOf(value);
  if (text.length > length! && [...text].length > length!)
    throw new Unfit(`${preview(text, 60)} is too long for a ${name}(${length})`);
  return textLiteral(text);
}

/** The server takes digits that are not among the choices for a position in their list. */
function choiceLiteral(value: unknown, type: ColumnType): string {
  const isList = type.name === 'set' && (Array.isArray(value) || isSet(value));
  const text = isList ? Array.from(value, textOf).join() : textOf(value);
  if (/^\s*[-+]?\d+\s*$/.test(text) && !type.text.includes(`'${text}'`))
    throw new Unfit(`${preview(value, 60)} is not in ${type.text}`);
  return textLiteral(text);
}

function binaryLiteral(value: unknown, { name, length }: ColumnType): string {
  const bytes = isBytes(value) ? value : Buffer.from(textOf(value));
  if (name === 'binary' && bytes.length !== length)
    throw new Unfit(`has ${bytes.length} bytes, and its column holds exactly ${length}`);
  return bytesLiteral(bytes);
}

/** The server would read 24 as the year 2024, and -1 as 64 bits. */
function inRange(value: unknown, least: bigint, most: bigint): string {
  const digits = integerLiteral(value);
  if (BigInt(digits) < least || BigInt(digits) > most)
    throw new Unfit(`${digits} is not from ${least} to ${most}`);
  return digits;
}

export function literalOf(value: unknown, type: ColumnType, lose: Lose): string {
  const { name, length = 0, scale } = type;
  if (value === null) {
    if (type.fillsNull)
      throw new Unfit('is null, for which the server would make up another. Leave the field out');
    return 'NULL';
  }
  switch (name) {
    case 'int':
      return integerLiteral(value);
    case 'decimal':
      return decimalLiteral(value, scale!, lose);
    case 'float':
    case 'double':
      return floatLiteral(value, name === 'float', scale, lose);
    case 'bit':
      return inRange(value, 0n, 2n ** BigInt(length) - 1n);
    case 'year':
      return inRange(value, 1901n, 2155n);
    case 'date':
      return dateLiteral(value, lose);
    case 'datetime':
    case 'timestamp':
      return instantLiteral(value, length, lose);
    case 'time':
      return timeLiteral(value, length, lose);
    case 'char':
    case 'varchar':
      return charactersLiteral(value, type);
    case 'text':
      return textLiteral(textOf(value));
    case 'enum':
    case 'set':
      return choiceLiteral(value, type);
    case 'json':
    case 'jsontext':
      return textLiteral(jsonOf(value, name === 'json'));
    case 'binary':
    case 'varbinary':
    case 'blob':
      return binaryLiteral(value, type);
    default:
      return isBytes(value) ? bytesLiteral(value) : textLiteral(textOf(value));
  }
}

// Reads the server's text for a value. The client's own parsers are global, follow the machine's time zone, and
// round the numbers in a numeric[].
import type { Key } from '../../../base/key.ts';
import { parseJson } from '../../json.ts';

export type KeyPart = Exclude<Key, readonly unknown[]>;
export type Parse<T = unknown> = (text: string) => T;
/** The client's reader of an array's text. */
export type ParseArray = (text: string, item: Parse) => unknown[];

const asText: Parse<string> = (text) => text;
const asBoolean: Parse<boolean> = (text) => text === 't';
const asBytes: Parse = (text) => Buffer.from(text.slice(2), 'hex');

function asInteger(text: string): number | bigint {
  const number = Number(text);
  return Number.isSafeInteger(number) ? number : BigInt(text);
}

function asJson(text: string): unknown {
  try {
    return parseJson(text, () => {});
  } catch {
    // It is nested very deep, or has a number beyond a double's range.
    return JSON.parse(text);
  }
}

/** The connection's time zone is UTC, so an offset is always +00. */
const TIME = /^(\d+)-(\d\d)-(\d\d)(?: (\d\d):(\d\d):(\d\d)(?:\.(\d{1,3})\d*)?(?:\+00)?)?( BC)?$/;

function asTime(text: string): unknown {
  if (text.endsWith('infinity')) return text.startsWith('-') ? -Infinity : Infinity;
  const [, year, month, day, hour = 0, minute = 0, second = 0, fraction = '', era] = TIME.exec(text)!;
  const date = new Date(0);
  date.setUTCFullYear(era ? 1 - Number(year) : Number(year), Number(month) - 1, Number(day));
  date.setUTCHours(Number(hour), Number(minute), Number(second), Number(fraction.padEnd(3, '0')));
  // The server's years go further than a Date's.
  return Number.isNaN(date.getTime()) ? text : date;
}

const INTERVAL =
  /^(?:(\S+) years? ?)?(?:(\S+) mons? ?)?(?:(\S+) days? ?)?(?:([+-]?)(\d+):(\d+):(\d+)(?:\.(\d+))?)?$/;

/** The fields of the client's class, in an object that can be stored. */
function asInterval(text: string): unknown {
  if (text.endsWith('infinity')) return asTime(text);
  const [, years, months, days, sign, hours, minutes, seconds, fraction = ''] = INTERVAL.exec(text)!;
  const signed = (digits = ''): number => (sign === '-' ? -Number(digits) : Number(digits));
  const fields = {
    years: Number(years),
    months: Number(months),
    days: Number(days),
    hours: signed(hours),
    minutes: signed(minutes),
    seconds: signed(seconds),
    milliseconds: signed(fraction.padEnd(6, '0')) / 1000,
  };
  return Object.fromEntries(Object.entries(fields).filter(([, amount]) => amount));
}

function asShape(text: string): unknown {
  const [x, y, radius] = text.match(/[^<(,)>]+/g)!.map(Number);
  return radius === undefined ? { x, y } : { x, y, radius };
}

/** The oid of a type, that of its array if the client takes it apart, and its reader. Any other type stays text. */
const TYPES: readonly (readonly [number, number | null, Parse])[] = [
  [16, 1000, asBoolean],
  [17, 1001, asBytes],
  [20, 1016, asInteger], // bigint
  [21, 1005, Number], // smallint
  [23, 1007, Number], // integer
  [24, 1008, asText], // regproc
  [25, 1009, asText],
  [26, 1028, Number], // oid
  [114, 199, asJson],
  [600, 1017, asShape], // point
  [650, 651, asText], // cidr
  [700, 1021, Number], // real
  [701, 1022, Number], // double precision
  [718, null, asShape], // circle
  [790, 791, asText], // money
  [829, 1040, asText], // macaddr
  [869, 1041, asText], // inet
  [1042, 1014, asText], // char
  [1043, 1015, asText], // varchar
  [1082, 1182, asTime], // date
  [1083, 1183, asText], // time
  [1114, 1115, asTime], // timestamp
  [1184, 1185, asTime], // timestamptz
  [1186, 1187, asInterval],
  [1266, 1270, asText], // timetz
  [1700, 1231, asText], // numeric
  [2950, 2951, asText], // uuid
  [3802, 3807, asJson], // jsonb
  [3906, 3907, asText], // numrange
];

export function valueParser(type: number, parseArray: ParseArray): Parse {
  const [one, , parse] = TYPES.find(([one, many]) => type === one || type === many) ?? [type, null, asText];
  return type === one ? parse : (text) => parseArray(text, parse);
}

/** Whatever a value would lose, such as a time's microseconds, stays text in a key. */
export function keyParser(type: number): Parse<KeyPart> {
  const parse = TYPES.find(([one]) => type === one)?.[2];
  if (parse === Number) return (text) => (text === 'NaN' ? text : Number(text));
  return parse === asInteger ? asInteger : parse === asBoolean ? asBoolean : asText;
}

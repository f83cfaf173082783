// What a user may write to Redis for a row. Each call is checked here, and becomes commands for the sink's script.
import { encode } from '../../base/codec.ts';
import { parseDuration } from '../../base/duration.ts';
import { preview, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import { isDate } from '../../base/realm.ts';

/** A key, a field's name or a member. */
type Name = string | number | bigint | Uint8Array;
type Argument = string | Buffer;

/**
 * Collects commands, which run together with the delivery's txid or not at all. Text and bytes are written as they
 * are, numbers and booleans as text, a `Date` in ISO 8601, and anything else as JSON.
 */
export interface RedisWriter {
  /** Appends an entry to a stream. Fields that are `null` or `undefined` are left out. */
  xAdd(key: Name, fields: object, options?: { maxLength?: number }): void;
  /** A field that is `null` is removed, and one that is `undefined` is left as it is. */
  hSet(key: Name, fields: object): void;
  hDel(key: Name, field: Name): void;
  hIncrBy(key: Name, field: Name, by: number | bigint): void;
  set(key: Name, value: unknown): void;
  incrBy(key: Name, by: number | bigint): void;
  rPush(key: Name, value: unknown): void;
  sAdd(key: Name, member: Name): void;
  sRem(key: Name, member: Name): void;
  zAdd(key: Name, score: number, member: Name): void;
  zIncrBy(key: Name, by: number, member: Name): void;
  zRem(key: Name, member: Name): void;
  del(key: Name): void;
  /** `after` has a unit, as in `'90s'` or `'7d'`. */
  expire(key: Name, after: string): void;
}

/** Lua passes at most 8000 arguments to one command. */
const FIELDS_MAX = 3000;
/** A little inside 64 bits, as in the script. */
const INTEGER_MAX = 9_200_000_000_000_000_000n;
const LONE_SURROGATE = /\p{Surrogate}/u;

function textOf(value: unknown, what: string): Argument {
  if (typeof value === 'string') {
    if (!LONE_SURROGATE.test(value)) return value;
    refuse(
      'BAD_ROW',
      `${what} is ${preview(value, 60)}, which has half a surrogate pair. Use toWellFormed().`,
    );
  }
  if (value instanceof Uint8Array) return Buffer.from(value);
  if (value === null || value === undefined || Number.isNaN(isDate(value) ? value.getTime() : value)) {
    refuse('BAD_ROW', `${what} is ${preview(value)}, which Redis cannot hold.`);
  }
  if (isDate(value)) return value.toISOString();
  const isPlain = typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean';
  return isPlain ? String(value) : encode(value);
}

function nameOf(name: unknown, what: string): Argument {
  if (['string', 'number', 'bigint'].includes(typeof name) || name instanceof Uint8Array)
    return textOf(name, what);
  refuse('BAD_ROW', `${what} is ${preview(name, 60)}. Give text, a number or bytes.`);
}

function integerOf(by: unknown): string {
  const fits = typeof by === 'bigint' ? -INTEGER_MAX < by && by < INTEGER_MAX : Number.isSafeInteger(by);
  if (fits) return String(by);
  refuse(
    'BAD_ROW',
    `The increment is ${preview(by, 60)}. Give a whole number, such as cents, or a bigint below 9.2e18.`,
  );
}

/** Some servers refuse a subnormal number, as out of range. */
function scoreOf(score: unknown): string {
  if (Number.isFinite(score) && (score === 0 || Math.abs(score as number) >= 1e-300)) return String(score);
  refuse(
    'BAD_ROW',
    `The score is ${preview(score, 60)}. Give a finite number, no nearer to zero than 1e-300, or 0.`,
  );
}

/** Redis's EXPIRE counts seconds and Leister counts milliseconds, so a bare number could delete a key far too soon. */
function expiryOf(after: string): string {
  const ms = parseDuration(after, 'The time to expiry', 1);
  if (/[a-z]/.test(String(after))) return String(ms);
  refuse(
    'BAD_ROW',
    `The time to expiry is ${preview(after)}, which has no unit. Write '${ms}s' or '${ms}ms'.`,
  );
}

function fieldsOf(fields: unknown): [string, unknown][] {
  if (Object.prototype.toString.call(fields) === '[object Object]') return Object.entries(fields as object);
  refuse('BAD_ROW', `The fields are ${preview(fields, 60)}. Give an object, such as { value: row }.`);
}

const pairOf = ([field, value]: [string, unknown]): Argument[] => [
  textOf(field, 'The name of a field'),
  textOf(value, `The field "${field}"`),
];

/** Other clients take options or more values, as in `set(key, value, { NX: true })`. Dropping those would lose data. */
function withoutExtras(writer: RedisWriter): RedisWriter {
  const methods = Object.entries(writer) as [string, (...given: unknown[]) => void][];
  const checked = methods.map(([name, method]) => [
    name,
    (...given: unknown[]): void => {
      if (given.length <= method.length) return method(...given);
      const extra = preview(given[method.length], 60);
      refuse(
        'BAD_ROW',
        `${name} takes ${method.length === 1 ? '1 argument' : `${method.length} arguments`}, and was also given ${extra}. ` +
          'Make one call for each value, and use expire for a time to live.',
      );
    },
  ]);
  return Object.fromEntries(checked) as RedisWriter;
}

/** `add` gets each command as its name, its key and its arguments. */
export function newWriter(add: (command: (string | Uint8Array)[]) => void): RedisWriter {
  const run = (name: string, key: unknown, ...rest: Argument[]): void =>
    add([name, nameOf(key, 'The key'), ...rest]);
  const member = (name: unknown): Argument => nameOf(name, 'The member');
  const field = (name: unknown): Argument => nameOf(name, 'The field');
  return withoutExtras({
    xAdd(key, fields, options) {
      options ??= {};
      checkOptions(options, ['maxLength'], 'xAdd');
      const { maxLength } = options;
      if (maxLength !== undefined && !(Number.isSafeInteger(maxLength) && maxLength > 0)) {
        refuse('BAD_ROW', `maxLength is ${preview(maxLength)}. Give a whole number above zero.`);
      }
      const present = fieldsOf(fields).filter(([, value]) => value !== null && value !== undefined);
      if (present.length === 0 || present.length > FIELDS_MAX) {
        refuse(
          'BAD_ROW',
          `An entry needs from 1 to ${FIELDS_MAX} fields that are not null, and has ${present.length}.`,
        );
      }
      const trim = maxLength === undefined ? [] : ['MAXLEN', String(maxLength)];
      run('XADD', key, ...trim, '*', ...present.flatMap(pairOf));
    },
    hSet(key, fields) {
      for (const pair of fieldsOf(fields)) {
        if (pair[1] === null) run('HDEL', key, field(pair[0]));
        else if (pair[1] !== undefined) run('HSET', key, ...pairOf(pair));
      }
    },
    hDel: (key, name) => run('HDEL', key, field(name)),
    hIncrBy: (key, name, by) => run('HINCRBY', key, field(name), integerOf(by)),
    set: (key, value) => run('SET', key, textOf(value, 'The value')),
    incrBy: (key, by) => run('INCRBY', key, integerOf(by)),
    rPush: (key, value) => run('RPUSH', key, textOf(value, 'The value')),
    sAdd: (key, name) => run('SADD', key, member(name)),
    sRem: (key, name) => run('SREM', key, member(name)),
    zAdd: (key, score, name) => run('ZADD', key, scoreOf(score), member(name)),
    zIncrBy: (key, by, name) => run('ZINCRBY', key, scoreOf(by), member(name)),
    zRem: (key, name) => run('ZREM', key, member(name)),
    del: (key) => run('DEL', key),
    expire: (key, after) => run('PEXPIRE', key, expiryOf(after)),
  });
}

// Values as JSON text. What JSON cannot hold becomes `{ "$tag": ... }`, or is refused by name.
import { refuse } from './errors.ts';
import { plainJson } from './plain-json.ts';
import { isBytes, isDate, isMap, isPlainObject, isSet } from './realm.ts';

export const DEPTH_MAX = 200;
const LENGTH_MAX = 2 ** 27;

const TAGS = new Set([
  '$bigint',
  '$number',
  '$undefined',
  '$date',
  '$map',
  '$set',
  '$bytes',
  '$buffer',
  '$object',
]);

/** Text that `decode` turns into an equal value. Throws `NOT_STORABLE` for anything that would change. */
export function encode(value: unknown): string {
  const text = plainJson(value) ?? JSON.stringify(isPlain(value) ? value : tag(value, [], new Set()));
  return text.length <= LENGTH_MAX
    ? text
    : notStorable(`A value of over ${LENGTH_MAX} characters`, [], 'Spread it over several keys.');
}

export function decode(text: string): unknown {
  const parsed: unknown = JSON.parse(text);
  return text.includes('{"$') ? untag(parsed) : parsed;
}

/** A value that is encoded already, on its way to a sink or a shuffle. */
export class Encoded {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** Like `encode`, but a number that JSON keeps stands for itself, which spares counters any text. */
export function toStored(value: unknown): string | number {
  return typeof value === 'number' && isPlain(value) ? value : encode(value);
}

export function fromStored(stored: string | number): unknown {
  return typeof stored === 'number' ? stored : decode(stored);
}

const isPlain = (value: unknown): boolean => plainBytes(value) < Infinity;

/** Roughly the memory of a value that `JSON.stringify` alone keeps. For any other it is `Infinity`. */
export function plainBytes(value: unknown, depth = 0): number {
  if (typeof value === 'string') return 16 + 2 * value.length;
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0) ? 8 : Infinity;
  if (typeof value === 'boolean' || value === null) return 8;
  if (typeof value !== 'object' || depth > 32) return Infinity;
  let bytes = 16;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length && bytes < Infinity; i++) bytes += plainBytes(value[i], depth + 1);
    return value.constructor === Array && Object.values(value).length === value.length ? bytes : Infinity;
  }
  if (!isPlainObject(value)) return Infinity;
  for (const field in value) {
    if (field.charCodeAt(0) === 0x24 || (bytes += plainBytes(value[field], depth + 1)) === Infinity)
      return Infinity;
  }
  return bytes;
}

function notStorable(what: string, path: readonly string[], advice = ''): never {
  const where = path.length > 0 ? ` at ${path.slice(0, 8).join('')}` : '';
  refuse(
    'NOT_STORABLE',
    `${what}${where} cannot be stored. ` +
      (advice || 'Use plain objects, arrays, strings, numbers, booleans, bigint, Date, Map, Set or bytes.'),
  );
}

function tag(value: unknown, path: string[], parents: Set<object>): unknown {
  switch (typeof value) {
    case 'undefined':
      return { $undefined: true };
    case 'bigint':
      return { $bigint: String(value) };
    case 'number':
      if (Object.is(value, -0)) return { $number: '-0' };
      return Number.isFinite(value) ? value : { $number: String(value) };
    case 'function':
    case 'symbol':
      return notStorable(`A ${typeof value}`, path);
  }
  if (typeof value !== 'object' || value === null) return value;
  if (parents.has(value)) notStorable('A circular reference', path, 'Store an id in its place.');
  if (parents.size >= DEPTH_MAX) notStorable(`A value nested over ${DEPTH_MAX} deep`, path, 'Flatten it.');
  parents.add(value);
  const tagged = tagObject(value, path, (child, step) => {
    path.push(step);
    const result = tag(child, path, parents);
    path.pop();
    return result;
  });
  parents.delete(value);
  return tagged;
}

function tagObject(value: object, path: string[], inner: (child: unknown, step: string) => unknown): unknown {
  if (isPlainObject(value)) {
    const fields = Object.entries(value).map(([field, child]) => [field, inner(child, `.${field}`)] as const);
    return fields.length === 1 && TAGS.has(fields[0]![0]) ? { $object: fields } : Object.fromEntries(fields);
  }
  const list = (items: Iterable<unknown>): unknown[] => Array.from(items, (item, i) => inner(item, `[${i}]`));
  const className = value.constructor?.name || 'an unnamed class';
  if (Array.isArray(value) && className === 'Array') {
    const extra = Object.keys(value).find((field) => !/^\d+$/.test(field));
    if (extra) notStorable(`An array with the extra field "${extra}"`, path, 'Copy its items: [...array].');
    return list(value);
  }
  if (isDate(value) && className === 'Date') return { $date: value.toJSON() };
  if (isMap(value) && className === 'Map') return { $map: list(value) };
  if (isSet(value) && className === 'Set') return { $set: list(value) };
  if (Buffer.isBuffer(value)) return { $buffer: value.toString('base64') };
  if (isBytes(value)) return { $bytes: Buffer.from(value).toString('base64') };
  return notStorable(`An instance of ${className}`, path);
}

function untag(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(untag);
  const fields: [string, unknown][] = Object.entries(value);
  if (fields.length === 1) {
    const [name, body] = fields[0]!;
    switch (name) {
      case '$undefined':
        return undefined;
      case '$bigint':
        return BigInt(body as string);
      case '$number':
        return Number(body);
      case '$date':
        return new Date((body as string | null) ?? NaN);
      case '$map':
        return new Map(untag(body) as [unknown, unknown][]);
      case '$set':
        return new Set(untag(body) as unknown[]);
      case '$buffer':
        return Buffer.from(body as string, 'base64');
      case '$bytes':
        return new Uint8Array(Buffer.from(body as string, 'base64'));
      case '$object':
        return Object.fromEntries(untag(body) as [string, unknown][]);
    }
  }
  return Object.fromEntries(fields.map(([field, child]) => [field, untag(child)]));
}

/** What a stored value counts towards a limit in bytes. Only a text counts. */
export const lengthOf = (stored: unknown): number => (typeof stored === 'string' ? stored.length : 0);

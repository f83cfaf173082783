// Threads exchange structured clones, which would turn an instance of a user's class into a plain object.
import { DEPTH_MAX } from '../../base/codec.ts';
import { refuse } from '../../base/errors.ts';
import { isDate, isError, isMap, isPlainObject, isSet } from '../../base/realm.ts';
import type { Class, Serializer, Topology } from '../../core/topology.ts';

const MARK = '\0serializer';

const BUFFER: Serializer<Buffer, Uint8Array> = {
  serialize: (buffer) => new Uint8Array(buffer),
  deserialize: (bytes) => Buffer.from(bytes.buffer),
};

/** A clone keeps an error's message, stack and cause, but not its `code`, nor a name of its own. */
function packError(error: Error): object {
  const fields = Object.entries({ ...error, name: error.name }).filter(
    ([, field]) => Object(field) !== field && typeof field !== 'symbol',
  );
  return { [MARK]: 'error', error, fields };
}

function unpackError({ error, fields }: { error: Error; fields: [string, unknown][] }): Error {
  for (const [name, field] of fields) if (Reflect.get(error, name) !== field) Reflect.set(error, name, field);
  return error;
}

const CLONED_WHOLE = [RegExp, ArrayBuffer, SharedArrayBuffer];

function notSendable(what: string, advice: string): never {
  refuse('NOT_SENDABLE', `A tuple with ${what} cannot go to another thread. ${advice}`);
}

export class Serializers {
  readonly #list: readonly Serializer[];
  readonly #indexOf: ReadonlyMap<unknown, number>;

  constructor(registered: Topology['serializers']) {
    const all: [Class, Serializer][] = [[Buffer as unknown as Class, BUFFER], ...registered];
    this.#list = all.map(([, serializer]) => serializer);
    this.#indexOf = new Map(all.map(([type], index) => [type.prototype, index]));
  }

  /** A copy that a structured clone keeps whole. */
  pack(value: unknown, depth = 0): unknown {
    const type = typeof value;
    if (type === 'function' || type === 'symbol') notSendable(`a ${type}`, 'Send data only.');
    if (type !== 'object' || value === null) return value;
    if (depth > DEPTH_MAX) notSendable('a circular or very deep value', 'Send an id in its place.');
    const prototype: unknown = Object.getPrototypeOf(value);
    const index = this.#indexOf.get(prototype);
    if (index !== undefined) {
      return { [MARK]: index, data: this.pack(this.#list[index]!.serialize(value), depth + 1) };
    }
    const copy = mapChildren(value as object, prototype, (child) => this.pack(child, depth + 1));
    if (copy) return copy;
    if (isError(value)) return packError(value);
    if (ArrayBuffer.isView(value) || isDate(value) || CLONED_WHOLE.some((type) => value instanceof type))
      return value;
    const name = (value as object).constructor?.name || 'YourClass';
    return notSendable(
      `an instance of ${name}`,
      `Send a plain object, or call builder.registerSerializer(${name}, { serialize, deserialize }).`,
    );
  }

  readonly unpack = (value: unknown): unknown => {
    if (typeof value !== 'object' || value === null) return value;
    if (MARK in value && value[MARK] === 'error') return unpackError(value as never);
    if (MARK in value && 'data' in value) {
      return this.#list[value[MARK] as number]!.deserialize(this.unpack(value.data));
    }
    return mapChildren(value, Object.getPrototypeOf(value), this.unpack) ?? value;
  };
}

function mapChildren(
  value: object,
  prototype: unknown,
  map: (child: unknown) => unknown,
): object | undefined {
  if (prototype === Array.prototype) return (value as unknown[]).map((item) => map(item));
  if (isPlainObject(value)) {
    const copy: Record<string, unknown> = { ...value };
    for (const field in copy) copy[field] = map(copy[field]);
    return copy;
  }
  // By name, which leaves out subclasses and admits those of another realm.
  const name = value.constructor?.name;
  if (name === 'Array' && Array.isArray(value)) return Array.from(value, (item) => map(item));
  if (name === 'Set' && isSet(value)) return new Set(Array.from(value, (item) => map(item)));
  if (name !== 'Map' || !isMap(value)) return undefined;
  return new Map(Array.from(value, ([key, item]) => [map(key), map(item)]));
}

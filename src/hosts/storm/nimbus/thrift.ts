// Thrift's binary protocol, as far as Nimbus needs it. Apache's own package does not load before Node 20.19.

const [STOP, BOOL, BYTE, DOUBLE, I16, I32, I64, STRING, STRUCT, MAP, SET, LIST] = [
  0, 2, 3, 4, 6, 8, 10, 11, 12, 13, 14, 15,
] as const;
const VERSION = 0x8001_0000;
const [CALL, REPLY, EXCEPTION] = [1, 2, 3] as const;

/** A value, encoded. */
export interface Value {
  readonly type: number;
  readonly bytes: Buffer;
}

/** A struct as it was read, by field id. Binary is read as text, a set as an array, and a map as its entries. */
export type Fields = Readonly<Record<number, unknown>>;

function join(type: number, parts: readonly (Value | readonly number[])[]): Value {
  return {
    type,
    bytes: Buffer.concat(parts.map((part) => ('bytes' in part ? part.bytes : Buffer.from(part)))),
  };
}

export const bool = (value: boolean): Value => join(BOOL, [[Number(value)]]);

export function i32(value: number): Value {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return { type: I32, bytes };
}

export const binary = (bytes: Uint8Array): Value =>
  join(STRING, [i32(bytes.length), { type: STRING, bytes: Buffer.from(bytes) }]);

export const text = (value: string): Value => binary(Buffer.from(value));

/** By field id. An `undefined` field is left out. A union is a struct with one field. */
export function struct(fields: Readonly<Record<number, Value | undefined>> = {}): Value {
  const parts = Object.entries(fields).flatMap(([id, value]) =>
    value ? [[value.type, Number(id) >> 8, Number(id) & 0xff], value] : [],
  );
  return join(STRUCT, [...parts, [STOP]]);
}

export const textList = (items: readonly string[]): Value =>
  join(LIST, [[STRING], i32(items.length), ...items.map(text)]);

/** A map whose values are structs. */
export function map(keys: 'text' | 'struct', entries: readonly (readonly [Value, Value])[]): Value {
  return join(MAP, [[keys === 'text' ? STRING : STRUCT, STRUCT], i32(entries.length), ...entries.flat()]);
}

/** A call, behind its length. */
export function encodeCall(method: string, sequence: number, args: Value): Buffer {
  return binary(join(STRUCT, [i32(VERSION | CALL), text(method), i32(sequence), args]).bytes).bytes;
}

export interface Reply {
  readonly sequence: number;
  /** The server failed, and says why in field 1. Otherwise field 0 is the result, and any other an exception. */
  readonly failed: boolean;
  readonly fields: Fields;
}

/** Whether the first eight bytes from a server can be a reply's length and version. */
export const startsReply = (bytes: Buffer): boolean =>
  bytes.readInt32BE(0) > 0 && [REPLY, EXCEPTION].some((kind) => bytes.readUInt32BE(4) === VERSION + kind);

/** Reads a whole reply, length included. Throws if it is malformed. */
export function decodeReply(bytes: Buffer): Reply {
  let at = 4;
  const take = (length: number): number => {
    if (length < 0 || at + length > bytes.length) throw new RangeError('The reply ends early.');
    return (at += length) - length;
  };
  const byte = (): number => bytes.readInt8(take(1));
  const int = (): number => bytes.readInt32BE(take(4));
  const several = (one: () => unknown): unknown[] => {
    const items = [];
    for (let left = int(); left > 0; left--) items.push(one());
    return items;
  };
  const read = (type: number): unknown => {
    switch (type) {
      case BOOL:
        return byte() !== 0;
      case BYTE:
        return byte();
      case DOUBLE:
        return bytes.readDoubleBE(take(8));
      case I16:
        return bytes.readInt16BE(take(2));
      case I32:
        return int();
      case I64:
        return bytes.readBigInt64BE(take(8));
      case STRING:
        return bytes.toString('utf8', take(int()), at);
      case STRUCT: {
        const fields: Record<number, unknown> = {};
        for (let next; (next = byte()) !== STOP;) fields[read(I16) as number] = read(next);
        return fields;
      }
      case MAP: {
        const [key, value] = [byte(), byte()];
        return several(() => [read(key), read(value)]);
      }
      case SET:
      case LIST: {
        const item = byte();
        return several(() => read(item));
      }
      default:
        throw new RangeError(`The reply holds the unknown type ${type}.`);
    }
  };
  const failed = (int() & 0xff) === EXCEPTION;
  read(STRING);
  return { failed, sequence: int(), fields: read(STRUCT) as Fields };
}

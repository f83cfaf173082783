// Decodes a page's values to bytes that lie side by side. A value becomes an object only when its row is asked for.
import type { Encoding, SchemaElement } from 'hyparquet';
import { demand, REWRITE, unsupported } from './faults.ts';
import type { ReaderLibrary } from './libraries.ts';

/** Values as Parquet's plain encoding has them, but for a boolean, which takes a byte. */
export interface Values {
  readonly data: Buffer;
  readonly count: number;
  /** The bytes of each. With `starts`, the bytes between one's end and the next one's start. */
  readonly width: number;
  /** For values of any length. It has one more entry than there are values. */
  readonly starts?: Uint32Array;
}

/** The most that one page may take, decoded. */
export const PAGE_BYTES_MAX: number = 256 * 1024 * 1024;

const WIDTHS: Readonly<Record<string, number>> = {
  BOOLEAN: 1,
  INT32: 4,
  FLOAT: 4,
  INT64: 8,
  DOUBLE: 8,
  INT96: 12,
};
const SHORT = 'a page ends before its values do';

export const widthOf = ({ type, type_length }: SchemaElement): number | undefined =>
  type === 'FIXED_LEN_BYTE_ARRAY' ? type_length : WIDTHS[type!];

export const startOf = ({ starts, width }: Values, i: number): number => (starts ? starts[i]! : i * width);

export const endOf = ({ starts, width }: Values, i: number): number =>
  starts ? starts[i + 1]! - width : (i + 1) * width;

export const bytesOf = (values: Values | undefined): number =>
  values ? values.data.buffer.byteLength + (values.starts?.byteLength ?? 0) : 0;

export function checkPageSize(bytes: number): void {
  if (bytes > PAGE_BYTES_MAX)
    unsupported(
      `it has a page of over ${PAGE_BYTES_MAX / 2 ** 20} MiB, which is too large to hold. ${REWRITE}`,
    );
}

/** A copy of `count` of the values, of which `place` gives each one's index. */
export function gather(values: Values, count: number, place: (i: number) => number): Values {
  const ends = new Uint32Array(count + 1);
  for (let i = 0; i < count; i++)
    ends[i + 1] = ends[i]! + endOf(values, place(i)) - startOf(values, place(i));
  const data = Buffer.alloc(ends[count]!);
  for (let i = 0; i < count; i++) copy(values.data, startOf(values, place(i)), data, ends[i]!, ends[i + 1]!);
  return values.starts ? { data, count, width: 0, starts: ends } : { data, count, width: values.width };
}

/** A copy of `count` values that follow one another. */
export function slice(values: Values, first: number, count: number): Values {
  const from = startOf(values, first);
  const data = Buffer.alloc(startOf(values, first + count) - from);
  values.data.subarray(from).copy(data);
  const starts = values.starts?.slice(first, first + count + 1).map((start) => start - from);
  return { data, count, width: values.width, starts };
}

function copy(source: Buffer, from: number, target: Buffer, start: number, end: number): void {
  // A native call costs more than a few bytes do.
  if (end - start > 48) source.copy(target, start, from, from + end - start);
  else while (start < end) target[start++] = source[from++]!;
}

/** Fills `out` from runs that are each one repeated number, or numbers packed in `bits` bits. */
export function readRuns<A extends Uint8Array | Uint32Array>(data: Buffer, bits: number, out: A): A {
  demand(bits <= 32, 'a page has numbers of over 32 bits');
  if (bits === 0) return out;
  const mask = 2 ** bits - 1;
  for (let at = 0, done = 0; done < out.length;) {
    let header = 0;
    for (let factor = 1, byte = 128; byte >= 128; factor *= 128) {
      demand(at < data.length && factor < 2 ** 35, SHORT);
      header += ((byte = data[at++]!) & 127) * factor;
    }
    const isPacked = header % 2 === 1;
    const count = Math.floor(header / 2) * (isPacked ? 8 : 1);
    const end = Math.min(out.length, done + count);
    const length = Math.ceil((isPacked ? (end - done) * bits : bits) / 8);
    demand(at + length <= data.length, SHORT);
    if (isPacked) {
      for (let byte = at, bit = 0; done < end; bit += bits, byte += bit >>> 3, bit &= 7) {
        let number = data[byte]! >>> bit;
        for (let have = 8 - bit, next = byte + 1; have < bits; have += 8) number |= data[next++]! << have;
        out[done++] = number & mask;
      }
    } else {
      const number = data.readUIntLE(at, length);
      demand(number <= mask, 'a page has a number out of range');
      out.fill(number, done, (done = end));
    }
    at += length;
  }
  return out;
}

/** Bytes that follow their length. */
export function prefixed(data: Buffer): Buffer {
  demand(data.length >= 4 && 4 + data.readUInt32LE(0) <= data.length, SHORT);
  return data.subarray(4, 4 + data.readUInt32LE(0));
}

export function readValues(
  data: Buffer,
  count: number,
  encoding: Encoding,
  element: SchemaElement,
  library: ReaderLibrary,
): Values {
  const { type } = element;
  const width = widthOf(element);
  if (count === 0) return { data: Buffer.alloc(0), count, width: width ?? 0 };
  checkPageSize(count * (width ?? 4));
  if (type === 'BOOLEAN' && (encoding === 'PLAIN' || encoding === 'RLE')) {
    const flags = Buffer.alloc(count);
    if (encoding === 'RLE') return { data: readRuns(prefixed(data), 1, flags), count, width: 1 };
    demand(data.length * 8 >= count, SHORT);
    for (let i = 0; i < count; i++) flags[i] = (data[i >>> 3]! >>> (i & 7)) & 1;
    return { data: flags, count, width: 1 };
  }
  if (encoding === 'PLAIN' && !width) return { data, count, width: 4, starts: plainStarts(data, count) };
  if (width && (encoding === 'PLAIN' || encoding === 'BYTE_STREAM_SPLIT')) {
    // Split streams have no lengths of their own, so a spare byte would shift every value.
    demand(encoding === 'PLAIN' ? data.length >= count * width : data.length === count * width, SHORT);
    return { data: encoding === 'PLAIN' ? data : joinStreams(data, count, width), count, width };
  }
  const reader = { view: new DataView(data.buffer, data.byteOffset, data.length), offset: 0 };
  const deltas = <A extends Int32Array | BigInt64Array>(out: A): A => {
    library.deltaBinaryUnpack(reader, count, out);
    return out;
  };
  if (encoding === 'DELTA_BINARY_PACKED' && (type === 'INT32' || type === 'INT64')) {
    const numbers = deltas(type === 'INT32' ? new Int32Array(count) : new BigInt64Array(count));
    return { data: Buffer.from(numbers.buffer), count, width: width! };
  }
  if (encoding === 'DELTA_LENGTH_BYTE_ARRAY' && !width) {
    const starts = startsOf(deltas(new Int32Array(count)));
    demand(reader.offset + starts[count]! <= data.length, SHORT);
    return { data: data.subarray(reader.offset), count, width: 0, starts };
  }
  if (encoding === 'DELTA_BYTE_ARRAY' && type!.endsWith('BYTE_ARRAY')) {
    const [shared, own] = [deltas(new Int32Array(count)), deltas(new Int32Array(count))];
    demand(!width || own.every((length, i) => length + shared[i]! === width), 'a value has the wrong length');
    return joinPrefixes(data.subarray(reader.offset), shared, own);
  }
  unsupported(
    `its column "${element.name}" has the encoding ${encoding ?? 'of a newer Parquet'}. ${REWRITE}`,
  );
}

function plainStarts(data: Buffer, count: number): Uint32Array {
  const starts = new Uint32Array(count + 1);
  let at = 0;
  for (let i = 0; i < count; i++) {
    demand(at + 4 <= data.length, SHORT);
    starts[i] = at + 4;
    at += 4 + data.readUInt32LE(at);
  }
  demand(at <= data.length, SHORT);
  starts[count] = at + 4;
  return starts;
}

function startsOf(lengths: Int32Array): Uint32Array {
  const starts = new Uint32Array(lengths.length + 1);
  for (let i = 0; i < lengths.length; i++) {
    demand(lengths[i]! >= 0, 'a value has a negative length');
    checkPageSize(starts[i]! + lengths[i]!);
    starts[i + 1] = starts[i]! + lengths[i]!;
  }
  return starts;
}

/** The page has every value's first byte, then every value's second, and so on. */
function joinStreams(data: Buffer, count: number, width: number): Buffer {
  const joined = Buffer.alloc(count * width);
  for (let byte = 0, at = 0; byte < width; byte++)
    for (let i = 0; i < count; i++) joined[i * width + byte] = data[at++]!;
  return joined;
}

/** Each value is some of the first bytes of the one before it, followed by bytes of its own. */
function joinPrefixes(suffixes: Buffer, shared: Int32Array, own: Int32Array): Values {
  const count = own.length;
  const from = startsOf(own);
  demand(from[count]! <= suffixes.length, SHORT);
  const starts = startsOf(own.map((length, i) => length + shared[i]!));
  const data = Buffer.alloc(starts[count]!);
  for (let i = 0, previous = 0; i < count; previous = starts[i++]!) {
    const middle = starts[i]! + shared[i]!;
    demand(shared[i]! >= 0 && shared[i]! <= starts[i]! - previous, 'a value shares more than there is');
    copy(data, previous, data, starts[i]!, middle);
    copy(suffixes, from[i]!, data, middle, starts[i + 1]!);
  }
  return { data, count, width: 0, starts };
}

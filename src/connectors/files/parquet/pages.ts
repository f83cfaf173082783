// Finds, checks and decodes one page of a column.
import { brotliDecompressSync, crc32, gunzipSync } from 'node:zlib';
import type { CompressionCodec, PageHeader, SchemaElement } from 'hyparquet';
import type { BinaryFile } from '../binary-format.ts';
import { checkPageSize, prefixed, readRuns, readValues, type Values } from './encodings.ts';
import { demand, REWRITE, unsupported } from './faults.ts';
import type { Chunk } from './footer.ts';
import type { ReaderLibrary } from './libraries.ts';

/** A column of single values. Its levels are the most that a slot can have. */
export interface Leaf {
  readonly element: SchemaElement;
  readonly definition: number;
  readonly repetition: number;
}

export interface Page {
  readonly header: PageHeader;
  /** Where its body starts and ends in the file. */
  readonly start: number;
  readonly end: number;
  /** None for a dictionary. */
  readonly slots: number;
}

/** A stretch of a column. A slot is a value, a null or an empty list. */
export interface Slots {
  readonly count: number;
  /** How much of each slot's path is there. Left out if every slot is a value. */
  readonly definitions?: Uint8Array;
  /** Which list goes on at each slot, or 0 at the start of a row. Left out if the column is in no list. */
  readonly repetitions?: Uint8Array;
  readonly values: Values;
  /** If `values` is a dictionary, each value's place in it. */
  readonly places?: Uint32Array;
}

export interface Input {
  readonly file: BinaryFile;
  readonly library: ReaderLibrary;
}

const HEADER_BYTES_MAX = 16 * 1024 * 1024;
/** Snappy is three times as fast in WebAssembly, but that never gives back the memory of its largest page. */
const WASM_BYTES_MAX = 8 * 1024 * 1024;
const OTHER_LENGTH = 'a page has another length than its header says';

export function findPage({ file, library }: Input, chunk: Chunk, at: number): Page {
  demand(at < chunk.end, 'a column ends before its rows do');
  // A header does not state its own length, and its statistics may hold long values.
  for (let length = 256; ; length *= 16) {
    const bytes = file.read(at, Math.min(length, chunk.end - at));
    const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
    let header: PageHeader;
    try {
      header = library.parquetHeader(reader);
    } catch (error) {
      if (bytes.length === length && length < HEADER_BYTES_MAX) continue;
      throw error;
    }
    const start = at + reader.offset;
    const end = start + header.compressed_page_size;
    const slots = (header.data_page_header ?? header.data_page_header_v2)?.num_values ?? 0;
    const isSound = header.type && end >= start && end <= chunk.end && header.uncompressed_page_size >= 0;
    demand(isSound && slots >= 0 && slots <= chunk.slots, "a page's header makes no sense");
    return { header, start, end, slots };
  }
}

export function readDictionary(input: Input, chunk: Chunk, leaf: Leaf): Values {
  const page = findPage(input, chunk, chunk.start);
  const { dictionary_page_header: own, uncompressed_page_size: length } = page.header;
  demand(own && own.num_values >= 0, 'a dictionary is missing');
  const data = decompress(bodyOf(page, input), length, chunk.codec, input.library);
  const encoding = own.encoding === 'PLAIN_DICTIONARY' ? 'PLAIN' : own.encoding;
  return readValues(data, own.num_values, encoding, leaf.element, input.library);
}

export function readSlots(
  input: Input,
  chunk: Chunk,
  leaf: Leaf,
  page: Page,
  dictionary: () => Values,
): Slots {
  const count = page.slots;
  checkPageSize(count * 4);
  const { levels, data } = partsOf(input, chunk, leaf, page);
  const repetitions = readLevels(levels[0], leaf.repetition, count);
  const definitions = readLevels(levels[1], leaf.definition, count);
  const present = definitions ? countOf(definitions, 0, count, leaf.definition) : count;
  const { encoding } = (page.header.data_page_header ?? page.header.data_page_header_v2)!;
  const slots = { count, repetitions, definitions: present < count ? definitions : undefined };
  if (present === 0 || !encoding?.endsWith('_DICTIONARY'))
    return {
      ...slots,
      values: readValues(data, present, encoding, leaf.element, input.library),
      places: undefined,
    };
  const values = dictionary();
  const places = readRuns(data.subarray(1), data.readUInt8(0), new Uint32Array(present));
  for (let i = 0; i < present; i++) demand(places[i]! < values.count, 'a value is not in its dictionary');
  return { ...slots, values, places };
}

export function countOf(levels: Uint8Array, start: number, end: number, level: number): number {
  let count = 0;
  for (let i = start; i < end; i++) if (levels[i] === level) count++;
  return count;
}

/** The encoded repetitions and definitions, and the encoded values. */
function partsOf(
  input: Input,
  chunk: Chunk,
  leaf: Leaf,
  page: Page,
): { levels: (Buffer | undefined)[]; data: Buffer } {
  const {
    data_page_header: first,
    data_page_header_v2: second,
    uncompressed_page_size: length,
  } = page.header;
  const body = bodyOf(page, input);
  if (second) {
    const middle = second.repetition_levels_byte_length;
    const end = middle + second.definition_levels_byte_length;
    demand(middle >= 0 && end >= middle && end <= body.length, "a page's levels do not fit in it");
    const codec = second.is_compressed === false ? 'UNCOMPRESSED' : chunk.codec;
    const data = decompress(body.subarray(end), length - end, codec, input.library);
    return { levels: [body.subarray(0, middle), body.subarray(middle, end)], data };
  }
  let data = decompress(body, length, chunk.codec, input.library);
  const take = (most: number, encoding: string): Buffer | undefined => {
    if (most === 0) return undefined;
    if (encoding !== 'RLE')
      unsupported(`its column "${leaf.element.name}" has levels in ${encoding}. ${REWRITE}`);
    const levels = prefixed(data);
    data = data.subarray(4 + levels.length);
    return levels;
  };
  const levels = [
    take(leaf.repetition, first!.repetition_level_encoding),
    take(leaf.definition, first!.definition_level_encoding),
  ];
  return { levels, data };
}

function readLevels(data: Buffer | undefined, most: number, count: number): Uint8Array | undefined {
  if (most === 0) return undefined;
  const levels = readRuns(data!, 32 - Math.clz32(most), new Uint8Array(count));
  for (let i = 0; i < count; i++) demand(levels[i]! <= most, 'a level is deeper than the schema');
  return levels;
}

function bodyOf({ header, start, end }: Page, { file }: Input): Buffer {
  checkPageSize(Math.max(end - start, header.uncompressed_page_size));
  const body = file.read(start, end - start);
  demand(body.length === end - start, 'it was cut short while it was read');
  demand(header.crc === undefined || header.crc >>> 0 === crc32(body), 'a page fails its checksum');
  return body;
}

function decompress(data: Buffer, length: number, codec: CompressionCodec, library: ReaderLibrary): Buffer {
  const bytes = length === 0 ? new Uint8Array() : expand(data, length, codec, library);
  demand(bytes.length === length, OTHER_LENGTH);
  return Buffer.from(bytes.buffer, bytes.byteOffset, length);
}

function expand(data: Buffer, length: number, codec: CompressionCodec, library: ReaderLibrary): Uint8Array {
  const limits = { maxOutputLength: length, chunkSize: Math.max(64, length + 1) };
  // The libraries count on `slice` making a copy, which a Buffer's does not.
  const plain = new Uint8Array(data.buffer, data.byteOffset, data.length);
  switch (codec) {
    case 'UNCOMPRESSED':
      return data;
    case 'SNAPPY':
      return unsnap(plain, length, library);
    case 'GZIP':
      return gunzipSync(data, limits);
    case 'BROTLI':
      return brotliDecompressSync(data, limits);
    case 'ZSTD':
      return library.decompressZstd(plain);
    case 'LZ4':
      return library.decompressLz4(plain, length);
    case 'LZ4_RAW':
      return library.decompressLz4Raw(plain, length);
    default:
      unsupported(
        `it is compressed with ${codec ?? 'an unknown codec'}. Export it with snappy, zstd or gzip.`,
      );
  }
}

function unsnap(data: Uint8Array, length: number, library: ReaderLibrary): Uint8Array {
  // WebAssembly goes by the length that the data begins with, and would fill a gap with an earlier page's bytes.
  let stated = 0;
  for (let at = 0, byte = 128; byte >= 128; at++) stated += ((byte = data[at] ?? 0) & 127) * 128 ** at;
  demand(stated === length, OTHER_LENGTH);
  if (length <= WASM_BYTES_MAX) return library.compressors.SNAPPY!(data, length);
  const bytes = new Uint8Array(length);
  library.snappyUncompress(data, bytes);
  return bytes;
}

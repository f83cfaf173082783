// Bytes to text. Line ends are found in the bytes, so that positions are exact in every encoding.
import { isAscii, isUtf8, transcode } from 'node:buffer';
import { preview, refuse } from '../../base/errors.ts';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be' | 'windows-1252' | (string & {});

const LF = 0x0a;
const CR = 0x0d;

/** The standard name of an encoding. Only those in which a line can be decoded by itself will do. */
export function encodingNamed(label: string): Encoding {
  const name = label.toLowerCase().replace(/^utf-?16-?/, 'utf-16');
  if (/^(windows-1252|cp1252|latin-?1|iso-8859-1)$/.test(name)) return 'windows-1252';
  try {
    const { encoding } = new TextDecoder(name);
    if (encoding !== 'iso-2022-jp') return encoding;
  } catch {
    // Refused below.
  }
  refuse(
    'USAGE',
    `The encoding ${preview(label)} is not supported. Use a name such as 'utf-8', 'utf-16le' or 'windows-1252'.`,
  );
}

const BOMS: readonly (readonly [Encoding, Buffer])[] = [
  ['utf-8', Buffer.of(0xef, 0xbb, 0xbf)],
  ['utf-16le', Buffer.of(0xff, 0xfe)],
  ['utf-16be', Buffer.of(0xfe, 0xff)],
];

/** What the start of a file says of its encoding. A BOM outranks the option, as it does in a browser. */
export function sniff(start: Buffer, option?: Encoding): { encoding?: Encoding; bomBytes: number } {
  for (const [encoding, bom] of BOMS) {
    if (start.subarray(0, bom.length).equals(bom)) return { encoding, bomBytes: bom.length };
  }
  if (option) return { encoding: option, bomBytes: 0 };
  // Without a BOM, UTF-16 shows in the zero half of each Latin letter.
  const units = Math.min(start.length >> 1, 128);
  let low = 0;
  let high = 0;
  for (let i = 0; i < units * 2; i += 2) {
    if (start[i] !== 0 && start[i + 1] === 0) low++;
    else if (start[i] === 0 && start[i + 1] !== 0) high++;
  }
  if (low * 2 > units && high * 8 <= low) return { encoding: 'utf-16le', bomBytes: 0 };
  if (high * 2 > units && low * 8 <= high) return { encoding: 'utf-16be', bomBytes: 0 };
  return { bomBytes: 0 };
}

const NOT_TEXT: readonly (readonly [RegExp, string])[] = [
  [/^504b0304/, 'a zip archive or an Excel workbook. Unpack it, or save the sheet as CSV'],
  [/^d0cf11e0/, 'an Excel workbook or another Office file. Save it as CSV'],
  [/^(28b52ffd|fd377a585a|425a683.314159)/, 'compressed, but not with gzip. Decompress it first'],
  [/^(fffe0000|0000feff)/, 'UTF-32 text. Save it as UTF-8'],
  [/^5041523115/, 'a Parquet file. Export it as CSV or JSON Lines'],
  [/^53514c69746520666f726d6174203300/, 'an SQLite database. Export it as CSV or JSON Lines'],
  [/^(255044462d3|89504e470d0a|ffd8ff)/, 'a PDF or an image, not text'],
];

/** What a file is, if it is of a well-known kind that cannot be read as text. */
export function foreignKind(start: Buffer): string | undefined {
  const hex = start.toString('hex', 0, 16);
  return NOT_TEXT.find(([magic]) => magic.test(hex))?.[1];
}

export const unitBytes = (encoding?: Encoding): number =>
  encoding === 'utf-16le' || encoding === 'utf-16be' ? 2 : 1;

function unitAt(bytes: Buffer, at: number, encoding?: Encoding): number | undefined {
  if (unitBytes(encoding) === 1) return bytes[at];
  if (at < 0 || at + 2 > bytes.length) return undefined;
  return encoding === 'utf-16le' ? bytes.readUInt16LE(at) : bytes.readUInt16BE(at);
}

/** Whether `at` lies between the halves of a CRLF. */
export const splitsCrlf = (bytes: Buffer, at: number, encoding?: Encoding): boolean =>
  unitAt(bytes, at, encoding) === LF && unitAt(bytes, at - unitBytes(encoding), encoding) === CR;

/** The length of the whole lines in `bytes`. */
export function wholeLinesLength(bytes: Buffer, encoding?: Encoding): number {
  const step = unitBytes(encoding);
  for (let at = bytes.length - (bytes.length % step) - step; at >= 0; at -= step) {
    const unit = unitAt(bytes, at, encoding);
    if (unit === LF || unit === CR) return at + step;
  }
  return 0;
}

/** The length of the first `count` lines in `bytes`, or of all if there are fewer. */
export function linesLength(bytes: Buffer, count: number, encoding?: Encoding): number {
  const step = unitBytes(encoding);
  let at = 0;
  while (count > 0 && at < bytes.length) {
    const unit = step === 1 ? bytes[at] : unitAt(bytes, at, encoding);
    at += step;
    if (unit === LF || (unit === CR && unitAt(bytes, at, encoding) !== LF)) count--;
  }
  return Math.min(at, bytes.length);
}

/** The lines of a text, without their ends. */
export function splitLines(text: string): string[] {
  const lines = text.includes('\r') ? text.split(/\r\n?|\n/) : text.split('\n');
  if (lines[lines.length - 1] === '') lines.pop();
  return lines;
}

/** In these encodings the second byte of a character may be that of a bracket or a backslash. */
const PAIRS: Readonly<Record<string, RegExp>> = {
  shift_jis: /[\x81-\x9f\xe0-\xfc][\x40-\xff]/g,
  ...Object.fromEntries(['gbk', 'gb18030', 'big5'].map((name) => [name, /[\x81-\xfe][\x40-\xff]/g])),
};

/** A character for each unit of `bytes`, of which those in ASCII are right. It is for finding places, undecoded. */
export function unitsOf(bytes: Buffer, encoding?: Encoding): string {
  if (unitBytes(encoding) === 2) {
    const even = bytes.subarray(0, bytes.length & ~1);
    return (encoding === 'utf-16be' ? Buffer.from(even).swap16() : even).toString('utf16le');
  }
  const pairs = PAIRS[encoding ?? ''];
  return pairs ? bytes.toString('latin1').replace(pairs, '\xff\xff') : bytes.toString('latin1');
}

interface Decoded {
  readonly text: string;
  /** Some line was not UTF-8 and was read as Windows-1252. */
  readonly guessed?: boolean;
  /** Some line has bytes that mean nothing in the encoding: see `isDamaged`. */
  readonly damaged?: boolean;
}

// Undecodable bytes become half a surrogate pair, which no good text holds.
const DAMAGE = '\udc00';

export const isDamaged = (text: string): boolean => /\p{Surrogate}/u.test(text);

export const repaired = (text: string): string => text.replace(/\p{Surrogate}/gu, '\ufffd');

/**
 * Bytes that are decoded when their text is first asked for, if they are UTF-8. It is a class because a getter in an
 * object literal keeps what it uses alive until a full garbage collection.
 */
export class LazyText {
  readonly utf8: Buffer | undefined;
  readonly isAscii: boolean;
  readonly guessed: boolean;
  readonly damaged: boolean;
  #text: string | undefined;

  constructor(bytes: Buffer, encoding?: Encoding) {
    this.isAscii = unitBytes(encoding) === 1 && isAscii(bytes);
    this.utf8 = this.isAscii || ((encoding ?? 'utf-8') === 'utf-8' && isUtf8(bytes)) ? bytes : undefined;
    const decoded = this.utf8 ? undefined : decodeText(bytes, encoding);
    this.#text = decoded?.text;
    this.guessed = decoded?.guessed ?? false;
    this.damaged = decoded?.damaged ?? false;
  }

  get text(): string {
    return (this.#text ??= this.isAscii ? this.utf8!.toString('latin1') : fromUtf8(this.utf8!));
  }
}

export function decodeText(bytes: Buffer, encoding?: Encoding): Decoded {
  if (unitBytes(encoding) === 2) {
    const units = unitsOf(bytes, encoding);
    const text = bytes.length % 2 === 1 ? `${units}\ufffd${DAMAGE}` : units;
    return { text: withoutInnerBoms(text), damaged: isDamaged(text) };
  }
  if (isAscii(bytes)) return { text: bytes.toString('latin1') };
  if (encoding === 'windows-1252') return { text: windows1252(bytes) };
  if (encoding !== undefined && encoding !== 'utf-8') return lossy(new TextDecoder(encoding).decode(bytes));
  if (isUtf8(bytes)) return { text: fromUtf8(bytes) };
  // Line by line, so that the result does not depend on where a block was cut.
  let text = '';
  for (let rest = bytes; rest.length > 0;) {
    const line = rest.subarray(0, linesLength(rest, 1));
    rest = rest.subarray(line.length);
    if (isUtf8(line)) text += line.toString();
    else text += encoding ? lossy(line.toString()).text : windows1252(line);
  }
  return { text: withoutInnerBoms(text), guessed: !encoding, damaged: !!encoding };
}

/** Takes valid UTF-8. By way of UTF-16 is two to ten times faster on Node 20, but it costs more to start. */
function fromUtf8(bytes: Buffer): string {
  const isLong = bytes.length >= 4096;
  return withoutInnerBoms(
    isLong ? transcode(bytes, 'utf8', 'utf16le').toString('utf16le') : bytes.toString(),
  );
}

function lossy(text: string): Decoded {
  return { text: text.replaceAll('\ufffd', DAMAGE), damaged: text.includes('\ufffd') };
}

/** Files joined with `cat` keep their BOMs. One that is alone on its line stays, or CR and LF might join. */
function withoutInnerBoms(text: string): string {
  return text.includes('\ufeff') ? text.replace(/(?<![^\r\n])\ufeff(?=[^\r\n])/g, '') : text;
}

// Some versions of Node's TextDecoder read Windows-1252 as Latin-1, which differs in these 32 places.
const HIGH_1252 = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';

function windows1252(bytes: Buffer): string {
  return bytes.toString('latin1').replace(/[\x80-\x9f]/g, (char) => HIGH_1252[char.charCodeAt(0) - 0x80]!);
}

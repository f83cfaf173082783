// Stored: a long value lies in a pack, and its line has only a reference, `@[pack,start,length]`. So its bytes are
// written once, however often the line is merged. A pack is lines too: each a place, and what was put there for it.
import { crc32 } from 'node:zlib';
import { BufferCursor } from './cursor.ts';
import { LINE_END, LineBuffer, UNIT, valueStart, type Line } from './lines.ts';

/** No JSON starts with it. */
export const AT = 0x40;
const [OPEN, COMMA, CLOSE] = [0x5b, 0x2c, 0x5d];

const LONG_TEXT = 160;
/** What fits in a page. A pack ends just short of a multiple of it, where its lines allow. */
const PAGE_ROOM = 16_300;
const WASTE_MAX = 1024;
const PAGES_MAX = 4;

/** A bigint stays in its line, which is ranked without reading further. */
export const isLong = (value: unknown): value is string =>
  typeof value === 'string' && value.length >= LONG_TEXT && !value.startsWith('{"$bigint"');

export interface Pack {
  readonly body: Uint8Array;
  /** The body's checksum. */
  readonly sum: number;
  /** The summed length of all references to it. */
  readonly used: number;
}

/** Makes the packs of one write set. They are numbered from 0 until the commit gives them ids. */
export class PackWriter {
  readonly #packs: Pack[] = [];
  readonly #body = new LineBuffer();
  #used = 0;
  /** The last text that was added for this place, and where it lies. */
  #text = '';
  #start = 0;
  #end = 0;

  /** Takes the place that ends the lines so far, and about how many bytes it will be given. */
  begin(lines: LineBuffer, placeStart: number, bytes: number): void {
    const { length } = this.#body;
    const room = PAGE_ROOM - (length % PAGE_ROOM);
    bytes += lines.length - placeStart + 2;
    if (length > PAGES_MAX * PAGE_ROOM || (bytes > room && room <= WASTE_MAX)) this.#seal();
    this.#body.append(lines, placeStart, lines.length - 1);
    this.#text = '';
  }

  /** Writes the text's reference to `lines`. A text that is part of the one before takes no more room. */
  add(lines: LineBuffer, text: string): void {
    const body = this.#body;
    const at = this.#text.indexOf(text);
    if (at < 0) {
      body.byte(UNIT);
      this.#start = body.length;
      body.text((this.#text = text));
      this.#end = body.length;
    } else {
      this.#start += Buffer.byteLength(this.#text.slice(0, at));
      this.#end -= Buffer.byteLength(this.#text.slice(at + text.length));
      this.#text = text;
    }
    this.#used += this.#end - this.#start;
    lines.byte(AT);
    lines.byte(OPEN);
    lines.digits(this.#packs.length);
    lines.byte(COMMA);
    lines.digits(this.#start);
    lines.byte(COMMA);
    lines.digits(this.#end - this.#start);
    lines.byte(CLOSE);
  }

  end(): void {
    this.#body.byte(LINE_END);
  }

  finish(): Pack[] {
    if (this.#body.length > 0) this.#seal();
    return this.#packs;
  }

  #seal(): void {
    const body = Buffer.allocUnsafeSlow(this.#body.length);
    body.set(this.#body.written);
    this.#packs.push({ body, sum: crc32(body), used: this.#used });
    this.#body.length = this.#used = 0;
  }
}

export const referenceOf = (text: string): [pack: number, start: number, length: number] =>
  JSON.parse(text.slice(1)) as [number, number, number];

/** Goes through the references of a line. */
export class References {
  pack = 0;
  length = 0;
  /** Where the pack's number lies in the line. */
  packStart = 0;
  packEnd = 0;
  #bytes!: Buffer;
  #at = 0;

  of({ bytes, start }: Line): this {
    this.#bytes = bytes;
    this.#at = valueStart(bytes, start) - 1;
    return this;
  }

  next(): boolean {
    const bytes = this.#bytes;
    let at = this.#at;
    for (; bytes[at] !== UNIT || bytes[at + 1] !== AT; at++) if (bytes[at] === LINE_END) return false;
    this.#at = this.packStart = at + 3;
    this.pack = this.#number();
    this.packEnd = this.#at - 1;
    this.#number();
    this.length = this.#number();
    return true;
  }

  #number(): number {
    let value = 0;
    for (let byte; (byte = this.#bytes[this.#at++]!) >= 0x30 && byte <= 0x39;)
      value = 10 * value + byte - 0x30;
    return value;
  }
}

/** The same lines, with their packs numbered from `firstId`. */
export function* renumbered(buffers: Iterable<Buffer>, firstId: number): Generator<Buffer, void, void> {
  const references = new References();
  for (const bytes of buffers) {
    const lines = new LineBuffer(bytes.length + (bytes.length >> 2));
    let copied = 0;
    for (const line = new BufferCursor([bytes]); line.next();) {
      for (references.of(line); references.next(); copied = references.packEnd) {
        lines.append(line, copied, references.packStart);
        lines.whole(firstId + references.pack);
      }
    }
    lines.copy(bytes, copied, bytes.length);
    yield lines.written;
  }
}

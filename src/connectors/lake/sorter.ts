// Brings each partition's rows together, in bounded memory and with one temporary file, however many partitions there are.
import { pieces } from '../../base/pieces.ts';
import type { Scratch } from '../../contracts/scratch.ts';

/** So much text is held before it is written out as one sorted run. */
const HELD_LENGTH_MAX = 8 << 20;
/** What holding one more text costs beside its length. */
const OVERHEAD = 100;
const PAGE_LENGTH = 1 << 16;
const CHUNK_LENGTH = 1 << 18;
/** A shorter text lies in its page. A longer one lies apart, and is read only when its file is written. */
const INLINE_LENGTH_MAX = 1 << 13;

/** Whole lines. */
export interface Chunk {
  readonly bytes: number;
  read(): string;
}

export const chunkOf = (text: string): Chunk => ({ bytes: Buffer.byteLength(text), read: () => text });

/** A number is a place among the chunks that lie apart. */
type Entry = readonly [key: string, lines: string | number];

export class Sorter {
  readonly #scratch: Scratch;
  readonly #lengthMax: number;
  readonly #runs: Iterator<Entry, undefined>[] = [];
  readonly #apart: Chunk[] = [];
  readonly #held = new Map<string, string[]>();
  #length = 0;

  constructor(scratch: Scratch, lengthMax: number = HELD_LENGTH_MAX) {
    this.#scratch = scratch;
    this.#lengthMax = lengthMax;
  }

  add(key: string, lines: string): void {
    const texts = this.#held.get(key);
    if (texts) texts.push(lines);
    else this.#held.set(key, [lines]);
    if ((this.#length += key.length + lines.length + OVERHEAD) >= this.#lengthMax) this.#spill();
  }

  /** Each key in order, with its lines in the order in which they were added. It can be called once. */
  *groups(): Generator<readonly [key: string, chunks: Chunk[]]> {
    const runs = [...this.#runs, this.#sorted()];
    const heads = runs.map((run) => run.next().value);
    for (;;) {
      let key: string | undefined;
      for (const head of heads) if (head && (key === undefined || head[0] < key)) key = head[0];
      if (key === undefined) return;
      const chunks: Chunk[] = [];
      for (const [i, run] of runs.entries()) {
        for (; heads[i]?.[0] === key; heads[i] = run.next().value) {
          const [, lines] = heads[i]!;
          chunks.push(typeof lines === 'string' ? chunkOf(lines) : this.#apart[lines]!);
        }
      }
      yield [key, chunks];
    }
  }

  *#sorted(): Generator<readonly [string, string], undefined> {
    for (const key of [...this.#held.keys()].sort()) {
      for (const texts of pieces(this.#held.get(key)!, ({ length }) => length, CHUNK_LENGTH))
        yield [key, texts.join('')];
    }
  }

  #spill(): void {
    const entries = Array.from(this.#sorted(), ([key, text]): Entry => {
      if (text.length <= INLINE_LENGTH_MAX) return [key, text];
      return [key, this.#apart.push({ bytes: Buffer.byteLength(text), read: this.#scratch.put(text) }) - 1];
    });
    const lengthOf = ([key, lines]: Entry): number => key.length + String(lines).length;
    const pages = Array.from(pieces(entries, lengthOf, PAGE_LENGTH), (page) =>
      this.#scratch.put(JSON.stringify(page)),
    );
    this.#runs.push(entriesOf(pages));
    this.#held.clear();
    this.#length = 0;
  }
}

function* entriesOf(pages: readonly (() => string)[]): Generator<Entry, undefined> {
  for (const read of pages) yield* JSON.parse(read()) as Entry[];
}

/** Cuts lines into files of at most `bytesMax`, or of one line. Where the chunks end makes no difference. */
export function* cut(chunks: Iterable<Chunk>, bytesMax: number): Generator<Chunk[]> {
  let file: Chunk[] = [];
  let bytes = 0;
  for (const chunk of chunks) {
    if (bytes + chunk.bytes <= bytesMax) {
      file.push(chunk);
      bytes += chunk.bytes;
      continue;
    }
    const text = chunk.read();
    let start = 0;
    for (let at = 0, end; at < text.length; at = end) {
      end = text.indexOf('\n', at) + 1;
      const lineBytes = Buffer.byteLength(text.slice(at, end));
      if (bytes > 0 && bytes + lineBytes > bytesMax) {
        yield at > start ? [...file, chunkOf(text.slice(start, at))] : file;
        [file, bytes, start] = [[], 0, at];
      }
      bytes += lineBytes;
    }
    file.push(chunkOf(text.slice(start)));
  }
  if (file.length > 0) yield file;
}

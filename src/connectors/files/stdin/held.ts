// The bytes of a stream, kept from their arrival until their rows are committed, so that they can be read by offset.
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { codeOf, LeisterError, messageOf } from '../../../base/errors.ts';
import { Wakeup } from '../../wakeup.ts';

/** So much is taken beyond what was asked for. The writer then waits. */
const AHEAD_BYTES = 2 ** 20;
/** A read waits for bytes that keep coming with shorter pauses than this, but not for longer than that. */
const PAUSE_MS = 20;
const FILL_MS_MAX = 250;
const GZIP = Buffer.of(0x1f, 0x8b, 0x08);

export class Held {
  /** The offset after the last byte that has arrived. */
  end = 0;
  arrivedMs: number = Date.now();
  /** Nothing more will arrive, be it for a failure. */
  isOver = false;
  readonly changed: Wakeup = new Wakeup();
  readonly #stream: Readable;
  readonly #asked = new Wakeup();
  readonly #chunks: Buffer[] = [];
  #start = 0;
  #wanted = 0;
  #failure: LeisterError | undefined;

  /** Starts to take from the stream. */
  constructor(stream: Readable) {
    this.#stream = stream;
    void this.#take();
  }

  /** Gives what has arrived of those bytes, and whether the stream ends with them. Of released ones it gives none. */
  async read(offset: number, length: number): Promise<{ bytes: Buffer; isLast: boolean }> {
    const to = offset + length;
    if (this.end >= this.#wanted + AHEAD_BYTES) this.arrivedMs = Date.now();
    this.#wanted = Math.max(this.#wanted, to);
    this.#asked.notify();
    for (const untilMs = Date.now() + FILL_MS_MAX; this.end < to && !this.isOver;) {
      const waitMs = Math.min(this.arrivedMs + PAUSE_MS, untilMs) - Date.now();
      if (waitMs <= 0) break;
      await this.changed.wait(Math.min(waitMs, PAUSE_MS));
    }
    if (offset < this.#start) return { bytes: Buffer.alloc(0), isLast: false };
    if (this.#failure && this.end < to) throw this.#failure;
    const parts: Buffer[] = [];
    for (let i = 0, at = this.#start; i < this.#chunks.length && at < to; at += this.#chunks[i++]!.length) {
      const chunk = this.#chunks[i]!;
      if (at + chunk.length > offset) parts.push(chunk.subarray(Math.max(0, offset - at), to - at));
    }
    return { bytes: Buffer.concat(parts), isLast: this.isOver && this.end < to };
  }

  /** Lets go of the bytes before `offset`. */
  release(offset: number): void {
    while (this.#chunks.length > 0 && this.#start + this.#chunks[0]!.length <= offset)
      this.#start += this.#chunks.shift()!.length;
  }

  close(): void {
    this.#stream.destroy();
  }

  async #take(): Promise<void> {
    try {
      for await (const chunk of decompressed(this.#stream)) {
        this.#chunks.push(chunk);
        this.end += chunk.length;
        this.arrivedMs = Date.now();
        this.changed.notify();
        while (this.end >= this.#wanted + AHEAD_BYTES) await this.#asked.wait(Infinity);
      }
    } catch (cause) {
      const what = codeOf(cause)?.startsWith('Z_')
        ? 'its gzip data is damaged or cut short'
        : 'reading failed';
      const message = `Cannot read standard input: ${what} (${messageOf(cause)}). Check what feeds it.`;
      this.#failure = new LeisterError('INPUT_UNREADABLE', message, { cause });
    }
    this.isOver = true;
    this.changed.notify();
  }
}

async function* decompressed(stream: Readable): AsyncGenerator<Buffer> {
  const chunks = stream[Symbol.asyncIterator]() as AsyncIterableIterator<Buffer>;
  let start = Buffer.alloc(0);
  while (start.length < GZIP.length && start.equals(GZIP.subarray(0, start.length))) {
    const next = await chunks.next();
    if (next.done) break;
    start = Buffer.concat([start, next.value]);
  }
  async function* all(): AsyncGenerator<Buffer> {
    yield start;
    yield* chunks;
  }
  if (!start.subarray(0, GZIP.length).equals(GZIP)) return yield* all();
  // A failure shows where the result is read.
  yield* pipeline(all, createGunzip({ chunkSize: 64 * 1024 }), () => {}) as AsyncIterable<Buffer>;
}

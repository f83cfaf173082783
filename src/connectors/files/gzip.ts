import { readSync } from 'node:fs';
import { createGunzip, type Gunzip } from 'node:zlib';
import { codeOf } from '../../base/errors.ts';

/** Deflate expands at most a thousandfold, so this bounds what one step can produce. */
const STEP_BYTES = 16 * 1024;

/** Reads a gzip file by decompressed offset. Going forward is cheap; going back starts again. */
export class Inflater {
  /** Compressed bytes taken so far. */
  consumed = 0;
  /** How the data ended, once it has. */
  ending: 'complete' | 'cut' | undefined;
  #stream: Gunzip | undefined;
  #held: Buffer[] = [];
  #start = 0;
  #end = 0;

  async read(fd: number, offset: number, length: number): Promise<Buffer> {
    if (offset < this.#start) this.destroy();
    for (;;) {
      while (this.#held.length > 0 && this.#start + this.#held[0]!.length <= offset) {
        this.#start += this.#held.shift()!.length;
      }
      if (this.#end >= offset + length || this.ending) break;
      await this.#step(fd);
    }
    const size = Math.min(this.#end, offset + length) - this.#start;
    return Buffer.concat(this.#held, size).subarray(offset - this.#start);
  }

  destroy(): void {
    this.#stream?.destroy();
    this.#stream = this.ending = undefined;
    this.#held = [];
    this.consumed = this.#start = this.#end = 0;
  }

  async #step(fd: number): Promise<void> {
    const stream = (this.#stream ??= this.#open());
    const input = Buffer.allocUnsafe(STEP_BYTES);
    const size = readSync(fd, input, 0, STEP_BYTES, this.consumed);
    this.consumed += size;
    const error = await new Promise<Error | null | undefined>((resolve) => {
      stream.removeAllListeners('error').on('error', resolve);
      if (size > 0) stream.write(input.subarray(0, size), resolve);
      else if (stream.readableEnded) resolve(undefined);
      else stream.once('end', resolve).end();
    });
    if (error && codeOf(error) !== 'Z_BUF_ERROR') {
      this.destroy();
      throw error;
    }
    if (error) this.ending = 'cut';
    else if (size === 0 || stream.readableEnded) this.ending = 'complete';
  }

  #open(): Gunzip {
    return createGunzip({ chunkSize: 64 * 1024 }).on('data', (chunk: Buffer) => {
      this.#held.push(chunk);
      this.#end += chunk.length;
    });
  }
}

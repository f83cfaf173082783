// A file's bytes by offset, decompressed if need be. No descriptor outlives the call that opened it.
import { type BigIntStats, closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { codeOf } from '../../base/errors.ts';
import { Inflater } from './gzip.ts';
import { QUIET_MS } from './limits.ts';
import { ZeroRuns } from './zeros.ts';

/** What one holds. It has no descriptor. */
export const INFLATER_BYTES: number = 200 * 1024;
/** More than a task begins at once. */
const INFLATERS_MAX = 256;

/** What rows are read from: a file, or something that keeps the bytes of a stream. */
export interface Bytes {
  readonly stats: Pick<BigIntStats, 'size' | 'mtimeMs' | 'mtimeNs'>;
  /** Set if the bytes are decompressed ones. */
  readonly inflater?: Pick<Inflater, 'ending'> | undefined;
  /** Gives fewer bytes than asked only at the end. They may lie in `scratch`. */
  read(offset: number, length: number, scratch?: Buffer): Buffer | Promise<Buffer>;
  /** Whether nothing but zeros follow. Only bytes that may be written over have it. */
  isZerosFrom?(offset: number): boolean;
}

export const isBeingWritten = ({ stats }: Bytes): boolean =>
  Math.abs(Date.now() - Number(stats.mtimeMs)) <= QUIET_MS;

export const versionOf = (stats: Bytes['stats']): string => `${stats.size}:${stats.mtimeNs}`;

/** Decompression cannot seek, so it is kept where it stopped between reads of a file. */
export class Inflaters {
  readonly #idle = new Map<string, Inflater>();

  take(id: string): Inflater {
    const inflater = this.#idle.get(id) ?? new Inflater();
    this.#idle.delete(id);
    return inflater;
  }

  keep(id: string, inflater: Inflater): void {
    this.#idle.get(id)?.destroy();
    if (this.#idle.size >= INFLATERS_MAX) this.take(this.#idle.keys().next().value!).destroy();
    this.#idle.set(id, inflater);
  }

  clear(): void {
    for (const inflater of this.#idle.values()) inflater.destroy();
    this.#idle.clear();
  }
}

export class Content implements Bytes {
  readonly stats: BigIntStats;
  readonly inflater: Inflater | undefined;
  readonly #fd: number;

  /** Gives `undefined` if the path no longer leads to that inode. */
  static open(path: string, inode: string, inflaters?: Inflaters): Content | undefined {
    let fd: number;
    try {
      fd = openSync(path, constants.O_RDONLY | (constants.O_NONBLOCK ?? 0));
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw error;
    }
    let content: Content | undefined;
    try {
      const stats = fstatSync(fd, { bigint: true });
      if (stats.isFile() && String(stats.ino) === inode) content = new Content(fd, stats, inflaters);
      return content;
    } finally {
      if (!content) closeSync(fd);
    }
  }

  private constructor(fd: number, stats: BigIntStats, inflaters: Inflaters | undefined) {
    this.#fd = fd;
    this.stats = stats;
    // A compressor may have written only a part of it so far.
    const size = readSync(fd, magic, 0, 3, 0);
    const isGzip = size > 0 && GZIP.compare(magic, 0, size, 0, size) === 0;
    this.inflater = isGzip ? (inflaters?.take(this.#id) ?? new Inflater()) : undefined;
  }

  get #id(): string {
    return `${this.stats.dev}:${this.stats.ino}:${versionOf(this.stats)}`;
  }

  read(offset: number, length: number, scratch?: Buffer): Buffer | Promise<Buffer> {
    if (this.inflater) return this.inflater.read(this.#fd, offset, length);
    const buffer = scratch && length <= scratch.length ? scratch : Buffer.allocUnsafe(length);
    return readAt(this.#fd, offset, length, buffer);
  }

  isZerosFrom(offset: number): boolean {
    const { dev, ino, birthtimeNs } = this.stats;
    return (
      !this.inflater &&
      zeroRuns.reachEnd(this.#fd, `${dev}:${ino}:${birthtimeNs}`, versionOf(this.stats), offset)
    );
  }

  /** The bytes on disk, whatever they are. */
  raw(offset: number, length: number): Buffer {
    return readAt(this.#fd, offset, length);
  }

  close(keepIn?: Inflaters): void {
    closeSync(this.#fd);
    if (this.inflater && keepIn) keepIn.keep(this.#id, this.inflater);
    else this.inflater?.destroy();
  }
}

const GZIP = Buffer.of(0x1f, 0x8b, 0x08);
const magic = Buffer.alloc(3);
const zeroRuns = new ZeroRuns();

export function readAt(fd: number, offset: number, length: number, into?: Buffer): Buffer {
  const buffer = into ?? Buffer.allocUnsafe(length);
  let size = 0;
  for (let got = 1; got > 0 && size < length; size += got) {
    got = readSync(fd, buffer, size, length - size, offset + size);
  }
  return buffer.subarray(0, size);
}

import { realpathSync } from 'node:fs';
import { isLeisterError, type LeisterError } from '../../base/errors.ts';
import { Content, versionOf } from './content.ts';
import { type Cursor, headPrint, PRINT_BYTES, tailPrint } from './cursor.ts';
import { derivedFrom, rotatedFrom } from './names.ts';
import { opens, repeatsIn, SEARCH_BYTES } from './opening.ts';
import { explain } from './paths.ts';
import type { Entry } from './scan.ts';
import { foreignKind } from './text.ts';

/** Coarser than any file system's clock: a file this old cannot change again without its times changing. */
const STABLE_MS = 2000;

/** How a file compares with what a cursor has read. `shorter` and `edited` files start with the same KiB. */
type Likeness = 'same' | 'shorter' | 'edited' | 'other';

/** Thrown when a file is moved while it is being listed. The listing starts again. */
export class Unsteady extends Error {
  readonly path: string | undefined;

  constructor(message: string, path?: string) {
    super(message);
    this.path = path;
  }
}

export function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}

const ZEROS = Buffer.alloc(PRINT_BYTES);

/** A file as one listing found it. What it learns of the content is reused while the file stands still. */
export class Found {
  readonly path: string;
  readonly inode: string;
  /** The same under each of its names. */
  readonly id: string;
  readonly size: number;
  readonly modifiedMs: number;
  /** Why its content could not be compared. It is then like no other. */
  problem: LeisterError | undefined;
  readonly stats: Entry['stats'];
  readonly #stable: boolean;
  #head: Buffer | undefined;
  #gzip = false;
  #real: string | undefined;
  #derivedFrom: string[] | undefined;
  #rotatedFrom: string[] | undefined;
  readonly #compared = new Map<string, Likeness>();

  constructor({ path, stats }: Entry) {
    this.path = path;
    this.stats = stats;
    this.inode = String(stats.ino);
    this.id = `${stats.dev}:${this.inode}`;
    this.size = Number(stats.size);
    this.modifiedMs = Number(stats.mtimeMs);
    this.#stable = Date.now() - Number(stats.ctimeMs) > STABLE_MS;
  }

  get ageMs(): number {
    return Date.now() - this.modifiedMs;
  }

  /** Where a file system keeps no such time, it is that of the last write. */
  get bornMs(): number {
    return Number(this.stats.birthtimeMs) || this.modifiedMs;
  }

  get real(): string {
    return (this.#real ??= realPathOf(this.path));
  }

  get derivedFrom(): readonly string[] {
    return (this.#derivedFrom ??= derivedFrom(this.path));
  }

  get rotatedFrom(): readonly string[] {
    return (this.#rotatedFrom ??= rotatedFrom(this.path));
  }

  isAsIn(entry: Entry | undefined): boolean {
    const { ino, size, ctimeNs } = this.stats;
    return entry?.stats.ino === ino && entry.stats.size === size && entry.stats.ctimeNs === ctimeNs;
  }

  isStillValid(entry: Entry): boolean {
    return this.#stable && this.isAsIn(entry);
  }

  /** The first KiB, decompressed. */
  async head(): Promise<Buffer> {
    return (this.#head ??= Buffer.from(await this.#read(0, PRINT_BYTES)));
  }

  async isGzip(): Promise<boolean> {
    await this.head();
    return this.#gzip;
  }

  /**
   * Whether all that it holds is at the start of the other. Of gzip data, the first MiB is compared. Where the names say
   * that one `isPacked` from the other, it is enough that they agree as far as both go, even in zeros.
   */
  async isStartOf(other: Found, isPacked = false): Promise<boolean> {
    const head = await this.head();
    if (this.problem || !head.equals((await other.head()).subarray(0, head.length))) return false;
    if (this.#gzip || other.#gzip) {
      const start = await this.#read(0, SEARCH_BYTES);
      const others = await other.#read(0, start.length);
      if (isPacked) return others.equals(start.subarray(0, others.length));
      return others.equals(start) && (start.length < PRINT_BYTES || start.some(Boolean));
    }
    if (this.size <= PRINT_BYTES) return true;
    const from = Math.min(this.size, other.size) - PRINT_BYTES;
    return (await this.#read(from, PRINT_BYTES)).equals(await other.#read(from, PRINT_BYTES));
  }

  /** Whether it is of a kind that cannot be looked into, such as `xz`. */
  async isOpaque(): Promise<boolean> {
    return foreignKind(await this.head()) !== undefined || this.problem !== undefined;
  }

  /** Whether it is the file that a cursor was read from, and not a later one that was given its inode. */
  isItselfTo({ inode, modifiedMs = Infinity }: Cursor): boolean {
    return this.inode === inode && (this.bornMs <= modifiedMs || this.modifiedMs === modifiedMs);
  }

  /** Whether it is text that stops inside a line, or in room for more. */
  async endsMidLine(): Promise<boolean> {
    if (this.size === 0 || (await this.isGzip())) return false;
    const end = (await this.#read(Math.max(0, this.size - 4), 4)).toString('latin1');
    // eslint-disable-next-line no-control-regex -- a line end in UTF-16 has a zero byte
    return !/[\r\n]\x00?$/.test(end);
  }

  async likeness(cursor: Cursor): Promise<Likeness> {
    if (this.isGzipOf(cursor)) return 'same';
    const id = `${cursor.offset}:${cursor.head}:${cursor.tail}`;
    const known = this.#compared.get(id);
    if (known) return known;
    const head = (await this.head()).subarray(0, cursor.offset);
    const startsAlike =
      head.length === Math.min(cursor.offset, PRINT_BYTES) && headPrint(head) === cursor.head;
    // Every file that is emptied under its writer starts with zeros, so they tell no file from another.
    const wasZeros = cursor.head === headPrint(ZEROS);
    if (!startsAlike && !wasZeros) return 'other';
    const isShort = cursor.offset <= PRINT_BYTES;
    const tail = isShort ? head : await this.#read(cursor.offset - PRINT_BYTES, PRINT_BYTES);
    let likeness: Likeness = tail.length < PRINT_BYTES ? 'shorter' : 'edited';
    if (tailPrint(tail) === cursor.tail) likeness = startsAlike ? 'same' : 'edited';
    else if (isShort || wasZeros || this.problem) likeness = 'other';
    if (this.#compared.size >= 16) this.#compared.clear();
    this.#compared.set(id, likeness);
    return likeness;
  }

  /** The first of the cursors whose first rows it repeats, in whatever encoding and with whatever line ends. */
  async repeated(cursors: readonly Cursor[]): Promise<Cursor | undefined> {
    if (!cursors.some(({ opening }) => opening)) return undefined;
    return cursors.find(repeatsIn(await this.#read(0, SEARCH_BYTES)));
  }

  /** Whether it holds the first rows that a cursor has read and no others, where those are too few for `likeness`. */
  async isOpeningOf(cursor: Cursor): Promise<boolean> {
    const head = await this.head();
    return head.length < Math.min(cursor.offset, PRINT_BYTES) && opens(head, cursor);
  }

  /** Whether a cursor that it is the `same` as has nothing left to read or to learn. */
  isFinishedBy(cursor: Cursor): boolean {
    if (cursor.path !== this.path || cursor.inode !== this.inode) return false;
    return cursor.gzip ? cursor.gzip.done && this.isGzipOf(cursor) : this.endsAt(cursor);
  }

  /** The same, whatever it is called now. Of gzip data that cannot be known without decompressing it. */
  endsAt(cursor: Cursor): boolean {
    return !this.#gzip && this.size === cursor.offset + (cursor.trailer ?? 0) && !cursor.rowsLeft;
  }

  /** Whether it is the very gzip file that a cursor was read from, which spares decompressing it. */
  isGzipOf(cursor: Cursor): boolean {
    return cursor.inode === this.inode && cursor.gzip?.version === versionOf(this.stats);
  }

  async #read(offset: number, length: number): Promise<Buffer> {
    let content: Content | undefined;
    try {
      content = Content.open(this.path, this.inode);
      if (!content) throw new Unsteady(`${this.path} keeps being moved or replaced.`, this.path);
      this.#gzip = content.inflater !== undefined;
      return await content.read(offset, length);
    } catch (error) {
      const explained = explain(error, 'read', this.path);
      if (!isLeisterError(explained)) throw explained;
      this.problem = explained;
      return Buffer.alloc(0);
    } finally {
      content?.close();
    }
  }
}

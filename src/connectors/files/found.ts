import { Content, versionOf } from './content.ts';
import { type Cursor, headPrint, PRINT_BYTES, tailPrint } from './cursor.ts';
import { repeatsIn, SEARCH_BYTES } from './opening.ts';
import { explain } from './paths.ts';
import type { Entry } from './scan.ts';

/** Coarser than any file system's clock: a file this old cannot change again without its times changing. */
const STABLE_MS = 2000;

/** How a file compares with what a cursor has read. `shorter` and `edited` files start with the same KiB. */
type Likeness = 'same' | 'shorter' | 'edited' | 'other';

/** Thrown when a file is moved while it is being listed. The listing starts again. */
export class Unsteady extends Error {}

/** A file as one listing found it. What it learns of the content is reused while the file stands still. */
export class Found {
  readonly path: string;
  readonly inode: string;
  readonly size: number;
  readonly stats: Entry['stats'];
  readonly #stable: boolean;
  #head: Buffer | undefined;
  #gzip = false;
  readonly #compared = new Map<string, Likeness>();

  constructor({ path, stats }: Entry) {
    this.path = path;
    this.stats = stats;
    this.inode = String(stats.ino);
    this.size = Number(stats.size);
    this.#stable = Date.now() - Number(stats.ctimeMs) > STABLE_MS;
  }

  get ageMs(): number {
    return Date.now() - Number(this.stats.mtimeMs);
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

  async likeness(cursor: Cursor): Promise<Likeness> {
    if (this.#isGzipOf(cursor)) return 'same';
    const id = `${cursor.offset}:${cursor.head}:${cursor.tail}`;
    const known = this.#compared.get(id);
    if (known) return known;
    const head = (await this.head()).subarray(0, cursor.offset);
    if (head.length < Math.min(cursor.offset, PRINT_BYTES) || headPrint(head) !== cursor.head) return 'other';
    const isShort = cursor.offset <= PRINT_BYTES;
    const tail = isShort ? head : await this.#read(cursor.offset - PRINT_BYTES, PRINT_BYTES);
    let likeness: Likeness = tail.length < PRINT_BYTES ? 'shorter' : 'edited';
    if (tailPrint(tail) === cursor.tail) likeness = 'same';
    else if (isShort) likeness = 'other';
    if (this.#compared.size >= 16) this.#compared.clear();
    this.#compared.set(id, likeness);
    return likeness;
  }

  /** The first of the cursors whose first rows it repeats, in whatever encoding and with whatever line ends. */
  async repeated(cursors: readonly Cursor[]): Promise<Cursor | undefined> {
    if (!cursors.some(({ opening }) => opening)) return undefined;
    return cursors.find(repeatsIn(await this.#read(0, SEARCH_BYTES)));
  }

  /** Whether a cursor that it is the `same` as has nothing left to read or to learn. */
  isFinishedBy(cursor: Cursor): boolean {
    if (cursor.path !== this.path || cursor.inode !== this.inode || cursor.rowsLeft) return false;
    if (cursor.gzip) return cursor.gzip.done && this.#isGzipOf(cursor);
    return !this.#gzip && this.size === cursor.offset + (cursor.trailer ?? 0);
  }

  #isGzipOf(cursor: Cursor): boolean {
    return cursor.inode === this.inode && cursor.gzip?.version === versionOf(this.stats);
  }

  async #read(offset: number, length: number): Promise<Buffer> {
    let content: Content | undefined;
    try {
      content = Content.open(this.path, this.inode);
      if (!content) throw new Unsteady(`${this.path} keeps being moved or replaced.`);
      this.#gzip = content.inflater !== undefined;
      return await content.read(offset, length);
    } catch (error) {
      throw explain(error, 'read', this.path);
    } finally {
      content?.close();
    }
  }
}

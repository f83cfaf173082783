// Decides which file on disk each stored cursor belongs to. A cursor has at most one file, and a file one cursor.
import { crc32 } from 'node:zlib';
import { type Cursor, PRINT_BYTES } from './cursor.ts';
import type { Found } from './found.ts';
import { originalsOf } from './scan.ts';

export const homeOf = (cursor: Cursor): string => cursor.home ?? cursor.path;

export function groupBy<V, K>(values: Iterable<V>, keyOf: (value: V) => K): Map<K, V[]> {
  const groups = new Map<K, V[]>();
  for (const value of values) {
    const key = keyOf(value);
    if (!groups.get(key)?.push(value)) groups.set(key, [value]);
  }
  return groups;
}

export class Matching {
  readonly cursorOf: Map<Found, Cursor> = new Map();
  /** Cursors without a file, the furthest read first: of two that fit a file, that one says more. */
  readonly lost: Set<Cursor>;

  constructor(cursors: Iterable<Cursor>) {
    this.lost = new Set([...cursors].sort((a, b) => b.offset - a.offset));
  }

  /** Content always has to agree. Among files that it fits, the inode decides, and then the path. */
  async run(files: readonly Found[], rotatedOf: (cursor: Cursor) => readonly Found[]): Promise<void> {
    const byInode = groupBy(files, (file) => file.inode);
    await this.#claim((cursor) => byInode.get(cursor.inode)?.sort(atPathFirst(cursor)));
    await this.#claim((cursor) => rotatedOf(cursor).filter((file) => file.inode === cursor.inode));
    if (this.lost.size === 0) return;
    const byPath = groupBy(files, (file) => file.path);
    await this.#claim((cursor) => byPath.get(homeOf(cursor)));
    const byHead = await this.#byHead(files);
    await this.#claim((cursor) => byHead.get(`${headLength(cursor)}:${cursor.head}`));
    await this.#claim((cursor) =>
      rotatedOf(cursor).filter((file) => originalsOf(file.path).includes(homeOf(cursor))),
    );
  }

  async #claim(candidatesOf: (cursor: Cursor) => readonly Found[] | undefined): Promise<void> {
    for (const cursor of this.lost) {
      for (const file of candidatesOf(cursor) ?? []) {
        if (this.cursorOf.has(file) || (await file.likeness(cursor)) !== 'same') continue;
        this.cursorOf.set(file, cursor);
        this.lost.delete(cursor);
        break;
      }
    }
  }

  /** Indexes the unclaimed files by the heads that lost cursors have, so that not every pair is compared. */
  async #byHead(files: readonly Found[]): Promise<Map<string, Found[]>> {
    const wanted = new Set([...this.lost].map((cursor) => `${headLength(cursor)}:${cursor.head}`));
    const lengths = [...new Set([...this.lost].map(headLength))].sort((a, b) => a - b);
    const index = new Map<string, Found[]>();
    for (const file of lengths.length > 0 ? files : []) {
      if (this.cursorOf.has(file)) continue;
      const head = await file.head();
      let print = 0;
      let done = 0;
      for (const length of lengths) {
        if (length > head.length) break;
        print = crc32(head.subarray(done, length), print);
        done = length;
        const id = `${length}:${print}`;
        if (wanted.has(id) && !index.get(id)?.push(file)) index.set(id, [file]);
      }
    }
    return index;
  }
}

const headLength = (cursor: Cursor): number => Math.min(cursor.offset, PRINT_BYTES);

/** Inodes repeat across file systems. */
const atPathFirst =
  (cursor: Cursor) =>
  (a: Found, b: Found): number =>
    Number(b.path === cursor.path) - Number(a.path === cursor.path);

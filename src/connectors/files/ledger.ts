// The stored cursors of one source, indexed so that a listing pays only for those that have changed.
import { crc32 } from 'node:zlib';
import type { ListContext, Shelf } from '../../contracts/source.ts';
import { type Cursor, homeOf, inTurns, laterOf, type Position, PRINT_BYTES } from './cursor.ts';
import type { Found } from './found.ts';
import { Groups } from './groups.ts';

/** The one partition of a plain path or a sequence. It outlives its files, and so does its watermark. */
export const SINGLE = 'input';

/** How many files are remembered that a later file has replaced at their path. */
const REPLACED_MAX = 1000;

/** A key is its file's first name, with `#2` and so on for later files of that name. */
export function partsOf(key: string): { name: string; number: number } {
  const [, name = key, number = 1] = /^(.*)#(\d{1,12})$/s.exec(key) ?? [];
  return { name, number: Number(number) };
}

const headLength = (cursor: Cursor): number => Math.min(cursor.offset, PRINT_BYTES);
const headId = (cursor: Cursor): string => `${headLength(cursor)}:${cursor.head}`;

export class Ledger {
  /** Those whose files were there when last looked for. */
  readonly present: Set<Cursor> = new Set();
  readonly #gone = new Set<Cursor>();
  /** By path. */
  readonly blanks: Map<string, Cursor> = new Map();
  /** The latest write that any cursor has seen, so a run was after it. */
  latestMs = 0;
  /** Positions that keep no cursor any more. */
  readonly vacant: Set<string> = new Set();
  /** Whether cursors can be stored outside a read. */
  shelf: Shelf<Position> | undefined;
  readonly #pattern: string;
  readonly #forgetAfterMs: number;
  #forgetAtMs = 0;
  readonly #positions = new Map<string, { position: Position; cursors: Map<string, Cursor> }>();
  /** By key: the positions that have a copy, and the latest of those. */
  readonly #holders = new Groups<string, string>();
  readonly #cursors = new Map<string, Cursor>();
  readonly #byHome = new Groups<string, Cursor>();
  readonly #byHead = new Groups<string, Cursor>();
  readonly #byLength = new Groups<number, Cursor>();
  /** By name, the highest number in a key. */
  readonly #numbers = new Map([[SINGLE, 1]]);

  constructor(pattern: string, forgetAfterMs: number) {
    this.#pattern = pattern;
    this.#forgetAfterMs = forgetAfterMs;
  }

  /** Says whether anything has changed. */
  update({ positions, shelf }: ListContext<Position>): boolean {
    const last = this.shelf;
    this.shelf = shelf?.positions === positions ? shelf : undefined;
    const follows = last?.positions === positions && this.shelf?.listings === last.listings + 1;
    const ids = follows ? this.shelf!.moved : new Set([...this.#positions.keys(), ...positions.keys()]);
    const keys = new Set<string>();
    let changed = false;
    for (const id of ids) {
      const [old, position] = [this.#positions.get(id), positions.get(id)];
      if (old?.position === position) continue;
      changed = true;
      const files = id === SINGLE ? inTurns(position) : (position?.files ?? []);
      const cursors = new Map(files.map((cursor) => [cursor.key, cursor]));
      for (const key of old?.cursors.keys() ?? []) this.#holders.delete(key, id);
      for (const key of cursors.keys()) this.#holders.add(key, id);
      for (const key of [...(old?.cursors.keys() ?? []), ...cursors.keys()]) keys.add(key);
      for (const key of [id, ...cursors.keys()]) this.#take(key);
      if (position) this.#positions.set(id, { position, cursors });
      else this.#positions.delete(id);
      if (position && files.length === 0) this.vacant.add(id);
      else this.vacant.delete(id);
    }
    for (const key of keys) this.#reindex(key);
    return changed;
  }

  /** Whether anything has been read under a key. */
  has(key: string): boolean {
    return (this.#cursors.get(key)?.offset ?? 0) > 0;
  }

  get(key: string): Cursor | undefined {
    return this.#cursors.get(key);
  }

  /** The latest of each file. */
  get cursors(): Cursor[] {
    return [...this.#cursors.values()];
  }

  isExpired({ goneMs, isKept }: Cursor): boolean {
    return goneMs !== undefined && !isKept && Date.now() - goneMs >= this.#forgetAfterMs;
  }

  isCurrent(cursor: Cursor): boolean {
    return this.#cursors.get(cursor.key) === cursor;
  }

  /** Of the files that have been at a path. */
  at(home: string): ReadonlySet<Cursor> {
    return this.#byHome.get(home);
  }

  /** The one that the single partition read last. */
  get last(): Cursor | undefined {
    return [...(this.#positions.get(SINGLE)?.cursors.values() ?? [])].at(-1);
  }

  get isEmpty(): boolean {
    return this.#cursors.size === 0;
  }

  /** Whether the pattern has ever matched, as far as is remembered. */
  get hasMatched(): boolean {
    return this.present.size + this.#gone.size + this.vacant.size > 0;
  }

  /** The cursors that start as a file with this head does. */
  startingWith(head: Buffer): Cursor[] {
    let [print, done] = [0, 0];
    const lengths = [...this.#byLength.keys()].filter((length) => length <= head.length);
    return lengths
      .sort((a, b) => a - b)
      .flatMap((length) => {
        print = crc32(head.subarray(done, length), print);
        done = length;
        return [...this.#byHead.get(`${length}:${print}`)];
      });
  }

  /** Numbered above every earlier file of that name. */
  newKey(name: string): string {
    const number = (this.#numbers.get(name) ?? 0) + 1;
    // A name may itself end like a key.
    const key = number === 1 && partsOf(name).name === name ? name : `${name}#${number}`;
    this.#take(key);
    return key;
  }

  /** Stores a cursor that no read will. */
  put(cursor: Cursor, single: boolean): void {
    this.shelf?.put(single ? (cursor.shelf ?? cursor.key) : cursor.key, { files: [cursor] });
  }

  /** Notes an empty file, so that it is known by its inode if it is written and rotated before the next run. */
  putBlank(key: string, { path, real, inode, modifiedMs, bornMs }: Found): void {
    const prints = { offset: 0, lines: 0, head: 0, tail: '' };
    const place = {
      key,
      pattern: this.#pattern,
      path,
      inode,
      modifiedMs: Math.max(modifiedMs, bornMs),
      ...(real !== path && { real }),
    };
    this.shelf?.put(key, { files: [{ ...place, ...prints }] });
  }

  dropBlank({ key }: Cursor): void {
    this.shelf?.put(key, { files: [] });
  }

  /** Drops the cursors that have expired, and the oldest at the paths of those just `replaced`. */
  forgetOld(replaced: readonly Cursor[], isNeeded: (cursor: Cursor) => boolean): void {
    const old = replaced.flatMap(({ path }) => {
      const earlier = [...this.at(path)].filter((cursor) => cursor.path === path && this.#gone.has(cursor));
      return earlier.sort((a, b) => b.goneMs! - a.goneMs!).slice(REPLACED_MAX - 1);
    });
    if (Date.now() >= this.#forgetAtMs) {
      this.#forgetAtMs = Date.now() + this.#forgetAfterMs / 10;
      for (const cursor of this.#gone) if (this.isExpired(cursor)) old.push(cursor);
    }
    for (const cursor of old) {
      const holders = this.#holders.get(cursor.key);
      // The single partition keeps its copy until it reads another file.
      if (isNeeded(cursor) || holders.has(SINGLE)) continue;
      for (const id of holders) this.shelf?.put(id, { files: [] });
    }
  }

  #take(key: string): void {
    const { name, number } = partsOf(key);
    if (number > (this.#numbers.get(name) ?? 0)) this.#numbers.set(name, number);
  }

  #reindex(key: string): void {
    const old = this.#cursors.get(key);
    const copies = [...this.#holders.get(key)].map((id) => this.#positions.get(id)!.cursors.get(key));
    const cursor = copies.reduce(laterOf, undefined);
    if (old) this.#index(old, 'delete');
    if (cursor) this.#index(cursor, 'add');
    if (cursor) this.#cursors.set(key, cursor);
    else this.#cursors.delete(key);
  }

  #index(cursor: Cursor, change: 'add' | 'delete'): void {
    this.latestMs = Math.max(this.latestMs, cursor.modifiedMs ?? 0);
    if (cursor.offset === 0) {
      if (change === 'add' && cursor.pattern === this.#pattern) this.blanks.set(cursor.path, cursor);
      else if (this.blanks.get(cursor.path) === cursor) this.blanks.delete(cursor.path);
      return;
    }
    this.#byHome[change](homeOf(cursor), cursor);
    this.#byHead[change](headId(cursor), cursor);
    this.#byLength[change](headLength(cursor), cursor);
    // Files that were read through another pattern are recognised, but not looked for.
    if (cursor.pattern === this.#pattern)
      (cursor.goneMs === undefined ? this.present : this.#gone)[change](cursor);
  }
}

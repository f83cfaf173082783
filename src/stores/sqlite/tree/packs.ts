// A tree's packs. One never changes, and its id is never given again. A row of `pack_uses` counts how much of it lines
// still refer to, hidden lines too.
import { crc32 } from 'node:zlib';
import type { Stored } from '../../../contracts/store.ts';
import type { Connection } from '../connection.ts';
import { corrupt } from '../errors.ts';
import { addToTotal, readHead, updateHead } from '../head.ts';
import type { TreeId } from './layer.ts';
import type { Line } from './lines.ts';
import { AT, referenceOf, References, type Pack } from './pack-writer.ts';

/** Neighbouring keys that one commit wrote share a pack, so a read in order comes back to it. */
const KEPT_BYTES = 1 << 22;

type Use = [sum: number, used: number, live: number];

/** It is good for one transaction. */
export class Packs {
  readonly #file: Connection;
  readonly #tree: TreeId;
  readonly #kept = new Map<number, Buffer>();
  #keptBytes = 0;
  /** By pack, the length of the references that have gone since the last `settle`. */
  readonly #released = new Map<number, number>();
  readonly #references = new References();

  constructor(file: Connection, tree: TreeId) {
    this.#file = file;
    this.#tree = tree;
  }

  /** Gives the first one's id. The others follow it. */
  add(packs: Iterable<Pack>): number {
    const file = this.#file;
    const firstId = readHead(file).packIdMax + 1;
    let id = firstId;
    for (const { body, sum, used } of packs) {
      file.sql('INSERT INTO packs VALUES (?, ?, ?, ?)').run(id, this.#tree.id, this.#sumOf(id, sum), body);
      this.#setUse(id++, used, used);
    }
    updateHead(file, { packIdMax: id - 1 });
    return firstId;
  }

  /** What a line's field stands for. */
  resolve<T extends Stored | null>(field: T): T {
    if (typeof field !== 'string' || field.charCodeAt(0) !== AT) return field;
    const [id, start, length] = referenceOf(field);
    return this.bodyOf(id).toString('utf8', start, start + length) as T;
  }

  bodyOf(id: number): Buffer {
    const kept = this.#kept.get(id);
    if (kept) return kept;
    const [sum, body] = this.#file.raw('SELECT sum, body FROM packs WHERE id = ?').get(id) ?? [];
    if (!Buffer.isBuffer(body) || sum !== this.#sumOf(id, crc32(body))) throw this.#damaged();
    this.#keptBytes += body.length;
    for (const [oldest, { length }] of this.#kept) {
      if (this.#keptBytes <= KEPT_BYTES) break;
      this.#kept.delete(oldest);
      this.#keptBytes -= length;
    }
    this.#kept.set(id, body);
    return body;
  }

  /** What must hear of each line that leaves the tree for good, before a `settle`. A tree without packs needs none. */
  releaser(): ((line: Line) => void) | undefined {
    if (!this.#file.value('SELECT 1 FROM pack_uses WHERE tree = ?', this.#tree.id)) return undefined;
    return (line) => {
      for (const reference = this.#references.of(line); reference.next();)
        this.#released.set(reference.pack, (this.#released.get(reference.pack) ?? 0) + reference.length);
    };
  }

  /** Stores what was released, and removes the packs that nothing refers to. */
  settle(): void {
    for (const [id, length] of this.#released) {
      // A pack that was emptied early has left hidden lines behind.
      const use = this.#takeUse(id);
      if (use && use[2] > length) this.#setUse(id, use[1], use[2] - length);
      else if (use) this.remove(id);
    }
    this.#released.clear();
  }

  /** A pack of which no more than half is in use. */
  sparse(afterId = 0): number | undefined {
    const text =
      'SELECT min(id) FROM pack_uses INDEXED BY sparse_packs WHERE tree = ? AND id > ? AND used >= 2 * live';
    return this.#file.value<number | null>(text, this.#tree.id, afterId) ?? undefined;
  }

  /** Only hidden lines may refer to it. */
  remove(id: number): void {
    this.#takeUse(id);
    this.#file.sql('DELETE FROM packs WHERE id = ?').run(id);
  }

  /** Reads them all. */
  audit(): void {
    const uses = this.#file.raw<[number, ...Use]>('SELECT id, sum, used, live FROM pack_uses WHERE tree = ?');
    for (const [id, ...use] of uses.iterate(this.#tree.id)) {
      this.#check(id, use);
      this.bodyOf(id);
    }
  }

  #setUse(id: number, used: number, live: number): void {
    const sum = this.#useSumOf(id, used, live);
    this.#file.sql('INSERT INTO pack_uses VALUES (?, ?, ?, ?, ?)').run(this.#tree.id, id, sum, used, live);
    addToTotal(this.#file, this.#tree.id, sum);
  }

  #takeUse(id: number): Use | undefined {
    const [file, given] = [this.#file, [this.#tree.id, id]];
    const use = file.raw<Use>('SELECT sum, used, live FROM pack_uses WHERE tree = ? AND id = ?').get(given);
    if (!use) return undefined;
    this.#check(id, use);
    file.sql('DELETE FROM pack_uses WHERE tree = ? AND id = ?').run(given);
    addToTotal(file, this.#tree.id, -use[0]);
    return use;
  }

  #check(id: number, [sum, used, live]: Use): void {
    if (typeof used !== 'number' || typeof live !== 'number' || sum !== this.#useSumOf(id, used, live))
      throw this.#damaged();
  }

  #damaged(): Error {
    return corrupt(this.#file.path, `a checksum fails in ${this.#tree.what}`);
  }

  #sumOf(id: number, bodySum: number): number {
    return crc32(`${this.#tree.id}\n${id}`, bodySum);
  }

  #useSumOf(id: number, used: number, live: number): number {
    return crc32(`${this.#tree.id}\n${id}\n${used}\n${live}`);
  }
}

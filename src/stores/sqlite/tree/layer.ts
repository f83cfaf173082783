// A layer is blocks whose bounds touch. So every place is in a block, and that block's checksum vouches for what is
// absent there as well as for what is present.
import { crc32 } from 'node:zlib';
import { compareText } from '../../../base/key.ts';
import type { Connection } from '../connection.ts';
import { corrupt } from '../errors.ts';
import { addToTotal, TOTAL } from '../head.ts';
import { boundOf, seek, type Line } from './lines.ts';

/** All that a layer has from `first` up to `end`. */
export interface Block {
  readonly first: string;
  readonly end: string;
  readonly body: Buffer;
}

export type StoredBlock = [first: string, end: string, sum: number, body: Buffer | null];

export interface TreeId {
  readonly id: number;
  /** For a message, such as `the entries of "counts"`. */
  readonly what: string;
}

/** Where a block is cut: at `weight`, which is its bytes and so much for each line. */
export interface BlockSize {
  readonly weight: number;
  readonly lineWeight: number;
}

/** The layer under all runs. A run's layer is its id, and its filters' is that negated. */
export const BASE = 0;

/** With its bounds, such a block fills a page. */
const PAGE: BlockSize = { weight: 16_200, lineWeight: 0 };

const NOTHING = Buffer.alloc(0);

const covers = ({ first, end }: Block, place: string): boolean =>
  compareText(first, place) <= 0 && compareText(place, end) < 0;

/** It is good for one transaction, since it keeps the block that it last read. */
export class Layer {
  readonly size: BlockSize;
  protected readonly file: Connection;
  protected readonly tree: TreeId;
  readonly #id: number;
  #last: Block | undefined;

  constructor(file: Connection, tree: TreeId, id: number, size: BlockSize = PAGE) {
    this.size = size;
    this.file = file;
    this.tree = tree;
    this.#id = id;
  }

  /** The block that a place or bound is in. */
  covering(place: string): Block {
    if (this.#last && covers(this.#last, place)) return this.#last;
    const [first, end, sum, body] = this.select(place) ?? [];
    const block = { first, end, body: body ?? NOTHING } as Block;
    const isTyped = typeof first === 'string' && typeof end === 'string' && Buffer.isBuffer(block.body);
    if (isTyped && sum === this.#sumOf(block) && covers(block, place)) return (this.#last = block);
    throw this.damaged();
  }

  protected damaged(): Error {
    return corrupt(this.file.path, `a checksum fails in ${this.tree.what}`);
  }

  /** The lines between two bounds. */
  *lines(from: string, to: string): Generator<Buffer, void, void> {
    for (let at = from; compareText(at, to) < 0;) {
      const { first, end, body } = this.covering(at);
      const start = first === at || body.length === 0 ? 0 : seek(body, 0, boundOf(at), 0);
      const isWhole = compareText(end, to) <= 0 || body.length === 0;
      yield isWhole && start === 0
        ? body
        : body.subarray(start, isWhole ? body.length : seek(body, start, boundOf(to), 0));
      at = end;
    }
  }

  put(block: Block): void {
    const sum = this.#sumOf(block);
    this.insert(block, sum);
    addToTotal(this.file, this.tree.id, sum);
  }

  remove(block: Block): void {
    this.#last = undefined;
    this.delete(block);
    addToTotal(this.file, this.tree.id, -this.#sumOf(block));
  }

  /** Removes the blocks that start below a bound, unread. */
  removeBelow(bound: string): void {
    const blocks = 'FROM blocks WHERE tree = ? AND layer = ? AND first < ?';
    const given = [this.tree.id, this.#id, bound];
    this.#last = undefined;
    addToTotal(this.file, this.tree.id, -this.file.value<number>(`SELECT ${TOTAL} ${blocks}`, given)!);
    this.file.sql(`DELETE ${blocks}`).run(given);
  }

  /** Hears of each line that a fold puts into the layer or deletes from it. */
  changed(_line: Line): void {}

  /** Ends a fold. */
  flush(): void {}

  protected select(place: string): StoredBlock | undefined {
    const text = `SELECT first, "end", sum, body FROM blocks WHERE tree = ? AND layer = ? AND first <= ?
      ORDER BY first DESC LIMIT 1`;
    return this.file.raw<StoredBlock>(text).get(this.tree.id, this.#id, place);
  }

  protected insert({ first, end, body }: Block, sum: number): void {
    this.file
      .sql('INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)')
      .run(this.tree.id, this.#id, first, end, sum, body);
  }

  protected delete({ first }: Block): void {
    this.file
      .sql('DELETE FROM blocks WHERE tree = ? AND layer = ? AND first = ?')
      .run(this.tree.id, this.#id, first);
  }

  #sumOf({ first, end, body }: Block): number {
    return crc32(`${this.tree.id}\n${this.#id}\n${first}\n${end}`, crc32(body));
  }
}

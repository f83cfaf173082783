import { fromStored, lengthOf, toStored } from '../../../base/codec.ts';
import { assert } from '../../../base/errors.ts';
import type { Slicer, Steps } from '../../../base/slicer.ts';
import { total } from '../../../base/total.ts';
import type { Opened, Operator } from '../../../contracts/operator.ts';
import type { EntryWrites, RangeRequest, Store, Stored } from '../../../contracts/store.ts';
import { defaultSettings, type Limit } from '../../settings.ts';
import { TextIndex } from '../../text-index.ts';
import { CellList } from './cell-list.ts';
import { bytesOf, isOpen, isPresent, OpenCell, type Content } from './content.ts';
import { joinRanges, RangeIndex } from './range-index.ts';
import { ReadSize } from './read-size.ts';

const CELL_BYTES = 20;
/** Fewer cells stay in the processor's cache. */
const FIND_ALL_CELLS = 16_384;

interface CellsOptions {
  readonly bytesMax: number;
  /** Given its size, what it may have with the room that other caches leave. */
  readonly allowed?: (bytes: number) => number;
  /** The most text that one read brings, unless a single call needs more. */
  readonly readBytes?: number;
  /** The store holds nothing of this state. */
  readonly empty: boolean;
  readonly seed: number;
  readonly rangeRows?: number;
  readonly limitMet?: ((limit: Limit) => void) | undefined;
  readonly slicer?: Slicer | undefined;
}

const plainDetails = (rows: number) => ({
  subkeys: Array<string>(rows).fill(''),
  shown: Array<Stored | null>(rows).fill(null),
  starts: Array<number | null>(rows).fill(null),
  ends: Array<number | null>(rows).fill(null),
});

/** One task's entries of one state: a bounded cache of the store, under the task's own uncommitted changes. */
export class Cells {
  readonly #store: Pick<Store, 'readEntries' | 'readRanges'>;
  readonly #name: string;
  readonly #operator: Operator;
  readonly #bytesMax: number;
  readonly #allowed: (bytes: number) => number;
  readonly #limitMet: CellsOptions['limitMet'];
  readonly #slicer: Slicer | undefined;
  readonly #entryReads: ReadSize;
  readonly #rangeReads: ReadSize;
  #index: TextIndex;
  /**
   * A cell is a place in here, since an object each would double the memory. It has its content and its mark: twice
   * the batch that last wrote it, plus one if the store may have it once every staged batch is committed.
   */
  #fields: Content[] = [];
  #ranges: RangeIndex | undefined;
  #contentBytes = 0;
  #bytesAtBegin = 0;
  /** Of the contents that this batch has written. */
  #writtenBytes = 0;
  #loadedBytes = 0;
  #deletions = 0;
  /** Everything is in memory, because the state was empty and nothing was evicted. */
  #complete: boolean;
  #sequence = 0;
  #written = new CellList();
  #missing = new CellList();
  readonly #opened: number[] = [];
  /** A call mostly wants, gets and sets one cell. */
  #lastKey = '';
  #lastSubkey = '';
  #last = -1;

  constructor(
    store: Pick<Store, 'readEntries' | 'readRanges'>,
    name: string,
    operator: Operator,
    {
      bytesMax,
      allowed = () => bytesMax,
      readBytes = Infinity,
      empty,
      seed,
      rangeRows = defaultSettings.rangeRows,
      limitMet,
      slicer,
    }: CellsOptions,
  ) {
    this.#store = store;
    this.#name = name;
    this.#operator = operator;
    this.#bytesMax = bytesMax;
    this.#allowed = allowed;
    this.#limitMet = limitMet;
    this.#slicer = slicer;
    const onTooLarge = (): void => limitMet?.('read bytes');
    this.#entryReads = new ReadSize(readBytes, onTooLarge);
    // A range may hold many short values, each of which costs far more than its text.
    this.#rangeReads = new ReadSize(readBytes / 4, onTooLarge);
    this.#complete = empty;
    this.#index = new TextIndex(seed);
    this.#ranges = operator.ranged ? new RangeIndex(rangeRows, operator.loadsKeys ?? false) : undefined;
  }

  get #bytes(): number {
    const rangedBytes = this.#ranges ? this.#ranges.bytes + this.#index.bytes : 0;
    return this.#index.bytes + (this.#fields.length / 2) * CELL_BYTES + this.#contentBytes + rangedBytes;
  }

  /**
   * What this batch holds beyond the cache, with text counted twice for its copy in the write set. Cells that every
   * batch writes may never be dropped, so they count even if an earlier batch brought them.
   */
  get batchBytes(): number {
    const grown = this.#bytes + this.#contentBytes - this.#bytesAtBegin;
    return Math.max(grown, 2 * (this.#writtenBytes - this.#bytesMax), 2 * this.#loadedBytes);
  }

  /** Starts a batch. Memory is given back only here, so what a batch has loaded stays at hand. */
  *begin(sequence: number, confirmed: number): Steps {
    this.#sequence = sequence;
    yield* this.#evict(confirmed);
    // A batch adds few cells beside those of an index that takes long to grow.
    if (this.#slicer) yield* this.#index.makeRoom(this.#fields.length / 8);
    this.#bytesAtBegin = this.#bytes + this.#contentBytes;
    this.#writtenBytes = this.#loadedBytes = 0;
  }

  *#evict(confirmed: number): Steps {
    // Until the batch that wrote a cell is confirmed, the store may be behind.
    const isUnconfirmed = (cell: number): boolean => this.#markOf(cell) >= 2 * (confirmed + 1);
    if (8 * this.#deletions > this.#fields.length) {
      yield* this.#keep((cell) => isUnconfirmed(cell) || isPresent(this.#fields[cell]));
    }
    if (this.#bytes <= this.#allowed(this.#bytes)) return;
    if (this.#fields.length > 0) this.#limitMet?.('cache');
    // Dropping every confirmed cell costs hot keys one reload, and spares all reads the upkeep of an LRU list.
    yield* this.#keep(isUnconfirmed);
    this.#complete = false;
    this.#ranges &&= yield* this.#ranges.uncovered((key, subkey) => this.#find(key, subkey) >= 0);
  }

  *#keep(wanted: (cell: number) => boolean): Steps {
    const fields: Content[] = [];
    this.#contentBytes = this.#deletions = 0;
    this.#index = yield* this.#index.renumbered((cell) => {
      if (!wanted(cell)) return -1;
      const content = this.#fields[cell];
      this.#contentBytes += bytesOf(content);
      if (content === null) this.#deletions++;
      return fields.push(content, this.#markOf(cell)) - 2;
    });
    this.#fields = fields;
    this.#lastKey = '';
  }

  /** Finds the keys' cells under the subkey `''` together, for `turnTo`, where that is quicker than one by one. */
  findAll(keys: readonly string[]): Int32Array | undefined {
    if (this.#fields.length < 2 * FIND_ALL_CELLS || this.#lastSubkey !== '') return undefined;
    const cells = this.#index.getAll(keys);
    // Reading the marks brings the contents near.
    for (let i = 0; i < cells.length; i++) if (cells[i]! >= 0 && this.#markOf(cells[i]!) < 0) cells[i] = -1;
    return cells;
  }

  /** Takes a key's cell as `findAll` gave it in this batch. */
  turnTo(key: string, cell: number): void {
    if (cell < 0) return;
    this.#lastKey = key;
    this.#lastSubkey = '';
    this.#last = cell;
  }

  want(key: string, subkey: string): boolean {
    if (this.#complete) return true;
    const cell = this.#findOrAdd(key, subkey);
    const content = this.#fields[cell];
    if (content !== undefined) return content !== false;
    this.#ranges?.wantMoreOf(key);
    this.#fields[cell] = false;
    this.#missing.add(cell, key, subkey);
    return false;
  }

  wantRange(key: string, from: string, to: string, limit: number): boolean {
    if (!this.#ranges) assert(false, `"${this.#name}" reads a range without declaring it`);
    return this.#complete || this.#ranges.want(key, from, to, limit);
  }

  /** Whether nothing can be missing. */
  get isComplete(): boolean {
    return this.#complete;
  }

  get isMissing(): boolean {
    return this.#missing.length > 0 || (this.#ranges?.isMissing ?? false);
  }

  /** Reads what is missing. If that is too large, it reads what was wanted first, and the rest must be wanted again. */
  async load(): Promise<void> {
    if (this.#missing.length > 0) await this.#loadEntries();
    if (this.#ranges?.isMissing) await this.#loadRanges(this.#ranges.takeMissing());
  }

  async #loadEntries(): Promise<void> {
    const missing = this.#missing;
    const { cells, keys } = missing;
    const subkeys = keys.map((_, i) => missing.subkeyAt(i));
    this.#missing = new CellList();
    const values = await this.#entryReads.read(
      cells.length,
      (count, bytesMax) =>
        this.#store.readEntries(this.#name, keys.slice(0, count), subkeys.slice(0, count), bytesMax),
      (found) => total(found, lengthOf),
    );
    cells.forEach((cell, i) => {
      if (i < values.length) this.#setInStore(cell, values[i] !== null);
      this.#loadedBytes += lengthOf(values[i]);
      this.#assign(cell, keys[i]!, subkeys[i]!, values[i]);
    });
  }

  async #loadRanges(missing: readonly RangeRequest[]): Promise<void> {
    let ranges: RangeRequest[] = [];
    const found = await this.#rangeReads.read(
      missing.length,
      (count, bytesMax) =>
        this.#store.readRanges(this.#name, (ranges = joinRanges(missing.slice(0, count))), bytesMax),
      (all) => total(all.flat(), ([, value]) => lengthOf(value)),
    );
    for (const [i, entries] of found.entries()) {
      const range = ranges[i]!;
      for (const [subkey, value] of entries) {
        this.#loadedBytes += lengthOf(value);
        const cell = this.#findOrAdd(range.key, subkey);
        if (this.#fields[cell] === undefined) this.#assign(cell, range.key, subkey, value);
      }
      if (entries.length >= range.limit) this.#limitMet?.('range');
      this.#ranges!.cover(range, entries.length < range.limit ? undefined : entries.at(-1)![0]);
      if (this.#slicer?.tick()) await this.#slicer.next();
    }
  }

  #read(key: string, subkey: string): Stored | OpenCell | undefined {
    const cell = this.#find(key, subkey);
    const content = cell < 0 ? undefined : this.#fields[cell];
    if (isPresent(content)) return content;
    if (content !== null && !this.#complete)
      assert(false, `"${this.#name}" read an entry that is not in its needs`);
    return undefined;
  }

  stored(key: string, subkey: string): Stored | undefined {
    const content = this.#read(key, subkey);
    return isOpen(content) ? content.close() : content;
  }

  get(key: string, subkey: string): unknown {
    const stored = this.stored(key, subkey);
    return stored === undefined ? undefined : fromStored(stored);
  }

  open<T extends Opened>(
    key: string,
    subkey: string,
    read: (text: string, subkey: string) => T,
  ): T | undefined {
    const content = this.#read(key, subkey);
    if (content === undefined || isOpen(content)) return content?.opened as T | undefined;
    const text = String(content);
    const opened = read(text, subkey);
    this.#assign(this.#last, key, subkey, new OpenCell(opened, text));
    return opened;
  }

  subkeys(key: string, from: string, to: string, limit: number): string[] {
    if (!this.wantRange(key, from, to, limit))
      assert(false, `"${this.#name}" read a range that is not in its needs`);
    const subkeys = this.#ranges!.read(key, from, to, limit);
    const hasUsual = from === '' && to !== '' && isPresent(this.#fields[this.#find(key, '')]);
    return hasUsual ? ['', ...subkeys].slice(0, limit) : subkeys;
  }

  range(key: string, from: string, to: string, limit: number): [string, unknown][] {
    return this.subkeys(key, from, to, limit).map((subkey) => [subkey, this.get(key, subkey)]);
  }

  /** Gives what the cell held before. Writing that back undoes it, also where the store's value was never read. */
  write(key: string, subkey: string, content: Content, isNew = false): Content {
    const cell = this.#findOrAdd(key, subkey);
    if (isNew && this.#fields[cell] === undefined) {
      this.#fields[cell] = null;
      this.#setInStore(cell, false);
    }
    const mark = this.#markOf(cell);
    if (mark < 2 * this.#sequence) {
      this.#fields[cell + 1] = 2 * this.#sequence + (mark % 2);
      this.#written.add(cell, key, subkey);
    } else this.#writtenBytes -= bytesOf(this.#fields[cell]);
    this.#writtenBytes += bytesOf(content);
    return this.#assign(cell, key, subkey, content);
  }

  /** This batch's changes. */
  takeWrites(): EntryWrites[] {
    for (const cell of this.#opened.splice(0)) {
      const content = this.#fields[cell];
      if (isOpen(content)) this.#assign(cell, '', '', content.close());
    }
    const written = this.#written;
    // The list is done with, so its keys are thinned out in place.
    const { keys } = written;
    const values = new Array<Stored | null>(written.length);
    let count = 0;
    const { show, shownText, showsAll } = this.#operator;
    let details: ReturnType<typeof plainDetails> | undefined;
    for (let i = 0; i < written.length; i++) {
      const cell = written.cells[i]!;
      const value = this.#fields[cell] as Exclude<Content, OpenCell>;
      if (value === undefined || value === false) continue;
      const inStore = this.#markOf(cell) % 2 === 1;
      this.#setInStore(cell, value !== null);
      if (value === null) this.#deletions++;
      if (value === null && !inStore) continue;
      const subkey = written.subkeyAt(i);
      const text = value !== null && subkey === '' ? shownText?.(String(value)) : undefined;
      const shown = value === null || text !== undefined ? undefined : show?.(subkey, fromStored(value));
      if (shown || text !== undefined || subkey !== '') details ??= plainDetails(count);
      keys[count] = keys[i]!;
      values[count++] = value;
      if (!details) continue;
      details.subkeys.push(subkey);
      details.shown.push(
        shown ? toStored(shown.value) : (text ?? (showsAll && subkey !== '' ? value : null)),
      );
      details.starts.push(shown?.start ?? null);
      details.ends.push(shown?.end ?? null);
    }
    keys.length = values.length = count;
    this.#written = new CellList(written.length + (written.length >> 4));
    return keys.length === 0 ? [] : [{ name: this.#name, keys, values, ...(details && { details }) }];
  }

  #assign(cell: number, key: string, subkey: string, content: Content): Content {
    const before = this.#fields[cell];
    this.#fields[cell] = content;
    this.#contentBytes += bytesOf(content) - bytesOf(before);
    if (isOpen(content) && !isOpen(before)) this.#opened.push(cell);
    // The usual subkey is quicker to find by itself.
    if (this.#ranges && subkey !== '' && isPresent(content) !== isPresent(before)) {
      this.#ranges.update(key, subkey, isPresent(content));
    }
    return before;
  }

  #markOf(cell: number): number {
    return this.#fields[cell + 1] as number;
  }

  #setInStore(cell: number, inStore: boolean): void {
    const mark = this.#markOf(cell);
    this.#fields[cell + 1] = mark - (mark % 2) + (inStore ? 1 : 0);
  }

  /** The cell, or -1. */
  #find(key: string, subkey: string): number {
    if (key === this.#lastKey && subkey === this.#lastSubkey) return this.#last;
    this.#lastKey = key;
    this.#lastSubkey = subkey;
    return (this.#last = this.#index.get(key, subkey));
  }

  #findOrAdd(key: string, subkey: string): number {
    if (this.#find(key, subkey) < 0) {
      const isAbsent = this.#complete || (this.#operator.loadsKeys && this.#ranges!.covers(key, subkey));
      this.#last = (isAbsent ? this.#fields.push(null, 0) : this.#fields.push(undefined, 1)) - 2;
      this.#index.add(key, this.#last, subkey);
    }
    return this.#last;
  }
}

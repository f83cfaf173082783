import type { Operator } from '../../contracts/operator.ts';
import type { EntryWrites, Store, Stored } from '../../contracts/store.ts';
import { fromStored, toStored } from '../../core/codec.ts';
import { assert } from '../../core/errors.ts';
import { RangeIndex } from './range-index.ts';

export interface Cell {
  readonly key: string;
  readonly subkey: string;
  /** `null` is known to be absent; `undefined` is wanted and not loaded yet. */
  value: Stored | null | undefined;
  /** The batch that last wrote it. Until that one is settled, the store may be behind. */
  writtenIn: number;
  /** Whether the store may have it, once every staged batch is committed. */
  inStore: boolean;
}

const CELL_BYTES = 128;

const idOf = (key: string, subkey: string): string => (subkey === '' ? key : `${key}\n${subkey}`);
const lengthOf = (value: Cell['value']): number => (typeof value === 'string' ? value.length : 0);

/** One task's entries of one state: a bounded cache of the store, under the task's own uncommitted changes. */
export class Cells {
  readonly #store: Store;
  readonly #name: string;
  readonly #operator: Operator;
  readonly #bytesMax: number;
  #cells = new Map<string, Cell>();
  #ranges: RangeIndex | undefined;
  #bytes = 0;
  /** Everything is in memory, because the state was empty and nothing was evicted. */
  #complete: boolean;
  #sequence = 0;
  #written: Cell[] = [];
  #deleted: Cell[] = [];
  #missing: Cell[] = [];
  /** A call mostly wants, gets and sets one cell. */
  #last: Cell | undefined;
  /** The cells just loaded, the next one last. They are asked for in that order, which spares a look-up. */
  #expected: Cell[] = [];

  constructor(store: Store, name: string, operator: Operator, bytesMax: number, empty: boolean) {
    this.#store = store;
    this.#name = name;
    this.#operator = operator;
    this.#bytesMax = bytesMax;
    this.#complete = empty;
    this.#ranges = operator.ranged ? new RangeIndex() : undefined;
  }

  /** Starts a batch. Memory is given back only here, so what a batch has loaded stays at hand. */
  begin(sequence: number, settled: number): void {
    this.#sequence = sequence;
    this.#last = undefined;
    this.#expected = [];
    this.#deleted = this.#deleted.filter((cell) => {
      if (cell.value !== null) return false;
      if (cell.writtenIn > settled) return true;
      const id = idOf(cell.key, cell.subkey);
      if (this.#cells.get(id) === cell && this.#cells.delete(id)) this.#bytes -= this.#overheadOf(id);
      return false;
    });
    if (this.#bytes <= this.#bytesMax) return;
    // Dropping every settled cell costs hot keys one reload, and spares all reads the upkeep of an LRU list.
    const cells = this.#cells;
    this.#cells = new Map();
    this.#ranges &&= new RangeIndex();
    this.#bytes = 0;
    this.#complete = false;
    for (const cell of cells.values()) {
      if (cell.writtenIn <= settled) continue;
      this.#insert(cell);
      this.#ranges?.update(cell);
    }
  }

  want(key: string, subkey: string): boolean {
    if (this.#complete) return true;
    const cell = this.#find(key, subkey);
    if (cell) return cell.value !== undefined;
    this.#missing.push(this.#insert({ key, subkey, value: undefined, writtenIn: 0, inStore: true }));
    return false;
  }

  wantRange(key: string, from: string, to: string, limit: number): boolean {
    assert(this.#ranges, `"${this.#name}" reads a range without declaring it`);
    return this.#complete || this.#ranges.want(key, from, to, limit);
  }

  get isMissing(): boolean {
    return this.#missing.length > 0 || (this.#ranges?.isMissing ?? false);
  }

  /** Reads all that is wanted and missing. */
  async load(): Promise<void> {
    const missing = this.#missing;
    if (missing.length > 0) {
      this.#missing = [];
      const keys = missing.map((cell) => cell.key);
      const subkeys = missing.map((cell) => cell.subkey);
      const values = await this.#store.readEntries(this.#name, keys, subkeys);
      missing.forEach((cell, i) => {
        cell.inStore = values[i] !== null;
        this.assign(cell, values[i]);
      });
      this.#expected = missing.reverse();
    }
    const ranges = this.#ranges?.takeMissing() ?? [];
    if (ranges.length === 0) return;
    (await this.#store.readRanges(this.#name, ranges)).forEach((entries, i) => {
      const range = ranges[i]!;
      for (const [subkey, value] of entries) {
        if (this.#find(range.key, subkey)) continue;
        this.#ranges!.update(this.#insert({ key: range.key, subkey, value, writtenIn: 0, inStore: true }));
      }
      this.#ranges!.cover(range, entries.length < range.limit ? undefined : entries.at(-1)![0]);
    });
  }

  get(key: string, subkey: string): unknown {
    const value = this.#find(key, subkey)?.value;
    if (value === undefined) assert(this.#complete, `"${this.#name}" read an entry that it had not wanted`);
    return value === undefined || value === null ? undefined : fromStored(value);
  }

  range(key: string, from: string, to: string, limit: number): [string, unknown][] {
    assert(this.wantRange(key, from, to, limit), `"${this.#name}" read a range that it had not wanted`);
    return this.#ranges!.read(key, from, to, limit).map((cell) => [cell.subkey, fromStored(cell.value!)]);
  }

  /** The cell, marked as written in this batch. */
  forWriting(key: string, subkey: string): Cell {
    const cell =
      this.#find(key, subkey) ??
      this.#insert({
        key,
        subkey,
        value: this.#complete ? null : undefined,
        writtenIn: 0,
        inStore: !this.#complete,
      });
    if (cell.writtenIn !== this.#sequence) {
      cell.writtenIn = this.#sequence;
      this.#written.push(cell);
    }
    return cell;
  }

  assign(cell: Cell, value: Cell['value']): void {
    this.#bytes += lengthOf(value) - lengthOf(cell.value);
    cell.value = value;
    this.#ranges?.update(cell);
  }

  /** Takes a write back. A cell that was written unread is forgotten, so the store's value shows again. */
  undo(cell: Cell, before: Cell['value']): void {
    this.assign(cell, before);
    if (before !== undefined) return;
    this.#cells.delete(idOf(cell.key, cell.subkey));
    this.#last = undefined;
  }

  /** This batch's changes. */
  takeWrites(): EntryWrites[] {
    const keys: string[] = [];
    const values: (Stored | null)[] = [];
    const operator = this.#operator;
    const detailed = operator.show !== undefined || this.#written.some((cell) => cell.subkey !== '');
    const details = {
      subkeys: [] as string[],
      shown: [] as (Stored | null)[],
      starts: [] as (number | null)[],
      ends: [] as (number | null)[],
    };
    for (const cell of this.#written) {
      const { value, inStore } = cell;
      if (value === undefined) continue;
      cell.inStore = value !== null;
      if (value === null) this.#deleted.push(cell);
      if (value === null && !inStore) continue;
      keys.push(cell.key);
      values.push(value);
      if (!detailed) continue;
      const shown = value === null ? undefined : operator.show?.(cell.subkey, fromStored(value));
      details.subkeys.push(cell.subkey);
      details.shown.push(shown ? toStored(shown.value) : null);
      details.starts.push(shown?.start ?? null);
      details.ends.push(shown?.end ?? null);
    }
    this.#written = [];
    return keys.length === 0 ? [] : [{ name: this.#name, keys, values, ...(detailed && { details }) }];
  }

  #find(key: string, subkey: string): Cell | undefined {
    const last = this.#last;
    if (last !== undefined && last.key === key && last.subkey === subkey) return last;
    const next = this.#expected.at(-1);
    if (next !== undefined && next.key === key && next.subkey === subkey)
      return (this.#last = this.#expected.pop());
    return (this.#last = this.#cells.get(idOf(key, subkey)));
  }

  #insert(cell: Cell): Cell {
    const id = idOf(cell.key, cell.subkey);
    this.#cells.set(id, cell);
    this.#bytes += this.#overheadOf(id) + lengthOf(cell.value);
    return (this.#last = cell);
  }

  #overheadOf(id: string): number {
    return (this.#ranges ? 2 : 1) * (CELL_BYTES + id.length);
  }
}

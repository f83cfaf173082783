/** Cells, with the names that the index does not give back. */
export class CellList {
  length = 0;
  readonly cells: number[];
  readonly keys: string[];
  /** Ends with the last that is not `''`. */
  readonly #subkeys: string[] = [];

  /** Growing a long array again and again costs more than filling it. */
  constructor(expected = 0) {
    this.cells = new Array<number>(expected);
    this.keys = new Array<string>(expected);
  }

  add(cell: number, key: string, subkey: string): void {
    if (subkey !== '') {
      while (this.#subkeys.length < this.length) this.#subkeys.push('');
      this.#subkeys.push(subkey);
    }
    this.cells[this.length] = cell;
    this.keys[this.length++] = key;
  }

  subkeyAt(i: number): string {
    return i < this.#subkeys.length ? this.#subkeys[i]! : '';
  }
}

// Makes changes of the server's texts. The copy and the log both come through here, so their values are equal.
import type { Key } from '../../../base/key.ts';
import type { Table } from './catalog.ts';
import { keyParser, valueParser, type KeyPart, type Parse, type ParseArray } from './values.ts';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- Only the server knows the columns, as in `pg`'s own results.
export type AnyRow = Record<string, any>;

/** One row's insert, update or delete. */
export type PostgresChange<Row = AnyRow> = {
  /** As it was given in `tables`. */
  readonly table: string;
  /** The primary key: an array if it has several columns. */
  readonly key: Key;
} & ({ readonly op: 'insert' | 'update'; readonly row: Row } | { readonly op: 'delete'; readonly row: null });

/** A row's values, in the order in which the server sends them. */
export type Texts = readonly (string | null)[];

/** What one read gives. */
export interface Piece {
  readonly rows: PostgresChange[];
  /** Where it ends, unless that is inside the copy or a transaction. */
  readonly lsn?: bigint;
}

/** How much of the server's text makes a piece full. */
export const PIECE_BYTES_MAX: number = 2 ** 20;

export class RowMaker {
  readonly #table: string;
  readonly #columns: { name: string; at: number; parse: Parse }[];
  readonly #key: { at: number; parse: Parse<KeyPart> }[];
  /** Copying it gives all rows one shape, and keeps a column named `__proto__` a field. */
  readonly #blank: Record<string, unknown>;

  /** `order` names the columns as they are sent. */
  constructor(table: Table, order: readonly string[], parseArray: ParseArray) {
    this.#table = table.name;
    this.#columns = table.columns.map(({ name, base }) => ({
      name,
      at: order.indexOf(name),
      parse: valueParser(base, parseArray),
    }));
    this.#key = table.key.map((name) => ({
      at: order.indexOf(name),
      parse: keyParser(table.columns.find((column) => column.name === name)!.base),
    }));
    this.#blank = Object.fromEntries(table.columns.map(({ name }) => [name, null]));
  }

  put(op: 'insert' | 'update', texts: Texts): PostgresChange {
    const row = { ...this.#blank };
    for (const { name, at, parse } of this.#columns) {
      const text = texts[at];
      if (typeof text === 'string') row[name] = parse(text);
    }
    return { table: this.#table, op, key: this.#keyOf(texts), row };
  }

  delete(texts: Texts): PostgresChange {
    return { table: this.#table, op: 'delete', key: this.#keyOf(texts), row: null };
  }

  haveSameKey(one: Texts, other: Texts): boolean {
    return this.#key.every(({ at }) => one[at] === other[at]);
  }

  #keyOf(texts: Texts): Key {
    const parts = this.#key.map(({ at, parse }) => parse(texts[at]!));
    return parts.length === 1 ? parts[0]! : parts;
  }
}

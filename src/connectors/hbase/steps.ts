// Cuts a delivery into steps that have a key at most once, so that it has the effect of writing its rows one by one.
import { preview } from '../../base/errors.ts';
import { base64, type Row } from '../../io/hbase/table.ts';
import { isRecord } from '../json.ts';
import type { Parts } from '../parts.ts';
import { bytesOfField, keyOf, unfit } from './cells.ts';
import type { WriteHBaseOptions } from './options.ts';

/** HBase warns of a request with over 5,000 rows, and may be set to refuse it. */
const KEYS_MAX = 4000;
const CHARACTERS_MAX = 2 ** 21;

/** What neighbouring rows come to. The deletions take effect first. All is in base64. */
export class Step {
  rows = 0;
  readonly deletions: Set<string> = new Set();
  /** By key, then by column. */
  readonly #puts = new Map<string, Map<string, string>>();
  readonly #columns = new Map<string, string>();
  #characters = 0;

  get isFull(): boolean {
    return this.#puts.size + this.deletions.size >= KEYS_MAX || this.#characters >= CHARACTERS_MAX;
  }

  /** Throws `Unfit` for a row that cannot be written. */
  add<T>(given: T, options: WriteHBaseOptions<T>): void {
    const deletes: unknown = options.deleted ? options.deleted(given) : false;
    // A promise would delete every row, and a misspelt field none.
    if (typeof deletes !== 'boolean')
      unfit(given, `"deleted" must give true or false, and gave ${preview(deletes, 80)}.`);
    const row = options.row ? options.row(given) : given;
    if (!isRecord(row)) return unfit(row, 'a row must be an object whose fields are named after columns.');
    const key = keyOf(row, options.key).toString('base64');
    this.rows++;
    this.#characters += key.length;
    if (deletes) {
      this.#puts.delete(key);
      this.deletions.add(key);
      return;
    }
    const names = Object.keys(row).filter((name) => row[name] !== undefined && !options.key.includes(name));
    if (names.length === 0)
      unfit(row, 'a row must have a field besides its key, since HBase has no row without a cell.');
    let cells = this.#puts.get(key);
    if (!cells) this.#puts.set(key, (cells = new Map<string, string>()));
    for (const name of names) {
      let column = this.#columns.get(name);
      if (column === undefined) this.#columns.set(name, (column = base64(`${options.family}:${name}`)));
      const value = bytesOfField(row, name).toString('base64');
      cells.set(column, value);
      this.#characters += column.length + value.length;
    }
  }

  puts(timestamp?: number): Row[] {
    return Array.from(this.#puts, ([key, cells]) => ({
      key,
      Cell: Array.from(cells, ([column, $]) => ({ column, $, timestamp })),
    }));
  }
}

/**
 * Where the parts end makes no difference. `lengths` are those of an earlier loop's steps, which hold even if the
 * user's functions now give something else.
 */
export async function* stepsOf<T>(
  parts: Parts<T>,
  options: WriteHBaseOptions<T>,
  lengths?: readonly number[],
): AsyncGenerator<Step> {
  let step = new Step();
  let count = 0;
  for await (const rows of parts) {
    for (const row of rows) {
      step.add(row, options);
      if (lengths ? step.rows !== lengths[count] : !step.isFull) continue;
      yield step;
      step = new Step();
      count++;
    }
  }
  if (step.rows > 0) yield step;
}

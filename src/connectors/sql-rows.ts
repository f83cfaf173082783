// Cuts a delivery into runs of rows for a SQL table, so that it has the effect of writing its rows one by one.
import { preview } from '../base/errors.ts';
import { offerNearest } from '../base/nearest.ts';
import { isPlainObject } from '../base/realm.ts';
import type { SqlSinkOptions } from './sql-options.ts';

const RUN_CHARACTERS_MAX = 2 ** 22;

/** A row that the table cannot take. Thrown for a value, its message completes "the value ...". */
export class Unfit extends Error {}

/** A row's columns, and whether it deletes the row that has its key. */
export interface Change {
  readonly row: unknown;
  readonly deletes: boolean;
}

/** Neighbouring rows that have the same fields, and the deletions among them, which are made first. */
export interface Run<Column> {
  columns: readonly Column[] | undefined;
  readonly rows: string[][];
  /** Each comes `after` so many of the rows. */
  readonly deletions: { readonly key: string[]; readonly after: number }[];
}

export interface Layout<Column> {
  readonly columns: ReadonlyMap<string, Column>;
  readonly key: readonly Column[];
  /** Whether a deletion may join a run that has rows already. */
  readonly mixes: boolean;
  /** A value as the statement has it. Throws `Unfit`. */
  readonly spell: (value: unknown, column: Column) => string;
}

export function unfit(row: unknown, why: string): never {
  throw new Unfit(`${why} The row is ${preview(row)}.`);
}

export function changeOf<T>(given: T, { row, deleted }: SqlSinkOptions<T>): Change {
  const deletes: unknown = deleted ? deleted(given) : false;
  // A promise would delete every row, and a misspelt field none.
  if (typeof deletes !== 'boolean')
    return unfit(given, `"deleted" must give true or false, and gave ${preview(deletes, 80)}.`);
  return { row: row ? row(given) : given, deletes };
}

export function noColumn(columns: ReadonlyMap<string, unknown>, name: string): string {
  return `it has no column "${name}". ${offerNearest(name, columns.keys())}`;
}

/** Whether a number is such as 20240301 or 240301, which SQL reads as a date. As epoch milliseconds it is within two days of 0. */
export function isDateDigits(value: number | bigint): boolean {
  return /^(\d\d){1,2}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$/.test(String(value));
}

/** Completes "the value ...", unless it is midnight in UTC. East of Greenwich, a day begins on the date before. */
export function partDay(date: Date): string | undefined {
  if (date.getTime() % 86_400_000 === 0) return undefined;
  return `${date.toISOString()} has a time of day (give a zone's day as text, with toLocaleDateString('sv', { timeZone }))`;
}

/** Throws `Unfit` for a row that the table cannot take. */
export function runsOf<Column extends { readonly name: string }>(
  changes: readonly Change[],
  { columns: known, key, mixes, spell }: Layout<Column>,
): Run<Column>[] {
  const runs: Run<Column>[] = [];
  let characters = 0;
  const valuesOf = (row: Record<string, unknown>, columns: readonly Column[]): string[] =>
    columns.map((column) => {
      try {
        const text = spell(row[column.name], column);
        characters += text.length + 5;
        return text;
      } catch (error) {
        if (!(error instanceof Unfit)) throw error;
        return unfit(row, `in the field "${column.name}", the value ${error.message}.`);
      }
    });
  for (const { row, deletes } of changes) {
    if (!isPlainObject(row))
      return unfit(row, 'a row must be an object whose fields are named after columns.');
    const names = Object.keys(row).filter((name) => row[name] !== undefined);
    if (names.length === 0) unfit(row, 'a row must have a field.');
    for (const { name } of key) {
      if (!names.includes(name) || row[name] === null)
        unfit(row, `the key "${name}" is missing or null. Give it a stand-in, as with ?? ''.`);
    }
    let run = runs.at(-1);
    const columns = run?.columns;
    const fits =
      !columns ||
      (deletes
        ? mixes
        : columns.length === names.length && columns.every(({ name }) => names.includes(name)));
    if (!run || !fits || characters > RUN_CHARACTERS_MAX) {
      runs.push((run = { columns: undefined, rows: [], deletions: [] }));
      characters = 0;
    }
    if (deletes) {
      run.deletions.push({ key: valuesOf(row, key), after: run.rows.length });
    } else {
      run.columns ??= names.map((name) => known.get(name) ?? unfit(row, noColumn(known, name)));
      run.rows.push(valuesOf(row, run.columns));
    }
  }
  return runs;
}

// Cuts a delivery into statements, so that it has the effect of writing its rows one by one.
import { preview } from '../../base/errors.ts';
import { deleteText, insertText, noColumn, type Column, type Table } from './table.ts';
import { isRecord, toJson, Unfit } from './values.ts';

const RUN_CHARACTERS_MAX = 2 ** 22;

/** A row's columns, and whether it deletes the row that has its key. */
export interface Change {
  readonly row: unknown;
  readonly deletes: boolean;
}

export type Statement = readonly [text: string, values: readonly string[]];

/** Neighbouring rows that have the same fields, and the deletions among them, which are made first. */
interface Run {
  columns: readonly Column[] | undefined;
  readonly rows: string[];
  readonly deletions: string[];
  characters: number;
}

function unfit(row: unknown, why: string): never {
  throw new Unfit(`${why} The row is ${preview(row)}.`);
}

function fieldsOf(row: Record<string, unknown>, columns: readonly Column[]): string[] {
  return columns.map(({ name, kind }, i) => {
    try {
      return `"${i}":${toJson(row[name], kind)}`;
    } catch (error) {
      if (!(error instanceof Unfit)) throw error;
      return unfit(row, `in the field "${name}", the value ${error.message}.`);
    }
  });
}

/** Throws `Unfit` for a row that the table cannot take. */
export function statementsOf(
  changes: readonly Change[],
  table: Table,
  key: readonly string[] = [],
): Statement[] {
  const keyColumns = key.map((name) => table.columns.get(name)!);
  const runs: Run[] = [];
  for (const { row, deletes } of changes) {
    if (!isRecord(row)) return unfit(row, 'a row must be an object whose fields are named after columns.');
    const names = Object.keys(row).filter((name) => row[name] !== undefined);
    if (names.length === 0) unfit(row, 'a row must have a field.');
    for (const name of key) {
      if (!names.includes(name) || row[name] === null) unfit(row, `the key "${name}" is missing or null.`);
    }
    let run = runs.at(-1);
    const columns = run?.columns;
    const fits =
      !columns ||
      (deletes
        ? table.isPlain
        : columns.length === names.length && columns.every(({ name }) => names.includes(name)));
    if (!run || !fits || run.characters > RUN_CHARACTERS_MAX)
      runs.push((run = { columns: undefined, rows: [], deletions: [], characters: 0 }));
    if (!deletes)
      run.columns ??= names.map((name) => table.columns.get(name) ?? unfit(row, noColumn(table, name)));
    const text = deletes
      ? `{${fieldsOf(row, keyColumns)},"after":${run.rows.length}}`
      : `{${fieldsOf(row, run.columns!)}}`;
    (deletes ? run.deletions : run.rows).push(text);
    run.characters += text.length;
  }
  return runs.flatMap(({ columns, rows, deletions }) => {
    const gone = deletions.length > 0 ? [`[${deletions}]`] : [];
    const statements: Statement[] = gone.map((json) => [deleteText(table, key), [json]]);
    if (columns) statements.push([insertText(table, columns, key, gone.length > 0), [`[${rows}]`, ...gone]]);
    return statements;
  });
}

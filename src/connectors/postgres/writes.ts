// Writes rows to a table, and finds the columns for which one was refused.
import { PostgresError } from '../../io/postgres/errors.ts';
import type { Session } from '../../io/postgres/session.ts';
import { runsOf, type Change, type Run } from '../sql-rows.ts';
import { Rejected, type Warn } from '../sql-sink.ts';
import { deleteText, insertText, type Column, type Table } from './statements.ts';
import { toJson } from './values.ts';

/** Errors of the server or of the statement, which any row would meet. A policy refuses a row with 42501. */
const NOT_OF_A_ROW = /^(0A|3F|42(?!501)|5[3578]|XX)/;

const fieldsOf = (values: readonly string[]): string => values.map((value, i) => `"${i}":${value}`).join();

function runsFor({ columns, key, isPlain }: Table, changes: readonly Change[], warn: Warn): Run<Column>[] {
  const spell = (value: unknown, { name, kind }: Column): string =>
    toJson(value, kind, (text) => warn(name, text));
  return runsOf(changes, { columns, key, mixes: isPlain, spell });
}

export function prepare(
  table: Table,
  changes: readonly Change[],
  warn: Warn,
): (session: Session) => Promise<void> {
  const statements: [text: string, values: string[]][] = [];
  for (const { columns, rows, deletions } of runsFor(table, changes, warn)) {
    const gone = deletions.map(({ key, after }) => `{${fieldsOf(key)},"after":${after}}`);
    const values = gone.length > 0 ? [`[${gone}]`] : [];
    if (gone.length > 0) statements.push([deleteText(table), values]);
    if (!columns) continue;
    const given = `[${rows.map((row) => `{${fieldsOf(row)}}`)}]`;
    statements.push([insertText(table, columns, gone.length > 0), [given, ...values]]);
  }
  return async (session) => {
    try {
      for (const [text, values] of statements) await session.query(text, values);
    } catch (error) {
      throw error instanceof PostgresError && !NOT_OF_A_ROW.test(error.sqlState)
        ? new Rejected(error.said)
        : error;
    }
  };
}

/** The first column whose type does not take its value, or else those of the constraint that the server named. */
export async function blame(session: Session, table: Table, change: Change, said: string): Promise<string[]> {
  const { columns = table.key, rows, deletions } = runsFor(table, [change], () => {})[0]!;
  const values = rows[0] ?? deletions[0]!.key;
  for (const [i, { name, type }] of columns.entries()) {
    try {
      await session.query(`SELECT FROM json_to_record($1) AS (value ${type})`, [`{"value":${values[i]}}`]);
    } catch (error) {
      if (!(error instanceof PostgresError)) throw error;
      return [name];
    }
  }
  const found = await session.query<{ name: string }>(
    `SELECT attname AS name FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
     WHERE conrelid = $1::regclass AND strpos($2, 'constraint "' || conname || '"') > 0 ORDER BY attnum`,
    [table.sql, said],
  );
  return found.map(({ name }) => name);
}

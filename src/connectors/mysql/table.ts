// The table that a sink writes to, as the server describes it.
import { UnreachableError } from '../../base/errors.ts';
import type { Target } from '../sql-options.ts';
import { noColumn } from '../sql-rows.ts';
import { noTable, refuseTable } from '../sql-sink.ts';
import type { Database } from './database.ts';
import { MysqlError } from './errors.ts';
import type { Session } from './session.ts';
import { quote, textLiteral } from './sql.ts';
import { parseType, type ColumnType } from './values.ts';

/** The errors for a missing database and a missing table. */
export const NO_TABLE: readonly number[] = [1049, 1146];
const DENIED = [1044, 1142, 1143];

export interface Column {
  readonly name: string;
  readonly sql: string;
  readonly type: ColumnType;
  /** An insert must give it: it takes no NULL and has no default. */
  readonly required: boolean;
}

export interface Table {
  /** Quoted, with its database. */
  readonly sql: string;
  readonly columns: ReadonlyMap<string, Column>;
  readonly key: readonly Column[];
  /** The names of its unique indexes that are not on the key. */
  readonly otherIndexes: readonly string[];
  /** The statement that would make it. */
  readonly definition: string;
  readonly cautions: readonly string[];
}

interface ShownColumn {
  readonly Field: string;
  readonly Type: string;
  readonly Collation: string | null;
  readonly Null: string;
  readonly Default: string | null;
  readonly Extra: string;
}

interface ShownIndexPart {
  readonly Key_name: string;
  readonly Column_name: string | null;
  readonly Sub_part: number | null;
}

/** It is empty for a view. `first` is SQL that runs before it. */
export async function definitionOf(db: Pick<Session, 'query'>, table: string, first = ''): Promise<string> {
  const [shown] = await db.query<{ 'Create Table'?: string }>(`${first}SHOW CREATE TABLE ${table}`);
  return shown!['Create Table']?.replace(/^(\) ENGINE=.*?) AUTO_INCREMENT=\d+/m, '$1') ?? '';
}

export const engineOf = (definition: string): string | undefined =>
  /^\).*? ENGINE=(\w+)/m.exec(definition)?.[1];

/** Checks a statement and the user's rights, and does not run it. */
export async function tryOut(db: Database, text: string): Promise<void> {
  await db.query(
    `SET @leister = ${textLiteral(text)}; PREPARE leister FROM @leister; DEALLOCATE PREPARE leister`,
  );
}

/**
 * Keeps the table from being altered until the transaction ends. Values are checked against the types that it had, which
 * the server would not do as strictly, so after a change the sink must open again.
 */
export async function holdUnchanged(session: Session, { sql, definition }: Table): Promise<void> {
  if ((await definitionOf(session, sql, `SELECT 1 FROM ${sql} LIMIT 0; `)) !== definition)
    throw new UnreachableError(`${sql} was altered, and is looked at again.`);
}

function columnOf(shown: ShownColumn, definition: string): Column {
  const sql = quote(shown.Field);
  // MariaDB's JSON is a text with this check.
  const isJson = shown.Type === 'longtext' && definition.includes(`CHECK (json_valid(${sql}))`);
  const notNull = shown.Null === 'NO';
  const fillsNull = notNull && (shown.Type.startsWith('timestamp') || shown.Extra.includes('auto_increment'));
  const type = parseType(isJson ? 'jsontext' : shown.Type, fillsNull);
  const hasDefault =
    shown.Default !== null || /auto_increment|GENERATED/.test(shown.Extra) || type.name === 'enum';
  return { name: shown.Field, sql, type, required: notNull && !hasDefault };
}

/** Defaults of MySQL's that go wrong under upserts, in silence or late. */
function cautionOf(
  { Field, Type, Collation, Extra }: ShownColumn,
  key: readonly string[],
): string | undefined {
  if (key.includes(Field) && Collation && !/_bin$/.test(Collation) && !Type.startsWith('enum')) {
    return (
      `compares its key "${Field}" by ${Collation}, so keys that differ in case, accents or emoji may be one row, ` +
      'which each replaces or deletes. Unless you mean that, give the column COLLATE utf8mb4_bin.'
    );
  }
  if (!key.includes(Field) && Extra.includes('auto_increment') && !Type.startsWith('bigint'))
    return `uses up a value of "${Field}" at each upsert, also of a row that exists. Make it a BIGINT, or drop it.`;
  return undefined;
}

/** Refuses a table that is missing, or that the user cannot write to in the way that is asked. */
export async function describeTable(
  db: Database,
  schema: string,
  target: Target,
  sink: string,
): Promise<Table> {
  const sql = `${quote(schema)}.${quote(target.table)}`;
  const badTable = (why: string): never => refuseTable(sink, sql, db.where, why);
  try {
    // This comes first, so that a change while the rest is read shows at the first delivery.
    const definition = await definitionOf(db, sql);
    if (!definition) badTable('it is a view, which hides its keys and its engine. Write to its table.');
    if (engineOf(definition) !== 'InnoDB') {
      badTable(
        `its engine is ${engineOf(definition)}, which cannot commit rows together with their txid. ` +
          `Run: ALTER TABLE ${sql} ENGINE = InnoDB`,
      );
    }
    const shown = await db.query<ShownColumn>(`SHOW FULL COLUMNS FROM ${sql}`);
    const columns = new Map(shown.map((column) => [column.Field, columnOf(column, definition)]));
    const key = (target.key ?? []).map((name) => columns.get(name) ?? badTable(noColumn(columns, name)));
    const some = key[0]?.sql ?? quote(shown[0]!.Field);
    await tryOut(db, `SELECT 1 FROM ${sql}`);
    await tryOut(db, `INSERT INTO ${sql} (${some}) VALUES (DEFAULT)`);
    if (key.length === 0) return { sql, columns, key, otherIndexes: [], definition, cautions: [] };
    await tryOut(db, `UPDATE ${sql} SET ${some} = ${some}`);
    if (target.deleted) await tryOut(db, `DELETE FROM ${sql}`);

    for (const { name, type } of key) {
      if (type.name === 'float' || (type.name === 'double' && type.scale !== undefined))
        badTable(`its key "${name}" is rounded, so a row could not be found by it. Make it a DECIMAL.`);
      if (type.name === 'set')
        badTable(`its key "${name}" is a SET, which is reordered, so a row could not be found by it.`);
    }
    const parts = await db.query<ShownIndexPart>(`SHOW INDEX FROM ${sql} WHERE Non_unique = 0`);
    const indexes = [...new Set(parts.map((part) => part.Key_name))];
    const otherIndexes = indexes.filter((index) => {
      const own = parts.filter((part) => part.Key_name === index);
      const isOfKey = (part: ShownIndexPart): boolean =>
        part.Sub_part === null && key.some(({ name }) => name === part.Column_name);
      return own.length !== key.length || !own.every(isOfKey);
    });
    if (otherIndexes.length === indexes.length) {
      badTable(
        'an upsert needs a unique index on just its key, and not on a prefix of it. ' +
          `Run: ALTER TABLE ${sql} ADD UNIQUE (${key.map((column) => column.sql).join(', ')})`,
      );
    }
    const cautions = shown.flatMap((column) => cautionOf(column, target.key!) ?? []);
    return { sql, columns, key, otherIndexes, definition, cautions };
  } catch (error) {
    if (!(error instanceof MysqlError)) throw error;
    if (NO_TABLE.includes(error.errno)) return badTable(noTable(target.table));
    if (!DENIED.includes(error.errno)) return badTable(`${error.said}.`);
    const rights = [
      'SELECT',
      'INSERT',
      ...(target.key ? ['UPDATE'] : []),
      ...(target.deleted ? ['DELETE'] : []),
    ];
    const [me] = await db.query<{ name: string }>('SELECT CURRENT_USER() AS name');
    const user = me!.name.replace(
      /^(.*)@(.*)$/,
      (_, name: string, host: string) => `${quote(name)}@${quote(host)}`,
    );
    return badTable(
      `${error.said}. If the table exists, run: GRANT ${rights.join(', ')} ON ${sql} TO ${user}`,
    );
  }
}

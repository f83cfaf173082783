// Writes rows to a table. Statements keep the order of their rows, and the server applies an insert's rows one by one, so
// only it needs to know which keys are equal.
import { runsOf, Unfit, type Change, type Run } from '../sql-rows.ts';
import { Rejected, type Warn } from '../sql-sink.ts';
import { MysqlError } from './errors.ts';
import type { Session } from './session.ts';
import type { Column, Table } from './table.ts';
import { literalOf } from './values.ts';

/** Statements are sent together up to this size. */
const PACKET_BYTES = 2 ** 19;
/** What a packet has besides its text. */
const HEADER_BYTES = 16;
/** Errors of the statement, or of a disk, lock table or log that is full, which are no one row's fault. */
const isOfAnyRow = ({ sqlState, errno }: MysqlError): boolean =>
  sqlState.startsWith('42') || [1021, 1030, 1114, 1197, 1206].includes(errno);

interface Statement {
  readonly text: string;
  readonly bytes: number;
  /** The columns for lack of which it could not insert, so that it must find its row. */
  readonly lacks?: readonly Column[];
}

const statement = (text: string, lacks?: readonly Column[]): Statement => ({
  text,
  bytes: Buffer.byteLength(text) + 1,
  lacks,
});

/**
 * ON DUPLICATE KEY updates a row that matches in any unique index. If its key is another, the sum overflows, which is the
 * one way for an expression to fail on both servers.
 */
function upsertText({ key, otherIndexes }: Table, columns: readonly Column[]): string {
  if (key.length === 0) return '';
  const first = key[0]!.sql;
  const isSame = key.map(({ sql }) => `${sql} <=> VALUES(${sql})`).join(' AND ');
  const guard = otherIndexes.length > 0 ? `IF(~0 + (NOT (${isSame})), ${first}, NULL)` : first;
  const others = columns
    .filter((column) => !key.includes(column))
    .map(({ sql }) => `, ${sql} = VALUES(${sql})`);
  return ` ON DUPLICATE KEY UPDATE ${first} = ${guard}${others.join('')}`;
}

const isGuard = ({ errno, said }: MysqlError): boolean => errno === 1690 && /~\(?0/.test(said);

function* statementsOf(table: Table, run: Run<Column>, bytesMax: number): Generator<Statement> {
  const { key, sql } = table;
  const { columns, rows, deletions } = run;
  const where = (values: readonly string[]): string =>
    `WHERE ${key.map((column, i) => `${column.sql} = ${values[i]}`).join(' AND ')}`;
  for (const deletion of deletions) yield statement(`DELETE FROM ${sql} ${where(deletion.key)}`);
  if (!columns) return;

  const lacks = [...table.columns.values()].filter((column) => column.required && !columns.includes(column));
  if (key.length > 0 && lacks.length > 0) {
    // The server misses a column before it looks for a duplicate, so these rows can only be updates.
    for (const row of rows) {
      const changes = columns.flatMap((column, i) =>
        key.includes(column) ? [] : `${column.sql} = ${row[i]}`,
      );
      const set = changes.join() || `${key[0]!.sql} = ${key[0]!.sql}`;
      yield statement(
        `UPDATE ${sql} SET ${set} ${where(key.map((column) => row[columns.indexOf(column)]!))}`,
        lacks,
      );
    }
    return;
  }

  const [head, tail] = [
    `INSERT INTO ${sql} (${columns.map(({ sql }) => sql)}) VALUES `,
    upsertText(table, columns),
  ];
  const room = bytesMax - Buffer.byteLength(head + tail);
  let [tuples, bytes] = [[] as string[], 0];
  for (const row of rows) {
    const tuple = `(${row})`;
    const size = Buffer.byteLength(tuple) + 1;
    if (bytes + size > room && tuples.length > 0) {
      yield statement(head + tuples.join() + tail);
      [tuples, bytes] = [[], 0];
    }
    tuples.push(tuple);
    bytes += size;
  }
  yield statement(head + tuples.join() + tail);
}

async function send(session: Session, table: Table, statements: readonly Statement[]): Promise<void> {
  const results = await session.run(statements.map(({ text }) => text).join(';')).catch((error: unknown) => {
    if (!(error instanceof MysqlError) || isOfAnyRow(error)) throw error;
    throw new Rejected(
      isGuard(error)
        ? `a row with another key has the same value in the unique index "${table.otherIndexes.join('" or "')}"`
        : error.said.replace(/ at row \d+$/, ''),
    );
  });
  const missed = statements.find(({ lacks }, i) => lacks && results[i]!.affectedRows === 0);
  if (missed)
    throw new Rejected(`a new row needs the column "${missed.lacks![0]!.name}", which has no default`);
}

/** `packetBytes` is the server's `max_allowed_packet`. */
export function prepare(
  table: Table,
  packetBytes: number,
  changes: readonly Change[],
  warn: Warn,
): (session: Session) => Promise<void> {
  const { columns, key } = table;
  const spell = (value: unknown, column: Column): string =>
    literalOf(value, column.type, (what) => {
      if (key.includes(column)) throw new Unfit(`${what}, so it could become the key of another row`);
      warn(column.name, `is a ${column.type.text}, and keeps less than it is given: the value ${what}.`);
    });
  const bytesMax = Math.min(PACKET_BYTES, packetBytes - HEADER_BYTES);
  const runs = runsOf(changes, { columns, key, mixes: false, spell });
  const statements = runs.flatMap((run) => [...statementsOf(table, run, bytesMax)]);
  return async (session) => {
    let [packet, bytes] = [[] as Statement[], 0];
    for (const next of statements) {
      // The server would drop the connection, which looks like an outage.
      if (next.bytes > packetBytes - HEADER_BYTES)
        throw new Rejected(
          `a row takes ${next.bytes} bytes as SQL, and the server's max_allowed_packet is ${packetBytes}`,
        );
      if (bytes + next.bytes > bytesMax && packet.length > 0) {
        await send(session, table, packet);
        [packet, bytes] = [[], 0];
      }
      packet.push(next);
      bytes += next.bytes;
    }
    if (packet.length > 0) await send(session, table, packet);
  };
}

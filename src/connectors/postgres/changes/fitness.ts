// Refuses tables of which the copy or the log would not tell the whole truth.
import { findTables, type Part, type Table } from './catalog.ts';
import type { Sql, Subject } from './subject.ts';

/** The tables for a first copy, in the order given. */
export async function tablesToCopy(sql: Sql, subject: Subject): Promise<Table[]> {
  const found = await findTables(sql, subject.options.tables);
  const tables = subject.options.tables.map((name) => {
    const [table, other] = found.filter((one) => one.name === name);
    if (other) subject.refuse(`"${name}" may mean ${table!.sql} or ${other.sql}. Rename one of them.`);
    return (
      table ??
      subject.refuse(
        `it has no table "${name}". A name is taken as it is, with its case and without quotes. ` +
          'Write schema.name for a table that is not on the search path.',
      )
    );
  });
  for (const table of tables) {
    checkFollowable(subject, table);
    const { name, sql, oid, generated } = table;
    const twin = tables.find((other) => other !== table && other.parts.some((part) => part.oid === oid));
    if (twin)
      subject.refuse(`"${twin.name}" has the rows of "${name}" too. Take one of them out of "tables".`);
    if (!table.readable) {
      subject.refuse(`this user may not read ${sql}. Grant it SELECT on the table, and USAGE on its schema.`);
    }
    if (table.hidesRows) {
      subject.refuse(
        `row-level security may hide rows of ${sql} from the first copy, but not from the log. ` +
          'Connect as a user with BYPASSRLS.',
      );
    }
    for (const column of generated) {
      subject.notice(`The rows of "${name}" lack its generated column "${column.name}", as the log does.`);
    }
  }
  return tables;
}

export function checkFollowable(subject: Subject, table: Table): void {
  const { sql, key, generated } = table;
  if (table.kind !== 'r' && table.kind !== 'p') {
    subject.refuse(`${sql} is not a table, so the log has no changes of it. Name the tables under it.`);
  }
  if (table.inherited) {
    subject.refuse(
      `other tables inherit from ${sql}, and its key does not cover them. Name those, or partition it.`,
    );
  }
  if (key.length === 0) {
    subject.refuse(`${sql} has no primary key. Give it one: ALTER TABLE ${sql} ADD PRIMARY KEY (...)`);
  }
  if (table.deferrable) {
    subject.refuse(
      `the primary key of ${sql} is deferrable, so two rows may share a key. Make it NOT DEFERRABLE.`,
    );
  }
  if (generated.some(({ name }) => key.includes(name))) {
    subject.refuse(
      `the primary key of ${sql} has a generated column, which the log lacks. Give it another key.`,
    );
  }
  for (const part of table.parts) if (part.kind !== 'p') checkPart(subject, table, part);
}

function checkPart(subject: Subject, table: Table, { sql, logged, identity, hasToast }: Part): void {
  if (!logged)
    subject.refuse(
      `${sql} is not logged, so the log has no changes of it. Run: ALTER TABLE ${sql} SET LOGGED`,
    );
  const long = hasToast && table.columns.find(({ name, long }) => long && !table.key.includes(name));
  if (long && identity !== 'full') {
    subject.refuse(
      `the column "${long.name}" of ${sql} can hold long values (TOAST), which the log leaves out of an update ` +
        `that does not change them. Run: ALTER TABLE ${sql} REPLICA IDENTITY FULL`,
    );
  }
  if (identity === 'other') {
    subject.refuse(
      `the replica identity of ${sql} is not its primary key, so the log would not say which row changed. ` +
        `Run: ALTER TABLE ${sql} REPLICA IDENTITY DEFAULT`,
    );
  }
  const virtual = identity === 'full' && table.generated.find(({ virtual }) => virtual);
  if (virtual) {
    subject.refuse(
      `the server would refuse to update ${sql} once it is published, since it has REPLICA IDENTITY FULL and ` +
        `the virtual column "${virtual.name}". Make that column STORED.`,
    );
  }
}

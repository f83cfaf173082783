// The log says nothing of DDL, so the catalog is compared with what it was.
import { findTables, type Table } from './catalog.ts';
import { checkFollowable } from './fitness.ts';
import type { Claim, Marks, TableMarks } from './position.ts';
import { findPublication, flawOf, listingsOf, type Publication } from './publication.ts';
import type { Sql, Subject } from './subject.ts';

/** The tables and their publication at one time. */
export interface Survey {
  readonly tables: readonly Table[];
  readonly publication: Publication;
  readonly marks: Marks;
}

export function surveyOf(tables: readonly Table[], publication: Publication): Survey {
  const marksOf = (table: Table): TableMarks => ({
    name: table.name,
    oid: table.oid,
    constraint: table.constraint,
    columns: table.columns.map(({ name, number, type, stamp }) => ({ name, number, type, stamp })),
    parts: table.parts.map(({ oid, file, link }) => ({ oid, file, link })),
    labels: table.labels,
    listings: listingsOf(publication, table).map(({ oid }) => oid),
  });
  const marks = { publication: `${publication.oid} ${publication.altered}`, tables: tables.map(marksOf) };
  return { tables, publication, marks };
}

/** Refuses unless the rows that were given under `before`, and the log after them, still add up to the tables. */
export async function surveyAgain(
  sql: Sql,
  version: number,
  subject: Subject,
  claim: Claim,
  before: Marks,
): Promise<Survey> {
  const found = await findTables(
    sql,
    before.tables.map(({ name }) => name),
  );
  const tables = before.tables.map((was) => {
    const table =
      found.find(({ name, oid }) => name === was.name && oid === was.oid) ??
      subject.lose(
        `the table "${was.name}" has been dropped, renamed or replaced. If it was renamed, rename it back.`,
        claim,
      );
    const change = changeOf(was, table);
    if (change) subject.lose(change, claim);
    checkFollowable(subject, table);
    return table;
  });
  const publication =
    (await findPublication(sql, version, claim.publication)) ??
    subject.lose(`the publication "${claim.publication}" has been dropped or renamed.`, claim);
  const survey = surveyOf(tables, publication);
  const isListed = ({ listings }: TableMarks, i: number): boolean =>
    listings.every((oid) => survey.marks.tables[i]!.listings.includes(oid));
  const flaw = flawOf(publication, tables)?.[0];
  if (flaw || survey.marks.publication !== before.publication || !before.tables.every(isListed)) {
    subject.lose(
      `${flaw ?? `the publication ${publication.sql} has been altered.`} Changes may be missing.`,
      claim,
    );
  }
  return survey;
}

function changeOf(was: TableMarks, table: Table): string | undefined {
  const { sql, columns, parts } = table;
  const oldParts = new Map(was.parts.map((part) => [part.oid, part]));
  const rewritten = parts.some(({ oid, file }) => file !== (oldParts.get(oid)?.file ?? file));
  for (const old of was.columns) {
    const column = columns.find(({ number }) => number === old.number);
    const what = `the column "${old.name}" of ${sql}`;
    if (!column) return `${what} has been dropped.`;
    if (column.name !== old.name)
      return `${what} has been renamed to "${column.name}". Rename it back to go on.`;
    if (column.type !== old.type) return `${what} has changed its type.`;
    // Either alone is harmless, as after VACUUM FULL or SET DEFAULT.
    if (rewritten && column.stamp !== old.stamp) return `${what} has been altered, and the table rewritten.`;
  }
  const added = columns.find(({ number }) => !was.columns.some((old) => old.number === number));
  if (added) return `${sql} has the new column "${added.name}", which the rows read so far lack.`;
  if (table.constraint !== was.constraint) return `the primary key of ${sql} has been dropped or replaced.`;
  const labels = new Set(table.labels);
  if (!was.labels.every((label) => labels.has(label))) {
    return `a type in ${sql} has changed: an enum's value was renamed, or a composite's fields are others.`;
  }
  const unlogged = parts.find(({ kind, logged }) => kind !== 'p' && !logged);
  if (unlogged) return `${unlogged.sql} is not logged, so changes of it may be missing.`;
  const links = new Map(parts.map(({ oid, link }) => [oid, link]));
  if (was.parts.some(({ oid, link }) => links.get(oid) !== link)) {
    return `a partition of ${sql} has been dropped or detached, and the log does not say which rows went with it.`;
  }
  const attached = parts.find(({ oid, fresh }) => !fresh && !oldParts.has(oid));
  return (
    attached && `${attached.sql} has been attached to ${sql}, and the log lacks the rows that it brought.`
  );
}

import { isDeepStrictEqual } from 'node:util';
import type { Database } from '../../../io/postgres/database.ts';
import { unreachable } from '../../../io/postgres/errors.ts';
import { quoteName } from '../../../io/postgres/sql.ts';
import type { Table } from './catalog.ts';
import { surveyOf } from './drift.ts';
import { isOwn, proveCopy } from './first-run.ts';
import { tablesToCopy } from './fitness.ts';
import { parseLsn, type Claim, type Marks } from './position.ts';
import { findPublication, makePublication } from './publication.ts';
import { PIECE_BYTES_MAX, RowMaker, type Piece, type PostgresChange } from './rows.ts';
import { listSlots, type Server } from './server.ts';
import type { Subject } from './subject.ts';
import type { Wire } from './wire.ts';

const SLOW_MS = 5000;

const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

function unescape(field: string): string | null {
  if (!field.includes('\\')) return field;
  return field === '\\N' ? null : field.replace(/\\(.)/g, (_, letter: string) => ESCAPES[letter] ?? letter);
}

/** The first copy: every table as it was at the place where a new slot starts. */
export class Copy {
  marks!: Marks;
  readonly #wire: Wire;
  #lsn!: bigint;
  #tables: Table[] = [];
  #maker!: RowMaker;
  #streaming = false;

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  /** Makes the publication and then the slot, in that order since the log is decoded with the catalog of its time. */
  async begin(db: Database, subject: Subject, server: Server, claim: Claim): Promise<void> {
    const wire = this.#wire;
    const { tables, makesPublication } = await proveCopy(db, subject, server, claim);
    // A snapshot ends with its connection, so the slot of a copy that was cut short is of no use.
    const old = (await listSlots(db)).find(({ name }) => name === claim.slot);
    if (old) await wire.query(`DROP_REPLICATION_SLOT "${claim.slot}"`);
    if (makesPublication)
      await makePublication(db, server.version, claim.publication, tables, isOwn(subject, claim));
    const marksOf = async (tables: readonly Table[]): Promise<Marks | undefined> => {
      const publication = await findPublication(db, server.version, claim.publication);
      return publication && surveyOf(tables, publication).marks;
    };
    const before = await marksOf(tables);

    await wire.query('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');
    const slow = `The source "${subject.name}" waits for transactions that are open at ${subject.where} to end.`;
    const timer = setTimeout(() => subject.notice(slow), SLOW_MS);
    const [slot] = await wire
      .query<{ consistent_point: string }>(
        `CREATE_REPLICATION_SLOT "${claim.slot}" LOGICAL pgoutput USE_SNAPSHOT`,
      )
      .finally(() => clearTimeout(timer));
    this.#lsn = parseLsn(slot!.consistent_point);

    // To an older snapshot, a table that was truncated or rewritten looks empty. From here on that must wait.
    for (const table of tables) await wire.query(`SELECT FROM ${table.sql} LIMIT 0`);
    this.#tables = await tablesToCopy(db, subject);
    if (!before || !isDeepStrictEqual(before, await marksOf(this.#tables))) {
      throw unreachable(subject.where, 'a table was altered while the first copy began');
    }
    this.marks = before;
  }

  /** `arrival` waits for a change on the wire. */
  async take(limit: number, arrival: () => Promise<void>): Promise<Piece> {
    const wire = this.#wire;
    const rows: PostgresChange[] = [];
    for (let bytes = 0; ;) {
      if (wire.failure) throw wire.failure;
      if (!wire.isEmpty) {
        if (rows.length >= limit || bytes >= PIECE_BYTES_MAX) return { rows };
        const line = wire.shift()!;
        bytes += line.length;
        const fields = line.toString('utf8', 0, line.length - 1).split('\t');
        rows.push(this.#maker.put('insert', fields.map(unescape)));
      } else if (this.#streaming) await arrival();
      else if (this.#tables.length > 0) this.#stream(this.#tables.shift()!);
      else return { rows, lsn: this.#lsn };
    }
  }

  /** COPY, because it sends each row as the text that the log would have, and no faster than the socket is read. */
  #stream(table: Table): void {
    const names = table.columns.map(({ name }) => name);
    this.#maker = new RowMaker(table, names, this.#wire.parseArray);
    this.#streaming = true;
    const columns = names.map((name) => quoteName(name, 'a column')).join(', ');
    const text = `COPY (SELECT ${columns} FROM ${table.kind === 'p' ? '' : 'ONLY '}${table.sql}) TO STDOUT`;
    // The wire keeps a failure for the next take.
    this.#wire.run((client) => client.query(text).then(() => (this.#streaming = false))).catch(() => {});
  }
}

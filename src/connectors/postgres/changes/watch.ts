import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../../base/clock.ts';
import { unreachable } from '../../../io/postgres/errors.ts';
import { Session } from '../../../io/postgres/session.ts';
import { surveyAgain, type Survey } from './drift.ts';
import type { Place } from './position.ts';
import type { Sql, Subject } from './subject.ts';

/** The planner takes the recursive queries on the catalog for large, and would compile them for seconds. */
const NO_JIT = 'jit = off';

/** Sums up who last wrote the catalog's rows about the tables. It is cheap enough to ask before every commit. */
function digestText({ tables, publication }: Survey, version: number): string {
  const list = (oids: readonly number[]): string => `ANY ('{${oids.join(',')}}'::oid[])`;
  const parts = list(tables.flatMap((table) => table.parts.map(({ oid }) => oid)));
  const types = list(tables.flatMap((table) => table.types));
  const rows = [
    `pg_class WHERE oid = ${parts}`,
    `pg_inherits WHERE inhparent = ${parts}`,
    `pg_constraint WHERE conrelid = ${list(tables.map(({ oid }) => oid))}`,
    `pg_attribute WHERE attnum > 0 AND attrelid = ${list(tables.flatMap(({ oid, composites }) => [oid, ...composites]))}`,
    `pg_enum WHERE enumtypid = ${types}`,
    `pg_publication WHERE oid = '${publication.oid}'`,
    `pg_publication_rel WHERE prpubid = '${publication.oid}'`,
    ...(version < 15 ? [] : [`pg_publication_namespace WHERE pnpubid = '${publication.oid}'`]),
  ];
  return `SELECT count(*) || ' ' || sum(xmin::text::int8) AS digest, pg_current_snapshot() AS snapshot
    FROM (${rows.map((from) => `SELECT xmin FROM ${from}`).join(' UNION ALL ')}) written`;
}

interface Digest {
  readonly digest: string;
  /** `xmin:xmax:running,running` */
  readonly snapshot: string;
}

/** The log has only the low 32 bits of an xid, and those wrap around. */
function sees(snapshot: string, xids: readonly number[]): boolean {
  const [, next, ...running] = snapshot.match(/\d+/g)!.map((xid) => Number(BigInt.asUintN(32, BigInt(xid))));
  return xids.every((xid) => ((xid - next!) | 0) < 0 && !running.includes(xid));
}

/** Keeps an eye on the catalog while the log is read, through a connection of its own. */
export class Watch implements Sql {
  /** As of the last `verify`. */
  survey!: Survey;
  readonly #subject: Subject;
  readonly #place: Place;
  readonly #version: number;
  #session: Session | undefined;
  #prepared: string | undefined;
  #digest: string | undefined;
  #closed = false;

  constructor(subject: Subject, place: Place, version: number) {
    this.#subject = subject;
    this.#place = place;
    this.#version = version;
  }

  async query<Row>(text: string, values?: readonly unknown[]): Promise<Row[]> {
    if (this.#closed) throw unreachable(this.#subject.where, 'the connection was closed');
    if (!this.#session?.usable) {
      this.#prepared = this.#digest = undefined;
      this.#session = new Session(this.#subject.options.url, this.#subject.where);
      await this.#session.connect();
      if (!this.#session.isPooled) await this.#session.query(`SET ${NO_JIT}`);
    }
    const session = this.#session;
    if (!session.isPooled) return session.query<Row>(text, values);
    // Behind a pooler, what outlasts a transaction is left to some other client.
    try {
      await session.query(`BEGIN; SET LOCAL ${NO_JIT}`);
      const rows = await session.query<Row>(text, values);
      await session.query('COMMIT');
      return rows;
    } catch (error) {
      session.end();
      throw error;
    }
  }

  /**
   * Throws if the tables have changed in a way that the log does not tell. The log has a commit before other sessions
   * see what it did, so this waits until the transactions `xids` are visible.
   */
  async verify(xids: readonly number[] = []): Promise<void> {
    for (let waits = 0; ;) {
      // The digest comes first, so that a change during the survey shows in the next.
      const digest = this.#session?.isPooled ? this.#prepared! : 'EXECUTE digest';
      const [now] = this.#prepared && this.#session?.usable ? await this.query<Digest>(digest) : [];
      if (now && !sees(now.snapshot, xids)) {
        await sleep(backoffMs(++waits, 1, 100));
        continue;
      }
      if (now && now.digest === this.#digest) return;
      const before = (this.survey ?? this.#place).marks;
      this.survey = await surveyAgain(this, this.#version, this.#subject, this.#place, before);
      const text = digestText(this.survey, this.#version);
      if (now && text === this.#prepared) return void (this.#digest = now.digest);
      if (!this.#session!.isPooled) await this.query(`DEALLOCATE ALL; PREPARE digest AS ${text}`);
      [this.#prepared, this.#digest] = [text, undefined];
    }
  }

  close(): void {
    this.#closed = true;
    this.#session?.end();
  }
}

import PQueue from 'p-queue';
import { refuse } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { redactUrl } from '../redact.ts';
import { unreachable } from './errors.ts';
import { Session } from './session.ts';
import { DURABLY } from './sql.ts';
import { parametersOf } from './url.ts';

/** Each thread or Storm task has a Database, and a server takes 100 connections by default. */
const SESSIONS_MAX = 2;
const VERSION_MIN = 14;

/** A standby refuses to begin a transaction that may write. */
const beginReading = (on?: 'primary'): string =>
  `BEGIN ISOLATION LEVEL REPEATABLE READ ${on ? 'READ WRITE; SET TRANSACTION ' : ''}READ ONLY;
   SET LOCAL idle_in_transaction_session_timeout = 0`;

/** A few connections to one database, made when they are needed. Each call tries once. */
export class Database {
  /** The URL as it may be shown. */
  readonly where: string;
  readonly #url: string;
  readonly #queue = new PQueue({ concurrency: SESSIONS_MAX });
  readonly #all = new Set<Session>();
  #idle: Session[] = [];
  #closed = false;

  constructor(url: string) {
    parametersOf(url);
    this.#url = url;
    this.where = redactUrl(url);
  }

  /** One statement is one transaction, so a process that is paused meanwhile holds no lock. */
  query<Row>(text: string, values?: readonly unknown[]): Promise<Row[]> {
    return this.#borrow((session) => session.query<Row>(text, values));
  }

  /** All or nothing, and durable. */
  transaction<T>(use: (session: Session) => Promise<T>): Promise<T> {
    return this.#borrow(async (session) => {
      // A paused process is cut off sooner by whoever it blocks, if that can tell it from another program.
      await session.query(
        `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT ${DURABLY}`,
      );
      const result = await use(session);
      await session.query('COMMIT');
      return result;
    });
  }

  /** Reads that see one moment, on one of the shared connections. */
  reading<T>(use: (session: Session) => Promise<T>, on?: 'primary'): Promise<T> {
    return this.#borrow(async (session) => {
      await session.query(beginReading(on));
      const result = await use(session);
      await session.query('COMMIT');
      return result;
    });
  }

  /** A connection that sees one moment and may be read slowly, so it is not one of the shared few. End it. */
  async snapshot(on?: 'primary'): Promise<Session> {
    const session = await this.#connect();
    try {
      await session.query(beginReading(on));
      return session;
    } catch (error) {
      session.end();
      throw error;
    }
  }

  /** Refuses an old server, and tells of settings under which a power cut can lose commits. */
  async check(notice?: Notice): Promise<{ encoding: string }> {
    // In a transaction, so that a pooler which allows none says so before anything runs.
    const [server] = await this.reading((session) =>
      session.query<{ version: number; encoding: string; fsync: boolean }>(
        `SELECT current_setting('server_version_num')::int / 10000 AS version,
         current_setting('server_encoding') AS encoding, current_setting('fsync')::bool AS fsync`,
      ),
    );
    if (server!.version < VERSION_MIN) {
      refuse(
        'POSTGRES',
        `PostgreSQL at ${this.where} is version ${server!.version}. Leister needs ${VERSION_MIN} or later.`,
      );
    }
    if (!server!.fsync) {
      notice?.(
        `WARNING: PostgreSQL at ${this.where} runs with fsync = off, so a power cut can lose or corrupt commits.`,
      );
    }
    return server!;
  }

  /** Statements under way fail, and may or may not take effect. */
  close(): void {
    this.#closed = true;
    for (const session of this.#all) session.end(this.#closedError());
  }

  #closedError(): Error {
    return unreachable(this.where, 'the connection was closed');
  }

  #connect(): Promise<Session> {
    if (this.#closed) throw this.#closedError();
    for (const old of this.#all) if (!old.usable) this.#all.delete(old);
    const session = new Session(this.#url, this.where);
    this.#all.add(session);
    return session.connect();
  }

  #borrow<T>(use: (session: Session) => Promise<T>): Promise<T> {
    return this.#queue.add(async () => {
      this.#idle = this.#idle.filter(({ usable }) => usable);
      const session = this.#idle.pop() ?? (await this.#connect());
      try {
        const result = await use(session);
        this.#idle.push(session);
        return result;
      } catch (error) {
        // This rolls back, and after a failover the next connection finds the new primary.
        session.end();
        throw error;
      }
    });
  }
}

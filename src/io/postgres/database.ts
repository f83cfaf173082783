import PQueue from 'p-queue';
import { refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';
import type { Notice } from '../../base/notices.ts';
import { redactUrl } from '../redact.ts';
import { unreachable } from './errors.ts';
import { Session } from './session.ts';
import { DURABLY } from './sql.ts';

/** Each thread or Storm task has a Database, and a server takes 100 connections by default. */
const SESSIONS_MAX = 2;
const VERSION_MIN = 14;
const BEGIN_READING =
  'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0';

/** `namespace`, and what the client reads. */
const PARAMETERS = [
  ...['namespace', 'host', 'port', 'user', 'password', 'options', 'client_encoding'],
  ...['ssl', 'sslmode', 'sslrootcert', 'sslcert', 'sslkey', 'sslnegotiation', 'uselibpqcompat'],
  ...['application_name', 'fallback_application_name'],
  ...['statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout', 'query_timeout'],
];

/** The client ignores what it does not know, so a misspelt `namespace` would start another state from nothing. */
function checkParameters(parameters: URLSearchParams): URLSearchParams {
  const badUrl = (why: string): never => refuse('USAGE', `Cannot use this PostgreSQL URL: ${why}`);
  let afterPassword = false;
  for (const [name, value] of parameters) {
    if (!PARAMETERS.includes(name)) {
      // The name may be the rest of the password.
      if (afterPassword) badUrl('a parameter after its password is unknown. In a password, write & as %26.');
      const advice = /schema|search_path/i.test(name)
        ? 'The schema of a state is "namespace", and that of a table is the option "schema" of writePostgres.'
        : `${offerNearest(name, PARAMETERS)} If not, remove it.`;
      badUrl(`it has no parameter "${name}". ${advice}`);
    }
    if (value.includes('?namespace=')) badUrl('it has a second "?". Join parameters with "&".');
    afterPassword = name === 'password';
  }
  return parameters;
}

/** Refuses what the client would misread, such as a password with a bare `/`, part of which it would then print. */
export function parametersOf(url: string): URLSearchParams {
  const parts = typeof url === 'string' && /^postgres(?:ql)?:\/\/([^/?#]*)([^@#]*)$/i.exec(url);
  const parsable = parts && `postgres://${parts[1]!.replace(/(^|@)$/, '$1host')}${parts[2]}`;
  if (parsable && URL.canParse(parsable)) return checkParameters(new URL(parsable).searchParams);
  refuse(
    'USAGE',
    `${redactUrl(String(url))} is not a PostgreSQL URL. Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, ` +
      'with %40 for "@", %2F for "/", %3F for "?" and %23 for "#" inside a part.',
  );
}

/** For a connector's options. The test kit gives `<NAME>` for an argument that only a connector needs. */
export function checkUrl(url: string): void {
  if (!/^<.+>$/.test(url)) parametersOf(url);
}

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
      // A paused process is cut off sooner by whoever it blocks, except behind a pooler, which hides who that is.
      await session.query(
        `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT ${DURABLY}`,
      );
      const result = await use(session);
      await session.query('COMMIT');
      return result;
    });
  }

  /** Reads that see one moment, on one of the shared connections. */
  reading<T>(use: (session: Session) => Promise<T>): Promise<T> {
    return this.#borrow(async (session) => {
      await session.query(BEGIN_READING);
      const result = await use(session);
      await session.query('COMMIT');
      return result;
    });
  }

  /** A connection that sees one moment and may be read slowly, so it is not one of the shared few. End it. */
  async snapshot(): Promise<Session> {
    const session = await this.#connect();
    try {
      await session.query(BEGIN_READING);
      return session;
    } catch (error) {
      session.end();
      throw error;
    }
  }

  /** Refuses an old server, and tells of settings under which a power cut can lose commits. */
  async check(notice?: Notice): Promise<{ encoding: string }> {
    const [server] = await this.query<{ version: number; encoding: string; fsync: boolean }>(
      `SELECT current_setting('server_version_num')::int / 10000 AS version,
         current_setting('server_encoding') AS encoding, current_setting('fsync')::bool AS fsync`,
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

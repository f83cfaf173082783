import { connect, type Socket } from 'node:net';
import type { Connection, ResultSetHeader } from 'mysql2';
import { isUnreachable } from '../../base/errors.ts';
import { loadPeer } from '../../io/peer.ts';
import { tlsOf, type Address } from './address.ts';
import { explain, unreachable } from './errors.ts';

const CONNECT_TIMEOUT_MS = 10_000;
/** A statement may take any time, but this often the server must show that it is there. */
const WATCH_MS = 5000;

/** Nothing that decides what is written is left to the server's defaults. Without a strict mode it cuts and clamps values. */
const SETTINGS = `SET NAMES utf8mb4, time_zone = '+00:00',
  sql_mode = 'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
  autocommit = 1, completion_type = 0, unique_checks = 1, foreign_key_checks = 1, sql_safe_updates = 0,
  sql_quote_show_create = 1, sql_select_limit = 100000, innodb_lock_wait_timeout = 5, lock_wait_timeout = 5`;

/** One connection. A text may hold several statements, and the server stops at the first that fails. */
export class Session {
  readonly #address: Address;
  #socket: Socket | undefined;
  #client: Connection | undefined;
  /** Why it ended. */
  #verdict: Error | undefined;
  readonly #waiting = new Set<(error: Error) => void>();
  #isSilent = false;

  constructor(address: Address) {
    this.#address = address;
  }

  get usable(): boolean {
    return !this.#verdict;
  }

  get isBusy(): boolean {
    return this.#waiting.size > 0;
  }

  async connect(): Promise<this> {
    const mysql = await loadPeer<typeof import('mysql2')>('mysql2', 'MySQL', () => import('mysql2'));
    if (this.#verdict) throw this.#verdict;
    const { where, host, port, user, password, parameters } = this.#address;
    const deadline = setTimeout(() => {
      this.#isSilent = true;
      this.end(unreachable(where, 'it does not answer'));
    }, CONNECT_TIMEOUT_MS);
    try {
      const [ssl, path] = [tlsOf(this.#address), parameters.get('socket')];
      const tcp = { host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 10_000 };
      this.#socket = path === null ? connect(tcp) : connect(path);
      this.#client = mysql.createConnection({
        ...{ stream: this.#socket, host, port, socketPath: path ?? undefined, user, password, ssl },
        allowPublicKeyRetrieval: parameters.get('get-server-public-key') === 'true',
        ...{ multipleStatements: true, flags: ['-LOCAL_FILES'], connectTimeout: 0, trace: false },
      });
      this.#client.on('error', (error) => this.end(explain(error, where)));
      await this.#send(SETTINGS);
      return this;
    } catch (error) {
      this.end();
      throw error;
    } finally {
      clearTimeout(deadline);
    }
  }

  /** The rows of the last statement. */
  async query<Row>(text: string): Promise<Row[]> {
    return (await this.run(text)).at(-1) as unknown as Row[];
  }

  /** The result of each statement. `affectedRows` counts the rows that an update found, changed or not. */
  async run(text: string): Promise<ResultSetHeader[]> {
    let pending = true;
    const watch = async (): Promise<void> => {
      const probe = new Session(this.#address);
      // Any refusal, such as of one more connection, shows that the server is there.
      await probe.connect().catch(() => {});
      probe.end();
      if (pending && probe.#isSilent) this.end(probe.#verdict);
      else if (pending) timer.refresh();
    };
    const timer = setTimeout(() => void watch(), WATCH_MS);
    try {
      return await this.#send(text);
    } catch (error) {
      if (isUnreachable(error)) this.end();
      throw error;
    } finally {
      pending = false;
      clearTimeout(timer);
    }
  }

  #send(text: string): Promise<ResultSetHeader[]> {
    return new Promise((resolve, reject) => {
      if (this.#verdict) return reject(this.#verdict);
      this.#waiting.add(reject);
      this.#socket!.ref();
      this.#client!.query(text, (error, result, fields) => {
        this.#waiting.delete(reject);
        if (!this.isBusy) this.#socket!.unref();
        if (error) return reject(explain(error, this.#address.where));
        // The client gives a list of results, and of their lists of fields, only if there are several.
        const isOne = !Array.isArray(result) || (fields?.[0] && !Array.isArray(fields[0]));
        resolve((isOne ? [result] : result) as ResultSetHeader[]);
      });
    });
  }

  /** Does not wait for the server. An open transaction is rolled back, and a statement under way throws `verdict`. */
  end(verdict: Error = unreachable(this.#address.where, 'the connection was closed')): void {
    if (this.#verdict) return;
    this.#verdict = verdict;
    for (const reject of this.#waiting) reject(verdict);
    this.#client?.end(() => {});
    this.#socket?.unref();
    // The turn lets the goodbye leave, without which the server logs an aborted connection.
    setImmediate(() => this.#socket?.destroy());
  }
}

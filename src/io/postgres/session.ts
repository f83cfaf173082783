import { Socket } from 'node:net';
import type { Client } from 'pg';
import { loadPeer } from '../peer.ts';
import { explain, unreachable } from './errors.ts';

export const CONNECT_TIMEOUT_MS = 10_000;
/** A statement may take any time, but this often the server is asked why. */
const WATCH_MS = 5000;
const APPLICATION = 'leister';

const BOOLEAN = 16;
/** bigint, smallint, integer and numeric. Leister reads back only numbers that it wrote. */
const NUMBERS = new Set([20, 21, 23, 1700]);

/** Our own parsers, because a program may have changed the client's global ones. */
const types = {
  getTypeParser: (oid: number): ((text: string) => unknown) =>
    NUMBERS.has(oid) ? Number : oid === BOOLEAN ? (text) => text === 't' : String,
};

/**
 * Finds who blocks the session $1. A Leister process that went silent inside a transaction is cut off, which rolls
 * it back. Another program is left alone, and the wait is given up so that it can be reported.
 */
const UNBLOCK = `
  SELECT holder.pid, holder.application_name = '${APPLICATION}' AND holder.usename = current_user AS ours,
    CASE WHEN holder.application_name <> '${APPLICATION}' OR holder.usename <> current_user
      THEN pg_cancel_backend(waiter.pid)
    WHEN holder.wait_event_type = 'Client' AND holder.state_change < now() - interval '${WATCH_MS} ms'
      THEN pg_terminate_backend(holder.pid) END
  FROM pg_stat_activity waiter, pg_stat_activity holder
  WHERE waiter.pid = $1 AND waiter.usename = current_user
    AND waiter.application_name = current_setting('application_name') AND holder.pid = ANY (pg_blocking_pids($1))`;

/** One connection. It sets nothing on the server that outlasts a transaction. */
export class Session {
  /** False once it has failed or ended. */
  usable = true;
  readonly #url: string;
  readonly #where: string;
  readonly #socket = new Socket();
  #client!: Client;
  /** Why we ended it. */
  #verdict: Error | undefined;
  #giveUp: ((error: Error) => void) | undefined;
  #asking: Promise<Error | undefined> | undefined;

  /** `where` is the URL as it may be shown. */
  constructor(url: string, where: string) {
    this.#url = url;
    this.#where = where;
  }

  async connect(): Promise<this> {
    const pg = await loadPeer<typeof import('pg')>('pg', 'PostgreSQL', () => import('pg'));
    if (this.#verdict) throw this.#verdict;
    try {
      this.#client = new pg.Client({
        connectionString: this.#url,
        application_name: APPLICATION,
        connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
        keepAlive: true,
        keepAliveInitialDelayMillis: 10_000,
        stream: () => this.#socket,
        types: types as never,
      });
      this.#client.on('error', () => this.end());
      // A client that is ended while it connects never answers.
      await new Promise((resolve, reject) => {
        this.#giveUp = reject;
        this.#client.connect().then(resolve, reject);
      });
      return this;
    } catch (error) {
      this.end();
      throw this.#verdict ?? explain(error, this.#where);
    }
  }

  async query<Row>(text: string, values?: readonly unknown[]): Promise<Row[]> {
    let pending = true;
    const watch = async (): Promise<void> => {
      const verdict = await this.#whyWaiting();
      if (pending && verdict) this.end(verdict);
      else if (pending) timer.refresh();
    };
    const timer = setTimeout(() => void watch(), WATCH_MS);
    this.#socket.ref();
    try {
      return (await this.#client.query(text, values as unknown[])).rows as Row[];
    } catch (error) {
      // A cancelled wait may fail before the watch has said why.
      if ((error as { code?: string }).code === '57014') this.#verdict ??= await this.#asking;
      throw this.#verdict ?? explain(error, this.#where);
    } finally {
      pending = false;
      clearTimeout(timer);
      this.#socket.unref();
    }
  }

  /** Asks on a second connection, and gives a reason to stop waiting if there is one. */
  #whyWaiting(): Promise<Error | undefined> {
    const probe = new Session(this.#url, this.#where);
    const ask = async (): Promise<Error | undefined> => {
      try {
        await probe.connect();
        const { processID } = this.#client as unknown as { processID: number };
        const { rows } = await probe.#client.query<{ pid: number; ours: boolean }>(UNBLOCK, [processID]);
        const other = rows.find(({ ours }) => !ours);
        return other && unreachable(this.#where, `its process ${other.pid} holds a lock that Leister needs`);
      } catch (error) {
        // Any refusal, such as of one more connection, shows that the server is there.
        const silent = probe.#verdict ?? /timeout expired/.test(String(error));
        return silent ? unreachable(this.#where, 'it does not answer') : undefined;
      }
    };
    const deadline = setTimeout(() => probe.end(new Error('no answer')), CONNECT_TIMEOUT_MS);
    return (this.#asking = ask().finally(() => {
      clearTimeout(deadline);
      probe.end();
    }));
  }

  /** Does not wait for the server. An open transaction is rolled back, and a statement under way throws `verdict`. */
  end(verdict?: Error): void {
    if (!this.usable) return;
    this.usable = false;
    this.#verdict = verdict;
    this.#giveUp?.(verdict ?? unreachable(this.#where, 'the connection was closed'));
    void this.#client?.end().catch(() => {});
    this.#socket.unref();
    // The turn lets the goodbye leave, without which the server logs a lost connection.
    setImmediate(() => this.#socket.destroy());
  }
}

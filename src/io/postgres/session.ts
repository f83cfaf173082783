import { randomUUID } from 'node:crypto';
import { Socket } from 'node:net';
import type { Client } from 'pg';
import { loadPeer } from '../peer.ts';
import { APPLICATION, CONNECT_TIMEOUT_MS, newClient } from './client.ts';
import { explain, unreachable } from './errors.ts';
import { forClient } from './url.ts';

/** A statement may take any time, but this often the server is asked why. */
const WATCH_MS = 5000;

const BOOLEAN = 16;
/** bigint, smallint, integer and numeric. Leister reads back only numbers that it wrote. */
const NUMBERS = new Set([20, 21, 23, 1700]);

/** Our own parsers, because a program may have changed the client's global ones. */
const types = {
  getTypeParser: (oid: number): ((text: string) => unknown) =>
    NUMBERS.has(oid) ? Number : oid === BOOLEAN ? (text) => text === 't' : String,
};

/** A pooler hides which of the server's processes is ours, so behind one each statement starts with a tag. */
const TAG_START = `/* ${APPLICATION} `;

/** `started` tells one primary from another. Standbys are not told apart, since an address may lead to several. */
const IDENTIFY = `SELECT pg_backend_pid() AS pid,
  CASE WHEN NOT pg_is_in_recovery() THEN extract(epoch FROM pg_postmaster_start_time()) END AS started`;

interface Identity {
  readonly pid: number;
  readonly started: number | null;
}

/**
 * Finds who blocks the process $1, or the statement with the tag $2. A Leister process that went silent inside a
 * transaction is cut off, which rolls it back. Another program is left alone, and the wait is given up so that it can
 * be reported. A pooler may leave our name on a connection that it hands to another program.
 */
const UNBLOCK = `
  SELECT holder.pid, ours,
    CASE WHEN NOT ours THEN pg_cancel_backend(waiter.pid)
    WHEN holder.wait_event_type = 'Client' AND holder.state_change < now() - interval '${WATCH_MS} ms'
      THEN pg_terminate_backend(holder.pid) END
  FROM pg_stat_activity waiter, pg_stat_activity holder, LATERAL (
    SELECT holder.application_name = '${APPLICATION}' AND holder.usename = current_user
      AND ($2::text IS NULL OR starts_with(holder.query, '${TAG_START}')) AS ours) whose
  WHERE coalesce(starts_with(waiter.query, $2), waiter.pid = $1) AND waiter.usename = current_user
    AND waiter.application_name = current_setting('application_name')
    AND holder.pid = ANY (pg_blocking_pids(waiter.pid))`;

/** One connection. It sets nothing on the server that outlasts a transaction. */
export class Session {
  /** False once it has failed or ended. */
  usable = true;
  readonly #url: string;
  readonly #where: string;
  readonly #socket = new Socket();
  readonly #timeoutMs: number;
  #client!: Client;
  #server: Identity | undefined;
  #tag: string | undefined;
  /** Why we ended it. */
  #verdict: Error | undefined;
  #giveUp: ((error: Error) => void) | undefined;
  #asking: Promise<Error | undefined> | undefined;

  /** `where` is the URL as it may be shown. */
  constructor(url: string, where: string) {
    this.#url = url;
    this.#where = where;
    this.#timeoutMs = forClient(url).queryTimeoutMs;
  }

  /** Whether it leads through a pooler, which may give each transaction to another of the server's processes. */
  get isPooled(): boolean {
    return this.#tag !== undefined;
  }

  async connect(): Promise<this> {
    await this.#logIn();
    try {
      [this.#server] = await this.query<Identity>(IDENTIFY);
    } catch (error) {
      this.end();
      throw error;
    }
    const { processID } = this.#client as unknown as { processID: number };
    if (processID !== this.#server!.pid) this.#tag = `${TAG_START}${randomUUID()} */ `;
    return this;
  }

  async #logIn(): Promise<void> {
    const pg = await loadPeer<typeof import('pg')>('pg', 'PostgreSQL', () => import('pg'));
    if (this.#verdict) throw this.#verdict;
    try {
      this.#client = newClient(pg, this.#url, { stream: () => this.#socket, types: types as never });
      this.#client.on('error', () => this.end());
      this.#client.on('notice', ({ routine }) => {
        // After a cancelled wait the server reports success, though a failover would lose the commit.
        if (routine === 'SyncRepWaitForLSN')
          this.#giveUpOn('its synchronous standby has not acknowledged a commit');
      });
      // A client that is ended while it connects never answers.
      await new Promise((resolve, reject) => {
        this.#giveUp = reject;
        this.#client.connect().then(resolve, reject);
      });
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
    const expire = (): void =>
      this.#giveUpOn(`a statement took over ${this.#timeoutMs} ms, the URL's query_timeout`);
    const deadline = this.#timeoutMs > 0 ? setTimeout(expire, this.#timeoutMs) : undefined;
    this.#socket.ref();
    try {
      const { rows } = await this.#client.query((this.#tag ?? '') + text, values as unknown[]);
      if (this.#verdict) throw this.#verdict;
      return rows as Row[];
    } catch (error) {
      // A cancelled wait may fail before the watch has said why.
      if ((error as { code?: string }).code === '57014') this.#verdict ??= await this.#asking;
      throw this.#verdict ?? explain(error, this.#where);
    } finally {
      pending = false;
      clearTimeout(timer);
      clearTimeout(deadline);
      this.#socket.unref();
    }
  }

  /** Asks on a second connection, and gives a reason to stop waiting if there is one. */
  #whyWaiting(): Promise<Error | undefined> {
    const probe = new Session(this.#url, this.#where);
    const ask = async (): Promise<Error | undefined> => {
      try {
        await probe.#logIn();
        const { pid, started } = this.#server ?? {};
        // A machine that has lost its power does not close its connections.
        if (started && started !== (await probe.#client.query<Identity>(IDENTIFY)).rows[0]!.started) {
          return unreachable(this.#where, 'its address has moved to another server');
        }
        const { rows } = await probe.#client.query<{ pid: number; ours: boolean }>(UNBLOCK, [pid, this.#tag]);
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

  #giveUpOn(why: string): void {
    this.end(unreachable(this.#where, why));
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

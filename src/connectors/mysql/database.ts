import PQueue from 'p-queue';
import type { Notice } from '../../base/notices.ts';
import type { Address } from './address.ts';
import { unreachable } from './errors.ts';
import { Session } from './session.ts';

/** The server ends a transaction that is silent for so long, which frees the locks of a paused process. */
const SILENCE_SECONDS_MAX = 10;
const PING_MS = 2000;

/** One connection, made when it is needed. Each call tries once. */
export class Database {
  /** The URL as it may be shown. */
  readonly where: string;
  readonly #address: Address;
  readonly #queue = new PQueue({ concurrency: 1 });
  #session: Session | undefined;
  #closed = false;

  constructor(address: Address) {
    this.#address = address;
    this.where = address.where;
  }

  query<Row>(text: string): Promise<Row[]> {
    return this.#borrow((session) => session.query<Row>(text));
  }

  /** All or nothing. Nothing in it may define a table, since that would commit it. */
  transaction(use: (session: Session) => Promise<void>): Promise<void> {
    return this.#borrow(async (session) => {
      const end = (how: string): Promise<unknown> => session.run(`${how}; SET wait_timeout = DEFAULT`);
      await session.run(`SET wait_timeout = ${SILENCE_SECONDS_MAX}; BEGIN`);
      // A live process may wait longer than that for its next part.
      const pings = setInterval(() => {
        if (!session.isBusy) session.run('DO 0').catch(() => {});
      }, PING_MS).unref();
      try {
        await use(session);
        await end('COMMIT');
      } catch (error) {
        // Waiting for it keeps the next transaction from timing out on this one's locks.
        await end('ROLLBACK').catch(() => session.end());
        throw error;
      } finally {
        clearInterval(pings);
      }
    });
  }

  /** Tells of settings under which a crash can lose commits, and gives the most bytes that the server takes at once. */
  async check(notice: Notice): Promise<{ packetBytes: number }> {
    const [server] = await this.query<{ packetBytes: number; flush: number; binlog: number; sync: number }>(
      `SELECT @@max_allowed_packet AS packetBytes, @@innodb_flush_log_at_trx_commit AS flush,
         @@log_bin AS binlog, @@sync_binlog AS sync`,
    );
    const { flush, binlog, sync } = server!;
    const warn = (setting: string): void =>
      notice(
        `WARNING: MySQL at ${this.where} runs with ${setting}, so a crash of its machine can lose commits, ` +
          'whose rows are not sent again. Set it to 1.',
      );
    // 3 is MariaDB's, and stricter than 1.
    if (flush !== 1 && flush !== 3) warn(`innodb_flush_log_at_trx_commit = ${flush}`);
    else if (binlog && sync !== 1) warn(`sync_binlog = ${sync}`);
    return server!;
  }

  /** Statements under way fail, and may or may not take effect. */
  close(): void {
    this.#closed = true;
    this.#session?.end();
  }

  #borrow<T>(use: (session: Session) => Promise<T>): Promise<T> {
    return this.#queue.add(async () => {
      if (this.#closed) throw unreachable(this.where, 'the connection was closed');
      if (!this.#session?.usable) await (this.#session = new Session(this.#address)).connect();
      return use(this.#session);
    });
  }
}

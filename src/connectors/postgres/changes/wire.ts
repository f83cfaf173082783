import type { Client, Connection } from 'pg';
import { Queue } from '../../../base/queue.ts';
import { loadPeer } from '../../../io/peer.ts';
import { newClient } from '../../../io/postgres/client.ts';
import { explain, PostgresError, unreachable } from '../../../io/postgres/errors.ts';
import { within } from '../../../io/within.ts';
import type { Subject } from './subject.ts';
import type { ParseArray } from './values.ts';

const GOODBYE_MS = 5000;
/** The socket is not read while this much waits. */
const QUEUE_BYTES_MAX = 8 * 2 ** 20;
/** What a message costs beside its bytes. */
const OVERHEAD_BYTES = 100;

/** So that values have one text, whatever the server, the user and the URL have set, and that no pause ends a read. */
const SETTINGS = {
  client_encoding: 'UTF8',
  DateStyle: 'ISO',
  TimeZone: 'UTC',
  IntervalStyle: 'postgres',
  bytea_output: 'hex',
  extra_float_digits: '3',
  search_path: 'pg_catalog',
  quote_all_identifiers: 'off',
  // A policy then fails the copy, where it would have hidden rows.
  row_security: 'off',
  statement_timeout: '0',
  lock_timeout: '0',
  transaction_timeout: '0',
  idle_session_timeout: '0',
  idle_in_transaction_session_timeout: '0',
  // Not 0, or a process that hangs would keep the slot from its successor for good.
  wal_sender_timeout: '60s',
};
const SET = `SELECT pg_catalog.set_config(name, value, false)
  FROM (VALUES ${Object.entries(SETTINGS)
    .map(([name, value]) => `('${name}', '${value}')`)
    .join(', ')}) wanted(name, value)
  WHERE pg_catalog.current_setting(name, true) IS NOT NULL`;

interface Internals {
  readonly connection: Connection & { sendCopyFromChunk(chunk: Buffer): void };
}

/** A replication connection, and the messages that have come on it. */
export class Wire {
  parseArray!: ParseArray;
  /** Set once the connection is of no more use. */
  failure: Error | undefined;
  /** Gets what the server streams. The buffer is only lent. */
  onData: (data: Buffer) => void = (data) => this.push(data);
  readonly #subject: Subject;
  readonly #onChange: () => void;
  #messages = new Queue<Buffer>();
  #bytes = 0;
  #client: (Client & Internals) | undefined;
  #giveUp: ((error: Error) => void) | undefined;

  /** `onChange` hears of a message, of the end of a stream, and of a failure. */
  constructor(subject: Subject, onChange: () => void = () => {}) {
    this.#subject = subject;
    this.#onChange = onChange;
  }

  get isEmpty(): boolean {
    return this.#messages.length === 0;
  }

  get isPaused(): boolean {
    return this.#client!.connection.stream.isPaused();
  }

  async connect(): Promise<void> {
    const pg = await loadPeer<typeof import('pg')>('pg', 'PostgreSQL', () => import('pg'));
    if (this.failure) throw this.failure;
    const arrays = pg.types.arrayParser as unknown as {
      create(...args: Parameters<ParseArray>): { parse(): unknown[] };
    };
    this.parseArray = (text, item) => arrays.create(text, item).parse();
    const config = { replication: 'database', types: { getTypeParser: () => String } as never };
    try {
      const client = (this.#client = newClient(pg, this.#subject.options.url, config) as Client & Internals);
      client.on('error', (error) => this.end(explain(error, this.#subject.where)));
      client.connection.on('copyData', ({ chunk }: { chunk: Buffer }) => this.failure || this.onData(chunk));
      await this.run(() => client.connect());
    } catch (error) {
      this.end(this.failure ?? explain(error, this.#subject.where));
      if (!(error instanceof PostgresError && error.sqlState === '42501')) throw this.failure!;
      this.#subject.refuse(
        `${error.said}. It needs CONNECT on the database, and: ALTER ROLE ... REPLICATION`,
      );
    }
    await this.query(SET);
  }

  /** Every value is text. This kind of connection takes no parameters. */
  async query<Row>(text: string): Promise<Row[]> {
    return (await this.run((client) => client.query(text))).rows as Row[];
  }

  /** One call at a time. If it fails, so does the connection. */
  async run<T>(call: (client: Client) => Promise<T>): Promise<T> {
    try {
      if (this.failure) throw this.failure;
      // A client that is ended while it connects never answers.
      return await new Promise<T>((resolve, reject) => {
        this.#giveUp = reject;
        call(this.#client!).then(resolve, reject);
      });
    } catch (error) {
      this.end(this.failure ?? explain(error, this.#subject.where));
      throw this.failure!;
    } finally {
      this.#onChange();
    }
  }

  /** Resolves when the server has taken the slot and begun to stream the log. */
  stream(start: (client: Client) => Promise<unknown>): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#client!.connection.once('replicationStart', () => resolve());
      this.run(start)
        .then(() => this.end(unreachable(this.#subject.where, 'it has ended the stream of changes')))
        .catch(() => {})
        .finally(() => reject(this.failure!));
    });
  }

  send(data: Buffer): void {
    if (!this.failure) this.#client!.connection.sendCopyFromChunk(data);
  }

  push(data: Buffer): void {
    this.#messages.push(Buffer.from(data));
    this.#bytes += data.length + OVERHEAD_BYTES;
    if (this.#bytes > QUEUE_BYTES_MAX) this.#client!.connection.stream.pause();
    if (this.#messages.length === 1) this.#onChange();
  }

  /** The oldest message, if one waits. */
  shift(): Buffer | undefined {
    if (this.failure) throw this.failure;
    const message = this.#messages.shift();
    if (message) this.#bytes -= message.length + OVERHEAD_BYTES;
    if (this.#bytes < QUEUE_BYTES_MAX / 2 && this.isPaused) this.#client!.connection.stream.resume();
    return message;
  }

  /** Does not wait for the server. */
  end(failure?: Error): void {
    this.#fail(failure);
    this.#client?.connection.stream.destroy();
  }

  /** Waits until the server hangs up, by when it has read all that was sent, and has let go of the slot. */
  async leave(): Promise<void> {
    if (this.failure || !this.#client) return this.end();
    this.#fail();
    const { connection } = this.#client;
    const closed = new Promise((resolve) => connection.once('end', resolve));
    connection.stream.resume();
    connection.end();
    await within(GOODBYE_MS, closed);
    this.end();
  }

  #fail(failure: Error = unreachable(this.#subject.where, 'the connection was closed')): void {
    if (this.failure) return;
    this.failure = failure;
    this.#messages = new Queue();
    this.#giveUp?.(failure);
    this.#onChange();
  }
}

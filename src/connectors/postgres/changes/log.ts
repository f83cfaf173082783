import type { PgoutputPlugin } from 'pg-logical-replication';
import { loadPeer } from '../../../io/peer.ts';
import { quoteName } from '../../../io/postgres/sql.ts';
import type { Table } from './catalog.ts';
import { Decoder, isRowMessage } from './decoder.ts';
import { parseLsn, type Marks, type Place } from './position.ts';
import { PIECE_BYTES_MAX, type Piece, type PostgresChange } from './rows.ts';
import { checkSlot, presentEnd, type Server } from './server.ts';
import { endOfCommit, isBegin, isCommit, Stream, xidOfBegin } from './stream.ts';
import type { Subject } from './subject.ts';
import { Watch } from './watch.ts';
import type { Wire } from './wire.ts';

/** A position without rows costs a commit, which may itself be written to this log. So it is given only this often. */
const IDLE_MS = 10_000;
/** Or this often, while the log grows by this much. */
const BUSY_MS = 1000;
const BUSY_BYTES = 2n ** 20n;

type Library = typeof import('pg-logical-replication');

export const loadLibrary = (): Promise<Library> =>
  loadPeer<Library>('pg-logical-replication', 'readPostgresChanges', () => import('pg-logical-replication'));

/** The log from a place on, in pieces that end between transactions wherever they can. */
export class Log {
  readonly #wire: Wire;
  readonly #subject: Subject;
  readonly #place: Place;
  readonly #watch: Watch;
  readonly #stream: Stream;
  readonly #decoder: Decoder;
  #plugin!: PgoutputPlugin;
  /** Decoded and not given yet. The first `#whole` are of transactions that end by `#reached`. */
  readonly #rows: PostgresChange[] = [];
  #whole = 0;
  #bytes = 0;
  #reached: bigint;
  /** The transaction that is being decoded. */
  #xid: number | undefined;
  /** The transactions that have ended since the last whole piece. */
  readonly #finished: number[] = [];
  /** Where the last whole piece ended, and when. */
  #given: bigint;
  #givenMs = performance.now();
  /** Whether the last piece ended inside a transaction. */
  #inside = false;
  /** Whether the last piece took all that had come. */
  #caughtUp = false;
  /** Where a run that does not follow stops. */
  #end: bigint | undefined;

  constructor(wire: Wire, subject: Subject, server: Server, place: Place, onChange: () => void) {
    this.#wire = wire;
    this.#subject = subject;
    this.#place = place;
    this.#watch = new Watch(subject, place, server.version);
    this.#stream = new Stream(wire, subject, onChange);
    this.#decoder = new Decoder(subject, place, wire.parseArray);
    this.#reached = this.#given = parseLsn(place.lsn);
  }

  get marks(): Marks {
    return this.#watch.survey.marks;
  }

  /** Whether a following run has something to take. */
  get isReady(): boolean {
    return !this.#wire.isEmpty || this.#isDue(this.#stream.sent);
  }

  async begin(): Promise<void> {
    const { PgoutputPlugin } = await loadLibrary();
    // The library puts the names into a string as they are, and the server reads that as a list of identifiers.
    const name = quoteName(this.#place.publication, 'a publication').replaceAll("'", "''");
    this.#plugin = new PgoutputPlugin({ protoVersion: 1, publicationNames: [name] });
    await checkSlot(this.#watch, this.#subject, this.#place);
    await this.#watch.verify();
    await this.#stream.start(this.#plugin, this.#place);
    // Only now can nobody else move it.
    await checkSlot(this.#watch, this.#subject, this.#place);
  }

  /** Gives nothing if there is nothing for now. `arrival` waits for a change on the wire, or for a moment. */
  async take(limit: number, follow: boolean, arrival: () => Promise<void>): Promise<Piece | undefined> {
    // A batch reads until it finds nothing, which under steady writes would be a second too late.
    if (this.#caughtUp && follow) return void (this.#caughtUp = false);
    const end = follow ? undefined : (this.#end ??= await presentEnd(this.#watch));
    const isAtEnd = (): boolean => end !== undefined && this.#reached >= end;
    const rows = this.#rows;
    // One row more than a piece, so that a piece inside a transaction is always followed by one with rows.
    while (rows.length <= limit && (this.#bytes < PIECE_BYTES_MAX || rows.length < 2)) {
      if (this.#inside ? this.#whole > 0 : isAtEnd()) break;
      const message = this.#wire.shift();
      if (!message) {
        if (this.#xid === undefined && this.#stream.sent > this.#reached) this.#reached = this.#stream.sent;
        this.#caughtUp = follow && !this.#inside && this.#xid === undefined;
        if (this.#whole > 0 || (!this.#inside && (follow || isAtEnd() || this.#isDue(this.#reached)))) break;
        await arrival();
      } else if (isRowMessage(message)) {
        this.#decoder.decode(message, rows);
        this.#bytes += message.length;
      } else if (isCommit(message)) {
        this.#finished.push(this.#xid!);
        [this.#xid, this.#whole, this.#reached] = [undefined, rows.length, endOfCommit(message)];
      } else if (isBegin(message)) this.#xid = xidOfBegin(message);
      else await this.#interpret(message);
    }
    const isFull = rows.length > limit || (this.#bytes >= PIECE_BYTES_MAX && rows.length > 1);
    if (this.#whole === 0 && isFull) {
      this.#inside = true;
      return { rows: this.#cut(Math.min(limit, rows.length - 1)) };
    }
    const moves = isAtEnd() ? this.#reached > this.#given : this.#isDue(this.#reached);
    if (this.#whole === 0 && !moves) return void (this.#caughtUp = false);
    await this.#watch.verify(this.#finished.splice(0));
    [this.#given, this.#givenMs, this.#inside] = [this.#reached, performance.now(), false];
    return { rows: this.#cut(this.#whole), lsn: this.#reached };
  }

  confirm(lsn: bigint): void {
    this.#stream.confirm(lsn);
  }

  close(): void {
    this.#watch.close();
  }

  #cut(count: number): PostgresChange[] {
    const piece = this.#rows.splice(0, count);
    this.#whole = this.#bytes = 0;
    return piece;
  }

  #isDue(lsn: bigint): boolean {
    const bytes = lsn - this.#given;
    return bytes > 0n && performance.now() - this.#givenMs >= (bytes >= BUSY_BYTES ? BUSY_MS : IDLE_MS);
  }

  async #interpret(data: Buffer): Promise<void> {
    const message = this.#plugin.parse(data);
    if (message.tag === 'truncate') this.#decoder.truncate(message);
    if (message.tag !== 'relation') return;
    const table = await this.#tableOf(message.relationOid >>> 0);
    if (table) this.#decoder.describe(message, table);
  }

  async #tableOf(relation: number): Promise<Table | undefined> {
    // It may be a partition that this very transaction has made.
    await this.#watch.verify([this.#xid!]);
    return this.#watch.survey.tables.find(({ parts }) => parts.some(({ oid }) => oid === relation));
  }
}

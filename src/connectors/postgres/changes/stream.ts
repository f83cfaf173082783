// The streaming replication protocol, around the messages of pgoutput.
// The client library's own service is not used: it confirms what it has merely received, and one byte more, which
// after a restart would skip a transaction whose commit starts at that byte.
import type { PgoutputPlugin } from 'pg-logical-replication';
import { unreachable } from '../../../io/postgres/errors.ts';
import type { Place } from './position.ts';
import type { Subject } from './subject.ts';
import type { Wire } from './wire.ts';

const TICK_MS = 1000;
/** A server that is busy decoding answers within half of the wire's `wal_sender_timeout`. */
const SILENT_TICKS_MAX = 60;
const EPOCH_MS = Date.UTC(2000, 0, 1);

const [DATA, KEEPALIVE, STATUS, BEGIN, COMMIT] = Buffer.from('wkrBC');
const DATA_HEADER_BYTES = 25;

// Each transaction has these two messages, and the library's parser would spell out fields that nothing needs.
export const isBegin = (message: Buffer): boolean => message[0] === BEGIN;
export const isCommit = (message: Buffer): boolean => message[0] === COMMIT;
export const xidOfBegin = (message: Buffer): number => message.readUInt32BE(17);
export const endOfCommit = (message: Buffer): bigint => message.readBigUInt64BE(10);

/** Puts the log's messages on the wire's queue, and answers the server whether or not they are being read. */
export class Stream {
  /** Every transaction that committed before this is on the queue, or has been. */
  sent = 0n;
  readonly #wire: Wire;
  readonly #subject: Subject;
  readonly #onSent: () => void;
  /** A Begin waits for what follows, since version 14 sends the transactions of other tables too, empty. */
  #begin: Buffer | undefined;
  #silentTicks = 0;

  constructor(wire: Wire, subject: Subject, onSent: () => void) {
    this.#wire = wire;
    this.#subject = subject;
    this.#onSent = onSent;
  }

  async start(plugin: PgoutputPlugin, { slot, lsn }: Place): Promise<void> {
    const wire = this.#wire;
    wire.onData = (data) => this.#receive(data);
    await wire.stream((client) => plugin.start(client, slot, lsn));
    const timer = setInterval(() => {
      if (wire.failure) return clearInterval(timer);
      // Counted in ticks, so that a pause of this process is not laid on the server.
      if (!wire.isPaused && ++this.#silentTicks > SILENT_TICKS_MAX) {
        wire.end(unreachable(this.#subject.where, 'it does not answer'));
      }
      this.#report(0n, !wire.isPaused);
    }, TICK_MS).unref();
  }

  /** Lets the server forget the log before `lsn`. */
  confirm(lsn: bigint): void {
    this.#report(lsn, false);
  }

  #receive(data: Buffer): void {
    this.#silentTicks = 0;
    if (data[0] === KEEPALIVE) {
      this.#pass(data.readBigUInt64BE(1));
      if (data[17]) this.#report(0n, false);
    } else if (data[0] === DATA) {
      const message = data.subarray(DATA_HEADER_BYTES);
      const begin = this.#begin;
      this.#begin = isBegin(message) ? Buffer.from(message) : undefined;
      if (this.#begin) return;
      if (begin && isCommit(message)) return this.#pass(endOfCommit(message));
      if (begin) this.#wire.push(begin);
      this.#wire.push(message);
    }
  }

  #pass(lsn: bigint): void {
    if (lsn <= this.sent) return;
    this.sent = lsn;
    this.#onSent();
  }

  /**
   * A flushed place of 0 leaves the slot where it is. A server that shuts down then waits only until all is
   * received. Given the slot's place again, it would wait until all is confirmed.
   */
  #report(flushed: bigint, wantsReply: boolean): void {
    const status = Buffer.alloc(34);
    status[0] = STATUS!;
    status.writeBigUInt64BE(flushed > this.sent ? flushed : this.sent, 1);
    status.writeBigUInt64BE(flushed, 9);
    status.writeBigUInt64BE(flushed, 17);
    status.writeBigInt64BE(BigInt(Date.now() - EPOCH_MS) * 1000n, 25);
    status[33] = Number(wantsReply);
    this.#wire.send(status);
  }
}

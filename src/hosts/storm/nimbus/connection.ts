// One connection to a Nimbus, with one call at a time.
import { connect, type Socket } from 'node:net';
import { codeOf, LeisterError, messageOf, UnreachableError } from '../../../base/errors.ts';
import { addressText, type Address } from './address.ts';
import { decodeReply, encodeCall, startsReply, struct, type Reply, type Value } from './thrift.ts';

/** A first answer must come soon, or the next address deserves a try. */
const FIRST_REPLY_MS = 20_000;
/** A submission may wait a minute for its copies on other Nimbus hosts. */
const REPLY_MS = 180_000;

const CAUSES: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'nothing listens there. Check the address, and that Nimbus is running',
  ENOTFOUND: 'no host has that name',
};
const CLOSED = 'it closed the connection';
const NOT_NIMBUS =
  "Give Nimbus's Thrift port (nimbus.thrift.port, by default 6627), not the UI's. TLS and SASL are not supported";

export function notNimbus(address: Address): LeisterError {
  return new LeisterError(
    'NOT_NIMBUS',
    `What answers at ${addressText(address)} is not Nimbus. ${NOT_NIMBUS}.`,
  );
}

export class Connection {
  readonly address: Address;
  readonly #socket: Socket;
  readonly #chunks: AsyncIterator<Buffer, undefined>;
  #sequence = 0;

  constructor(address: Address) {
    this.address = address;
    this.#socket = connect({ ...address, noDelay: true });
    // The iterator reports errors, but only while it is read.
    this.#socket.on('error', () => {});
    this.#chunks = this.#socket[Symbol.asyncIterator]();
  }

  async call(method: string, ...args: Value[]): Promise<Reply> {
    const sequence = ++this.#sequence;
    const limitMs = sequence === 1 ? FIRST_REPLY_MS : REPLY_MS;
    const timer = setTimeout(
      () => this.#socket.destroy(new Error(`it did not answer within ${limitMs / 1000} s`)),
      limitMs,
    );
    try {
      const fields = Object.fromEntries(args.map((arg, index) => [index + 1, arg]));
      this.#socket.write(encodeCall(method, sequence, struct(fields)));
      const reply = decodeReply(await this.#frame());
      if (reply.sequence !== sequence) throw new RangeError('The reply is to another call.');
      return reply;
    } catch (error) {
      this.close();
      throw this.#explain(error);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.#socket.destroy();
  }

  async #frame(): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for (let size = 0, wanted: number | undefined; wanted === undefined || size < wanted;) {
      const { value } = await this.#chunks.next();
      if (!value) throw new Error(CLOSED);
      chunks.push(value);
      size += value.length;
      if (wanted !== undefined || size < 8) continue;
      const start = Buffer.concat(chunks, 8);
      if (!startsReply(start)) throw new RangeError('The reply is not Thrift.');
      wanted = 4 + start.readInt32BE(0);
    }
    return Buffer.concat(chunks);
  }

  #explain(cause: unknown): LeisterError {
    const where = addressText(this.address);
    if (cause instanceof RangeError) return notNimbus(this.address);
    const code = codeOf(cause) ?? '';
    const closed = code === 'ECONNRESET' || code === 'EPIPE' || messageOf(cause) === CLOSED;
    const why = closed
      ? `${CLOSED}${this.#sequence === 1 ? `. ${NOT_NIMBUS}` : ''}`
      : (CAUSES[code] ?? (code || messageOf(cause)));
    return new UnreachableError(`Cannot reach Nimbus at ${where}: ${why}.`, { cause });
  }
}

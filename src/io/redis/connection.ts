// One connection to Redis, made when first used and again after a failure. It never repeats a command by itself:
// whether a write may be sent twice is for its caller to know.
import { createHash } from 'node:crypto';
import type * as Redis from 'redis';
import { isUnreachable, UnreachableError } from '../../base/errors.ts';
import { loadPeer } from '../peer.ts';
import type { Address } from './address.ts';
import { explain, RedisRefusal } from './errors.ts';

/** A server that says nothing for this long is taken to be gone. */
const SILENCE_MS = 30_000;

export type Argument = string | Buffer;

interface SendOptions {
  /** The reply's strings are Buffers. */
  readonly bytes?: boolean;
  /** For a script that has much to do: how much longer the server may be silent. */
  readonly extraMs?: number;
}

export interface Script {
  readonly text: string;
  readonly sha: string;
  /** For a script that only reads: the same, but refused by a replica, whose data may be behind. */
  readonly onPrimary?: Script;
}

/**
 * With a `#!lua` line, Redis decides before the script starts whether memory, persistence and its role let it
 * write, and never fails it halfway for those reasons. `frees` lets it run on a server that is out of memory.
 */
export function script(access: 'reads' | 'writes' | 'frees', body: string): Script {
  const flag = { reads: ',no-writes', writes: '', frees: ',allow-oom' }[access];
  const text = `#!lua flags=no-cluster${flag}\n${body}`;
  const sha = createHash('sha1').update(text).digest('hex');
  return access === 'reads' ? { text, sha, onPrimary: script('frees', body) } : { text, sha };
}

interface Client {
  readonly isOpen: boolean;
  sendCommand(command: readonly Argument[], options?: object): Promise<unknown>;
  destroy(): void;
}

interface Session {
  readonly client: Client;
  readonly ready: Promise<unknown>;
  failed: boolean;
}

let library: typeof Redis | undefined;

export class RedisConnection {
  readonly address: Address;
  #session: Session | undefined;
  #closes = 0;

  constructor(address: Address) {
    this.address = address;
  }

  async send<T>(command: readonly Argument[], { bytes, extraMs = 0 }: SendOptions = {}): Promise<T> {
    const closes = this.#closes;
    const redis = (library ??= await loadPeer<typeof Redis>('redis', 'Redis', () => import('redis')));
    if (closes !== this.#closes)
      throw new UnreachableError(`The connection to ${this.address.shown} was closed.`);
    if (this.#session?.failed) this.#session = undefined;
    const session = (this.#session ??= this.#connect(redis));
    const options = bytes ? { typeMapping: { [redis.RESP_TYPES.BLOB_STRING]: Buffer } } : undefined;
    let timer: NodeJS.Timeout | undefined;
    // The socket is unreferenced, so this timer also keeps the process alive until the answer comes.
    const silence = new Promise<never>((_, reject) => {
      const ms = SILENCE_MS + extraMs;
      timer = setTimeout(() => reject(new Error(`no answer in ${Math.round(ms / 1000)}s`)), ms);
    });
    try {
      const reply = session.ready.then(() => session.client.sendCommand(command, options));
      return (await Promise.race([reply, silence])) as T;
    } catch (error) {
      const explained = explain(error, this.address, error instanceof redis.ErrorReply);
      // After a failover, the host's name may lead to another server.
      if (isUnreachable(explained)) end(session);
      throw explained;
    } finally {
      clearTimeout(timer);
    }
  }

  async run<T>(
    { text, sha }: Script,
    keys: readonly string[],
    args: readonly Argument[],
    options?: SendOptions,
  ): Promise<T> {
    const command = ['EVALSHA', sha, String(keys.length), ...keys, ...args];
    try {
      return await this.send(command, options);
    } catch (error) {
      if (!(error instanceof RedisRefusal && error.reply.startsWith('NOSCRIPT'))) throw error;
      return this.send(command.with(0, 'EVAL').with(1, text), options);
    }
  }

  /** Rejects what is under way. The connection may be used again. */
  close(): void {
    this.#closes++;
    if (this.#session) end(this.#session);
  }

  #connect(redis: typeof Redis): Session {
    const { host, port, database, username, password, tls } = this.address;
    const socket = { host, port, reconnectStrategy: false as const };
    const client = redis.createClient({
      RESP: 2,
      socket: tls ? { ...socket, ...tls, tls: true } : socket,
      database,
      username,
      password,
      disableClientInfo: true,
      disableOfflineQueue: true,
      commandOptions: { timeout: undefined },
    });
    client.unref();
    client.on('error', () => (session.failed = true));
    const ready = client.connect().catch((error: unknown) => {
      end(session);
      throw error;
    });
    const session: Session = { client, ready, failed: false };
    return session;
  }
}

function end(session: Session): void {
  session.failed = true;
  if (session.client.isOpen) session.client.destroy();
}

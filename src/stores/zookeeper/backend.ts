// Stored: records are children of the URL's node, and blocks are children of its `blocks`.
import type { ACL, Client, Stat } from 'node-zookeeper-client';
import { LeisterError, UnreachableError } from '../../base/errors.ts';
import { pieces } from '../../base/pieces.ts';
import { option } from '../../base/spelling.ts';
import { loadPeer } from '../../io/peer.ts';
import type { KvBackend, KvLimits, KvRecord } from '../kv/contract.ts';
import { parseAddress, type Address } from './address.ts';
import { Session, SessionEnd, type Done, type Library } from './session.ts';

/** A server drops a connection that sends a megabyte at once, unless its `jute.maxbuffer` was raised. */
const VALUE_BYTES = 1_000_000;
const CALLS_AT_ONCE = 128;

const [NO_NODE, NO_AUTH, BAD_VERSION, NODE_EXISTS, AUTH_FAILED] = [-101, -102, -103, -110, -115];
const [AUTH_REQUIRED, QUOTA_EXCEEDED] = [-124, -125];
/** A lost connection, a timeout, an expired or moved session, a server that is read-only or throttles. */
const PASSING = [-4, -7, -112, -118, -119, -122, -127];

interface Link {
  readonly session: Session;
  readonly library: Library;
  /** A member of an ensemble answers reads from its own copy, which may be behind. */
  readonly mayLag: boolean;
}

const codeOf = (error: unknown): unknown => (error as { code?: unknown }).code;

export class ZooKeeperBackend implements KvBackend {
  readonly shown: string;
  readonly limits: KvLimits;
  readonly #address: Address;
  #link: Promise<Link> | undefined;
  #session: Session | undefined;
  #nextServer: number;
  #isConnecting = false;
  #isClosed = false;

  constructor(url: string) {
    const { shown, limitMb, servers } = (this.#address = parseAddress(url));
    this.shown = shown;
    this.#nextServer = Math.floor(Math.random() * servers.length);
    const advice =
      `ZooKeeper is for small state: take a savepoint and resume with ${option('from')} in another store, or raise ` +
      "the URL's ?limitMb= if the servers have the memory.";
    this.limits = { valueBytes: VALUE_BYTES, state: { bytes: limitMb * 2 ** 20, advice } };
  }

  /** The nodes above the state's own are open to all, since other states may come to share them. */
  async prepare(): Promise<void> {
    const { path } = this.#address;
    const above = [...path.matchAll(/(?<=.)\//g)].map(({ index }) => path.slice(0, index));
    for (const one of [...above, path, this.#path('blocks'), this.#path('clock')]) {
      if (await this.#call((client, done) => client.exists(one, done))) continue;
      await this.#create(one, Buffer.alloc(0), above.includes(one));
    }
  }

  async read(name: string): Promise<KvRecord | undefined> {
    return (await Promise.all([this.#catchUp(), this.#getData(this.#path(name))]))[1];
  }

  async swap(name: string, version: string | undefined, value: Buffer): Promise<boolean> {
    const path = this.#path(name);
    if (version === undefined) return this.#create(path, value);
    const set = (client: Client, done: Done<Stat>): void =>
      client.setData(path, value, Number(version), done);
    return (await this.#call(set, [BAD_VERSION, NO_NODE])) !== undefined;
  }

  async get(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    // A block never changes, so only its absence can be out of date.
    return inTurns(keys, async (key) => {
      const name = `blocks/${key}`;
      return ((await this.#getData(this.#path(name))) ?? (await this.read(name)))?.value;
    });
  }

  async put(blocks: readonly (readonly [string, Buffer])[]): Promise<void> {
    await inTurns(blocks, ([key, value]) => this.#create(this.#path(`blocks/${key}`), value));
  }

  async remove(keys: readonly string[]): Promise<void> {
    await inTurns(keys, (key) =>
      this.#call((client, done) => client.remove(this.#path(`blocks/${key}`), -1, done), [NO_NODE]),
    );
  }

  /** ZooKeeper gives all children at once, which the limit on the state keeps to a few thousand. */
  async list(after: string, limit: number): Promise<string[]> {
    const [, keys = []] = await Promise.all([
      this.#catchUp(),
      this.#call<string[]>((client, done) => client.getChildren(this.#path('blocks'), done), [NO_NODE]),
    ]);
    return keys
      .filter((key) => key > after)
      .sort()
      .slice(0, limit);
  }

  /** The leader's clock shows only in the time of a write. */
  async now(): Promise<number> {
    const stat = await this.#call<Stat>((client, done) =>
      client.setData(this.#path('clock'), Buffer.alloc(0), -1, done),
    );
    return Number(stat!.mtime.readBigInt64BE());
  }

  close(): void {
    this.#isClosed = true;
    this.#session?.close('the connection was closed');
  }

  #path(name: string): string {
    return `${this.#address.path}/${name}`;
  }

  #getData(path: string): Promise<KvRecord | undefined> {
    return this.#call<KvRecord>(
      (client, done) =>
        client.getData(path, (error, value, stat) =>
          done(error, stat && { value: value ?? Buffer.alloc(0), version: String(stat.version) }),
        ),
      [NO_NODE],
    );
  }

  /** Says `false` if it exists. */
  async #create(path: string, value: Buffer, isShared = false): Promise<boolean> {
    const isOpen = isShared || !this.#address.credentials;
    const created = await this.#call<string>(
      (client, done, { library }) => {
        const lists = library.ACL as unknown as Record<'OPEN_ACL_UNSAFE' | 'CREATOR_ALL_ACL', ACL[]>;
        client.create(path, value, isOpen ? lists.OPEN_ACL_UNSAFE : lists.CREATOR_ALL_ACL, done);
      },
      [NODE_EXISTS],
    );
    return created !== undefined;
  }

  /**
   * The client has no `sync`. A transaction that changes nothing does as well: it goes through the leader, and the
   * session's later reads wait for it.
   */
  async #catchUp(): Promise<void> {
    await this.#call(
      (client, done, { mayLag }) => (mayLag ? client.transaction().check('/', -1).commit(done) : done(null)),
      [NO_AUTH],
    );
  }

  /** Calls are sent in the order in which they are made. Gives `undefined` for an `expected` error. */
  async #call<T>(
    send: (client: Client, done: Done<T>, link: Link) => unknown,
    expected: readonly unknown[] = [],
  ): Promise<T | undefined> {
    if (!this.#link || (!this.#isConnecting && this.#session?.end)) {
      this.#isConnecting = true;
      this.#link = this.#connect().finally(() => (this.#isConnecting = false));
    }
    try {
      const link = await this.#link;
      return await link.session.call<T>((done) => send(link.session.client, done, link));
    } catch (error) {
      if (expected.includes(codeOf(error))) return undefined;
      throw this.#explain(error);
    }
  }

  /** Tries each server once. */
  async #connect(): Promise<Link> {
    const library = await loadPeer<Library>(
      'node-zookeeper-client',
      'ZooKeeper',
      () => import('node-zookeeper-client'),
    );
    const { servers, credentials } = this.#address;
    for (let left = servers.length; ;) {
      if (this.#isClosed) throw new SessionEnd('the connection was closed');
      const session = new Session(library, servers[this.#nextServer++ % servers.length]!, credentials);
      this.#session = session;
      try {
        await session.ready;
        // A server that stands alone lists no members.
        const mayLag = await session.call<boolean>((done) =>
          session.client.getData('/zookeeper/config', (error, members) =>
            done(null, !!error || members?.length > 0),
          ),
        );
        return { session, library, mayLag };
      } catch (error) {
        if (--left === 0) throw error;
      }
    }
  }

  #explain(error: unknown): unknown {
    const code = codeOf(error);
    if (typeof code !== 'number' && !(error instanceof SessionEnd)) return error;
    const { shown, credentials } = this.#address;
    const why = error instanceof SessionEnd ? error.message : (error as Error).name;
    if (code === NO_AUTH || code === AUTH_FAILED || code === AUTH_REQUIRED) {
      const advice = credentials ? 'Give another user or password' : 'Give a user and password';
      return new LeisterError(
        'STATE_ACCESS',
        `${shown} denies access. ${advice} in the URL that the nodes' ACLs allow.`,
      );
    }
    if (code === QUOTA_EXCEEDED)
      return new LeisterError(
        'STATE_FULL',
        `${shown} is at its quota. Nothing is lost: raise it, and run again.`,
      );
    if (code === NO_NODE)
      return new LeisterError(
        'STATE_LOST',
        `${shown} was deleted while it was in use. Restore a savepoint, or run again to start anew.`,
      );
    if (code === undefined || PASSING.includes(code as number))
      return new UnreachableError(`Cannot reach ${shown}: ${why}.`);
    return new LeisterError('ZOOKEEPER_REFUSED', `${shown} refused a call: ${why}. See the server's log.`);
  }
}

async function inTurns<T, R>(items: readonly T[], call: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (const some of pieces(items, () => 1, CALLS_AT_ONCE))
    results.push(...(await Promise.all(some.map(call))));
  return results;
}

// What the shared store needs of a server. A stale write never wins because it has nothing to win: a record changes
// only by compare-and-set, and a block's key is used for one value, ever. So neither timestamps nor the order of
// arrival matter, and a block that comes back after its removal is only garbage.
import type { Notice } from '../../base/notices.ts';

export interface KvRecord {
  readonly value: Buffer;
  /** The back end's own token. It differs after every swap, even for an equal value. */
  readonly version: string;
}

export interface KvLimits {
  /** The longest value of a record or a block. */
  readonly valueBytes: number;
  /** The most that a state may hold, and what to tell a user whose state outgrows that. */
  readonly state?: { readonly bytes: number; readonly advice: string };
}

/**
 * One state's place on a server: a few records, and apart from them any number of blocks. Names and keys match
 * `/^[a-z\d][a-z\d-]{0,99}$/`, and no value is empty.
 *
 * Calls may overlap. Each tries once, within a time limit, and throws `UnreachableError` if waiting may help. A call
 * that threw may have taken effect, wholly or in part, or may do so at any later time. What a call has confirmed is
 * durable, and every later call sees it, on any connection. No error holds a password.
 */
export interface KvBackend {
  /** The URL, without its password. */
  readonly shown: string;
  readonly limits: KvLimits;
  /** Creates what writing needs, such as a table, unless it is there. Until then, reads find nothing. */
  prepare(notice?: Notice): Promise<void>;

  read(name: string): Promise<KvRecord | undefined>;
  /**
   * Atomically sets a record that has this version, or with `undefined` one that does not exist, and says whether it
   * did. A server that repeats the call by itself may say `false` of a swap that it made.
   */
  swap(name: string, version: string | undefined, value: Buffer): Promise<boolean>;

  /** The calls on blocks take any number, and need not be atomic. The back end cuts them into requests. */
  get(keys: readonly string[]): Promise<(Buffer | undefined)[]>;
  put(blocks: readonly (readonly [key: string, value: Buffer])[]): Promise<void>;
  /** A key need not exist. */
  remove(keys: readonly string[]): Promise<void>;
  /** The first `limit` keys of blocks above `after`, which may be any ASCII text, in order. It need not be a snapshot. */
  list(after: string, limit: number): Promise<string[]>;

  /** The server's clock, in milliseconds. It may write, and it only times heartbeats and readers' leases. */
  now(): Promise<number>;
  close(): void;
}

/** Refuses a bad URL. The connection is made when it is first used, and again after a failure. */
export type KvConnect = (url: string) => KvBackend;

// The nodes of runs: to blocks and back, through a cache. They never change, so the cache is never stale.
import { gunzipSync, gzipSync } from 'node:zlib';
import type { KvBackend } from './contract.ts';
import { blockKey, keysAt, type Change, type Child, type Place } from './head.ts';
import { damaged } from './records.ts';

export type Node = readonly Change[] | readonly Child[];

/** Either the head has moved on and the run was collected, or the state is damaged. */
export class MissingBlock extends Error {
  readonly run: string;

  constructor(run: string, key: string) {
    super(`the block ${key} is missing`);
    this.run = run;
  }
}

/** The key is stored too, so that a block under another's key is noticed. Gzip brings the checksum. */
export function encodeNode(key: string, node: Node): { packed: Buffer; bytes: number } {
  const json = Buffer.from(JSON.stringify([key, node]));
  return { packed: gzipSync(json, { level: 1 }), bytes: json.length };
}

export class Nodes {
  readonly #kv: KvBackend;
  /** The least recently used first. */
  readonly #cache = new Map<string, { node: Node; bytes: number }>();
  #freeBytes: number;
  /** The request that is about to be sent, with the place of each key in it. */
  #next: { keys: Map<string, number>; values: Promise<(Buffer | undefined)[]> } | undefined;

  constructor(kv: KvBackend, cacheBytes: number) {
    this.#kv = kv;
    this.#freeBytes = cacheBytes;
  }

  /** Nodes that are asked for together come in one call. A long scan does not `keep` its leaves. */
  async get<T extends Node>(run: string, place: Place, keep = true): Promise<T> {
    const key = blockKey(run, place[0]);
    let node = this.#cache.get(key)?.node;
    if (!node) {
      const keys = keysAt(run, place);
      const blocks = await Promise.all(keys.map((one) => this.#fetch(one)));
      if (blocks.includes(undefined)) throw new MissingBlock(run, keys[blocks.indexOf(undefined)]!);
      node = this.#cache.get(key)?.node ?? this.#decode(key, Buffer.concat(blocks as Buffer[]));
    }
    if (keep) this.keep(key, node, place[2]);
    return node as T;
  }

  keep(key: string, node: Node, bytes: number): void {
    if (!this.#cache.delete(key)) this.#freeBytes -= bytes;
    this.#cache.set(key, { node, bytes });
    if (this.#freeBytes >= 0) return;
    for (const [oldest, entry] of this.#cache) {
      this.#cache.delete(oldest);
      if ((this.#freeBytes += entry.bytes) >= 0) return;
    }
  }

  async #fetch(key: string): Promise<Buffer | undefined> {
    const { keys, values } = (this.#next ??= {
      keys: new Map(),
      values: Promise.resolve().then(() => {
        const wanted = [...this.#next!.keys.keys()];
        this.#next = undefined;
        return this.#kv.get(wanted);
      }),
    });
    if (!keys.has(key)) keys.set(key, keys.size);
    return (await values)[keys.get(key)!];
  }

  #decode(key: string, packed: Buffer): Node {
    try {
      const [own, node] = JSON.parse(gunzipSync(packed).toString()) as [string, Node];
      if (own === key) return node;
    } catch {
      // Named below.
    }
    throw damaged(this.#kv, `the block ${key} fails its checksum`);
  }
}

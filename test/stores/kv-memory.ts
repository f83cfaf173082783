// A key-value server in memory, for the shared store's own tests.
import type { KvBackend, KvLimits, KvRecord } from '../../src/stores/kv/contract.ts';
import type { Tuning } from '../../src/stores/kv/tuning.ts';

/** A few rows fill several levels of a run, and take every kind of merge. */
export function tinyTuning(): Tuning {
  let ids = 0;
  return {
    ...{ leafBytes: 40, indexBytes: 80, recentBytes: 30, mergeBytes: 150, fanIn: 2 },
    ...{ cacheBytes: 300, garbageBlocks: 1, uniqueId: () => (++ids).toString(16) },
  };
}

export class MemoryKv implements KvBackend {
  readonly shown = 'memory://state';
  readonly limits: KvLimits;
  readonly records = new Map<string, KvRecord>();
  readonly blocks = new Map<string, Buffer>();
  #versions = 0;

  constructor(limits: Partial<KvLimits> = {}) {
    this.limits = { valueBytes: 100_000, ...limits };
  }

  async prepare() {}

  async read(name: string) {
    return this.records.get(name);
  }

  async swap(name: string, version: string | undefined, value: Buffer) {
    if (this.records.get(name)?.version !== version) return false;
    this.records.set(name, { value, version: `${++this.#versions}` });
    return true;
  }

  async get(keys: readonly string[]) {
    return keys.map((key) => this.blocks.get(key));
  }

  async put(blocks: readonly (readonly [string, Buffer])[]) {
    for (const [key, value] of blocks) {
      if (this.blocks.get(key)?.equals(value) === false) throw new Error(`${key} is given another value`);
      if (value.length > this.limits.valueBytes) throw new Error(`${key} is too long`);
      this.blocks.set(key, value);
    }
  }

  async remove(keys: readonly string[]) {
    for (const key of keys) this.blocks.delete(key);
  }

  async list(after: string, limit: number) {
    return [...this.blocks.keys()]
      .filter((key) => key > after)
      .sort()
      .slice(0, limit);
  }

  async now() {
    return Date.now();
  }

  close() {}
}

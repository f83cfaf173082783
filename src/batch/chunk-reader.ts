import type { Input } from '../contracts/operator.ts';
import type { ShuffleNode } from '../contracts/plan.ts';
import { decode } from '../core/codec.ts';
import { originOf, sortable } from './flow/cursor.ts';
import { NO_TIME, type Chunk } from './protocol.ts';

/** Presents a chunk's rows one at a time. Order and origin are put together only when asked for. */
export class ChunkReader implements Input {
  index = 0;
  readonly chunk: Chunk;
  readonly keys: readonly string[];
  readonly #shuffles: readonly ShuffleNode[];
  readonly #values: unknown[];
  #pristine: unknown[] | undefined;

  constructor(chunk: Chunk, shuffles: readonly ShuffleNode[]) {
    this.chunk = chunk;
    this.keys = JSON.parse(chunk.keys) as string[];
    this.#shuffles = shuffles;
    this.#values = decode(chunk.values) as unknown[];
  }

  get node(): ShuffleNode {
    return this.#shuffles[this.#shuffle]!;
  }

  get #shuffle(): number {
    const { shuffles } = this.chunk;
    return shuffles[Math.min(this.index, shuffles.length - 1)]!;
  }

  get port(): number {
    return this.node.port;
  }

  get value(): unknown {
    return this.#values[this.index];
  }

  get time(): number {
    const { times } = this.chunk;
    return this.index < times.length ? times[this.index]! : NO_TIME;
  }

  get lastTime(): number {
    const { lastTimes } = this.chunk;
    return this.index < lastTimes.length ? lastTimes[this.index]! : this.time;
  }

  get order(): string {
    const from = this.chunk.provenance;
    const i = this.index;
    if (!from) return this.keys[i]!;
    return (
      from.laneOrders[from.lanes[i]!]! +
      sortable(from.offsets[i]!) +
      sortable(this.#shuffle) +
      sortable(from.siblings[i]!)
    );
  }

  get origin(): string {
    const from = this.chunk.provenance;
    const i = this.index;
    return from ? originOf(from.lanePrefixes[from.lanes[i]!]!, from.lines[i]!) : `key ${this.keys[i]}`;
  }

  /** The value as it was sent, whatever the operator has done to its copy. */
  get sentValue(): unknown {
    return (this.#pristine ??= decode(this.chunk.values) as unknown[])[this.index];
  }
}

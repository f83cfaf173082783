// Stages a rebuild's results in the real store, as the pieces of one commit.
import { encode } from '../../base/codec.ts';
import { pieces } from '../../base/pieces.ts';
import type { Sink } from '../../contracts/sink.ts';
import type { Fence, Handle, Store, WriteSet } from '../../contracts/store.ts';
import type { Settings } from '../settings.ts';
import { sizeOf } from '../size-of.ts';

export class Staging {
  readonly #store: Store;
  readonly #fence: Fence;
  readonly #settings: Settings;
  /** By sink and txid, since a txid may be delivered again. */
  readonly #delivered = new Map<string, Handle>();
  readonly #others: Handle[] = [];
  #held: Record<string, unknown[]> = {};
  #heldBytes = 0;

  constructor(store: Store, fence: Fence, settings: Settings) {
    this.#store = store;
    this.#fence = fence;
    this.#settings = settings;
  }

  /** Stands in for a sink in scratch space, and keeps its rows for the real one. */
  sinkFor(sink: string): Sink<unknown> {
    return {
      write: async (rows, { txid }) => {
        const parts = [...pieces(rows, () => 1, this.#settings.chunkRowsMax)];
        const outbox = parts.map((part) => ({ sink, rows: encode(part) }));
        this.#delivered.set(`${txid} ${sink}`, await this.#store.stage(this.#fence, { outbox }, 'piece'));
      },
    };
  }

  /** Write sets are joined up to a size, since each piece has a cost of its own. */
  async add(writes: WriteSet): Promise<void> {
    for (const [part, list] of Object.entries(writes) as [string, unknown[]][]) {
      if (list.length > 0) this.#held[part] = (this.#held[part] ?? []).concat(list);
    }
    if ((this.#heldBytes += sizeOf(writes)) >= this.#settings.batchBytes / 8) await this.#stageHeld();
  }

  async finish(): Promise<Handle[]> {
    await this.#stageHeld();
    return [...this.#delivered.values(), ...this.#others];
  }

  async #stageHeld(): Promise<void> {
    const held = this.#held;
    [this.#held, this.#heldBytes] = [{}, 0];
    if (Object.keys(held).length > 0) this.#others.push(await this.#store.stage(this.#fence, held, 'piece'));
  }
}

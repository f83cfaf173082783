import type { ViewingReader } from '../../contracts/view.ts';
import { inodeOf } from '../../io/inode.ts';
import { openReader } from '../../stores/open-store.ts';

/** A reader that is opened when it is needed, and again when a restore has replaced its file. Its calls try once. */
export class WatchConnection {
  readonly #state: string;
  #reader: ViewingReader | undefined;
  #inode: bigint | undefined;

  constructor(state: string) {
    this.#state = state;
  }

  async reader(): Promise<ViewingReader> {
    const inode = inodeOf(this.#state);
    if (inode !== this.#inode) await this.close();
    this.#inode = inode;
    return (this.#reader ??= await openReader(this.#state, { limitMs: 0 }));
  }

  async close(): Promise<void> {
    const reader = this.#reader;
    this.#reader = undefined;
    await reader?.close();
  }
}

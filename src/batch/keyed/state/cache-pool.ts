/**
 * The caches of one thread. Each has an equal share of `leister.cache.mb`, and may use what the others leave of theirs:
 * most pipelines have one large state beside small ones.
 */
export class CachePool {
  readonly #caches = new Map<string, { share: number; bytes: number }>();

  /** Joins or replaces a cache. It calls the function with its size, and gets the most that it may have now. */
  join(id: string, share: number): (bytes: number) => number {
    const own = { share, bytes: 0 };
    this.#caches.set(id, own);
    return (bytes) => {
      own.bytes = bytes;
      let left = 0;
      for (const other of this.#caches.values()) if (other !== own) left += other.share - other.bytes;
      return share + Math.max(0, left);
    };
  }
}

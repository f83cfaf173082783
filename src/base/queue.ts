/** First in, first out, on a ring that doubles when full. `Array.shift` is slow on long arrays. */
export class Queue<T> {
  #ring: (T | undefined)[] = new Array<T | undefined>(16).fill(undefined);
  #head = 0;
  length = 0;

  push(item: T): void {
    if (this.length === this.#ring.length) {
      const ring = this.#ring;
      this.#ring = ring
        .slice(this.#head)
        .concat(ring.slice(0, this.#head), new Array(ring.length).fill(undefined));
      this.#head = 0;
    }
    this.#ring[(this.#head + this.length++) & (this.#ring.length - 1)] = item;
  }

  shift(): T | undefined {
    if (this.length === 0) return undefined;
    const item = this.#ring[this.#head];
    this.#ring[this.#head] = undefined;
    this.#head = (this.#head + 1) & (this.#ring.length - 1);
    this.length--;
    return item;
  }
}

import type { Tree } from './tree.ts';

/**
 * The open trees of a worker's spouts, by root. Each root's low half is picked so that it indexes a free slot,
 * which costs far less than a Map that is added to and deleted from for every tuple.
 */
export class Roots {
  #slots = new Array<Tree | undefined>(64).fill(undefined);
  #low: number;
  #size = 0;

  constructor(firstLow: number) {
    this.#low = firstLow;
  }

  nextLow(): number {
    const slots = this.#slots;
    let low = this.#low;
    do low = (low + 1) | 0;
    while (slots[low & (slots.length - 1)] !== undefined);
    return (this.#low = low);
  }

  get(rootHigh: number, rootLow: number): Tree | undefined {
    const slots = this.#slots;
    const tree = slots[rootLow & (slots.length - 1)];
    return tree !== undefined && tree.rootLow === rootLow && tree.rootHigh === rootHigh ? tree : undefined;
  }

  add(tree: Tree): void {
    const slots = this.#slots;
    slots[tree.rootLow & (slots.length - 1)] = tree;
    if (++this.#size * 2 > slots.length) this.#grow();
  }

  delete(tree: Tree): void {
    const slots = this.#slots;
    slots[tree.rootLow & (slots.length - 1)] = undefined;
    this.#size--;
  }

  /** Roots that differ in their low bits still do with one bit more. */
  #grow(): void {
    const slots = new Array<Tree | undefined>(this.#slots.length * 2).fill(undefined);
    for (const tree of this.#slots) if (tree) slots[tree.rootLow & (slots.length - 1)] = tree;
    this.#slots = slots;
  }
}

import type { TracedTree } from './trace.ts';

/** A spout's record of one tuple tree. */
export interface Tree {
  readonly rootHigh: number;
  readonly rootLow: number;
  readonly messageId: unknown;
  readonly startedMs: number;
  readonly traced: readonly TracedTree[] | undefined;
  deadlineMs: number;
  outcome: 'acked' | 'failed' | 'timeout' | undefined;
  older: Tree | undefined;
  newer: Tree | undefined;
}

/**
 * A spout's open trees, by root and in the order added. The spout picks each root's low half so that it
 * indexes a free slot, which costs far less than a Map that is added to and deleted from for every tuple.
 */
export class OpenTrees {
  #slots = new Array<Tree | undefined>(64).fill(undefined);
  #low: number;
  #newest: Tree | undefined;
  oldest: Tree | undefined;
  size = 0;

  constructor(firstLow: number) {
    this.#low = firstLow;
  }

  nextLow(): number {
    do this.#low = (this.#low + 1) | 0;
    while (this.#slots[this.#low & (this.#slots.length - 1)]);
    return this.#low;
  }

  get(rootHigh: number, rootLow: number): Tree | undefined {
    const tree = this.#slots[rootLow & (this.#slots.length - 1)];
    return tree?.rootLow === rootLow && tree.rootHigh === rootHigh ? tree : undefined;
  }

  add(tree: Tree): void {
    this.#slots[tree.rootLow & (this.#slots.length - 1)] = tree;
    tree.older = this.#newest;
    if (this.#newest) this.#newest.newer = tree;
    else this.oldest = tree;
    this.#newest = tree;
    if (++this.size * 2 <= this.#slots.length) return;
    // Roots that differ in their low bits still do with one bit more.
    const slots = (this.#slots = new Array<Tree | undefined>(this.#slots.length * 2).fill(undefined));
    for (let each = this.oldest; each; each = each.newer) slots[each.rootLow & (slots.length - 1)] = each;
  }

  delete(tree: Tree): void {
    this.#slots[tree.rootLow & (this.#slots.length - 1)] = undefined;
    if (tree.older) tree.older.newer = tree.newer;
    else this.oldest = tree.newer;
    if (tree.newer) tree.newer.older = tree.older;
    else this.#newest = tree.older;
    tree.older = tree.newer = undefined;
    this.size--;
  }
}

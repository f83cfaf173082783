import type { Roots } from './roots.ts';
import { Tree, type OnVerdict } from './tree.ts';

const SPARES_MAX = 4096;

/** One spout's open trees, in the order added. They are in the worker's `roots` for as long as they are here. */
export class OpenTrees {
  readonly #roots: Roots;
  readonly #onVerdict: OnVerdict;
  #newest: Tree | undefined;
  /** Records to use again, linked by `newer`. V8 must make a note of each new object that is put into an old one. */
  #spare: Tree | undefined;
  #spares = 0;
  oldest: Tree | undefined;
  size = 0;

  constructor(roots: Roots, onVerdict: OnVerdict) {
    this.#roots = roots;
    this.#onVerdict = onVerdict;
  }

  /** A record to fill in and add. */
  blank(): Tree {
    const tree = this.#spare;
    if (tree === undefined) return new Tree(this.#onVerdict);
    this.#spare = tree.newer;
    this.#spares--;
    return tree;
  }

  add(tree: Tree): void {
    const newest = this.#newest;
    this.#roots.add(tree);
    tree.older = newest;
    tree.newer = undefined;
    if (newest === undefined) this.oldest = tree;
    else newest.newer = tree;
    this.#newest = tree;
    this.size++;
  }

  delete(tree: Tree): void {
    const { older, newer } = tree;
    this.#roots.delete(tree);
    if (older === undefined) this.oldest = newer;
    else older.newer = newer;
    if (newer === undefined) this.#newest = older;
    else newer.older = older;
    tree.older = tree.newer = undefined;
    this.size--;
  }

  /** Takes back a deleted record that nothing will read again. */
  recycle(tree: Tree): void {
    if (this.#spares === SPARES_MAX) return;
    tree.messageId = tree.traced = undefined;
    tree.newer = this.#spare;
    this.#spare = tree;
    this.#spares++;
  }
}

import sortedBtree from 'sorted-btree';

type SortedMap<K, V> = sortedBtree.default<K, V>;

// The package is CommonJS: Node gives its whole exports as the default, and bundlers give the class.
const BTree = sortedBtree.default ?? sortedBtree;

export function sortedMap<K, V>(compare: (a: K, b: K) => number): SortedMap<K, V> {
  return new BTree<K, V>(undefined, compare);
}

// Looking up many places in a tree at once, a layer at a time.
import { mayHave, PlaceHash } from './filter.ts';
import type { Layer } from './layer.ts';
import {
  boundOf,
  bytesOf,
  compareLines,
  END,
  isDeletion,
  lineEndIn,
  placeAt,
  seek,
  START,
  type Bytes,
  type Line,
} from './lines.ts';
import type { Places } from './places.ts';
import type { Tree } from './tree.ts';

/** Calls `found` with each place that the tree has, for as long as that says true. */
export function find(tree: Tree, places: Places, found: (index: number, line: Line) => boolean): boolean {
  const { runs } = tree;
  const { bytes, starts } = places;
  const hashes = new Int32Array(runs.length > 0 ? places.order.length : 0);
  for (let i = 0, hash = new PlaceHash(); i < hashes.length; i++)
    hashes[i] = hash.of(places, starts[i]!).place;
  const isSettled = new Uint8Array(places.order.length);
  let left = places.order;
  for (const run of [...runs, undefined]) {
    let candidates = left;
    if (run) {
      const passed: number[] = [];
      const inRun = left.subarray(countBelow(places, left, run.first), countBelow(places, left, run.end));
      for (const [filter, indexes] of byBlock(tree.filtersOf(run), places, inRun)) {
        for (let i = 0; i < indexes.length; i++)
          if (mayHave(filter, hashes[indexes[i]!]!)) passed.push(indexes[i]!);
      }
      candidates = Uint32Array.from(passed);
    }
    let settled = 0;
    for (const [block, indexes] of byBlock(run ? tree.linesOf(run) : tree.base, places, candidates)) {
      const body = block.bytes;
      for (let i = 0, at = 0; i < indexes.length && at < body.length; i++) {
        const index = indexes[i]!;
        at = seek(body, at, bytes, starts[index]!);
        if (at === body.length || compareLines(body, at, bytes, starts[index]!) !== 0) continue;
        settled += isSettled[index] = 1;
        const line = { bytes: body, view: block.view, start: at, end: lineEndIn(block, at) };
        if (!isDeletion(line) && !found(index, line)) return false;
      }
    }
    if (settled === left.length) break;
    if (run && settled > 0) left = left.filter((index) => isSettled[index] === 0);
  }
  return true;
}

/** The layer's blocks that sorted places fall in, each with its share of them. */
function* byBlock(
  layer: Layer,
  places: Places,
  indexes: Uint32Array,
): Generator<[Bytes, Uint32Array], void, void> {
  while (indexes.length > 0) {
    const { body, end } = layer.covering(placeAt(places.bytes, places.starts[indexes[0]!]!));
    const count = countBelow(places, indexes, end);
    yield [bytesOf(body), indexes.subarray(0, count)];
    indexes = indexes.subarray(count);
  }
}

function countBelow({ bytes, starts }: Places, indexes: Uint32Array, bound: string): number {
  if (bound === START || bound === END) return bound === START ? 0 : indexes.length;
  const text = boundOf(bound);
  let [low, high] = [0, indexes.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareLines(bytes, starts[indexes[middle]!]!, text, 0) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Large reads on a shared thread. Commits use the same connection, so each part is a transaction of its own.
import { lengthOf } from '../../base/codec.ts';
import type { Slicer } from '../../base/slicer.ts';
import { total } from '../../base/total.ts';
import type { RangeRequest, Stored } from '../../contracts/store.ts';
import { findTree } from './catalog.ts';
import type { Connection } from './connection.ts';
import { readHead } from './head.ts';
import { placeAt, START, type Line } from './tree/lines.ts';
import { placesOf } from './tree/places.ts';
import type { Part } from './tree/tree.ts';

const PART_KEYS = 256;
const PART_RANGES = 32;

type Entries = (Stored | null)[] | undefined;
type Ranges = [string, Stored][][] | undefined;

/** For a task's loads: no commit in flight changes what it lacks. A read of one key is never parted. */
export async function entriesInSlices(
  slicer: Slicer,
  read: (keys: readonly string[], subkeys: readonly string[], bytesMax: number) => Promise<Entries>,
  [keys, subkeys, bytesMax]: Parameters<typeof read>,
): Promise<Entries> {
  if (keys.length <= PART_KEYS) return read(keys, subkeys, bytesMax);
  await slicer.bulk();
  // In order, so that keys which share a block are read together.
  const { order } = placesOf(keys, subkeys);
  const values = new Array<Stored | null>(keys.length).fill(null);
  for (let from = 0; from < order.length; from += PART_KEYS) {
    if (slicer.isOver) await slicer.next();
    const part = [...order.subarray(from, from + PART_KEYS)];
    const found = await read(
      part.map((i) => keys[i]!),
      part.map((i) => subkeys[i]!),
      bytesMax,
    );
    if (!found) return undefined;
    bytesMax -= total(found, lengthOf);
    part.forEach((index, i) => (values[index] = found[i]!));
  }
  return values;
}

export async function rangesInSlices(
  slicer: Slicer,
  read: (ranges: readonly RangeRequest[], bytesMax: number) => Promise<Ranges>,
  [ranges, bytesMax]: Parameters<typeof read>,
): Promise<Ranges> {
  if (ranges.length <= PART_RANGES) return read(ranges, bytesMax);
  const all = [];
  for (let from = 0; from < ranges.length; from += PART_RANGES) {
    if (slicer.isOver) await slicer.next();
    const found = await read(ranges.slice(from, from + PART_RANGES), bytesMax);
    if (!found) return undefined;
    bytesMax -= total(found.flat(), ([, value]) => lengthOf(value));
    all.push(...found);
  }
  return all;
}

/** Goes through a tree as of one commit. If another comes between two slices, it starts again and does not stop. */
export async function reduceLines<T>(
  slicer: Slicer | undefined,
  tree: { readonly file: Connection; readonly name: string; readonly part: Part },
  first: T,
  add: (sofar: T, line: Line) => T,
): Promise<T> {
  const { file, name, part } = tree;
  let result = first;
  const goOn = (from: string): string | undefined => {
    for (const line = findTree(file, name, part)?.scan(from); line?.next();) {
      result = add(result, line);
      if (slicer?.tick()) return line.next() ? placeAt(line.bytes, line.start) : undefined;
    }
    return undefined;
  };
  if (!slicer) return (file.readNow(() => goOn(START)), result);
  const version = (): string => `${readHead(file).attempt} ${readHead(file).txid}`;
  const began = file.readNow(version);
  for (let from: string | undefined = START; from !== undefined;) {
    if (slicer.isOver) await slicer.next();
    const at: string = from;
    const rest = file.readNow(() => version() === began && goOn(at));
    if (rest === false) return reduceLines(undefined, tree, first, add);
    from = rest;
  }
  return result;
}

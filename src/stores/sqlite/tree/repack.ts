// Packs that are mostly out of use give their room back: what is left in them is written again, as if it had changed.
import { changesOf, entryWrites, streamOf } from './changes.ts';
import { BufferCursor } from './cursor.ts';
import { entryOf, keyOf, subkeyOf, type Entry } from './entry-lines.ts';
import { find } from './find.ts';
import { References } from './pack-writer.ts';
import { placesOf } from './places.ts';
import { write, type RunLimits } from './runs.ts';
import type { Tree } from './tree.ts';

/** Empties sparse packs of about `bytesMax`. Says whether there are more. */
export function repack(tree: Tree, bytesMax: number, limits: RunLimits): boolean {
  const { packs } = tree;
  const [keys, subkeys, homes]: [string[], string[], number[]] = [[], [], []];
  const ids: number[] = [];
  for (let pack; bytesMax > 0 && (pack = packs.sparse(ids.at(-1)));) {
    const bytes = packs.bodyOf(pack);
    for (const line = new BufferCursor([bytes]); line.next();) {
      keys.push(keyOf(line));
      subkeys.push(subkeyOf(line));
      homes.push(pack);
    }
    ids.push(pack);
    bytesMax -= bytes.length;
  }
  const entries: Entry[] = [];
  const references = new References();
  find(tree, placesOf(keys, subkeys), (i, line) => {
    if (references.of(line).next() && references.pack === homes[i]) entries.push(entryOf(line, packs));
    return true;
  });
  for (const id of ids) packs.remove(id);
  if (entries.length > 0) write(tree, changesOf([entryWrites(tree.name, entries)], []).map(streamOf), limits);
  return packs.sparse() !== undefined;
}

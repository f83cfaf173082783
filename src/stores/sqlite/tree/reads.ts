// The Store's reads of entries and timers, on a tree.
import { lengthOf } from '../../../base/codec.ts';
import { hashText } from '../../../base/key.ts';
import type { RangeRequest, Stored, StoredTimer, TimerPage } from '../../../contracts/store.ts';
import { subkeyOf, valueOf } from './entry-lines.ts';
import { find } from './find.ts';
import { START } from './lines.ts';
import { placeOf, placesOf } from './places.ts';
import { boundAfter, timerOf } from './timer-lines.ts';
import type { Tree } from './tree.ts';

export function readEntries(
  tree: Tree,
  keys: readonly string[],
  subkeys: readonly string[],
  bytesMax: number,
): (Stored | null)[] | undefined {
  const values = new Array<Stored | null>(keys.length).fill(null);
  const fits = find(
    tree,
    placesOf(keys, subkeys),
    (i, line) => (bytesMax -= lengthOf((values[i] = tree.packs.resolve(valueOf(line))))) >= 0,
  );
  return fits ? values : undefined;
}

export function readRanges(
  tree: Tree,
  ranges: readonly RangeRequest[],
  bytesMax: number,
): [string, Stored][][] | undefined {
  const { runs } = tree;
  const found = [];
  for (const { key, limit, ...range } of ranges) {
    const entries: [string, Stored][] = [];
    found.push(entries);
    if (limit <= 0) continue;
    const [from, to] = [placeOf(key, range.from), placeOf(key, range.to)];
    for (const line = tree.scan(from, to, tree.runsWith(key, from, to, runs)); line.next();) {
      const value = tree.packs.resolve(valueOf(line));
      if ((bytesMax -= lengthOf(value)) < 0) return undefined;
      if (entries.push([subkeyOf(line), value]) >= limit) break;
    }
  }
  return found;
}

export function readTimers(
  tree: Tree,
  { after, limit, task, tasks, bytesMax = Infinity }: TimerPage,
): StoredTimer[] {
  const timers: StoredTimer[] = [];
  for (const line = tree.scan(after ? boundAfter(after) : START); limit > 0 && line.next();) {
    const timer = timerOf(line);
    if (tasks > 1 && hashText(timer.key) % tasks !== task) continue;
    if (timers.push(timer) >= limit || (bytesMax -= lengthOf(timer.value)) <= 0) break;
  }
  return timers;
}

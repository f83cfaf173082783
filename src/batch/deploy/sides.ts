// Tells a join's two sides apart by what feeds them.
import type { SideRecord } from '../../contracts/program.ts';
import type { Outline } from '../outline.ts';

const only = <T>(own: readonly T[], other: readonly T[]): T[] =>
  [...new Set(own)].filter((x) => !other.includes(x));
const shared = <T>(a: readonly T[], b: readonly T[]): number => a.filter((x) => b.includes(x)).length;

/** `undefined` for a step with one input. */
export function sidesOf(outline: Outline, step: number): SideRecord[] | undefined {
  const sides = [0, 1].map((port) => {
    const feeders = outline.feedersOf(step, port);
    return {
      names: feeders.map(({ root }) => root),
      codes: feeders.flatMap(({ above, node }) => [...above.map(([, code]) => code), node.code]),
      place: outline.places.indexOf(feeders[0]!),
    };
  });
  if (sides[1]!.place < 0) return undefined;
  return sides.map(({ names, codes, place }, port) => {
    const other = sides[1 - port]!;
    return { names: only(names, other.names), codes: only(codes, other.codes), first: place < other.place };
  });
}

/** By the names upstream; failing that by the functions' text; and for sides alike in both, by their order. */
export function compareSides(
  before: readonly SideRecord[],
  now: readonly SideRecord[],
): 'same' | 'swapped' | 'unknown' {
  const gainBy = (part: (side: SideRecord) => readonly unknown[]): number =>
    [0, 1].reduce((gain, port) => {
      const old = part(before[port]!);
      return gain + shared(old, part(now[1 - port]!)) - shared(old, part(now[port]!));
    }, 0);
  const gain = gainBy((side) => side.names) || gainBy((side) => side.codes);
  if (gain !== 0) return gain > 0 ? 'swapped' : 'same';
  const areAlike = (sides: readonly SideRecord[]): boolean =>
    sides.every(({ names, codes }) => names.length + codes.length === 0);
  if (!areAlike(before)) return 'unknown';
  return areAlike(now) && before[0]!.first !== now[0]!.first ? 'swapped' : 'same';
}

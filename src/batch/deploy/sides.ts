// Tells a join's two sides apart by what feeds them.
import { decode } from '../../base/codec.ts';
import { heldRows } from '../../contracts/join-block.ts';
import { firstName, type SideRecord } from '../../contracts/program.ts';
import type { StoreReader } from '../../contracts/store.ts';
import { SEPARATOR } from '../chain/cursor.ts';
import { passesAll, type Outline } from '../outline.ts';
import type { OwnedState } from './deploy.ts';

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

const SAMPLE_ROWS = 32;

/**
 * What a sample of the join's rows says: above 0 if some fit only the other side and none only their own, below 0 for
 * the reverse. A row fits by the source that it came from, and by the last filters that both sides have the text of.
 */
async function gainByRows(
  store: StoreReader,
  outline: Outline,
  { name, step, operator }: OwnedState,
  sides: readonly SideRecord[],
): Promise<number> {
  const { renamed } = (await store.head()).progress;
  const signs = new Set<number>();
  const weigh = (port: number, fits: (port: number) => boolean): void =>
    void signs.add(Number(fits(1 - port)) - Number(fits(port)));
  const takes = (port: number, row: unknown): boolean =>
    outline.places.some(({ node, filters }) => {
      if (node.kind !== 'shuffle' || node.step !== step || node.port !== port) return false;
      // A filter that only one side has may be new, and then says nothing about the rows from before it.
      const common = filters.filter(({ code }) => !sides[port]!.codes.includes(code));
      return passesAll(common, row);
    });
  const comesFrom = (port: number, order: string): boolean =>
    sides[port]!.names.some((from) => order.startsWith(firstName(renamed, from) + SEPARATOR));
  for await (const page of store.query(name, { limit: SAMPLE_ROWS })) {
    for (const { port, order, shown } of page.flatMap(({ value }) => heldRows(value as string))) {
      const { row } = decode(shown) as { row: unknown };
      weigh(port, (side) => takes(side, row));
      weigh(port, (side) => comesFrom(side, order));
    }
  }
  const page = { after: undefined, limit: SAMPLE_ROWS, task: 0, tasks: 1 };
  for (const { value, ...timer } of await store.readTimers(name, 'event', page)) {
    const found = operator.rowOfTimer!({ ...timer, clock: 'event', value: value && decode(value) });
    if (!found) continue;
    const { port, order, held } = found;
    if (held) weigh(port, (side) => takes(side, held[0]));
    weigh(port, (side) => comesFrom(side, order));
  }
  return Number(signs.has(1)) - Number(signs.has(-1));
}

/** By the names upstream, then the rows held, then the functions' text. Sides alike in all go by their order. */
export async function compareSides(
  store: StoreReader,
  outline: Outline,
  state: OwnedState,
  before: readonly SideRecord[] | undefined,
): Promise<'same' | 'swapped' | 'unknown'> {
  const now = sidesOf(outline, state.step);
  if (!now) return 'same';
  const gainBy = (part: (side: SideRecord) => readonly unknown[]): number =>
    (before ?? []).reduce(
      (gain, side, port) =>
        gain + shared(part(side), part(now[1 - port]!)) - shared(part(side), part(now[port]!)),
      0,
    );
  const areAlike = (sides: readonly SideRecord[]): boolean =>
    sides.every(({ names, codes }) => names.length + codes.length === 0);
  if (before && areAlike(before) && areAlike(now) && before[0]!.first !== now[0]!.first) return 'swapped';
  const gain =
    gainBy((side) => side.names) ||
    (await gainByRows(store, outline, state, now)) ||
    gainBy((side) => side.codes);
  if (gain !== 0) return gain > 0 ? 'swapped' : 'same';
  return before && !areAlike(before) ? 'unknown' : 'same';
}

// Tells a join's two sides apart by what feeds them.
import type { SideRecord } from '../../contracts/program.ts';
import type { StoreReader } from '../../contracts/store.ts';
import { fromStored } from '../../core/codec.ts';
import { snapshot } from '../../core/snapshot.ts';
import { SEPARATOR } from '../flow/cursor.ts';
import type { Outline } from '../outline.ts';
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

/** By the names upstream; failing that by the functions' text; and for sides alike in both, by their order. */
export function compareSides(
  before: readonly SideRecord[],
  now: readonly SideRecord[],
): 'same' | 'swapped' | 'alike' | 'unknown' {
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
  return areAlike(now) && before[0]!.first !== now[0]!.first ? 'swapped' : 'alike';
}

const SAMPLE_ROWS = 32;

/**
 * For sides that no record tells apart, as when one helper makes both: whether the rows that the join holds
 * would now get through the other side's filters and not their own, or came from a source that only the other has.
 */
export async function holdsSwappedRows(
  store: StoreReader,
  outline: Outline,
  { name, step, operator }: OwnedState,
): Promise<boolean> {
  const feeders = outline.places.filter(({ node }) => node.kind === 'shuffle' && node.step === step);
  const takes = (port: number, row: unknown): boolean =>
    feeders.some(({ node, filters }) => {
      try {
        return node.kind === 'shuffle' && node.port === port && filters.every(({ fn }) => fn(snapshot(row)));
      } catch {
        return false;
      }
    });
  const sides = sidesOf(outline, step)!;
  let balance = 0;
  // A filter that only one side has may be new, and then says nothing about the rows from before it.
  const limit = sides.every(({ codes }) => codes.length === 0) ? SAMPLE_ROWS : 0;
  for await (const page of store.query(name, { limit })) {
    for (const { value } of page) {
      const { side, row } = fromStored(value) as { side: 'left' | 'right'; row: unknown };
      const port = side === 'left' ? 0 : 1;
      balance += Number(takes(1 - port, row)) - Number(takes(port, row));
    }
  }
  const page = { after: undefined, limit: SAMPLE_ROWS, task: 0, tasks: 1 };
  for (const { id } of await store.readTimers(name, 'event', page)) {
    const { port, order } = operator.rowOfTimer!(id);
    const isFrom = (side: SideRecord): number =>
      Number(side.names.some((from) => order.startsWith(from + SEPARATOR)));
    balance += isFrom(sides[1 - port]!) - isFrom(sides[port]!);
  }
  return balance > 0;
}

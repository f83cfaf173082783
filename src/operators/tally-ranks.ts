// The best of values that come and go. Each value has a *place*: a text that sorts the best first, since
// ranges only go upwards. Stored: under each place, how many rows have it; and as the accumulator, the best places.
import { endOf } from './members.ts';
import { type Numeric, numericText, readNumeric } from './ordered-text.ts';
import { countCopy, type TallyPart } from './tally-parts.ts';

/** A miss reads so far ahead, in entries and in characters, so that a run of removals seldom goes to the store. */
const AHEAD_ROWS = 128;
const AHEAD_LENGTH = 65_536;

interface Ranking<L> {
  readonly size: number;
  /** `null` is skipped. */
  readonly lift: (row: unknown) => L | null;
  readonly placeOf: (lifted: L) => string;
  readonly result: (best: readonly string[]) => unknown;
}

export function rankedTally<L>({ size, lift, placeOf, result }: Ranking<L>): TallyPart<L | null, string[]> {
  /** The last of the best, if taking the place back leaves room that another may fill. */
  function lastIfRefilled(best: readonly string[], place: string): string | undefined {
    const last = best[size - 1];
    return last !== undefined && place <= last ? last : undefined;
  }

  return {
    ranged: true,
    lift,
    needs(best = [], lifted, sign, needs, prefix) {
      if (lifted === null) return;
      const place = placeOf(lifted);
      needs.want(prefix + place);
      const last = sign === 1 ? undefined : lastIfRefilled(best, place);
      // The range starts at a live entry, so it never crosses what earlier removals of the best have left behind.
      if (last === undefined || needs.wantRange(prefix + last, endOf(prefix), 2)) return;
      const ahead = Math.min(AHEAD_ROWS, needs.pageRows, Math.floor(AHEAD_LENGTH / last.length));
      if (ahead > 2) needs.wantRange(prefix + last, endOf(prefix), ahead);
    },
    apply(best = [], lifted, sign, keyed, prefix) {
      if (lifted === null) return best;
      const place = placeOf(lifted);
      const last = sign === 1 ? undefined : lastIfRefilled(best, place);
      if (last !== undefined) {
        const [own, next] = keyed.range(prefix + last, endOf(prefix), 2);
        if ((own![1] as number) > size - best.indexOf(last)) best.push(last);
        else if (next) best.push(next[0].slice(prefix.length));
      }
      countCopy(prefix + place, sign, keyed);
      const at = best.findLastIndex((other) => other <= place);
      if (sign === 1) best.splice(at + 1, 0, place);
      else if (best[at] === place) best.splice(at, 1);
      if (best.length > size) best.pop();
      return best;
    },
    result: (best = []) => result(best),
  };
}

/** Of a number and a bigint that are equal, the number comes first. */
export function extremeTally(
  type: 'min' | 'max',
  lift: (row: unknown) => Numeric | null,
): TallyPart<Numeric | null, string[]> {
  const turned = (value: Numeric): Numeric => (type === 'min' ? value : -value);
  return rankedTally({
    size: 1,
    lift,
    placeOf: (value) => numericText(turned(value)) + (typeof value === 'bigint' ? 'n' : ''),
    result([place]) {
      if (place === undefined) return null;
      const [value, mark] = readNumeric(place);
      return mark === 'n' ? BigInt(turned(value)) : Number(turned(value)) + 0;
    },
  });
}

// Compares results as multisets: the order of rows, of an object's fields and of a Map's or Set's members is free.
import { preview } from '../base/errors.ts';
import { canonical } from './canonical.ts';
import { addUp } from './changes.ts';
import type { Exemptions } from './exemptions.ts';
import type { DeadLetter, StateEntry, TestResult, Trial } from './trial.ts';

/** The parts of a result that are to be compared. */
export interface Expected {
  readonly states?: Readonly<Record<string, readonly StateEntry[]>>;
  /** For a sink of a table's `changes()`, give the table that they add up to, as for a state. */
  readonly sinks?: Readonly<Record<string, readonly unknown[]>>;
  readonly deadLetters?: readonly (Pick<DeadLetter, 'reason' | 'row'> & Partial<DeadLetter>)[];
}

/** The items of each list that have no partner in the other. */
export function unmatched<T>(found: readonly T[], expected: readonly T[]): { extra: T[]; missing: T[] } {
  const [foundTexts, expectedTexts] = [found, expected].map((items) => items.map((item) => canonical(item)));
  const surplus = (items: readonly T[], texts: string[], others: string[]): T[] => {
    const counts = new Map<string, number>();
    for (const text of others) counts.set(text, (counts.get(text) ?? 0) + 1);
    return items.filter((_, index) => {
      const left = counts.get(texts[index]!) ?? 0;
      counts.set(texts[index]!, left - 1);
      return left <= 0;
    });
  };
  return {
    extra: surplus(found, foundTexts!, expectedTexts!),
    missing: surplus(expected, expectedTexts!, foundTexts!),
  };
}

export function rowDifferences(
  what: string,
  found: readonly unknown[],
  expected: readonly unknown[],
): string[] {
  const { extra, missing } = unmatched(found, expected);
  return [
    ...extra.map((row) => `${what}: ${preview(row)} is extra`),
    ...missing.map((row) => `${what}: ${preview(row)} is missing`),
  ];
}

export function stateDifferences(
  what: string,
  found: readonly StateEntry[],
  expected: readonly StateEntry[],
): string[] {
  const idOf = ({ key, start, end }: StateEntry): string => canonical([key, start, end]);
  const where = ({ key, start, end }: StateEntry): string =>
    `${what}, key ${preview(key)}${start === undefined ? '' : ` in [${start}, ${end})`}`;
  const { extra, missing } = unmatched(found, expected);
  const wrong = extra.map((entry) => {
    const index = missing.findIndex((other) => idOf(other) === idOf(entry));
    const wanted = index < 0 ? 'nothing' : preview(missing.splice(index, 1)[0]!.value);
    return `${where(entry)}: ${preview(entry.value)} instead of ${wanted}`;
  });
  return [...wrong, ...missing.map((entry) => `${where(entry)}: nothing instead of ${preview(entry.value)}`)];
}

/** One line for each way in which `found` is not as expected. */
export function differences(found: TestResult, expected: Expected, exempt: Exemptions): string[] {
  const brief = ({ reason, row }: Pick<DeadLetter, 'reason' | 'row'>): object => ({ reason, row });
  const { states = {}, sinks = {}, deadLetters } = expected;
  return [
    ...Object.entries(states)
      .filter(([name]) => !exempt.states.has(name))
      .flatMap(([name, entries]) => stateDifferences(`state "${name}"`, found.states[name]!, entries)),
    ...Object.entries(sinks)
      .filter(([name]) => !exempt.sinks.has(name))
      .flatMap(([name, rows]) =>
        exempt.changes.has(name)
          ? stateDifferences(
              `the table of sink "${name}"`,
              addUp(found.sinks[name]!).entries,
              rows as StateEntry[],
            )
          : rowDifferences(`sink "${name}"`, found.sinks[name]!, rows),
      ),
    ...(deadLetters && exempt.operators.size === 0
      ? rowDifferences('dead letters', found.deadLetters.map(brief), deadLetters.map(brief))
      : []),
  ];
}

/** Between two finished runs, dead letters are compared with their origins, where those are fixed. */
export function trialDifferences(found: Trial, expected: Trial, exempt: Exemptions): string[] {
  const lettersOf = ({ result, letterOperators }: Trial): object[] =>
    result!.deadLetters.flatMap(({ reason, origin, row }, index) => {
      const operator = letterOperators[index]!;
      if (exempt.operators.has(operator)) return [];
      return exempt.origins.has(operator) ? { reason, row } : { reason, origin, row };
    });
  const { states } = expected.result!;
  const sinks = { ...expected.result!.sinks };
  for (const name of exempt.changes) sinks[name] = addUp(sinks[name]!).entries;
  return [
    ...differences(found.result!, { states, sinks }, exempt),
    ...rowDifferences('dead letters', lettersOf(found), lettersOf(expected)),
  ];
}

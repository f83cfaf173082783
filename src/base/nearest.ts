import { closest } from 'fastest-levenshtein';

/** A sentence that offers the nearest of the right names. */
export function offerNearest(wrong: unknown, names: Iterable<string>): string {
  const candidates = [...names];
  if (candidates.length === 0) return 'There are none.';
  return `Did you mean "${closest(String(wrong), candidates)}"?`;
}

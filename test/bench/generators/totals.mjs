// The input of a job that keeps totals. The generator adds them up as it goes, so no parser has a part in them.
import { Tally } from '../harness/tally.mjs';
import { openParts } from './parts.mjs';

const PARTS = 4;

/** `lineAt(i, add)` makes row i, and calls `add(entry, amount)` for each total that the row changes. */
export function writeWithTotals(dir, { rows, extension, header }, lineAt) {
  const totals = new Map();
  const add = (entry, amount) => totals.set(entry, (totals.get(entry) ?? 0) + amount);
  const parts = openParts(dir, { name: 'part', extension, count: PARTS, header });
  for (let i = 0; i < rows; i++) parts.write(lineAt(i, add));
  parts.close();

  const tally = new Tally();
  for (const [entry, total] of totals) tally.add(entry, total);
  return { rows, ...tally };
}

// What a restore erases for good: the rows of sources that cannot be read again.
import { counted } from '../../base/words.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { PartitionRecord, StoreReader } from '../../contracts/store.ts';

/** The kinds of built-in source that are not replayable, for those that the plan no longer has. */
const UNREPLAYABLE_KINDS = ['push', 'spout'];

const rowsOf = (records: readonly PartitionRecord[]): number =>
  records.reduce((sum, { rows }) => sum + rows, 0);

const placeOf = (records: readonly PartitionRecord[]): string =>
  JSON.stringify(records.map(({ partition, position, rows }) => [partition, position, rows]).sort());

/** The warnings for restoring `savepoint`, in place of `replaced` if there is a state that can be read. */
export async function lostRowWarnings(
  plan: Plan,
  savepoint: StoreReader,
  replaced: StoreReader | undefined,
): Promise<string[]> {
  const names = new Set(
    plan.sources.flatMap(({ name, source }) => (source.replayable === false ? name : [])),
  );
  for (const { name, kind, detail } of (await replaced?.catalog()) ?? []) {
    if (kind === 'source' && UNREPLAYABLE_KINDS.includes(detail)) names.add(name);
  }
  if (names.size === 0) return [];
  const [kept, had] = [await savepoint.partitions(), (await replaced?.partitions()) ?? []];
  return [...names].flatMap((name) => {
    const after = kept.filter(({ source }) => source === name);
    const before = had.filter(({ source }) => source === name);
    if (before.length > 0 && placeOf(before) === placeOf(after)) return [];
    // Only a least number: a reset or another restore may have come between the two.
    const gone = rowsOf(before) - rowsOf(after);
    const what =
      gone > 0
        ? `At least ${counted(gone, 'row')} that it acknowledged ${gone === 1 ? 'is' : 'are'} gone ` +
          `for good: the replaced state had ${rowsOf(before)}, and the savepoint has ${rowsOf(after)}.`
        : 'Any rows that it acknowledged and that the savepoint lacks are gone from this state.';
    return `WARNING: The source "${name}" cannot read its rows again. ${what} Send them again to count them.`;
  });
}

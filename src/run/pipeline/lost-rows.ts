// What a restore erases for good: the rows of sources that cannot be read again, and what a `changes()` has told since.
import { option } from '../../base/spelling.ts';
import { consumersOf } from '../../batch/deploy/changes-names.ts';
import { Wiring } from '../../batch/wiring.ts';
import { counted } from '../../base/words.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { PartitionRecord, StoreReader } from '../../contracts/store.ts';
import { CHANGES } from '../../contracts/stored.ts';

/** The kinds of built-in source that are not replayable, for those that the plan no longer has. */
const UNREPLAYABLE_KINDS = ['push', 'spout'];

const rowsOf = (records: readonly PartitionRecord[]): number =>
  records.reduce((sum, { rows }) => sum + rows, 0);

const placeOf = (records: readonly PartitionRecord[]): string =>
  JSON.stringify(records.map(({ partition, position, rows }) => [partition, position, rows]).sort());

/** The warnings for restoring `savepoint`, in place of `replaced` if there is a state that can be read. */
export async function restoreWarnings(
  plan: Plan,
  savepoint: StoreReader,
  replaced: StoreReader | undefined,
): Promise<string[]> {
  const wiring = new Wiring(plan);
  const told = plan.steps.flatMap(({ operator }, step) =>
    operator.shape.kind === CHANGES ? consumersOf(wiring, step) : [],
  );
  const copies = plan.sinks.filter(({ name }) => told.includes(name));
  return [
    ...(await lostRowWarnings(plan, savepoint, replaced)),
    ...copies.map(
      ({ name }) =>
        `WARNING: "${name}" gets the changes from the savepoint on. If its target has had later ones, they may never ` +
        `be undone. To keep an exact copy there, empty it and add ${option({ reset: [name] })}.`,
    ),
  ];
}

async function lostRowWarnings(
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

// What a rebuild takes from scratch space into the state.
import { groups } from '../../base/groups.ts';
import type { SnapshotPage } from '../../contracts/snapshot.ts';
import type { PartitionRecord, Progress, StoreReader, WriteSet } from '../../contracts/store.ts';
import { isShelved, partitionId } from '../../contracts/stored.ts';
import type { Deploy } from '../deploy/deploy.ts';
import { computedStates } from '../deploy/rebuild-limits.ts';
import type { RebuildScope } from '../deploy/rebuild-scope.ts';

/** The entries and timers of some states, a write set for each page. */
export function* stateWrites(pages: Iterable<SnapshotPage>, names: readonly string[]): Iterable<WriteSet> {
  for (const page of pages) {
    if (page.table === 'entries') {
      const entries = groups(
        page.rows.filter(({ name }) => names.includes(name)),
        ({ name }) => name,
      ).map((rows) => ({
        name: rows[0]!.name,
        keys: rows.map(({ key }) => key),
        values: rows.map(({ value }) => value),
        details: {
          subkeys: rows.map(({ subkey }) => subkey),
          shown: rows.map(({ shown }) => shown),
          starts: rows.map(({ start }) => start),
          ends: rows.map(({ end }) => end),
        },
      }));
      yield { entries };
    } else if (page.table === 'timers') {
      const all = groups(
        page.rows.filter(({ name }) => names.includes(name)),
        ({ name, clock }) => clock + name,
      );
      yield { timers: all.map((set) => ({ name: set[0]!.name, clock: set[0]!.clock, set, deleted: [] })) };
    }
  }
}

/** The partitions that get a watermark under an `eventTime` which had none. `next` is the progress after the deploy. */
export async function partitionsWithTimes(
  deploy: Deploy,
  next: Progress,
  scratch: StoreReader,
): Promise<PartitionRecord[]> {
  const replayed = new Map((await scratch.partitions()).map((record) => [partitionId(record), record]));
  const own = (await scratch.head()).progress;
  const slotsOf = ({ program }: Progress, source: string): (number | null)[] =>
    program!.sources.find(({ name }) => name === source)!.clocks.map(({ slot }) => slot);
  return deploy.partitions.flatMap((record) => {
    const again = replayed.get(partitionId(record));
    if (!again || isShelved(record)) return [];
    const slots = slotsOf(own, record.source);
    const times = slotsOf(next, record.source).map((slot, place) => {
      const stored = record.times[place] ?? { watermark: null, raisedBy: null };
      return stored.watermark === null ? (again.times[slots.indexOf(slot)] ?? stored) : stored;
    });
    return times.some(({ watermark }, place) => watermark !== (record.times[place]?.watermark ?? null))
      ? { ...record, times }
      : [];
  });
}

/** `next` with what scratch space knows of the replaced states. `reset` has all the names that are emptied. */
export async function progressWith(
  deploy: Deploy,
  scope: RebuildScope,
  next: Progress,
  reset: readonly string[],
  scratch: StoreReader,
): Promise<Progress> {
  const own = (await scratch.head()).progress;
  const isReplaced = (name: string): boolean => scope.replaced.includes(name);
  const merged = <T extends readonly [string, unknown]>(
    kept: readonly T[] = [],
    made: readonly T[] = [],
  ): T[] => [...kept.filter(([name]) => !reset.includes(name)), ...made.filter(([name]) => isReplaced(name))];
  let { drained } = next;
  for (const { name, operator } of computedStates(deploy, scope).filter((step) => isReplaced(step.name))) {
    // A drain leaves a bolt's timers that set themselves again.
    const wasDrained =
      operator.hasUserTimers && deploy.head.progress.watermarks.some(([state]) => state === name);
    if (!wasDrained && ((await scratch.lastTimer(name, 'event')) ?? (await scratch.lastTimer(name, 'wall'))))
      drained = false;
  }
  return {
    ...next,
    drained,
    watermarks: merged(next.watermarks, own.watermarks),
    expiredTo: merged(next.expiredTo, own.expiredTo),
    keyTypes: merged(next.keyTypes, own.keyTypes),
    forgotten: [...(next.forgotten ?? []), ...(own.forgotten ?? []).filter(isReplaced)],
  };
}

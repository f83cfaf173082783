// What a deploy does about the rows that sources retain.
import { isLeisterError, refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { Plan, PlannedSource } from '../../contracts/plan.ts';
import type { StateRecord } from '../../contracts/program.ts';
import type { Declared } from '../../contracts/store.ts';
import { ARCHIVE, archiveOf, isArchive } from '../../contracts/stored.ts';
import { replayOf } from '../rebuild/replay.ts';
import type { Deploy } from './deploy.ts';

const retaining = ({ sources }: Plan): PlannedSource[] => sources.filter(({ source }) => source.retains);

export function archivesOf(plan: Plan): Declared[] {
  return retaining(plan).map((source) => {
    const name = archiveOf(source.name);
    if ([...plan.sources, ...plan.steps, ...plan.sinks].some((other) => other.name === name)) {
      refuse(
        'BAD_PLAN',
        `The name "${name}" is needed for the rows that "${source.name}" retains. Choose another.`,
      );
    }
    return { name, ...ARCHIVE };
  });
}

export const archiveRecords = (plan: Plan): StateRecord[] =>
  retaining(plan).map(({ name }) => ({ name: archiveOf(name), used: true, feeds: [], partOf: name }));

/**
 * A source that is reset reads its archive again. One that retains no more cannot, and its archive goes with it, or a
 * later run would count those rows unasked.
 */
export function archiveResets(
  plan: Plan,
  given: readonly string[],
  saved: ReadonlyMap<string, Declared>,
): string[] {
  const dropped = given.filter((name) => !retaining(plan).some((source) => source.name === name));
  return dropped.map(archiveOf).filter((name) => saved.has(name) && isArchive(saved.get(name)!));
}

/** What the reset of a source that retains its rows cannot bring back. */
export async function describeLosses({ wiring, store }: Deploy, name: string): Promise<string[]> {
  const planned = retaining(wiring.plan).find((source) => source.name === name);
  if (!planned) return [];
  try {
    await replayOf(planned, { pipeline: wiring.plan.name, store, notice() {} });
    return [];
  } catch (error) {
    if (!isLeisterError(error, 'INPUT_GONE')) throw error;
    return [`WARNING: only some rows of "${planned.name}" come back. ${error.message}`];
  }
}

export const describeUnusedArchive = (name: string): string =>
  `"${name}" holds rows of a source that has gone or no longer has retain. They are kept and do not expire; ${option({ reset: [name] })} removes them.`;

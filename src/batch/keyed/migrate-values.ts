import { isLeisterError } from '../../base/errors.ts';
import type { Migration } from '../../contracts/program.ts';
import { UserFailure } from '../failures.ts';
import { ownRows } from './refill.ts';
import type { StepRun } from './step-run.ts';

export function migrationFailure({ name, from }: Migration, key: string, error: unknown): unknown {
  if (isLeisterError(error, 'INTERNAL')) return error;
  return new UserFailure(
    `The migrate of "${name}" failed on the key ${key}`,
    error,
    `Every value still has version ${from}. Fix migrate and run again, or go back to the earlier program.`,
  );
}

/** Brings this task's share of a bolt's values to the program's version. The batch cannot be cut, so it spills. */
export async function migrateValues(run: StepRun, migration: Migration): Promise<void> {
  const { cells, scope, task, chain } = run;
  for await (const rows of ownRows(run, true)) {
    for (const [i, { key }] of rows.entries()) {
      if (i > 0 && chain.changes.budget.isFull) await run.pause();
      while (!cells.want(key, '')) {
        for (const later of rows.slice(i + 1)) cells.want(later.key, '');
        await cells.load();
      }
      scope.key = key;
      try {
        task.migrate!(migration.from, scope);
      } catch (error) {
        throw migrationFailure(migration, key, error);
      }
      scope.keep();
    }
  }
}

import type { KeyConversion } from '../../contracts/program.ts';
import type { StepRun } from './step-run.ts';

/**
 * Converts this task's share of the next page of keys, and gives the key at which the page after it starts.
 * Every task reads the same page, since nothing else is in flight.
 */
export async function convertKeys(run: StepRun, conversion: KeyConversion): Promise<string | undefined> {
  const { cells, scope, task, chain } = run;
  const { env, batch } = chain.work;
  const { name, from, wraps, written: at } = conversion;
  const written = at === 'now' ? batch.nowMs : at === 'first watermark' ? Infinity : at;
  const limit = Math.min(batch.rowsMax, 10 * env.settings.pageRows);
  const keys: string[] = [];
  for await (const page of env.store.query(name, { from, limit: limit + 1, keysOnly: true })) {
    for (const { key } of page) keys.push(key);
  }
  const own = keys.slice(0, limit).filter((key) => run.owns(key));
  for (const [i, key] of own.entries()) {
    // Every task must end at the same key, so none can stop early.
    chain.changes.budget.check();
    if (!cells.want(key, '')) {
      for (const later of own.slice(i + 1)) cells.want(later, '');
      await cells.load();
    }
    scope.key = key;
    task.convert!({ wraps, written }, scope);
    scope.keep();
  }
  if (keys.length > limit) env.limitMet?.('page');
  return keys[limit];
}

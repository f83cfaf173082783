// A source that starts with a snapshot never tells of a row again, nor of one that was deleted before it began.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import { holdsEntries, type Deploy } from './deploy.ts';

/** Refuses a table that would miss the source's snapshot, or keep rows from before a new one. */
export async function checkMirrors(deploy: Deploy): Promise<void> {
  const { wiring, states, store, head, reset, kept, partitions } = deploy;
  for (const { name, source, nodes } of wiring.plan.sources) {
    if (!source.snapshots) continue;
    const fed = wiring.outline.namesBelow(nodes, 'lookups');
    const tables = states.flatMap((state) =>
      state.operator.mirrors && fed.includes(state.name) ? state.name : [],
    );
    const resets = option({ reset: [name, ...tables] });
    const hasRead = partitions.some((partition) => partition.source === name && partition.rows > 0);
    for (const table of tables) {
      const wasFed =
        kept.has(table) && head.progress.program?.links.some(([from, to]) => from === name && to === table);
      const harm =
        hasRead && !wasFed
          ? `would lack the rows that "${name}" has given so far`
          : reset.includes(name) && kept.has(table) && (await holdsEntries(store, table))
            ? `would keep the rows that are missing from the new copy of "${name}"`
            : undefined;
      if (harm)
        refuse(
          'STATE_SHAPE_CHANGED',
          `Cannot resume: the table "${table}" ${harm}. To copy all again, run with ${resets}.`,
        );
    }
  }
}

// A table that has forgotten windows no longer has all that went into what follows it.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { StateRecord } from '../../contracts/program.ts';
import { CHANGES } from '../../contracts/stored.ts';
import type { Deploy } from './deploy.ts';
import { rebuildFlag } from './rebuild-scope.ts';

/** Refuses to refill an operator from such a table, or one that holds shares which it can no longer take back. */
export function checkRefill(
  { wiring, head, kept }: Deploy,
  { name, inputs, partOf, consumers }: StateRecord,
): void {
  const { plan } = wiring;
  const hasForgotten = (state: string): boolean =>
    kept.has(state) && (head.progress.forgotten?.includes(state) ?? false);
  const table = inputs!.find((input) => hasForgotten(input.table))?.table;
  if (table !== undefined) {
    const told = consumers ?? [name];
    refuse(
      'STATE_SHAPE_CHANGED',
      `Cannot compute ${partOf === undefined ? `"${name}"` : 'a changes()'} from "${table}": windows that were past their ` +
        `keep have been forgotten there, so it would miss them. Undo the change, or compute it from the input with ` +
        `${rebuildFlag(head.progress, ...told)}.`,
    );
  }
  const parts = plan.steps.filter((step) => step.partOf === name && step.operator.shape.kind !== CHANGES);
  if (!parts.some((part) => hasForgotten(part.name))) return;
  refuse(
    'STATE_SHAPE_CHANGED',
    `Cannot resume "${name}": it holds what forgotten windows have added, and cannot take that back now that its ` +
      `input has changed. Add ${rebuildFlag(head.progress, name)}, or ${option({ reset: [name] })} to do without them.`,
  );
}

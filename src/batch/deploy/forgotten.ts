// A table that has forgotten windows no longer has all that went into what follows it.
import { refuse } from '../../base/errors.ts';
import type { StateRecord } from '../../contracts/program.ts';
import { CHANGES } from '../../contracts/stored.ts';
import type { Deploy } from './deploy.ts';

/** Refuses to refill an operator from such a table, or one that holds shares which it can no longer take back. */
export function checkRefill({ wiring, head, kept }: Deploy, { name, inputs, partOf }: StateRecord): void {
  const { plan, outline } = wiring;
  const hasForgotten = (state: string): boolean =>
    kept.has(state) && (head.progress.forgotten?.includes(state) ?? false);
  const table = inputs!.find((input) => hasForgotten(input.table))?.table;
  if (table !== undefined) {
    const leadsThere = ({ name: own, nodes }: (typeof plan.steps | typeof plan.sources)[number]): boolean =>
      own === table || outline.namesBelow(nodes).includes(table);
    const first = [
      ...plan.sources,
      ...plan.steps.filter((step, i) => outline.owns(i) && !step.partOf),
    ].filter(leadsThere);
    refuse(
      'STATE_SHAPE_CHANGED',
      `Cannot compute ${partOf === undefined ? `"${name}"` : 'a changes()'} from "${table}": windows that were past their ` +
        `keep have been forgotten there, so it would miss them. Undo the change, or read the input again with ` +
        `${first.map((one) => `--reset ${one.name}`).join(' ')}, and reset all else that it feeds.`,
    );
  }
  const parts = plan.steps.filter((step) => step.partOf === name && step.operator.shape.kind !== CHANGES);
  if (!parts.some((part) => hasForgotten(part.name))) return;
  refuse(
    'STATE_SHAPE_CHANGED',
    `Cannot resume "${name}": it holds what forgotten windows have added, and cannot take that back now that its ` +
      `input has changed. Add --reset ${name}.`,
  );
}

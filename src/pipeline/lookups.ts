import { refuse } from '../base/errors.ts';
import { allNodes, type Node, type Plan } from '../contracts/plan.ts';

/** A finished table never moves its watermark again, so rows that wait for it would miss every lookup. */
export function checkLookupTables({ sources, steps }: Pick<Plan, 'sources' | 'steps'>): void {
  function follow(source: string, nodes: readonly Node[], waitsIn: string | undefined): void {
    for (const node of allNodes(nodes)) {
      if (node.kind !== 'shuffle') continue;
      const { name, operator, nodes: next } = steps[node.step]!;
      const sharers = steps.filter((step) => step.name === name);
      if (sharers[0] !== steps[node.step]) continue;
      const waiting = waitsIn ?? (operator.timed ? name : undefined);
      if (waiting !== undefined && sharers.length > 1) {
        refuse(
          'BAD_PLAN',
          `The newest rows of the bootstrap source "${source}" would wait in "${waiting}" for a watermark, and ` +
            `lookups in "${name}" would miss them. Leave eventTime out on the way from "${source}" to "${name}".`,
        );
      }
      follow(source, next, waiting);
    }
  }
  for (const { name, nodes, bootstrap } of sources) if (bootstrap) follow(name, nodes, undefined);
}

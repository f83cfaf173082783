import { allNodes } from '../../contracts/plan.ts';
import type { Wiring } from '../wiring.ts';

/** Warns of each aggregate that adds up another's running results, as if each were a row of its own. */
export function trapsOf({ plan, outline }: Wiring): string[] {
  const { steps } = plan;
  const addersAfter = (step: number): string[] =>
    allNodes(steps[step]!.nodes).flatMap((node) => {
      if (node.kind !== 'shuffle') return [];
      const { name, operator } = steps[node.step]!;
      if (operator.addsUp) return name;
      // A lookup passes every row on, where a bolt or a dedupe may have been written to make sense of them.
      return outline.owns(node.step) ? [] : addersAfter(node.step);
    });
  return steps.flatMap(({ name, operator }, step) =>
    [...new Set(operator.emitsUpdates ? addersAfter(step) : [])].map(
      (adder) =>
        `WARNING: "${adder}" adds up the newValues() of "${name}". Those repeat each key with its value so far, so ` +
        `the result counts a key many times${operator.timed ? '' : ', and depends on the batch size'}. Leave out ` +
        `newValues(): "${name}" is a table, and its groupBy().aggregate() takes each old value back. See docs/tables.md.`,
    ),
  );
}

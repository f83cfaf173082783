// Which tables each table operator follows. An operator has the name of its result, and may have several steps.
import type { ShuffleNode, Step } from '../contracts/plan.ts';
import type { TableInput } from '../contracts/program.ts';
import { PART } from '../contracts/stored.ts';
import type { Wiring } from './wiring.ts';

export function operatorNameOf({ name, partOf, operator }: Step): string {
  return operator.shape.kind === PART ? partOf! : name;
}

/** The operator that the node leads into from a table, if it does. */
export function entranceOf({ plan, outline }: Wiring, node: ShuffleNode): string | undefined {
  if (!node.take) return undefined;
  const from = plan.steps[outline.places.find((place) => place.node === node)!.step]!;
  return from.operator.shape.kind === PART ? undefined : operatorNameOf(plan.steps[node.step]!);
}

/** None for any other kind of operator. A join's left side comes first. */
export function tableInputsOf(wiring: Wiring, name: string): TableInput[] {
  const entrances = wiring.outline.places.flatMap(({ node, root, above }) =>
    node.kind === 'shuffle' && entranceOf(wiring, node) === name ? { node, root, above } : [],
  );
  return entrances
    .sort((a, b) => a.node.step - b.node.step || a.node.port - b.node.port)
    .map(({ node, root, above }) => ({ table: root, steps: [...above, [node.kind, node.code]] }));
}

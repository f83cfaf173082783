import { allNodes, type EventTimeNode, type Plan } from '../contracts/plan.ts';

/** A source whose rows wait in some state for the watermark. */
export interface TimedSource {
  /** The `eventTime`s that lead to those states. */
  readonly nodes: readonly EventTimeNode[];
  readonly states: readonly string[];
  /** The sources that feed any of them, itself included. */
  readonly partners: ReadonlySet<string>;
  readonly isPinned: boolean;
}

export function timedSourcesOf(
  { sources, steps }: Plan,
  statesUnder: (node: EventTimeNode) => string[],
): Map<string, TimedSource> {
  const timedUnder = (node: EventTimeNode): string[] =>
    statesUnder(node).filter((name) => steps.some((step) => step.name === name && step.operator.timed));
  const timed = sources.flatMap(({ name, source, nodes: all }) => {
    const nodes = allNodes(all)
      .filter((node) => node.kind === 'eventTime')
      .filter((node) => timedUnder(node).length > 0);
    return nodes.length > 0
      ? { name, nodes, states: nodes.flatMap(timedUnder), isPinned: source.pinned ?? false }
      : [];
  });
  return new Map(
    timed.map(({ name, ...own }) => {
      const partners = timed.filter(({ states }) => states.some((state) => own.states.includes(state)));
      return [name, { ...own, partners: new Set(partners.map((partner) => partner.name)) }];
    }),
  );
}

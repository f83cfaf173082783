// Which results may rightly differ between two runs that are cut or ordered differently.
import { Phase } from '../contracts/operator.ts';
import { allNodes } from '../contracts/plan.ts';
import type { Node, Plan } from '../contracts/plan.ts';
import type { Inputs } from '../hosts/simulator/world.ts';
import { watchOperators } from './watch.ts';

export type Dependence = 'batch cuts' | 'arrival order';

export interface Exemptions {
  readonly states: ReadonlyMap<string, Dependence>;
  readonly sinks: ReadonlyMap<string, Dependence>;
  /** Those whose dead letters may differ: states by name, other operators by id. */
  readonly operators: ReadonlyMap<string, Dependence>;
}

export const NO_EXEMPTIONS: Exemptions = { states: new Map(), sinks: new Map(), operators: new Map() };

/** One path by which rows come to a step. */
interface Feed {
  readonly varies: Dependence | undefined;
  readonly isOrdered: boolean;
  readonly bootstrap: 'only' | 'none' | 'some';
}

export interface TimerUse {
  count: number;
  /** The steps that set a timer which fires between batches, rather than at its place among the rows. */
  readonly steps: Set<number>;
}

export function watchTimers(plan: Plan, use: TimerUse): Plan {
  return watchOperators(plan, (index, { operator }, keyed, call) =>
    call({
      setTimer(timer, rearmed) {
        use.count++;
        if (timer.phase !== Phase.Cleanup && (operator.byArrival || timer.clock === 'wall'))
          use.steps.add(index);
        keyed.setTimer(timer, rearmed);
      },
    }),
  );
}

export function exemptionsOf(plan: Plan, inputs: Inputs, timerSteps: ReadonlySet<number>): Exemptions {
  const states = new Map<string, Dependence>();
  const sinks = new Map<string, Dependence>();
  const operators = new Map<string, Dependence>();
  const feeds = plan.steps.map((): (Feed & { node: string })[] => []);
  const spread = (nodes: readonly Node[], feed: Feed): void => {
    for (const node of allNodes(nodes)) {
      if (feed.varies) operators.set(node.id, feed.varies);
      if (node.kind === 'shuffle') feeds[node.step]!.push({ ...feed, node: node.id });
      if (node.kind === 'sink' && feed.varies) sinks.set(node.name, feed.varies);
    }
  };
  for (const { name, nodes, bootstrap } of plan.sources) {
    const isOrdered = Object.values(inputs[name] ?? {}).filter((rows) => rows.length > 0).length <= 1;
    spread(nodes, { varies: undefined, isOrdered, bootstrap: bootstrap ? 'only' : 'none' });
  }
  plan.steps.forEach(({ name, operator, nodes }, index) => {
    const own = feeds[index]!;
    const owner = plan.steps.findIndex((step) => step.name === name);
    let varies = own.find((feed) => feed.varies)?.varies;
    if (timerSteps.has(index)) varies ??= 'batch cuts';
    if (operator.byArrival && !(own.length === 1 && own[0]!.isOrdered)) varies ??= 'arrival order';
    if (owner === index && varies) states.set(name, varies);
    if (owner !== index) {
      // A query sees its own batch's updates, unless the state was complete before the first query.
      const isComplete =
        feeds[owner]!.every((feed) => feed.bootstrap === 'only') &&
        own.every((feed) => feed.bootstrap === 'none');
      varies ??= states.get(name) ?? (isComplete ? undefined : 'batch cuts');
    }
    if (varies) for (const id of [name, ...own.map(({ node }) => node)]) operators.set(id, varies);
    if (nodes.length > 0 && 'onFlush' in operator.create()) varies ??= 'batch cuts';
    const bootstrap = own.every((feed) => feed.bootstrap === 'none') ? 'none' : 'some';
    spread(nodes, { varies, isOrdered: false, bootstrap });
  });
  return { states, sinks, operators };
}

/** What is exempt only because the rows were dealt into partitions: `found`, less what is so in any case. */
export function beyond(found: Exemptions, inAnyCase: Exemptions): Exemptions {
  const rest = (part: keyof Exemptions): Map<string, Dependence> =>
    new Map([...found[part]].filter(([name]) => !inAnyCase[part].has(name)));
  return { states: rest('states'), sinks: rest('sinks'), operators: rest('operators') };
}

export function followsClock({ sources, steps }: Plan): boolean {
  const nodes = [...sources, ...steps].flatMap((stage) => allNodes(stage.nodes));
  return (
    nodes.some(
      (node) =>
        node.kind === 'processingTime' || (node.kind === 'eventTime' && node.idleAfterMs !== undefined),
    ) || steps.some(({ operator }) => operator.clocks?.includes('wall'))
  );
}

/** Whether any input could make a result of this plan exempt. */
export function mayBeExempt(plan: Plan): boolean {
  const inputs = Object.fromEntries(plan.sources.map(({ name }) => [name, { a: [0], b: [0] }]));
  const wallSteps = plan.steps.flatMap(({ operator }, index) =>
    operator.clocks?.includes('wall') ? [index] : [],
  );
  return exemptionsOf(plan, inputs, new Set(wallSteps)).operators.size > 0;
}

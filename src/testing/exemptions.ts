// Which results may rightly differ between two runs that are cut or ordered differently.
import { Phase } from '../contracts/operator.ts';
import { allNodes, takesTable, type Node, type Plan } from '../contracts/plan.ts';
import { CHANGES, PART } from '../contracts/stored.ts';
import type { Inputs } from './simulator/world.ts';
import { watchOperators } from './watch.ts';

export type Dependence = 'batch cuts' | 'arrival order' | 'the clock';

export interface Exemptions {
  readonly states: ReadonlyMap<string, Dependence>;
  readonly sinks: ReadonlyMap<string, Dependence>;
  /** Those whose dead letters may differ: states by name, other operators by id. */
  readonly operators: ReadonlyMap<string, Dependence>;
  /** The operators after a join. A pair has the origin of whichever of its rows came second. */
  readonly origins: ReadonlySet<string>;
  /** The sinks that get one table's changes as they are, and are compared by the table that those add up to. */
  readonly changes: ReadonlySet<string>;
}

export const NO_EXEMPTIONS: Exemptions = {
  states: new Map(),
  sinks: new Map(),
  operators: new Map(),
  origins: new Set(),
  changes: new Set(),
};

/** One path by which rows come to a step. */
interface Feed {
  readonly varies: Dependence | undefined;
  readonly isOrdered: boolean;
  readonly isJoined: boolean;
  /** It is of a table that forgets rows, in a batch whose place among the others depends on their cuts. */
  readonly forgets?: boolean;
  readonly bootstrap: 'only' | 'none' | 'some';
}

export interface TimerUse {
  count: number;
  /** The steps that set a timer which fires between batches, rather than at its place among the rows. */
  readonly steps: Set<number>;
}

/** What the runs of a scenario showed. */
export interface Conditions {
  readonly timerSteps: ReadonlySet<number>;
  /** Tasks fell behind each other in firing, so rows that waited left in no one order. */
  readonly wasFiringCut?: boolean;
  readonly runningClock?: boolean;
  /** The states that a former program has left varying. */
  readonly inherited?: ReadonlyMap<string, Dependence>;
}

const readsClock = (node: Node): boolean =>
  node.kind === 'processingTime' ||
  (node.kind === 'eventTime' && (node.idleAfterMs ?? node.advanceAfterMs) !== undefined);

/** By sink, the `changes()` step whose rows it gets unaltered, with no others merged in. */
function changesBySink({ sources, steps }: Plan): Map<string, number> {
  const all = [...sources, ...steps].flatMap((stage) => allNodes(stage.nodes));
  const isFedOnce = (name: string): boolean =>
    all.filter((node) => node.kind === 'sink' && node.name === name).length === 1;
  const sinksOf = (nodes: readonly Node[]): string[] =>
    nodes.flatMap((node) =>
      node.kind === 'peek' ? sinksOf(node.next) : node.kind === 'sink' ? node.name : [],
    );
  return new Map(
    steps.flatMap(({ operator, nodes }, index) =>
      (operator.shape.kind === CHANGES ? sinksOf(nodes) : [])
        .filter(isFedOnce)
        .map((name) => [name, index] as const),
    ),
  );
}

export function watchTimers(plan: Plan, use: TimerUse): Plan {
  return watchOperators(plan, (index, { operator }, keyed, call) =>
    call({
      setTimer(timer, ...rest) {
        use.count++;
        if (timer.phase !== Phase.Cleanup && (operator.byArrival || timer.clock === 'wall'))
          use.steps.add(index);
        keyed.setTimer(timer, ...rest);
      },
    }),
  );
}

export function exemptionsOf(plan: Plan, inputs: Inputs, conditions: Conditions): Exemptions {
  const { timerSteps, wasFiringCut, runningClock } = conditions;
  const origins = new Set<string>();
  const states = new Map<string, Dependence>();
  const sinks = new Map<string, Dependence>();
  const operators = new Map<string, Dependence>();
  const feeds = plan.steps.map((): (Feed & { node: string })[] => []);
  const spread = (nodes: readonly Node[], given: Feed): void => {
    for (const node of nodes) {
      const feed = runningClock && readsClock(node) ? { ...given, varies: 'the clock' as const } : given;
      if (feed.isJoined) origins.add(node.id);
      // A table's functions see a key's value at each commit, and so those in between only under some cuts.
      const letters = feed.varies ?? (takesTable(node) ? 'batch cuts' : undefined);
      if (letters) operators.set(node.id, letters);
      if (node.kind === 'shuffle') feeds[node.step]!.push({ ...feed, node: node.id });
      if (node.kind === 'sink' && feed.varies) sinks.set(node.name, feed.varies);
      if ('next' in node) spread(node.next, feed);
      if ('late' in node) spread(node.late, feed);
    }
  };
  for (const { name, nodes, bootstrap } of plan.sources) {
    const isOrdered = Object.values(inputs[name] ?? {}).filter((rows) => rows.length > 0).length <= 1;
    spread(nodes, { varies: undefined, isOrdered, isJoined: false, bootstrap: bootstrap ? 'only' : 'none' });
  }
  const changes = changesBySink(plan);
  plan.steps.forEach(({ name, operator, nodes, partOf }, index) => {
    const own = feeds[index]!;
    const owner = plan.steps.findIndex((step) => step.name === name);
    let varies = own.find((feed) => feed.varies)?.varies ?? conditions.inherited?.get(name);
    const isFedInOrder = own.length === 1 && own[0]!.isOrdered;
    if (runningClock && operator.clocks?.includes('wall')) varies ??= 'the clock';
    const isForgetful = own.some((feed) => feed.forgets);
    if (timerSteps.has(index) || (isForgetful && operator.shape.kind === 'table join'))
      varies ??= 'batch cuts';
    if (operator.byArrival && !isFedInOrder) varies ??= 'arrival order';
    if (owner === index && varies && partOf === undefined) states.set(name, varies);
    if (owner !== index) {
      // A query sees its own batch's updates, unless the state was complete before the first query.
      const isComplete =
        feeds[owner]!.every((feed) => feed.bootstrap === 'only') &&
        own.every((feed) => feed.bootstrap === 'none');
      varies ??= states.get(name) ?? (isComplete ? undefined : 'batch cuts');
    }
    const letters = varies ?? (operator.takesChanges ? 'batch cuts' : undefined);
    if (letters) for (const id of [name, ...own.map(({ node }) => node)]) operators.set(id, letters);
    const bootstrap = own.every((feed) => feed.bootstrap === 'none') ? 'none' : 'some';
    const isOrdered =
      operator.passes === 'arrival' ? isFedInOrder : operator.passes === 'time' && !wasFiringCut;
    const isJoined =
      (operator.shape.kind === 'join' && !operator.passes) || own.some((feed) => feed.isJoined);
    if (isJoined) origins.add(name);
    const isSettled = !operator.clocks?.length && own.every((feed) => feed.bootstrap === 'only');
    const forgets = (operator.keepMs ?? Infinity) < Infinity || (isForgetful && operator.shape.kind === PART);
    const ofTable: Feed = {
      varies,
      forgets,
      isOrdered: false,
      isJoined,
      bootstrap: isSettled ? 'only' : bootstrap,
    };
    const followsCuts =
      operator.shape.kind === CHANGES || (nodes.length > 0 && 'onFlush' in operator.create());
    const ofRows: Feed = {
      varies: varies ?? (followsCuts ? 'batch cuts' : undefined),
      isOrdered,
      isJoined,
      bootstrap,
    };
    for (const node of nodes)
      spread([node], takesTable(node) || operator.shape.kind === PART ? ofTable : ofRows);
    if (!varies) for (const [sink, step] of changes) if (step === index) sinks.delete(sink);
  });
  return { states, sinks, operators, origins, changes: new Set(changes.keys()) };
}

/** For a run that changes its program: all that is exempt under either. `former` has the names of the new one. */
export function acrossUpgrade(
  former: Exemptions,
  formerSinks: readonly string[],
  own: Exemptions,
): Exemptions {
  const both = (part: 'states' | 'sinks' | 'operators'): Map<string, Dependence> =>
    new Map([...former[part], ...own[part]]);
  const sinks = both('sinks');
  // Changes add up to a table only if the sink has had nothing else.
  const changes = [...own.changes].filter((name) => former.changes.has(name) || !formerSinks.includes(name));
  for (const name of [...former.changes, ...own.changes])
    if (!changes.includes(name)) sinks.set(name, 'batch cuts');
  const origins = new Set([...former.origins, ...own.origins]);
  return { states: both('states'), sinks, operators: both('operators'), origins, changes: new Set(changes) };
}

export function renamedIn(exempt: Exemptions, renamed: (name: string) => string): Exemptions {
  const map = (part: 'states' | 'sinks' | 'operators'): [string, Dependence][] =>
    [...exempt[part]].map(([name, dependsOn]) => [renamed(name), dependsOn]);
  return {
    states: new Map(map('states')),
    sinks: new Map(map('sinks')),
    operators: new Map([...exempt.operators, ...map('operators')]),
    origins: new Set([...exempt.origins].flatMap((name) => [name, renamed(name)])),
    changes: new Set([...exempt.changes].map(renamed)),
  };
}

/** What is exempt only because the rows were dealt into partitions: `found`, less what is so in any case. */
export function beyond(found: Exemptions, inAnyCase: Exemptions): Exemptions {
  const rest = (part: 'states' | 'sinks' | 'operators'): Map<string, Dependence> =>
    new Map([...found[part]].filter(([name]) => !inAnyCase[part].has(name)));
  return { ...found, states: rest('states'), sinks: rest('sinks'), operators: rest('operators') };
}

export function followsClock({ sources, steps }: Plan): boolean {
  const nodes = [...sources, ...steps].flatMap((stage) => allNodes(stage.nodes));
  return nodes.some(readsClock) || steps.some(({ operator }) => operator.clocks?.includes('wall'));
}

/** Whether any input could make a result of this plan exempt. */
export function mayBeExempt(plan: Plan): boolean {
  const inputs = Object.fromEntries(plan.sources.map(({ name }) => [name, { a: [0], b: [0] }]));
  const wallSteps = plan.steps.flatMap(({ operator }, index) =>
    operator.clocks?.includes('wall') ? [index] : [],
  );
  return (
    exemptionsOf(plan, inputs, { timerSteps: new Set(wallSteps), wasFiringCut: true }).operators.size > 0
  );
}

// Draws renames, migrations and rebuilds for a schedule. None may change a result, so the model is told of none: it
// has had the whole program, under its first names, from the start.
import { Graph, isComputed, isState, isTable, pruned, takesTables } from './graph.mjs';

/** The states that a rebuild of `node` replaces, and the sinks behind them. */
export const followersOf = (graph, node) => [node, ...graph.below(node)].filter(({ name }) => name);

/** Whether the manual says that reading the input again gives what the state holds. */
function isRepeatable(graph, node) {
  const followers = [node, ...graph.below(node)].filter(isState);
  const isLookedUp = graph.all('query').some(({ table }) => followers.some(({ id }) => id === table));
  return (
    !isLookedUp &&
    followers
      .flatMap((one) => [one, ...graph.above(one)])
      .every(
        (one) =>
          !['processingTime', 'query'].includes(one.op) &&
          !graph.dependsOnCuts(one) &&
          graph.ttl(one)?.clock !== 'wall' &&
          !(one.bad && isTable(one)),
      )
  );
}

/** The program as the engine has it until the rebuild. */
export function flawed(nodes, { id, flaw }) {
  if (flaw === 'missing') return pruned(nodes.filter((node) => node.id !== id));
  const otherKey = (node) => ({ ...node, key: node.key === 'own' ? 'parity' : 'own' });
  return flaw === 'keyed wrongly' ? nodes.map((node) => (node.id === id ? otherKey(node) : node)) : nodes;
}

function mayHave(graph, node, flaw) {
  if (flaw === 'none') return true;
  const rest = flawed(graph.nodes, { id: node.id, flaw });
  const isKept = (one) => rest.some(({ id }) => id === one.id);
  const lost = followersOf(graph, node);
  return (
    new Graph(rest).isValid &&
    !(flaw === 'keyed wrongly' && (!node.key || lost.some(({ keep }) => keep !== undefined))) &&
    graph.nodes.every((one) => !one.idleAfter && (isKept(one) || !one.name || lost.includes(one)))
  );
}

function withRebuild(dice, schedule) {
  const graph = new Graph(schedule.program);
  const node = dice.pick(graph.nodes.filter((one) => isState(one) && isRepeatable(graph, one)));
  if (!node) return schedule;
  const flaw = dice.pick(
    ['none', 'missing', 'missing', 'keyed wrongly'].filter((one) => mayHave(graph, node, one)),
  );
  const at = dice.int(1, schedule.runs.length - 1);
  const sinks = graph.below(node).filter((one) => one.op === 'sink' && !takesTables(graph.inputs(one)[0]));
  const sink =
    flaw !== 'keyed wrongly' && !isComputed(node) && dice.chance(0.3) ? dice.pick(sinks) : undefined;
  const runs = schedule.runs.map((run, index) => ({
    ...run,
    ...{ edits: [], reset: undefined, restores: false, onError: 'dead-letter' },
    retries: run.retries && index >= at,
    // The states that a program has decide how far its drain goes.
    drain: run.drain && (index >= at || flaw === 'none'),
    rebuilds: index >= at,
  }));
  return { ...schedule, runs, rebuild: { id: node.id, flaw, sink: sink?.name } };
}

export function withProduction(dice, schedule, drawFault) {
  const drawn = dice.chance(0.65) ? withRebuild(dice, schedule) : schedule;
  const runs = drawn.runs.map((run, index) => {
    if (index === 0) return run;
    const mayRestart =
      !(run.retries && schedule.program.some(({ bad }) => bad)) && (drawn.rebuild || !run.retries);
    const faults =
      mayRestart && dice.chance(0.5) ? dice.some(1, 3, () => ({ ...drawFault(), txid: 1 })) : run.faults;
    return { ...run, faults, renames: dice.some(0, 2, () => dice.int(0, 99)), migrates: dice.chance(0.5) };
  });
  return { ...drawn, runs };
}

// Where a dead letter was set aside, and where it goes back in after the program has changed.
import { keyFunction, rowFunction } from '../code.mjs';
import { isKeyed, namesOf } from '../graph.mjs';
import { Unfixed } from './order.mjs';

/** A lookup has no name but its table's. */
const nameOf = (graph, node) =>
  node.op === 'query' ? `lookup in ${graph.node(node.table).name}` : node.name;
const isEnd = (node) => isKeyed(node) || node.op === 'sink';

/** Every way from a node to a name, as a list of { node, port }. */
function waysFrom(graph, first) {
  if (isEnd(first.node)) return [[first]];
  return graph.readers(first.node).flatMap((next) => waysFrom(graph, next).map((rest) => [first, ...rest]));
}

/** A branch as ids, which only the model knows, and as the kinds and texts that the engine can see. */
function describe(graph, root, way) {
  const steps = way.filter(({ node }) => node.op !== 'merge');
  const { node: end, port } = steps.at(-1);
  const line = (of) =>
    [nameOf(graph, root), ...steps.slice(0, -1).map(({ node }) => of(node)), nameOf(graph, end)].join(' > ');
  return {
    ids: `${line((node) => node.id)} ${port}`,
    kinds: line((node) => node.op),
    texts: steps.map((step) =>
      isKeyed(step.node) ? keyFunction(step.node, step.port) : rowFunction(step.node),
    ),
  };
}

function allBranches(graph) {
  const roots = graph.nodes.filter((node) => node.op === 'source' || isKeyed(node));
  return roots.flatMap((root) =>
    graph
      .streamReaders(root)
      .flatMap((first) =>
        waysFrom(graph, first).map((way) => ({ root, way, ...describe(graph, root, way) })),
      ),
  );
}

const alike = (all, branches) => all.filter(({ kinds }) => branches.some((branch) => branch.kinds === kinds));

/** Whether the last step of a path gets the very row that its root emitted. */
export const isAsEmitted = (path) =>
  path.slice(1, -1).every(({ node }) => ['filter', 'peek', 'merge'].includes(node.op));

const namesFrom = (graph, node) => namesOf([node, ...graph.below(node)]);

/** What every letter remembers of its program. */
export const surroundings = (graph, root, node) => ({
  root: nameOf(graph, root),
  names: namesOf(graph.nodes),
  downstream: namesFrom(graph, node),
});

/** Whether a name has moved into or out of what follows the letter's step, which is now `node`. */
export function isRewired(graph, { names, downstream }, node) {
  const now = namesFrom(graph, node);
  return names.some((name) => graph.named(name) && downstream.includes(name) !== now.includes(name));
}

/** The rows of a source that is read again come back by themselves, so their letters are not retried. */
export function disarm(letters, source, graphs) {
  const fed = graphs.flatMap((graph) =>
    graph.named(source) ? graph.below(graph.named(source)).map((node) => nameOf(graph, node)) : [],
  );
  for (const letter of letters)
    if (letter.place && [source, ...fed].includes(letter.place.root)) letter.place = undefined;
}

/** `path` is the root of the item's branch, and the steps that it has taken up to the one that failed. */
export function placeOf(graph, [root, ...steps]) {
  const failed = steps.at(-1);
  const before = steps.slice(0, -1);
  const branches = waysFrom(graph, failed).map((rest) => describe(graph, root.node, [...before, ...rest]));
  return {
    ...surroundings(graph, root.node, failed.node),
    id: failed.node.id,
    passed: before.filter(({ node }) => node.op !== 'merge').length,
    branches,
    others: alike(allBranches(graph), branches).map(({ ids, texts }) => ({ ids, texts })),
  };
}

/** The path by which a letter goes back in, or nothing if it stays. */
export function pathBack(graph, place) {
  const { id, passed, branches, others } = place;
  const candidates = alike(allBranches(graph), branches);
  const own = candidates.find(({ ids }) => branches.some((branch) => branch.ids === ids));
  const isSettled =
    String(candidates.map(({ ids }) => ids).sort()) === String(others.map(({ ids }) => ids).sort());
  // Unless a function has moved past the failed step, a look-alike may be the letter's branch, mended.
  const hasCrossed = (old, now) =>
    old.texts.some((text, i) => now.texts.includes(text) && i < passed !== now.texts.indexOf(text) < passed);
  const isMoved = (now) => branches.every((old) => old.kinds !== now.kinds || hasCrossed(old, now));
  const hasRival = own
    ? others.length > branches.length || candidates.some(({ way }) => !way.some(({ node }) => node.id === id))
    : !candidates.every(isMoved);
  const hasTwin = own && candidates.filter(({ kinds }) => kinds === own.kinds).length > 1;
  // Nothing is left to tell two apart when both were edited wherever they differed.
  const textsOf = ({ ids }) => others.find((old) => old.ids === ids).texts;
  const isBlurred = (rival) =>
    rival !== own &&
    rival.kinds === own.kinds &&
    textsOf(own).some((text, i) => text !== textsOf(rival)[i]) &&
    textsOf(own).every(
      (text, i) =>
        text === textsOf(rival)[i] || (text !== own.texts[i] && textsOf(rival)[i] !== rival.texts[i]),
    );
  if (isSettled ? own && candidates.some(isBlurred) : hasRival || hasTwin)
    throw new Unfixed("a letter's branch cannot be told from another");
  if (!own || isRewired(graph, place, graph.node(id))) return undefined;

  return [{ node: own.root }, ...own.way.slice(0, own.way.findIndex(({ node }) => node.id === id) + 1)];
}

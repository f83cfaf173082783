// Where a dead letter was set aside, and where it goes back in after the program has changed.
import { keyFunction, rowFunction } from '../code.mjs';
import { isKeyed } from '../graph.mjs';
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

/** `path` is the root of the item's branch, and the steps that it has taken up to the one that failed. */
export function placeOf(graph, [root, ...steps]) {
  const failed = steps.at(-1);
  const before = steps.slice(0, -1);
  return {
    id: failed.node.id,
    port: failed.port,
    source: root.node.op === 'source' ? root.node.name : undefined,
    isKeyed: isKeyed(failed.node),
    branches: waysFrom(graph, failed).map((rest) => describe(graph, root.node, [...before, ...rest])),
  };
}

/** The path by which a letter goes back in, or nothing if it stays. */
export function pathBack(graph, place) {
  const roots = graph.nodes.filter((node) => node.op === 'source' || isKeyed(node));
  let isLookalike = false;
  for (const root of roots) {
    for (const way of graph.readers(root).flatMap((first) => waysFrom(graph, first))) {
      const now = describe(graph, root, way);
      if (place.branches.some(({ ids }) => ids === now.ids)) {
        return [{ node: root }, ...way.slice(0, way.findIndex(({ node }) => node.id === place.id) + 1)];
      }
      // Steps that are all there, in another order, have been moved. A step with another text may be a mended one.
      const isMoved = ({ texts }) => now.texts.some((text, i) => text !== texts[i] && texts.includes(text));
      isLookalike ||= place.branches.some((branch) => branch.kinds === now.kinds && !isMoved(branch));
    }
  }
  if (isLookalike) throw new Unfixed("a letter's step was replaced by one that may be the same step, mended");
  return undefined;
}

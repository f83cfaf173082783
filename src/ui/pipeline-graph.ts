// A plan as the dashboard draws it, and the figures of `batch/meter.ts` that belong to each part.
import { Figure, sourceNode } from '../batch/meter.ts';
import { COMMITTER, readerOf, sinkComponent, stateComponent } from '../batch/wiring.ts';
import { allNodes, type Node, type Plan } from '../contracts/plan.ts';
import { shapeInWords } from '../contracts/stored.ts';
import type { Component, Edge } from './shapes.ts';

/** A metric of one of the topology's components. */
export type Gauge = readonly [component: string, figure: string];

interface GraphNode extends Pick<Component, 'id' | 'name' | 'kind' | 'detail'> {
  readonly busy: Gauge;
  readonly rows: readonly Gauge[];
}

interface GraphEdge extends Omit<Edge, 'rows' | 'rowsPerSecond'> {
  readonly rows: Gauge;
}

export function graphOf(plan: Plan): { nodes: GraphNode[]; edges: GraphEdge[] } {
  const nodes: GraphNode[] = [];
  const edges = new Map<string, GraphEdge>();
  const add = (node: Omit<GraphNode, 'busy'>): void =>
    void nodes.push({ ...node, busy: [node.id, Figure.busy] });
  const link = (edge: GraphEdge): void => void edges.set(JSON.stringify([edge.from, edge.to]), edge);

  function linkOutputs(from: string, tree: readonly Node[]): void {
    for (const node of allNodes(tree)) {
      if (node.kind !== 'sink' && node.kind !== 'shuffle') continue;
      const step = node.kind === 'shuffle' ? plan.steps[node.step] : undefined;
      const to = node.kind === 'sink' ? sinkComponent(node.name) : stateComponent(step!.name);
      const detail = step?.operator.fold?.combine ? 'combined' : '';
      link({ from, to, detail, rows: [from, Figure.rowsTo(to)] });
    }
  }

  for (const { name, source } of plan.sources) {
    const [id, reader] = [sourceNode(name), readerOf(source.pinned)];
    const rows: Gauge = [reader, Figure.rowsFrom(name)];
    nodes.push({
      id,
      name,
      kind: 'source',
      detail: source.kind ?? '',
      busy: [reader, Figure.reading(name)],
      rows: [rows],
    });
    link({ from: id, to: reader, detail: '', rows });
  }

  const readers = [...new Set(plan.sources.map(({ source }) => readerOf(source.pinned)))];
  for (const id of readers) {
    const own = plan.sources.filter(({ source }) => readerOf(source.pinned) === id);
    const tree = own.flatMap(({ nodes }) => nodes);
    const kinds = allNodes(tree).map(({ kind }) => (kind === 'shuffle' ? 'groupBy' : kind));
    const rows = own.map(({ name }): Gauge => [id, Figure.rowsFrom(name)]);
    add({ id, name: id, kind: 'operators', detail: [...new Set(kinds)].join(', '), rows });
    linkOutputs(id, tree);
  }

  const states = new Set<string>();
  for (const { name, operator, nodes: tree } of plan.steps) {
    const id = stateComponent(name);
    if (!states.has(id))
      add({ id, name, kind: 'state', detail: shapeInWords(operator.shape), rows: [[id, Figure.rows]] });
    states.add(id);
    linkOutputs(id, tree);
  }

  for (const { name } of plan.sinks) {
    const id = sinkComponent(name);
    add({ id, name, kind: 'sink', detail: '', rows: [[id, Figure.rows]] });
  }

  const writes = [...(states.size > 0 ? states : readers)].map((id): Gauge => [id, Figure.writes]);
  add({ id: COMMITTER, name: 'commit', kind: 'store', detail: 'one transaction a batch', rows: writes });
  for (const rows of writes) link({ from: rows[0], to: COMMITTER, detail: 'writes', rows });
  return { nodes, edges: [...edges.values()] };
}

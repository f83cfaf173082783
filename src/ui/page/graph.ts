import { Graph, layout } from '@dagrejs/dagre';
import type { Edge } from '../shapes.ts';
import type { Flow, Part } from './answers/flow.ts';
import { bar, h, show, svg, type Tone } from './dom.ts';
import { clipped, percent, plural, short } from './words.ts';

const NODE_WIDTHS = { LR: 200, TB: 150 };
const NODE_HEIGHT = 92;
const LABEL = { width: 64, height: 30 };
/** Text is not shrunk further than this. The graph turns downwards, or scrolls, instead. */
const SCALE_MIN = 0.72;

interface Place {
  readonly x: number;
  readonly y: number;
}

interface Size {
  readonly width: number;
  readonly height: number;
}

interface Layout extends Size {
  readonly nodes: readonly (Place & Size)[];
  readonly edges: readonly (Place & { readonly points: readonly Place[] })[];
}

let laidOut: { readonly structure: string; readonly across: Layout; readonly down: Layout } | undefined;

function layOut({ parts: components, edges }: Flow, rankdir: 'LR' | 'TB'): Layout {
  const graph = new Graph().setGraph({
    rankdir,
    nodesep: 18,
    ranksep: rankdir === 'LR' ? 44 : 30,
    marginx: 2,
    marginy: 4,
  });
  // By number, since a user's name may be one that an object already has.
  const ids = new Map(components.map(({ id }, i) => [id, `n${i}`]));
  for (const id of ids.values()) graph.setNode(id, { width: NODE_WIDTHS[rankdir], height: NODE_HEIGHT });
  for (const { from, to } of edges) graph.setEdge(ids.get(from)!, ids.get(to)!, { ...LABEL, labelpos: 'c' });
  layout(graph);
  return {
    ...(graph.graph() as Size),
    nodes: [...ids.values()].map((id) => graph.node(id) as Place & Size),
    edges: edges.map(({ from, to }) => graph.edge(ids.get(from)!, ids.get(to)!) as Layout['edges'][number]),
  };
}

export function showGraph(parent: HTMLElement, flow: Flow): void {
  const { parts: components, edges } = flow;
  const structure = JSON.stringify([components.map(({ id }) => id), edges.map(({ from, to }) => [from, to])]);
  if (laidOut?.structure !== structure)
    laidOut = { structure, across: layOut(flow, 'LR'), down: layOut(flow, 'TB') };
  const { width, height, ...places } =
    laidOut.across.width * SCALE_MIN <= parent.clientWidth ? laidOut.across : laidOut.down;
  const style = `width: clamp(${width * SCALE_MIN}px, 100%, ${width}px)`;
  show(
    parent,
    svg(
      'svg',
      { viewBox: `0 0 ${width} ${height}`, style },
      svg('defs', {}, arrowhead('ok'), arrowhead('plain')),
      ...edges.map((edge, i) => drawEdge(edge, places.edges[i]!)),
      ...components.map((component, i) => {
        const { x, y, width, height } = places.nodes[i]!;
        const box = { x: x - width / 2, y: y - height / 2, width, height };
        return svg('foreignObject', box, drawNode(component));
      }),
    ),
  );
}

function arrowhead(tone: Tone): SVGElement {
  const shape = {
    viewBox: '0 0 8 8',
    refX: 7.5,
    refY: 4,
    markerWidth: 5.5,
    markerHeight: 5.5,
    orient: 'auto',
  };
  return svg('marker', { id: `arrow-${tone}`, class: tone, ...shape }, svg('path', { d: 'M0 0L8 4L0 8z' }));
}

function drawEdge({ detail, rowsPerSecond }: Edge, { x, y, points }: Layout['edges'][number]): SVGElement {
  const tone = rowsPerSecond > 0 ? 'ok' : 'plain';
  // Each bend is the control point of a curve that ends halfway to the next.
  const curves = points.slice(1, -1).map((bend, i) => {
    const next = points[i + 2]!;
    return `Q${bend.x} ${bend.y} ${(bend.x + next.x) / 2} ${(bend.y + next.y) / 2}`;
  });
  const [first, last] = [points[0]!, points.at(-1)!];
  return svg(
    'g',
    { class: `edge ${tone}${detail === 'writes' ? ' writes' : ''}` },
    svg('title', {}, detail),
    svg('path', {
      d: `M${first.x} ${first.y}${curves.join('')}L${last.x} ${last.y}`,
      'marker-end': `url(#arrow-${tone})`,
    }),
    svg('text', { x, y: y - 7 }, `${short(rowsPerSecond)}/s`),
    svg('text', { x, y: y + 15, class: 'how' }, clipped(detail, 16)),
  );
}

export function gauge(share: number | null, tone: Tone | 'held', label?: string): HTMLElement | null {
  if (share === null) return null;
  return h(
    'div',
    'gauge',
    label && h('span', 'quiet', label),
    bar(share, tone),
    h('span', '', percent(share)),
  );
}

function drawNode(part: Part): HTMLElement {
  const { id, name, role, tone, busyTone, about, tasks, rows, capacity, backPressure, pending } = part;
  const text = [
    about,
    pending !== null && plural(tasks, 'task'),
    pending !== null && `${short(pending)} pending`,
  ]
    .filter(Boolean)
    .join(' · ');
  const fails = tone === 'bad';
  return h(
    'div',
    { class: `node ${tone}`, title: `${id}\n${text}` },
    h('div', 'title', h('b', '', name), h('span', fails ? 'toned' : 'quiet', fails ? 'failing' : role)),
    h('p', 'quiet', text || `${short(rows)} ${rows === 1 ? 'row' : 'rows'}`),
    gauge(capacity, busyTone, 'busy'),
    gauge(backPressure, 'held', 'waits'),
  );
}

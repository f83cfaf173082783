// The changes that a deploy makes to a program, as plain data. One that no longer fits the program is left out.
import {
  bypassed,
  Graph,
  isComputed,
  isKeyed,
  isJoin,
  isState,
  needsTime,
  isStream,
  isTable,
  pruned,
  takesTables,
} from './graph.mjs';
import { Builder, drawField, drawLag, drawTtl } from './programs.mjs';

export const MEND = { kind: 'functions mended' };
/** Goes back to the program before the last deploy. */
export const UNDO = { kind: 'deploy undone' };

const FUNCTIONS = ['map', 'filter', 'flatMap', 'peek', 'mapAsync'];
const isFunction = (node) => FUNCTIONS.includes(node.op);
const mayExpire = (node) => node.op === 'aggregate' || node.op === 'bolt';

const changed = (nodes, { id, set }) => nodes.map((node) => (node.id === id ? { ...node, ...set } : node));

/** An edit that gives one node other settings. */
const setting = (weight, fits, draw) => ({
  weight,
  fits,
  draw: (node, context) => ({ set: draw(node, context) }),
  apply: changed,
});

const renaming = (weight, fits) =>
  setting(weight, fits, (node, { ids }) => ({ name: `${node.op}${++ids.last}` }));

/** Puts a new node on the way into `id`. */
function inserted(nodes, { id, node }) {
  return nodes.flatMap((other) =>
    other.id === id
      ? [
          { ...node, from: [other.from[0]] },
          { ...other, from: other.from.with(0, node.id) },
        ]
      : [other],
  );
}

function branched(nodes, { id, nodes: added, isFirst }) {
  const place = isFirst ? nodes.findIndex((node) => node.id === id) + 1 : nodes.length;
  return nodes.toSpliced(place, 0, ...added);
}

/** An edit that adds what `build` makes after a node. */
const branching = (weight, fits, build) => ({
  weight,
  fits,
  draw(node, context) {
    const { builder, dice, graph } = context;
    build(node, context);
    return { nodes: builder.nodes.slice(graph.nodes.length), isFirst: dice.chance(0.5) };
  },
  apply: branched,
});

const isTableFunction = (node) => takesTables(node) && !isComputed(node);

function movedUp(nodes, { id }) {
  const node = nodes.find((other) => other.id === id);
  return inserted(bypassed(nodes, id), { id: node.from[0], node });
}

/** Another order of the same nodes, in which those of a lower rank come as early as they can. */
function reordered(nodes, { ranks }) {
  const placed = [];
  const isPlaced = (id) => id === undefined || placed.some((node) => node.id === id);
  const left = nodes.toSorted((a, b) => (ranks[a.id] ?? 0) - (ranks[b.id] ?? 0));
  while (left.length > 0) {
    const index = left.findIndex((node) => [...node.from, node.table].every(isPlaced));
    placed.push(...left.splice(index, 1));
  }
  return placed;
}

/** Without its time, a branch loses the steps and options that need one. */
function withoutEventTime(nodes, { id }) {
  const graph = new Graph(pruned(bypassed(nodes, id)));
  const onWall = (timer) => (timer?.clock === 'wall' ? timer : undefined);
  return graph.nodes.flatMap((node) => {
    if (graph.hasTime(node)) return [node];
    if (needsTime(node)) return [];
    if (node.op !== 'bolt') return [node];
    return [{ ...node, order: undefined, timer: onWall(node.timer), rearm: onWall(node.rearm) }];
  });
}

/** Each has how often it is drawn, the nodes that it fits, what else it draws, and what it does. */
const EDITS = {
  [MEND.kind]: {
    weight: 0,
    apply: (nodes) => nodes.map((node) => ({ ...node, bad: undefined })),
  },
  'function added': {
    weight: 2,
    fits: (node) => node.op !== 'source' && node.op !== 'late',
    draw(_, { builder }) {
      const [op, settings] = builder.functionSettings();
      return { node: builder.make(op, [], settings) };
    },
    apply: inserted,
  },
  'function removed': { weight: 2, fits: isFunction, apply: (nodes, { id }) => bypassed(nodes, id) },
  'function moved': {
    weight: 4,
    fits: (node, graph) => isFunction(node) && isFunction(graph.inputs(node)[0]),
    apply: movedUp,
  },
  'function moved past a state': {
    weight: 4,
    fits: (node, graph) => isFunction(node) && isState(graph.inputs(node)[0]),
    apply: movedUp,
  },
  'name moved past a state': setting(
    4,
    (node, graph) => node.name && node.from.length === 1 && isState(graph.inputs(node)[0]),
    (node, { graph }) => ({ from: [graph.inputs(node)[0].from[0]] }),
  ),
  'state added': {
    weight: 1,
    fits: (node) => node.op === 'sink' || isKeyed(node),
    draw(_, { builder, dice }) {
      const bolt = { order: dice.pick(['eventTime', undefined]), emits: 1 };
      const [op, settings] = dice.chance(0.5) ? ['bolt', bolt] : ['dedupe', { ttl: drawTtl(dice) }];
      return { node: builder.make(op, [], { key: 'own', ...settings }) };
    },
    apply: inserted,
  },
  'state removed': { weight: 3, fits: isState, apply: (nodes, { id }) => bypassed(nodes, id) },
  'branch added': {
    weight: 3,
    fits: (node) => node.op !== 'sink' && isStream(node),
    draw(node, { builder, dice, graph }) {
      const timed =
        node.op === 'source' && dice.chance(0.7) ? builder.eventTime(node, dice.pick(['t', 'u'])) : node;
      const last = builder.step(timed);
      if (!isTable(last)) builder.add('sink', [last]);
      return { nodes: builder.nodes.slice(graph.nodes.length), isFirst: dice.chance(0.5) };
    },
    apply: branched,
  },
  'branch removed': {
    weight: 2,
    fits: (node) => node.op !== 'source',
    apply: (nodes, { id }) => nodes.filter((node) => node.id !== id),
  },
  'branches reordered': {
    weight: 6,
    fits: (node, graph) =>
      graph.readers(node).length > 1 || (node.op === 'source' && node !== graph.nodes[0]),
    draw: (_, { dice, graph }) => ({
      ranks: Object.fromEntries(graph.nodes.map(({ id }) => [id, dice.int(0, 99)])),
    }),
    apply: reordered,
  },
  'state renamed': renaming(3, isState),
  'sink renamed': renaming(1, (node) => node.op === 'sink'),
  'source renamed': renaming(1, (node) => node.op === 'source'),
  'join sides swapped': setting(8, isJoin, (node) => ({ isSwapped: !node.isSwapped })),
  'eventTime removed': { weight: 3, fits: (node) => node.op === 'eventTime', apply: withoutEventTime },
  'lag changed': setting(
    2,
    (node) => node.op === 'eventTime',
    (_, { dice }) => ({ lag: drawLag(dice) }),
  ),
  'ttl added': setting(
    4,
    (node) => mayExpire(node) && !node.ttl,
    (_, { dice }) => ({ ttl: drawTtl(dice) }),
  ),
  'ttl changed': setting(
    4,
    (node) => node.ttl,
    (_, { dice }) => ({ ttl: drawTtl(dice) }),
  ),
  'ttl removed': setting(
    4,
    (node) => mayExpire(node) && node.ttl,
    () => ({ ttl: undefined }),
  ),
  'order changed': setting(
    2,
    (node, graph) => node.op === 'bolt' && graph.hasTime(node),
    (node, { graph }) => ({ order: graph.waits(node) ? 'arrival' : 'eventTime' }),
  ),
  'field added or dropped': setting(
    2,
    (node) => node.isObject && ['aggregate', 'window', 'regroup'].includes(node.op),
    ({ op, fields }, { dice }) => ({
      fields:
        fields.length > 1 && dice.chance(0.5)
          ? fields.slice(1)
          : [...new Set([...fields, drawField(dice, op)])],
    }),
  ),
  'window resized': setting(
    1,
    (node) => node.op === 'window',
    ({ size }) => ({ size: size + 1 }),
  ),
  'keep changed': setting(
    6,
    (node) => node.isLive,
    (_, { dice }) => ({ keep: dice.pick(dice.theme.keeps) }),
  ),
  'table operator added': branching(
    6,
    (node, graph) => isTable(node) && graph.nodes.some(takesTables),
    (node, { builder, dice }) => builder.watch(dice.chance(0.3) ? node : builder.tableStep(node)),
  ),
  'sink added to changes': branching(
    3,
    (node) => node.op === 'changes',
    (node, { builder }) => builder.add('sink', [node]),
  ),
  'table function added': {
    weight: 5,
    fits: takesTables,
    draw: (_, { builder, dice }) => ({
      node: builder.make(dice.pick(['where', 'mapValues']), [], { salt: dice.int(0, 5) }),
    }),
    apply: inserted,
  },
  'table function removed': {
    weight: 5,
    fits: isTableFunction,
    apply: (nodes, { id }) => bypassed(nodes, id),
  },
  'table function changed': setting(
    8,
    (node) => isTableFunction(node) || node.hasOn || node.op === 'regroup',
    ({ op, key, salt }) =>
      op === 'regroup' ? { key: key === 'parity' ? 'own' : 'parity' } : { salt: salt + 1 },
  ),
  'another table': setting(8, takesTables, (node, { dice, graph }) => {
    const earlier = graph.nodes.slice(0, graph.nodes.indexOf(node)).filter(isTable);
    return { from: node.from.with(dice.int(0, node.from.length - 1), dice.pick(earlier).id) };
  }),
  'tables of a join swapped': setting(
    3,
    (node) => node.op === 'tableJoin',
    ({ from }) => ({ from: from.toReversed() }),
  ),
  'table reshaped': setting(
    2,
    (node) => node.op === 'table' || node.op === 'tableJoin' || (node.op === 'regroup' && !node.isObject),
    (node, { dice }) => {
      if (node.op === 'table') return { isVersioned: !node.isVersioned };
      return node.op === 'regroup'
        ? { fields: [drawField(dice, node.op)] }
        : { type: node.type === 'left' ? 'inner' : 'left' };
    },
  ),
};

/** The program after an edit, or nothing if the edit does not fit it. */
export function applyEdit(nodes, edit) {
  const { fits, apply } = EDITS[edit.kind];
  const graph = new Graph(nodes);
  const target = graph.node(edit.id);
  if (fits && !(target && fits(target, graph))) return undefined;
  const next = pruned(apply(nodes, edit));
  return new Graph(next).isValid && JSON.stringify(next) !== JSON.stringify(nodes) ? next : undefined;
}

export function drawEdit(dice, nodes, ids) {
  const graph = new Graph(nodes);
  const targetsOf = ({ fits }) => nodes.filter((node) => fits?.(node, graph));
  const possible = Object.entries(EDITS).filter(([, edit]) => targetsOf(edit).length > 0);
  const kind = dice.weighted(
    Object.fromEntries(possible.map(([name, { weight }]) => [name, dice.theme.edits[name] ?? weight])),
  );
  const target = dice.pick(targetsOf(EDITS[kind]));
  const builder = new Builder(dice, nodes, ids);
  return { kind, id: target.id, ...EDITS[kind].draw?.(target, { dice, graph, ids, builder }) };
}

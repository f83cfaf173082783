// What a run does about a changed program and about resets, as docs/reference/checkpoints.md has it.
import { rowFunction } from '../code.mjs';
import { Graph, isComputed, isState, namesOf } from '../graph.mjs';
import { disarm } from './letters.mjs';
import { Unfixed } from './order.mjs';
import { Pass } from './pass.mjs';
import { keepsSide, newState, nextDue, NO_TIME, remove } from './state.mjs';
import { deployTables, refielded, sharingRefusals, tableObjection } from './table-deploy.mjs';
import { stateOf } from './tables.mjs';
import { latestRead } from './time.mjs';

/** Whether what a state holds would miss a name that it is owed to, or reach one that has had it by another way. */
function isRerouted(old, graph, name, resets) {
  const [before, now] = [old, graph].map((one) => namesOf(one.streamsBelow(one.named(name))));
  const sourcesAbove = (other) => old.above(old.named(other)).filter(({ op }) => op === 'source');
  const kept = namesOf(graph.nodes).filter((other) => old.named(other) && !resets.includes(other));
  return kept.some((other) => {
    if (before.includes(other) || !now.includes(other)) return before.includes(other) !== now.includes(other);
    const feeders = namesOf(graph.feeders(graph.named(other)));
    const lostFeeder = old.feeders(old.named(other)).some((feeder) => !feeders.includes(feeder.name));
    return lostFeeder && sourcesAbove(other).some((source) => sourcesAbove(name).includes(source));
  });
}

/** Whether a function has moved from before a state that passes rows on to behind it, or the other way. */
function isOvertaken(old, graph, name) {
  const changesRows = ({ op }) => ['map', 'flatMap', 'mapAsync', 'filter'].includes(op);
  const [before, now] = [old, graph].map((one) => {
    const node = one.named(name);
    const passesRows = node.op === 'join' || (node.op !== 'session' && one.waits(node));
    const [above, below] = [one.above, one.below].map((side) =>
      (passesRows ? side(node) : []).filter(changesRows).map(rowFunction),
    );
    return {
      above: above.filter((text) => !below.includes(text)),
      below: below.filter((text) => !above.includes(text)),
    };
  });
  return (
    now.below.some((text) => before.above.includes(text)) ||
    now.above.some((text) => before.below.includes(text))
  );
}

/** Why the program may not go on from a stored state, if it may not. */
function objection({ old, graph, resets }, name, state) {
  const { node: before, ttl, feeds, timers, stored } = state;
  const node = graph.named(name);
  const wasUsed = old.named(name) !== undefined;
  const holdsRows = timers.some(({ item }) => item) || stored.some(({ side }) => keepsSide(before, side));
  if (before.isLive && !node) return undefined;
  if (!node) {
    return wasUsed && holdsRows && feeds.some(graph.named) ? 'rows wait in a name that is gone' : undefined;
  }
  if (tableObjection(before, node)) return tableObjection(before, node);
  if (node.size !== before.size) return 'another window';
  if (node.op === 'dedupe' && graph.ttl(node).clock !== ttl.clock)
    return 'a dedupe gains or loses event time';
  if (!node.isSwapped !== !before.isSwapped && stored.length + timers.length + state.values.size > 0)
    return 'the sides of a join are swapped';
  if (wasUsed && (holdsRows || state.windows.length > 0) && isRerouted(old, graph, name, resets))
    return 'what a state holds would go another way';
  if (wasUsed && holdsRows && isOvertaken(old, graph, name)) return 'a function has moved past waiting rows';
  const needsTime = node.op === 'bolt' && timers.some(({ clock }) => clock === 'event');
  return needsTime && !graph.hasTime(node) ? 'a bolt loses its event time' : undefined;
}

/** The names for which a run is refused, each with the reason. */
export function refusals(saved, graph, resets) {
  const old = new Graph(saved.program);
  const textOf = (nodes) => JSON.stringify(nodes.map((node) => ({ ...node, keep: undefined })));
  const isChanged = resets.length > 0 || textOf(old.nodes) !== textOf(graph.nodes);
  if (isChanged && [...saved.states.values()].some(({ hasForgotten }) => hasForgotten))
    throw new Unfixed('a deploy meets forgotten windows');
  const ofStates = [...saved.states].flatMap(([name, state]) => {
    const reason = resets.includes(name) ? undefined : objection({ old, graph, resets }, name, state);
    return reason ? [{ name, reason }] : [];
  });
  return [...ofStates, ...sharingRefusals(saved, graph, resets)];
}

function reset(saved, graph, names) {
  const graphs = [new Graph(saved.program), graph];
  const wasRead = (name) =>
    [...(saved.sources.get(name)?.values() ?? [])].some(({ isRecorded }) => isRecorded);
  const rewound = names.filter(wasRead);
  for (const name of rewound) disarm(saved.letters, name, graphs);
  const armed = saved.letters.filter(({ place }) => place).map(({ place }) => ({ place }));
  const isSource = (name) => graphs.some((one) => one.named(name)?.op === 'source');
  if (rewound.length > 0) for (const name of names.filter(isSource)) disarm(armed, name, graphs);
  if (armed.some(({ place }) => !place)) throw new Unfixed('a source that was never read is rewound');
  for (const name of names) {
    saved.states.delete(name);
    saved.sources.delete(name);
  }
}

/** Gives each eventTime the name under which a source's partitions keep its watermarks. */
function findWatermarks(saved, graph) {
  for (const node of graph.all('eventTime')) {
    const text = rowFunction(node);
    const below = graph.below(node);
    const feeds = [...new Set(namesOf(below))].sort();
    const isKnownAs = (before) =>
      String(before.feeds) === String(feeds) ||
      below.some((other) => before.feeds.includes(other.name) && (isState(other) || text === before.text));
    for (const source of graph.above(node).filter(({ op }) => op === 'source')) {
      const id = `${source.name} ${node.id}`;
      const known = saved.eventTimes.filter((before) => before.id === id && isKnownAs(before));
      if (known.length > 1) throw new Unfixed('an eventTime feeds what two earlier versions of it fed');
      if (known.length === 0) saved.eventTimes.push({ id });
      const record = Object.assign(known[0] ?? saved.eventTimes.at(-1), { text, feeds });
      saved.markNames.set(id, saved.eventTimes.indexOf(record));
    }
  }
}

export function deploy({ saved, graph }, given) {
  const resets = [...given, ...refielded(saved, graph)];
  reset(saved, graph, resets);
  const states = namesOf(graph.nodes.filter(isState));
  const fresh = states.filter((name) => !saved.states.has(name));
  const isAltered =
    resets.length > 0 ||
    states.some((name) => saved.states.has(name) && !namesOf(saved.program).includes(name));
  if (isAltered) saved.isDrained = false;
  if (saved.drain) {
    saved.drain.isPartial ||= isAltered || states.some((name) => !saved.states.has(name));
    remove(saved.drain.left, (name) => !saved.states.has(name) || !states.includes(name));
  }
  for (const node of graph.nodes) {
    const { op, name } = node;
    if (op === 'source' && !saved.sources.has(name)) saved.sources.set(name, new Map());
    if (op === 'sink' && !saved.sinks.has(name)) saved.sinks.set(name, []);
    if (!isState(node)) continue;
    if (!saved.states.has(name)) saved.states.set(name, { ...newState(), ttl: graph.ttl(node) });

    const state = saved.states.get(name);
    const steadyFields = node.fields?.filter((kind) => state.steadyFields?.includes(kind) ?? true);
    state.hasOldFields ||= state.values.size > 0 && String(state.node.fields) !== String(node.fields);
    Object.assign(state, { node, steadyFields, feeds: namesOf(graph.below(node)) });
  }
  deployTables(saved, graph, resets, fresh);
  saved.program = graph.nodes;
  findWatermarks(saved, graph);
}

function changedTtls({ saved, graph }) {
  const isChanged = (node) =>
    JSON.stringify(graph.ttl(node)) !== JSON.stringify(saved.states.get(node.name).ttl);
  return graph.nodes.filter(isState).filter(isChanged);
}

function refill(run) {
  const states = run.graph.nodes.filter(isComputed).map((node) => stateOf(run.saved, node));
  if (!states.some(({ needsRefill }) => needsRefill)) return;
  new Pass(run, 'refill').finish();
  for (const state of states.filter(({ needsRefill }) => needsRefill))
    Object.assign(state, { needsRefill: false, hasOldResults: false });
}

/** Brings the stored keys into line with a ttl that was added, changed or removed, and table operators with their tables. */
export function align(run) {
  const steps = changedTtls(run).map((node) => new Pass(run, 'align').stepOf(node));
  for (const { node, state, ttl } of steps) {
    if (ttl?.clock !== state.ttl?.clock) {
      const written = ttl && (ttl.clock === 'wall' ? run.nowMs : latestRead(run, node));
      if (written === NO_TIME && state.values.size > 0)
        throw new Unfixed('a ttl is added before any event time is read');
      for (const entry of state.values.values()) Object.assign(entry, { written, since: undefined });
      // An aggregate's watermark came with its ttl.
      if (node.op === 'aggregate' && state.ttl)
        Object.assign(state, { watermark: NO_TIME, expiredTo: NO_TIME });
    }
    state.ttl = ttl;
    const isPassed = ({ written }) =>
      written + ttl.ms > state.expiredTo && written + ttl.ms <= state.watermark;
    if (ttl?.clock === 'event' && [...state.values.values()].some(isPassed))
      throw new Unfixed('a new ttl ends within what a drain has passed');
  }
  refill(run);
  for (const { node, state, waits } of steps) {
    if (node.op !== 'aggregate' || waits) continue;
    const pass = new Pass(run, 'align');
    for (let timer; (timer = nextDue(state, 'event', Infinity));) pass.fireInTurn(pass.stepOf(node), timer);
    pass.finish();
  }
}

// What a run does about a changed program and about resets, as docs/checkpoints.md has it.
import { rowFunction } from '../code.mjs';
import { isState } from '../graph.mjs';
import { Unfixed } from './order.mjs';
import { Pass } from './pass.mjs';
import { keepsSide, newState, nextDue, NO_TIME, remove } from './state.mjs';
import { latestRead } from './time.mjs';

const namesOf = (nodes) => nodes.flatMap(({ name }) => name ?? []);

/** Why the program may not go on from a stored state, if it may not. */
function objection(graph, name, state) {
  const { node: before, ttl, feeds, timers, stored } = state;
  const node = graph.named(name);
  if (!node) {
    const holdsRows = timers.some(({ item }) => item) || stored.some(({ side }) => keepsSide(before, side));
    return holdsRows && feeds.some(graph.named) ? 'rows wait in a name that is gone' : undefined;
  }
  if (node.size !== before.size) return 'another window';
  if (node.op === 'dedupe' && graph.ttl(node).clock !== ttl.clock)
    return 'a dedupe gains or loses event time';
  if (!node.isSwapped !== !before.isSwapped && stored.length > 0) return 'the sides of a join are swapped';
  const needsTime = node.op === 'bolt' && timers.some(({ clock }) => clock === 'event');
  return needsTime && !graph.hasTime(node) ? 'a bolt loses its event time' : undefined;
}

/** The names for which a run is refused, each with the reason. */
export function refusals(saved, graph, resets) {
  return [...saved.states].flatMap(([name, state]) => {
    const reason = resets.includes(name) ? undefined : objection(graph, name, state);
    return reason ? [{ name, reason }] : [];
  });
}

function reset(saved, names) {
  for (const name of names) {
    saved.isDrained = false;
    saved.states.delete(name);
    if (saved.drain) remove(saved.drain.left, (other) => other === name);
    const wasRead = [...(saved.sources.get(name)?.values() ?? [])].some(({ isRecorded }) => isRecorded);
    saved.sources.delete(name);
    for (const letter of wasRead ? saved.letters : []) {
      if (!letter.place?.source || letter.place.source === name) letter.place = undefined;
    }
  }
}

function keepWatermarks(saved, graph) {
  for (const node of graph.all('eventTime')) {
    const text = rowFunction(node);
    for (const source of graph.above(node).filter(({ op }) => op === 'source')) {
      const id = `${source.name} ${node.id}`;
      const before = saved.eventTimes.get(id);
      const isKnown = (other) =>
        other.name && before?.feeds.includes(other.name) && (isState(other) || text === before.text);
      const feeds = graph.below(node);
      if (!feeds.some(isKnown))
        for (const { marks } of saved.sources.get(source.name).values()) marks.delete(node.id);
      saved.eventTimes.set(id, { text, feeds: namesOf(feeds) });
    }
  }
}

export function deploy({ saved, graph }, resets) {
  reset(saved, resets);
  for (const node of graph.nodes) {
    const { op, name } = node;
    if (op === 'source' && !saved.sources.has(name)) saved.sources.set(name, new Map());
    if (op === 'sink' && !saved.sinks.has(name)) saved.sinks.set(name, []);
    if (!isState(node)) continue;
    if (!saved.states.has(name)) saved.states.set(name, { ...newState(), ttl: graph.ttl(node) });
    else if (!saved.names.includes(name)) saved.isDrained = false;
    Object.assign(saved.states.get(name), { node, feeds: namesOf(graph.below(node)) });
  }
  saved.names = namesOf(graph.nodes);
  keepWatermarks(saved, graph);
}

function changedTtls({ saved, graph }) {
  const isChanged = (node) =>
    JSON.stringify(graph.ttl(node)) !== JSON.stringify(saved.states.get(node.name).ttl);
  return graph.nodes.filter(isState).filter(isChanged);
}

/** Brings the stored keys into line with a ttl that was added, changed or removed. */
export function alignTtls(run) {
  for (const node of changedTtls(run)) {
    const pass = new Pass(run, 'still');
    const step = pass.stepOf(node);
    const { state, ttl } = step;
    if (node.op === 'aggregate' && !step.waits) {
      for (let timer; (timer = nextDue(state, 'event', Infinity));) {
        if (timer.isTiedInKey) throw new Unfixed('rows of one time wait in no fixed order');
        remove(state.timers, (other) => other === timer);
        pass.fire({ ...step, ttl: undefined }, timer, []);
      }
    }
    if (ttl?.clock !== state.ttl?.clock) {
      const written = ttl && (ttl.clock === 'wall' ? run.nowMs : latestRead(run, node));
      if (written === NO_TIME && state.values.size > 0)
        throw new Unfixed('a ttl is added before any event time is read');
      for (const entry of state.values.values()) Object.assign(entry, { written, since: undefined });
    }
    state.ttl = ttl;
    pass.finish();
  }
}

// What a changed program does to table operators, as docs/reference/tables.md has it.
import { numberFunction, tableFunction } from '../code.mjs';
import { isComputed, namesOf } from '../graph.mjs';
import { Unfixed } from './order.mjs';
import { newState, remove } from './state.mjs';
import { stateOf } from './tables.mjs';

const sinksOf = (graph, node) => namesOf(graph.below(node));

/** Why a stored table does not fit its node, if it does not. */
export function tableObjection(before, node) {
  if (node.op === 'table' && !node.isVersioned !== !before.isVersioned)
    return 'a table gains or loses its version';
  if (node.op === 'tableJoin' && (node.type !== before.type || node.hasOn !== before.hasOn))
    return 'another join of tables';
  const isOther = node.op === 'regroup' && !node.isObject && node.fields[0] !== before.fields[0];
  return isOther ? 'another aggregator over a table' : undefined;
}

/** The stored `changes()` that are left after the resets, and the one among them that a node is. */
function historyOf(saved, graph, node, resets) {
  const kept = saved.histories.filter(({ sinks }) => !sinks.every((name) => resets.includes(name)));
  const own = kept.filter(({ sinks }) => sinks.some((name) => sinksOf(graph, node).includes(name)));
  if (own.length > 1) throw new Unfixed('a changes() feeds what two earlier ones fed');
  return { kept, own: own[0] };
}

/** The sinks of each `changes()` that one of them would not get in full. Resetting them all is the way out. */
export function sharingRefusals(saved, graph, resets) {
  return graph.all('changes').flatMap((node) => {
    const { kept, own } = historyOf(saved, graph, node, resets);
    const isKept = (name) => saved.sinks.has(name) && !resets.includes(name);
    const newcomers = sinksOf(graph, node).filter((name) => !(isKept(name) && own?.sinks.includes(name)));
    const hasLeft = (name) => isKept(name) && kept.some(({ formerSinks }) => formerSinks.includes(name));
    if (!newcomers.some((name) => hasLeft(name) || own?.taken[0].size > 0)) return [];
    const names = new Set([...sinksOf(graph, node), ...(own?.sinks ?? [])]);
    return [...names].map((name) => ({ name, reason: 'a sink would miss changes' }));
  });
}

/** The tables and the functions on the way to an operator, as `text` gives them. */
function waysInto(graph, node, text) {
  const way = (one) => (one.name ? [one.name] : [...way(graph.inputs(one)[0]), text(one)]);
  return JSON.stringify([graph.inputs(node).map(way), text(node)]);
}

function codeOf(node) {
  if (node.op === 'regroup') return [tableFunction(node, 'key'), numberFunction(node)];
  return node.op === 'changes' ? '' : tableFunction(node, node.op === 'tableJoin' ? 'on' : 'fn');
}

/** Whether an operator may hold what an earlier function gave. It then matters which keys each commit writes. */
export function mayHaveOldResults(saved, graph) {
  const states = [...saved.states.values(), ...saved.histories];
  const codes = graph.nodes.filter(isComputed).map((node) => waysInto(graph, node, codeOf));
  return (
    codes.length > 0 &&
    states.some(({ ways, code, hasOldResults }) => hasOldResults || (ways && !codes.includes(code)))
  );
}

/** Comes before the states are brought into line with the program. Gives the aggregates that must start again. */
export function refielded(saved, graph) {
  const fieldsOf = ({ fields }) => String(fields.toSorted());
  return namesOf(
    graph.all('regroup').filter((node) => {
      const before = saved.states.get(node.name)?.node;
      return before && fieldsOf(before) !== fieldsOf(node);
    }),
  );
}

/** Marks the operators that are to be computed from their tables. `fresh` names the states that start empty. */
export function deployTables(saved, graph, resets, fresh) {
  remove(saved.histories, ({ sinks }) => sinks.every((name) => resets.includes(name)));
  const stays = (name) => !resets.includes(name);
  const found = graph.all('changes').map((node) => [node, historyOf(saved, graph, node, []).own]);
  for (const history of saved.histories)
    Object.assign(history, {
      sinks: history.sinks.filter(stays),
      formerSinks: history.formerSinks.filter(stays),
    });
  saved.told = new Map();
  for (const [node, own] of found) {
    const history = own ?? { ...newState(), sinks: [], formerSinks: [] };
    if (!own) saved.histories.push(history);
    const sinks = sinksOf(graph, node);
    const formerSinks = [...history.formerSinks, ...history.sinks].filter((name) => !sinks.includes(name));
    saved.told.set(node.id, Object.assign(history, { sinks, formerSinks }));
  }

  const computed = graph.nodes.filter(isComputed);
  const used = computed.map((node) => stateOf(saved, node));
  for (const state of [...saved.states.values(), ...saved.histories])
    if (!used.includes(state)) state.ways = undefined;
  for (const node of computed) {
    const state = stateOf(saved, node);
    const [ways, code] = [({ op }) => op, codeOf].map((text) => waysInto(graph, node, text));
    state.needsRefill ||= ways !== state.ways || graph.feeders(node).some(({ name }) => fresh.includes(name));
    state.hasOldResults ||= state.code !== undefined && code !== state.code;
    Object.assign(state, { ways, code });
  }
}

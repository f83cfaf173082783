// Tables, as docs/reference/tables.md has them. An operator keeps what it last took in for each key of each input, and its result
// is worked out anew from all of that. Where a value may be absent it is a list of one or none.
import { compile, tableFunction } from '../code.mjs';
import { isComputed } from '../graph.mjs';
import { lift, resultOf } from './aggregators.mjs';
import { Unfixed } from './order.mjs';

const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const call = (node, role, value, key) => compile(tableFunction(node, role))(structuredClone(value), key);
const maybe = (map, key) => (map.has(key) ? [map.get(key)] : []);

export const stateOf = (saved, node) => (node.name ? saved.states.get(node.name) : saved.told.get(node.id));

/** What a named table has for a key, given its entry. */
export const valueIn = (node, entry) =>
  !entry ? [] : [node.op === 'aggregate' ? resultOf(node, entry.value) : entry.value];

/** The step of `table`. A row that wins takes the old value away even if its own then throws. */
export const table = {
  row({ node, state }, { key, row }) {
    const version = node.isVersioned ? call(node, 'version', row) : undefined;
    const held = state.versions.get(key);
    const lead = node.isVersioned && held ? version - held.version : 1;
    const old = state.values.get(key);
    if (lead > 0) {
      state.values.delete(key);
      state.versions.set(key, { version, threw: [row] });
    }
    const value = call(node, 'value', row);
    const winsTie =
      held?.threw || value === null || (old && JSON.stringify(value) > JSON.stringify(old.value));
    if (lead < 0 || (lead === 0 && !winsTie)) return;
    state.versions.set(key, { version });
    if (value === null) state.values.delete(key);
    else state.values.set(key, { value });
  },
};

function take(node, port, value, key) {
  if (node.op === 'where') return call(node, 'fn', value, key) ? [value] : [];
  if (node.op === 'mapValues') return [call(node, 'fn', value, key)];
  if (node.op === 'regroup') return [{ group: call(node, 'key', value, key), part: lift(node, value) }];
  if (node.op === 'changes') return [{ value }];
  return [{ value, to: node.hasOn && port === 0 ? call(node, 'on', value, key) : key }];
}

/** What a letter's way back depends on: the program, whatever its functions throw on. */
export const outlineOf = (graph) => JSON.stringify(graph.nodes.map((node) => ({ ...node, bad: undefined })));

/**
 * Takes a key's value from a table to the operators after it, by the readers that `admits` lets through. The manual
 * does not say whether a key is written if its value stays, so then it is not `isSure`, and must make no difference.
 */
function send(pass, from, { root, key, isSure }, given, admits) {
  for (const reader of pass.graph.tableReaders(from).filter(admits)) {
    const { node, port } = reader;
    const setAside = () => {
      const place = { root: root.name, outline: outlineOf(pass.graph), id: node.id, port, key };
      const letter = { reason: 'error', row: { key, value: given[0] }, place, isOfTable: true };
      if (!isSure && !pass.saved.letters.some((other) => isSame(other.row, letter.row)))
        throw new Unfixed('a function throws on a key that may not have been written');
      pass.saved.letters.push(letter);
    };
    const taken =
      (given.length > 0 && pass.guarded(() => take(node, port, given[0], key), setAside, isSure)?.result) ||
      [];
    if (isComputed(node)) pass.inbox(node).push({ key, port, taken, isSure });
    else send(pass, node, { root, key, isSure }, taken, admits);
  }
}

/** The operators that a reader of a table leads to before any other table. */
const endsOf = (graph, reader) =>
  isComputed(reader.node) ? [reader] : graph.tableReaders(reader.node).flatMap((next) => endsOf(graph, next));

/** Sends on the keys of a named table whose entries are not those of `before`, and all to operators that are refilled. */
export function sendTable(pass, root, before) {
  const { graph, saved, mode } = pass;
  const state = stateOf(saved, root);
  const sendKey = (key, isSure, admits) =>
    send(pass, root, { root, key, isSure }, valueIn(root, state.values.get(key)), admits);
  const isRefilled = (reader) =>
    mode === 'refill' && endsOf(graph, reader).some(({ node }) => stateOf(saved, node).needsRefill);
  const retries = pass.tableRetries.filter((place) => place.root === root.name);
  if (state.hasOldFields && (retries.length > 0 || graph.tableReaders(root).some(isRefilled)))
    throw new Unfixed('an aggregate whose fields have changed is read as a table');
  for (const key of new Set([...before.keys(), ...state.values.keys()])) {
    const [old, now] = [before.get(key), state.values.get(key)];
    sendKey(key, true, isRefilled);
    if (old === now) continue;
    const isSure = !isSame(valueIn(root, old), valueIn(root, now));
    sendKey(key, isSure, (reader) => endsOf(graph, reader).some((end) => !isRefilled(end)));
  }
  for (const { id, port, key } of retries) {
    const isTarget = (reader) => reader.node.id === id && reader.port === port;
    const branch = graph.node(id);
    const isOnWay = (reader) =>
      isTarget(reader) ||
      (!isComputed(branch) && isBelow(graph, reader, branch)) ||
      (!isComputed(reader.node) && graph.tableReaders(reader.node).some(isOnWay));
    sendKey(key, true, isOnWay);
  }
}

/** Whether a reader's input is the function `branch`, or functions of it. */
function isBelow(graph, { node, port }, branch) {
  const input = graph.inputs(node)[port];
  return input === branch || (!input.name && isBelow(graph, { node: input, port: 0 }, branch));
}

function aggregated(node, [rows]) {
  const groups = new Set([...rows.values()].map(({ group }) => group));
  const partsOf = (key) => [...rows.values()].flatMap(({ group, part }) => (group === key ? part : []));
  return new Map([...groups].map((key) => [key, resultOf(node, partsOf(key))]));
}

function joined({ type }, [lefts, rights]) {
  const pairs = new Map();
  for (const [key, { value: left, to }] of lefts) {
    if (rights.has(to) || type !== 'inner') pairs.set(key, { left, right: rights.get(to)?.value ?? null });
  }
  for (const [key, { value: right }] of type === 'outer' ? rights : []) {
    if (!lefts.has(key)) pairs.set(key, { left: null, right });
  }
  return pairs;
}

/** The keys of the result that an input key has a part in. */
function keysOf(node, [first], { key, port }) {
  if (node.op === 'regroup') return maybe(first, key).map(({ group }) => group);
  return port === 0 || !node.hasOn
    ? [key]
    : [...first].flatMap(([left, { to }]) => (to === key ? [left] : []));
}

/** Has an aggregate, join or `changes()` take in what its tables have sent. */
export function compute(pass, node, items) {
  const { saved, graph, mode } = pass;
  const state = stateOf(saved, node);
  const told = new Map(state.taken[0]);
  const touched = new Set(items.flatMap((item) => keysOf(node, state.taken, item)));
  const isRefilled = mode === 'refill' && state.needsRefill;
  if (isRefilled) state.taken = [new Map(), new Map()];
  for (const { key, port, taken, isSure } of items.toSorted((a, b) => b.isSure - a.isSure)) {
    if (!isSure && !isSame(maybe(state.taken[port], key), taken))
      throw new Unfixed('a function has changed, and a key may not have been written');
    if (taken.length > 0) state.taken[port].set(key, taken[0]);
    else state.taken[port].delete(key);
  }
  if (node.op === 'changes') {
    for (const key of new Set([...told.keys(), ...state.taken[0].keys()])) {
      const [before, after] = [told, state.taken[0]].map((rows) =>
        maybe(rows, key).map(({ value }) => value),
      );
      if (isSame(before, after)) continue;
      for (const { node: sink } of graph.readers(node))
        saved.sinks.get(sink.name).push({ key, before, after });
    }
    return;
  }
  for (const item of items) for (const key of keysOf(node, state.taken, item)) touched.add(key);
  const result = (node.op === 'regroup' ? aggregated : joined)(node, state.taken);
  for (const key of new Set([...state.values.keys(), ...result.keys()])) {
    const isKept =
      !isRefilled && !touched.has(key) && isSame(valueIn(node, state.values.get(key)), maybe(result, key));
    if (!result.has(key)) state.values.delete(key);
    else if (!isKept) state.values.set(key, { value: result.get(key) });
  }
}

/** Takes a letter of a table back, if the program is the one that it arose in, and its branch has no look-alike. */
export function retryInTable(pass, letter) {
  const { graph, saved } = pass;
  const { place } = letter;
  const hasTwoSides = ({ from }) => from.every((id) => graph.rootOf(id).name === place.root);
  if (place.outline !== outlineOf(graph) || graph.all('tableJoin').some(hasTwoSides))
    throw new Unfixed('a letter of a table may have lost its branch');
  const node = graph.node(place.id);
  if (node.op !== 'table') return void pass.tableRetries.push(place);
  pass.afterRows(node, (state) => {
    const threw = state.versions.get(place.key)?.threw;
    if (!threw) return;
    const item = { key: place.key, row: threw[0] };
    pass.guarded(
      () => table.row({ node, state }, item),
      () => saved.letters.push({ ...letter }),
    );
  });
}

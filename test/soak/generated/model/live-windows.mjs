// Windows as a table, as docs/reference/time.md has them. A row's key is an array, which the model keeps as its JSON.
import { isComputed } from '../graph.mjs';
import { resultOf } from './aggregators.mjs';
import { stateOf } from './tables.mjs';

const idOf = ({ key, start }) => JSON.stringify([key, start]);

export function putWindow(node, state, window, final) {
  const { start, end, parts } = window;
  const value = { start, end, value: resultOf(node, parts), final };
  state.values.set(idOf(window), { value, parts: parts.length });
}

/** Brings the rows of the open windows up to date. One that has taken no row is not written. */
export function showOpenWindows({ node, state }) {
  const open = new Set(state.windows.map(idOf));
  for (const [id, { value }] of state.values) if (!value.final && !open.has(id)) state.values.delete(id);
  for (const window of state.windows) {
    if (state.values.get(idOf(window))?.parts !== window.parts.length) putWindow(node, state, window, false);
  }
}

const operatorsAfter = (graph, table) =>
  graph.tableReaders(table).flatMap(({ node }) => (isComputed(node) ? [node] : operatorsAfter(graph, node)));

/** No join follows a table with a `keep`. An aggregate keeps what a forgotten row has added, under a key that never comes. */
export function forgetWindows({ graph, saved }) {
  for (const table of graph.nodes.filter(({ keep }) => keep !== undefined)) {
    const state = stateOf(saved, table);
    for (const [id, { value }] of state.values) {
      if (!value.final || value.end + table.keep > state.expiredTo) continue;
      state.values.delete(id);
      state.hasForgotten = true;
      for (const node of operatorsAfter(graph, table)) {
        const [taken] = stateOf(saved, node).taken;
        if (node.op === 'regroup' && taken.has(id)) taken.set(`forgotten ${id}`, taken.get(id));
        taken.delete(id);
      }
    }
  }
}

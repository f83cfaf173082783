// The schedules that are one step simpler than a given one, boldest first.
import { bypassed, Graph, pruned } from './graph.mjs';

const RUN_EXTRAS = [
  'cut',
  'savepoint',
  'restores',
  'reset',
  'advanceMs',
  'retries',
  'drain',
  'renames',
  'migrates',
];
const NODE_EXTRAS = ['bad', 'inPlace', 'rearm', 'timer', 'idleAfter', 'traces', 'lag', 'emits'];

const without = (object, field) =>
  Object.fromEntries(Object.entries(object).filter(([name]) => name !== field));

function* simplerPrograms(nodes) {
  for (const { id } of nodes) yield pruned(nodes.filter((node) => node.id !== id));
  for (const { id, from } of nodes) if (from.length > 0) yield pruned(bypassed(nodes, id));
  for (const [index, node] of nodes.entries()) {
    const set = (changes) => nodes.with(index, { ...node, ...changes });
    for (const field of NODE_EXTRAS)
      if (node[field])
        yield set({ [field]: typeof node[field] === 'number' && field !== 'idleAfter' ? 0 : undefined });
    if (node.ttl && node.op !== 'dedupe') yield set({ ttl: undefined });
    if (node.isObject) for (const kind of node.fields) yield set({ isObject: false, fields: [kind] });
  }
}

function* simplerRuns(run) {
  if (run.workers > 1) yield { ...run, workers: 1 };
  for (const field of RUN_EXTRAS) if (run[field]) yield without(run, field);
  for (const field of Object.keys(run.settings)) yield { ...run, settings: without(run.settings, field) };
  for (const list of ['faults', 'edits', 'rows']) {
    if (run[list]?.length > 1) yield { ...run, [list]: [] };
    for (const index of run[list]?.keys() ?? []) yield { ...run, [list]: run[list].toSpliced(index, 1) };
  }
}

export function* simplifications(schedule) {
  const { program, runs } = schedule;
  if (schedule.endsWithTicks) yield without(schedule, 'endsWithTicks');
  for (let index = runs.length - 1; index >= 0 && runs.length > 1; index--)
    yield { ...schedule, runs: runs.toSpliced(index, 1) };
  for (const nodes of simplerPrograms(program))
    if (new Graph(nodes).isValid) yield { ...schedule, program: nodes };
  for (const [index, run] of runs.entries()) {
    for (const simpler of simplerRuns(run)) yield { ...schedule, runs: runs.with(index, simpler) };
  }
}

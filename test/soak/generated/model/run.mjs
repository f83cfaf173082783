// The model: what the manual says that a run does. It has no batches, workers, store or faults, and shares no code
// with the engine. Of the real run it is told only how far that got, and where results may depend on them, its cuts.
import { align, deploy } from './deploy.mjs';
import { Unfixed } from './order.mjs';
import { Pass } from './pass.mjs';
import { retry } from './retry.mjs';
import { lastDue, NO_TIME, remove } from './state.mjs';
import { STEPS } from './steps.mjs';
import { mayHaveOldResults } from './table-deploy.mjs';

/** All that outlives a run. It is plain data, so a copy is a savepoint. */
export const nothingSaved = () => ({
  /** By source and partition: { offset, marks, activeMs }. */
  sources: new Map(),
  states: new Map(),
  sinks: new Map(),
  /** What each eventTime has been known by, and which of those it is now. */
  eventTimes: [],
  markNames: new Map(),
  letters: [],
  /** What each `changes()` has told its sinks, and by id which of those the program has. */
  histories: [],
  told: new Map(),
  /** As it was last run. */
  program: [],
  rowsRead: 0,
  /** What reading the input again would not repeat. */
  wasLateByOthers: false,
  hasNewPartitions: false,
  /** One that is unfinished: { left, horizon, isPartial }. */
  drain: undefined,
  isDrained: false,
});

export function dependsOnCuts({ saved, graph }) {
  const holdsOldRows = (node) =>
    node.op === 'bolt' && !graph.waits(node) && saved.states.get(node.name)?.timers.length > 0;
  const hasWallTimers = (node) => saved.states.get(node.name)?.timers.some(({ clock }) => clock === 'wall');
  return (
    graph.nodes.some((node) => graph.dependsOnCuts(node) || holdsOldRows(node) || hasWallTimers(node)) ||
    mayHaveOldResults(saved, graph)
  );
}

/** Reads each partition of these sources up to where `cut` says, or with no cut to its end. */
function read(run, mode, sources, cut) {
  const { saved, graph, inputs, nowMs } = run;
  const pass = new Pass(run, mode);
  const hasRead = saved.rowsRead > 0;
  const notesIdleness = graph.nodes.some(({ idleAfter }) => idleAfter);
  for (const node of sources) {
    const partitions = saved.sources.get(node.name);
    for (const [id, rows] of Object.entries(inputs[node.name])) {
      saved.hasNewPartitions ||= !partitions.has(id) && hasRead;
      if (!partitions.get(id)?.isRecorded)
        partitions.set(id, { source: node.name, offset: 0, marks: new Map(), activeMs: nowMs });
      const partition = partitions.get(id);
      const end = cut ? (cut.get(`${node.name} ${id}`) ?? partition.offset) : rows.length;
      for (const row of rows.slice(partition.offset, end)) {
        const rank = { source: node.name, partition: id, serial: saved.rowsRead++, branch: '' };
        pass.emit(node, { time: NO_TIME, lanes: [`${node.name} ${id}`], rank, partition }, row);
        Object.assign(partition, { offset: end, activeMs: nowMs, isRecorded: true });
        saved.isDrained = false;
      }
      partition.isRecorded ||= notesIdleness;
      partition.hasMore = end < rows.length;
    }
  }
  return pass.finish();
}

/** Fires the timers that a pass has left due. `isLast` says that no rows could have come between. */
function settle(run, pass, isLast) {
  if (pass.leavesTimers && !isLast) throw new Unfixed('timers on two clocks race with rows');
  while (pass.leavesTimers) pass = new Pass(run, 'still').finish();
}

function readSources(run, mode, sources, cuts) {
  const own = cuts.filter(
    (cut) => !cut || sources.some(({ name }) => [...cut.keys()].some((id) => id.startsWith(`${name} `))),
  );
  const all = own.length > 0 ? own : [new Map()];
  for (const cut of all) {
    const pass = read(run, mode, sources, cut);
    settle(run, pass, mode === 'read' && cut === all.at(-1));
    // The run reads once more, which passes on the watermarks that those timers held back.
    if (pass.leavesTimers) settle(run, read(run, mode, sources, cut), true);
  }
}

/** Starts a drain or goes on with one. It is cut short after the state `lastName`, if that is given. */
function drain(run, lastName) {
  const { saved, graph } = run;
  const states = graph.nodes.filter((node) => graph.keepsWatermark(node));
  const reach = (horizon, node) => {
    for (const clock of ['event', 'wall'])
      horizon[clock] = Math.max(horizon[clock], lastDue(node, saved.states.get(node.name), clock));
  };
  if (!saved.drain) {
    const horizon = { event: NO_TIME, wall: NO_TIME };
    for (const node of states) reach(horizon, node);
    if (saved.isDrained || Math.max(horizon.event, horizon.wall) === NO_TIME) return;
    saved.drain = { left: states.map(({ name }) => name), horizon };
  }
  const { left, horizon } = saved.drain;
  for (const node of states.filter(({ name }) => left.includes(name))) {
    reach(horizon, node);
    for (let isDue = true; isDue;) {
      const before = { ...horizon };
      const { leavesTimers } = new Pass(run, 'drain', { name: node.name, horizon }).finish();
      isDue = leavesTimers || horizon.event > before.event || horizon.wall > before.wall;
    }
    remove(left, (name) => name === node.name);
    if (node.name === lastName) return;
  }
  new Pass(run, 'drain').finish();
  Object.assign(saved, { drain: undefined, isDrained: !saved.drain.isPartial });
}

/**
 * Changes `run.saved` as the run does, or throws `Stopped`. Each of the `cuts` says how far partitions were read, and
 * `undefined` is to their ends. A run that ended early has a `last`: { phase, name }.
 */
export function perform(run, { resets, retries, drains, cuts, last }) {
  const { saved, graph } = run;
  deploy(run, resets);
  if (last?.phase === 'start') return;
  align(run);
  if (saved.drain) drain(run);
  const sources = graph.all('source');
  const tables = sources.filter(({ bootstrap }) => bootstrap);
  if (tables.length > 0) readSources(run, 'tables', tables, cuts);
  if (last?.phase === 'tables') return;
  const pass = retries && retry(run, dependsOnCuts(run));
  if (pass) settle(run, pass, false);
  const others = sources.filter(({ bootstrap }) => !bootstrap);
  readSources(run, 'read', others, cuts);
  if (drains && last?.phase !== 'read') drain(run, last?.name);
}

/** What `leister query` shows of each state. Those that are no longer in the program keep their data. */
export function shownStates(saved) {
  return [...saved.states].map(([name, state]) => [name, STEPS[state.node.op].shows(state.node, state)]);
}

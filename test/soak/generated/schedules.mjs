// A schedule is a program and a few runs, each with its input, settings, faults and the operator's actions before it.
import fc from 'fast-check';
import { FAULT_KINDS, FAULTS } from '../../../dist/testing/simulator/faults.js';
import { Dice } from './dice.mjs';
import { applyEdit, drawEdit, MEND, UNDO } from './edits.mjs';
import { Graph } from './graph.mjs';
import { withProduction } from './production.mjs';
import { drawProgram } from './programs.mjs';
import { simplifications } from './shrink.mjs';

/** How many keys a changed ttl is applied to in one batch, at the smallest `pageRows`. */
const KEYS_IN_A_PAGE = 10;

const TINY = {
  cacheBytes: [1, 300, 2000],
  batchBytes: [200, 1500, 4000],
  chunkRowsMax: [1, 2],
  firesMax: [1, 2],
  rangeRows: [1, 2],
  pageRows: [1, 2],
  lookahead: [1, 2],
};

/** `time.now` is the event time that the input has reached. Rows are a little out of order, and a few far. */
function drawRows(dice, graph, time, most) {
  const keys = dice.pick([['a'], ['a', 'b'], ['a', 'b'], ['a', 'b', 'c', 1]]);
  const hasManyKeys = most > KEYS_IN_A_PAGE;
  const sources = graph.all('source');
  return dice.some(hasManyKeys ? most : Math.ceil(most / 2), most, (_, index) => {
    const source = dice.pick(sources);
    time.now += dice.pick([0, 0, 0, 1, 1, 2, 3, 7]);
    const usual = Math.max(0, time.now - dice.pick([0, 0, 0, 0, 1, 2, 8]));
    const t = dice.chance(0.01) ? dice.pick(['never', 1e9]) : usual;
    const row = {
      k: hasManyKeys ? `k${index}` : dice.pick(keys),
      t,
      u: usual + time.skew + dice.int(0, 1),
      v: dice.int(0, 49),
    };
    return { source: source.id, partition: `p${dice.int(1, source.partitions)}`, row };
  });
}

function drawFault(dice, drains) {
  const kind = dice.pick(FAULT_KINDS.filter((one) => drains || one !== 'crash-in-drain'));
  return {
    kind,
    txid: dice.pick([1, 1, 1, 2, 2, 3]),
    skip: dice.int(0, FAULTS[kind].chances - 1),
    variant: dice.int(0, 150),
  };
}

function drawLimits(dice, graph) {
  // A batch that fires only some of its timers is a cut that the model cannot follow.
  const followsCuts = graph.nodes.some((node) => graph.dependsOnCuts(node));
  const share = (limit) =>
    followsCuts && (limit === 'firesMax' || limit === 'batchBytes')
      ? 0.02
      : (dice.theme.limits[limit] ?? 0.2);
  const chosen = Object.entries(TINY).filter(([limit]) => dice.chance(share(limit)));
  return Object.fromEntries(chosen.map(([limit, sizes]) => [limit, dice.pick(sizes)]));
}

/** Draws what is deployed before a run, and notes in `versions` what the program then is, if none is refused. */
function drawEdits(dice, versions, ids, last) {
  const edits = [];
  let nodes = versions.at(-1);
  if (versions.length > 1 && dice.chance(dice.theme.undo)) {
    versions.push(versions.at(-2));
    return [UNDO];
  }
  const wanted = dice.pick(last.cut?.inDrain ? [0, 1, 1] : dice.theme.editCount);
  if (nodes.some(({ bad }) => bad) && dice.chance(0.75)) {
    edits.push(MEND);
    nodes = applyEdit(nodes, MEND);
  }
  for (let tries = 0, left = wanted; left > 0 && tries < 6; tries++) {
    const edit = drawEdit(dice, nodes, ids);
    const next = applyEdit(nodes, edit);
    if (!next) continue;
    edits.push(edit);
    nodes = next;
    left--;
  }
  if (edits.length > 0) versions.push(nodes);
  return edits;
}

function drawActions(dice, runs, edits, graph) {
  const last = runs.at(-1);
  const usesClock = graph.nodes.some(
    (node) =>
      node.idleAfter || graph.ttl(node)?.clock === 'wall' || node.timer || node.op === 'processingTime',
  );
  const hadLetters = runs.some(({ onError }) => onError === 'dead-letter');
  const what = dice.weighted({ state: 2, source: 3, everything: 2, unused: 1 });
  return {
    edits,
    wayOut: dice.pick(['go back', 'reset', 'drain']),
    restores: runs.some(({ savepoint }) => savepoint) && dice.chance(0.5),
    reset: dice.chance(last.cut?.inDrain ? 0.5 : dice.theme.reset)
      ? { what, pick: dice.int(0, 9) }
      : undefined,
    advanceMs: dice.chance(usesClock ? 0.6 : 0.1) ? dice.pick([1, 2, 4, 9, 20]) : 0,
    retries: dice.chance(hadLetters ? (edits.includes(MEND) ? 0.85 : 0.4) : 0.02),
  };
}

function drawSchedule(dice) {
  const { theme } = dice;
  const ids = { last: 0 };
  const versions = [drawProgram(dice, ids)];
  const time = { now: dice.int(0, 9), skew: dice.pick([0, 4, 30]) };
  const runs = [];
  for (let left = dice.pick(theme.runs); left > 0; left--) {
    const last = runs.at(-1);
    const edits = last && drawEdits(dice, versions, ids, last);
    const graph = new Graph(versions.at(-1));
    if (last?.drain && dice.chance(0.6)) time.now += 15;
    if (last && dice.chance(theme.timeGoesBack)) time.now = Math.max(0, time.now - 12);
    const drain = dice.chance(left === 1 ? theme.lastDrain : theme.drain);
    const inDrain = drain && dice.chance(0.8);
    const isCut = left > 1 && dice.chance(drain ? theme.cutDrain : 0.1);
    const isFlawed = graph.nodes.some(({ bad }) => bad);
    const actions = last && drawActions(dice, runs, edits, graph);
    // A retry that is started again would take the letters that it has made itself.
    const mayRestart = !(isFlawed && actions?.retries);
    runs.push({
      ...actions,
      rows: drawRows(dice, graph, time, dice.pick(last ? theme.laterRows : theme.firstRows)),
      drain,
      onError: isFlawed && dice.chance(theme.setsAside) ? 'dead-letter' : 'stop',
      workers: dice.pick(theme.workers),
      settings: {
        ...(dice.chance(0.3) && { batchSize: dice.pick([1, 2, 3, 5]) }),
        ...(dice.chance(0.3) && { overlap: true }),
        ...(isFlawed && { retries: dice.int(0, 1) }),
        ...drawLimits(dice, graph),
      },
      faults: mayRestart && dice.chance(theme.faults) ? dice.some(1, 3, () => drawFault(dice, drain)) : [],
      cut:
        mayRestart && isCut
          ? { by: dice.pick(['stop', 'kill']), inDrain, commits: dice.pick([1, 1, 2]) }
          : undefined,
      savepoint: left > 2 && dice.chance(0.2),
    });
  }
  const renews = versions
    .at(-1)
    .some(({ timer, rearm }) => rearm && [timer, rearm].some((one) => one?.clock === 'wall'));
  return {
    seed: dice.int(1, 2 ** 20),
    program: versions[0],
    runs,
    endsWithTicks: renews && dice.chance(0.5),
  };
}

export class Schedules extends fc.Arbitrary {
  constructor(hasTables, vary, inProduction = false) {
    super();
    this.inProduction = inProduction;
    this.hasTables = hasTables;
    this.vary = vary;
  }

  generate(random) {
    const dice = new Dice(random, this.hasTables, this.vary);
    const schedule = drawSchedule(dice);
    const drawn = this.inProduction ? withProduction(dice, schedule, () => drawFault(dice, false)) : schedule;
    return new fc.Value(drawn, undefined);
  }

  canShrinkWithoutContext() {
    return true;
  }

  shrink(schedule) {
    return new fc.Stream(simplifications(schedule)).map((simpler) => new fc.Value(simpler, undefined));
  }
}

export const schedules = new Schedules(false);

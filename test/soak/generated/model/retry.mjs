// --retry-dead-letters, as docs/reference/checkpoints.md has it.
import { compile, keyFunction } from '../code.mjs';
import { resultOf } from './aggregators.mjs';
import { isAsEmitted, isRewired, pathBack } from './letters.mjs';
import { Unfixed } from './order.mjs';
import { Pass } from './pass.mjs';
import { remove } from './state.mjs';
import { retryInTable } from './tables.mjs';

function take({ saved, met }, letter, how) {
  remove(saved.letters, (other) => other === letter);
  saved.isDrained = false;
  met('letters', how);
}

/** A timer, or a row that had waited, goes back to its state. */
function retryInState(pass, letter) {
  const { graph } = pass;
  const { root, timer } = letter.place;
  const node = graph.named(root);
  if (!node) return false;
  if (node.op === 'aggregate' ? !graph.waits(node) : timer.clock === 'event' && !graph.hasTime(node))
    throw new Unfixed('a letter of a state that no longer follows event time');
  if (isRewired(graph, letter.place, node)) return false;
  take(pass, letter, `retried in ${node.op}`);
  pass.recall(node, timer);
  return true;
}

/** The branch under newValues gets the key's present value, once. */
function retryUpdate(pass, letter, path, sent) {
  const { node } = path[0];
  const { updateOf: key, time } = letter;
  const branch = path.slice(0, 1 + path.findIndex((step, index) => index > 0 && step.node.op !== 'merge'));
  const id = JSON.stringify([key, branch.map((step) => [step.node.id, step.port])]);
  pass.afterRows(node, ({ values }) => {
    if (!values.has(key)) return;
    take(pass, letter, 'replaced by the present value');
    if (sent.has(id)) return;
    sent.add(id);
    pass.enter({
      row: { key, value: resultOf(node, values.get(key).value) },
      time,
      lanes: [],
      updateOf: key,
      path: branch,
    });
  });
}

/** A lookup sees the rows that the same retry brings to its table. */
function retryLookup(pass, letter, path) {
  const { node } = path[0];
  const { row } = letter.row;
  const key = compile(keyFunction({ ...node, bad: undefined }, 0))(row);
  take(pass, letter, 'looked up again');
  pass.afterRows(pass.graph.node(node.table), () =>
    pass.enter({ row: pass.lookUp(node, key, row), time: letter.time, lanes: [], path }),
  );
}

function retryOnBranch(pass, letter, sent) {
  const path = pathBack(pass.graph, letter.place);
  if (!path) return false;
  const { op } = path[0].node;
  if (op === 'aggregate') retryUpdate(pass, letter, path, sent);
  else if (op === 'query' && isAsEmitted(path)) retryLookup(pass, letter, path);
  else {
    take(pass, letter, 'retried');
    pass.enter({ row: letter.row, time: letter.time, lanes: [], path });
  }
  return true;
}

/** Gives the pass that the letters took, if any could be retried. */
export function retry(run, dependsOnCuts) {
  const pass = new Pass(run, 'retry');
  const sent = new Set();
  const hasTimers = run.saved.letters.some(({ place }) => place?.timer);
  let retried = 0;
  for (const letter of run.saved.letters.filter(({ place }) => place)) {
    if (letter.place.outline) {
      retryInTable(pass, letter);
      take(pass, letter, 'retried in a table');
      retried++;
    } else if (letter.place.timer ? retryInState(pass, letter) : retryOnBranch(pass, letter, sent)) retried++;
    else run.met('letters', 'stays: its branch has changed');
  }
  if (
    retried > 1 &&
    run.isPageCut &&
    (dependsOnCuts ||
      hasTimers ||
      run.graph.all('query').length > 0 ||
      run.graph.all('aggregate').some((node) => run.graph.streamReaders(node).length > 0))
  )
    throw new Unfixed('letters are retried in several batches');
  return retried > 0 ? pass.finish() : undefined;
}

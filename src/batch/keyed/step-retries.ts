// The dead letters that re-enter in a keyed task.
import { decode } from '../../base/codec.ts';
import { encodeKey } from '../../base/key.ts';
import type { Input } from '../../contracts/operator.ts';
import { allNodes, takesTable } from '../../contracts/plan.ts';
import type { NodeLetter } from '../chain/chain.ts';
import { NO_TIME } from '../protocol.ts';
import { madeRows } from './chunk-reader.ts';
import type { StepRun } from './step-run.ts';
import type { TimerRun } from './timer-run.ts';

/** `timers` is given for the step that owns the state. */
export async function retryInStep(run: StepRun, timers: TimerRun | undefined): Promise<void> {
  const { chain, step } = run;
  if (chain.work.batch.mode.kind !== 'retry') return;
  for (const { letter, retry } of chain.retries()) {
    if (retry.at === 'timer' && retry.name === step.name)
      await timers?.retry(letter, retry.clock, retry.timer);
    if (retry.at === 'entry' && retry.name === step.name && timers && run.owns(retry.key)) {
      const node = chain.wiring.shuffles.find((one) => one.step === chain.step)!;
      const rows = madeRows(node, [retry.key], decode(letter.row));
      chain.takeLetter(letter, NO_TIME);
      await run.applyRows({ ...rows, origin: letter.origin, retries: retry.subkey });
    }
  }
  const updated = new Set<string>();
  const ofTable = new Set(allNodes(step.nodes.filter(takesTable)).map(({ id }) => id));
  for (const letter of chain.retriesAtNodes().filter(({ retry }) => !ofTable.has(retry.node))) {
    if (step.operator.emitsUpdates) await retryUpdate(run, letter, updated);
    else if (letter.retry.stamp !== undefined) await retryChange(run, letter);
    else if (timers || !(await retryLookup(run, letter))) {
      // Every task has the nodes, so the first does it.
      if (chain.work.context.taskIndex === 0) chain.reenter(letter);
    }
  }
}

/** The letter's row, if it is still the one that the step emitted. */
function emittedRowOf(
  { chain }: StepRun,
  { letter, retry }: NodeLetter,
): Record<string, unknown> | undefined {
  const { above } = chain.wiring.outline.places.find(({ node }) => node.id === retry.node)!;
  const isAsEmitted = above.every(
    ([kind]) => kind === 'filter' || kind === 'peek' || kind === 'processingTime',
  );
  return isAsEmitted ? (decode(letter.row) as Record<string, unknown>) : undefined;
}

function tell({ chain }: StepRun, { letter }: NodeLetter, what: string): void {
  chain.work.env.notify({ kind: 'notice', message: `Dead letters of ${letter.operator} ${what}` });
}

/** Takes the row that the last call emitted. */
function takeEmit({ scope }: StepRun): unknown {
  const [row] = scope.rows;
  scope.undo();
  return row;
}

/** A row of `newValues()` may be out of date by now, so its branch gets the key's present value in its place. */
async function retryUpdate(run: StepRun, letter: NodeLetter, updated: Set<string>): Promise<void> {
  const { chain, scope, cells, task, step } = run;
  const { retry } = letter;
  const row = emittedRowOf(run, letter);
  const key = retry.key ?? (row?.key === undefined ? undefined : encodeKey(row.key));
  if (key !== undefined && !run.owns(key)) return;
  while (key !== undefined && !cells.want(key, '')) await cells.load();
  if (key === undefined || cells.get(key, '') === undefined) {
    return tell(run, letter, `stay as they are: they are values of "${step.name}" that may be out of date.`);
  }
  const branch = step.nodes.find((first) => allNodes([first]).some(({ id }) => id === retry.node))!.id;
  if (updated.has(`${key}\n${branch}`)) return chain.takeLetter(letter.letter, retry.time);
  updated.add(`${key}\n${branch}`);
  scope.key = key;
  task.onFlush!(retry.time, scope, '');
  chain.reenter({ letter: letter.letter, retry: { ...retry, node: branch, key } }, takeEmit(run));
}

/** An old change would undo newer ones in a copy of the table, and the present value would spoil a sum of differences. */
async function retryChange(run: StepRun, letter: NodeLetter): Promise<void> {
  const { key, stamp } = letter.retry;
  if (!run.owns(key!)) return;
  while (!run.cells.want(key!, '')) await run.cells.load();
  if (run.stampOf(key!) === stamp) return run.chain.reenter(letter);
  tell(
    run,
    letter,
    'stay as they are where their key has changed again since. What overwrites by key has no need of them; ' +
      'reset what adds up the changes, and it starts again with an insert for each row.',
  );
}

/** Looks the row of a letter under a `stateQuery` up again. Says `false` if it cannot. */
async function retryLookup(run: StepRun, letter: NodeLetter): Promise<boolean> {
  const { chain, scope, cells, task, step } = run;
  const { time } = letter.retry;
  const key = lookupKeyOf(run, letter);
  if (key === undefined) {
    const what = `hold what stateQuery looked up in "${step.name}" when they were set aside, and are retried with that.`;
    tell(run, letter, `${what} To have rows looked up again, throw in the step right after stateQuery.`);
    return false;
  }
  if (!run.owns(key)) return true;
  const value = emittedRowOf(run, letter)!.row;
  const input: Input = {
    port: 0,
    value,
    text: '',
    time,
    lastTime: time,
    order: '',
    lane: '',
    place: '',
    origin: '',
  };
  scope.key = key;
  for (task.needs(input, scope); cells.isMissing; task.needs(input, scope)) await cells.load();
  task.onRow(input, scope);
  chain.reenter(letter, takeEmit(run));
  return true;
}

function lookupKeyOf(run: StepRun, letter: NodeLetter): string | undefined {
  const { wiring, step } = run.chain;
  const emitted = emittedRowOf(run, letter);
  try {
    return emitted && encodeKey(wiring.shuffles.find((node) => node.step === step)!.key(emitted.row));
  } catch {
    // The function no longer takes this row, so the old answer is all there is.
    return undefined;
  }
}

// The dead letters that re-enter in a keyed task.
import type { Input } from '../contracts/operator.ts';
import { decode } from '../core/codec.ts';
import { encodeKey } from '../core/key.ts';
import type { NodeLetter } from './flow/flow.ts';
import type { StepRun } from './step-run.ts';
import type { TimerRun } from './timer-run.ts';

export async function retryInStep(run: StepRun, timers: TimerRun | undefined): Promise<void> {
  const { flow, step } = run;
  if (flow.work.batch.mode.kind !== 'retry') return;
  for (const { letter, retry } of flow.retries()) {
    if (retry.at === 'timer' && retry.name === step.name)
      await timers?.retry(letter, retry.clock, retry.timer);
  }
  for (const letter of flow.retriesAtNodes()) {
    const key = timers ? undefined : lookupKeyOf(run, letter);
    // Every task has the nodes, so the first does it, unless the letter needs a key's state.
    if (key === undefined ? flow.work.context.taskIndex !== 0 : !run.owns(key)) continue;
    if (key === undefined) flow.reenter(letter);
    else flow.reenter(letter, await lookUp(run, key, letter));
  }
}

const rowOf = ({ letter }: NodeLetter): unknown => (decode(letter.row) as { row: unknown }).row;

/** For a letter under a `stateQuery`: its key, if it is still the `{ row, value }` that came out of that. */
function lookupKeyOf({ flow, step }: StepRun, letter: NodeLetter): string | undefined {
  const { wiring, work } = flow;
  const { above } = wiring.outline.places.find(({ node }) => node.id === letter.retry.node)!;
  if (above.every(([kind]) => kind === 'filter' || kind === 'peek' || kind === 'processingTime')) {
    try {
      return encodeKey(wiring.shuffles.find((node) => node.step === flow.step)!.key(rowOf(letter)));
    } catch {
      // The function no longer takes this row, so the old answer is all there is.
    }
  }
  const message =
    `Dead letters of ${letter.letter.operator} hold what stateQuery looked up in "${step.name}" when they were set ` +
    'aside, and are retried with that. To have rows looked up again, throw in the step right after stateQuery.';
  work.env.notify({ kind: 'notice', message });
  return undefined;
}

async function lookUp({ task, scope, cells }: StepRun, key: string, letter: NodeLetter): Promise<unknown> {
  const { time } = letter.retry;
  const input: Input = { port: 0, value: rowOf(letter), time, lastTime: time, order: '', origin: '' };
  scope.key = key;
  for (task.needs(input, scope); cells.isMissing; task.needs(input, scope)) await cells.load();
  task.onRow(input, scope);
  const [answer] = scope.rows;
  scope.undo();
  return answer;
}

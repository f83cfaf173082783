// On a cluster a replaced coordinator may live on, and shares the store's ownership with its successor. Either may
// commit, but each recovery fences the other, so a coordinator first makes sure that it is its turn.
import { backoffMs, sleep } from '../../base/clock.ts';
import { COMMITTER, sinkComponent } from '../wiring.ts';
import type { Coordinator } from './coordinator.ts';

const ROLL_MS_FIRST = 500;
const ROLL_MS_MAX = 4000;
const ROLLS_BEFORE_NOTICE = 5;

/** `own` is the attempt that this coordinator last began. It returns early if the run is stopping. */
export async function awaitTurn(coordinator: Coordinator, own: number | undefined): Promise<void> {
  await callRoll(coordinator);
  if (own !== undefined) await standBy(coordinator, own);
}

/**
 * Waits until every task has answered one call. Acks go to the successor, so a replaced coordinator gets no further.
 * Nor does one whose batch would be lost: a task is still starting, or has stopped on an error.
 */
async function callRoll({ wiring, env, context, tracker, stopping }: Coordinator): Promise<void> {
  const sinks = wiring.plan.sinks.map(({ name }) => sinkComponent(name));
  const tasks = [COMMITTER, ...wiring.states, ...wiring.readers, ...sinks].flatMap((id) =>
    context.tasksOf(id),
  );
  const answered = new AbortController();
  const answer = (): void => answered.abort();
  stopping.addEventListener('abort', answer);
  for (let calls = 1; !answered.signal.aborted && !stopping.aborted; calls++) {
    if (calls === ROLLS_BEFORE_NOTICE)
      env.notify({ kind: 'notice', message: 'Waiting for every task to answer.' });
    void tracker.track(tasks.map((task) => [task, { kind: 'roll' }])).then((all) => all && answer());
    await sleep(env.clock, backoffMs(calls, ROLL_MS_FIRST, ROLL_MS_MAX), answered.signal);
  }
  stopping.removeEventListener('abort', answer);
}

/** A rival with a whole set of tasks has recovered since. It is left alone for as long as it keeps committing. */
async function standBy({ env, stopping }: Coordinator, own: number): Promise<void> {
  for (let txid; !stopping.aborted;) {
    const head = await env.store.head();
    if (head.attempt === own || head.owner !== env.cluster!.owner || head.txid === txid) return;
    txid = head.txid;
    await sleep(env.clock, 2 * env.settings.timeoutMs, stopping);
  }
}

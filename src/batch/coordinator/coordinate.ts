import { backoffMs, sleep } from '../../base/clock.ts';
import { formatDuration } from '../../base/duration.ts';
import { refuse } from '../../base/errors.ts';
import type { TaskContext } from '../../core/topology.ts';
import { Cut, Failures } from '../failures.ts';
import { Pace } from '../meter.ts';
import type { BatchEnv } from '../protocol.ts';
import type { Wiring } from '../wiring.ts';
import { Attempt } from './attempt.ts';
import { BatchSize } from './batch-size.ts';
import { convert } from './convert.ts';
import type { Memory, Tracker } from './coordinator.ts';
import { drain } from './drain.ts';
import { ProcessingClock } from './processing-clock.ts';
import { Quiet } from './quiet.ts';
import { bootstrap, readOn, readToEnd } from './reading.ts';
import { retryLetters } from './retry-letters.ts';
import { awaitTurn } from './turn.ts';

/** Runs attempts until the pipeline is finished or must stop. Any failure leads to a new attempt. */
export async function coordinate(
  wiring: Wiring,
  env: BatchEnv,
  context: TaskContext,
  tracker: Tracker,
  closed: AbortSignal,
): Promise<void> {
  const { store, clock, settings } = env;
  const owner =
    env.cluster?.owner ?? [0, 1].map(() => Math.floor(env.random() * 2 ** 32).toString(36)).join('-');
  const stopping = new AbortController();
  for (const signal of [env.stopSignal, closed]) {
    if (signal.aborted) stopping.abort();
    signal.addEventListener('abort', () => stopping.abort(), { once: true });
  }
  const failures = new Failures(env);
  const pace = new Pace(context, clock, env.onMended);
  const memory: Memory = {
    size: new BatchSize(settings.timeoutMs, wiring.nodes, env.slicer),
    ceilings: {},
    failures: 0,
    nowMs: -Infinity,
    processing: new ProcessingClock(wiring, env),
    quiet: new Quiet(wiring, clock),
  };
  // On a cluster no coordinator claims the store, or a restart would take it back from a later run.
  let claimed = env.cluster !== undefined;
  let own: number | undefined;
  let previous: Attempt | undefined;
  let wasCut = false;

  while (!stopping.signal.aborted) {
    const { pause } = tracker;
    // A deactivation ends the attempt as a stop does, with the batches in flight committed.
    const ending = AbortSignal.any([stopping.signal, pause]);
    const coordinator = { wiring, env, context, tracker, memory, pace, stopping: ending };
    let attempt: Attempt | undefined;
    try {
      if (pause.aborted) {
        await activation(tracker, stopping.signal);
        continue;
      }
      if (env.cluster) await awaitTurn(coordinator, own);
      if (ending.aborted) continue;
      const head = await store.recover(owner, !claimed);
      if (!head) refuse('SUPERSEDED', 'Another run has taken over this state, so this one stops.');
      claimed = true;
      own = head.attempt;
      if (!wasCut) env.notify({ kind: 'recovered', txid: head.txid, attempt: head.attempt });
      // A batch that was committed all the same was held up by a lost ack, not by its size.
      if (previous?.timedOut && previous.head.txid === head.txid) memory.size.onTimeout();
      previous = attempt = new Attempt(coordinator, head);
      await runAttempt(attempt);
      await attempt.deliver(ending.aborted ? 'stop' : 'end');
      if (pause.aborted) continue;
      break;
    } catch (error) {
      if ((wasCut = error instanceof Cut)) continue;
      if (closed.aborted || !failures.report(error, attempt?.head.txid ?? -1)) return;
      pace.failed(attempt?.timedOut ?? false);
      if (attempt?.timedOut) {
        const limit = formatDuration(Math.round(settings.timeoutMs));
        env.notify({
          kind: 'retrying',
          message: `A batch took over ${limit} (topology.message.timeout.secs).`,
        });
      } else previous = undefined;
      memory.size.onFailure();
    } finally {
      attempt?.listing.close();
    }
    await sleep(clock, backoffMs(++memory.failures, 25, 5000), stopping.signal);
  }
  if (!closed.aborted) env.notify({ kind: 'finished' });
}

function activation(tracker: Tracker, stopping: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => resolve(stopping.removeEventListener('abort', wake));
    stopping.addEventListener('abort', wake);
    tracker.onActivate(wake);
  });
}

async function runAttempt(attempt: Attempt): Promise<void> {
  const { env, wiring, memory, stopping } = attempt.coordinator;
  const { sources } = wiring.plan;
  await attempt.listing.absorb(attempt.head.txid);
  await attempt.deliver('start');
  await convert(attempt);
  if (attempt.head.progress.drain && !stopping.aborted) await drain(attempt);
  const tables = sources.filter((source) => source.bootstrap).map(({ name }) => name);
  if (tables.length > 0 && !memory.bootstrapped) await bootstrap(attempt, tables);
  if (stopping.aborted) return;
  memory.bootstrapped = true;
  if (env.settings.retryDeadLetters) await retryLetters(attempt);
  const all = sources.map(({ name }) => name);
  // Reading again could commit wall timers between two failures of the drain, which would then never add up.
  if (!memory.draining) await (env.settings.follow ? readOn : readToEnd)(attempt, all);
  if (!env.settings.drain || stopping.aborted) return;
  memory.draining = true;
  await drain(attempt);
}

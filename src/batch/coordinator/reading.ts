import { backoffMs, sleep } from '../../base/clock.ts';
import { callConnector, Fenced } from '../failures.ts';
import type { Mode } from '../protocol.ts';
import type { Attempt, BatchResult } from './attempt.ts';
import { forget } from './forget.ts';

/** How often partitions are listed on a backlog, and otherwise; the latter is also the usual poll. */
const BACKLOG_LIST_MS = 10_000;
const POLL_MS_MAX = 250;
/** A poll is a whole batch, so after this many that found nothing they come less often, unless time itself matters. */
const QUIET_POLLS = 12;
const QUIET_POLL_MS = 1000;
/** A run that waits on its sources sends no batch, so every so many listings it looks whether it was taken over. */
const OWNER_CHECK_LISTINGS = 8;

/** Runs batches until one is empty. Says whether any was not. */
export async function readToEnd(
  attempt: Attempt,
  sources: readonly string[],
  follow = false,
): Promise<boolean> {
  const { env, wiring, pace, stopping } = attempt.coordinator;
  const { listing } = attempt;
  const { quiet } = attempt.coordinator.memory;
  // A partition back from idleness needs the watermarks of the batch before, so those cannot overlap.
  const overlaps = env.settings.overlap && !wiring.hasIdleness;
  const ageMs = (): number => Math.abs(env.clock.now() - listing.listedMs);
  const readMode = (): Mode => ({
    kind: 'read',
    sources,
    vacant: listing.vacant(sources),
    follow,
    advances: env.bounds?.advances ?? quiet.beforeRead(attempt, follow),
  });
  let last: BatchResult = { empty: true, rows: 0, more: false, due: false };
  let worked = false;
  for (;;) {
    if (attempt.inFlight === 0) {
      await forget(attempt);
      if (stopping.aborted) return worked;
      const expired = last.more
        ? ageMs() >= BACKLOG_LIST_MS
        : follow
          ? ageMs() >= POLL_MS_MAX
          : listing.stale;
      if (expired) await listing.refresh(sources, follow);
      // A partition whose rows no listing has shown yet would pass for idle.
      else if (wiring.hasIdleness) await listing.refreshNews(sources, follow);
      if (follow) listing.arm();
      attempt.send(last.due ? { kind: 'fire' } : readMode());
    }
    const read = !last.due;
    const mayOverlap = overlaps && read && last.more && !attempt.head.progress.forgets;
    if (mayOverlap && !stopping.aborted && ageMs() < BACKLOG_LIST_MS) {
      attempt.send(readMode());
    }
    last = await attempt.confirm();
    quiet.afterBatch(attempt, last);
    pace.succeeded(read && !last.more);
    worked ||= !last.empty;
    // With the input at its end, a run that does not follow it waits for no further timer.
    if (read) attempt.coordinator.memory.clockStopped = !follow && last.rows === 0;
    if (!read || !last.empty || attempt.inFlight > 0 || (!follow && listing.stale)) continue;
    if (follow || !(await awaitMore(attempt, sources))) return worked;
    attempt.coordinator.memory.clockStopped = false;
  }
}

/** Waits for a source whose input has only paused. Says whether there was one. */
async function awaitMore({ coordinator }: Attempt, sources: readonly string[]): Promise<boolean> {
  const { wiring, pace, stopping } = coordinator;
  for (const { name, source } of wiring.plan.sources) {
    if (!source.awaitMore || !sources.includes(name)) continue;
    const hasMore = callConnector(`The source "${name}"`, () => source.awaitMore!(stopping));
    await pace.rest(hasMore);
    if (await hasMore) return true;
  }
  return false;
}

/** Reads tables to their end as a plain run would, even under `follow`, so that a missing one is an error. */
export async function bootstrap(attempt: Attempt, sources: readonly string[]): Promise<void> {
  await readToEnd(attempt, sources);
  attempt.coordinator.memory.clockStopped = false;
  // The other sources have not been listed yet.
  attempt.listing.stale = true;
  attempt.listing.listedMs = -Infinity;
}

/** Reads until the run is stopped, and between times waits on the sources or polls them. */
export async function readOn(attempt: Attempt, sources: readonly string[]): Promise<void> {
  const { env, wiring, pace, memory, stopping } = attempt.coordinator;
  const { listing } = attempt;
  const rest = (ms: number, signal: AbortSignal): Promise<void> =>
    pace.rest(memory.quiet.rest(ms, sleep(env.clock, ms, signal)));
  const polls = wiring.usesClock || wiring.plan.sources.some(({ source }) => !source.wait);
  const wake = (): void => listing.woken.abort();
  stopping.addEventListener('abort', wake);
  try {
    for (let quiet = 0, falseWakes = 0; !stopping.aborted;) {
      const wasWoken = listing.woken.signal.aborted;
      const worked = await readToEnd(attempt, sources, true);
      if (env.rest) {
        await memory.quiet.rest(Infinity, env.rest(memory.quiet.outlook(attempt)));
        await listing.refresh(sources, true);
        continue;
      }
      quiet = worked ? 1 : quiet + 1;
      falseWakes = wasWoken && !worked ? falseWakes + 1 : 0;
      // A `wait` that resolves with nothing to read must not make this a busy loop.
      if (falseWakes > 1) await rest(backoffMs(falseWakes, 1, POLL_MS_MAX), stopping);
      for (let listings = 1; !stopping.aborted; listings++) {
        const pollMs =
          quiet > QUIET_POLLS && !wiring.usesClock ? QUIET_POLL_MS : backoffMs(quiet, 5, POLL_MS_MAX);
        const restMs = polls ? pollMs : POLL_MS_MAX;
        attempt.remindSinks();
        await rest(restMs, listing.woken.signal);
        if (polls || listing.woken.signal.aborted || (await listing.refresh(sources, true))) break;
        if (listings % OWNER_CHECK_LISTINGS > 0) continue;
        if ((await env.store.head()).attempt !== attempt.head.attempt) throw new Fenced();
      }
    }
  } finally {
    stopping.removeEventListener('abort', wake);
  }
}

// Finds what would stop a run at its start, beside a run that may have the state. It locks and writes nothing.
import { isDeepStrictEqual } from 'node:util';
import { backoffMs, sleep } from '../../base/clock.ts';
import { decode, encode, fromStored } from '../../base/codec.ts';
import { formatDuration } from '../../base/duration.ts';
import { isLeisterError, isUnreachable, LeisterError, messageOf } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { reviewStore, type DeployOptions, type Review } from '../../batch/deploy/prepare.ts';
import { callConnector, UserFailure } from '../../batch/failures.ts';
import { migrationFailure } from '../../batch/keyed/migrate-values.ts';
import { checkInput } from '../../batch/rebuild/rebuild.ts';
import type { Settings } from '../../batch/settings.ts';
import type { Plan } from '../../contracts/plan.ts';
import { firstName } from '../../contracts/program.ts';
import type { ConnectorContext } from '../../contracts/source.ts';
import type { StoreReader } from '../../contracts/store.ts';
import { whileUnreachable, type RetryOptions } from '../../io/retry.ts';
import { systemClock } from '../../io/system-clock.ts';

/** The state that a run would start from. */
export interface Saved {
  readonly reader: StoreReader;
  readonly lineage: string;
}

export interface ProofOptions extends DeployOptions, RetryOptions, Pick<Settings, 'follow' | 'retries'> {
  readonly notice: Notice;
  /** For a run that will be on other machines, when only they can reach its sources and sinks. */
  readonly skipsConnectors?: boolean;
  /** Whether a connector's refusal says nothing about the place where the run will be. It is then only a warning. */
  readonly excuses?: (error: LeisterError) => boolean;
  /** Whether to go on without the proof of a sink that is out of reach, or whose check hangs. */
  readonly goesOnWithout?: (sink: string) => Promise<boolean>;
}

/** How often a refusal is put down to a state that a live run has changed during the check. */
const STALE_TRIES_MAX = 3;
const SETTLE_WAIT_MS = 1000;
const HUNG_CHECK_MS = 30_000;

/**
 * Proves the program, that the state accepts it, and its sources and sinks. It waits for one that is out of reach.
 * `unchecked` has the names of those without a `check`.
 */
export async function proveRun(
  plan: Plan,
  saved: Saved,
  options: ProofOptions,
): Promise<{ review: Review; unchecked: string[] }> {
  const { lineage } = saved;
  const review = await reviewBeside(saved.reader, plan, options);
  const { view: reader, change } = review;
  const { reset } = change;
  proveSteps(plan);
  await proveMigrations(plan, review);
  if (options.skipsConnectors) return { review, unchecked: [] };
  const { rebuild } = review;
  if (rebuild) await whileUnreachable(() => checkInput(rebuild, options.notice), options);
  const { renamed } = change.basis!.progress;
  const contextOf = (name: string): ConnectorContext => ({
    pipeline: plan.name,
    name: firstName(renamed, name),
    notice: options.notice,
  });
  const unchecked: string[] = [];
  for (const { name, source, bootstrap } of plan.sources) {
    if (typeof source.check !== 'function') {
      unchecked.push(name);
      continue;
    }
    const load = async (): Promise<[string, string][]> =>
      (reset.includes(name) ? [] : await reader.partitions()).flatMap(({ source, partition, position }) =>
        source === name && position !== null ? [[partition, position]] : [],
      );
    // A table is first read as a plain run reads it.
    const follow = options.follow && !bootstrap;
    await proveConnector(`The source "${name}"`, options, load, (stored) => {
      const positions = new Map(stored.map(([partition, position]) => [partition, decode(position)]));
      return source.check!({ ...contextOf(name), follow, bootstrap, positions });
    });
  }
  const committedTxid = async (): Promise<number> => (await reader.head()).txid;
  for (const { name, sink } of plan.sinks) {
    if (typeof sink.check !== 'function') {
      unchecked.push(name);
      continue;
    }
    const load = async (): Promise<string | undefined> =>
      reset.includes(name) ? undefined : reader.sinkMark(name);
    await proveConnector(
      `The sink "${name}"`,
      options,
      load,
      (stored) => {
        const mark = stored === undefined ? undefined : decode(stored);
        return sink.check!({ ...contextOf(name), lineage, mark, committedTxid });
      },
      () => options.goesOnWithout?.(name),
    );
  }
  return { review, unchecked };
}

/** A live run is soon done with the timers that it is firing. */
async function reviewBeside(reader: StoreReader, plan: Plan, options: ProofOptions): Promise<Review> {
  for (;;) {
    const { txid } = await reader.head();
    try {
      return await reviewStore(reader, plan, options);
    } catch (error) {
      if (!isLeisterError(error, 'UNSETTLED')) throw error;
      await sleep(systemClock, SETTLE_WAIT_MS, options.signal);
      if (options.signal?.aborted || (await reader.head()).txid === txid) throw error;
    }
  }
}

/** Tries `migrate` on every value, and keeps none of the results. */
async function proveMigrations({ steps }: Plan, { view, change }: Review): Promise<void> {
  for (const migration of change.basis!.progress.migrations ?? []) {
    const { migrate } = steps.find(({ name }) => name === migration.name)!.operator;
    for await (const page of view.query(migration.name)) {
      for (const { key, value } of page) {
        try {
          encode(migrate!(fromStored(value), migration.from));
        } catch (error) {
          throw migrationFailure(migration, key, error);
        }
      }
    }
  }
}

function proveSteps({ steps }: Plan): void {
  for (const { name, operator } of steps) {
    try {
      operator.create();
    } catch (error) {
      throw isLeisterError(error) ? error : new UserFailure(`The factory of "${name}" failed`, error, '');
    }
  }
}

/** Says `false` if the call seems to hang, or the signal aborts first. */
async function returns(call: Promise<unknown>, signal: AbortSignal | undefined): Promise<boolean> {
  const over = new AbortController();
  const wait = sleep(
    systemClock,
    HUNG_CHECK_MS,
    signal ? AbortSignal.any([signal, over.signal]) : over.signal,
  );
  return Promise.race([call.then(() => true), wait.then(() => false)]).finally(() => over.abort());
}

/** Follows a run's rules for what is tried again. `load` gives the connector's part of the state. */
async function proveConnector<S>(
  what: string,
  options: ProofOptions,
  load: () => Promise<S>,
  check: (stored: S) => unknown,
  isSpared?: () => Promise<boolean> | undefined,
): Promise<void> {
  const goesOn = async (why: string): Promise<boolean> => {
    if (!(await isSpared?.())) return false;
    options.notice(`WARNING: ${what} is not proved, and the run starts without it. ${why}`);
    return true;
  };
  for (let tries = 1; ; tries++) {
    let stored: S | undefined;
    try {
      return await whileUnreachable(async () => {
        const loaded = (stored = await load());
        const call = callConnector(what, () => check(loaded)).catch(async (error: unknown) => {
          if (!isUnreachable(error) || !(await goesOn(messageOf(error)))) throw error;
        });
        while (!(await returns(call, options.signal)) && !options.signal?.aborted) {
          const why = `Its check has not returned after ${formatDuration(HUNG_CHECK_MS)}.`;
          if (await goesOn(why)) return;
          options.notice(`WARNING: ${what} is still being proved. ${why}`);
        }
      }, options);
    } catch (error) {
      if (!isLeisterError(error) || options.signal?.aborted) throw error;
      if (options.excuses?.(error)) return options.notice(`WARNING: ${what} is not proved. ${error.message}`);
      if (error instanceof UserFailure) {
        if (tries > options.retries) throw error;
        options.onRetry?.(error.message.split('\n')[0]!);
        await sleep(systemClock, backoffMs(tries, 25, 5000), options.signal);
      } else if (tries > STALE_TRIES_MAX || isDeepStrictEqual(stored, await load())) throw error;
    }
  }
}

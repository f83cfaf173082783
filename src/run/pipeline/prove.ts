// Finds what would stop a run at its start, beside a run that may have the state. It locks and writes nothing.
import { isDeepStrictEqual } from 'node:util';
import { backoffMs, sleep } from '../../base/clock.ts';
import { decode } from '../../base/codec.ts';
import { isLeisterError, LeisterError } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { reviewStore } from '../../batch/deploy/prepare.ts';
import { callConnector, UserFailure } from '../../batch/failures.ts';
import type { Settings } from '../../batch/settings.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Store, StoreReader } from '../../contracts/store.ts';
import { whileUnreachable, type RetryOptions } from '../../io/retry.ts';
import { systemClock } from '../../io/system-clock.ts';

/** The state that a run would start from. */
export interface Saved {
  readonly reader: StoreReader;
  readonly lineage: string;
  readonly sinkMark: Store['sinkMark'];
}

export interface ProofOptions extends RetryOptions, Pick<Settings, 'follow' | 'retries'> {
  readonly reset: readonly string[];
  readonly notice: Notice;
  /** For a run that will be on other machines, when only they can reach its sources and sinks. */
  readonly skipsConnectors?: boolean;
  /** Whether a connector's refusal says nothing about the place where the run will be. It is then only a warning. */
  readonly excuses?: (error: LeisterError) => boolean;
}

/** How often a refusal is put down to a state that a live run has changed during the check. */
const STALE_TRIES_MAX = 3;

/**
 * Proves the program, that the state accepts it, and its sources and sinks. It waits for one that is out of reach.
 * Gives the names of those that have no `check`.
 */
export async function proveRun(plan: Plan, saved: Saved, options: ProofOptions): Promise<string[]> {
  const { reader, lineage } = saved;
  const { reset } = (await reviewStore(reader, plan, options)).change;
  proveSteps(plan);
  if (options.skipsConnectors) return [];
  const common = { pipeline: plan.name, notice: options.notice };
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
      return source.check!({ ...common, name, follow, bootstrap, positions });
    });
  }
  const committedTxid = async (): Promise<number> => (await reader.head()).txid;
  for (const { name, sink } of plan.sinks) {
    if (typeof sink.check !== 'function') {
      unchecked.push(name);
      continue;
    }
    const load = async (): Promise<string | undefined> =>
      reset.includes(name) ? undefined : saved.sinkMark(name);
    await proveConnector(`The sink "${name}"`, options, load, (stored) => {
      const mark = stored === undefined ? undefined : decode(stored);
      return sink.check!({ ...common, name, lineage, mark, committedTxid });
    });
  }
  return unchecked;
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

/** Follows a run's rules for what is tried again. `load` gives the connector's part of the state. */
async function proveConnector<S>(
  what: string,
  options: ProofOptions,
  load: () => Promise<S>,
  check: (stored: S) => unknown,
): Promise<void> {
  for (let tries = 1; ; tries++) {
    let stored: S | undefined;
    try {
      return await whileUnreachable(async () => {
        const loaded = (stored = await load());
        await callConnector(what, () => check(loaded));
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

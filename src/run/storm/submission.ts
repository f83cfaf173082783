// What `leister submit` sends to Nimbus, and what it does to the store first.
import { randomUUID } from 'node:crypto';
import { codeOf, refuse, type LeisterError } from '../../base/errors.ts';
import { retryNotices, type Notice } from '../../base/notices.ts';
import { prepareStore } from '../../batch/deploy/prepare.ts';
import { unflushedSinks } from '../../batch/deploy/unflushed.ts';
import { defaultSettings, settingsFrom } from '../../batch/settings.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Topology } from '../../core/topology.ts';
import {
  describeTopology,
  LAUNCHER,
  LAUNCHER_FILE,
  type StormTopology,
} from '../../hosts/storm/description.ts';
import type { Pipeline } from '../../pipeline/index.ts';
import { takeStore, type TakenStore } from '../../stores/open-store.ts';
import { takeStoreFor } from '../pipeline/take-over.ts';
import { checkIntervals, prepareCheckpoints } from '../topology/checkpoints.ts';
import { assemble, SETTINGS_FILE, type SubmitOptions, type TaskSettings } from './program.ts';

export type { SubmitOptions } from './program.ts';

export interface Submission {
  readonly topology: StormTopology;
  /** For the jar's `resources/`, by name, beside the bundle. They hold the state's URL and the arguments. */
  readonly files: Readonly<Record<string, string>>;
  /**
   * Restores, checks and resets the state, and makes this submission its owner, which stops any run that has it.
   * So it comes last before `submitTopology`. With `check: false`, it leaves the sources and sinks unproved.
   */
  takeState(notice: Notice, options?: { check?: boolean }): Promise<void>;
}

/** The Supervisors may see other files than this machine, as another user, and have packages of their own. */
function mayBeLocal({ code, cause }: LeisterError): boolean {
  return (
    code === 'MISSING_PEER' ||
    code === 'INPUT_MISSING' ||
    ['EACCES', 'EPERM', 'EROFS'].includes(codeOf(cause) ?? '')
  );
}

function takeFor(
  plan: Plan,
  { state, from, overwrite, reset = [], follow = false, conf = {} }: SubmitOptions,
  notice: Notice,
  check: boolean,
): Promise<TakenStore> {
  const { retries } = { ...defaultSettings, ...settingsFrom(conf) };
  const onRetry = retryNotices((message) => {
    const advice = /^Retrying: The (source|sink) /.test(message)
      ? ' If only the Supervisors can use it, add --no-check.'
      : '';
    notice(message + advice);
  });
  const proof = { reset, follow, retries, notice, onRetry, excuses: mayBeLocal, skipsConnectors: !check };
  return takeStoreFor(plan, state!, { from, overwrite, ...proof });
}

/** Checks the options and translates the program. It opens nothing. */
export function planSubmission(program: Pipeline | Topology, options: SubmitOptions): Submission {
  const { reset = [], state } = options;
  const { plan, config, fingerprint, build, stateful } = assemble(program, options);
  if (stateful && state === undefined)
    refuse('USAGE', 'This program keeps state. Give a shared store: --state postgres://...');
  const topology = build();
  checkIntervals(topology, config);
  const owner = `storm-${randomUUID()}`;
  const settings: TaskSettings = { version: 1, owner, fingerprint, options };
  return {
    topology: describeTopology(topology, config, options.stormConf),
    files: { [LAUNCHER_FILE]: LAUNCHER, [SETTINGS_FILE]: JSON.stringify(settings) },
    async takeState(notice, { check = true } = {}) {
      if (!stateful) return;
      const taken = await (plan ? takeFor(plan, options, notice, check) : takeStore(state!));
      try {
        for (const name of plan?.unusedArgs ?? [])
          notice(`The pipeline does not use the argument "${name}".`);
        if (plan) {
          for (const message of (await prepareStore(taken.retryingStore, plan, { reset })).notices)
            notice(message);
          for (const message of await unflushedSinks(taken.retryingStore, plan)) notice(message);
        } else await prepareCheckpoints(taken.retryingStore, 'The store', topology, config, reset);
        await taken.retryingStore.recover(owner, true);
      } finally {
        await taken.release();
      }
    },
  };
}

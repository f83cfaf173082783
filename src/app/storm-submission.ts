// What `leister submit` sends to Nimbus, and what it does to the store first.
import { randomUUID } from 'node:crypto';
import { prepareStore } from '../batch/prepare.ts';
import { LeisterError } from '../core/errors.ts';
import type { Topology } from '../core/topology.ts';
import { describeTopology, LAUNCHER, LAUNCHER_FILE, type StormTopology } from '../hosts/storm/description.ts';
import type { Pipeline } from '../pipeline/index.ts';
import { takeStore } from './open-store.ts';
import { assemble, SETTINGS_FILE, type SubmitOptions, type TaskSettings } from './storm-program.ts';
import { checkIntervals, prepareCheckpoints } from './topology-state.ts';

export type { SubmitOptions } from './storm-program.ts';

export interface Submission {
  readonly topology: StormTopology;
  /** For the jar's `resources/`, by name, beside the bundle. They hold the state's URL and the arguments. */
  readonly files: Readonly<Record<string, string>>;
  /**
   * Restores, checks and resets the state, and makes this submission its owner, which stops any run that has it.
   * So it comes last before `submitTopology`. Gives what the user should be told.
   */
  takeState(): Promise<string[]>;
}

/** Checks the options and translates the program. It opens nothing. */
export function planSubmission(program: Pipeline | Topology, options: SubmitOptions): Submission {
  const { from, overwrite, reset = [], state } = options;
  const { plan, config, fingerprint, build, stateful } = assemble(program, options);
  if (stateful && state === undefined) {
    throw new LeisterError('USAGE', 'This program keeps state. Give a shared store: --state postgres://...');
  }
  const topology = build();
  checkIntervals(topology, config);
  const owner = `storm-${randomUUID()}`;
  const settings: TaskSettings = { version: 1, owner, fingerprint, options };
  return {
    topology: describeTopology(topology, config, options.stormConf),
    files: { [LAUNCHER_FILE]: LAUNCHER, [SETTINGS_FILE]: JSON.stringify(settings) },
    async takeState() {
      if (!stateful) return [];
      const taken = await takeStore(state!, { from, overwrite });
      try {
        const notices = (plan?.unusedArgs ?? []).map(
          (name) => `The pipeline does not use the argument "${name}".`,
        );
        if (plan) notices.push(...(await prepareStore(taken.patientStore, plan, { reset })));
        else await prepareCheckpoints(taken.patientStore, 'The store', topology, config, reset);
        await taken.patientStore.recover(owner, true);
        return notices;
      } finally {
        await taken.release();
      }
    },
  };
}

// A change of program in a simulation, with the options of `start` that go with one.
import { preview, refuse } from '../base/errors.ts';
import type { Plan } from '../contracts/plan.ts';
import type { Simulation } from './simulator/simulation.ts';

/** As for `start`. */
export interface DeployOptions {
  readonly reset?: readonly string[];
}

export const DEPLOY_OPTIONS: readonly string[] = ['reset'];

export function checkDeploy({ reset = [] }: DeployOptions): Required<DeployOptions> {
  for (const [name, list] of Object.entries({ reset })) {
    if (!Array.isArray(list) || !list.every((one) => typeof one === 'string'))
      refuse('USAGE', `"${name}" is ${preview(list)}, but must be a list of names, as in ['counts'].`);
  }
  return { reset };
}

/** The next start takes it. */
export function deploy(sim: Simulation, plan: () => Plan, { reset }: Required<DeployOptions>): void {
  sim.deploy(plan);
  sim.reset(reset);
}

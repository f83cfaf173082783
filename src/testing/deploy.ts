// A change of program in a simulation, with the options of `start` that go with one.
import { preview, refuse } from '../base/errors.ts';
import type { Plan } from '../contracts/plan.ts';
import type { Simulation } from './simulator/simulation.ts';
import type { Inputs } from './simulator/world.ts';

/** As for `start`. */
export interface DeployOptions {
  readonly reset?: readonly string[];
  readonly rename?: Readonly<Record<string, string>>;
  readonly rebuild?: readonly string[];
}

export const DEPLOY_OPTIONS: readonly string[] = ['reset', 'rename', 'rebuild'];
export const NO_DEPLOY: Required<DeployOptions> = { reset: [], rename: {}, rebuild: [] };

export function checkDeploy({
  reset = [],
  rename = {},
  rebuild = [],
}: DeployOptions): Required<DeployOptions> {
  for (const [name, list] of Object.entries({ reset, rebuild })) {
    if (!Array.isArray(list) || !list.every((one) => typeof one === 'string'))
      refuse('USAGE', `"${name}" is ${preview(list)}, but must be a list of names, as in ['counts'].`);
  }
  const isRecord = typeof rename === 'object' && rename !== null && !(Symbol.iterator in rename);
  if (!isRecord || !Object.values(rename).every((one) => typeof one === 'string'))
    refuse(
      'USAGE',
      `"rename" is ${preview(rename)}, but must give new names by old, as in { counts: 'totals' }.`,
    );
  return { reset, rename, rebuild };
}

type Rename = Required<DeployOptions>['rename'];

export const renamed = (name: string, rename: Rename): string =>
  Object.hasOwn(rename, name) ? rename[name]! : name;

export function underFormerNames(inputs: Inputs, rename: Rename): Inputs {
  const back = Object.fromEntries(Object.entries(rename).map(([old, name]) => [name, old]));
  return Object.fromEntries(Object.entries(inputs).map(([name, rows]) => [renamed(name, back), rows]));
}

/** The next start takes it. Gives the function that takes the options back, for a deploy that is refused. */
export function deploy(
  sim: Simulation,
  plan: () => Plan,
  { reset, rename, rebuild }: Required<DeployOptions>,
): () => void {
  const { world } = sim;
  sim.deploy(plan);
  sim.reset(reset);
  world.flags = { rename, rebuild };
  const unrename = world.rename(rename);
  return () => {
    [world.flags, world.resets] = [{}, []];
    unrename();
  };
}

// From a user's program and options to a topology. The client and every task on a cluster must get the same.
import { hashText } from '../../base/key.ts';
import type { BatchEnv } from '../../batch/protocol.ts';
import { wholeNumber, type Settings } from '../../batch/settings.ts';
import { buildTopology } from '../../batch/topology.ts';
import { resolveConfig, type Config } from '../../core/config.ts';
import { isTopology, type Topology } from '../../core/topology.ts';
import { describeTopology } from '../../hosts/storm/description.ts';
import type { Pipeline } from '../../pipeline/index.ts';
import { planOf } from '../../pipeline/planner.ts';
import type { StartOptions } from '../pipeline/job.ts';
import { fingerprintOf } from '../pipeline/load-pipeline.ts';
import { resolveOptions } from '../pipeline/options.ts';

export interface SubmitOptions extends Omit<StartOptions, 'onNotice'> {
  /** For a hand-wired topology that sets no `topology.name`. */
  readonly defaultName?: string;
  /** A pipeline's tasks for each stage, which a rebalance cannot change. Default: `workers`. */
  readonly tasks?: number;
  /** Storm's own settings, such as `topology.worker.childopts`. They are passed on unchecked. */
  readonly stormConf?: Readonly<Record<string, unknown>>;
}

export const SETTINGS_FILE = 'leister.json';

/** Travels in the jar, because Storm shows and logs a topology's conf. */
export interface TaskSettings {
  readonly version: 1;
  /** Owns the store for every coordinator of this submission. */
  readonly owner: string;
  readonly fingerprint: number;
  readonly options: SubmitOptions;
}

export interface Assembly {
  /** Undefined for a hand-wired topology. */
  readonly plan: ReturnType<typeof planOf> | undefined;
  readonly config: Config;
  readonly stateful: boolean;
  readonly fingerprint: number;
  /** Without an `env`, a pipeline's topology can be described but not run. */
  build(env?: Omit<BatchEnv, 'settings'>): Topology;
}

/** The defaults of `leister.cache.mb` and `leister.batch.mb` are for one machine, and grow by this much a task. */
const TASK_MB = 16;

export function assemble(program: Pipeline | Topology, options: SubmitOptions): Assembly {
  const { defaultName = 'topology', tasks: wanted, stormConf, ...start } = options;
  const { conf = {}, workers } = start;
  const shapeOf = (topology: Topology, config: Config): string =>
    JSON.stringify(describeTopology(topology, config, stormConf).components);
  if (isTopology(program)) {
    const config = resolveConfig({ 'topology.name': defaultName }, program.config, conf, {
      'topology.workers': workers,
    });
    const stateful = program.components.some(({ kind }) => kind === 'statefulBolt');
    const fingerprint = hashText(shapeOf(program, config));
    return { plan: undefined, config, stateful, fingerprint, build: () => program };
  }

  const plan = planOf(program, { args: start.args ?? {} });
  const workerCount = resolveOptions(start).workers;
  const tasks = wholeNumber(wanted ?? workerCount, 'The number of tasks', 1);
  const shareMb = TASK_MB * Math.max(2, tasks);
  const resolved = resolveOptions({
    ...start,
    conf: { 'leister.cache.mb': shareMb, 'leister.batch.mb': shareMb, ...conf },
  });
  const settings: Settings = { ...resolved.settings, overlap: true };
  const config = resolveConfig(resolved.config, {
    'topology.name': conf['topology.name'] ?? plan.name,
    'topology.workers': workerCount,
    // A pipeline's tuples are chunks, which the cap on bytes holds back, not their number.
    'topology.executor.receive.buffer.size': 2 ** 20,
  });
  const build: Assembly['build'] = (env) => buildTopology(plan, { ...env!, settings }, tasks);
  const fingerprint = hashText(fingerprintOf(plan) + shapeOf(build(), config));
  return { plan, config, stateful: true, fingerprint, build };
}

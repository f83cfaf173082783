// What a job is to run, worked out from the arguments of `start` before anything is opened.
import { preview, refuse } from '../../base/errors.ts';
import { withoutRepeats, type Notice } from '../../base/notices.ts';
import { Slicer } from '../../base/slicer.ts';
import { createSpots, type Spot } from '../../base/spot.ts';
import { Places } from '../../batch/places.ts';
import type { Settings } from '../../batch/settings.ts';
import { isState } from '../../contracts/stored.ts';
import type { Config } from '../../core/config.ts';
import { Watches } from '../../inspect/watch/watches.ts';
import { refuseInBundle } from '../../io/own-files.ts';
import { cpuMs, systemClock } from '../../io/system-clock.ts';
import type { Pipeline } from '../../pipeline/index.ts';
import { isPipeline, planOf } from '../../pipeline/planner.ts';
import { defaultStatePath } from '../../stores/open-store.ts';
import type { Observer, StartOptions } from './job.ts';
import { loadPipeline } from './load-pipeline.ts';
import { resolveOptions } from './options.ts';

export interface Setup {
  readonly target: Pipeline | URL;
  readonly plan: ReturnType<typeof planOf>;
  readonly state: string;
  readonly options: StartOptions;
  readonly settings: Settings;
  readonly config: Config;
  readonly workers: number;
  /** For all of the job's work on the calling thread, if it shares that. */
  readonly slicer: Slicer | undefined;
  readonly spots: readonly Spot[];
  readonly observer: Observer;
  readonly notice: Notice;
  readonly onRetry: Notice;
  /** It opens nothing until the first watch. */
  readonly watches: Watches;
}

export async function setupOf(
  target: Pipeline | URL,
  options: StartOptions,
  observer: Observer,
): Promise<Setup> {
  const resolved = resolveOptions(options, observer.sliceMs);
  const { sliceMs } = resolved.settings;
  const plan = planOf(await pipelineOf(target, resolved.workers), { args: options.args ?? {} });
  const state = options.state ?? defaultStatePath(plan.name);
  const notice = withoutRepeats((message) => observer.onEvent({ kind: 'notice', message }));
  return {
    ...resolved,
    target,
    plan,
    state,
    slicer: sliceMs > 0 ? new Slicer(systemClock, sliceMs, cpuMs) : undefined,
    spots: createSpots(resolved.workers > 1 ? resolved.workers : 0, Places.of(plan).all.length),
    options,
    observer,
    notice,
    watches: new Watches(
      state,
      notice,
      plan.steps.filter(({ operator }) => isState(operator.shape)).map(({ name }) => name),
    ),
    onRetry: (message) => observer.onEvent({ kind: 'retrying', message }),
  };
}

async function pipelineOf(target: Pipeline | URL, workers: number): Promise<Pipeline> {
  if (target instanceof URL) return loadPipeline(target);
  if (!isPipeline(target))
    refuse('USAGE', `start takes a pipeline or its module's URL, and was given ${preview(target)}.`);
  if (workers === 1) return target;
  await refuseInBundle();
  refuse(
    'USAGE',
    `Each worker imports the pipeline, so give start its module: new URL('./pipeline.js', import.meta.url).`,
  );
}

/** Tells of what in the program is likely to be a mistake. */
export function noticeOddities({ plan, notice }: Setup): void {
  for (const name of plan.unusedArgs) notice(`The pipeline does not use the argument "${name}".`);
  for (const { name, operator, nodes } of plan.steps) {
    if (operator.shape.kind !== 'window' || nodes.length > 0) continue;
    notice(
      `Nothing follows the window "${name}", so each result is discarded as it fires. Add a sink to keep them.`,
    );
  }
}

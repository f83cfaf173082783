import { fileURLToPath } from 'node:url';
import { messageOf, refuse } from '../../base/errors.ts';
import { hashText } from '../../base/key.ts';
import type { Notice } from '../../base/notices.ts';
import type { Settings } from '../../batch/settings.ts';
import type { Plan } from '../../contracts/plan.ts';
import { within } from '../../io/within.ts';
import type { Pipeline } from '../../pipeline/index.ts';
import { isPipeline } from '../../pipeline/planner.ts';

/** What a worker thread needs to build the same topology as the main thread. */
export interface WorkerData {
  readonly module: string;
  readonly args: Readonly<Record<string, string>>;
  readonly state: string;
  readonly settings: Settings;
  readonly workers: number;
  readonly fingerprint: number;
  /** The counts of the job's `WatchedNames`. */
  readonly watched: Int32Array;
}

export async function loadPipeline(url: URL): Promise<Pipeline> {
  const { loadModule } = await import('../load-module.ts');
  const exported = await loadModule(url);
  if (isPipeline(exported)) return exported;
  refuse(
    'NO_PIPELINE',
    `${fileURLToPath(url)} has no pipeline as its default export. Write: export default pipeline('name', (p) => { ... });`,
  );
}

/** Stands for a plan's structure and settings. Functions cannot be compared, and are left out. */
export function fingerprintOf({ sources, steps }: Plan): number {
  const parts = [
    sources.map(({ name, nodes }) => [name, nodes]),
    steps.map(({ name, nodes, operator }) => [name, nodes, operator.shape]),
  ];
  // Two loaders may print one function differently.
  return hashText(
    JSON.stringify(parts, (field, value: unknown) =>
      field === 'code' || field === 'picksField' ? undefined : value,
    ),
  );
}

const CLOSE_WAIT_MS = 30_000;

export async function closeSources({ sources }: Plan, notice: Notice): Promise<void> {
  for (const { name, source } of sources) {
    try {
      const closed = Promise.resolve(source.close?.()).then(() => true);
      if (!(await within(CLOSE_WAIT_MS, closed)))
        notice(`WARNING: The source "${name}" has not returned from its close, and is left as it is.`);
    } catch (error) {
      notice(`Closing the source "${name}" failed: ${messageOf(error)}`);
    }
  }
}

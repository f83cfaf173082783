import { pathToFileURL } from 'node:url';
import { messageOf, refuse } from '../../base/errors.ts';
import { isPipeline, planOf } from '../../pipeline/planner.ts';
import { loadModule } from '../../run/load-module.ts';
import { search, type RecoveryReport } from '../../testing/check-recovery.ts';
import { arbitraryOf, sampleSources, type Sample } from '../../testing/sample.ts';
import { field, printRows } from '../format.ts';
import type { Format } from '../options.ts';
import { say } from '../output.ts';
import { elapsed, grouped, plural } from '../words.ts';

interface VerifyOptions {
  readonly arg?: Record<string, string>;
  readonly runs?: number;
  readonly seed?: number;
  readonly sample?: number;
  readonly onError?: 'stop' | 'dead-letter';
  readonly format?: Format;
}

export async function verify(file: string, options: VerifyOptions): Promise<void> {
  const { arg: args = {}, runs = 100, seed, sample: rowsMax = 200, onError, format } = options;
  const pipeline = await loadModule(pathToFileURL(file));
  if (!isPipeline(pipeline)) {
    refuse(
      'BAD_MODULE',
      `${file} does not export a pipeline. Write "export default pipeline(name, ...)"; a topology cannot be verified.`,
    );
  }
  const plan = planOf(pipeline, { args, placeholderArgs: true });
  for (const name of plan.unusedArgs) say(`The pipeline does not use --arg ${name}.`);
  const samples = await sampleSources(plan, rowsMax, say).catch((error: unknown) => {
    // Only the sources need their arguments. One that was missing shows in the error by its placeholder.
    const name = plan.missingArgs.find((missing) => messageOf(error).includes(`<${missing}>`));
    if (name === undefined) throw error;
    refuse('USAGE', `The pipeline needs the argument "${name}". Give it with --arg ${name}=...`);
  });
  for (const name of plan.missingArgs) {
    say(`--arg ${name} was not given, and reads as "<${name}>". That will do if only a sink uses it.`);
  }
  for (const sample of samples) say(describe(sample));
  if (samples.every(({ rows }) => rows === 0)) {
    refuse(
      'NO_SAMPLE',
      'The sources gave no rows, so nothing was verified. Point them at some input, or generate rows with checkRecovery from leister/testing.',
    );
  }

  const startMs = performance.now();
  const inputs = Object.fromEntries(samples.map((sample) => [sample.source, arbitraryOf(sample)]));
  const seedHint = (used: number): string => `leister verify with --seed ${used}`;
  const report = await search(pipeline, { inputs, args, runs, seed, onError }, { seedHint });
  const faults = Object.entries(report.faults).map(([fault, struck]) => ({ fault, struck }));
  await printRows(format, [field('fault', 'words'), field('struck')], [faults]);
  for (const line of closing(plan.name, report, performance.now() - startMs)) say(line);
}

function describe({ source, rows, partitions, unreadable }: Sample): string {
  const from = partitions.size > 1 ? ` from ${partitions.size} partitions` : '';
  const skipped = unreadable > 0 ? `, leaving out ${grouped(unreadable)} that could not be read` : '';
  return `Sampled ${plural(rows, 'row')} of "${source}"${from}${skipped}.`;
}

function closing(
  pipeline: string,
  { runs, seed, faults, notCompared, warnings }: RecoveryReport,
  ms: number,
): string[] {
  const struck = Object.values(faults).reduce((sum, count) => sum + count, 0);
  return [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...notCompared,
    `"${pipeline}" passed${notCompared.length > 0 ? ', but for what was not compared above' : ''}: ${plural(runs, 'run')} with ` +
      `${plural(struck, 'fault')} gave the same results as without (seed ${seed}, ${elapsed(ms)}).`,
  ];
}

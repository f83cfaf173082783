import fc from 'fast-check';
import { LeisterError, preview, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Pipeline } from '../../pipeline/types.ts';
import {
  reportOf,
  searchIn,
  SEARCH_OPTIONS,
  type RecoveryOptions,
  type RecoveryReport,
} from '../check-recovery.ts';
import { checkDeploy, DEPLOY_OPTIONS, renamed, type DeployOptions } from '../deploy.ts';
import type { Expected } from '../difference.ts';
import { checkNames, COMMON_OPTIONS, plannerOf, sourceNames, subjectOf, type Rows } from '../options.ts';
import { scenarios, schedulesOf } from '../scenario.ts';
import { storyOf } from '../story.ts';
import { tell } from '../tell.ts';
import type { TestResult } from '../trial.ts';
import { carryOver } from './carry-over.ts';
import { survey, type Sample } from './survey.ts';

type Model<I extends Record<string, Rows>> = Parameters<NonNullable<RecoveryOptions<I>['model']>>;

export interface UpgradeOptions<I extends Record<string, Rows> = Record<string, Rows>>
  extends Omit<RecoveryOptions<I>, 'model' | 'invariant'>, DeployOptions {
  /** By name: whether a result must be as if the new program had always run. By default the check works that out. */
  readonly compare?: Readonly<Record<string, boolean>>;
  /** The former program has read the first `cut` rows of each partition. */
  model?(inputs: I, partitions: Model<I>[1], cut: number): Expected | Promise<Expected>;
  invariant?(result: TestResult, inputs: I, cut: number): unknown;
}

export interface UpgradeReport extends RecoveryReport {
  /** The results that came out as if the new program had always run. */
  readonly compared: string[];
}

const OPTIONS = [...SEARCH_OPTIONS, ...DEPLOY_OPTIONS, 'compare'];

/**
 * As `checkRecovery`, with one program changed for the other at a random row. It also compares the results with those
 * of a run that had the new program from the start, where they can be known to be the same, and prints where not.
 */
export async function checkUpgrade<I extends Record<string, Rows>>(
  before: Pipeline | URL,
  after: Pipeline | URL,
  options: UpgradeOptions<I>,
): Promise<UpgradeReport> {
  checkOptions(options, [...COMMON_OPTIONS, ...OPTIONS], 'checkUpgrade, after its two programs,');
  const former = { plan: await plannerOf(before, options.args), deploy: checkDeploy(options) };
  const formerPlan = former.plan();
  const formerSources = sourceNames(formerPlan).map((name) => renamed(name, former.deploy.rename));
  const { subject: own, plan, sources } = await subjectOf(after, options, OPTIONS, formerSources);
  const subject = { ...own, former };
  const { compare = {} } = options;
  checkCompare(compare, plan);

  const seedHint = (seed: number): string => `checkUpgrade with { seed: ${seed} }`;
  const search = await searchIn({ subject, plan, sources }, options as RecoveryOptions, { seedHint });
  const { seed, runs, inputs } = search;
  const drawn = fc.sample(scenarios(inputs, { partitions: 1, lockstep: false, actions: [], upgrade: true }), {
    seed,
    numRuns: runs,
  });
  const samples = await survey(
    subject,
    former,
    drawn.map((scenario) => schedulesOf(scenario, subject.drain).reference),
  );
  if (!samples.some(({ upgraded }) => !upgraded.result || upgraded.formerRows > 0)) {
    refuse(
      'NOTHING_COMPARED',
      `No upgrade of "${plan.name}" was compared: the former program read no rows, or one of the two stops on every ` +
        `input by itself. Give "inputs" rows for ${formerSources.map((name) => `"${name}"`).join(' or ')}.`,
    );
  }

  const { mistake, compared, notCompared } = carryOver(
    { formerPlan, plan, deploy: former.deploy, compare },
    samples,
  );
  if (mistake) {
    const {
      sample: { schedule, upgraded: trial },
      lines,
      cause,
    } = mistake;
    const failure = {
      against: trial.result ? 'fresh' : 'error',
      lines,
      schedule,
      reference: schedule,
      trial,
    } as const;
    const story = storyOf(failure, { pipeline: plan.name, cause, seedHint: seedHint(seed) });
    throw Object.assign(new LeisterError('UPGRADE_FAILED', story), { seed });
  }
  const recovery = await reportOf(search);
  const report = {
    ...recovery,
    compared,
    notCompared: [...recovery.notCompared, ...notCompared],
    warnings: [...recovery.warnings, ...warningsOf(samples)],
  };
  const none = compared.length === 0 && options.model === undefined;
  tell(`checkUpgrade of "${plan.name}"`, [
    ...report.warnings,
    ...report.notCompared,
    ...(none ? ['No result was compared in full with such a run. Give a model to check the numbers.'] : []),
  ]);
  return report;
}

function checkCompare(compare: Readonly<Record<string, boolean>>, { steps, sinks }: Plan): void {
  if (
    typeof compare !== 'object' ||
    compare === null ||
    !Object.values(compare).every((one) => typeof one === 'boolean')
  )
    refuse(
      'USAGE',
      `"compare" is ${preview(compare)}, but must give true or false by name, as in { counts: true }.`,
    );
  const names = [...steps.filter(({ partOf }) => partOf === undefined), ...sinks].map(({ name }) => name);
  checkNames(compare, names, 'a state or sink of the new program, but "compare" names it');
}

/** One of each kind that the deploy gave, and that the new program does not give by itself. */
function warningsOf(samples: readonly Sample[]): string[] {
  const kindOf = (text: string): string => text.replace(/\d+/g, '').replace(/s\b/g, '');
  const usual = new Set(samples.flatMap(({ fresh }) => fresh.warnings.map(kindOf)));
  const all = samples.flatMap(({ upgraded }) => upgraded.warnings).filter((text) => !usual.has(kindOf(text)));
  return [...new Map(all.map((text) => [kindOf(text), text])).values()];
}

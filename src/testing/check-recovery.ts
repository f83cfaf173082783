import fc from 'fast-check';
import { LeisterError, preview, refuse } from '../base/errors.ts';
import type { Plan } from '../contracts/plan.ts';
import type { Pipeline } from '../pipeline/types.ts';
import { ACTION_KINDS, type ActionKind } from './actions.ts';
import { likelyCause, warningsOf } from './cause.ts';
import type { Expected } from './difference.ts';
import { followsClock, mayBeExempt } from './exemptions.ts';
import { checkRows, checkWhole, subjectOf, type CommonOptions, type Rows } from './options.ts';
import { scenarios, schedulesOf, simplifications, type Scenario } from './scenario.ts';
import type { FaultKind } from './simulator/faults.ts';
import { replayOf, storyOf } from './story.ts';
import { Tally, type Exempt } from './tally.ts';
import { tell } from './tell.ts';
import type { Subject, TestResult } from './trial.ts';
import { judge, type Failure, type Judge, type Verdict } from './verdict.ts';

type RowOf<R> = R extends Rows<infer T> ? T : never;

/** One of fast-check's, by its form: to TypeScript, a CommonJS test has another class than an ES module. */
interface Arbitrary<T> {
  generate(random: never, biasFactor: never): { readonly value: T };
}

export interface RecoveryOptions<
  I extends Record<string, Rows> = Record<string, Rows>,
> extends CommonOptions {
  /** By source: an arbitrary of its rows, or fixed rows. A plain array is dealt into partitions in many ways. */
  readonly inputs: { readonly [S in keyof I]: Arbitrary<I[S]> | I[S] };
  /** Default 100. */
  readonly runs?: number;
  /** The most partitions that a plain array is dealt into. Default 3. */
  readonly partitions?: number;
  /** Also stops, restores, resets, retries, drains and moves the clock, as an operator would. Default `false`. */
  readonly actions?: boolean;
  /** The expected results, or some of them, computed from the input. */
  model?(
    inputs: I,
    partitions: { readonly [S in keyof I]: Readonly<Record<string, readonly RowOf<I[S]>[]>> },
  ): Expected | Promise<Expected>;
  /** Fails by throwing or by returning `false`. */
  invariant?(result: TestResult, inputs: I): unknown;
}

export interface RecoveryReport {
  readonly runs: number;
  readonly seed: number;
  /** How many of each kind really struck. */
  readonly faults: Record<FaultKind, number>;
  /** With `actions`: how many of each kind were taken and had something to act on. */
  readonly actions?: Record<ActionKind, number>;
  /** With `actions`: the runs whose actions left a model or an invariant able to hold. Only those asked them. */
  readonly modelled?: number;
  /** Results that may differ between runs, and so were compared only in the runs where they cannot. */
  readonly exempt: Exempt[];
  /** A sentence for each result that was compared in only some runs, or in none. These are printed too. */
  readonly notCompared: string[];
  /** Functions that were seen to read the clock or a random number, though no result showed it. */
  readonly warnings: string[];
}

/** What the command line and the soak change. */
interface Extras {
  seedHint?(seed: number): string;
  readonly runningClock?: boolean;
}

/** A search that has found no failure. */
interface Searched {
  readonly rules: Judge;
  readonly tally: Tally;
  readonly inputs: Record<string, fc.Arbitrary<unknown>>;
  readonly runs: number;
  readonly seed: number;
  readonly actions: boolean;
}

export const SEARCH_OPTIONS: readonly string[] = ['runs', 'partitions', 'actions', 'model', 'invariant'];

/** Shrinking stops here, and the smallest failure so far is reported. */
const SHRINK_RUNS_MAX = 1500;

/**
 * Runs a pipeline under many schedules of crashes and other faults, and compares its results with those of a run
 * without any. Rejects with the smallest input and schedule that it finds to fail.
 */
export async function checkRecovery<I extends Record<string, Rows>>(
  pipeline: Pipeline | URL,
  options: RecoveryOptions<I>,
): Promise<RecoveryReport> {
  const report = await search(pipeline, options as RecoveryOptions, {});
  tell('checkRecovery', [...report.warnings, ...report.notCompared]);
  return report;
}

export async function search(
  pipeline: Pipeline | URL,
  options: RecoveryOptions,
  extras: Extras,
): Promise<RecoveryReport> {
  return reportOf(await searchIn(await subjectOf(pipeline, options, SEARCH_OPTIONS), options, extras));
}

export async function reportOf({ rules, tally, seed, actions }: Searched): Promise<RecoveryReport> {
  const { subject, plan } = rules;
  const isJudged = rules.model !== undefined || rules.invariant !== undefined;
  const notCompared = tally.notCompared(plan);
  if (isJudged && tally.modelled === 0)
    notCompared.push('The model or invariant was never asked: each run had an action that changes results.');
  const why = tally.whyNothing(isJudged);
  if (why)
    notCompared.unshift(`Nothing of "${plan.name}" was compared, so this shows only that it runs. ${why}`);
  const { reference } = schedulesOf({ ...tally.largest!.scenario, actions: [] }, subject.drain);
  const warnings = await warningsOf({ ...subject, runningClock: false }, reference);
  const taken = actions && { actions: tally.actions, modelled: tally.modelled };
  return {
    runs: tally.runs,
    seed,
    faults: tally.faults,
    ...taken,
    exempt: tally.exempt(),
    notCompared,
    warnings,
  };
}

export async function searchIn(
  { subject, plan, sources }: { subject: Subject; plan: Plan; sources: readonly string[] },
  options: RecoveryOptions,
  extras: Extras,
): Promise<Searched> {
  const {
    runs = 100,
    partitions = 3,
    actions = false,
    seed = Math.floor(Math.random() * 2 ** 31),
    model,
    invariant,
  } = options;
  checkWhole(runs, 'runs', 1);
  checkWhole(partitions, 'partitions', 1, 64);
  if (typeof actions !== 'boolean')
    refuse('USAGE', `"actions" is ${preview(actions)}, but must be true or false.`);
  for (const [name, fn] of Object.entries({ model, invariant })) {
    if (fn !== undefined && typeof fn !== 'function')
      refuse('USAGE', `"${name}" is ${preview(fn)}, but must be a function.`);
  }
  const given = new Map(Object.entries(options.inputs));
  if (given.size === 0) refuse('USAGE', `"inputs" is empty. Give rows for one of: ${sources.join(', ')}.`);
  const inputs = Object.fromEntries(sources.map((name) => [name, arbitraryOf(given.get(name), name)]));
  const rules = {
    subject: { ...subject, runningClock: extras.runningClock },
    plan,
    model,
    invariant,
  } as Judge;

  const tally = new Tally();
  // Kept as it happened: a failure that hangs on a random number may not come again.
  let smallest: { scenario: Scenario; failure: Failure } | undefined;
  let shrinkRuns = 0;
  let misuse: { error: unknown } | undefined;
  const passes = async (scenario: Scenario): Promise<boolean> => {
    if (misuse || (smallest && ++shrinkRuns > SHRINK_RUNS_MAX)) return true;
    const verdict = await judge(rules, scenario).catch((error: unknown) => void (misuse = { error }));
    if (verdict?.failure) smallest = { scenario, failure: verdict.failure };
    else if (verdict && !smallest) tally.add(scenario, verdict);
    if (isHung(verdict)) shrinkRuns = SHRINK_RUNS_MAX;
    return verdict !== undefined && !verdict.failure;
  };
  const { former } = subject;
  const lockstep = mayBeExempt(plan) || (former !== undefined && mayBeExempt(former.plan()));
  const isOfUse = (kind: ActionKind): boolean =>
    // A reset would undo an upgrade.
    actions &&
    (kind !== 'reset' || !former) &&
    (kind !== 'drain' || subject.drain) &&
    (kind !== 'clock' || followsClock(plan));
  const limits = {
    partitions,
    lockstep,
    actions: ACTION_KINDS.filter(isOfUse),
    upgrade: former !== undefined,
  };
  const property = fc.asyncProperty(scenarios(inputs, limits), passes);
  await fc.check(property, { numRuns: runs, seed });
  if (misuse) throw misuse.error;
  if (!smallest) return { rules, tally, inputs, runs, seed, actions };

  // fast-check does not go back to what it has shrunk, though less input needs fewer faults, and the reverse.
  const simplify = async (): Promise<void> => {
    for (let before; before !== smallest!.scenario;) {
      before = smallest!.scenario;
      for (const simpler of simplifications(before)) if (!(await passes(simpler))) break;
    }
  };
  await simplify();
  const { scenario } = smallest;
  const withInputs = fc.asyncProperty(fc.record(inputs), (given) => passes({ ...scenario, inputs: given }));
  await fc.check(withInputs, { examples: [[scenario.inputs]], numRuns: 1, seed });
  await simplify();
  const { failure } = smallest;
  // `runTest` has one program.
  const replay = former
    ? undefined
    : {
        ...replayOf(failure.schedule, subject),
        ...pick(options, failure.schedule.laterMs ? ['args'] : ['args', 'now']),
      };
  const story = storyOf(failure, {
    pipeline: plan.name,
    run: tally.runs + 1,
    cause: await likelyCause(rules.subject, failure),
    seedHint: extras.seedHint?.(seed) ?? `checkRecovery with { seed: ${seed} }`,
    replay,
  });
  const cause = failure.trial.error;
  throw Object.assign(
    new LeisterError(former ? 'UPGRADE_FAILED' : 'RECOVERY_FAILED', story, cause ? { cause } : {}),
    { seed, replay },
  );
}

const isHung = (verdict: Verdict | undefined): boolean =>
  verdict?.trial.error instanceof LeisterError && verdict.trial.error.code === 'TEST_HUNG';

const pick = (options: object, names: string[]): object =>
  Object.fromEntries(Object.entries(options).filter(([name]) => names.includes(name)));

function arbitraryOf(input: unknown, source: string): fc.Arbitrary<unknown> {
  // By its shape, because a user's test may load another copy of fast-check.
  const isArbitrary = typeof (input as Partial<fc.Arbitrary<unknown>> | undefined)?.generate === 'function';
  return isArbitrary ? (input as fc.Arbitrary<unknown>) : fc.constant(checkRows(input ?? [], source));
}

// Runs one scenario with and without its faults, and judges it.
import { messageOf, preview, refuse } from '../base/errors.ts';
import type { Plan } from '../contracts/plan.ts';
import type { ActionKind } from './actions.ts';
import { addUp } from './changes.ts';
import { renamed, underFormerNames } from './deploy.ts';
import { differences, trialDifferences, type Expected } from './difference.ts';
import { acrossUpgrade, beyond, exemptionsOf, NO_EXEMPTIONS, renamedIn, watchTimers } from './exemptions.ts';
import type { Conditions, Exemptions, TimerUse } from './exemptions.ts';
import { jumpsOf } from './jumps.ts';
import { checkNames } from './options.ts';
import { schedulesOf, type Scenario } from './scenario.ts';
import type { Inputs } from './simulator/world.ts';
import {
  FIRING_BIT,
  runTrial,
  type Former,
  type Move,
  type Schedule,
  type Subject,
  type TestResult,
  type Trial,
} from './trial.ts';

export interface Judge {
  readonly subject: Subject;
  readonly plan: Plan;
  model?(inputs: Scenario['inputs'], partitions: Inputs, cut?: number): Expected | Promise<Expected>;
  invariant?(result: TestResult, inputs: Scenario['inputs'], cut?: number): unknown;
}

export interface Failure {
  /** The run did not end well, or what it was at odds with. */
  readonly against: 'error' | 'itself' | 'reference' | 'changes' | 'model' | 'invariant' | 'fresh';
  readonly lines: readonly string[];
  /** The run that failed: the one with faults, unless even the reference does. */
  readonly schedule: Schedule;
  readonly trial: Trial;
  readonly reference: Schedule;
  /** Results that no model can foretell. */
  readonly exempt: Exemptions;
}

export interface Verdict {
  readonly failure?: Failure;
  readonly schedule: Schedule;
  /** Whether the model and the invariant could hold, and so were asked. */
  readonly isModelled?: boolean;
  readonly trial: Trial;
  readonly exempt: Exemptions;
}

/** Beyond so many, firing a few a batch would make a run slow. */
const FEW_TIMERS = 100;
/** Beyond so many, a batch may leave some for the next, and lockstep no longer fixes the cuts. */
const LOCKSTEP_TIMERS_MAX = 1000;

export async function judge(rules: Judge, scenario: Scenario): Promise<Verdict> {
  const { subject, plan, model, invariant } = rules;
  const plain = (deal: readonly number[]): Schedule =>
    schedulesOf({ ...scenario, actions: [], lockstep: false, deal }, subject.drain).reference;
  const hasJump = scenario.actions?.some(({ kind }) => kind === 'clock');
  const jumpsMs = hasJump ? await jumpsOf(subject, plain(scenario.deal)) : [];
  const { faulty: drawn, reference } = schedulesOf(scenario, subject.drain, jumpsMs);
  const timers: TimerUse = { count: 0, steps: new Set() };
  const runningClock = subject.runningClock === true && !scenario.lockstep;
  const formerTimers: TimerUse = { count: 0, steps: new Set() };
  const { former } = subject;
  const watched: Subject = {
    ...subject,
    runningClock,
    plan: () => watchTimers(subject.plan(), timers),
    ...(former && { former: { ...former, plan: () => watchTimers(former.plan(), formerTimers) } }),
  };
  const timerCount = (): number => timers.count + formerTimers.count;
  const exemptIn = (inputs: Inputs, conditions: Conditions): Exemptions =>
    former
      ? exemptionsAfter(former, formerTimers, plan, inputs, conditions)
      : exemptionsOf(plan, inputs, conditions);
  const failed = (
    against: Failure['against'],
    lines: string[],
    schedule: Schedule,
    trial: Trial,
    exempt = NO_EXEMPTIONS,
  ): Verdict => ({
    failure: { against, lines, schedule, trial, reference, exempt },
    schedule,
    trial,
    exempt,
  });

  const calm = await runTrial(watched, reference);
  if (!calm.result) return failed('error', [messageOf(calm.error)], reference, calm);
  const faulty = timerCount() > FEW_TIMERS ? { ...drawn, seed: drawn.seed & ~FIRING_BIT } : drawn;
  const trial = await runTrial(watched, faulty);
  if (!trial.result) return failed('error', [messageOf(trial.error)], faulty, trial);

  const timerSteps = timers.steps;
  const conditions = { timerSteps, wasFiringCut: calm.wasFiringCut || trial.wasFiringCut };
  const loose = exemptIn(faulty.inputs, conditions);
  const exempt = scenario.lockstep && timerCount() <= LOCKSTEP_TIMERS_MAX ? NO_EXEMPTIONS : loose;
  const clocked = runningClock ? exemptIn(faulty.inputs, { ...conditions, runningClock }) : exempt;
  const instead = comparable(scenario, reference, [calm, trial], clocked);
  if (instead) return judge(rules, instead);

  const runs = [[reference, calm] as const, [faulty, trial] as const];
  // After a reset, a sink is told again of keys that it has.
  for (const [schedule, run] of former?.deploy.reset.length ? [] : runs) {
    const breaches = [...loose.changes].flatMap((name) =>
      addUp(run.result!.sinks[name]!).breaches.map((line) => `sink "${name}": ${line}`),
    );
    if (breaches.length > 0) return failed('changes', breaches, schedule, run);
  }

  // What may follow a running clock is compared too. If only that differs, a still clock decides.
  const lines = trialDifferences(trial, calm, clocked);
  const isUndecided = runningClock && trialDifferences(trial, calm, exempt).length > 0;
  if (lines.length > 0) {
    // If even the reference does not repeat, the faults are not to blame.
    const again = await runTrial(watched, reference);
    const drift = again.result ? trialDifferences(again, calm, NO_EXEMPTIONS) : [];
    if (drift.length > 0) return failed('itself', drift, reference, again);
    return failed('reference', lines, faulty, trial);
  }

  const isModelled = !isBeyondModels(reference, calm);
  const cut = former ? [reference.actions![0]!.rows!] : [];
  const expected =
    isModelled &&
    model &&
    checkModel(await model(scenario.inputs, faulty.inputs, ...cut), calm.result, loose.changes);
  // A model knows nothing of the order in which dealt partitions arrive. For the rest it is taken at its word.
  const inAnyCase = exemptIn(plain([]).inputs, { timerSteps });
  for (const [schedule, run] of runs) {
    const wrong = expected ? differences(run.result!, expected, beyond(loose, inAnyCase)) : [];
    if (wrong.length > 0) return failed('model', wrong, schedule, run, inAnyCase);
    const breach =
      isModelled && invariant
        ? await breachOf(() => invariant(run.result!, scenario.inputs, ...cut))
        : undefined;
    if (breach !== undefined) return failed('invariant', [breach], schedule, run);
  }
  if (isUndecided) return judge({ ...rules, subject: { ...subject, runningClock: false } }, scenario);
  return { schedule: faulty, trial, exempt, isModelled };
}

function exemptionsAfter(
  former: Former,
  timers: TimerUse,
  plan: Plan,
  inputs: Inputs,
  conditions: Conditions,
): Exemptions {
  const formerPlan = former.plan();
  const { rename } = former.deploy;
  const asNow = (name: string): string => renamed(name, rename);
  const left = renamedIn(
    exemptionsOf(formerPlan, underFormerNames(inputs, rename), { ...conditions, timerSteps: timers.steps }),
    asNow,
  );
  const own = exemptionsOf(plan, inputs, { ...conditions, inherited: left.states });
  return acrossUpgrade(
    left,
    formerPlan.sinks.map(({ name }) => asNow(name)),
    own,
  );
}

/** Where an action would let the two runs differ in any of their results, gives a scenario to judge instead. */
function comparable(
  scenario: Scenario,
  reference: Schedule,
  trials: readonly Trial[],
  exempt: Exemptions,
): Scenario | undefined {
  const without = (unwanted: ActionKind): Scenario => ({
    ...scenario,
    actions: scenario.actions!.filter(({ kind }) => kind !== unwanted),
  });
  // With the same code, a letter goes through only if a state has changed. Then the order of the letters matters.
  if (trials.some(({ outcomes }) => outcomes.includes('passed'))) return without('retry');
  // Any state's timers may set how far a drain raises the watermarks, and so which later rows are late.
  if (exempt.operators.size === 0 || !reference.actions?.some(({ kind }) => kind === 'drain'))
    return undefined;
  return scenario.lockstep ? without('drain') : { ...scenario, lockstep: true };
}

/** A model and an invariant are given the input alone, so they cannot know of an action that changes results. */
function isBeyondModels({ actions = [], laterMs = 0 }: Schedule, { outcomes }: Trial): boolean {
  const changes = ({ kind }: Move, index: number): boolean =>
    kind === 'retry' ? outcomes[index] === 'changed' : kind !== 'stop' && outcomes[index] !== 'moot';
  return laterMs > 0 || actions.some(changes);
}

async function breachOf(invariant: () => unknown): Promise<string | undefined> {
  try {
    return (await invariant()) === false ? 'The invariant returned false.' : undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** A model that names nothing, or the wrong thing, would pass without checking anything. */
function checkModel(expected: Expected, result: TestResult, changes: ReadonlySet<string>): Expected {
  const { states = {}, sinks = {}, deadLetters } = (expected as Expected | undefined) ?? {};
  const lists = [...Object.values(states), ...Object.values(sinks), ...(deadLetters ? [deadLetters] : [])];
  if (lists.length === 0 || !lists.every(Array.isArray)) {
    refuse(
      'USAGE',
      `The model returned ${preview(expected, 80)}. Return the parts of a result that you expect, as in ` +
        `{ states: { counts: [{ key: 'a', value: 2 }] }, sinks: { report: [] } }.`,
    );
  }
  checkNames(expected, ['states', 'sinks', 'deadLetters'], 'a part of a result');
  checkNames(states, Object.keys(result.states), 'a state of the pipeline, but the model names it');
  checkNames(sinks, Object.keys(result.sinks), 'a sink of the pipeline, but the model names it');
  for (const [name, rows] of Object.entries(sinks).filter(([sink]) => changes.has(sink))) {
    if (rows.every((row) => typeof row === 'object' && row !== null && 'key' in row && 'value' in row))
      continue;
    refuse(
      'USAGE',
      `The model gives ${preview(rows, 80)} for the sink "${name}", whose changes depend on batch cuts. Give the table ` +
        `that they add up to, as in [{ key: 'a', value: 2 }].`,
    );
  }
  return expected;
}

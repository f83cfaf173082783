// Three runs without faults for each input: the former program alone, the new one alone, and one after the other.
import { addUp } from '../changes.ts';
import { exemptionsOf, type Dependence } from '../exemptions.ts';
import type { Inputs } from '../simulator/world.ts';
import { runTrial, type Former, type Schedule, type Subject, type TestResult, type Trial } from '../trial.ts';
import { NO_DEPLOY, renamed, underFormerNames } from '../deploy.ts';

export interface Sample {
  readonly schedule: Schedule;
  readonly upgraded: Trial;
  readonly fresh: Trial;
  /** Under the new program's names, and with each sink of changes as the table that they add up to. */
  readonly moments: Readonly<
    Record<'atUpgrade' | 'atEnd', Record<'former' | 'fresh' | 'upgraded', TestResult>>
  >;
  /** The results that rightly differ between any two runs of this input. */
  readonly loose: ReadonlyMap<string, Dependence>;
}

/** Smallest first. An input that either program cannot finish by itself says nothing of the upgrade, and is left out. */
export async function survey(
  subject: Subject,
  former: Former,
  schedules: readonly Schedule[],
): Promise<Sample[]> {
  const { rename } = former.deploy;
  // All three stop at the same row, so that their batches are cut alike.
  const alone = (plan: Subject['plan']): Subject => ({
    ...subject,
    plan,
    former: { plan, deploy: NO_DEPLOY },
  });
  const [formerPlan, plan] = [former.plan(), subject.plan()];
  const samples: Sample[] = [];
  for (const given of schedules.map(inOrderByTurns).toSorted((a, b) => sizeOf(a.inputs) - sizeOf(b.inputs))) {
    const schedule = { ...given, showsUpgrade: true };
    const formerInputs = underFormerNames(schedule.inputs, rename);
    const old = await runTrial(alone(former.plan), { ...schedule, inputs: formerInputs });
    const fresh = await runTrial(alone(subject.plan), schedule);
    const upgraded = await runTrial(subject, schedule);
    if (!old.result || !fresh.result) continue;

    const conditions = { timerSteps: new Set<number>() };
    const [before, after] = [
      exemptionsOf(formerPlan, formerInputs, conditions),
      exemptionsOf(plan, schedule.inputs, conditions),
    ];
    const filled = Object.values(schedule.inputs).flatMap((partitions) =>
      Object.values(partitions).filter((rows) => rows.length > 0),
    );
    const loose = [
      ...[...before.states, ...before.sinks].map(([name, cause]) => [renamed(name, rename), cause] as const),
      ...after.states,
      ...after.sinks,
    ].filter(([, cause]) => cause !== 'batch cuts' || filled.length > 1);
    const moment = (of: (trial: Trial) => TestResult | undefined): Sample['moments']['atEnd'] => ({
      former: shown(of(old)!, before.changes, rename),
      fresh: shown(of(fresh)!, after.changes, {}),
      upgraded: shown(of(upgraded) ?? NOTHING, after.changes, {}),
    });
    const moments = {
      atUpgrade: moment(({ atUpgrade }) => atUpgrade),
      atEnd: moment(({ result }) => result),
    };
    samples.push({ schedule, upgraded, fresh, moments, loose: new Map(loose) });
  }
  return samples;
}

/** Every other input has one partition for each source, so that what depends on arrival order can be compared. */
function inOrderByTurns(schedule: Schedule, index: number): Schedule {
  if (index % 2 === 1) return schedule;
  const inputs = Object.entries(schedule.inputs).map(
    ([source, partitions]) => [source, { [source]: Object.values(partitions).flat() }] as const,
  );
  return { ...schedule, inputs: Object.fromEntries(inputs) };
}

const NOTHING: TestResult = { states: {}, sinks: {}, deadLetters: [] };

const sizeOf = (inputs: Inputs): number =>
  Object.values(inputs).flatMap((partitions) => Object.values(partitions).flat()).length;

function shown(
  result: TestResult,
  changes: ReadonlySet<string>,
  rename: Former['deploy']['rename'],
): TestResult {
  const states = Object.entries(result.states).map(
    ([name, entries]) => [renamed(name, rename), entries] as const,
  );
  const sinks = Object.entries(result.sinks).map(
    ([name, rows]) => [renamed(name, rename), changes.has(name) ? addUp(rows).entries : rows] as const,
  );
  return { ...result, states: Object.fromEntries(states), sinks: Object.fromEntries(sinks) };
}

// What the runs of a search came to, and above all what they left uncompared.
import { counted } from '../base/words.ts';
import type { Plan } from '../contracts/plan.ts';
import { ACTION_KINDS, type ActionKind } from './actions.ts';
import type { Dependence } from './exemptions.ts';
import type { Scenario } from './scenario.ts';
import { FAULT_KINDS, type FaultKind } from './simulator/faults.ts';
import type { Verdict } from './verdict.ts';

export interface Exempt {
  readonly name: string;
  readonly dependsOn: Dependence;
  readonly comparedIn: number;
}

/** The runs in which a result was exempt, and those in which it had something in it. */
interface Coverage {
  dependsOn?: Dependence;
  skipped: number;
  filled: number;
  filledAndCompared: number;
}

const zeros = <K extends string>(kinds: readonly K[]): Record<K, number> =>
  Object.fromEntries(kinds.map((kind) => [kind, 0])) as Record<K, number>;

export class Tally {
  runs = 0;
  modelled = 0;
  largest: { scenario: Scenario; rows: number } | undefined;
  readonly actions: Record<ActionKind, number> = zeros(ACTION_KINDS);
  readonly faults: Record<FaultKind, number> = zeros(FAULT_KINDS);
  readonly #results = new Map<string, Coverage>();
  /** By operator, those whose letters were left out of a comparison. */
  readonly #letters = new Map<string, { dependsOn: Dependence; runs: number }>();
  #hadLetters = false;

  add(scenario: Scenario, { schedule, trial, exempt, isModelled }: Verdict): void {
    const rows = trial.history.reduce((sum, step) => sum + (step.kind === 'commit' ? step.rows : 0), 0);
    if (rows > (this.largest?.rows ?? -1)) this.largest = { scenario, rows };
    for (const kind of trial.struck) this.faults[kind]++;
    for (const part of ['states', 'sinks'] as const) {
      for (const [name, { length }] of Object.entries<unknown[]>(trial.result![part]))
        this.#cover(name, length > 0, exempt[part].get(name));
    }
    for (const operator of new Set(trial.letterOperators)) {
      const dependsOn = exempt.operators.get(operator);
      if (dependsOn)
        this.#letters.set(operator, { dependsOn, runs: (this.#letters.get(operator)?.runs ?? 0) + 1 });
      this.#hadLetters = true;
    }
    for (const [index, { kind }] of (schedule.actions ?? []).entries()) {
      if (kind !== 'upgrade' && trial.outcomes[index] !== 'moot') this.actions[kind]++;
    }
    if (isModelled) this.modelled++;
    this.runs++;
  }

  exempt(): Exempt[] {
    return [...this.#results].flatMap(([name, { dependsOn, skipped }]) =>
      dependsOn ? { name, dependsOn, comparedIn: this.runs - skipped } : [],
    );
  }

  /** A sentence for each result that was compared in fewer runs than all. */
  notCompared(plan: Plan): string[] {
    const results = [...this.#results].flatMap(
      ([name, { dependsOn, skipped, filled, filledAndCompared }]) => {
        if (filled === 0)
          return isEnd(plan, name) ? `"${name}" was not compared: it was empty after every run.` : [];
        if (!dependsOn) return [];
        if (filledAndCompared === 0)
          return `"${name}" was not compared: it depends on ${dependsOn}, and no run that filled it had that fixed.`;
        return `"${name}" was compared in only ${this.runs - skipped} of ${counted(this.runs, 'run')}: it depends on ${dependsOn}, and only those had that fixed.`;
      },
    );
    const letters = [...this.#letters].map(
      ([operator, { dependsOn, runs }]) =>
        `The dead letters of "${operator}" were not compared in ${counted(runs, 'run')}: they depend on ${dependsOn}.`,
    );
    return [...results, ...letters];
  }

  /** Why no state or sink was compared with anything in it, if none was. `isJudged`: by a model or an invariant. */
  whyNothing(isJudged: boolean): string | undefined {
    const all = [...this.#results.values()];
    if (this.largest!.rows === 0) return 'No run had any rows. Give "inputs" some, or raise "runs".';
    if (all.some(({ filledAndCompared }) => filledAndCompared > 0) || (isJudged && this.modelled > 0))
      return undefined;
    if (all.some(({ filled }) => filled > 0))
      return 'Every result depends on something that these runs did not fix. Raise "runs", or check it with an invariant.';
    return this.#hadLetters
      ? 'No row reached a state or sink, and some became dead letters. See that the rows have the form that the pipeline reads.'
      : 'No row reached a state or sink that lasts. Give rows that pass the filters, and give each window a sink.';
  }

  #cover(name: string, isFilled: boolean, dependsOn: Dependence | undefined): void {
    const coverage = this.#results.get(name) ?? { skipped: 0, filled: 0, filledAndCompared: 0 };
    this.#results.set(name, coverage);
    if (dependsOn) Object.assign(coverage, { dependsOn, skipped: coverage.skipped + 1 });
    if (isFilled) coverage.filled++;
    if (isFilled && !dependsOn) coverage.filledAndCompared++;
  }
}

/** A state that feeds another result shows in that one, even if it is empty itself, as a drained window is. */
export function isEnd({ sinks, steps }: Plan, name: string): boolean {
  const own = steps.filter((step) => step.name === name);
  return own.length > 0
    ? own.every(({ nodes }) => nodes.length === 0)
    : sinks.some((sink) => sink.name === name);
}

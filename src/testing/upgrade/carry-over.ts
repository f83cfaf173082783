// Compares each result of an upgraded run with that of the new program alone. They may rightly differ, so a difference
// is a mistake only where the two programs, each by itself, show that the past means the same to both.
import { messageOf, preview } from '../../base/errors.ts';
import { Outline } from '../../batch/outline.ts';
import type { Plan } from '../../contracts/plan.ts';
import { canonical } from '../canonical.ts';
import { renamed } from '../deploy.ts';
import { rowDifferences, stateDifferences } from '../difference.ts';
import { isEnd } from '../tally.ts';
import type { Former, StateEntry } from '../trial.ts';
import { isClose, lineagesOf, valueAt, type Field, type Lineage } from './fields.ts';
import type { Sample } from './survey.ts';

export interface Mistake {
  readonly sample: Sample;
  readonly lines: readonly string[];
  readonly cause: string;
}

export interface CarryOver {
  readonly mistake?: Mistake;
  readonly compared: string[];
  readonly notCompared: string[];
}

export interface Upgrade {
  readonly formerPlan: Plan;
  readonly plan: Plan;
  readonly deploy: Former['deploy'];
  /** By name, the user's word on whether a result must be as if the new program had always run. */
  readonly compare: Readonly<Record<string, boolean>>;
}

type Part = 'states' | 'sinks';

/** One result at one moment of one sample. */
interface View {
  readonly sample: Sample;
  readonly isAtUpgrade: boolean;
  readonly former: readonly unknown[] | undefined;
  readonly fresh: readonly unknown[];
  readonly upgraded: readonly unknown[];
}

/** A sentence says why it was not compared. With nothing, it was. */
type Finding = Mistake | string | undefined;

/** What code makes of a value whose form it does not expect. */
const GARBLED = /NaN|\[object Object\]/;
const FROM_THE_START = 'a run that had the new program from the start';
const NEW_FORM =
  "If a bolt's values have a new form or unit, raise its version and give it a migrate that converts them.";

export function carryOver(upgrade: Upgrade, samples: readonly Sample[]): CarryOver {
  const { plan } = upgrade;
  const outcome: CarryOver = { compared: [], notCompared: [] };
  const stopped = samples.find(({ upgraded }) => !upgraded.result);
  if (stopped)
    return {
      ...outcome,
      mistake: { sample: stopped, lines: [messageOf(stopped.upgraded.error)], cause: STUMBLES },
    };
  const letters = newErrors(samples);
  if (letters) return { ...outcome, mistake: letters };
  for (const part of ['states', 'sinks'] as const) {
    for (const name of Object.keys(samples[0]!.moments.atEnd.fresh[part])) {
      const result = new Result(upgrade, samples, part, name);
      const finding = result.judge();
      if (typeof finding === 'object') return { ...outcome, mistake: finding };
      if (finding) outcome.notCompared.push(finding);
      else if (result.isFilled) {
        outcome.compared.push(name);
        if (result.dependsOn)
          outcome.notCompared.push(
            `"${name}" was compared with ${FROM_THE_START} only for some inputs: it depends on ${result.dependsOn}.`,
          );
      } else if (isEnd(plan, name)) outcome.notCompared.push(result.because('it was empty in every run'));
    }
  }
  return outcome;
}

export const STUMBLES: string =
  'Each program runs by itself, but the new one does not on the state that the former left. If the state refuses it, ' +
  `do what the error says: checkUpgrade takes reset, rename and rebuild. ${NEW_FORM}`;

/** Under `onError: 'dead-letter'`, a bolt that chokes on an old value does not stop the run. */
function newErrors(samples: readonly Sample[]): Mistake | undefined {
  const errorsOf = (
    { moments }: Sample,
    run: 'former' | 'fresh' | 'upgraded',
  ): { row: unknown; cause: string }[] =>
    moments.atEnd[run].deadLetters.filter(({ reason }) => reason === 'error');
  const kindOf = ({ cause }: { cause: string }): string => cause.match(/\p{L}+/u)?.[0] ?? '';
  const usual = new Set(
    samples.flatMap((one) => [...errorsOf(one, 'former'), ...errorsOf(one, 'fresh')].map(kindOf)),
  );
  for (const sample of samples) {
    const odd = errorsOf(sample, 'upgraded').filter((letter) => !usual.has(kindOf(letter)));
    const lines = odd.map(({ row, cause }) => `dead letters: ${preview(row)} is extra, for ${cause}`);
    if (lines.length > 0) return { sample, lines, cause: STUMBLES };
  }
  return undefined;
}

const isSame = (a: readonly unknown[] | undefined, b: readonly unknown[]): boolean =>
  a !== undefined && rowDifferences('', a, b).length === 0;

const idOf = ({ key, start, end }: StateEntry): string => canonical([key, start, end]);
const byId = (entries: readonly unknown[] = []): Map<string, StateEntry> =>
  new Map((entries as readonly StateEntry[]).map((entry) => [idOf(entry), entry]));

const inWords = (field: Field, whose: string): string =>
  field.length > 0 ? `${whose} "${field.join('.')}"` : `${whose} value`;

class Result {
  readonly #upgrade: Upgrade;
  readonly #samples: readonly Sample[];
  readonly #part: Part;
  readonly #name: string;
  readonly #views: View[];

  constructor(upgrade: Upgrade, samples: readonly Sample[], part: Part, name: string) {
    this.#upgrade = upgrade;
    this.#samples = samples;
    this.#part = part;
    this.#name = name;
    this.#views = this.#viewsOf(name);
  }

  get isFilled(): boolean {
    return this.#views.some(({ fresh }) => fresh.length > 0);
  }

  /** Why some samples have no view of it. */
  get dependsOn(): string | undefined {
    return this.#samples.find(({ loose }) => loose.has(this.#name))?.loose.get(this.#name);
  }

  because(reason: string): string {
    return `"${this.#name}" was not compared with ${FROM_THE_START}: ${reason}.`;
  }

  judge(): Finding {
    const [name, views] = [this.#name, this.#views];
    const order = Object.hasOwn(this.#upgrade.compare, name) ? this.#upgrade.compare[name] : undefined;
    if (order === false) return this.because('"compare" leaves it out');
    if (this.dependsOn && !this.isFilled) return this.because(`it depends on ${this.dependsOn}`);
    const differing = views.find(({ fresh, upgraded }) => !isSame(fresh, upgraded));
    if (!differing) return undefined;
    if (order)
      return this.#mistake(
        differing,
        `"compare" asks that "${name}" be as if the new program had always run.`,
      );

    const isGarbled = (rows: unknown): boolean => GARBLED.test(canonical(rows));
    const garbled = views.find(({ upgraded }) => isGarbled(upgraded));
    if (garbled && !views.some(({ former, fresh }) => isGarbled([former, fresh])))
      return this.#mistake(
        garbled,
        `"${name}" has a NaN or an "[object Object]" that neither program gives by itself. ${NEW_FORM}`,
      );

    const reset = this.#resetAbove();
    if (reset) return this.because(reset === name ? 'it is reset' : `it follows "${reset}", which is reset`);
    if (differing.former === undefined) return this.#judgeNew(differing);
    if (views.every(({ former, fresh }) => isSame(former, fresh))) {
      return this.#mistake(
        differing,
        `Each program by itself gives "${name}" the same, so the change from one to the other has lost or doubled something ` +
          `in it or before it. Look for a state or source under a new name, which needs rename or rebuild, and for a ` +
          `source that is reset without the states that it feeds. ${NEW_FORM} ${this.#wayOut}`,
      );
    }
    return this.#part === 'states'
      ? this.#judgeFields()
      : this.because('the two programs give it different rows');
  }

  get #wayOut(): string {
    return `If the difference is meant, give { compare: { ${JSON.stringify(this.#name)}: false } }.`;
  }

  /** `formerName` is where the former program's result is looked for. */
  #viewsOf(formerName: string): View[] {
    const [part, name] = [this.#part, this.#name];
    return this.#samples
      .filter(({ loose }) => !loose.has(name))
      .flatMap((sample) =>
        Object.entries(sample.moments).map(([moment, { former, fresh, upgraded }]) => ({
          sample,
          isAtUpgrade: moment === 'atUpgrade',
          former: Object.hasOwn(former[part], formerName) ? former[part][formerName] : undefined,
          fresh: fresh[part][name]!,
          upgraded: upgraded[part][name] ?? [],
        })),
      );
  }

  #mistake({ sample, isAtUpgrade, fresh, upgraded }: View, cause: string): Mistake {
    const what = `${isAtUpgrade ? 'just after the upgrade, ' : ''}${this.#part === 'states' ? 'state' : 'sink'} "${this.#name}"`;
    const lines =
      this.#part === 'states'
        ? stateDifferences(what, upgraded as StateEntry[], fresh as StateEntry[])
        : rowDifferences(what, upgraded, fresh);
    return { sample, lines, cause };
  }

  /** A source that is reset gives its sinks the rows again, as is meant. For a state that is kept, it is not. */
  #resetAbove(): string | undefined {
    const { plan, deploy } = this.#upgrade;
    const outline = new Outline(plan);
    const stages = this.#part === 'sinks' ? [...plan.sources, ...plan.steps] : plan.steps;
    if (deploy.reset.includes(this.#name)) return this.#name;
    return stages.find(
      ({ name, nodes }) => deploy.reset.includes(name) && outline.namesBelow(nodes).includes(this.#name),
    )?.name;
  }

  #judgeNew(differing: View): Finding {
    const name = this.#name;
    if (this.#part === 'sinks') return this.because('it is new, and gets rows only from the upgrade on');
    const { former, fresh } = this.#samples[0]!.moments.atEnd;
    const twin = Object.keys(former.states)
      .filter((old) => !Object.hasOwn(fresh.states, old) && !this.#upgrade.deploy.reset.includes(old))
      .find((old) => this.#viewsOf(old).every((view) => isSame(view.former, view.fresh)));
    if (twin === undefined)
      return this.because(`it is new, and counts only the rows after the upgrade, unless "rebuild" names it`);
    return this.#mistake(
      differing,
      `"${name}" starts empty, though it is the former "${twin}" under a new name. Give ` +
        `{ rename: { ${JSON.stringify(twin)}: ${JSON.stringify(name)} } } here and to the deploy. ${this.#wayOut}`,
    );
  }

  /** The programs keep different values. Where a new field follows from an old one, it must still come out right. */
  #judgeFields(): Finding {
    const { formerPlan, plan, deploy } = this.#upgrade;
    const name = this.#name;
    const versionIn = ({ steps }: Plan, rename: Upgrade['deploy']['rename']): number =>
      steps.find((step) => renamed(step.name, rename) === name)?.operator.version ?? 1;
    const isMigrated = versionIn(formerPlan, deploy.rename) !== versionIn(plan, {});
    const cases = this.#views.flatMap((view) => {
      const [former, upgraded] = [byId(view.former), byId(view.upgraded)];
      const left = byId(view.sample.moments.atUpgrade.former.states[name]);
      return [...byId(view.fresh)].flatMap(([id, { value }]) => {
        if (!former.has(id)) return [];
        const found = upgraded.get(id)?.value;
        // A bolt without a version may convert each old value when it next meets it.
        const isUntouched =
          !isMigrated && left.has(id) && canonical(found) === canonical(left.get(id)!.value);
        return { view, former: former.get(id)!.value, fresh: value, found, isUntouched };
      });
    });
    const wrongIn = ({ field }: Lineage): (typeof cases)[number] | undefined =>
      cases.find(
        ({ fresh, found, isUntouched }) =>
          !isUntouched && !isClose(valueAt(found, field), valueAt(fresh, field)),
      );
    const lineages = cases.length > 0 ? lineagesOf(cases) : [];
    const right = lineages.filter((lineage) => !wrongIn(lineage));
    const wrong = lineages.filter((lineage) => !right.includes(lineage));

    // A fee may be doubled from now on. Only a change of unit makes it a hundred times as much.
    const isUnit = (factor: number): boolean =>
      Number.isInteger(Math.log10(factor)) && Math.abs(Math.log10(factor)) !== 1;
    const known = wrong.find(
      ({ from, factor }) =>
        from &&
        (isMigrated || isUnit(factor!)) &&
        !right.some((other) => canonical(other.from) === canonical(from)),
    );
    if (known) {
      const { field, from, factor } = known;
      const relation = factor === 1 ? 'always follows from' : `is always ${factor} times`;
      return this.#mistake(
        wrongIn(known)!.view,
        `Where each program runs by itself, ${inWords(field, 'the new')} of "${name}" ${relation} ${inWords(from!, 'the old')}, ` +
          `but the upgrade does not carry it over. ${isMigrated ? 'Correct its migrate.' : `${NEW_FORM} Or rebuild it.`} ${this.#wayOut}`,
      );
    }
    const [first] = wrong;
    // All that is left is rounding, or fields that the new program does not keep.
    if (
      !first &&
      isMigrated &&
      this.#views.every(
        ({ former, fresh, upgraded }) => former?.length === fresh.length && fresh.length === upgraded.length,
      )
    )
      return undefined;
    const example = first && wrongIn(first)!;
    const shown = example
      ? `, as in ${preview(example.found, 60)} instead of ${preview(example.fresh, 60)}`
      : '';
    const mix = `the two programs compute it differently, so old and new values mix${shown}`;
    if (!first || right.length === 0)
      return this.because(isMigrated ? `its new values were not seen to follow from the old${shown}` : mix);
    const fields = wrong.map(({ field }) => `"${field.join('.')}"`).join(', ');
    return `Of "${name}", ${fields} ${wrong.length > 1 ? 'were' : 'was'} not compared with ${FROM_THE_START}: the old values were not seen to give that${shown}. Its other fields were.`;
  }
}

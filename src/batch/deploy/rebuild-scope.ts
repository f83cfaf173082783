// What a rebuild replaces, and what it needs for that.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { Node, Step } from '../../contracts/plan.ts';
import type { Rebuilt } from '../../contracts/program.ts';
import type { Progress } from '../../contracts/store.ts';
import { CHANGES, PART } from '../../contracts/stored.ts';
import { operatorNameOf, tableInputsOf } from '../table-inputs.ts';
import { consumersOf } from './changes-names.ts';
import type { Deploy } from './deploy.ts';

export interface RebuildScope {
  /** As the user named them. */
  readonly names: readonly string[];
  /** The states whose contents are replaced. */
  readonly replaced: readonly string[];
  /** The sinks that get the old rows. */
  readonly sinks: readonly string[];
  /** By their place in the plan, the steps that run in scratch space: those that are replaced, and those on the way. */
  readonly computed: ReadonlySet<number>;
  /** The tables that are taken as they are stored, in place of all that is before them. */
  readonly copied: ReadonlySet<number>;
  /** The shuffles and sinks that rows must reach there. */
  readonly ends: ReadonlySet<Node>;
  readonly sources: readonly string[];
}

type Basis = Pick<Deploy, 'wiring' | 'head' | 'kept'>;

const isDone = ({ rebuilt = [] }: Progress, [name, tag]: Rebuilt): boolean =>
  rebuilt.some((one) => one[0] === name && one[1] === tag);

/** The option that would act on the names now. */
export function rebuildFlag(progress: Progress, ...names: string[]): string {
  const tagged = names.map((name) => {
    let tag = '';
    for (let n = 2; isDone(progress, [name, tag]); n++) tag = String(n);
    return `${name}${tag && `@${tag}`}`;
  });
  return option({ rebuild: tagged });
}

/** Those of the `NAME` or `NAME@TAG` texts that have not acted yet. */
export function rebuildsDue({ wiring, head }: Basis, given: readonly string[], notices: string[]): Rebuilt[] {
  const { sources, steps, sinks } = wiring.plan;
  const named = [...sources, ...steps.filter(({ partOf }) => partOf === undefined), ...sinks];
  const names = [...new Set(named.map(({ name }) => name))];
  const isName = (text: string): boolean => names.includes(text) || isDone(head.progress, [text, '']);
  return [...new Set(given)].flatMap((text): Rebuilt[] => {
    const at = isName(text) ? -1 : text.lastIndexOf('@');
    const asked: Rebuilt = at < 0 ? [text, ''] : [text.slice(0, at), text.slice(at + 1)];
    const [name] = asked;
    if (isDone(head.progress, asked)) {
      const again = `To do it again, use ${rebuildFlag(head.progress, name)}.`;
      notices.push(`Skipped the rebuild of "${text}", which is done. ${again}`);
      return [];
    }
    if (names.includes(name)) return [asked];
    refuse('USAGE', `The program has no "${name}" to rebuild. The names are: ${names.join(', ')}.`);
  });
}

const quoted = (names: readonly string[]): string => names.map((name) => `"${name}"`).join(', ');

/** The named states, and all that follow them as far as a sink, a `changes()` or a name that is `reset`. */
function followersOf(
  { wiring: { plan, outline } }: Basis,
  names: readonly string[],
  reset: readonly string[],
): Set<string> {
  const steps = plan.steps.filter(
    (step) => step.operator.shape.kind !== CHANGES && !plan.sources.some(({ name }) => name === step.partOf),
  );
  const operatorOf = (name: string): string[] => {
    const step = steps.find((one) => one.name === name);
    return steps.flatMap((other) =>
      step && operatorNameOf(other) === operatorNameOf(step) ? other.name : [],
    );
  };
  const { links } = outline;
  const found = new Set(names.flatMap((name) => [name, ...operatorOf(name)]));
  for (const name of found) {
    for (const next of links.flatMap(([from, to]) => (from === name ? [operatorOf(to)] : [])))
      if (!next.some((one) => reset.includes(one))) for (const one of next) found.add(one);
  }
  return found;
}

/** `reset` has the names that the user has given. Refuses what cannot be rebuilt with the rest left as it is. */
export function rebuildScopeOf(
  basis: Basis,
  names: readonly string[],
  reset: readonly string[],
): RebuildScope {
  const { wiring, head, kept } = basis;
  const { plan, outline } = wiring;
  const followers = followersOf(basis, names, reset);
  const sinks = plan.sinks.flatMap(({ name }) => (names.includes(name) ? name : []));
  const computed = new Set(
    [...plan.steps.keys()].filter((i) => outline.owns(i) && followers.has(plan.steps[i]!.name)),
  );
  const copied = new Set<number>();
  const ends = new Set<Node>();
  const sources = new Set<string>();

  const provide = (step: number, asTable: boolean): void => {
    const { name, operator } = plan.steps[step]!;
    const isWhole =
      kept.has(name) && operator.shape.kind !== PART && !head.progress.forgotten?.includes(name);
    (asTable && isWhole ? copied : computed).add(step);
  };
  const reach = (isEnd: (node: Node) => boolean): void => {
    for (const { node, root, step } of outline.places.filter((place) => isEnd(place.node))) {
      ends.add(node);
      if (step < 0) sources.add(root);
      else provide(step, 'take' in node);
    }
  };
  reach((node) => node.kind === 'sink' && sinks.includes(node.name));
  for (const step of computed) {
    reach((node) => node.kind === 'shuffle' && node.step === step);
    const owner = plan.steps.findIndex(({ name }) => name === plan.steps[step]!.name);
    // What a row finds under a ttl depends on its time.
    if (owner !== step) provide(owner, !plan.steps[owner]!.operator.ttl);
  }
  for (const step of computed) copied.delete(step);

  const owners = [...computed].filter((step) => outline.owns(step));
  const isRenewed = ({ name }: Step): boolean => followers.has(name) || !kept.has(name);
  const isRebuilt = (name: string): boolean =>
    sinks.includes(name) ||
    owners.some((step) => plan.steps[step]!.name === name && isRenewed(plan.steps[step]!));
  const replaced = owners.flatMap((step) => {
    const own = plan.steps[step]!;
    const others = consumersOf(wiring, step).filter((name) => !isRebuilt(name));
    if (own.operator.shape.kind !== CHANGES) {
      const harmed = others.filter((name) => takesStream(basis, name) && !reset.includes(name));
      if (!followers.has(own.name) && !kept.has(own.name) && harmed.length > 0)
        refuseUnless(names, `"${own.partOf ?? own.name}" is new too, and also feeds ${quoted(harmed)}`, [
          own.partOf ?? own.name,
        ]);
      return isRenewed(own) ? own.name : [];
    }
    if (others.length === 0) return own.name;
    if (!kept.has(own.name) || isRebuilt(own.partOf!))
      refuseUnless(
        names,
        `the changes() of "${own.partOf}" would start again, and also feeds ${quoted(others)}`,
        others,
      );
    return [];
  });

  const used = [...sources, ...[...computed, ...copied].map((step) => plan.steps[step]!.name), ...sinks];
  const wasReset = reset.find((name) => used.includes(name));
  if (wasReset !== undefined) {
    refuse(
      'USAGE',
      `Cannot rebuild ${quoted(names)} in a run that resets "${wasReset}", which the rebuild uses. Leave out ${option({ reset: [wasReset] })}.`,
    );
  }
  return { names, replaced, sinks, computed, copied, ends, sources: [...sources] };
}

/** Whether it is a state that stays, and would take the old rows that a step before it holds as new ones. */
function takesStream({ wiring, kept }: Basis, name: string): boolean {
  const step = wiring.plan.steps.find((one) => one.name === name);
  return step !== undefined && kept.has(name) && tableInputsOf(wiring, operatorNameOf(step)).length === 0;
}

function refuseUnless(names: readonly string[], why: string, more: readonly string[]): never {
  const flags = option({ rebuild: more });
  refuse(
    'USAGE',
    `Cannot rebuild only ${quoted(names)}: ${why}. Add ${flags}, or give each a branch of its own.`,
  );
}

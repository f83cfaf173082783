// Which of the renames that a run was given are still to do.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { Plan } from '../../contracts/plan.ts';
import { firstName, type Renamed } from '../../contracts/program.ts';
import type { Declared, Head, StoreReader } from '../../contracts/store.ts';
import { CHANGES, isBeingRebuilt, isInner } from '../../contracts/stored.ts';
import type { Deploy } from './deploy.ts';
import { nameAfter, type Rename } from './renamed-view.ts';

interface Renames {
  /** In the order in which the store is to make them, with the parts of each operator. */
  readonly pairs: readonly Rename[];
  /** The record for the next progress. */
  readonly renamed: readonly Renamed[];
  readonly notices: readonly string[];
}

const namesIn = ({ sources, steps, sinks }: Plan): string[] =>
  [...sources, ...steps.filter(({ partOf }) => partOf === undefined), ...sinks].map(({ name }) => name);

/** Refuses a rename that would lose or mix data, or that can only be a mistake. */
export async function renamesOf(
  store: StoreReader,
  head: Head,
  plan: Plan,
  given: Readonly<Record<string, string>>,
): Promise<Renames> {
  const asked = Object.entries(given);
  const done = head.progress.renamed ?? [];
  if (asked.length === 0) return { pairs: [], renamed: done, notices: [] };
  const names = namesIn(plan);
  const catalog = head.txid > 0 ? (await store.catalog()).filter((entry) => !isBeingRebuilt(entry)) : [];
  const stored = new Set(catalog.flatMap((entry) => (isInner(entry) ? [] : entry.name)));
  const wasDone = ([from, to]: Rename): boolean => done.some((one) => one.from === from && one.to === to);
  // After a rollback the old name is stored again, and the program once more has only the new one.
  const isUndone = ([from, to]: Rename): boolean =>
    !names.includes(from) && names.includes(to) && !stored.has(to);
  const isPending = (pair: Rename): boolean => stored.has(pair[0]) && (!wasDone(pair) || isUndone(pair));

  const left = new Set<Rename>(asked);
  const made: Rename[] = [];
  for (let pair; (pair = [...left].find((one) => isPending(one) && !stored.has(one[1])));) {
    left.delete(pair);
    made.push(pair);
    stored.delete(pair[0]);
    stored.add(pair[1]);
  }
  const leadsTo = (name: string, among: (name: string) => boolean, steps = asked.length): boolean =>
    among(name) || (steps > 0 && Object.hasOwn(given, name) && leadsTo(given[name]!, among, steps - 1));
  for (const pair of asked) {
    const [from, to] = pair;
    if (left.has(pair) && isPending(pair) && !made.some((one) => one[1] === from)) {
      refuse(
        'USAGE',
        `Cannot rename "${from}" to "${to}": the state has a "${to}" already. Choose another name, or first discard ` +
          `it by a run with ${option({ reset: [to] })} of a program that does not have it.`,
      );
    }
    if (left.has(pair) && wasDone(pair)) continue;
    const last = nameAfter(made.slice(made.indexOf(pair)), from);
    if (left.has(pair) ? !leadsTo(to, (name) => names.includes(name)) : !names.includes(last))
      refuse(
        'USAGE',
        `Cannot rename "${from}" to "${to}": the program has no "${to}". It has: ${names.join(', ')}.`,
      );
    if (left.has(pair) && head.txid > 0 && !leadsTo(to, (name) => stored.has(name)))
      refuse('USAGE', `There is no "${from}" to rename. The state has: ${[...stored].join(', ')}.`);
  }
  await checkOutboxes(store, made);

  const pairs = made.flatMap((pair, i) => [pair, ...partsOf(pair, made.slice(0, i), head, catalog)]);
  // A new state will have both names, and a restart must not take them for the old and the new.
  const moot = head.txid > 0 ? [] : asked.filter((pair) => names.includes(pair[0]) && !wasDone(pair));
  return {
    pairs,
    renamed: [...done, ...[...pairs, ...moot].map(([from, to]) => ({ from, to, txid: head.txid }))],
    notices: [
      ...made.map(([from, to]) => `Renamed "${from}" to "${to}".`),
      ...(head.txid > 0 ? [...left] : []).map(
        ([from, to]) => `Skipped the rename of "${from}" to "${to}", which has nothing left to do.`,
      ),
    ],
  };
}

async function checkOutboxes(store: StoreReader, made: readonly Rename[]): Promise<void> {
  for (const { sink } of made.length > 0 ? (await store.counts()).undelivered : []) {
    const pair = made.find(([, to]) => to === sink);
    if (!pair || made.slice(0, made.indexOf(pair)).some(([from]) => from === sink)) continue;
    refuse(
      'USAGE',
      `Cannot rename "${pair[0]}" to "${sink}": rows still wait for an earlier sink of that name. Choose another.`,
    );
  }
}

/** A part's name is its owner's and a role. A `changes()` is not found by its name, and keeps it. */
function partsOf(
  [from, to]: Rename,
  earlier: readonly Rename[],
  head: Head,
  catalog: readonly Declared[],
): Rename[] {
  const owner = earlier.reduceRight((name, pair) => (pair[1] === name ? pair[0] : name), from);
  return (head.progress.program?.states ?? []).flatMap(({ name, partOf }): Rename[] => {
    if (partOf !== owner || !catalog.some((entry) => entry.name === name && entry.kind !== CHANGES))
      return [];
    const role = name.slice(owner.length);
    return [[from + role, to + role]];
  });
}

/** A name that a rebuild replaces is reserved before its commit, so what would be renamed to it is set aside, to go. */
export function renamesBeside(
  pairs: readonly Rename[],
  replaced: readonly string[],
): { rename: Rename[]; setAside: string[] } {
  const aside = (name: string): string => `${name}~replaced`;
  const reused = pairs.find(([from]) => replaced.includes(from));
  if (reused)
    refuse('USAGE', `Cannot rename "${reused[0]}" and rebuild a new one in the same run. Rename it first.`);
  return {
    rename: pairs.map(([from, to]) => [from, replaced.includes(to) ? aside(to) : to]),
    setAside: pairs.flatMap(([, to]) => (replaced.includes(to) ? aside(to) : [])),
  };
}

/** A program from before a rename would start the old name empty, and leave its data unused. */
export function checkOldNames({ head, kept, reset, rebuilt }: Deploy, names: readonly string[]): void {
  const { renamed = [] } = head.progress;
  for (const name of names.filter(
    (one) => !kept.has(one) && !reset.includes(one) && !rebuilt.includes(one),
  )) {
    const since = renamed.slice(renamed.findLastIndex(({ from }) => from === name));
    const now = nameAfter(
      since.map(({ from, to }) => [from, to]),
      name,
    );
    if (now === name || !kept.has(now) || isInner(kept.get(now)!) || names.includes(now)) continue;
    refuse(
      'STATE_SHAPE_CHANGED',
      `Cannot resume "${name}": what it held has been renamed to "${now}". To take that back, run with ` +
        `${option({ rename: { [now]: name } })}. To start it empty, run once with ${option({ reset: [name] })}.`,
    );
  }
}

/** A target may know a source or sink by its first name, so no two may share that. */
export function checkFirstNames(all: readonly Declared[], renamed: readonly Renamed[]): void {
  for (const { name, kind } of all.filter((entry) => entry.kind === 'source' || entry.kind === 'sink')) {
    const first = firstName(renamed, name);
    if (first === name || !all.some((other) => other.kind === kind && other.name === first)) continue;
    if (firstName(renamed, first) !== first) continue;
    refuse(
      'USAGE',
      `The ${kind} "${name}" was first called "${first}", and its server or folder may still know it by that. Give ` +
        `the new "${first}" another name.`,
    );
  }
}

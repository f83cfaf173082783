// A state that holds rows passes them on to whatever follows it when they leave. If the program has been rewired
// around it since they came, something may miss them, or get them twice.
import type { Link, StateRecord } from '../../contracts/program.ts';
import { PART } from '../../contracts/stored.ts';
import type { Wiring } from '../wiring.ts';
import type { Deploy, OwnedState } from './deploy.ts';

/** The names that rows reach from one, however far downstream. */
export function reachedFrom(links: readonly Link[], name: string): Set<string> {
  const reached = new Set(links.flatMap(([from, to]) => (from === name ? to : [])));
  for (const next of reached) for (const [from, to] of links) if (from === next) reached.add(to);
  return reached;
}

const CHANGES_ROWS = new Set(['map', 'flatMap', 'mapAsync', 'filter']);

export function codeAround({ outline, plan }: Wiring, { step, operator }: OwnedState): StateRecord['around'] {
  if (operator.passes !== 'time' && operator.shape.kind !== 'join') return undefined;
  const above = [0, 1].flatMap((port) => outline.feedersOf(step, port)).flatMap((place) => place.above);
  const below = outline.nodesBelow(plan.steps[step]!.nodes).map(({ kind, code }) => [kind, code] as const);
  const [before, after] = [above, below].map((steps) => [
    ...new Set(steps.flatMap(([kind, code]) => (CHANGES_ROWS.has(kind) ? code : []))),
  ]) as [number[], number[]];
  return {
    before: before.filter((code) => !after.includes(code)),
    after: after.filter((code) => !before.includes(code)),
  };
}

/** What would go wrong with the rows that the state holds, if it holds any. */
export function rewiringOf(
  { wiring, head, kept }: Deploy,
  state: OwnedState,
  record: StateRecord,
): string | undefined {
  const { links, states } = head.progress.program!;
  // An operator that follows another table is computed from it, so neither it nor what follows it can miss a row.
  // Only the windows of a table are a part that takes a stream.
  const hidden = [
    ...states.filter(({ partOf, timed }) => partOf !== undefined && !timed),
    ...wiring.plan.steps.filter(({ partOf, operator }) => partOf !== undefined && !operator.timed),
  ].map(({ name }) => name);
  const ofStreams = (all: readonly Link[]): Link[] => all.filter(([, to]) => !hidden.includes(to));
  const [old, now] = [ofStreams(links), ofStreams(wiring.outline.links)];
  const [fed, feeds] = [reachedFrom(old, state.name), reachedFrom(now, state.name)];
  const stays = wiring.outline.ends.filter((name) => kept.has(name) && kept.get(name)!.kind !== PART);
  const missed = stays.find((name) => fed.has(name) && !feeds.has(name));
  if (missed !== undefined) return `would never reach "${missed}", which no longer follows it`;

  const ownerOf = (name: string): string => states.find((one) => one.name === name)?.partOf ?? name;
  const hasMoved = (name: string): boolean =>
    old.some(([from, to]) => ownerOf(to) === name && !now.some((link) => link[0] === from && link[1] === to));
  const sharedInput = (name: string): boolean =>
    old.some(([from]) => [name, state.name].every((one) => reachedFrom(old, from).has(one)));
  const doubled = stays.find(
    (name) => feeds.has(name) && !fed.has(name) && hasMoved(name) && sharedInput(name),
  );
  if (doubled !== undefined) return `would reach "${doubled}" a second time, as that has moved behind it`;

  const around = record.around && codeAround(wiring, state);
  if (around?.after.some((code) => record.around!.before.includes(code))) {
    return 'would pass a step a second time, as that has moved from before it to behind it';
  }
  if (around?.before.some((code) => record.around!.after.includes(code))) {
    return 'would miss a step that has moved from behind it to before it';
  }
  return undefined;
}

// Finds the step at which a dead letter arose, in a program that may have changed since.
import type { Node } from '../contracts/plan.ts';
import type { Reach, Route, Way } from '../contracts/program.ts';
import type { NodeRetry } from '../contracts/retry.ts';
import { passesAll, type Outline, type Place } from './outline.ts';

const isAlike = (a: Route, b: Route): boolean =>
  a.end === b.end &&
  a.steps.length === b.steps.length &&
  a.steps.every(([kind], i) => kind === b.steps[i]![0]);
const codesOf = ({ steps }: Route): number[] => steps.map(([, code]) => code);

/** The steps that stand where the letter's did, on routes with the same kinds of step and the same end. */
function lookAlikes(
  outline: Outline,
  way: Omit<Way, 'routes'>,
  route: Route,
): (Place & { routes: Route[] })[] {
  return outline.places.flatMap((place) => {
    if (place.root !== way.root || place.lookup !== way.lookup || place.above.length !== way.passed)
      return [];
    const routes = outline.routesThrough(place).filter((own) => isAlike(route, own));
    return routes.length > 0 ? { ...place, routes } : [];
  });
}

export function reachOf(outline: Outline, nodes: readonly Node[]): Reach {
  const below = outline.namesBelow(nodes);
  return { below, beside: outline.ends.filter((name) => !below.includes(name)) };
}

/** A name that has moved behind the nodes may have had the row already, and one that has moved away would miss it. */
export function hasSameReach(outline: Outline, nodes: readonly Node[], before: Reach): boolean {
  const { below, beside } = reachOf(outline, nodes);
  // A table operator that is rewired is computed anew, so it does not matter by which of its parts the row goes in.
  const hasMoved = (now: readonly string[], then: readonly string[]): boolean =>
    now.some((name) => then.includes(name) && !outline.isPart(name));
  return !hasMoved(below, before.beside) && !hasMoved(beside, before.below);
}

export function wayOf(outline: Outline, place: Place): Way {
  const { below, beside } = reachOf(outline, [place.node]);
  const way = { root: place.root, lookup: place.lookup, passed: place.above.length, below, beside };
  const routes = outline.routesThrough(place).map((route) => ({
    ...route,
    others: lookAlikes(outline, way, route).flatMap(({ node, routes }) =>
      node === place.node
        ? []
        : [codesOf(routes.toSorted((a, b) => editsOf(route, a, 0) - editsOf(route, b, 0))[0]!)],
    ),
  }));
  return { ...way, routes };
}

/** How many functions were edited, or `Infinity` if one has crossed the place where the row re-enters. */
function editsOf(before: Route, now: Route, passed: number): number {
  const [old, present] = [codesOf(before), codesOf(now)];
  const edited = [...old.keys()].filter((i) => old[i] !== present[i]);
  const crossed = edited.some((i) => edited.some((j) => old[i] === present[j] && i < passed !== j < passed));
  return crossed ? Infinity : edited.length;
}

function nodeOn(
  outline: Outline,
  way: Way,
  route: Way['routes'][number],
  id: string,
  row: unknown,
): Node | undefined {
  const own = codesOf(route);
  const all = lookAlikes(outline, way, route).map(({ node, filters, routes }) => {
    const edits = routes.map((now) => editsOf(route, now, way.passed));
    const fewest = Math.min(...edits);
    return { node, filters, edits: fewest, codes: codesOf(routes[edits.indexOf(fewest)]!) };
  });
  // With fewer look-alikes than there were, an edited one may be any of them.
  const mayBeEdited = all.length > route.others.length;
  const isOther = ({ codes }: (typeof all)[number]): boolean =>
    route.others.some((other) => other.some((code, i) => code !== own[i] && code === codes[i]));
  const hadTwin = route.others.some((other) => other.join() === own.join());
  const possible = all.filter(
    (one) => one.edits === 0 || (mayBeEdited && one.edits < Infinity && !isOther(one)),
  );
  const fewest = Math.min(...possible.map(({ edits }) => edits));
  const best = possible.filter(({ edits }) => edits === fewest);
  if (best.length === 1 && !hadTwin) return best[0]!.node;
  // Only the row can tell the rest apart, by the filters before them. Failing that, equal ones go by their order.
  const tied = best.length > 0 ? best : all.filter(({ edits }) => edits < Infinity);
  const open = tied.filter(({ filters }) => passesAll(filters, row));
  if (open.length === 1 && open[0]!.filters.length > 0 && tied.length > 1) return open[0]!.node;
  const areEqual = tied.length > 1 && tied.every(({ codes }) => codes.join() === tied[0]!.codes.join());
  return areEqual && all.length === route.others.length + 1
    ? open.find(({ node }) => node.id === id)?.node
    : undefined;
}

/** `undefined` where the step has gone, cannot be told from another, or leads elsewhere. */
export function nodeFor(
  outline: Outline,
  { node: id, leaf, way }: NodeRetry,
  row: unknown,
): Node | undefined {
  const withId = (wanted: string): Node | undefined =>
    outline.places.find(({ node }) => node.id === wanted)?.node;
  if (!way) return withId(leaf) && withId(id);
  const [found, ...rivals] = new Set(
    way.routes.flatMap((route) => nodeOn(outline, way, route, id, row) ?? []),
  );
  return found && rivals.length === 0 && hasSameReach(outline, [found], way) ? found : undefined;
}

// Finds the step at which a dead letter arose, in a program that may have changed since.
import type { Node } from '../contracts/plan.ts';
import type { Route, Way } from '../contracts/program.ts';
import { hashText } from '../core/key.ts';
import type { Outline, Place } from './outline.ts';
import type { NodeRetry } from './protocol.ts';

/** A step that may be the letter's, with a route of the letter's beside one of its own that has the same kinds. */
interface Candidate {
  readonly node: Node;
  readonly signature: number;
  readonly pairs: readonly (readonly [before: Route, now: Route])[];
}

const isAlike = (a: Route, b: Route): boolean =>
  a.end === b.end &&
  a.steps.length === b.steps.length &&
  a.steps.every(([kind], i) => kind === b.steps[i]![0]);
const codesOf = ({ steps }: Route): number[] => steps.map(([, code]) => code);
const signatureOf = (routes: readonly Route[]): number =>
  hashText(
    routes
      .map((route) => JSON.stringify(route))
      .sort()
      .join(),
  );

function candidatesFor(outline: Outline, way: Omit<Way, 'others'>): Candidate[] {
  return outline.places.flatMap((place) => {
    if (place.root !== way.root || place.lookup !== way.lookup || place.above.length !== way.passed)
      return [];
    const routes = outline.routesThrough(place);
    const pairs = way.routes.flatMap((before) =>
      routes.filter((now) => isAlike(before, now)).map((now) => [before, now] as const),
    );
    return pairs.length > 0 ? { node: place.node, signature: signatureOf(routes), pairs } : [];
  });
}

export function wayOf(outline: Outline, place: Place): Way {
  const { node, root, lookup, above } = place;
  const way = { root, lookup, passed: above.length, routes: outline.routesThrough(place) };
  const others = candidatesFor(outline, way).filter((other) => other.node !== node);
  return { ...way, others: others.map(({ signature }) => signature) };
}

/** How many functions were edited, or `Infinity` if one has crossed the place where the row re-enters. */
function editsOf([before, now]: readonly [Route, Route], passed: number): number {
  const [old, present] = [codesOf(before), codesOf(now)];
  const edited = [...old.keys()].filter((i) => old[i] !== present[i]);
  const crossed = edited.some((i) => edited.some((j) => old[i] === present[j] && i < passed !== j < passed));
  return crossed ? Infinity : edited.length;
}

/** `undefined` where the step has gone, or cannot be told from another. */
export function nodeFor(outline: Outline, { node: id, leaf, way }: NodeRetry): Node | undefined {
  const withId = (wanted: string): Node | undefined =>
    outline.places.find(({ node }) => node.id === wanted)?.node;
  if (!way) return withId(leaf) && withId(id);
  const all = candidatesFor(outline, way).map((candidate) => ({
    ...candidate,
    edits: Math.min(...candidate.pairs.map((pair) => editsOf(pair, way.passed))),
  }));
  // With fewer look-alikes than there were, an edited one may be any of them.
  const mayBeEdited = all.length > way.others.length;
  const possible = all.filter(
    ({ edits, signature }) =>
      edits === 0 || (mayBeEdited && edits < Infinity && !way.others.includes(signature)),
  );
  const fewest = Math.min(...possible.map(({ edits }) => edits));
  const best = possible.filter(({ edits }) => edits === fewest);
  const hadTwin = way.others.includes(signatureOf(way.routes));
  if (best.length === 1 && !hadTwin) return best[0]!.node;
  // Steps with the same text and the same ends have only their order to go by.
  const areTwins =
    all.length === way.others.length + 1 && best.every((one) => one.signature === best[0]!.signature);
  return areTwins ? best.find(({ node }) => node.id === id)?.node : undefined;
}

// Which stored watermarks belong to which `eventTime`.
import { hashText } from '../base/key.ts';
import { allNodes, type EventTimeNode } from '../contracts/plan.ts';
import type { EventTimeRecord } from '../contracts/program.ts';
import type { PartitionRecord, Progress } from '../contracts/store.ts';
import { isShelved } from '../contracts/stored.ts';
import { NO_TIME } from './protocol.ts';
import type { Wiring } from './wiring.ts';

/** Where the node's watermark is in the `times` of its source's partitions. */
export function placeOfEventTime({ program }: Progress, source: string, { slot }: EventTimeNode): number {
  const stored = program?.sources.find(({ name }) => name === source);
  return stored ? stored.clocks.findIndex((record) => record.slot === slot) : slot;
}

/** How far `advanceAfter` had moved the node's watermark by that commit. */
export function advancedTo(progress: Progress, source: string, node: EventTimeNode): number {
  const place = placeOfEventTime(progress, source, node);
  return progress.advanced?.find((one) => one[0] === source && one[1] === place)?.[2] ?? NO_TIME;
}

/** The highest event time that has been read on the way to a state. */
export function latestEventTime(
  wiring: Wiring,
  state: string,
  progress: Progress,
  partitions: readonly PartitionRecord[],
): number {
  let highest = NO_TIME;
  for (const { node, root } of wiring.outline.places) {
    if (node.kind !== 'eventTime' || !wiring.statesUnder(node).includes(state)) continue;
    const place = placeOfEventTime(progress, root, node);
    for (const { source, times } of partitions) {
      const time = source === root ? times[place] : undefined;
      highest = Math.max(highest, time?.latest ?? (time?.watermark ?? NO_TIME) + node.lagMs);
    }
  }
  return highest;
}

export function eventTimesOf({ outline }: Wiring, source: string): EventTimeRecord[] {
  return outline.places.flatMap(({ node, root, above }) => {
    if (node.kind !== 'eventTime' || root !== source) return [];
    const { code, slot } = node;
    return { feeds: outline.namesBelow([node]), code, path: hashText(JSON.stringify(above)), slot };
  });
}

/** How alike two are, most telling first, or `undefined` if they have too little in common. */
function likeness(
  before: EventTimeRecord,
  now: EventTimeRecord,
  isState: (name: string) => boolean,
): number[] | undefined {
  const shared = now.feeds.filter((name) => before.feeds.includes(name));
  const union = new Set([...before.feeds, ...now.feeds]).size;
  const overlap = union === 0 ? 1 : shared.length / union;
  const [sharesState, sameCode] = [shared.some(isState), before.code === now.code];
  if (!sharesState && overlap < 1 && !(sameCode && overlap > 0)) return undefined;
  const samePath = before.path === now.path;
  return [sharesState, sameCode, overlap, samePath, before.slot !== null].map(Number);
}

/**
 * The stored records, each in its place and under its present description, followed by those that are new. One that
 * could be any of several is `unclear`, and is new too: another's watermark would make rows late that are not.
 */
export function matchEventTimes(
  stored: readonly EventTimeRecord[],
  present: readonly EventTimeRecord[],
  isState: (name: string) => boolean,
): { clocks: EventTimeRecord[]; unclear: EventTimeRecord[] } {
  let pairs = stored.flatMap((before, place) =>
    present.flatMap((now) => {
      const score = likeness(before, now, isState);
      return score ? { before, place, now, score } : [];
    }),
  );
  const compare = (a: (typeof pairs)[number], b: typeof a): number =>
    b.score.map((part, i) => part - a.score[i]!).find((gap) => gap !== 0) ?? 0;
  const matched = stored.map((record): EventTimeRecord => ({ ...record, slot: null }));
  const unclear: EventTimeRecord[] = [];
  pairs.sort((a, b) => compare(a, b) || (a.before.slot ?? 0) - (b.before.slot ?? 0));
  while (pairs.length > 0) {
    const first = pairs[0]!;
    const best = pairs.filter((pair) => compare(first, pair) === 0);
    const olds = best.filter(({ now }) => now === first.now);
    const news = best.filter(({ before }) => before === first.before);
    // As many as there were, with the text that they had, go by their order.
    const isClear =
      olds.length === news.length && (olds.length === 1 || first.before.code === first.now.code);
    if (isClear) matched[first.place] = first.now;
    else unclear.push(...news.map(({ now }) => now));
    pairs = pairs.filter(({ before, now }) =>
      isClear ? before !== first.before && now !== first.now : !unclear.includes(now),
    );
  }
  return { clocks: [...matched, ...present.filter((record) => !matched.includes(record))], unclear };
}

/**
 * For a state that has no record of its `eventTime`s. They are in the program's order, unless the watermarks of the
 * states right below each show another.
 */
export function inferEventTimes(
  wiring: Wiring,
  source: string,
  { watermarks }: Progress,
  partitions: readonly PartitionRecord[],
): EventTimeRecord[] {
  const present = eventTimesOf(wiring, source);
  const own = partitions.filter((record) => record.source === source && !isShelved(record));
  const count = own.reduce((most, { times }) => Math.max(most, times.length), present.length);
  const lowest = Array.from({ length: count }, (_, place) =>
    own.reduce((least, { times }) => Math.min(least, times[place]?.watermark ?? NO_TIME), Infinity),
  );
  const eventTimes = wiring.outline.places.filter(
    ({ node, root }) => node.kind === 'eventTime' && root === source,
  );
  const places = eventTimes.map(({ node }, slot) => {
    const below = allNodes([node]).flatMap((to) =>
      to.kind === 'shuffle' ? wiring.plan.steps[to.step]!.name : [],
    );
    const fits = (time: number): boolean =>
      watermarks.some(([name, own]) => own === time && below.includes(name));
    return fits(lowest[slot]!) || !lowest.some(fits) ? slot : lowest.findIndex(fits);
  });
  const isSound = new Set(places).size === places.length;
  const gone = { feeds: [source], code: 0, path: 0, slot: null };
  return lowest.map((_, place) => present[isSound ? places.indexOf(place) : place] ?? gone);
}

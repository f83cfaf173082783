// Which input keeps a state's watermark where it is.
import { advancedTo, placeOfEventTime } from '../batch/event-times.ts';
import type { Wiring } from '../batch/wiring.ts';
import type { Listed } from '../contracts/events.ts';
import { Phase } from '../contracts/operator.ts';
import { allNodes, type EventTimeNode } from '../contracts/plan.ts';
import type { PartitionRecord, Progress, StoreReader } from '../contracts/store.ts';
import { partitionId } from '../contracts/stored.ts';
import { partitionWatermark } from './stored.ts';

export type Side = 'left' | 'right';
export type { Listed };

/** A partition under one `eventTime`, or a source that has no partition. */
export interface Feeder {
  readonly source: string;
  readonly listed: Listed | undefined;
  readonly watermark: number;
  /** Known only with the plan. */
  readonly node?: EventTimeNode;
}

export interface Inputs {
  readonly partitions: readonly Listed[];
  /** By `partitionId`. */
  readonly records: ReadonlyMap<string, PartitionRecord>;
  readonly progress: Progress;
}

interface Timed {
  readonly name: string;
  readonly watermark: number | null;
}

/** So far behind, a partition counts as holding back even before a result waits for it. */
const FAR_MS = 3_600_000;
const TIMERS_READ = 100;

function feedersAt(source: string, place: number, floor: number, { partitions, records }: Inputs): Feeder[] {
  const found = partitions.filter((one) => one.source === source);
  return (found.length > 0 ? found : [undefined]).map((listed) => {
    const byRows = (listed && records.get(partitionId(listed)))?.times[place]?.watermark ?? -Infinity;
    return { source, listed, watermark: Math.max(byRows, floor) };
  });
}

/** All that is upstream of a state, but for what was passed as idle. */
export function feedersOf(wiring: Wiring, { name, watermark: own }: Timed, inputs: Inputs): Feeder[] {
  const { progress } = inputs;
  return wiring.plan.sources.flatMap(({ name: source, nodes }) =>
    allNodes(nodes).flatMap((node) => {
      if (node.kind !== 'eventTime' || !wiring.statesUnder(node).includes(name)) return [];
      return feedersAt(
        source,
        placeOfEventTime(progress, source, node),
        advancedTo(progress, source, node),
        inputs,
      )
        .filter(({ watermark }) => node.idleAfterMs === undefined || watermark >= (own ?? -Infinity))
        .map((feeder) => ({ ...feeder, node }));
    }),
  );
}

/** The same without the plan. What is behind the state is taken to be idle or gone. */
export function storedFeedersOf({ name, watermark: own }: Timed, inputs: Inputs): Feeder[] {
  const { program, advanced } = inputs.progress;
  const all =
    program?.sources.flatMap(({ name: source, clocks }) =>
      clocks.flatMap(({ feeds, slot }, place) => {
        const floor = advanced?.find((one) => one[0] === source && one[1] === place)?.[2] ?? -Infinity;
        return slot !== null && feeds.includes(name) ? feedersAt(source, place, floor, inputs) : [];
      }),
    ) ??
    [...inputs.records.values()].map((listed) => ({
      source: listed.source,
      listed,
      watermark: partitionWatermark(listed.times) ?? -Infinity,
    }));
  return all.filter(({ watermark }) => watermark >= (own ?? -Infinity));
}

const leastOf = (feeders: readonly Feeder[]): number =>
  feeders.reduce((least, { watermark }) => Math.min(least, watermark), Infinity);

export const furthestOf = (feeders: readonly Feeder[]): number =>
  feeders.reduce((most, { watermark }) => Math.max(most, watermark), -Infinity);

export function lowestOf(feeders: readonly Feeder[]): Feeder[] {
  const least = leastOf(feeders);
  return feeders.filter(({ watermark }) => watermark === least);
}

/** For a join: the side that is behind the other, if one is. */
export function sideOf(
  { plan, outline }: Wiring,
  name: string,
  feeders: readonly Feeder[],
): Side | undefined {
  const step = plan.steps.findIndex((one) => one.name === name);
  if (!plan.steps[step]?.operator.rowOfTimer) return undefined;
  const [left, right] = [0, 1].map((port) => {
    const shuffles = new Set(outline.feedersOf(step, port).map(({ node }) => node));
    const nodes = [...new Set(feeders.map(({ node }) => node!))].filter(({ next }) =>
      allNodes(next).some((node) => shuffles.has(node)),
    );
    return leastOf(feeders.filter(({ node }) => nodes.includes(node!)));
  }) as [number, number];
  return left === right ? undefined : left < right ? 'left' : 'right';
}

/**
 * Those that hold a state back. Some feeder is always the lowest, so it counts only if a result would be out were it
 * level with the furthest, or if it is far behind. `timersOf` is the name under which the state has its timers.
 */
export async function holdersOf(
  reader: StoreReader,
  timersOf: string,
  feeders: readonly Feeder[],
): Promise<Feeder[]> {
  const [least, furthest] = [leastOf(feeders), furthestOf(feeders)];
  if (least >= furthest) return [];
  if (furthest - least >= FAR_MS) return lowestOf(feeders);
  const page = { after: undefined, limit: TIMERS_READ, task: 0, tasks: 1 };
  const timers = await reader.readTimers(timersOf, 'event', page);
  // After a whole page of clean-ups, a result may come next.
  const next = timers.find(({ phase }) => phase !== Phase.Cleanup) ?? timers[TIMERS_READ - 1];
  const isDue = next && (next.phase === Phase.At ? next.time <= furthest : next.time < furthest);
  return isDue ? lowestOf(feeders) : [];
}

// A store's states, partitions and sources, and which of them holds which back.
import { total } from '../base/total.ts';
import type { Declared, Head, PartitionRecord, StoreReader } from '../contracts/store.ts';
import {
  hasTimeWindows,
  isBeingRebuilt,
  isInner,
  isState,
  partitionId,
  shapeInWords,
} from '../contracts/stored.ts';
import {
  feedersOf,
  furthestOf,
  holdersOf,
  lowestOf,
  sideOf,
  storedFeedersOf,
  type Inputs,
} from '../inspect/holders.ts';
import { partitionWatermark } from '../inspect/stored.ts';
import { holderNameOf } from '../inspect/windows.ts';
import type { Insight } from './insight.ts';
import type { Partition, Rebuild, Saved, Source, State } from './shapes.ts';

export interface Stored {
  readonly head: Head;
  readonly catalog: readonly Declared[];
  /** By `partitionId`. */
  readonly records: ReadonlyMap<string, PartitionRecord>;
  /** When a state's watermark last moved, or else when the watch began. */
  readonly movedMs: (name: string) => number;
}

export async function describeInputs(
  reader: StoreReader,
  { head: { progress }, catalog, records, movedMs }: Stored,
  insight: Insight | undefined,
): Promise<Pick<Saved, 'states' | 'partitions' | 'sources'>> {
  const listing = insight?.listing() ?? { sources: [], partitions: [] };
  const unlisted = [...records.values()].filter(({ source }) => !listing.sources.includes(source));
  const inputs: Inputs = { partitions: [...listing.partitions, ...unlisted], records, progress };
  const watermarks = new Map(progress.watermarks);
  const holds = new Map<Inputs['partitions'][number], Set<string>>();
  const gaps = new Map<Inputs['partitions'][number], number>();

  const states: State[] = [];
  for (const declared of catalog.filter(isState)) {
    const { name, kind } = declared;
    const watermark = watermarks.get(name) ?? null;
    const timersOf = holderNameOf(declared, progress);
    const isTimed =
      watermark !== null ||
      hasTimeWindows(declared) ||
      progress.program?.states.some((one) => one.name === timersOf && one.timed);
    const feeders = insight
      ? feedersOf(insight.wiring, { name, watermark }, inputs)
      : isTimed
        ? storedFeedersOf({ name, watermark }, inputs)
        : [];
    const holders = (await holdersOf(reader, timersOf, feeders)).map((one) =>
      one.listed?.isMissing ? { ...one, listed: undefined } : one,
    );
    const furthest = furthestOf(feeders);
    for (const { listed, watermark: own } of feeders)
      if (listed && own > -Infinity) gaps.set(listed, Math.max(gaps.get(listed) ?? 0, furthest - own));
    for (const { listed } of holders)
      if (listed) holds.set(listed, (holds.get(listed) ?? new Set()).add(name));
    const holder = holders.find(({ listed }) => listed)?.listed;
    const gapMs = furthest - (lowestOf(feeders)[0]?.watermark ?? NaN);
    const parts = progress.program?.states.filter((one) => one.partOf === name) ?? [];
    states.push({
      name,
      kind,
      detail: shapeInWords(declared),
      parts: catalog.flatMap((one) =>
        isInner(one) && parts.some((part) => part.name === one.name)
          ? { name: one.name, detail: one.detail }
          : [],
      ),
      watermark,
      stalledMs: isTimed || feeders.length > 0 ? Math.max(0, Date.now() - movedMs(name)) : null,
      behindMs: Number.isFinite(gapMs) ? gapMs : null,
      heldBy: holder ? { source: holder.source, partition: holder.label } : null,
      emptySources: [...new Set(holders.flatMap(({ listed, source }) => (listed ? [] : source)))],
      idleAfterMs: holders[0]?.node?.idleAfterMs ?? null,
      side: (insight && sideOf(insight.wiring, name, feeders)) || null,
      openWindows: null,
      waitingRows: null,
    });
  }

  const partitions = inputs.partitions.map((partition): Partition => {
    const { rows = 0, activeMs = null, times = [] } = records.get(partitionId(partition)) ?? {};
    return {
      source: partition.source,
      partition: partition.label,
      rows,
      lastRowMs: rows > 0 ? activeMs : null,
      watermark: partitionWatermark(times),
      behindMs: gaps.get(partition) ?? null,
      lag: insight?.lagOf(partition) ?? null,
      holds: [...(holds.get(partition) ?? [])],
    };
  });
  const sources = listing.sources.map((name) => describeSource(name, listing.partitions, records));
  return { states, partitions: partitions.sort(byConcern), sources };
}

function describeSource(name: string, listed: Inputs['partitions'], records: Inputs['records']): Source {
  const own = listed.filter(({ source, isMissing }) => source === name && !isMissing);
  const ids = new Set(own.map(({ partition }) => partition));
  const labels = new Set(own.map(({ label }) => label));
  // A rotated file has a successor, whose name is its own or starts it, as with app.log and app.log.1.
  const hasSuccessor = (label: string): boolean =>
    [...label.matchAll(/[.-]|$/g)].some(({ index }) => labels.has(label.slice(0, index)));
  const vanished = [...records.values()].filter(
    ({ source, partition, label, rows }) =>
      source === name && rows > 0 && !ids.has(partition) && !hasSuccessor(label),
  );
  const last = vanished.reduce((a, b) => (b.activeMs > a!.activeMs ? b : a), vanished[0]);
  return {
    name,
    partitions: own.length,
    vanished: vanished.length,
    lastVanished: last ? { partition: last.label, lastRowMs: last.activeMs } : null,
  };
}

function byConcern(a: Partition, b: Partition): number {
  return (
    b.holds.length - a.holds.length ||
    (a.watermark ?? Infinity) - (b.watermark ?? Infinity) ||
    (b.lag?.amount ?? 0) - (a.lag?.amount ?? 0)
  );
}

/** From outside, a rebuild shows only by the new names that it has reserved. */
export function describeRebuild({ catalog, records }: Stored, insight: Insight | undefined): Rebuild | null {
  const own = insight?.view.rebuild;
  if (own) {
    const { names, startedMs, rows, sources } = own;
    const read = [...records.values()].filter(({ source }) => sources.includes(source));
    return { names, startedMs, rows, rowsTotal: total(read, (record) => record.rows) };
  }
  const names = catalog.flatMap((one) => (isBeingRebuilt(one) && !one.name.includes('~') ? one.name : []));
  return names.length > 0 ? { names, startedMs: null, rows: null, rowsTotal: null } : null;
}

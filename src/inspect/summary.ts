import { advancedTo, placeOfEventTime } from '../batch/event-times.ts';
import { Wiring } from '../batch/wiring.ts';
import { mergeLateRows, sumLetterCounts, type CommitEvent, type LateRows } from '../contracts/events.ts';
import { allNodes, type EventTimeNode, type Plan } from '../contracts/plan.ts';
import type { LetterReason, PartitionRecord, Progress, StoreReader } from '../contracts/store.ts';
import { partitionId } from '../contracts/stored.ts';

/** A state that has results to come, once its watermark moves on. */
interface Held {
  readonly name: string;
  readonly watermark: number | null;
  /** The partition upstream with the lowest watermark. */
  readonly heldBy: { readonly source: string; readonly partition: string } | null;
  /** For a join: the side that is behind the other in event time, if one is. */
  readonly side?: Side;
}

export type Side = 'left' | 'right';

export interface OpenWindows extends Held {
  readonly windows: number;
}

/** Rows that wait for their turn in event-time order, as both sides of an as-of join do, or in a left or outer join for a partner. */
interface WaitingRows extends Held {
  readonly rows: number;
}

/** What one run did. */
export interface RunSummary {
  readonly pipeline: string;
  /** Without its password. */
  readonly state: string;
  /** The txid at which it resumed; 0 for new state. */
  readonly fromTxid: number;
  readonly txid: number;
  readonly rows: number;
  readonly deadLetters: Partial<Record<LetterReason, number>>;
  /** All dead letters in the store, earlier runs' too. */
  readonly deadLettersKept: number;
  readonly retried: number;
  readonly late: readonly LateRows[];
  readonly openWindows: readonly OpenWindows[];
  readonly waitingRows: readonly WaitingRows[];
  /** It ended by `stop`, not at the end of its input. */
  readonly stopped: boolean;
}

export type Tally = Pick<RunSummary, 'deadLetters' | 'retried' | 'late'>;

export function addCommit(tally: Tally, commit: CommitEvent): Tally {
  return {
    deadLetters: sumLetterCounts([tally.deadLetters, commit.deadLetters]),
    retried: tally.retried + commit.retried,
    late: mergeLateRows([...tally.late, ...commit.late]),
  };
}

export type Listed = Pick<PartitionRecord, 'source' | 'partition' | 'label'>;

/** A partition under one `eventTime`, or a source that has no partition yet. */
interface Feeder {
  readonly node: EventTimeNode;
  readonly listed: Listed | undefined;
  readonly watermark: number;
}

/** The partition upstream of a state with the lowest watermark, and its side of a join. `records` are by `partitionId`. */
export function holderOf(
  wiring: Wiring,
  { name, watermark: own }: Pick<Held, 'name' | 'watermark'>,
  partitions: readonly Listed[],
  records: ReadonlyMap<string, PartitionRecord>,
  progress: Progress,
): { holder: Listed | undefined; side?: Side } {
  const feeders: Feeder[] = [];
  for (const { name: source, nodes } of wiring.plan.sources) {
    for (const node of allNodes(nodes)) {
      if (node.kind !== 'eventTime' || !wiring.statesUnder(node).includes(name)) continue;
      const place = placeOfEventTime(progress, source, node);
      const found = partitions.filter((one) => one.source === source);
      for (const listed of found.length > 0 ? found : [undefined]) {
        const byRows = (listed && records.get(partitionId(listed)))?.times[place]?.watermark ?? -Infinity;
        const watermark = Math.max(byRows, advancedTo(progress, source, node));
        // A partition that is behind the operator and has an `idleAfter` was passed as idle.
        const passed = node.idleAfterMs !== undefined && watermark < (own ?? -Infinity);
        if (!passed) feeders.push({ node, listed, watermark });
      }
    }
  }
  const step = wiring.plan.steps.findIndex((one) => one.name === name);
  const [left, right] = [0, 1].map((port) => feedersAt(wiring, step, port, feeders)) as [Feeder[], Feeder[]];
  const [leftAt, rightAt] = [left, right].map((side) => lowest(side)?.watermark ?? Infinity) as [
    number,
    number,
  ];
  const holderAmong = (some: Feeder[]): Listed | undefined =>
    lowest(some.filter(({ listed }) => listed))?.listed;
  if (!wiring.plan.steps[step]?.operator.rowOfTimer || leftAt === rightAt)
    return { holder: holderAmong(feeders) };
  return leftAt < rightAt
    ? { holder: holderAmong(left), side: 'left' }
    : { holder: holderAmong(right), side: 'right' };
}

const lowest = (feeders: readonly Feeder[]): Feeder | undefined =>
  feeders.reduce((a: Feeder | undefined, b) => (a && a.watermark <= b.watermark ? a : b), undefined);

function feedersAt({ outline }: Wiring, step: number, port: number, feeders: readonly Feeder[]): Feeder[] {
  const shuffles = new Set(outline.feedersOf(step, port).map(({ node }) => node));
  const nodes = [...new Set(feeders.map(({ node }) => node))].filter(({ next }) =>
    allNodes(next).some((node) => shuffles.has(node)),
  );
  return feeders.filter(({ node }) => nodes.includes(node));
}

/** What the watermark still holds back. `partitions` are those that exist now, read or not. */
export async function unfinishedOf(
  plan: Plan,
  store: StoreReader,
  partitions: readonly Listed[],
): Promise<Pick<RunSummary, 'openWindows' | 'waitingRows'>> {
  const wiring = new Wiring(plan);
  const { progress } = await store.head();
  const watermarks = new Map(progress.watermarks);
  const records = new Map((await store.partitions()).map((record) => [partitionId(record), record]));

  function held(name: string): Held {
    const state = { name, watermark: watermarks.get(name) ?? null };
    const { holder, ...side } = holderOf(wiring, state, partitions, records, progress);
    return { ...state, ...side, heldBy: holder ? { source: holder.source, partition: holder.label } : null };
  }

  const openWindows: OpenWindows[] = [];
  const waitingRows: WaitingRows[] = [];
  for (const { name, operator, partOf } of plan.steps.filter((_, step) => wiring.keepsWatermark(step))) {
    const windows =
      operator.shape.kind === 'window' || partOf !== undefined ? await store.openWindows(name) : 0;
    if (windows > 0) openWindows.push({ ...held(partOf ?? name), windows });
    const rows = await store.waitingRows(name);
    if (rows > 0) waitingRows.push({ ...held(partOf ?? name), rows });
  }
  return { openWindows, waitingRows };
}

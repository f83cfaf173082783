import { Wiring } from '../batch/wiring.ts';
import { mergeLateRows, sumLetterCounts, type CommitEvent, type LateRows } from '../contracts/events.ts';
import type { Plan } from '../contracts/plan.ts';
import type { LetterReason, StoreReader } from '../contracts/store.ts';
import { partitionId } from '../contracts/stored.ts';
import { feedersOf, lowestOf, sideOf, type Listed, type Side } from './holders.ts';

/** A state that has results to come, once its watermark moves on. */
interface Held {
  readonly name: string;
  readonly watermark: number | null;
  /** The partition upstream with the lowest watermark. */
  readonly heldBy: { readonly source: string; readonly partition: string } | null;
  /** For a join: the side that is behind the other in event time, if one is. */
  readonly side?: Side;
}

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
    const feeders = feedersOf(wiring, state, { partitions, records, progress });
    const holder = lowestOf(feeders).find(({ listed }) => listed)?.listed;
    const side = sideOf(wiring, name, feeders);
    const heldBy = holder ? { source: holder.source, partition: holder.label } : null;
    return { ...state, ...(side && { side }), heldBy };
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

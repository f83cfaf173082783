import { Wiring } from '../batch/wiring.ts';
import { mergeLateRows, type CommitEvent } from '../contracts/events.ts';
import { allNodes, type Plan } from '../contracts/plan.ts';
import type { LetterReason, PartitionRecord, StoreReader } from '../contracts/store.ts';
import type { OpenWindows, RunSummary } from './job.ts';

export type Tally = Pick<RunSummary, 'deadLetters' | 'retried' | 'late'>;

export function addCommit(tally: Tally, commit: CommitEvent): Tally {
  const deadLetters = { ...tally.deadLetters };
  for (const [reason, count] of Object.entries(commit.deadLetters) as [LetterReason, number][]) {
    deadLetters[reason] = (deadLetters[reason] ?? 0) + count;
  }
  return {
    deadLetters,
    retried: tally.retried + commit.retried,
    late: mergeLateRows([...tally.late, ...commit.late]),
  };
}

/** `partitions` are those that exist now, read or not. */
export async function openWindowsOf(
  plan: Plan,
  store: StoreReader,
  partitions: readonly Pick<PartitionRecord, 'source' | 'partition' | 'label'>[],
): Promise<OpenWindows[]> {
  const wiring = new Wiring(plan);
  const watermarks = new Map((await store.head()).progress.watermarks);
  const idOf = ({ source, partition }: (typeof partitions)[number]): string =>
    JSON.stringify([source, partition]);
  const open: OpenWindows[] = [];
  for (const { name } of plan.steps.filter(({ operator }) => operator.shape.kind.includes('window'))) {
    const windows = await store.openWindows(name);
    if (windows === 0) continue;
    const records = new Map((await store.partitions()).map((record) => [idOf(record), record]));
    let heldBy: OpenWindows['heldBy'] = null;
    let least = Infinity;
    for (const { name: source, nodes } of plan.sources) {
      for (const node of allNodes(nodes)) {
        if (node.kind !== 'eventTime' || !wiring.statesUnder(node).includes(name)) continue;
        for (const listed of partitions.filter((one) => one.source === source)) {
          const watermark = records.get(idOf(listed))?.times[node.slot]?.watermark ?? -Infinity;
          // A partition that is behind the operator and has an `idleAfter` was passed as idle.
          const passed = node.idleAfterMs !== undefined && watermark < (watermarks.get(name) ?? -Infinity);
          if (!passed && watermark < least)
            [least, heldBy] = [watermark, { source, partition: listed.label }];
        }
      }
    }
    open.push({ name, windows, watermark: watermarks.get(name) ?? null, heldBy });
  }
  return open;
}

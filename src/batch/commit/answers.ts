// A source that answers for its rows hears of each commit before it is tried, so a lost ack loses none of the answer.
import { decode } from '../../base/codec.ts';
import type { Plan, PlannedSource } from '../../contracts/plan.ts';
import { firstName } from '../../contracts/program.ts';
import type { Batch, Report } from '../protocol.ts';

export const answering = ({ sources }: Plan): PlannedSource[] =>
  sources.filter(({ source }) => source.pinned && source.committing);

/** What the origins start with of the dead letters that such a source must hear of. */
export const answeredOrigins = (plan: Plan, { progress }: Batch): string[] =>
  answering(plan).map(({ name }) => `${firstName(progress.renamed, name)}:`);

export function announceCommit(plan: Plan, txid: number, reports: readonly Report[]): void {
  for (const { name, source } of answering(plan)) {
    const moved = reports.flatMap((report) => report.moved ?? []).filter((one) => one.source === name);
    source.committing!({
      txid,
      positions: new Map(moved.map(({ partition, position }) => [partition, decode(position!)])),
      letters: reports.flatMap((report) => report.answered),
    });
  }
}

// What a running pipeline knows and its store does not.
import { Wiring } from '../batch/wiring.ts';
import { partitionId } from '../contracts/stored.ts';
import type { Listed } from '../inspect/holders.ts';
import type { PipelineView } from '../run/pipeline/job.ts';
import type { RunLog } from './run-log.ts';
import type { Commit, Lag } from './shapes.ts';

export interface Insight {
  readonly wiring: Wiring;
  readonly view: Pick<PipelineView, 'standsBy' | 'rebuild'>;
  /** The partitions that exist now, read or not, of the `sources` that have been listed. */
  listing(): { readonly sources: readonly string[]; readonly partitions: readonly Listed[] };
  lagOf(partition: Listed): Lag | null;
  timingOf(txid: number): Pick<Commit, 'tookMs' | 'retries'> | undefined;
}

function unitOf(kind = ''): Omit<Lag, 'amount'> {
  if (kind.startsWith('file-')) return { unit: 'bytes' };
  return kind === 'kafka' ? { unit: 'units', noun: 'record' } : { unit: 'units' };
}

export function insightInto(view: PipelineView, log: RunLog): Insight {
  const units = new Map(view.plan.sources.map(({ name, source }) => [name, unitOf(source.kind)]));
  return {
    wiring: new Wiring(view.plan),
    view,
    // What a standby listed in an earlier term is out of date.
    listing: () =>
      view.standsBy || !log.listed
        ? { sources: [], partitions: [] }
        : { sources: log.listedSources, partitions: log.listed },
    lagOf(partition) {
      const amount = log.lags.get(partitionId(partition));
      return amount === undefined ? null : { amount, ...units.get(partition.source)! };
    },
    timingOf: (txid) => log.timings.get(txid),
  };
}

// The totals under the charts.
import type { Overview } from '../../shapes.ts';
import { ofTopology } from './finding.ts';

export interface Count {
  readonly label: string;
  readonly value: number;
  readonly warns: boolean;
}

export function countsOf(overview: Overview): Count[] {
  const { kind, rows, outcomes, restarts, store, metrics } = overview;
  const count = (label: string, value: number | null | undefined | false, isFault = false): Count[] =>
    typeof value === 'number' ? [{ label, value, warns: isFault && value > 0 }] : [];
  const tuples = ofTopology(overview);
  return [
    count('Rows in all runs', !tuples && store?.rows),
    kind === 'store' ? count('Txid', store?.txid) : count(tuples ? 'Emitted' : 'Rows in this run', rows),
    count(tuples ? 'Acked' : 'Batches acked', outcomes?.acked),
    count('Failed', outcomes?.failed, true),
    count('Timed out', outcomes?.timedOut, true),
    count('Worker restarts', restarts, true),
    count('Dead letters', !tuples && store?.deadLetters, true),
    ...metrics.map(({ name, component, value }) =>
      count(component === null ? name : `${component}: ${name}`, value),
    ),
  ].flat();
}

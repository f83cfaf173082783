// What the dashboard needs of the thing that it watches: running totals, from which it works out rates.
import type { PartitionRecord, Progress } from '../contracts/store.ts';
import type { Histogram } from '../engine/metrics.ts';
import type { Listed, Side } from '../inspect/summary.ts';
import type { Commit, Component, Edge, Lag, Overview, State, Step } from './shapes.ts';

export interface ComponentReading extends Omit<
  Component,
  'rowsPerSecond' | 'capacity' | 'backPressure' | 'latency'
> {
  /** For each task. */
  readonly busyMs: readonly number[] | null;
  readonly heldMs: readonly number[] | null;
  readonly latency: Histogram | null;
}

export interface StepReading extends Omit<Step, 'share'> {
  /** For each thread. */
  readonly busyMs: readonly number[];
}

export type EdgeReading = Omit<Edge, 'rowsPerSecond'>;

/** Every reading of one probe has the same components, edges and steps, in the same order. */
export interface Reading
  extends
    Pick<
      Overview,
      'status' | 'workers' | 'restarts' | 'rows' | 'outcomes' | 'behindMs' | 'metrics' | 'problems'
    >,
    Partial<Pick<Overview, 'faults' | 'holds' | 'recoveries'>> {
  /** A pipeline's time with no input to read. */
  readonly restingMs: number | null;
  readonly latency: Histogram | null;
  readonly components: readonly ComponentReading[];
  readonly edges: readonly EdgeReading[];
  readonly steps?: readonly StepReading[];
}

/** What a running pipeline knows and its store does not. */
export interface Insight {
  /** The partitions that exist now, read or not. */
  listed(): readonly Listed[] | undefined;
  lagOf(partition: Listed): Lag | null;
  holderOf(
    state: Pick<State, 'name' | 'watermark'>,
    partitions: readonly Listed[],
    records: ReadonlyMap<string, PartitionRecord>,
    progress: Progress,
  ): { holder: Listed | undefined; side?: Side };
  timingOf(txid: number): Pick<Commit, 'tookMs' | 'retries'> | undefined;
}

export interface Probe {
  readonly kind: Overview['kind'];
  readonly name: string;
  read(): Promise<Reading>;
  close?(): Promise<void>;
}

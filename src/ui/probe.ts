// What the dashboard needs of the thing that it watches: running totals, from which it works out rates.
import type { Histogram } from '../engine/metrics.ts';
import type { Component, Edge, Overview, Step } from './shapes.ts';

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

export interface Probe {
  readonly kind: Overview['kind'];
  readonly name: string;
  read(): Promise<Reading>;
  close?(): Promise<void>;
}

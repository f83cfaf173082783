// What the coordinator's parts share.
import type { TaskContext } from '../../core/topology.ts';
import type { Pace } from '../meter.ts';
import type { BatchEnv, Mode, Tracked } from '../protocol.ts';
import type { Wiring } from '../wiring.ts';
import type { BatchSize } from './batch-size.ts';
import type { Ceiling } from './ceiling.ts';
import type { ProcessingClock } from './processing-clock.ts';
import type { Quiet } from './quiet.ts';

export interface Tracker {
  /** Says true when every message's tuple tree is complete, and false as soon as one fails or times out. */
  track(messages: readonly (readonly [task: number, message: Tracked])[]): Promise<boolean>;
  /** Aborts when the spout is deactivated. Each activation brings a new one. */
  readonly pause: AbortSignal;
  onActivate(callback: () => void): void;
}

/** What the coordinator keeps from one attempt to the next. */
export interface Memory {
  readonly size: BatchSize;
  /** Apart, since rows may be too large to read many of while timers are not. */
  readonly ceilings: Partial<Record<Mode['kind'], Ceiling>>;
  /** Failed attempts since a batch last succeeded. */
  failures: number;
  /** Never falls, even if the clock does. */
  nowMs: number;
  readonly processing: ProcessingClock;
  readonly quiet: Quiet;
  /** Keeps `nowMs` where it is, even for batches that read and for a new attempt. */
  clockStopped?: boolean;
  bootstrapped?: boolean;
  /** The input has ended, and only the drain is left. */
  draining?: boolean;
  /** The dead letters that this run has still to retry. */
  letters?: { afterId: number; readonly upToId: number };
}

export interface Coordinator {
  readonly wiring: Wiring;
  readonly env: BatchEnv;
  readonly context: TaskContext;
  readonly tracker: Tracker;
  readonly memory: Memory;
  readonly pace: Pace;
  readonly stopping: AbortSignal;
}

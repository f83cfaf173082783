import type { LateRows, RunEvent } from '../contracts/events.ts';
import type { Plan } from '../contracts/plan.ts';
import type { LetterReason } from '../contracts/store.ts';
import type { Key } from '../core/key.ts';
import type { TaskStats } from '../engine/metrics.ts';
import type { Report } from '../engine/runtime.ts';

/** The options of `leister run`. */
export interface StartOptions {
  /** A SQLite file, or a `postgres://` or `redis://` URL. Default: `state/<pipeline name>.db`. */
  readonly state?: string;
  readonly args?: Readonly<Record<string, string>>;
  readonly follow?: boolean;
  readonly drain?: boolean;
  /** Above 1, `start` needs the module's URL. */
  readonly workers?: number;
  /** The most rows that one batch takes from a partition. */
  readonly batchSize?: number;
  readonly conf?: Readonly<Record<string, unknown>>;
  readonly onError?: 'stop' | 'dead-letter';
  /** A savepoint to restore first. The state must not exist, unless `overwrite` is set. */
  readonly from?: string;
  readonly overwrite?: boolean;
  readonly reset?: readonly string[];
  readonly retryDeadLetters?: boolean;
  /** Hears warnings and failures that are being retried. Default: a line on stderr. */
  readonly onNotice?: (message: string) => void;
}

/** For the command line, which shows more than a program is promised. */
export interface Observer {
  /** Ends the wait for a store that is out of reach at the start, when there is no job to stop yet. */
  readonly signal?: AbortSignal;
  onEvent(event: RunEvent): void;
  onReport?(report: Report): void;
  onRunning?(view: PipelineView): void;
  /** Comes before the store is closed, so that other connections to it can close first. */
  onClosing?(): Promise<void>;
}

/** A running pipeline, for the dashboard. */
export interface PipelineView {
  readonly plan: Plan;
  readonly state: string;
  readonly workers: number;
  readonly run: { readonly restarts: number; stats(): Promise<TaskStats[]> };
}

/** A state that has results to come, once its watermark moves on. */
export interface Held {
  readonly name: string;
  readonly watermark: number | null;
  /** The partition upstream with the lowest watermark. */
  readonly heldBy: { readonly source: string; readonly partition: string } | null;
}

export interface OpenWindows extends Held {
  readonly windows: number;
}

/** Rows that wait for their turn in event-time order, or in a left or outer join for a partner. */
export interface WaitingRows extends Held {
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

export interface Job {
  /** Rejects with the cause if the run fails. */
  readonly done: Promise<RunSummary>;
  /** Lets the batch in flight commit, then ends the run. */
  stop(): Promise<RunSummary>;
  /** The committed value of a key, or `undefined`. For a window, its open windows: `{ start, end, value }[]`. */
  get<V = unknown>(name: string, key: Key): Promise<V | undefined>;
}

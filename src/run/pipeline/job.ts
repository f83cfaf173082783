import type { Notice } from '../../base/notices.ts';
import type { Spot } from '../../base/spot.ts';
import type { BatchEnv } from '../../batch/protocol.ts';
import type { RunEvent } from '../../contracts/events.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Report } from '../../engine/runtime.ts';
import type { LocalRun } from '../../hosts/local/host.ts';
import type { StateReads } from '../../inspect/open-state.ts';
import type { RunSummary } from '../../inspect/summary.ts';
import type { Watches } from '../../inspect/watch/watches.ts';

/** The options of `leister run`. */
export interface StartOptions {
  /** A SQLite file, or a `postgres`, `redis`, `hbase` or `zookeeper` URL. Default: `state/<pipeline name>.db`. */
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
  /** Keeps what is stored under each old name under its new one. A rename that is done is skipped. */
  readonly rename?: Readonly<Record<string, string>>;
  /** Names to compute again from the start of their input, each once. `NAME@TAG` does it once for each tag. */
  readonly rebuild?: readonly string[];
  readonly retryDeadLetters?: boolean;
  /** Waits while another run has the state, and takes over when that one ends or dies. `start` resolves at once. */
  readonly standby?: boolean;
  /** Hears warnings and failures that are being retried. Default: a line on stderr. */
  readonly onNotice?: (message: string) => void;
}

/** For the command line, which shows more than a program is promised. */
export interface Observer {
  /** Ends the wait for a store that is out of reach at the start, when there is no job to stop yet. */
  readonly signal?: AbortSignal;
  /** The default of `leister.slice.ms`. Without it, the run takes the thread for its own. */
  readonly sliceMs?: number;
  onEvent(event: RunEvent): void;
  onReport?(report: Report): void;
  /** The run before did not end cleanly, and this one goes on from `txid`. */
  onCrashFound?(txid: number): void;
  readonly onMended?: BatchEnv['onMended'];
  onRunning?(view: PipelineView): void;
  /** Comes before the store is closed, so that other connections to it can close first. */
  onClosing?(): Promise<void>;
}

export interface RebuildProgress {
  readonly names: readonly string[];
  /** Those whose committed rows it reads again. */
  readonly sources: readonly string[];
  readonly startedMs: number;
  rows: number;
}

/** A running pipeline, for the dashboard. */
export interface PipelineView {
  readonly plan: Plan;
  readonly state: string;
  readonly workers: number;
  readonly watches: Watches;
  readonly notice: Notice;
  /** Whether it is waiting for its turn now. */
  readonly standsBy: boolean;
  /** The one under way. */
  readonly rebuild: RebuildProgress | undefined;
  /** Has no tasks while no topology runs. */
  readonly run: Pick<LocalRun, 'restarts' | 'crashes' | 'homes' | 'stats'>;
  /** Their places are the plan's `Places`. */
  readonly spots: readonly Spot[];
}

export interface Job extends StateReads {
  /** Rejects with the cause if the run fails. */
  readonly done: Promise<RunSummary>;
  /** Whether it has the state now. It is `false` while a standby waits, and after the end. */
  readonly active: boolean;
  /** Lets the batch in flight commit, then ends the run. */
  stop(): Promise<RunSummary>;
}

// The bodies of the JSON API, which docs/reference/monitoring.md describes. The page imports them too, so this imports nothing.
// Times are epoch milliseconds, shares run from 0 to 1, and `null` is a figure that is not known or does not apply.

export interface Percentiles {
  readonly p50Ms: number;
  readonly p95Ms: number;
  readonly p99Ms: number;
}

export interface Outcomes {
  readonly acked: number;
  /** Includes those that timed out. */
  readonly failed: number;
  readonly timedOut: number;
}

export interface Problem {
  readonly timeMs: number;
  readonly component: string | null;
  readonly level: 'error' | 'notice';
  readonly message: string;
  /** How often it came in a row. */
  readonly count: number;
}

export interface Lag {
  readonly amount: number;
  /** `units` are whatever the source counts its progress in, such as offsets. */
  readonly unit: 'bytes' | 'units';
  /** What one of the `units` is, where that is known. */
  readonly noun?: string;
}

export interface Component {
  readonly id: string;
  readonly name: string;
  readonly kind: 'source' | 'operators' | 'state' | 'store' | 'sink' | 'spout' | 'bolt';
  readonly detail: string;
  readonly tasks: number;
  readonly rows: number;
  readonly rowsPerSecond: number;
  readonly capacity: number | null;
  readonly backPressure: number | null;
  readonly lag: Lag | null;
  /** The age of its figures, while a thread that runs it is held. */
  readonly staleMs: number | null;
  readonly pending: number | null;
  readonly outcomes: Outcomes | null;
  readonly latency: Percentiles | null;
}

export interface Edge {
  readonly from: string;
  readonly to: string;
  readonly detail: string;
  readonly rows: number;
  readonly rowsPerSecond: number;
}

export interface Metric {
  readonly name: string;
  readonly component: string | null;
  /** `NaN`, which JSON writes as `null`, while a task cannot read it. */
  readonly value: number;
}

export interface Commit {
  readonly txid: number;
  readonly timeMs: number;
  readonly rows: number;
  readonly deadLetters: number;
  readonly tookMs: number | null;
  readonly retries: number | null;
}

export interface Partition {
  readonly source: string;
  readonly partition: string;
  readonly rows: number;
  readonly lastRowMs: number | null;
  readonly watermark: number | null;
  /** In event time, behind the furthest partition that feeds the same state. */
  readonly behindMs: number | null;
  readonly lag: Lag | null;
  /** The states whose watermark it holds back. */
  readonly holds: readonly string[];
}

export interface Source {
  readonly name: string;
  readonly partitions: number;
  /** Partitions that gave rows, and that it no longer lists. */
  readonly vanished: number;
  /** Of those, the one with the latest row. */
  readonly lastVanished: { readonly partition: string; readonly lastRowMs: number } | null;
}

export interface State {
  readonly name: string;
  readonly kind: string;
  readonly detail: string;
  /** The states that a table keeps for itself. */
  readonly parts: readonly Pick<State, 'name' | 'detail'>[];
  readonly watermark: number | null;
  /** For how long the watermark has stood still. `null` for a state that does not go by time. */
  readonly stalledMs: number | null;
  /** In event time, between its lowest partition and its furthest. */
  readonly behindMs: number | null;
  /** The first of the partitions that hold it back. */
  readonly heldBy: Pick<Partition, 'source' | 'partition'> | null;
  /** The sources that hold it back by having no partition. */
  readonly emptySources: readonly string[];
  /** The `idleAfter` of what holds it back. */
  readonly idleAfterMs: number | null;
  /** For a join: the side that is behind the other in event time. */
  readonly side: 'left' | 'right' | null;
  readonly openWindows: number | null;
  readonly waitingRows: number | null;
}

export interface Undelivered {
  readonly sink: string;
  readonly txids: number;
  readonly bytes: number;
  readonly ageMs: number | null;
  readonly cause: string | null;
  readonly bytesMax: number | null;
}

export interface HungCall {
  readonly component: string;
  readonly call: string;
  readonly ageMs: number;
}

/** The run that has the state. */
export interface StateRun {
  /** `silent` is one that has not let go, and shows no sign of life. */
  readonly status: 'running' | 'none' | 'silent' | 'unknown';
  readonly pid: number | null;
  /** `null` with a `pid` is this machine. */
  readonly host: string | null;
  /** Since its last heartbeat. */
  readonly silentMs: number | null;
}

/** All but the names are known only in the process that makes it. */
export interface Rebuild {
  readonly names: readonly string[];
  readonly startedMs: number | null;
  readonly rows: number | null;
  readonly rowsTotal: number | null;
}

export interface Saved {
  readonly location: string;
  readonly readMs: number;
  /** When dead letters, backlogs, hung calls and windows were counted. `null` until then, and while that fails. */
  readonly countedMs: number | null;
  readonly run: StateRun;
  readonly rebuild: Rebuild | null;
  readonly txid: number;
  readonly committedMs: number | null;
  readonly rows: number;
  /** The last commit's batch was full, so it may have left rows unread. */
  readonly backlog: boolean;
  readonly deadLetters: number | null;
  readonly undelivered: readonly Undelivered[];
  readonly hungCalls: readonly HungCall[];
  readonly states: readonly State[];
  /** Those that this run has listed. */
  readonly sources: readonly Source[];
  readonly partitionCount: number;
  /** Those that hold a state back come first, then the furthest behind. */
  readonly partitions: readonly Partition[];
  readonly commits: readonly Commit[];
}

/** A reason why a run is `failing`. A pipeline has only those of the kind `crashes`. */
export interface Fault {
  /** The bolt or spout to look at. `null` if none can be told. */
  readonly component: string | null;
  /** It fails most of its tuples, it leaves them to time out, or its worker keeps crashing. */
  readonly kind: 'fails' | 'timeouts' | 'crashes';
  readonly sinceMs: number;
  /** The share of recent tuples that ended so. `null` for crashes. */
  readonly share: number | null;
  /** Its last error. A bolt may fail a tuple without one. */
  readonly cause: string | null;
}

/** One of a pipeline's functions, or a keyed step with its own. */
export interface Step {
  /** Its path, as errors give it: `orders > map > filter`. */
  readonly name: string;
  /** The function's name or the start of its text, or what a keyed step keeps. */
  readonly code: string;
  /** The id of the component that runs it. */
  readonly component: string;
  /** The share of recent time that the busiest thread spent in it or, for a `mapAsync`, waiting for it. */
  readonly share: number;
}

/** A time in which one thread's event loop did not turn. That thread's figures are as old as the hold. */
export interface Hold {
  /** The worker thread's number from 0, or `null` for the main thread. */
  readonly worker: number | null;
  /** The name of a step, or the id of a spout or bolt. `null` if the thread was in other code. */
  readonly step: string | null;
  /** As in `Step`. `null` in a topology. */
  readonly code: string | null;
  readonly sinceMs: number;
  readonly forMs: number;
  readonly isOver: boolean;
}

export interface Recovery {
  /** The run before this one did not end cleanly, failed attempts or tuples gave way to good ones, or a worker was replaced. */
  readonly after: 'crash' | 'failures' | 'restart';
  readonly timeMs: number;
  /** The commit that it went on from. `null` in a topology. */
  readonly txid: number | null;
  readonly cause: string | null;
}

export interface Overview {
  readonly name: string;
  /** `store` is saved state, seen from outside the process that runs it. */
  readonly kind: 'pipeline' | 'topology' | 'store';
  readonly status: 'ok' | 'failing' | 'standby';
  readonly timeMs: number;
  /** From `timeMs` to this answer. */
  readonly ageMs: number;
  readonly startedMs: number;
  readonly workers: number | null;
  readonly restarts: number | null;
  readonly rows: number;
  readonly rowsPerSecond: number;
  readonly outcomes: Outcomes | null;
  readonly latency: Percentiles | null;
  readonly load: number | null;
  readonly behindMs: number | null;
  readonly components: readonly Component[];
  readonly edges: readonly Edge[];
  readonly metrics: readonly Metric[];
  readonly problems: readonly Problem[];
  /** The likeliest cause first. */
  readonly faults: readonly Fault[];
  /** Those that take any time, the slowest first. */
  readonly steps: readonly Step[];
  /** Those under way first, then the last few, newest first. */
  readonly holds: readonly Hold[];
  /** The last few, newest first. */
  readonly recoveries: readonly Recovery[];
  readonly store: Saved | null;
  readonly storeError: string | null;
}

export interface Point {
  readonly timeMs: number;
  readonly rowsPerSecond: number;
  readonly latency: Percentiles | null;
  readonly behindMs: number | null;
  /** Open tuple trees. */
  readonly pending: number | null;
  readonly lag: Readonly<Record<string, number>>;
}

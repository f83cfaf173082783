// What the batch layer's components send each other. Each tuple has one field, `message`.
import type { Random, SteadyClock } from '../base/clock.ts';
import type { Slicer } from '../base/slicer.ts';
import type { Spot } from '../base/spot.ts';
import type { CommitEvent, LateRows, RunEvent, LetterCounts, Written } from '../contracts/events.ts';
import type { Conversion } from '../contracts/program.ts';
import type { Scratch } from '../contracts/scratch.ts';
import type { Attempted } from '../contracts/source.ts';
import type {
  Drain,
  Fence,
  Handle,
  Horizon,
  Letter,
  PartitionRecord,
  Progress,
  Store,
  StoredLetter,
} from '../contracts/store.ts';
import type { Limit, Settings } from './settings.ts';
import type { WatchedNames } from './watched.ts';

/** All that the batch layer is handed. */
export interface BatchEnv {
  readonly store: Store;
  readonly clock: SteadyClock;
  readonly random: Random;
  readonly settings: Settings;
  /** Asks the coordinator to finish the batches in flight and start no more. */
  readonly stopSignal: AbortSignal;
  /** Set where every task is a process of its own. The submission has made `owner` the store's owner. */
  readonly cluster?: { readonly owner: string };
  /** Set in a rebuild's scratch space. */
  readonly bounds?: Bounds;
  /** Set where the run can be watched. Each commit then tells what it has written. */
  readonly watched?: WatchedNames;
  /** Set on a thread that the job shares with an application. */
  readonly slicer?: Slicer | undefined;
  /** This thread's, where a dashboard may look. */
  readonly spot?: Spot | undefined;
  notify(event: RunEvent): void;
  /** A batch has succeeded after failures, or a sink has, and goes on from this txid. */
  onMended?(sink?: { readonly component: string; readonly txid: number }): void;
  openScratch(): Scratch;
  /** Lets a search show that its small inputs reach the limits. */
  limitMet?(limit: Limit): void;
  /** For a test that moves the clock: stands for the wait between two polls. All the time that passes in it is quiet. */
  rest?(outlook: readonly Outlook[]): Promise<void>;
}

/** If no row comes, `advanceAfter` starts in `waitMs` to move the watermark of these states on from `from`. */
export interface Outlook {
  readonly states: readonly string[];
  readonly waitMs: number;
  readonly from: number;
}

/** How far a state's watermark may go, and how far its keys may expire. */
export interface Ceiling {
  readonly watermark: number;
  readonly expiredTo: number;
}

/** Where time ends in a rebuild. */
export interface Bounds {
  readonly ceilings: ReadonlyMap<string, Ceiling>;
  /** For each `eventTime`, where a partition is once it has been read to its end. */
  readonly advances: readonly Advancing[];
  /** By origin, why rows were too far ahead of the clock, which they may no longer be. */
  readonly future: ReadonlyMap<string, readonly string[]>;
  /** The time of day, which stands still. */
  readonly nowMs: number;
}

export const OUTPUTS: { default: { fields: string[]; direct: true } } = {
  default: { fields: ['message'], direct: true },
};

/** The time of a row that has none, and the watermark that lets nothing fire. */
export const NO_TIME: number = -Infinity;

/** A sender with only idle partitions, or none, holds nothing back. `idleAt` is the highest of their watermarks. */
export type Watermark = number | { readonly idleAt: number };

export const NO_PARTITIONS: Watermark = { idleAt: NO_TIME };

/** When all are idle, the result is as if the one furthest on had gone idle last, whichever did. */
export function leastWatermark(a: Watermark, b: Watermark): Watermark {
  if (typeof a === 'number') return typeof b === 'number' ? Math.min(a, b) : a;
  return typeof b === 'number' || b.idleAt > a.idleAt ? b : a;
}

interface BatchId {
  readonly attempt: number;
  /** From 1 in each attempt. The committer gives txids, so an empty batch uses none. */
  readonly sequence: number;
}

/** How far `advanceAfter` has moved the watermark of one `eventTime` node. */
export interface Advancing {
  readonly node: string;
  readonly source: string;
  /** As in `SourceRecord.clocks`. */
  readonly place: number;
  /** Where it is. Rows below are late. */
  readonly floor: number;
  /** Where it is for a partition in which this batch finds nothing. */
  readonly to: number;
}

export type Mode =
  | {
      readonly kind: 'read';
      readonly sources: readonly string[];
      /** Those of them that have no partition at all. */
      readonly vacant: readonly string[];
      readonly follow: boolean;
      readonly advances: readonly Advancing[];
    }
  /** Reads nothing, so that timers which are due can catch up. */
  | { readonly kind: 'fire' }
  /** `null` ends the drain. Keys expire only up to `expireTo`, the event time that rows have reached. */
  | { readonly kind: 'drain'; readonly drain: Drain | null; readonly expireTo: number }
  | { readonly kind: 'convert'; readonly conversion: Conversion }
  /** Gives the operators in `progress.refills` every row of the tables that they follow, and takes back the others. */
  | { readonly kind: 'refill' }
  /** Migrates every value of the bolts in `progress.migrations`. */
  | { readonly kind: 'migrate' }
  /** Does nothing but forget windows. So every deletion in it is a forgetting, in whatever table. */
  | { readonly kind: 'forget' }
  | { readonly kind: 'retry'; readonly letters: readonly StoredLetter[] };

export interface Assignment {
  readonly source: string;
  readonly partition: string;
  readonly label: string;
  readonly hint: unknown;
  readonly heldBytes?: number;
}

/** What listings have changed for a source task since its last batch. */
export interface Reassignment {
  /** In order. */
  readonly assigned: (
    Assignment | (Pick<Assignment, 'source' | 'partition'> & { readonly isDropped: true })
  )[];
  /** With encoded positions. */
  readonly shelved: (Pick<Assignment, 'source' | 'partition'> & { readonly position: string })[];
}

/** From the coordinator to every source task, keyed task and the committer. */
export interface Batch extends BatchId, Fence {
  readonly kind: 'batch';
  readonly mode: Mode;
  /** Every batch up to this sequence is known to be committed or empty. */
  readonly confirmed: number;
  /** As the store last said. For sequence 1 they are exact. */
  readonly txid: number;
  readonly progress: Progress;
  /** The time of day for timers and user code. It stands still while the run catches up with it. */
  readonly nowMs: number;
  /** The same for `processingTime`, which goes on when the clock is set back. */
  readonly processingMs: number;
  readonly sentMs: number;
  /** For each source task. */
  readonly rowsMax: number;
  /** Rows are shuffled one by one and with their origins, so that a throw can be laid on its row. */
  readonly rowByRow: boolean;
  readonly partitions?: Reassignment | undefined;
}

/** Where a chunk's rows came from. Rows share lanes: the text that their order and origin begin with. */
export interface Provenance {
  readonly laneOrders: string[];
  readonly lanePrefixes: string[];
  /** Each lane's wave and turn, where the step needs its rows in order. */
  readonly laneTurns: number[];
  readonly lanes: number[];
  readonly offsets: number[];
  readonly lines: number[];
  /** Tells apart rows that came from one row. */
  readonly siblings: number[];
  /** Each encoded row as it came to the shuffle, where it may become a letter and its value is something else. */
  readonly rows: (string | null)[];
}

/** A message that a task may keep in scratch space until it is needed. */
interface Bulky {
  /** Its sender's batch cannot be cut, so any number may follow. */
  readonly isWhole: boolean;
  readonly spooled?: { readonly read: () => string; readonly length: number };
}

/** Rows for one keyed task, as columns. */
export interface Chunk extends BatchId, Bulky {
  readonly kind: 'chunk';
  readonly step: number;
  /** Orders the senders of a step. */
  readonly sender: number;
  readonly index: number;
  readonly rows: number;
  /** Each row's shuffle node, as an index into `Wiring.shuffles`, up to the last row that differs from the one before. */
  readonly shuffles: number[];
  /** Encoded keys, a line each. One text crosses threads faster than many, and waits in less memory. */
  readonly keys: string;
  /** An encoded array. Rows are encoded within a thread too, so that the worker count changes nothing. */
  readonly values: string;
  /** For an operator that takes text: where each item of `values` ends. */
  readonly ends: number[];
  /** Empty when no row has a time. */
  readonly times: number[];
  /** Only for combined rows, which have no provenance. */
  readonly lastTimes: number[];
  readonly provenance: Provenance | null;
}

export interface End extends BatchId {
  readonly kind: 'end';
  readonly step: number;
  readonly chunks: number;
  readonly watermark: Watermark;
  /** See `Budget.isWhole`. */
  readonly isWhole: boolean;
}

/** How far a source's slowest partition is in event time, and whether reading it would take it further. */
export interface Front {
  readonly source: string;
  readonly time: number;
  readonly isStuck: boolean;
}

/** From one source task to another, for the batch after the one that it has read. */
export interface Fronts extends BatchId {
  readonly kind: 'fronts';
  readonly fronts: readonly Front[];
}

/** One task's encoded rows for a sink, with the wave, turn and order by which they merge with other tasks'. */
export interface SinkRun {
  readonly sink: string;
  readonly texts: string[];
  readonly turns: number[];
  readonly orders: string[];
}

/** The start of a run that is too long to wait for the task's report. */
export interface SinkRows extends BatchId, SinkRun, Bulky {
  readonly kind: 'sink rows';
  readonly task: number;
  /** Its run's place in the report's `sinkRuns`. */
  readonly run: number;
  /** Counts the task's messages of this kind. */
  readonly index: number;
}

/** What a task did in a batch, beside its write set. */
export interface Outcome {
  readonly rows?: number;
  readonly more?: boolean;
  readonly due?: boolean;
  readonly watermark?: readonly [name: string, time: number, expiredTo: number];
  /** How far a drain must go to fire the timers set in this batch. */
  readonly horizon?: Horizon;
  /** It has rows that are due to be forgotten, and the name of its state if it has forgotten any. */
  readonly forgets?: boolean;
  readonly forgot?: string;
  /** The key at which a conversion goes on. */
  readonly convertFrom?: string;
  /** Sources that have ever given a row, as far as this task knows. */
  readonly readable?: readonly string[];
  readonly firstUnreadable?: readonly (readonly [source: string, letter: Letter])[];
  readonly progress?: CommitEvent['progress'];
  /** Of the sources that answer for their rows. */
  readonly moved?: readonly PartitionRecord[];
}

/** From every source and keyed task to the committer. */
export interface Report extends BatchId, Outcome {
  readonly kind: 'report';
  readonly task: number;
  /** None when the task changed nothing. */
  readonly handles: readonly Handle[];
  /** How many `SinkRows` it has sent. */
  readonly sinkRows: number;
  readonly deadLetters: LetterCounts;
  /** Those of them that a source answers for. */
  readonly answered: Attempted['letters'];
  readonly retried: number;
  readonly late: readonly LateRows[];
  readonly sinkRuns: readonly SinkRun[];
  readonly written: Written['states'];
  readonly keyTypes: readonly (readonly [state: string, types: number])[];
}

/** Tells a sink to empty its outbox. It is acked once that is done, or sooner as its occasion allows. */
export interface Deliver {
  readonly kind: 'deliver';
  readonly owner: string;
  /**
   * - `start` of an attempt, `commit`: also while the backlog is within its limit, if it shrinks or the sink is in trouble.
   * - `end` of the input: no sooner, and the sink is flushed first.
   * - `stop`: as `end`, unless the sink is in trouble.
   * - `reminder`: at once.
   */
  readonly occasion: 'start' | 'commit' | 'end' | 'stop' | 'reminder';
}

/** Asks only for an ack. */
export interface Roll {
  readonly kind: 'roll';
}

/** Asks a task whether it cut the attempt. An ack says that it did. */
export interface Inquiry {
  readonly kind: 'inquiry';
  readonly attempt: number;
}

/** Asks a task whether it has lately got on with a batch that cannot be cut, or holds one for its sink. An ack says that it has. */
export interface Pulse {
  readonly kind: 'pulse';
}

/** Takes the place of a batch's tuple that has timed out. It is acked once the task has finished that batch. */
export interface Renewal extends BatchId {
  readonly kind: 'renewal';
}

export type Tracked = Batch | Deliver | Roll | Inquiry | Pulse | Renewal;

export type StageMessage = Chunk | End | Fronts | SinkRows | Report;

// The one primitive under every stateful operator: an ordered map from (key, subkey) to a value, and timers.

/** What a name holds. A stored name whose kind, detail or a field's type differs is refused. */
export interface Shape {
  /** In words, such as `aggregate`, `window`, `source`. */
  readonly kind: string;
  /** Such as `tumbling(10s) of count`. */
  readonly detail: string;
  /** For an object of aggregators, each field's type. Fields may come and go. */
  readonly fields?: Readonly<Record<string, string>>;
}

export type TimerClock = 'event' | 'wall';

export interface Ttl {
  readonly ms: number;
  readonly clock: TimerClock;
}

/**
 * How a state's entries are stored: bare, stamped on the clock of a ttl, stamped for a ttl that has gone, or in a join
 * of format 1 with one for each row.
 */
export type Form = 'bare' | TimerClock | 'removed' | 'rows';

/** When a timer fires. At one time, lower phases go first. */
export const Phase = {
  /** When its clock reaches its time. It may emit at `time - 1` or later. */
  At: 0,
  /** When its clock is strictly past its time. It may emit at `time` or later. */
  After: 1,
  /**
   * Like `After`, but it only frees state, so a drain does not go out of its way for it. With the id
   * `''` it expires its key, which a drain puts off.
   */
  Cleanup: 2,
} as const;
export type Phase = (typeof Phase)[keyof typeof Phase];

/** One key's timers fire in the order (time, phase, id). With the clock, those three identify a timer. */
export interface Timer {
  readonly clock: TimerClock;
  /** Whole epoch milliseconds. */
  readonly time: number;
  readonly phase: Phase;
  /** Well-formed text without NUL. To release rows in event-time order, use `Input.order`. */
  readonly id: string;
  /** Any storable value, such as a row that waits for its time. */
  readonly value?: unknown;
  /** When it is set: there is no such timer yet, so one that goes again in the same batch need not be stored. */
  readonly isNew?: boolean;
}

/** One row as it reaches an operator, or several that `Fold.combine` made one. */
export interface Input {
  /** Which of the operator's inputs, such as a join's side. */
  readonly port: number;
  /** The row, or what the fold made of it. The operator's own copy. */
  readonly value: unknown;
  /** With `Operator.takesText`: the value as it was encoded. It pins its chunk, so only a copy may outlast the batch. */
  readonly text: string;
  /** Whole epoch milliseconds, or `-Infinity` without a time. Of folded rows, the earliest. */
  readonly time: number;
  /** Of folded rows, the latest time. */
  readonly lastTime: number;
  /** Unique, sorted alike in every run, and ordered by source, partition and offset. Not set for combined rows. */
  readonly order: string;
  /** The two parts of `order`: what the rows of a partition share, and the rest. */
  readonly lane: string;
  readonly place: string;
  /** For people, such as `trips.csv:17`. */
  readonly origin: string;
  /** In place of a row: the subkey that `setAside` gave, whose dead letter is now retried. */
  readonly retries?: string | undefined;
}

/**
 * Declares what the next call will read, so that it is loaded first. Each method says whether its part is at
 * hand. If not, the stage loads it and asks again, so a need may depend on state: `if (want(a)) want(get(a))`.
 * The stage also asks ahead of time, so declaring must change nothing and must not call user code.
 */
export interface Needs extends Reads {
  want(subkey: string): boolean;
  wantRange(from: string, to: string, limit?: number): boolean;
}

/** An entry in a form that is quick to read and change. Nothing done to one can be undone, so its call must not throw. */
export interface Opened {
  /** Roughly half its memory: a batch counts it twice, as it does a text and its copy in the write set. */
  readonly bytes: number;
  /** Its encoded value, asked for once the batch has finished with it. */
  text(): string;
}

/** Values are encoded when written and decoded when read, so every read gives a private copy. */
export interface Reads {
  /** The current key in its encoded form. */
  readonly key: string;
  /** The most entries that one call should go through. */
  readonly pageRows: number;
  /** What the last call for the same row gave to `again`. */
  readonly resumeAt: string | undefined;
  /** Subkeys are well-formed text without NUL or line breaks; `''` is the usual one, and the fastest. */
  get(subkey: string): unknown;
  /** The first `limit` entries with `from <= subkey < to`. Both bounds are ASCII. Needs `Operator.ranged`. */
  range(from: string, to: string, limit?: number): [subkey: string, value: unknown][];
  /** Like `range`, without the values. */
  subkeys(from: string, to: string): string[];
  /** The entry as it was encoded. */
  getText(subkey: string): string | undefined;
  /** What `read` makes of the entry's text. Later calls of the batch may get the same object. */
  open<T extends Opened>(subkey: string, read: (text: string, subkey: string) => T): T | undefined;
}

/** The current key's state during one call. If the call throws, all that it did here is undone. */
export interface Keyed extends Reads {
  /** The operator's watermark: while rows are applied the last batch's, while timers fire this one's. */
  readonly watermark: number;
  /** What it is to be once this batch's rows are applied. */
  readonly nextWatermark: number;
  /** With `portsInTurn`: the port whose rows come last in this batch. */
  readonly lastPort: number;
  /** The wall clock, the same for the whole batch. */
  readonly nowMs: number;
  /** In this batch, a table's key without a value has been forgotten, and nothing that it added is to be taken back. */
  readonly forgets: boolean;
  /** Nothing but sinks takes what it emits, so it may emit an `Encoded` row. */
  readonly onlySinks: boolean;
  /** Whether anything goes by the order ids of what it emits. */
  readonly isOrderRead: boolean;
  /** Writes need no earlier `want`. `undefined` deletes. `isNew` promises that the subkey has never had a value. */
  set(subkey: string, value: unknown, isNew?: boolean): void;
  /** Like `set`, for a value that is encoded already, or one that is opened and is new or has been changed. */
  put(subkey: string, value: string | Opened | undefined, isNew?: boolean): void;
  /**
   * Sets or replaces a timer. `rearmed` marks one that a user's `onTimer` set: a drain does not extend its
   * horizon for those, so that a timer which sets itself again ends. `follows` is the time of the timer on the same
   * clock that led to it.
   */
  setTimer(timer: Timer, rearmed?: boolean, follows?: number): void;
  deleteTimer(timer: Timer): void;
  /** Sent on when the call has returned. A row made of several inputs gives an `order` made of all theirs. */
  emit(row: unknown, time: number, order?: string): void;
  /** Asks for another call for the same row, which has more to do than fits in one. Its batch is then never cut. */
  again(resumeAt: string): void;
  /** Asks for one `onFlush` of this key and subkey after the batch's rows. Ignored when nothing reads the output. */
  defer(subkey?: string): void;
  /** In `onTimer`: names the waiting row that is being handled, for errors and for the origin of emits. */
  actFor(origin: string, row: unknown): void;
}

/** Work done before the shuffle, in the task that has the row. */
export interface Fold {
  /** Reduces a row to what the operator needs of it. */
  lift(row: unknown, time: number, key: unknown): unknown;
  /**
   * Joins two lifted values of one key and bucket, and may change and return the first. It must be associative
   * and commutative. The stage may skip it, and does so on a retry, to find the row behind a throw.
   */
  combine?(a: unknown, b: unknown): unknown;
  /** The key that the row goes to, where several stand for one. */
  key?(given: unknown): unknown;
  /** Rows are combined only within a bucket, such as a window's pane. Without it there is one. */
  bucket?(time: number, lifted: unknown): number;
  /** Makes a lifted or combined value storable, if it is not so already, or `Encoded`. */
  pack?(value: unknown): unknown;
  /** Roughly the memory of such a value, where that is known without going through it. */
  measure?(value: unknown): number;
}

/** How `leister query` and the SQL view show an entry. */
export interface Shown {
  readonly value: unknown;
  readonly start?: number;
  readonly end?: number;
}

/** One task's instance. It keeps nothing between calls that is not in `Keyed`. */
export interface OperatorTask {
  needs(input: Input, needs: Needs): void;
  onRow(input: Input, keyed: Keyed): void;
  /**
   * Records that a row which threw becomes a dead letter, once its call is undone. It gives `false` if the run must stop
   * instead. With a subkey, a retry asks for what is kept there by then, and not for the letter's row.
   */
  setAside?(input: Input, keyed: Keyed): string | boolean;
  needsForTimer?(timer: Timer, needs: Needs): void;
  /** The timer is already removed. */
  onTimer?(timer: Timer, keyed: Keyed): void;
  /** Can read the entry under `subkey`. `time` is the latest among those that deferred. */
  onFlush?(time: number, keyed: Keyed, subkey: string): void;
  /** Whether the row of a timer that threw, and is now retried, has missed the result that it belonged to. */
  isTooLate?(timer: Timer, keyed: Keyed): boolean;
  /** Brings the entry under `''` into line with the ttl. `written` is `Infinity` for the first watermark. */
  convert?(change: { wraps: boolean; written: number | undefined }, keyed: Keyed): void;
  /** Passes the value under `''` through `Operator.migrate`. */
  migrate?(fromVersion: number, keyed: Keyed): void;
}

export interface Operator {
  readonly shape: Shape;
  /** Its result is wrong if a row comes below its watermark, so such a row becomes a `late` dead letter. */
  readonly timed?: boolean;
  /** Whether a row below the watermark, as a retried dead letter may be, can count all the same. */
  isOpen?(input: Input, watermark: number): boolean;
  /** How many entries one row may write, where that is more than one, as in sliding windows. */
  readonly fanOut?: number;
  readonly ranged?: boolean;
  /** With `ranged`: which subkeys a call needs depends on the call before, so a miss loads more of its key. */
  readonly loadsKeys?: boolean;
  /** Its results depend on the order in which rows arrive, which is not fixed across partitions. */
  readonly byArrival?: boolean;
  /** Its output follows its input row by row, less any that it drops: as they arrive, or in event-time order. */
  readonly passes?: 'arrival' | 'time';
  /** It emits each key's result so far, again and again. */
  readonly emitsUpdates?: boolean;
  /** Every row adds to its result, even one that was meant to replace another. */
  readonly addsUp?: boolean;
  /** The clocks on which it may set timers. */
  readonly clocks?: readonly TimerClock[];
  /** A user's code sets timers in it, on any of its clocks. They do more than free state, whatever its ttl. */
  readonly hasUserTimers?: boolean;
  readonly ttl?: Ttl;
  /** Of the user's values, by default 1. `migrate` takes one as it is shown. */
  readonly version?: number;
  readonly migrate?: ((value: unknown, fromVersion: number) => unknown) | undefined;
  /** For a join: the port and the order of the row that an event timer belongs to, and the row if the timer holds it. */
  rowOfTimer?(timer: Timer): (Pick<Input, 'port' | 'order'> & { held?: readonly [row: unknown] }) | undefined;
  /** For a join: a right row stands until a later one replaces it, so one that it misses leaves an old one in force. */
  readonly keepsLatest?: boolean;
  /** The stored details that it can take over, whatever their ttl. Without them, only its own. */
  readonly forms?: ReadonlyMap<string, Form>;
  /** Stands in on a state of another form, as for an operator without a ttl on one that has had one. It takes the same input. */
  readonly stamped?: Operator;
  /** Reads its state for a `stateQuery`. */
  readonly lookup?: Operator;
  readonly fold?: Fold;
  /** It reads `Input.text`, so its rows are not decoded unless it reads their `value` too. */
  readonly takesText?: boolean;
  /** It is fed by tables or by the other steps of its table operator, so its rows have no time, order or origin. */
  readonly takesChanges?: boolean;
  /** It takes all of a batch's rows at one port before any at the other: by number, or those that are fewer first. */
  readonly portsInTurn?: 'by number' | 'by size';
  /** Its event timers fire so much later, in batches of their own, and the rows that they delete are forgotten. */
  readonly keepMs?: number;
  /** Its rows replace each other, and a key stays until one deletes it. */
  readonly mirrors?: boolean;
  /**
   * Called for each written entry, once a batch. With no answer, an entry under the subkey `''` is shown as it
   * is and any other is hidden.
   */
  show?(subkey: string, value: unknown): Shown | undefined;
  /** Stands for `show` where the entry under `''` gives its shown text without being decoded. */
  shownText?(text: string): string;
  /** Every entry is shown as it is stored, whatever its subkey. */
  readonly showsAll?: boolean;
  create(): OperatorTask;
}

import type { Duration } from '../base/duration.ts';
import { isLeisterError, refuse } from '../base/errors.ts';
import { decodeKey, type Key } from '../base/key.ts';
import { type Time, toEpochMs } from '../base/time.ts';
import {
  type Keyed,
  type Operator,
  type OperatorTask,
  Phase,
  type Timer,
  type TimerClock,
  type Ttl,
} from '../contracts/operator.ts';
import { checkChoice, checkCount, checkOptions, checkSyncFunction, notPromise } from './checks.ts';
import { hasTime, requireTime, type Emitting, type Site } from './step.ts';
import { copy } from './subkeys.ts';
import {
  armExpiry,
  describeTtl,
  expire,
  formsOf,
  NEVER,
  readAlive,
  restamp,
  ttlTime,
  ttlOf,
  type Expiring,
} from './ttl.ts';
import { isWaiting, release, wait } from './waiting.ts';

/** What one call of a stateful bolt may do. If the call throws, all of it is undone. */
export interface BoltCall<State, Out, K = Key> {
  readonly key: K;
  /** The row's or timer's event time in epoch milliseconds. On a stream without time, the same as `now`. */
  readonly time: number;
  /** The wall clock when the batch began. Tests control it, unlike `Date.now()`. */
  readonly now: number;
  /** This key's value. `get` gives a copy, so a change is kept only by `set`. */
  readonly state: {
    get(): State | undefined;
    set(value: State): void;
    delete(): void;
  };
  /**
   * This key's timers, one for each time and clock. The default clock is event time, where a timer fires before
   * the rows of its own time, and one set in the past takes the current row's time. One set by `onTimer` fires at
   * least a millisecond after the timer that set it.
   */
  readonly timers: {
    set(time: Time, options?: { clock?: TimerClock }): void;
    delete(time: Time, options?: { clock?: TimerClock }): void;
  };
  /** Sends a row on, with this call's `time`. */
  readonly emit: (row: Out) => void;
}

/** Keep whatever must survive a crash in `state`, not in the bolt's fields. Neither method may be async. */
export interface KeyedBolt<T, State, Out, K = Key> {
  execute(row: T, call: BoltCall<State, Out, K>): void;
  onTimer?(time: number, call: BoltCall<State, Out, K> & { readonly clock: TimerClock }): void;
}

export interface BoltOptions<State = unknown> {
  order?: 'arrival' | 'eventTime';
  ttl?: Duration;
  version?: number;
  migrate?(value: unknown, fromVersion: number): State;
}

export function statefulBolt<K, T, State, Out>(
  { name, timing }: Site,
  factory: () => KeyedBolt<T, State, Out, K>,
  options: BoltOptions<State> = {},
): Emitting<Out> {
  checkSyncFunction(factory, `The factory of "${name}", as in () => ({ execute(row, call) { ... } }),`);
  checkOptions(options, ['order', 'ttl', 'version', 'migrate'], `statefulBolt "${name}"`);
  const version = checkCount(options.version ?? 1, `The version of "${name}"`);
  const migrate = options.migrate === undefined ? undefined : checkedMigrate(name, options.migrate);
  const ttl = options.ttl === undefined ? undefined : ttlOf(options.ttl, timing, name);
  const order = options.order ?? (ttl?.clock === 'event' ? 'eventTime' : 'arrival');
  const ordered = checkChoice(order, ['arrival', 'eventTime'], `The order of "${name}"`) === 'eventTime';
  if (ordered) requireTime(timing, `"${name}", with order: 'eventTime',`);
  return statefulBoltOperator({ name, factory, ordered, hasTime: hasTime(timing), ttl, version, migrate });
}

function checkedMigrate(name: string, migrate: NonNullable<Operator['migrate']>): Operator['migrate'] {
  const what = `The migrate of "${name}"`;
  checkSyncFunction(migrate, what);
  return (value, fromVersion) => {
    const next = notPromise(migrate(value, fromVersion), what);
    if (next !== undefined) return next;
    refuse(
      'BAD_CALL',
      `it gave undefined for version ${fromVersion}. Return the new value, for every earlier version.`,
    );
  };
}

interface BoltSettings extends Pick<Operator, 'version' | 'migrate'> {
  readonly name: string;
  readonly factory: () => KeyedBolt<unknown, unknown, unknown, unknown>;
  /** Whether rows wait for event-time order. */
  readonly ordered: boolean;
  /** Whether every row has a time. */
  readonly hasTime: boolean;
  readonly ttl: Ttl | undefined;
}

/** A row that is sent on later must not change with the object it was made from. */
function emitted(row: unknown): unknown {
  try {
    return copy(row);
  } catch (error) {
    // A `map` may still make it storable.
    if (isLeisterError(error, 'NOT_STORABLE')) return row;
    throw error;
  }
}

function createTask({ name, factory, ordered, hasTime, ttl, migrate }: BoltSettings): OperatorTask {
  const bolt = notPromise(factory(), `The factory of "${name}"`);
  const executeName = `The execute of "${name}"`;
  const onTimerName = `The onTimer of "${name}"`;
  checkSyncFunction(bolt?.execute, executeName);
  if (bolt.onTimer !== undefined) checkSyncFunction(bolt.onTimer, onTimerName);

  function misuse(message: string): never {
    refuse('BAD_CALL', `"${name}" ${message}`);
  }

  function timerOf(time: Time, options: { clock?: TimerClock } | undefined): Timer {
    if (options !== undefined) checkOptions(options, ['clock'], 'A timer');
    const clock = checkChoice(options?.clock ?? 'event', ['event', 'wall'], 'The clock of a timer');
    if (clock === 'event' && !hasTime) {
      misuse(
        `uses an event-time timer on rows without a time. Add eventTime before groupBy, or { clock: 'wall' }.`,
      );
    }
    return { clock, time: toEpochMs(time), phase: Phase.At, id: '' };
  }

  function write(value: unknown, time: number, keyed: Keyed): void {
    if (!ttl || value === undefined) return keyed.set('', value);
    const old = keyed.get('') as Expiring | undefined;
    const written = Math.max(ttlTime(ttl, time, keyed), old?.written ?? -Infinity);
    keyed.set('', { value, written });
    if (!old) armExpiry(written, ttl, keyed);
  }

  function setTimer(timer: Timer, time: number, keyed: Keyed, fired: Timer | undefined): void {
    if (!bolt.onTimer) misuse('sets a timer, but has no onTimer(time, call) to handle it.');
    // An event timer remembers the wall timer that led to it, so that timers which set each other move on and end.
    const lastWall = fired?.clock === 'wall' ? fired.time : (fired?.value as number | undefined);
    // A wall timer remembers the event time, which is all its emits have until the watermark moves.
    const [earliest, value] =
      timer.clock === 'event'
        ? [fired?.clock === 'event' ? fired.time + 1 : time, lastWall]
        : [(lastWall ?? -Infinity) + 1, hasTime ? time : undefined];
    keyed.setTimer(
      { ...timer, time: Math.max(timer.time, earliest), value },
      fired !== undefined,
      timer.clock === 'wall' ? lastWall : undefined,
    );
  }

  /** Runs `execute` for a row, or `onTimer` if a timer is given. */
  function run(row: unknown, time: number, keyed: Keyed, fired?: Timer): void {
    let open = true;
    const live = (): Keyed =>
      open ? keyed : misuse('used state, timers or emit after its call had returned.');
    const call: BoltCall<unknown, unknown, unknown> = {
      key: decodeKey(keyed.key),
      time: hasTime ? time : keyed.nowMs,
      now: keyed.nowMs,
      state: {
        get: () => (ttl ? readAlive(live(), ttl, ttlTime(ttl, time, keyed))?.value : live().get('')),
        set: (value) => write(value, time, live()),
        delete: () => live().set('', undefined),
      },
      timers: {
        set: (at, options) => setTimer(timerOf(at, options), time, live(), fired),
        delete: (at, options) => live().deleteTimer(timerOf(at, options)),
      },
      emit: (out) => live().emit(emitted(out), time),
    };
    try {
      if (fired) notPromise(bolt.onTimer?.(fired.time, { ...call, clock: fired.clock }), onTimerName);
      else notPromise(bolt.execute(row, call), executeName);
    } finally {
      open = false;
    }
  }

  function eventTimeOf(timer: Timer, { watermark }: Keyed): number {
    if (timer.clock === 'event') return timer.time;
    if (!hasTime) return -Infinity;
    // It has no event time if it was set before the stream had one.
    const known = Math.max((timer.value as number | undefined) ?? -Infinity, watermark);
    return Number.isFinite(known) ? known : timer.time;
  }

  return {
    needs(_, needs) {
      if (!ordered) needs.want('');
    },
    onRow(input, keyed) {
      if (ordered) wait(input, keyed);
      else run(input.value, input.time, keyed);
    },
    needsForTimer: (_, needs) => void needs.want(''),
    onTimer(timer, keyed) {
      if (isWaiting(timer)) run(copy(release(timer, keyed)), timer.time, keyed);
      else if (timer.phase === Phase.At) run(undefined, eventTimeOf(timer, keyed), keyed, timer);
      else if (ttl) expire(timer, ttl, keyed);
    },
    convert({ wraps, written }, keyed) {
      const stored = keyed.get('');
      restamp(wraps ? { value: stored } : (stored as Expiring), written, ttl!, keyed);
    },
    migrate(from, keyed) {
      const stored = keyed.get('');
      const entry = stored as Expiring;
      keyed.set('', ttl ? { ...entry, value: migrate!(entry.value, from) } : migrate!(stored, from));
    },
  };
}

/** Stored: each key's value, in an `Expiring` once there is a ttl. */
function statefulBoltOperator(settings: BoltSettings): Operator {
  const { ordered, hasTime, ttl, version, migrate } = settings;
  return {
    ...{ version, migrate },
    shape: { kind: 'stateful bolt', detail: `a value${describeTtl(ttl)}` },
    timed: ordered,
    byArrival: !ordered,
    passes: ordered ? 'time' : 'arrival',
    clocks: hasTime ? ['event', 'wall'] : ['wall'],
    hasUserTimers: true,
    forms: formsOf('a value'),
    ...(ttl
      ? { ttl, show: (_: string, entry: unknown) => ({ value: (entry as Expiring).value }) }
      : { stamped: statefulBoltOperator({ ...settings, ttl: NEVER }) }),
    create: () => createTask(settings),
  };
}

import { encode, toStored } from '../../../base/codec.ts';
import { assert } from '../../../base/errors.ts';
import { detached } from '../../../base/key.ts';
import {
  Phase,
  type Keyed,
  type Needs,
  type Opened,
  type Timer,
  type TimerClock,
} from '../../../contracts/operator.ts';
import type { StoredTimer } from '../../../contracts/store.ts';
import { NO_TIME } from '../../protocol.ts';
import type { Cells } from './cells.ts';
import { OpenCell, type Content } from './content.ts';
import { dueAt, type TimerQueue } from './timer-queue.ts';

export type TimerQueues = Partial<Record<TimerClock, TimerQueue>>;

const FAR_BEHIND_PERIODS = 100_000;

interface TimerChange {
  readonly clock: TimerClock;
  readonly timer: StoredTimer;
  readonly action: 'set' | 'rearm' | 'delete';
  readonly isNew: boolean | undefined;
}

interface ScopeOptions {
  readonly nowMs: number;
  readonly pageRows: number;
  readonly undoable: boolean;
  readonly forgets?: boolean;
}

/** What an operator sees during a call. Timers and emits wait for `keep`; writes can be taken back by `undo`. */
export class Scope implements Keyed, Needs {
  key = '';
  watermark: number = NO_TIME;
  nextWatermark: number = NO_TIME;
  lastPort = -1;
  readonly nowMs: number;
  readonly pageRows: number;
  /** The rows that the call emitted, with their times and any orders of their own. */
  readonly rows: unknown[] = [];
  readonly times: number[] = [];
  readonly orders: (string | undefined)[] = [];
  /** How far wall timers fire in this batch, and how many were set again so far behind that as to be hopeless. */
  wallMs: number;
  farBehind = 0;
  readonly forgets: boolean;
  /** The subkeys that the call has deferred. */
  readonly deferred: string[] = [];
  resumeAt: string | undefined;
  /** Whether anything takes what the operator emits. */
  isRead = true;
  onlySinks = false;
  isOrderRead = true;
  /** What the call gave to `again`. */
  resumesAt: string | undefined;
  actingFor: { origin: string; row: unknown } | undefined;
  /** The latest time due among this batch's timers that a drain must reach. */
  readonly horizon: Record<TimerClock, number> = { event: NO_TIME, wall: NO_TIME };
  readonly #cells: Cells;
  readonly #queues: TimerQueues;
  readonly #timerChanges: TimerChange[] = [];
  readonly #journal: [key: string, subkey: string, before: Content][] | undefined;

  constructor(
    cells: Cells,
    queues: TimerQueues,
    { nowMs, pageRows, undoable, forgets = false }: ScopeOptions,
  ) {
    this.#cells = cells;
    this.#queues = queues;
    this.nowMs = this.wallMs = nowMs;
    this.pageRows = pageRows;
    this.forgets = forgets;
    this.#journal = undoable ? [] : undefined;
  }

  want(subkey: string): boolean {
    return this.#cells.want(this.key, subkey);
  }

  wantRange(from: string, to: string, limit: number = Infinity): boolean {
    return this.#cells.wantRange(this.key, from, to, limit);
  }

  get(subkey: string): unknown {
    return this.#cells.get(this.key, subkey);
  }

  range(from: string, to: string, limit: number = Infinity): [string, unknown][] {
    return this.#cells.range(this.key, from, to, limit);
  }

  subkeys(from: string, to: string): string[] {
    return this.#cells.subkeys(this.key, from, to, Infinity);
  }

  getText(subkey: string): string | undefined {
    return this.#cells.stored(this.key, subkey)?.toString();
  }

  open<T extends Opened>(subkey: string, read: (text: string, subkey: string) => T): T | undefined {
    return this.#cells.open(this.key, subkey, read);
  }

  set(subkey: string, value: unknown, isNew?: boolean): void {
    this.#write(subkey, value === undefined ? null : toStored(value), isNew);
  }

  put(subkey: string, value: string | Opened | undefined, isNew?: boolean): void {
    this.#write(subkey, typeof value === 'object' ? new OpenCell(value) : (value ?? null), isNew);
  }

  #write(subkey: string, content: Content, isNew: boolean | undefined): void {
    const before = this.#cells.write(this.key, subkey, content, isNew);
    this.#journal?.push([this.key, subkey, before]);
  }

  setTimer(timer: Timer, rearmed = false, follows?: number): void {
    if (follows !== undefined && this.wallMs - timer.time > FAR_BEHIND_PERIODS * (timer.time - follows))
      this.farBehind++;
    this.#changeTimer(
      timer,
      timer.value === undefined ? null : encode(timer.value),
      rearmed ? 'rearm' : 'set',
    );
  }

  deleteTimer(timer: Timer): void {
    this.#changeTimer(timer, null, 'delete');
  }

  #changeTimer(
    { clock, time, phase, id, isNew }: Timer,
    value: string | null,
    action: TimerChange['action'],
  ): void {
    assert(this.#queues[clock], "a timer's clock is not among its operator's `clocks`");
    assert(Number.isFinite(time), "a timer's time is not finite");
    this.#timerChanges.push({
      clock,
      timer: { time: time + 0, phase, key: detached(this.key), id, value },
      action,
      isNew,
    });
  }

  emit(row: unknown, time: number, order?: string): void {
    this.rows.push(row);
    this.orders.push(order);
    this.times.push(time);
  }

  again(resumeAt: string): void {
    this.resumesAt = resumeAt;
  }

  defer(subkey = ''): void {
    if (this.isRead) this.deferred.push(subkey);
  }

  actFor(origin: string, row: unknown): void {
    this.actingFor = { origin, row };
  }

  /** The call returned. */
  keep(): void {
    if (this.#journal?.length) this.#journal.length = 0;
    if (this.#timerChanges.length === 0) return;
    for (const { clock, timer, action, isNew } of this.#timerChanges) {
      if (action === 'delete') this.#queues[clock]!.delete(timer);
      else this.#queues[clock]!.set(timer, isNew);
      if (action === 'set' && timer.phase !== Phase.Cleanup) {
        this.horizon[clock] = Math.max(this.horizon[clock], dueAt(timer));
      }
    }
    while (this.#timerChanges.pop());
  }

  /** The call threw. */
  undo(): void {
    for (const write of this.#journal?.splice(0).reverse() ?? []) this.#cells.write(...write);
    this.#timerChanges.length = this.rows.length = this.times.length = this.orders.length = 0;
    this.deferred.length = 0;
  }
}

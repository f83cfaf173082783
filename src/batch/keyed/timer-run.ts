import { decode } from '../../base/codec.ts';
import { compareText } from '../../base/key.ts';
import { Phase, type Timer, type TimerClock } from '../../contracts/operator.ts';
import type { StoredLetter, StoredTimer } from '../../contracts/store.ts';
import { SEPARATOR, sortable } from '../chain/cursor.ts';
import { formatTime } from '../chain/event-time.ts';
import { reachOf } from '../ways.ts';
import { Lookahead } from './lookahead.ts';
import type { Scope } from './state/scope.ts';
import { sortInSteps, STEP_ITEMS } from './state/sort-in-steps.ts';
import { dueAt, type TimerQueue } from './state/timer-queue.ts';
import type { StepRun } from './step-run.ts';

const YIELD_AFTER_FIRES = 1024;

const timerOf = (clock: TimerClock, { time, phase, id, value }: StoredTimer): Timer => ({
  clock,
  time,
  phase,
  id,
  value: value === null ? undefined : decode(value),
});

const highestIdFirst = (a: StoredTimer, b: StoredTimer): number =>
  compareText(b.id, a.id) || compareText(a.key, b.key);

interface Firing {
  /** The reading of the clock. */
  readonly time: number;
  readonly firesMax: number;
  /** Where a drain has run the clock ahead: how far it has really come. Expiry is put off beyond that. */
  readonly expireTo?: number;
}

/** Makes one step's calls for timers in one batch. */
export class TimerRun {
  readonly #run: StepRun;
  readonly #bytesMax: number;
  #emits = 0;
  /** The waiting row that was handled by the last call, if one was. */
  #released: StoredTimer | undefined;

  constructor(run: StepRun) {
    const { changes, work } = run.chain;
    this.#bytesMax = Math.min(work.env.settings.batchBytes, changes.budget.bytesMax);
    this.#run = run;
  }

  /** Fires timers in order, while the budget lasts. Says whether any that is due is left. */
  async fire(
    clock: TimerClock,
    queue: TimerQueue,
    { time, firesMax, expireTo = time }: Firing,
  ): Promise<boolean> {
    const { chain, cells, step } = this.#run;
    const { changes, work, wiring } = chain;
    const { settings, limitMet, slicer } = work.env;
    const { budget } = changes;
    // Firing can stop after any timer, so it has an allowance of its own and needs no cut.
    const bytesMax = budget.used + this.#bytesMax;
    budget.bytesMax += this.#bytesMax;
    const lookahead = new Lookahead(Math.min(settings.lookahead, firesMax));
    // The queue sorts one time's rows by key. They leave in their own order, from the end of this list.
    const keepsOrder = step.operator.passes !== undefined && wiring.showsOrder(chain.step);
    let tied: StoredTimer[] | undefined = [];
    if (slicer) await queue.sortAhead(time);
    for (let fired = 0; ;) {
      while (queue.needsPage) await queue.loadPage();
      if (queue.firstDueAt > time) return false;
      let stored = queue.first;
      if (!stored) return false;
      if ((fired >= firesMax || (fired > 0 && budget.used >= bytesMax)) && !this.#rowBehind(stored)) {
        limitMet?.(fired >= firesMax ? 'firing' : 'batch bytes');
        return true;
      }
      if (keepsOrder && stored.phase === Phase.After) {
        if (tied.length === 0) {
          while (!(tied = queue.tiedWithFirst())) await queue.loadPage(true);
          if (slicer && tied.length > STEP_ITEMS)
            tied = await slicer.run(sortInSteps([], tied, highestIdFirst));
          else tied.sort(highestIdFirst);
        }
        stored = tied.at(-1)!;
      }
      const isTied = stored === tied.at(-1);
      if (queue.isHollow(stored)) stored = await queue.fill(stored);
      const timer = timerOf(clock, stored);
      const isPutOff = stored.phase === Phase.Cleanup && stored.id === '' && dueAt(stored) > expireTo;
      if (!isPutOff && !this.#isLoaded(stored.key, timer)) {
        const { allowed } = lookahead;
        const upcoming = tied.length > allowed ? tied.slice(-allowed).reverse() : queue.upcoming(time);
        lookahead.looked(this.#declare(clock, queue, upcoming, time, allowed));
        await cells.load();
        continue;
      }
      if (isTied) tied.pop();
      queue.delete(stored);
      if (isPutOff) queue.set({ ...stored, time });
      else this.#onTimer(stored, timer);
      lookahead.called(1);
      if (++fired % YIELD_AFTER_FIRES === 0 || slicer?.tick()) {
        await chain.flush();
        await work.yieldThread();
      }
    }
  }

  /** Calls a timer again that is a dead letter. */
  async retry(letter: StoredLetter, clock: TimerClock, stored: StoredTimer): Promise<void> {
    const { chain, cells, task, scope, step } = this.#run;
    if (!task.onTimer || !this.#run.owns(stored.key)) return;
    chain.changes.budget.check();
    const timer = timerOf(clock, stored);
    while (!this.#isLoaded(stored.key, timer)) await cells.load();
    chain.takeLetter(letter, timer.time);
    if (!task.isTooLate?.(timer, scope)) return this.#onTimer(stored, timer, letter.id);
    const cause = `The result that its time ${formatTime(timer.time)} belongs to has ended.`;
    const failed = { operator: step.name, origin: letter.origin, row: decode(letter.row), retry: null };
    chain.changes.setAside('late', cause, failed);
  }

  /** A timer that a waiting row set for its own time fires straight after it, in its batch and in its place. */
  #rowBehind({ time, phase, key }: StoredTimer): StoredTimer | undefined {
    const row = this.#released;
    return phase === Phase.At && row?.time === time && row.key === key ? row : undefined;
  }

  /** Notes what the timers that are due will need, and says how many it looked at. */
  #declare(
    clock: TimerClock,
    queue: TimerQueue,
    timers: Iterable<StoredTimer>,
    time: number,
    most: number,
  ): number {
    let looked = 0;
    for (const next of timers) {
      if (dueAt(next) > time) break;
      if (looked === most) {
        this.#run.chain.work.env.limitMet?.('lookahead');
        break;
      }
      if (!queue.isHollow(next)) this.#isLoaded(next.key, timerOf(clock, next));
      looked++;
    }
    return looked;
  }

  #isLoaded(key: string, timer: Timer): boolean {
    const { scope, task, cells } = this.#run;
    scope.key = key;
    task.needsForTimer?.(timer, scope);
    return !cells.isMissing;
  }

  #onTimer(stored: StoredTimer, timer: Timer, letterId?: number): void {
    const run = this.#run;
    const { scope, chain } = run;
    const { name, operator } = run.step;
    const { key, time } = stored;
    const { clock } = timer;
    const isInQueue = clock === 'event' && letterId === undefined;
    const { id, phase } = (isInQueue && this.#rowBehind(stored)) || stored;
    this.#released = isInQueue && stored.phase === Phase.After ? stored : undefined;
    scope.key = key;
    scope.actingFor = undefined;
    try {
      run.onTimer(timer);
    } catch (error) {
      scope.undo();
      const { origin, row } = (scope.actingFor as Scope['actingFor']) ?? {
        origin: `the timer of key ${key} at ${formatTime(time)}`,
        row: { key: decode(key), time },
      };
      const { kind, detail } = operator.shape;
      const reach = reachOf(chain.wiring.outline, run.step.nodes);
      const retry = { at: 'timer', name, clock, timer: stored, reach, shape: { kind, detail } } as const;
      return chain.changes.threw(error, { operator: name, origin, row, retry });
    }
    scope.keep();
    if (scope.deferred.length > 0) run.defer(clock === 'event' ? time : scope.watermark);
    if (scope.rows.length === 0) return;
    // The id comes first: for a row that waited it is the row's order, which its emits keep.
    let order = scope.isOrderRead ? `${id}${SEPARATOR}${key}${SEPARATOR}${clock}${time}:${phase}` : '';
    // Any other timer can be set and fired again. The batch tells the firings apart, and sorts them as they came.
    const { attempt, sequence } = chain.work.batch;
    if (stored.phase !== Phase.After)
      order += sortable(attempt) + sortable(sequence) + sortable(this.#emits++);
    const origin = (scope.actingFor as Scope['actingFor'])?.origin ?? `${name}, key ${key}`;
    if (letterId === undefined) run.passOn(order, origin, run.waveOf(clock), time + phase / 4);
    else run.passOn(order, origin, 0, letterId);
  }
}

// A pipeline's real coordinator, stages and store on a virtual clock. The seed decides every race.
import type { Random } from '../../base/clock.ts';
import { assert, fromPortable, refuse, type PortableError } from '../../base/errors.ts';
import type { BatchEnv } from '../../batch/protocol.ts';
import { defaultSettings, type Limit, type Settings } from '../../batch/settings.ts';
import type { RunEvent } from '../../contracts/events.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Commit, Store } from '../../contracts/store.ts';
import { resolveConfig } from '../../core/config.ts';
import { Boundary, type Interceptor, type Point } from './boundary.ts';
import { borrowStore, returnStore } from './memory-store.ts';
import { SimulatedProcess } from './process.ts';
import { seededRandom } from './random.ts';
import { Scheduler } from './scheduler.ts';
import { World, type Inputs, type Savepoint } from './world.ts';

const TIMEOUT_MS = 30_000;
/** With no fault and no progress for so long, in virtual time or in events, a run is stuck. */
const STALL_MAX_MS = 40 * TIMEOUT_MS;
const STALL_STEPS_MAX = 1_000_000;
const ROWLESS_COMMITS_MAX = 20_000;

const CONFIG = resolveConfig({
  'topology.message.timeout.secs': TIMEOUT_MS / 1000,
  'topology.spout.wait.max.ms': TIMEOUT_MS,
  'topology.acker.executors': 1,
});

export interface SimulationOptions {
  /** Builds the plan anew, closures and all. */
  plan(): Plan;
  readonly inputs: Inputs;
  readonly seed?: number;
  readonly workers?: number;
  readonly settings?: Partial<Settings>;
  /** The time of day at the start. */
  readonly nowMs?: number;
  /** The time of day moves only by `advanceClock`, while timeouts and backoff still pass. */
  readonly stillClock?: boolean;
  /** Holds a following run whenever it has nothing to do. */
  readonly rest?: BatchEnv['rest'];
  /** An empty store, which the simulation closes. Default: SQLite in memory. */
  readonly store?: Store;
}

/** One line of what happened. */
export type Happening =
  | { readonly kind: 'commit'; readonly txid: number; readonly rows: number }
  | { readonly kind: 'fault' | 'note'; readonly text: string };

interface Held {
  release(): void;
  /** Makes a call throw. Not for messages. */
  fail(error: Error): void;
}

export class Simulation {
  readonly scheduler: Scheduler = new Scheduler();
  readonly boundary: Boundary;
  readonly world: World;
  readonly history: Happening[] = [];
  /** What the batch layer told its host. */
  readonly events: RunEvent[] = [];
  /** How often each limit cut work into pieces. */
  readonly limitsMet: Partial<Record<Limit, number>> = {};
  /** For the next process to start. */
  workers: number;
  settings: Settings;
  readonly #options: SimulationOptions;
  readonly #random: Random;
  readonly #disarms: (() => void)[] = [];
  #plan: () => Plan;
  #nowMs: number;
  #passedMs = 0;
  /** All that were started since the last run ended. */
  #processes: SimulatedProcess[] = [];
  /** The next recovery is not simply the start of a run. */
  #hasBegun = false;
  #closed = false;
  #current: SimulatedProcess | undefined;
  #end: 'finished' | PortableError | undefined;
  /** Each fault may stop the run once, and it is then started again, as a user would. */
  #excuses = 0;
  #holds = 0;
  #progress = { elapsedMs: 0, steps: 0 };
  #rowlessCommits = 0;

  constructor(options: SimulationOptions) {
    this.#options = options;
    this.#plan = options.plan;
    this.#nowMs = options.nowMs ?? 0;
    this.#random = seededRandom(options.seed ?? 1);
    this.workers = options.workers ?? 1;
    this.settings = { ...defaultSettings, ...options.settings };
    this.boundary = new Boundary(this.scheduler, this.#random);
    const store = options.store ?? borrowStore();
    this.world = new World(store, this.boundary, this.#random, {
      committed: (commit) => this.#committed(commit),
      progressed: () => this.#progressed(),
      refused: ({ txid }) =>
        this.note(`The store refuses txid ${txid}, which comes from an abandoned attempt.`),
      delivered: (sink, txid, again) => {
        if (again) this.note(`The sink "${sink}" is given txid ${txid} again, and skips it.`);
        else this.#progressed();
      },
    });
    this.world.append(options.inputs);
  }

  get process(): SimulatedProcess | undefined {
    return this.#current;
  }

  /** The time of day as the pipeline sees it. */
  get nowMs(): number {
    return this.#nowMs + this.#steadyMs;
  }

  get #steadyMs(): number {
    return this.#options.stillClock ? this.#passedMs : this.scheduler.elapsedMs;
  }

  advanceClock(durationMs: number): void {
    this.#nowMs += durationMs;
  }

  /** Time passes on a still clock, and unlike in a jump a run lives through it. What it then does is new work. */
  pass(durationMs: number): void {
    this.#passedMs += durationMs;
    this.#rowlessCommits = 0;
    this.#progressed();
  }

  /** The program of every start from now on. */
  deploy(plan: () => Plan): void {
    this.#betweenRuns('deploy');
    this.#plan = plan;
  }

  /** As `--reset` on the next start. It acts once, however often faults restart the run, or not at all if refused. */
  reset(names: readonly string[]): void {
    this.#betweenRuns('reset');
    this.world.resets = [...new Set([...this.world.resets, ...names])];
  }

  async savepoint(): Promise<Savepoint> {
    return this.world.save();
  }

  /** The store and the sinks go back. The input, the program and the clock stay. */
  async restore(savepoint: Savepoint): Promise<void> {
    this.#betweenRuns('restore');
    await this.world.restore(savepoint);
  }

  /** Starts a process. One that is running goes on, superseded. */
  start(): void {
    const { scheduler, boundary, world, workers, settings } = this;
    this.#end = undefined;
    this.#current = new SimulatedProcess({
      ...{ scheduler, boundary, world, workers, settings },
      plan: this.#plan,
      random: this.#random,
      config: CONFIG,
      now: () => this.nowMs,
      steadyMs: () => this.#steadyMs,
      limitMet: (limit) => void (this.limitsMet[limit] = (this.limitsMet[limit] ?? 0) + 1),
      rest: this.#options.rest,
      onEvent: (event, process) => this.#onEvent(event, process),
    });
    this.#processes.push(this.#current);
    this.#progressed();
  }

  /** As `kill -9` does. It ends the run, so no process that hung in it wakes in the next. */
  kill(): void {
    for (const process of this.#processes) process.kill();
    this.#processes = [];
    this.#current = undefined;
    this.#hasBegun = false;
    this.#excuses = 0;
    this.#rowlessCommits = 0;
  }

  /** As Ctrl-C does, again if a fault restarts the run meanwhile. */
  async stop(): Promise<void> {
    for (let process; (process = this.#current);) {
      process.stop();
      await this.runUntil(() => this.#current !== process);
    }
    await this.#endRun();
  }

  /** Starts a process if none runs, and runs so many points. Says `false` if the run finished first. */
  async runPoints(count: number): Promise<boolean> {
    if (!this.#current) this.start();
    const remove = this.intercept(() => void count--);
    await this.runUntil(() => count <= 0 || !this.#current).finally(remove);
    if (this.#current) return true;
    await this.#finished();
    return false;
  }

  /** Gives the function that removes the interceptor. */
  intercept(interceptor: Interceptor): () => void {
    this.boundary.interceptors.add(interceptor);
    return () => void this.boundary.interceptors.delete(interceptor);
  }

  /** As `intercept`, until `disarm`. */
  arm(interceptor: Interceptor): () => void {
    const remove = this.intercept(interceptor);
    this.#disarms.push(remove);
    return remove;
  }

  disarm(): void {
    for (const remove of this.#disarms.splice(0)) remove();
  }

  note(text: string): void {
    this.history.push({ kind: 'note', text });
  }

  /** Records that a fault struck. */
  struck(text: string): void {
    this.history.push({ kind: 'fault', text });
    this.#hasBegun = true;
    this.#excuses++;
    this.#progressed();
  }

  /**
   * Resolves when so many more points have been reached. A run that waits for its timeout reaches none, so a
   * small count ends in the midst of the recovery, where a latecomer can do most harm.
   */
  afterPoints(count: number): Promise<void> {
    this.#holds++;
    return new Promise((resolve) => {
      const release = (): void => {
        remove();
        cancel();
        this.#holds--;
        this.#progressed();
        resolve();
      };
      const remove = this.intercept(() => void (count-- <= 0 && release()));
      const cancel = this.scheduler.after(3 * TIMEOUT_MS, release);
    });
  }

  /** For scripts: runs up to the next matching point, and keeps its call or message there. */
  async holdNext(matches: (point: Point) => boolean): Promise<Held> {
    let held: Held | undefined;
    const remove = this.intercept((point) => {
      if (!matches(point)) return undefined;
      remove();
      return { hold: new Promise((release, fail) => (held = { release, fail })) };
    });
    await this.runUntil(() => held !== undefined);
    return held!;
  }

  async runForMs(durationMs: number): Promise<void> {
    let isOver = false;
    this.scheduler.after(durationMs, () => (isOver = true));
    await this.runUntil(() => isOver);
  }

  /** Rejects if the pipeline fails, a promise is broken, or the run is stuck. */
  async runUntil(done: () => boolean): Promise<void> {
    const { audit } = this.world;
    const isOver = (): boolean => typeof this.#end === 'object' || audit.broken !== undefined;
    await this.scheduler.runUntil(() => isOver() || done() || this.#isStuck());
    if (audit.broken) refuse('PROMISE_BROKEN', audit.broken);
    if (typeof this.#end === 'object') {
      const error = fromPortable(this.#end);
      this.#end = undefined;
      this.world.resets = [];
      await this.#endRun();
      throw error;
    }
    if (done()) return;
    const retrying = this.events.findLast((event) => event.kind === 'retrying');
    refuse(
      'STUCK',
      `The run does not finish, though no more faults strike. It is at txid ${audit.txid}.` +
        (retrying ? ` Its last retry: ${retrying.message}` : ''),
    );
  }

  /** Runs to the end of the input, starting a process if none runs, and lets every latecomer have its turn. */
  async finish(): Promise<void> {
    if (!this.#current) this.start();
    await this.#finished();
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.kill();
    await (this.#options.store?.close() ?? returnStore(this.world.store));
  }

  async #finished(): Promise<void> {
    await this.runUntil(() => this.#end === 'finished' && this.#holds === 0);
    await this.runForMs(100);
    await this.#endRun(this.#processes.at(-1)!.sources);
  }

  /** `sources` are those that must have been read to their end. */
  async #endRun(sources: readonly string[] = []): Promise<void> {
    const { store, audit } = this.world;
    this.kill();
    await audit.compare(await store.head());
    await this.world.finished(sources);
    if (audit.broken) refuse('PROMISE_BROKEN', audit.broken);
  }

  #betweenRuns(action: string): void {
    assert(!this.#current, `${action} is called while a process runs`);
  }

  #onEvent(event: RunEvent, process: SimulatedProcess): void {
    const isCurrent = process === this.#current;
    if (isCurrent) this.events.push(event);
    if (event.kind === 'recovered') process.resumesDrain = this.world.audit.draining;
    if (isCurrent && event.kind === 'recovered' && this.#hasBegun) {
      this.note(
        `The run recovers, and resumes ${event.txid > 0 ? `after txid ${event.txid}` : 'from the start'}.`,
      );
    }
    if (isCurrent && event.kind === 'recovered') this.#hasBegun = true;
    if (event.kind !== 'finished' && event.kind !== 'fatal') return;
    process.kill();
    if (event.kind === 'fatal' && event.error.code === 'INTERNAL') this.#end = event.error;
    else if (isCurrent) {
      this.#current = undefined;
      if (event.kind === 'finished') this.#end = 'finished';
      else if (this.#excuses-- <= 0) this.#end = event.error;
      else {
        this.note(`The run stops, and is started again: ${event.error.message}`);
        this.start();
      }
    }
  }

  #committed({ txid, rows }: Commit): void {
    this.history.push({ kind: 'commit', txid, rows });
    this.#rowlessCommits = rows > 0 ? 0 : this.#rowlessCommits + 1;
    this.#progressed();
  }

  #progressed(): void {
    this.#progress = { elapsedMs: this.scheduler.elapsedMs, steps: this.scheduler.steps };
  }

  #isStuck(): boolean {
    const { elapsedMs, steps } = this.scheduler;
    return (
      elapsedMs - this.#progress.elapsedMs > STALL_MAX_MS ||
      steps - this.#progress.steps > STALL_STEPS_MAX ||
      this.#rowlessCommits > ROWLESS_COMMITS_MAX
    );
  }
}

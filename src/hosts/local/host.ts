import { setTimeout as delay } from 'node:timers/promises';
import { MessageChannel } from 'node:worker_threads';
import { assert, isLeisterError, LeisterError, messageOf, toPortable } from '../../base/errors.ts';
import { isError } from '../../base/realm.ts';
import type { Spot } from '../../base/spot.ts';
import type { Config } from '../../core/config.ts';
import { SYSTEM_COMPONENT, type Topology } from '../../core/topology.ts';
import { layoutOf, type Layout } from '../../engine/layout.ts';
import { addCounters, type TaskStats } from '../../engine/metrics.ts';
import type { Checkpoints, Report, TaskRef } from '../../engine/runtime.ts';
import { within } from '../../io/within.ts';
import { CLEANUP_GRACE_MS, failuresAfter, restartDelayMs } from '../restarts.ts';
import type { Crash } from './crash.ts';
import { LinkedWorker, type Listener, type Member, type WorkerStatus } from './linked-worker.ts';
import { fingerprint, MAIN, place, type Shape } from './placement.ts';
import { ThreadMember, type Entry } from './thread-member.ts';

interface LocalOptions extends Shape {
  readonly topology: Topology;
  readonly config: Config;
  /** Needed when there are threads. */
  readonly entry?: Entry;
  /** Refuses a tuple that would arrive changed on another thread, at the cost of walking each one. */
  readonly checkTuples?: boolean;
  readonly checkpoints?: Checkpoints;
  /** From `createSpots`. A thread that a rebalance adds has none. */
  readonly spots?: readonly Spot[];
  /** The spots show which task has each thread. */
  readonly showsTasks?: boolean;
  /** Fails the calling thread's open trees once a worker is replaced, for trees that span every worker. */
  readonly failTreesOnRestart?: boolean;
  /** What a thread's `build` passes to `notify`. */
  onEvent?(event: unknown): void;
  onReport?(report: Report): void;
  onRestart?(why: string, delayMs: number): void;
  /** A drain ran out of time. `busy` are the tasks known to have open trees or tuples left. */
  onUndrained?(busy: readonly TaskStats[], waitMs: number): void;
}

const POLL_MS = 5;

/** One worker's place. Its member changes with each restart. */
interface Slot {
  readonly home: number;
  member?: Member | undefined;
  failures: number;
  startedMs: number;
  crash?: Crash;
  restart?: NodeJS.Timeout;
}

/** A running topology, and the supervisor of its workers. */
export class LocalRun {
  /** Resolves after `stop`, or rejects with the cause when a worker has failed too often. */
  readonly done: Promise<void>;
  readonly layout: Layout;
  restarts = 0;
  active = true;
  readonly #options: LocalOptions;
  readonly #slots = new Map<number, Slot>();
  readonly #leaving = new Set<Promise<unknown>>();
  /** The counts of workers that have ended, by task id. */
  readonly #retired = new Map<number, TaskStats>();
  // Tasks may all be waiting on promises, which alone do not keep a process running.
  readonly #keepAlive = setInterval(() => {}, 2 ** 30);
  #shape: Shape;
  #homes: readonly number[];
  #paused = false;
  #settle!: { resolve(): void; reject(error: unknown): void };
  /** Set while threads are loading together, when a failure is not worth a retry. */
  #abortLaunch: ((error?: unknown) => void) | undefined;
  #stopping: Promise<void> | undefined;

  private constructor(options: LocalOptions) {
    this.#options = options;
    this.#shape = { threads: options.threads, executors: options.executors, spread: options.spread };
    this.layout = layoutOf(options.topology, options.config);
    this.#homes = place(options.topology, this.layout, this.#shape);
    this.done = new Promise((resolve, reject) => (this.#settle = { resolve, reject }));
    // Awaiting it is optional.
    this.done.catch(() => {});
  }

  /** Resolves once every thread has loaded the topology, and rejects with the error of one that could not. */
  static async start(options: LocalOptions): Promise<LocalRun> {
    const run = new LocalRun(options);
    await run.#launch();
    return run;
  }

  get shape(): Shape {
    return this.#shape;
  }

  /** Each task's thread, indexed by task id. */
  get homes(): readonly number[] {
    return this.#homes;
  }

  /** The latest of each worker that has had one. */
  get crashes(): Crash[] {
    return [...this.#slots.values()].flatMap(({ crash }) => crash ?? []);
  }

  /** Resolves once the spouts have been told, or after `waitMs`. */
  async setActive(active: boolean, waitMs: number): Promise<void> {
    this.active = active;
    this.#pause(this.#paused);
    await this.#until(waitMs, (statuses) => statuses.every(({ activationDone }) => activationDone));
  }

  /** Pauses the spouts, and waits until no tree is open and no tuple is queued or on its way, or `waitMs`. */
  async drain(waitMs: number): Promise<void> {
    this.#pause(true);
    let before = -1;
    const drained = await this.#until(waitMs, (statuses) => {
      const sent = statuses.reduce((sum, { sent }) => sum + sent, 0);
      const received = statuses.reduce((sum, { received }) => sum + received, 0);
      const idle = statuses.every(
        ({ activationDone, tasks }) => activationDone && tasks.every(({ backlog }) => backlog === 0),
      );
      // Threads answer at different moments, so only two equal rounds prove that nothing moved in between.
      const quiet = idle && sent === received && sent === before;
      before = idle ? received : -1;
      return quiet;
    });
    if (drained || this.#stopping) return;
    const busy = (await this.stats()).filter(({ backlog }) => backlog > 0);
    this.#options.onUndrained?.(busy, waitMs);
  }

  /** Drains, then moves the tasks to new threads. Those on the calling thread carry on. One call at a time. */
  async rebalance(change: Partial<Shape>, waitMs: number): Promise<void> {
    const shape = { ...this.#shape, ...change };
    const homes = place(this.#options.topology, this.layout, shape);
    if (homes.some((home, taskId) => home !== this.#homes[taskId])) {
      await this.drain(waitMs);
      const moving = (slot: Slot): boolean =>
        slot.home !== MAIN ||
        homes.some((home, taskId) => (home === MAIN) !== (this.#homes[taskId] === MAIN));
      await this.#dismiss([...this.#slots.values()].filter(moving)).catch((error) => this.#report(error));
      if (this.#stopping) return this.done;
      this.#homes = homes;
      const main = this.#slots.get(MAIN)?.member;
      if (main instanceof LinkedWorker) {
        main.homes = homes;
        main.unlink();
      }
      await this.#launch();
    }
    this.#shape = shape;
    this.#pause(false);
  }

  /** Each task's figures since the topology started. */
  async stats(): Promise<TaskStats[]> {
    await this.#statuses();
    const all = new Map(this.#retired);
    for (const { member } of this.#slots.values()) {
      for (const task of member?.lastStats() ?? [])
        all.set(task.taskId, addCounters(task, all.get(task.taskId)));
    }
    return [...all.values()].sort((a, b) => a.taskId - b.taskId);
  }

  /** Awaits every `close` and `cleanup`, and rejects with the first that threw. */
  stop(): Promise<void> {
    return this.#end(this.#settle.resolve);
  }

  #end(settle: () => void): Promise<void> {
    this.#abortLaunch?.();
    return (this.#stopping ??= this.#dismiss([...this.#slots.values()]).finally(() => {
      clearInterval(this.#keepAlive);
      settle();
    }));
  }

  #fail(error: unknown): Promise<void> {
    return this.#end(() => this.#settle.reject(error)).catch((later) => this.#report(later));
  }

  async #dismiss(slots: readonly Slot[]): Promise<void> {
    const stops = slots.map((slot) => {
      clearTimeout(slot.restart);
      this.#slots.delete(slot.home);
      return this.#retire(slot);
    });
    const [results] = await Promise.all([Promise.allSettled(stops), ...this.#leaving]);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  #retire(slot: Slot, graceMs?: number): Promise<void> {
    const { member } = slot;
    if (!member) return Promise.resolve();
    slot.member = undefined;
    const stopped = (graceMs ? within(graceMs, member.stop()) : member.stop()).finally(() => {
      this.#leaving.delete(leaving);
      for (const task of member.lastStats()) {
        const counts = addCounters(task, this.#retired.get(task.taskId));
        this.#retired.set(task.taskId, { ...counts, backlog: 0, unanswered: 0, capacity: 0 });
      }
    });
    const leaving = stopped.catch(() => {});
    this.#leaving.add(leaving);
    return stopped;
  }

  /** Fills each home that has tasks and no worker. Nothing starts until all have loaded. */
  async #launch(): Promise<void> {
    const homes = [...new Set(this.#homes.slice(1))].filter((home) => !this.#slots.has(home));
    try {
      const members = homes.map((home) => {
        const slot: Slot = { home, failures: 0, startedMs: 0 };
        this.#slots.set(home, slot);
        return this.#createMember(slot);
      });
      await new Promise((resolve, reject) => {
        this.#abortLaunch = (error) => (error ? reject(error) : resolve(undefined));
        void Promise.all(members.map((member) => member instanceof ThreadMember && member.ready)).then(
          resolve,
        );
      }).finally(() => (this.#abortLaunch = undefined));
      if (!this.#stopping) for (const member of members) member.start(this.active && !this.#paused);
    } catch (error) {
      await this.#fail(error);
      throw error;
    }
  }

  /** Makes a slot's worker, and links it to all the others. */
  #createMember(slot: Slot): Member {
    const { topology, config, entry, checkpoints, checkTuples = false, onEvent, onReport } = this.#options;
    const { spots, showsTasks } = this.#options;
    const spot = spots?.[slot.home - MAIN];
    const assignment = { config, home: slot.home, homes: this.#homes, checkTuples, spot, showsTasks };
    const listener: Listener = {
      checkpoints,
      onReport: (report) => onReport?.(report),
      onCrash: (error, task) => slot.member === member && this.#onCrash(slot, error, task),
    };
    assert(slot.home === MAIN || entry, 'threads were asked for without an entry file');
    const member: Member =
      slot.home === MAIN
        ? new LinkedWorker(topology, assignment, listener)
        : new ThreadMember(entry!, assignment, fingerprint(topology), listener, onEvent);
    for (const peer of this.#slots.values()) {
      if (!peer.member) continue;
      const { port1, port2 } = new MessageChannel();
      member.link(peer.home, port1);
      peer.member.link(slot.home, port2);
    }
    slot.startedMs = performance.now();
    return (slot.member = member);
  }

  #onCrash(slot: Slot, error: unknown, task: TaskRef | undefined): void {
    if (this.#abortLaunch && slot.home !== MAIN) return this.#abortLaunch(error);
    const { config, onRestart } = this.#options;
    this.#report(error, task, true);
    slot.failures = failuresAfter(slot.failures, slot.startedMs, config);
    const why = describe(error, task);
    const crash: Crash = (slot.crash = {
      componentId: task?.componentId,
      why,
      inARow: slot.failures,
      firstMs: slot.failures > 1 ? slot.crash!.firstMs : Date.now(),
      livedMs: performance.now() - slot.startedMs,
    });
    const gone = this.#retire(slot, slot.home === MAIN ? CLEANUP_GRACE_MS : undefined).catch((later) =>
      this.#report(later),
    );
    const delayMs = restartDelayMs(slot.failures, config);
    if (delayMs === undefined) {
      const times = slot.failures === 1 ? '' : ` ${slot.failures} times in a row`;
      const problem = `"${config['topology.name']}" stopped, because a worker failed${times}. ${why}`;
      return void this.#fail(new LeisterError('WORKER_FAILED', problem, { cause: error }));
    }
    onRestart?.(why, delayMs);
    void gone.then(() => {
      if (this.#slots.get(slot.home) !== slot) return;
      slot.restart = setTimeout(() => {
        this.restarts++;
        try {
          const member = this.#createMember(slot);
          member.start(this.active && !this.#paused);
          const ready = member instanceof ThreadMember ? member.ready : Promise.resolve();
          void ready.then(() => (crash.restartedMs = Date.now()));
          // Not at the crash: what is sent before the new worker is linked is lost too.
          const main = this.#slots.get(MAIN)?.member;
          if (this.#options.failTreesOnRestart && main instanceof LinkedWorker) main.failOpenTrees();
        } catch (error) {
          void this.#fail(error);
        }
      }, delayMs);
    });
  }

  #report(
    error: unknown,
    task: TaskRef = { componentId: SYSTEM_COMPONENT, taskId: -1 },
    fatal = false,
  ): void {
    this.#options.onReport?.({ kind: 'error', ...task, timeMs: Date.now(), error: toPortable(error), fatal });
  }

  #pause(paused: boolean): void {
    this.#paused = paused;
    for (const { member } of this.#slots.values()) member?.setActive(this.active && !paused);
  }

  #statuses(): Promise<(WorkerStatus | undefined)[]> {
    return Promise.all([...this.#slots.values()].map(async ({ member }) => member?.status()));
  }

  async #until(waitMs: number, test: (statuses: readonly WorkerStatus[]) => boolean): Promise<boolean> {
    const deadlineMs = performance.now() + waitMs;
    while (!this.#stopping && performance.now() < deadlineMs) {
      const statuses = await this.#statuses();
      if (statuses.every((status) => status !== undefined) && test(statuses)) return true;
      await delay(POLL_MS);
    }
    return false;
  }
}

/** The error in a sentence, with the place in the user's code where there is one. */
function describe(error: unknown, task: TaskRef | undefined): string {
  const who = task ? `"${task.componentId}" (task ${task.taskId}) threw: ` : '';
  const frame =
    isError(error) && !isLeisterError(error) && /^\s+(at .*:\d+:\d+\)?)$/m.exec(error.stack ?? '');
  return `${who}${messageOf(error)}${frame ? `, ${frame[1]}` : ''}`;
}

// One run of the command: every task in a worker of its own, so that each can fail alone.
import type { Random, SteadyClock } from '../../base/clock.ts';
import { toPortable } from '../../base/errors.ts';
import { prepareStore } from '../../batch/deploy/prepare.ts';
import type { BatchEnv, Bounds } from '../../batch/protocol.ts';
import { holdStill, rebuild, type RebuildHost, type ScratchStore } from '../../batch/rebuild/rebuild.ts';
import type { Limit, Settings } from '../../batch/settings.ts';
import { buildTopology, componentsOf } from '../../batch/topology.ts';
import { Wiring } from '../../batch/wiring.ts';
import type { RunEvent } from '../../contracts/events.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Config } from '../../core/config.ts';
import type { ComponentSpec, Topology } from '../../core/topology.ts';
import { layoutOf, type Layout } from '../../engine/layout.ts';
import type { Message } from '../../engine/messages.ts';
import { Worker } from '../../engine/worker.ts';
import { openScratchStore } from '../../stores/sqlite/scratch-store.ts';
import type { Boundary } from './boundary.ts';
import { copyMessage } from './copy.ts';
import { Actor, type Scheduler } from './scheduler.ts';
import type { World } from './world.ts';

interface ProcessOptions {
  readonly scheduler: Scheduler;
  readonly boundary: Boundary;
  readonly world: World;
  readonly random: Random;
  readonly config: Config;
  readonly settings: Settings;
  readonly workers: number;
  /** Called once for each worker, as each real one imports the user's module. */
  plan(): Plan;
  /** The time of day as the pipeline sees it. */
  now(): number;
  steadyMs(): number;
  limitMet(limit: Limit): void;
  readonly rest: BatchEnv['rest'];
  onEvent(event: RunEvent, process: SimulatedProcess): void;
}

interface Instance {
  readonly actor: Actor;
  readonly worker: Worker;
}

/** After a zombie wakes, some senders still take it for the task. */
const STRAY_MESSAGES_MAX = 4;
const TOLD_IN_REBUILD = ['notice', 'retrying', 'fatal'];

export class SimulatedProcess {
  /** The last recovery found a drain under way. */
  resumesDrain = false;
  readonly #options: ProcessOptions;
  readonly #main: Actor;
  readonly #actors: Actor[] = [];
  readonly #plans: Plan[] = [];
  readonly #tasks = new Map<number, Instance>();
  readonly #zombies = new Map<number, Instance & { strays: number }>();
  /** When the last message on each link arrives. A healthy link keeps its order. */
  readonly #arrivals = new Map<number, number>();
  readonly #stop = new AbortController();
  #layout: Layout | undefined;
  #shape: Topology | undefined;
  readonly #scratches: ScratchStore[] = [];
  /** While the tasks are those of a rebuild. */
  #rebuild: { plan: Plan; settings: Settings; bounds: Bounds; finish(): void } | undefined;

  constructor(options: ProcessOptions) {
    this.#options = options;
    this.#main = this.#actor('main', 'the main thread');
    this.#start().catch((error: unknown) => this.#fail(this.#main, error));
  }

  /** The tasks that are not zombies, in the order of their ids. */
  get actors(): Actor[] {
    return [...this.#tasks.values()].map(({ actor }) => actor);
  }

  /** The names of the program's sources. */
  get sources(): string[] {
    return this.#plans[0]!.sources.map(({ name }) => name);
  }

  isCurrent(actor: Actor): boolean {
    return actor === this.#main || this.#taskOf(actor) !== undefined;
  }

  /** As Ctrl-C does. */
  stop(): void {
    this.#stop.abort();
  }

  kill(): void {
    for (const actor of this.#actors) actor.kill();
    for (const { worker } of [...this.#tasks.values(), ...this.#zombies.values()]) worker.halt();
    for (const scratch of this.#scratches.splice(0)) void scratch.close();
  }

  /** Gives the function that lets it go on. */
  freeze(): () => void {
    const frozen = this.#actors.filter((actor) => actor.running);
    for (const actor of frozen) actor.freeze();
    return () => frozen.forEach((actor) => actor.thaw());
  }

  /** The task loses its memory, and no other task is told. */
  restart(actor: Actor): void {
    const taskId = this.#taskOf(actor)!;
    actor.kill();
    this.#tasks.get(taskId)!.worker.halt();
    this.#launch(taskId);
  }

  /** The task hangs and is replaced. Gives the function that wakes it, still sure that it is the task. */
  abandon(actor: Actor): () => void {
    const taskId = this.#taskOf(actor)!;
    this.#zombies.set(taskId, { ...this.#tasks.get(taskId)!, strays: STRAY_MESSAGES_MAX });
    actor.freeze();
    this.#launch(taskId);
    return () => actor.thaw();
  }

  #taskOf(actor: Actor): number | undefined {
    for (const [taskId, task] of this.#tasks) if (task.actor === actor) return taskId;
    return undefined;
  }

  #actor(component: string, label: string): Actor {
    const actor = new Actor(this.#options.scheduler, component, label);
    this.#actors.push(actor);
    return actor;
  }

  async #start(): Promise<void> {
    const { world, workers, settings, random, now } = this.#options;
    while (this.#plans.length < workers) this.#plans.push(this.#options.plan());
    const plan = world.planFor(this.#main, this.#plans[0]!);
    const store = world.storeFor(this.#main);
    const options = { ...world.flags, reset: world.resets };
    const notice = (message: string): void => this.#notify(this.#main, { kind: 'notice', message });
    const prepared = await prepareStore(store, plan, options);
    prepared.notices.forEach(notice);
    if (prepared.rebuild) {
      await rebuild(store, await holdStill(store, plan, options, `rebuild-${random()}`), {
        ...{ settings, signal: this.#stop.signal, notice, now },
        pause: () => this.#main.sleep(0),
        openScratch: () => this.#openScratch(),
        run: (...given) => this.#runInScratch(...given),
      });
      if (this.#stop.signal.aborted) return this.#notify(this.#main, { kind: 'finished' });
    }
    this.#launchAll(plan, workers);
  }

  #launchAll(plan: Plan, workers: number): void {
    this.#shape = buildTopology(plan, this.#env(this.#main), workers);
    this.#layout = layoutOf(this.#shape, this.#options.config);
    for (const { taskId } of this.#layout.tasks) this.#launch(taskId);
  }

  #openScratch(): ScratchStore {
    const scratch = openScratchStore();
    this.#scratches.push(scratch);
    return { ...scratch, store: this.#options.world.scratchFor(this.#main, scratch.store) };
  }

  /** Its tasks meet faults as any do. Its sources and sinks belong to the main thread. */
  async #runInScratch(...[plan, , settings, bounds]: Parameters<RebuildHost['run']>): Promise<void> {
    await new Promise<void>((finish) => {
      this.#rebuild = { plan, settings, bounds, finish };
      this.#launchAll(plan, 1);
    });
    for (const { actor, worker } of [...this.#tasks.values(), ...this.#zombies.values()]) {
      actor.kill();
      worker.halt();
    }
    for (const all of [this.#tasks, this.#zombies, this.#arrivals]) all.clear();
    this.#rebuild = undefined;
  }

  #clock(actor: Actor): SteadyClock {
    const { now, steadyMs } = this.#options;
    return { now, steadyMs, setTimer: (delayMs, callback) => actor.after(delayMs, callback) };
  }

  #env(actor: Actor): BatchEnv {
    const { world, random, settings, limitMet, rest } = this.#options;
    const store = this.#rebuild ? world.scratchFor(actor, this.#scratches[0]!.store) : world.storeFor(actor);
    const notify = (event: RunEvent): void => this.#notify(actor, event);
    return {
      store,
      clock: this.#clock(actor),
      random,
      settings: this.#rebuild?.settings ?? settings,
      bounds: this.#rebuild?.bounds,
      notify,
      limitMet,
      rest,
      stopSignal: this.#stop.signal,
      openScratch: () => ({ put: (text) => () => text, close() {} }),
    };
  }

  /** The topology with one component bound to the actor. Building it whole for each task would be slow. */
  #topology(actor: Actor, own: ComponentSpec, worker: number): Topology {
    const wiring = new Wiring(
      this.#rebuild?.plan ?? this.#options.world.planFor(actor, this.#plans[worker]!),
    );
    const create = componentsOf(wiring, this.#env(actor));
    const bound = { ...own, create: () => create(own.id) } as ComponentSpec;
    return { ...this.#shape!, components: this.#shape!.components.map((one) => (one === own ? bound : one)) };
  }

  #workerOf(taskId: number): number {
    return this.#layout!.tasks[taskId - 1]!.taskIndex % this.#options.workers;
  }

  #label(taskId: number): string {
    const { componentId, taskIndex } = this.#layout!.tasks[taskId - 1]!;
    const name = componentId.replace(/^__/, '');
    return this.#layout!.tasksOf(componentId).length > 1 ? `${name} #${taskIndex + 1}` : name;
  }

  #launch(taskId: number): void {
    const { config, random, scheduler } = this.#options;
    const { componentId, component } = this.#layout!.tasks[taskId - 1]!;
    const actor = this.#actor(componentId, this.#label(taskId));
    const worker = new Worker({
      // An acker makes no component, so any task's topology will do.
      topology: component ? this.#topology(actor, component, this.#workerOf(taskId)) : this.#shape!,
      config,
      taskIds: [taskId],
      clock: this.#clock(actor),
      stopwatch: () => scheduler.elapsedMs,
      random,
      transport: { send: (message) => this.#send(actor, message) },
      onCrash: (error) => this.#fail(actor, error),
    });
    this.#tasks.set(taskId, { actor, worker });
    worker.start();
  }

  #fail(actor: Actor, error: unknown): void {
    this.#notify(actor, { kind: 'fatal', error: toPortable(error) });
  }

  #notify(actor: Actor, event: RunEvent): void {
    if (!actor.alive) return;
    // A zombie's host has given up on it, but a broken assertion counts wherever it is.
    const isBug = event.kind === 'fatal' && event.error.code === 'INTERNAL';
    if (this.#rebuild && this.isCurrent(actor) && !TOLD_IN_REBUILD.includes(event.kind)) {
      if (event.kind === 'finished') this.#rebuild.finish();
    } else if (isBug || this.isCurrent(actor)) this.#options.onEvent(event, this);
    else if (event.kind === 'fatal' || event.kind === 'finished') actor.kill();
  }

  #send(actor: Actor, sent: Message): void {
    if (!actor.alive) return;
    const { boundary, scheduler } = this.#options;
    const phase = this.#rebuild;
    // Tasks of one worker share what they send each other. Between workers it is copied.
    const isCopied = sent.kind === 'tuple' && this.#workerOf(sent.from) !== this.#workerOf(sent.to);
    const message = isCopied ? { ...sent, values: copyMessage(sent.values) } : sent;
    const link = message.from * 65_536 + message.to;
    const arrivalMs = Math.max(scheduler.elapsedMs + boundary.latencyMs(), this.#arrivals.get(link) ?? 0);
    this.#arrivals.set(link, arrivalMs);
    // Faults strike as it arrives, never inside the sender's own call.
    this.#main.after(arrivalMs - scheduler.elapsedMs, () => {
      if (phase !== this.#rebuild) return;
      const name = message.kind === 'tuple' ? 'tuple' : 'ack';
      const effect = boundary.reach({
        actor,
        target: 'network',
        name,
        phase: 'before',
        subject: this.#tasks.get(message.to)!.actor.label,
      });
      if (effect?.hold)
        void effect.hold.then(() =>
          this.#main.after(0, () => phase === this.#rebuild && this.#deliver(message)),
        );
      else if (!effect?.drop) this.#deliver(message);
    });
  }

  #deliver(message: Message): void {
    const zombie = this.#zombies.get(message.to);
    const strays = zombie?.actor.running && zombie.strays > 0 && this.#options.random() < 0.5;
    if (strays) zombie.strays--;
    const { actor, worker } = strays ? zombie : this.#tasks.get(message.to)!;
    if (actor.running) worker.receive(message);
    else actor.after(0, () => worker.receive(message));
  }
}

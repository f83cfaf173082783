import PQueue from 'p-queue';
import { formatDuration } from '../../base/duration.ts';
import { messageOf, preview, refuse } from '../../base/errors.ts';
import { ownModule } from '../../base/home.ts';
import { offerNearest } from '../../base/nearest.ts';
import { checkOptions } from '../../base/options.ts';
import { option } from '../../base/spelling.ts';
import { createSpots } from '../../base/spot.ts';
import { resolveConfig, type Config } from '../../core/config.ts';
import { isTopology, SYSTEM_COMPONENT, type Topology } from '../../core/topology.ts';
import { configOf } from '../../engine/layout.ts';
import type { TaskStats } from '../../engine/metrics.ts';
import type { Trace } from '../../engine/tracer.ts';
import { LocalRun } from '../../hosts/local/host.ts';
import { Threads } from '../../hosts/local/threads.ts';
import { loadTopology, readStormYaml } from './load-topology.ts';
import type { SubmitOptions } from './checkpoints.ts';
import { Monitor, type ComponentInfo, type ReportedError, type TopologyView } from './monitor.ts';

export interface ClusterOptions {
  /** Default: `storm.yaml` in the working directory, if there is one. */
  readonly configFile?: string;
  /** Hears of restarts, reported errors and `topology.debug`. Default: a line on stderr. */
  readonly onNotice?: (message: string) => void;
  /** Hears that a topology has stopped because a worker kept failing. Default: a notice. */
  readonly onFailure?: (error: Error) => void;
}

export interface KillOptions {
  /** The longest wait for tuples in flight. Default: the message timeout. */
  readonly waitSecs?: number;
}

export interface RebalanceOptions extends KillOptions {
  readonly workers?: number;
  /** By component id. The number of tasks stays, and is the upper limit. */
  readonly executors?: Readonly<Record<string, number>>;
}

export interface TopologyInfo {
  readonly name: string;
  readonly status: 'active' | 'inactive' | 'rebalancing' | 'killed' | 'failed';
  /** Worker threads asked for: 0 when the topology runs on the calling thread. */
  readonly workers: number;
  readonly restarts: number;
  readonly components: Readonly<Record<string, ComponentInfo>>;
  /** The last ten that no component is known to have caused, such as a missed heartbeat. */
  readonly errors: readonly ReportedError[];
}

interface Submitted extends TopologyView {
  readonly done: Promise<void>;
  /** Stops waiting for a store that is out of reach. */
  giveUp(): void;
  /** Activations, rebalances and the kill take turns. */
  readonly changes: PQueue;
  /** Resolves when the workers are gone and the store is closed. */
  readonly closed: Promise<unknown>;
  status: 'rebalancing' | 'killed' | 'failed' | undefined;
}

/** By the `done` that `submitTopology` gave, which keeps them off the cluster's public surface. */
export const views: WeakMap<Promise<void>, TopologyView> = new WeakMap();

/** Tuples are users' text, which must not steer a terminal. */
export function printNotice(message: string): void {
  const escape = (char: string): string => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`;
  process.stderr.write(`${message.replace(/\p{Cc}/gu, escape)}\n`);
}

/** Runs topologies in this process. */
export class LocalCluster {
  readonly #options: ClusterOptions;
  readonly #topologies = new Map<string, Promise<Submitted>>();
  #shutDown = false;

  constructor(options: ClusterOptions = {}) {
    checkOptions(options, ['configFile', 'onNotice', 'onFailure'], 'LocalCluster');
    this.#options = options;
  }

  /**
   * A topology given as an object runs on the calling thread. Given as the URL of a module that exports it by
   * default, it runs on `topology.workers` threads. `done` resolves after a kill, or rejects with the cause
   * when a worker has failed too often.
   */
  async submitTopology(
    name: string,
    config: Record<string, unknown>,
    topology: Topology | URL,
    options: SubmitOptions = {},
  ): Promise<{ readonly done: Promise<void> }> {
    checkOptions(options, ['state', 'reset', 'from', 'overwrite'], 'submitTopology');
    if (options.overwrite && options.from === undefined)
      refuse('USAGE', `${option({ overwrite: true })} goes with ${option({ from: 'SAVEPOINT' })}.`);
    if (this.#shutDown) refuse('USAGE', 'This cluster has been shut down. Make a new LocalCluster.');
    if (typeof name !== 'string' || !/^[^/.:\\\p{Cc}]+$/u.test(name)) {
      refuse('USAGE', `${preview(name)} cannot name a topology. Give text without / . : or \\.`);
    }
    if (this.#topologies.has(name))
      refuse('USAGE', `There is already a topology named "${name}". Kill it first.`);
    const starting = this.#start(name, config, topology, options);
    this.#topologies.set(name, starting);
    try {
      const submitted = await starting;
      const done = submitted.closed.then(() => submitted.done);
      views.set(done, submitted);
      done.catch(() => {});
      return { done };
    } catch (error) {
      this.#topologies.delete(name);
      throw error;
    }
  }

  activate(name: string): Promise<void> {
    return this.#change(name, ({ run, config }) => run.setActive(true, waitMsOf({}, config)));
  }

  /** Spouts are no longer asked for tuples. Those in flight carry on. */
  deactivate(name: string): Promise<void> {
    return this.#change(name, ({ run, config }) => run.setActive(false, waitMsOf({}, config)));
  }

  /** Pauses the spouts, waits for tuples in flight, and starts the tasks anew on their new threads. */
  rebalance(name: string, options: RebalanceOptions = {}): Promise<void> {
    return this.#change(name, async (submitted) => {
      checkOptions(options, ['workers', 'executors', 'waitSecs'], 'rebalance');
      if (typeof (options.executors ?? {}) !== 'object') {
        refuse(
          'USAGE',
          `executors is ${preview(options.executors)}. Give a number for each component: { count: 4 }.`,
        );
      }
      const { run, config, topology } = submitted;
      const { workers = run.shape.threads } = options;
      if (options.workers !== undefined) {
        resolveConfig({ 'topology.workers': workers });
        if (run.shape.threads === 0) {
          refuse(
            'USAGE',
            `"${name}" runs on the calling thread. To give it workers, submit its module's URL.`,
          );
        }
      }
      const executors = new Map([...(run.shape.executors ?? []), ...Object.entries(options.executors ?? {})]);
      const ids = topology.components.map(({ id }) => id);
      for (const [id, count] of executors) {
        if (!ids.includes(id))
          refuse('USAGE', `"${name}" has no component "${id}". ${offerNearest(id, ids)}`);
        const tasks = run.layout.tasksOf(id).length;
        if (!Number.isInteger(count) || count < 1 || count > tasks) {
          refuse(
            'USAGE',
            `"${id}" cannot have ${preview(count)} executors. Give a whole number from 1 to its number of ` +
              `tasks, ${tasks}, which setNumTasks fixes at the submit.`,
          );
        }
      }
      const waitMs = waitMsOf(options, config);
      submitted.status = 'rebalancing';
      await run.rebalance({ threads: workers, executors }, waitMs);
      if (submitted.status === 'rebalancing') submitted.status = undefined;
    });
  }

  /** Deactivates the spouts, waits for tuples in flight, closes every component, and gives the final figures. */
  async killTopology(name: string, options: KillOptions = {}): Promise<TopologyInfo> {
    checkOptions(options, ['waitSecs'], 'killTopology');
    const submitted = await this.#find(name);
    const waitMs = waitMsOf(options, submitted.config);
    if (waitMs > 0) {
      await submitted.changes.add(() => {
        submitted.status ??= 'killed';
        return submitted.run.drain(waitMs);
      });
    }
    await this.#stop(name, submitted);
    return infoOf(name, submitted);
  }

  /** Closes every topology, without waiting for tuples in flight. */
  async shutdown(): Promise<void> {
    this.#shutDown = true;
    const stops = [...this.#topologies].map(([name, starting]) =>
      starting.then(
        (submitted) => this.#stop(name, submitted),
        () => {},
      ),
    );
    for (const result of await Promise.allSettled(stops))
      if (result.status === 'rejected') throw result.reason;
  }

  async getTopologyInfo(name: string): Promise<TopologyInfo> {
    return infoOf(name, await this.#find(name));
  }

  /** The recent traced trees with this trace id or message id, one for each try. */
  async getTraces(name: string, id: string | number): Promise<Trace[]> {
    const { run, monitor } = await this.#find(name);
    // A thread's answer comes after the events that it has already sent.
    await run.stats();
    return monitor.tracer.find(String(id));
  }

  async #start(
    name: string,
    given: Record<string, unknown>,
    source: Topology | URL,
    options: SubmitOptions,
  ): Promise<Submitted> {
    const url = source instanceof URL ? source : undefined;
    const topology = url ? await loadTopology(url) : source;
    if (!isTopology(topology)) {
      refuse(
        'USAGE',
        `submitTopology takes a name, a configuration, and builder.createTopology() or a module's URL object, ` +
          `not ${preview(topology, 80)}.`,
      );
    }
    const file = await readStormYaml(this.#options.configFile);
    const config = resolveConfig(file, topology.config, given ?? {}, { 'topology.name': name });
    const notice = (message: string): void => (this.#options.onNotice ?? printNotice)(`${name}: ${message}`);
    for (const doubt of doubtsAbout(topology, config, url)) notice(doubt);
    const monitor = new Monitor(notice);
    const stateful = topology.components.some(({ kind }) => kind === 'statefulBolt');
    const checkpoints =
      stateful || options.reset?.length || options.from !== undefined
        ? await (await import('./checkpoints.ts')).openCheckpoints(options, topology, config, notice)
        : undefined;
    const threads = url ? config['topology.workers'] : 0;
    const spots = createSpots(threads, 0);
    let run: LocalRun;
    try {
      run = await LocalRun.start({
        topology,
        config,
        checkpoints,
        threads,
        spots,
        showsTasks: true,
        entry: url && { threads: new Threads(ownModule('run/topology/thread')), data: url.href },
        spread: true,
        checkTuples: true,
        onReport: (report) => monitor.add(report),
        onUndrained: (busy, waitMs) => notice(describeUndrained(topology, busy, waitMs)),
        onRestart: (why, delayMs) => notice(`Restarting a worker in ${formatDuration(delayMs)}. ${why}`),
      });
    } catch (error) {
      await checkpoints?.close();
      throw error;
    }
    const done = Promise.race([run.done, ...(checkpoints ? [checkpoints.superseded] : [])]).finally(() =>
      run.stop(),
    );
    const closed = done
      .catch((error) => {
        submitted.status = 'failed';
        const { onFailure, onNotice = printNotice } = this.#options;
        if (onFailure) onFailure(error);
        else onNotice(messageOf(error));
      })
      .then(() => checkpoints?.close());
    const submitted: Submitted = {
      topology,
      config,
      run,
      monitor,
      spots,
      state: options.state,
      done,
      closed,
      giveUp: () => checkpoints?.giveUp(),
      changes: new PQueue({ concurrency: 1 }),
      status: undefined,
    };
    return submitted;
  }

  async #stop(name: string, submitted: Submitted): Promise<void> {
    const entry = this.#topologies.get(name);
    if (submitted.status !== 'failed') submitted.status = 'killed';
    submitted.giveUp();
    try {
      await submitted.run.stop();
    } finally {
      await submitted.closed;
      // A second kill must not free the name of a topology submitted since the first.
      if ((await entry?.catch(() => {})) === submitted && this.#topologies.get(name) === entry) {
        this.#topologies.delete(name);
      }
    }
  }

  async #find(name: string): Promise<Submitted> {
    const names = this.#topologies.keys();
    return (
      this.#topologies.get(name) ??
      refuse('USAGE', `No topology is named ${preview(name)}. ${offerNearest(name, names)}`)
    );
  }

  async #change(name: string, change: (submitted: Submitted) => Promise<void>): Promise<void> {
    const submitted = await this.#find(name);
    await submitted.changes.add(async () => {
      if (submitted.status === 'failed') await submitted.done;
      if (submitted.status === 'killed') refuse('USAGE', `"${name}" has been killed.`);
      await change(submitted);
    });
  }
}

/** What is allowed, but does nothing. */
function* doubtsAbout(topology: Topology, config: Config, url: URL | undefined): Iterable<string> {
  if (!url && config['topology.workers'] > 1) {
    yield `It runs on the calling thread. To give it ${config['topology.workers']} workers, submit its module's URL.`;
  }
  for (const component of topology.components) {
    const { id, kind, inputs } = component;
    if (kind === 'spout' || inputs.length > 0) continue;
    if (configOf(component, config)['topology.tick.tuple.freq.secs'] !== null) continue;
    yield `Bolt "${id}" subscribes to nothing, so it gets no tuples. Add a grouping, such as shuffleGrouping.`;
  }
}

function describeUndrained(topology: Topology, busy: readonly TaskStats[], waitMs: number): string {
  const left = topology.components.flatMap(({ id, kind }) => {
    const count = busy.reduce((sum, task) => sum + (task.componentId === id ? task.backlog : 0), 0);
    const what = `${kind === 'spout' ? 'open tree' : 'tuple'}${count === 1 ? '' : 's'}`;
    return count > 0 ? [`${count} ${what} at "${id}"`] : [];
  });
  const state = left.length > 0 ? `with ${left.join(', ')}` : 'before every worker was known to be idle';
  return (
    `The wait of ${formatDuration(Math.round(waitMs))} ended ${state}. A task that closes now drops its tuples: ` +
    'untracked ones are lost, and tracked ones are not acked.'
  );
}

function waitMsOf({ waitSecs }: KillOptions, config: Config): number {
  const secs = waitSecs ?? config['topology.message.timeout.secs'];
  if (typeof secs !== 'number' || !(secs >= 0))
    refuse('USAGE', `waitSecs is ${preview(secs)}. Give a number from 0.`);
  return secs * 1000;
}

async function infoOf(name: string, submitted: Submitted): Promise<TopologyInfo> {
  const { run, monitor, topology } = submitted;
  const stats = await run.stats();
  return {
    name,
    status: submitted.status ?? (run.active ? 'active' : 'inactive'),
    workers: run.shape.threads,
    restarts: run.restarts,
    components: monitor.describe(topology, stats, run.homes, run.shape.executors),
    errors: monitor.errorsOf(SYSTEM_COMPONENT),
  };
}

import type { MessagePort } from 'node:worker_threads';
import type { Spot } from '../../base/spot.ts';
import type { Config } from '../../core/config.ts';
import type { Topology } from '../../core/topology.ts';
import type { TaskStats } from '../../engine/metrics.ts';
import type { Checkpoints, Report, TaskRef } from '../../engine/runtime.ts';
import { Worker } from '../../engine/worker.ts';
import { systemClock } from '../../io/system-clock.ts';
import { Link } from './link.ts';
import { Serializers } from './serializers.ts';

/** What one worker is to run, as plain data. */
export interface Assignment {
  readonly config: Config;
  readonly home: number;
  readonly homes: readonly number[];
  /** Walks each tuple that leaves the thread, and refuses what a clone would change. */
  readonly checkTuples: boolean;
  readonly spot?: Spot | undefined;
  /** The spot shows which task has the thread. Otherwise that is left to the tasks. */
  readonly showsTasks?: boolean | undefined;
}

export interface Listener {
  readonly checkpoints: Checkpoints | undefined;
  onReport(report: Report): void;
  onCrash(error: unknown, task?: TaskRef): void;
}

export interface WorkerStatus {
  readonly tasks: readonly TaskStats[];
  /** Whether the spouts have been told of the last activation or deactivation. */
  readonly activationDone: boolean;
  /** Messages to and from other threads. */
  readonly sent: number;
  readonly received: number;
}

/** A worker as its supervisor sees it, on this thread or another. */
export interface Member {
  link(home: number, port: MessagePort): void;
  start(active: boolean): void;
  setActive(active: boolean): void;
  /** Undefined when the worker does not answer. */
  status(): Promise<WorkerStatus | undefined>;
  stop(): Promise<void>;
  /** The latest figures known, also after a stop. */
  lastStats(): readonly TaskStats[];
}

/** The engine on this thread, with the real clock and a link to each other thread. */
export class LinkedWorker implements Member {
  readonly #worker: Worker;
  readonly #links = new Map<number, Link>();
  readonly #connect: (port: MessagePort) => Link;
  #stopped = false;
  /** A rebalance moves other threads' tasks, never this one's. */
  homes: readonly number[];

  constructor(topology: Topology, assignment: Assignment, listener: Listener) {
    const { config, home, homes, checkTuples, spot, showsTasks } = assignment;
    this.homes = homes;
    this.#worker = new Worker({
      topology,
      config,
      taskIds: [...homes.keys()].filter((taskId) => taskId > 0 && homes[taskId] === home),
      clock: systemClock,
      random: Math.random,
      stopwatch: performance.now.bind(performance),
      transport: {
        send: (message) => this.#links.get(this.homes[message.to]!)?.send(message),
        flush: () => this.#links.forEach((link) => link.flush()),
      },
      checkpoints: listener.checkpoints,
      spot: showsTasks ? spot : undefined,
      onReport: listener.onReport,
      onCrash: listener.onCrash,
    });
    const walk = checkTuples || topology.serializers.size > 0;
    const serializers = walk ? new Serializers(topology.serializers) : undefined;
    this.#connect = (port) =>
      new Link(port, {
        batchSize: config['topology.transfer.batch.size'],
        serializers,
        receive: (message) => this.#worker.receive(message),
        onError: (error) => this.crash(error),
      });
  }

  link(home: number, port: MessagePort): void {
    if (this.#stopped) return port.close();
    this.#links.get(home)?.close();
    this.#links.set(home, this.#connect(port));
  }

  /** Forgets the threads that a rebalance has ended. */
  unlink(): void {
    this.#links.forEach((link) => link.close());
    this.#links.clear();
  }

  start(active: boolean): void {
    this.#worker.setActive(active);
    this.#worker.start();
  }

  setActive(active: boolean): void {
    this.#worker.setActive(active);
  }

  failOpenTrees(): void {
    this.#worker.failOpenTrees();
  }

  /** Ends the worker for an error thrown outside any callback. */
  crash(error: unknown): void {
    this.#worker.crash(error);
  }

  async status(): Promise<WorkerStatus> {
    const links = [...this.#links.values()];
    return {
      tasks: this.#worker.stats(),
      activationDone: this.#worker.activationDone,
      sent: links.reduce((sum, { sent }) => sum + sent, 0),
      received: links.reduce((sum, { received }) => sum + received, 0),
    };
  }

  lastStats(): readonly TaskStats[] {
    return this.#worker.stats();
  }

  async stop(): Promise<void> {
    try {
      await this.#worker.stop();
    } finally {
      this.#stopped = true;
      this.unlink();
    }
  }
}

// Runs one of Storm's tasks: the engine in this process, with the multilang protocol as its transport.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sleep } from '../../base/clock.ts';
import { messageOf, toPortable, type PortableError } from '../../base/errors.ts';
import type { Config } from '../../core/config.ts';
import type { Topology } from '../../core/topology.ts';
import type { Checkpoints } from '../../engine/runtime.ts';
import { Worker } from '../../engine/worker.ts';
import { systemClock } from '../../io/system-clock.ts';
import { within } from '../../io/within.ts';
import { CLEANUP_GRACE_MS, failuresAfter, restartDelayMs } from '../restarts.ts';
import { BoltShell } from './bolt-shell.ts';
import { ROLE_KEY } from './description.ts';
import type { Outcome } from './outcome.ts';
import { frameOf, Pipe } from './pipe.ts';
import { Reporter } from './reporter.ts';
import type { Shell } from './shell.ts';
import { SpoutShell } from './spout-shell.ts';
import { Wire, type StormContext } from './wire.ts';

export interface Hosted {
  readonly topology: Topology;
  readonly config: Config;
  readonly checkpoints?: Checkpoints;
  close(): Promise<void>;
}

/** What a program may do with its task. */
export interface StormTask {
  readonly componentId: string;
  readonly reporter: Pick<Reporter, 'log' | 'error'>;
  /** Reports the outcome and idles. An exit would take down Storm's worker, and be answered by a restart. */
  end(outcome: Outcome): void;
}

interface Handshake {
  readonly conf: Readonly<Record<string, unknown>>;
  readonly pidDir: string;
  readonly context: StormContext;
}

/** Synchronous code may run for this many message timeouts, or for the worker timeout if that is longer. */
const STUCK_TIMEOUTS = 10;

/** Answers Storm's handshake, and only then calls `load`, which may import the user's code. */
export function serveStorm(load: (task: StormTask) => Promise<Hosted>): void {
  let host: Host | undefined;
  const exit = (): void => void (host?.close() ?? Promise.resolve()).finally(() => process.exit(0));
  const pipe: Pipe = new Pipe((frame) => {
    if (host) return host.shell.receive(frame);
    host = new Host(pipe, frame as Handshake);
    void host.start(load);
  }, exit);
  process.on('SIGTERM', exit);
}

class Host implements StormTask {
  readonly componentId: string;
  readonly shell: Shell;
  readonly reporter: Reporter;
  readonly #pipe: Pipe;
  readonly #context: StormContext;
  #hosted: Hosted | undefined;
  /** The one whose messages are sent. */
  #worker: Worker | undefined;
  #failures = 0;
  #closing: Promise<void> | undefined;

  constructor(pipe: Pipe, { conf, pidDir, context }: Handshake) {
    this.#pipe = pipe;
    this.#context = context;
    this.componentId = context.componentid;
    // The Supervisor kills what this folder names.
    writeFileSync(join(pidDir, String(process.pid)), '');
    pipe.write(frameOf({ pid: process.pid }));
    pipe.startHeartbeat();
    this.shell =
      conf[ROLE_KEY] === 'spout'
        ? new SpoutShell(pipe)
        : new BoltShell(pipe, (text) => this.reporter.error(text));
    this.reporter = new Reporter(this.shell);
    this.reporter.captureOutput();
    process.on('uncaughtException', (error) =>
      this.#worker ? this.#worker.crash(error) : this.#report(toPortable(error)),
    );
  }

  async start(load: (task: StormTask) => Promise<Hosted>): Promise<void> {
    try {
      const { topology, config: given, checkpoints } = (this.#hosted = await load(this));
      const ackers = given['topology.acker.executors'] === 0 ? 0 : 1;
      const config = Object.freeze({ ...given, 'topology.acker.executors': ackers });
      this.#pipe.limitStuckTime(
        Math.max(
          config['topology.worker.timeout.secs'],
          STUCK_TIMEOUTS * config['topology.message.timeout.secs'],
        ),
      );
      this.#live(topology, config, checkpoints);
    } catch (error) {
      this.end({
        kind: 'stopped',
        message: `"${this.componentId}" cannot start: ${textOf(toPortable(error))}`,
      });
    }
  }

  end(outcome: Outcome): void {
    if (this.#closing) return;
    this.reporter.outcome(outcome);
    void this.close();
    this.#detach(true);
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#stop(this.#worker).then(async () => {
      await this.#withinGrace(this.#hosted?.close());
      this.shell.flush();
    }));
  }

  #live(topology: Topology, config: Config, checkpoints: Checkpoints | undefined): void {
    if (this.#closing) return;
    const wire = new Wire(topology, config, this.#context);
    const startedMs = performance.now();
    const worker: Worker = new Worker({
      topology,
      config,
      checkpoints,
      taskIds: wire.taskIds,
      clock: systemClock,
      random: Math.random,
      stopwatch: () => performance.now(),
      transport: {
        send: (message) => {
          try {
            if (this.#worker === worker) this.shell.send(message);
          } catch (error) {
            // The sender has counted this tuple into its tree, so it must not catch the error and go on.
            worker.crash(error);
          }
        },
      },
      onReport: (report) => {
        if (report.kind === 'error') this.#report(report.error);
        if (report.kind === 'debug') this.reporter.log('info', report.text);
      },
      onCrash: (error) => {
        this.#failures = failuresAfter(this.#failures, startedMs, config);
        const delayMs = restartDelayMs(this.#failures, config);
        if (delayMs === undefined) {
          const times = this.#failures === 1 ? '' : ` ${this.#failures} times in a row`;
          const message = `"${this.componentId}" failed${times}. ${textOf(toPortable(error))}`;
          return this.end({ kind: 'stopped', message });
        }
        this.#report(toPortable(error));
        this.#detach(false);
        void this.#stop(worker)
          .then(() => sleep(systemClock, delayMs))
          .then(() => this.#live(topology, config, checkpoints));
      },
    });
    this.#worker = worker;
    this.shell.attach({ worker, wire, config });
    worker.start();
  }

  #detach(forGood: boolean): void {
    this.#worker = undefined;
    this.shell.detach(forGood);
  }

  #stop(worker: Worker | undefined): Promise<void> {
    return this.#withinGrace(worker?.stop());
  }

  async #withinGrace(work: Promise<void> | undefined): Promise<void> {
    const logged = Promise.resolve(work).catch((error) =>
      this.reporter.log('error', `Cleaning up failed: ${messageOf(error)}`),
    );
    await within(CLEANUP_GRACE_MS, logged);
  }

  #report(error: PortableError): void {
    this.reporter.error(textOf(error));
  }
}

/** An expected failure is shown without a stack. */
export function textOf({ code, message, stack }: PortableError): string {
  return code === undefined ? (stack ?? message) : message;
}

import type { MessagePort, Worker as Thread } from 'node:worker_threads';
import { formatDuration } from '../../base/duration.ts';
import { fromPortable, LeisterError, messageOf, toPortable } from '../../base/errors.ts';
import { BEAT, type Spot } from '../../base/spot.ts';
import type { TaskStats } from '../../engine/metrics.ts';
import { within } from '../../io/within.ts';
import type { Assignment, Listener, Member, WorkerStatus } from './linked-worker.ts';
import type { CheckpointCall, Command, ThreadMessage, ThreadData } from './protocol.ts';
import type { Threads } from './threads.ts';

export interface Entry {
  readonly threads: Threads;
  readonly data: unknown;
}

const STOP_GRACE_MS = 5000;
const ANSWER_MS = 1000;
/** Compiling the user's module blocks the event loop, and is no sign of an endless loop. */
const LOADING_SILENCE_MS = 60_000;

/** A worker thread, from the outside. */
export class ThreadMember implements Member {
  /** Resolves once the thread has built its topology. A failure goes to `onCrash` instead. */
  readonly ready: Promise<void>;
  readonly #thread: Thread;
  readonly #listener: Listener;
  readonly #spot: Spot | undefined;
  readonly #watchdog: NodeJS.Timeout;
  readonly #ended: Promise<Error | undefined>;
  #asking: Promise<WorkerStatus | undefined> | undefined;
  #onStatus: ((status?: WorkerStatus) => void) | undefined;
  #stats: readonly TaskStats[] = [];
  #loaded = false;
  #stuck = false;
  #stopping: Promise<void> | undefined;

  constructor(
    entry: Entry,
    assignment: Assignment,
    fingerprint: string,
    listener: Listener,
    onEvent?: (event: unknown) => void,
  ) {
    this.#listener = listener;
    this.#spot = assignment.spot;
    const timeoutMs = assignment.config['topology.worker.timeout.secs'] * 1000;
    const heartbeatMs = Math.max(1, Math.min(10_000, timeoutMs / 5));
    const heartbeats = new Int32Array(new SharedArrayBuffer(4));
    this.#thread = assign(entry.threads.take(), {
      assignment,
      fingerprint,
      heartbeats,
      heartbeatMs,
      data: entry.data,
    });
    this.#watchdog = this.#watch(heartbeats, heartbeatMs, timeoutMs);

    let onReady: () => void;
    let onEnd: (error?: Error) => void;
    this.ready = new Promise((resolve) => (onReady = resolve));
    this.#ended = new Promise((resolve) => (onEnd = resolve));
    this.#thread.on('error', (error) => listener.onCrash(error));
    this.#thread.on('exit', (code) => {
      onEnd();
      this.#onStatus?.();
      if (this.#stopping) return;
      const why = this.#loaded
        ? 'Remove the call to process.exit.'
        : 'Its module exited, or awaits for ever.';
      listener.onCrash(new LeisterError('WORKER_EXITED', `A worker thread exited with code ${code}. ${why}`));
    });
    this.#thread.on('message', (message: ThreadMessage) => {
      switch (message.kind) {
        case 'ready':
          this.#loaded = true;
          return onReady();
        case 'event':
          return onEvent?.(message.event);
        case 'report':
          return listener.onReport(message.report);
        case 'call':
          return void this.#answer(message.id, message.call);
        case 'status':
          this.#stats = message.status.tasks;
          return this.#onStatus?.(message.status);
        case 'crash':
          return listener.onCrash(fromPortable(message.error), message.task);
        case 'stopped':
          this.#stats = message.tasks;
          return onEnd(message.error && fromPortable(message.error));
      }
    });
  }

  link(home: number, port: MessagePort): void {
    this.#thread.postMessage({ kind: 'link', home, port } satisfies Command, [port]);
  }

  start(active: boolean): void {
    this.#tell({ kind: 'start', active });
  }

  setActive(active: boolean): void {
    this.#tell({ kind: 'setActive', active });
  }

  status(): Promise<WorkerStatus | undefined> {
    this.#asking ??= new Promise((resolve) => {
      this.#onStatus = (status) => {
        this.#asking = undefined;
        resolve(status);
      };
      this.#tell({ kind: 'status' });
    });
    return within(ANSWER_MS, this.#asking);
  }

  lastStats(): readonly TaskStats[] {
    return this.#stats;
  }

  stop(): Promise<void> {
    return (this.#stopping ??= this.#stop());
  }

  async #stop(): Promise<void> {
    clearInterval(this.#watchdog);
    this.#tell({ kind: 'stop' });
    const error = await within(this.#stuck ? 0 : STOP_GRACE_MS, this.#ended);
    // A thread inside a native call ends only when that returns.
    await within(STOP_GRACE_MS, this.#thread.terminate());
    this.#thread.unref();
    this.#spot?.fill(0, BEAT);
    if (error) throw error;
  }

  #tell(command: Command): void {
    this.#thread.postMessage(command);
  }

  /** Counts its own turns instead of reading a clock, so that a suspended machine condemns nobody. */
  #watch(heartbeats: Int32Array, everyMs: number, timeoutMs: number): NodeJS.Timeout {
    let seen = 0;
    let silentMs = 0;
    return setInterval(() => {
      const beats = Atomics.load(heartbeats, 0);
      silentMs = beats === seen ? silentMs + everyMs : 0;
      seen = beats;
      const limitMs = this.#loaded ? timeoutMs : Math.max(timeoutMs, LOADING_SILENCE_MS);
      if (silentMs < limitMs) return;
      this.#stuck = true;
      const problem =
        `A worker thread sent no heartbeat for ${formatDuration(Math.round(limitMs))}. Look for an endless loop, ` +
        'or raise topology.worker.timeout.secs if one call may rightly take so long.';
      this.#listener.onCrash(new LeisterError('WORKER_STUCK', problem));
    }, everyMs);
  }

  async #answer(id: number, call: CheckpointCall): Promise<void> {
    try {
      const checkpoints = this.#listener.checkpoints!;
      const value = await (call.kind === 'load'
        ? checkpoints.load(call.taskId)
        : checkpoints.commit(call.taskId, call.lease, call.changes));
      this.#tell({ kind: 'answer', id, value });
    } catch (error) {
      this.#tell({ kind: 'answer', id, error: toPortable(error) });
    }
  }
}

function assign(thread: Thread, data: ThreadData): Thread {
  try {
    thread.postMessage(data);
    return thread;
  } catch (cause) {
    void thread.terminate();
    if ((cause as Error).name !== 'DataCloneError') throw cause;
    const problem = `The configuration cannot go to a worker thread: ${messageOf(cause)} Give data only.`;
    throw new LeisterError('BAD_CONFIG', problem, { cause });
  }
}

import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import PQueue from 'p-queue';
import { fromPortable, UnreachableError, type PortableError } from '../base/errors.ts';
import type { QueryOptions, StateRow, StoreReader } from '../contracts/store.ts';
import { threadEntry } from '../io/own-files.ts';
import { within } from '../io/within.ts';
import { connect, scansOf, type Census, type Scan } from './scans.ts';

export interface Answer {
  readonly value?: unknown;
  readonly error?: PortableError;
}

const WAITING_MAX = 32;
const CLOSE_WAIT_MS = 5000;

/**
 * SQLite's calls block their thread, so long reads get one of their own, started by the first of them. A bundle has
 * no file for that thread, and reads on this one.
 */
export class Scanner {
  readonly #state: string;
  readonly #queue = new PQueue({ concurrency: 1 });
  readonly #entry = threadEntry('ui/scanner-thread');
  #thread: Worker | undefined;
  #here: { reader: StoreReader; run: ReturnType<typeof scansOf> } | undefined;
  #closed = false;

  constructor(state: string) {
    this.#state = state;
  }

  census(): Promise<Census> {
    return this.#ask({ kind: 'census' });
  }

  rows(name: string, options: QueryOptions): Promise<StateRow[]> {
    return this.#ask({ kind: 'rows', name, options });
  }

  /** The thread is asked to end, because ending it by force inside a native call can crash the process. */
  async close(): Promise<void> {
    this.#closed = true;
    if (!this.#entry) {
      await within(CLOSE_WAIT_MS, this.#queue.onIdle());
      return this.#here?.reader.close();
    }
    const thread = this.#thread;
    if (!thread) return;
    thread.postMessage('close');
    await within(CLOSE_WAIT_MS, new Promise((resolve) => thread.once('exit', resolve)));
    thread.unref();
  }

  async #ask<T>(scan: Scan): Promise<T> {
    if (this.#queue.size >= WAITING_MAX)
      throw new UnreachableError('Too many reads are waiting. Try again later.');
    return this.#queue.add(async () => {
      if (this.#closed) throw new UnreachableError('The run is ending.');
      if (!this.#entry) return (await this.#scanHere(scan)) as T;
      const thread = (this.#thread ??= this.#spawn(this.#entry));
      thread.postMessage(scan);
      const [{ value, error }] = (await once(thread, 'message')) as [Answer];
      if (error) throw fromPortable(error);
      return value as T;
    });
  }

  async #scanHere(scan: Scan): Promise<unknown> {
    if (!this.#here) {
      const reader = await connect(this.#state);
      this.#here = { reader, run: scansOf(reader) };
    }
    return this.#here.run(scan);
  }

  #spawn(entry: URL): Worker {
    const thread = new Worker(entry, { workerData: this.#state });
    // The scan that is waiting gets the error, and the next one starts a new thread.
    const forget = (): void => void (this.#thread === thread && (this.#thread = undefined));
    return thread.on('error', forget).on('exit', forget);
  }
}

import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import PQueue from 'p-queue';
import { fromPortable, UnreachableError, type PortableError } from '../base/errors.ts';
import type { StoreReader } from '../contracts/store.ts';
import { threadEntry } from '../io/own-files.ts';
import { within } from '../io/within.ts';
import type { DeadLetter, EntryPage, LetterPage } from './browse-shapes.ts';
import type { EntryQuery } from './browse.ts';
import type { LetterQuery } from './letter-pages.ts';
import { connect, scansOf, type Census, type Scan } from './scans.ts';

export interface Answer {
  readonly value?: unknown;
  readonly error?: PortableError;
}

const WAITING_MAX = 32;
const CLOSE_WAIT_MS = 5000;

/** SQLite's calls block their thread, so long reads get others. A search of the dead letters holds up no other read. */
export class Scanner {
  readonly #ofStates: ScanThread;
  readonly #ofLetters: ScanThread;

  constructor(state: string) {
    this.#ofStates = new ScanThread(state);
    this.#ofLetters = new ScanThread(state);
  }

  census(): Promise<Census> {
    return this.#ofStates.ask({ kind: 'census' });
  }

  entries(name: string, query: EntryQuery): Promise<EntryPage> {
    return this.#ofStates.ask({ kind: 'entries', name, query });
  }

  letters(query: LetterQuery): Promise<LetterPage> {
    return this.#ofLetters.ask({ kind: 'letters', query });
  }

  letter(id: number): Promise<DeadLetter> {
    return this.#ofLetters.ask({ kind: 'letter', id });
  }

  async close(): Promise<void> {
    await Promise.all([this.#ofStates.close(), this.#ofLetters.close()]);
  }
}

/** Runs one scan at a time. The first starts the thread. A bundle has no file for that, and reads on this one. */
class ScanThread {
  readonly #state: string;
  readonly #queue = new PQueue({ concurrency: 1 });
  readonly #entry = threadEntry('ui/scanner-thread');
  #thread: Worker | undefined;
  #here: { reader: StoreReader; run: ReturnType<typeof scansOf> } | undefined;
  #closed = false;

  constructor(state: string) {
    this.#state = state;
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

  async ask<T>(scan: Scan): Promise<T> {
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
    // It needs none of Node's flags, and would refuse to load a file under some.
    const thread = new Worker(entry, { workerData: this.#state, execArgv: [] });
    // The scan that is waiting gets the error, and the next one starts a new thread.
    const forget = (): void => void (this.#thread === thread && (this.#thread = undefined));
    return thread.on('error', forget).on('exit', forget);
  }
}

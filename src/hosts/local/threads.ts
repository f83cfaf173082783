import { Worker as Thread } from 'node:worker_threads';

/** Starts the threads of one entry file. Each loads that file, and then waits to be told what to run. */
export class Threads {
  readonly #url: URL;
  readonly #waiting = new Set<Thread>();

  /** `url` is a file that calls `serveThread`. So many threads start at once, to load while the caller prepares. */
  constructor(url: URL, ahead: number = 0) {
    this.#url = url;
    for (let left = ahead; left > 0; left--) {
      const thread = this.#spawn();
      // Its replacement will fail likewise, when there is someone to tell.
      for (const event of ['error', 'exit']) thread.on(event, () => this.#waiting.delete(thread));
      thread.unref();
      this.#waiting.add(thread);
    }
  }

  take(): Thread {
    const [thread = this.#spawn()] = this.#waiting;
    this.#waiting.delete(thread);
    thread.ref();
    // Node's own pipe waits for a slow reader, and what a thread still holds when it ends is lost.
    for (const name of ['stdout', 'stderr'] as const)
      thread[name].on('data', (chunk) => process[name].write(chunk));
    return thread;
  }

  /** Ends those that were started ahead and never taken. */
  async close(): Promise<void> {
    await Promise.all([...this.#waiting].map((thread) => thread.terminate()));
  }

  #spawn(): Thread {
    // A thread inherits Node's flags, and refuses to load a file under this one.
    const evaluating = process.execArgv.some((flag) => flag.startsWith('--input-type'));
    return new Thread(this.#url, { stdout: true, stderr: true, ...(evaluating && { execArgv: [] }) });
  }
}

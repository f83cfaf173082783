// Finds where a run's threads spend their time, and which are held, from a thread that no user's code can hold.
import { Worker as Thread } from 'node:worker_threads';
import { beat, BEAT_MS, WATCHED, type Spot } from '../base/spot.ts';
import type { LogFormat } from '../io/log-line.ts';
import { lookoutEntry } from './lookout-entry.ts';
import type { Hold } from './shapes.ts';

const HOLDS_KEPT = 5;

export interface LookoutOptions {
  /** With it, a hold is logged on stderr while it lasts. */
  readonly logFormat?: LogFormat | undefined;
  onError(error: unknown): void;
}

export interface LookoutData extends Pick<LookoutOptions, 'logFormat'> {
  readonly spots: readonly Spot[];
  /** For each thread and place, in shared memory. */
  readonly spentMs: readonly Float64Array[];
  readonly labels: readonly string[];
}

export interface Sighting extends Pick<Hold, 'sinceMs' | 'forMs' | 'isOver'> {
  /** An index into the spots. */
  readonly thread: number;
  readonly place: number;
}

type Place = Pick<Hold, 'step' | 'code'>;

export class Lookout {
  readonly #places: readonly Place[];
  readonly #spentMs: Float64Array[];
  readonly #beating: NodeJS.Timeout;
  readonly #thread: Thread;
  readonly #underWay = new Map<number, Hold>();
  #over: Hold[] = [];

  constructor(spots: readonly Spot[], places: readonly Place[], { logFormat, onError }: LookoutOptions) {
    this.#places = places;
    this.#spentMs = spots.map(() => new Float64Array(new SharedArrayBuffer(8 * places.length)));
    for (const spot of spots) Atomics.store(spot, WATCHED, 1);
    beat(spots[0]!);
    this.#beating = setInterval(beat, BEAT_MS, spots[0]!).unref();
    const labels = places.map(({ step, code }) => `"${step}"${code ? ` (${code})` : ''}`);
    const workerData: LookoutData = { spots, spentMs: this.#spentMs, labels, logFormat };
    // It runs none of the user's code, so it needs none of the loaders and agents that Node was given.
    this.#thread = new Thread(lookoutEntry(), { workerData, execArgv: [] });
    this.#thread.on('message', (sighting: Sighting) => this.#note(sighting));
    this.#thread.on('error', onError).unref();
  }

  get holds(): Hold[] {
    // Whoever asks is on the main thread, so that is free, though the news of it may be on its way.
    const latest = [...this.#underWay.values()].map((hold) => ({ ...hold, isOver: hold.worker === null }));
    return [...latest, ...this.#over].sort((a, b) => +a.isOver - +b.isOver || b.sinceMs - a.sinceMs);
  }

  /** For each thread, the time seen in the place with this index. */
  spentMs(index: number): number[] {
    return this.#spentMs.map((spent) => spent[index]!);
  }

  async close(): Promise<void> {
    clearInterval(this.#beating);
    await this.#thread.terminate();
  }

  #note({ thread, place, ...times }: Sighting): void {
    const { step = null, code = null } = this.#places[place - 1] ?? {};
    const hold = { worker: thread === 0 ? null : thread - 1, step, code, ...times };
    if (!hold.isOver) return void this.#underWay.set(thread, hold);
    this.#underWay.delete(thread);
    this.#over = [hold, ...this.#over].slice(0, HOLDS_KEPT);
  }
}

/** The age of a component's figures, if a held thread has one of its tasks. */
export function staleMsOf(holds: readonly Hold[], workers: readonly (number | undefined)[]): number | null {
  const held = holds.filter(({ worker, isOver }) => !isOver && workers.includes(worker!));
  return held.length > 0 ? Math.max(...held.map(({ forMs }) => forMs)) : null;
}

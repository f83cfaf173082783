// The entry of the lookout's thread. It looks at every other thread's spot, a hundred times a second.
import { writeSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { formatDuration } from '../base/duration.ts';
import { AT, awaiting, BEAT, BEAT_MS, type Spot } from '../base/spot.ts';
import { logLine } from '../io/log-line.ts';
import type { LookoutData, Sighting } from './lookout.ts';

const LOOK_MS = 10;
/** A longer gap between two looks is the machine's sleep, for which no thread is to blame. */
const GAP_MAX_MS = 500;
const HELD_MS = 2000;
const TELL_MS = 250;
const LOG_AGAIN_MS = 300_000;

const { spots, spentMs, labels, logFormat } = workerData as LookoutData;
const loggedMs = new Map<number, number>();

/** One thread since its last beat. */
class Silence {
  readonly beat: number;
  readonly #thread: number;
  readonly #sinceMs = Date.now();
  readonly #msByPlace = new Map<number, number>();
  /** On average the hold began halfway to the next beat. */
  #forMs = -BEAT_MS / 2;
  #toldMs = 0;

  constructor(thread: number, beat: number) {
    this.#thread = thread;
    this.beat = beat;
  }

  add(place: number, ms: number): void {
    this.#forMs += ms;
    this.#msByPlace.set(place, (this.#msByPlace.get(place) ?? 0) + ms);
    if (this.#forMs < Math.max(HELD_MS, this.#toldMs + TELL_MS)) return;
    this.#toldMs = this.#forMs;
    log(this.#tell(false));
  }

  end(): void {
    if (this.#toldMs > 0) this.#tell(true);
  }

  /** A hold may be many calls, so the place is that in which most of it was spent. */
  #tell(isOver: boolean): Sighting {
    const [place] = [...this.#msByPlace].reduce((most, next) => (next[1] > most[1] ? next : most));
    const forMs = Math.round(this.#forMs);
    const sighting = { thread: this.#thread, place, sinceMs: this.#sinceMs, forMs, isOver };
    parentPort!.postMessage(sighting);
    return sighting;
  }
}

/** Straight to the descriptor, since a thread's `process.stderr` goes through the main thread. */
function log({ thread, place, forMs }: Sighting): void {
  const nowMs = performance.now();
  if (!logFormat || place === 0 || nowMs - (loggedMs.get(place) ?? -Infinity) < LOG_AGAIN_MS) return;
  loggedMs.set(place, nowMs);
  const message =
    `WARNING: ${labels[place - 1]} has held ${thread === 0 ? 'the main thread' : `worker ${thread - 1}`} ` +
    `for ${formatDuration(Math.round(forMs / 1000) * 1000)} so far, and nothing else runs there meanwhile.`;
  try {
    writeSync(2, logLine(logFormat, message, { level: 'warn' }));
  } catch {
    // The pipe is full or closed. The overview says the same.
  }
}

function count(spot: Spot, at: number, spent: Float64Array, ms: number): void {
  if (at > 0) spent[at - 1]! += ms;
  else for (let place = 1; place <= spent.length; place++) if (spot[awaiting(place)]) spent[place - 1]! += ms;
}

const silences = spots.map((_, thread) => new Silence(thread, 0));
const pillow = new Int32Array(new SharedArrayBuffer(4));
for (let lastMs = performance.now(); ;) {
  Atomics.wait(pillow, 0, 0, LOOK_MS);
  const nowMs = performance.now();
  const ms = Math.min(nowMs - lastMs, GAP_MAX_MS);
  lastMs = nowMs;
  spots.forEach((spot, thread) => {
    const [beat, at] = [Atomics.load(spot, BEAT), Atomics.load(spot, AT)];
    if (beat !== 0) count(spot, at, spentMs[thread]!, ms);
    if (beat !== 0 && beat === silences[thread]!.beat) return silences[thread]!.add(at, ms);
    silences[thread]!.end();
    silences[thread] = new Silence(thread, beat);
  });
}

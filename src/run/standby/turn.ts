// Waits until a state is free, and takes it. Of several that wait, one does.
import { sleep } from '../../base/clock.ts';
import { formatDuration } from '../../base/duration.ts';
import { isLeisterError } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import { beats, type Beat, type Heartbeat, type LastBeat } from '../../contracts/heartbeat.ts';
import { whileUnreachable, type RetryOptions } from '../../io/retry.ts';
import { systemClock } from '../../io/system-clock.ts';
import { periodOf } from './beating.ts';

const POLL_MS = 250;

export interface Waiting extends RetryOptions {
  readonly signal: AbortSignal;
  /** When the wait began, by `performance.now()`. */
  readonly sinceMs: number;
  /** Comes at each look that finds the state taken. */
  readonly onTaken: (why: string) => void;
}

/** For a file, whose lock ends with its process. Gives `undefined` if the signal aborts first. */
export async function awaitLock<T>(take: () => Promise<T>, waiting: Waiting): Promise<T | undefined> {
  while (!waiting.signal.aborted) {
    try {
      return await take();
    } catch (error) {
      if (!isLeisterError(error, 'STATE_LOCKED')) throw error;
    }
    waiting.onTaken('This one takes over when that one ends or dies.');
    // Two that try at the same moment can both fail, so they do not keep step.
    await sleep(systemClock, POLL_MS * (0.5 + Math.random() / 2), waiting.signal);
  }
  return undefined;
}

const unknownOwner = (): string =>
  'It writes no heartbeat, like an older release or a run on Storm, so it is waited for even after its end. ' +
  `Once it is gone, run once without ${option({ standby: true })}, which takes the state from anyone.`;

/** For a server. Says whether the record is now `own`, which it is unless the signal aborts first. */
export async function awaitSilence(heartbeat: Heartbeat, own: Beat, waiting: Waiting): Promise<boolean> {
  const { signal, sinceMs, onTaken } = waiting;
  const silence = new Silence(sinceMs);
  const look = async (): Promise<boolean> => {
    const last = await heartbeat.read();
    // The answer to an earlier write was lost.
    if (last.holder === own.holder) return true;
    const timeoutMs = Math.max(last.timeoutMs, own.timeoutMs);
    const isSilent = silence.after(last, timeoutMs, performance.now()) >= timeoutMs || last.holder === '';
    const isUnknown = last.owner !== '' && !beats(last.owner);
    if (isSilent && !isUnknown) return !signal.aborted && heartbeat.write(own, { count: last.count });
    const limit = formatDuration(timeoutMs);
    onTaken(
      isSilent ? unknownOwner() : `This one takes over when that one ends, or has no heartbeat for ${limit}.`,
    );
    return false;
  };
  while (!signal.aborted) {
    if (await whileUnreachable(look, waiting)) return true;
    await sleep(systemClock, Math.min(POLL_MS, periodOf(own.timeoutMs) / 4), signal);
  }
  return false;
}

/** For how long a holder has not beaten though it could have. Time in which the server did not answer is left out. */
export class Silence {
  #count: number | undefined;
  #lookedMs: number;
  #silentMs = 0;

  constructor(sinceMs: number) {
    this.#lookedMs = sinceMs;
  }

  after({ count, ageMs }: Pick<LastBeat, 'count' | 'ageMs'>, timeoutMs: number, nowMs: number): number {
    const passedMs = nowMs - this.#lookedMs;
    if (count === this.#count) this.#silentMs += Math.min(passedMs, periodOf(timeoutMs));
    // The server's clock tells of the time before the first look, unless that had to wait for the server.
    else this.#silentMs = this.#count === undefined && passedMs < timeoutMs / 2 ? Math.max(0, ageMs) : 0;
    this.#count = count;
    this.#lookedMs = nowMs;
    return this.#silentMs;
  }
}

// The error rules: what is retried, how often, and what stops the run.
import {
  isLeisterError,
  isUnreachable,
  LeisterError,
  messageOf,
  toPortable,
  UnreachableError,
} from '../base/errors.ts';
import { HOME } from '../base/home.ts';
import { isError } from '../base/realm.ts';
import type { BatchEnv } from './protocol.ts';

/** Ends an attempt without a word to the user: its cause is reported elsewhere, or the next attempt will find it. */
export abstract class EndOfAttempt extends Error {}

/** The store has gone on to a later attempt, or to another run. */
export class Fenced extends EndOfAttempt {}

/** A task has failed the batch, or it has timed out. */
export class Abandoned extends EndOfAttempt {}

/** A throw among folded rows can be laid on no row, until the batch is run again without folding. */
export class RetryRowByRow extends EndOfAttempt {}

/** A batch is too large for a task's memory. It is run again with fewer rows, which is no failure. */
export class Cut extends EndOfAttempt {}

/** A throw in a user's code. It is tried a few more times before it stops the run. */
export class UserFailure extends LeisterError {
  readonly advice: string;

  constructor(what: string, cause: unknown, advice: string) {
    super('USER_CODE', `${what}: ${messageOf(cause)}${userFrame(cause)}`, { cause });
    this.advice = advice;
  }
}

const OWN_FOLDERS = HOME ? [HOME, decodeURI(HOME)].map((url) => url.slice('file://'.length)) : [];

/** The first line of the stack that is in the user's own code. */
function userFrame(error: unknown): string {
  const frames = isError(error) ? (error.stack ?? '').split('\n') : [];
  const frame = frames.find(
    (line) =>
      /^\s+at .*:\d+:\d+\)?$/.test(line) &&
      !/node:|node_modules/.test(line) &&
      !OWN_FOLDERS.some((folder) => line.includes(folder)),
  );
  return frame ? `\n  ${frame.trim()}` : '';
}

/** Calls a source or sink, and names it in what it throws. */
export async function callConnector<T>(what: string, call: () => T): Promise<Awaited<T>> {
  try {
    return await call();
  } catch (error) {
    if (isUnreachable(error)) {
      throw new UnreachableError(`${what} is unreachable: ${messageOf(error)}`, { cause: error });
    }
    if (isLeisterError(error) || error instanceof EndOfAttempt) throw error;
    throw new UserFailure(
      `${what} failed`,
      error,
      'No row is lost: fix the cause and run again. To retry without limit, throw an UnreachableError.',
    );
  }
}

/** A failure is forgotten after this many timeouts, well past the slowest retry. */
const MEMORY_TIMEOUTS = 4;

/** Counts one task's failures while the pipeline makes no progress. */
export class Failures {
  readonly #env: BatchEnv;
  #txid = -1;
  #count = 0;
  #lastMs = 0;

  constructor(env: BatchEnv) {
    this.#env = env;
  }

  /** Tells the host, and says whether the run goes on. */
  report(error: unknown, txid: number, component?: string): boolean {
    if (error instanceof EndOfAttempt) return true;
    const unreachable = isUnreachable(error);
    if (!unreachable) {
      // An idle pipeline keeps its txid, and its rare failures must not add up to a stop.
      const nowMs = this.#env.clock.now();
      const recent = nowMs - this.#lastMs < MEMORY_TIMEOUTS * Math.max(this.#env.settings.timeoutMs, 5000);
      this.#count = txid === this.#txid && recent ? this.#count + 1 : 1;
      this.#txid = txid;
      this.#lastMs = nowMs;
    }
    const mayPass = error instanceof UserFailure || !isLeisterError(error);
    if (unreachable || (mayPass && this.#count <= this.#env.settings.retries)) {
      this.#env.notify({ kind: 'retrying', message: messageOf(error).split('\n')[0]!, component });
      return true;
    }
    const final =
      error instanceof UserFailure
        ? new LeisterError(error.code, `${error.message}\n${error.advice}`)
        : error;
    this.#env.notify({ kind: 'fatal', error: toPortable(final) });
    return false;
  }
}

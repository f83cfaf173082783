import { redact } from '../../io/redact.ts';
import { formatOutcome, type Outcome } from './outcome.ts';
import type { Shell } from './shell.ts';

const LEVELS = { info: 2, warn: 3, error: 4 };
const LINE_LENGTH_MAX = 16 * 1024;
/** An inactive spout is not heard, so its log lines are dropped beyond this. */
const BACKLOG_MAX = 16 * 2 ** 20;
/** Storm keeps 5 errors of a task in 10 seconds. Fewer are sent, so that the outcome is never the one dropped. */
const ERRORS_MAX = 3;
const ERRORS_WINDOW_MS = 12_000;

/** Writes to the worker's log, and to the errors that Storm's UI and `leister list` show. */
export class Reporter {
  readonly #shell: Shell;
  #errorTimes: number[] = [];
  #ended = false;

  constructor(shell: Shell) {
    this.#shell = shell;
  }

  log(level: keyof typeof LEVELS, text: string): void {
    if (this.#shell.backlog > BACKLOG_MAX) return;
    this.#shell.say({ command: 'log', level: LEVELS[level], msg: shown(text) });
  }

  error(text: string): void {
    const nowMs = performance.now();
    this.#errorTimes = this.#errorTimes.filter((timeMs) => nowMs - timeMs < ERRORS_WINDOW_MS);
    if (this.#ended || this.#errorTimes.length >= ERRORS_MAX) return this.log('error', text);
    this.#errorTimes.push(nowMs);
    this.#shell.say({ command: 'error', msg: shown(text) });
  }

  outcome({ kind, message }: Outcome): void {
    this.#ended = true;
    this.#shell.say({ command: 'error', msg: formatOutcome({ kind, message: shown(message) }) });
  }

  /** Storm reads a task's stderr only now and then, so a full pipe could block it. */
  captureOutput(): void {
    for (const [stream, level] of [
      [process.stdout, 'info'],
      [process.stderr, 'warn'],
    ] as const) {
      stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
        this.log(
          level,
          (typeof chunk === 'string' ? chunk : Buffer.from(chunk).toString()).replace(/\n$/, ''),
        );
        const done = rest.at(-1);
        if (typeof done === 'function') process.nextTick(done);
        return true;
      };
    }
  }
}

function shown(text: string): string {
  return redact(text.length > LINE_LENGTH_MAX ? `${text.slice(0, LINE_LENGTH_MAX)}…` : text);
}

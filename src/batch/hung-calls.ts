// Names the calls of a user's code that do not return. Nothing can end such a call, so all that is done is to say so.
import { formatDuration } from '../base/duration.ts';
import { CALL_NOTE_PREFIX, type CallNote } from '../contracts/notes.ts';
import type { TaskContext } from '../core/topology.ts';
import { redact } from '../io/redact.ts';
import type { BatchEnv } from './protocol.ts';

/** Calls are aged by one timer, so many times in a timeout. A call then costs no timer, and no clock can mislead. */
const TICKS = 4;
/** A note outlasts the wait for the next attempt's call, which renews it: two timeouts, and a backoff. */
const NOTE_TIMEOUTS = 2;
const NOTE_EXTRA_MS = 10_000;

export interface UserCall {
  readonly component: string;
  /** The start of a sentence. It is asked for only if the call hangs. */
  describe(): string;
  /** Aborts once nothing waits for the call any more. */
  readonly moot?: AbortSignal;
}

/** One task's calls. */
export class HungCalls {
  static readonly #ofTask = new WeakMap<TaskContext, HungCalls>();
  readonly #env: BatchEnv;
  readonly #context: TaskContext;
  /** With their ages in ticks, oldest first. */
  readonly #calls = new Map<UserCall, number>();
  #cancelTick: (() => void) | undefined;
  #named: { readonly call: UserCall; readonly note: CallNote } | undefined;

  private constructor(env: BatchEnv, context: TaskContext) {
    this.#env = env;
    this.#context = context;
    context.signal.addEventListener('abort', () => this.#cancelTick?.());
  }

  static of(env: BatchEnv, context: TaskContext): HungCalls {
    if (!this.#ofTask.has(context)) this.#ofTask.set(context, new HungCalls(env, context));
    return this.#ofTask.get(context)!;
  }

  async watch<T>(call: UserCall, run: () => T): Promise<Awaited<T>> {
    this.#calls.set(call, 0);
    this.#arm();
    try {
      return await run();
    } finally {
      this.#calls.delete(call);
      if (this.#named?.call === call) this.#tell((this.#named = undefined));
    }
  }

  /** The task's calls have shown that they are getting on. */
  pulse(): void {
    for (const call of this.#calls.keys()) this.#calls.set(call, 0);
  }

  #arm(): void {
    if (this.#cancelTick || this.#context.signal.aborted) return;
    const { clock, settings } = this.#env;
    this.#cancelTick = clock.setTimer(settings.timeoutMs / TICKS, () => this.#tick());
  }

  #tick(): void {
    this.#cancelTick = undefined;
    for (const [call, ticks] of this.#calls) this.#calls.set(call, ticks + 1);
    // The first tick may come at once, and so does not count.
    const hung = [...this.#calls].filter(([, ticks]) => ticks > TICKS);
    if (hung[0] && hung[0][1] % TICKS === 1) this.#name(hung[0][0]);
    for (const [call] of hung) if (call.moot?.aborted) this.#calls.delete(call);
    if (this.#calls.size > 0) this.#arm();
  }

  #name(call: UserCall): void {
    const { clock, settings, notify } = this.#env;
    const { timeoutMs } = settings;
    const [nowMs, text, before] = [clock.now(), redact(call.describe()), this.#named];
    const goesOn = before?.note.call === text && (before.call === call || before.note.expiresMs > nowMs);
    const note = {
      component: call.component,
      call: text,
      sinceMs: goesOn ? before.note.sinceMs : nowMs - timeoutMs,
      expiresMs: nowMs + NOTE_TIMEOUTS * timeoutMs + NOTE_EXTRA_MS,
    };
    this.#named = { call, note };
    this.#tell(note);
    if (goesOn) return;
    const message =
      `WARNING: ${text} has not returned after ${formatDuration(Math.round(timeoutMs))}. Give the call a time ` +
      'limit of its own, or raise topology.message.timeout.secs if it may rightly take so long.';
    notify({ kind: 'notice', message });
  }

  /** Through the host, since a worker thread cannot write to a SQLite state. */
  #tell(note: CallNote | undefined): void {
    const { componentId, taskIndex, signal } = this.#context;
    const key = `${CALL_NOTE_PREFIX}${componentId}:${taskIndex}`;
    if (!signal.aborted) this.#env.notify({ kind: 'note', key, text: note && JSON.stringify(note) });
  }
}

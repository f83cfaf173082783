import { sleep } from '../../base/clock.ts';
import type { Head } from '../../contracts/store.ts';
import { Abandoned, Cut, Fenced } from '../failures.ts';
import type { Batch, Deliver, Mode, Tracked } from '../protocol.ts';
import { COMMITTER, sinkComponent } from '../wiring.ts';
import { Ceiling } from './ceiling.ts';
import type { Coordinator } from './coordinator.ts';
import { Listing } from './listing.ts';

/** How long a batch that has timed out waits for a last pulse. A task that is down never answers. */
const PULSE_WAIT_MS = 1000;

export interface BatchResult {
  readonly empty: boolean;
  readonly rows: number;
  readonly more: boolean;
  readonly due: boolean;
}

/** Sends one attempt's batches, and learns from the store what became of each. */
export class Attempt {
  readonly coordinator: Coordinator;
  readonly listing: Listing;
  head: Head;
  timedOut = false;
  readonly #owner: string;
  readonly #number: number;
  readonly #inFlight: { batch: Batch; verdict: Promise<boolean> }[] = [];
  #confirmed = 0;
  /** When a wait was last renewed, and when the sinks were last reminded. */
  #renewedMs = -Infinity;
  #remindedMs: number;

  constructor(coordinator: Coordinator, head: Head) {
    this.coordinator = coordinator;
    this.head = head;
    this.listing = new Listing(coordinator.wiring, coordinator.env, coordinator.context, head.progress);
    this.#owner = head.owner;
    this.#number = head.attempt;
    this.#remindedMs = coordinator.env.clock.steadyMs();
  }

  get inFlight(): number {
    return this.#inFlight.length;
  }

  /** Has the sinks open and take their rows, and waits for as long as `Deliver` says of the occasion. */
  async deliver(occasion: 'start' | 'end' | 'stop'): Promise<void> {
    const again = (): Promise<boolean> => this.#toSinks(occasion);
    if (this.#sinks.length === 0) return;
    if ((await this.#outcomeOf(again(), this.coordinator.env.clock.now(), again)) !== 'acked')
      throw new Abandoned();
  }

  /** A sink's task that was restarted knows nothing of its backlog, and a quiet run has no commit to tell it. */
  remindSinks(): void {
    const { clock, settings } = this.coordinator.env;
    if (clock.steadyMs() - this.#remindedMs < settings.timeoutMs) return;
    this.#remindedMs = clock.steadyMs();
    void this.#toSinks('reminder');
  }

  get #stages(): number[] {
    const { wiring, context } = this.coordinator;
    return [COMMITTER, ...wiring.states, ...wiring.readers].flatMap((id) => context.tasksOf(id));
  }

  get #sinks(): number[] {
    const { wiring, context } = this.coordinator;
    return wiring.plan.sinks.flatMap(({ name }) => context.tasksOf(sinkComponent(name)));
  }

  async #toSinks(occasion: Deliver['occasion']): Promise<boolean> {
    return (
      this.#sinks.length === 0 || this.#toAll(this.#sinks, { kind: 'deliver', owner: this.#owner, occasion })
    );
  }

  #toAll(tasks: readonly number[], message: Tracked): Promise<boolean> {
    return this.coordinator.tracker.track(tasks.map((task) => [task, message]));
  }

  /** Whether any of the tasks acks. One that is down cannot, and so says no. */
  #ask(tasks: readonly number[], message: Tracked): Promise<boolean> {
    return new Promise((resolve) => {
      const answers = tasks.map(async (task) => (await this.#toAll([task], message)) && resolve(true));
      void Promise.all(answers).then(() => resolve(false));
    });
  }

  /**
   * Waits for a verdict. Work that cannot be cut would time out at every try, as would a sink that holds the run back, so
   * half way there the tasks are asked for a pulse. With one, a timeout only leads to waiting `again`. A task on Storm
   * cannot reset the timeout itself.
   */
  async #outcomeOf(
    verdict: Promise<boolean>,
    sinceMs: number,
    again: () => Promise<boolean>,
  ): Promise<'acked' | 'failed' | 'timed out'> {
    const { clock, settings, store } = this.coordinator.env;
    const ask = (): Promise<boolean> => this.#ask([...this.#stages, ...this.#sinks], { kind: 'pulse' });
    for (; ; [verdict, sinceMs] = [again(), clock.now()]) {
      // A batch in flight behind one that was held up has timed out with it.
      let wasAlive = sinceMs < this.#renewedMs;
      const halfMs = Math.max(0, sinceMs + settings.timeoutMs / 2 - clock.now());
      const cancel = clock.setTimer(halfMs, () => void ask().then((yes) => (wasAlive ||= yes)));
      if (await verdict.finally(cancel)) return 'acked';
      if (clock.now() - sinceMs < settings.timeoutMs * 0.99) return 'failed';
      const answered = new AbortController();
      const isAlive = wasAlive || (await Promise.race([ask(), sleep(clock, PULSE_WAIT_MS, answered.signal)]));
      answered.abort();
      if (!isAlive) return 'timed out';
      // The wait may have no end, so it must not outlast a takeover.
      if ((await store.head()).attempt !== this.#number) throw new Fenced();
      this.#renewedMs = clock.now();
    }
  }

  rowsMaxFor(kind: Mode['kind']): number {
    return Math.min(this.coordinator.memory.size.rows, this.#ceilingFor(kind).rows);
  }

  #ceilingFor(kind: Mode['kind']): Ceiling {
    return (this.coordinator.memory.ceilings[kind] ??= new Ceiling());
  }

  send(mode: Mode): void {
    const { env, tracker, memory } = this.coordinator;
    const sentMs = env.clock.now();
    // Timers that set themselves again would never catch up with a clock that moved while they fire.
    const moves = mode.kind === 'read' || mode.kind === 'retry' || this.#confirmed + this.inFlight === 0;
    if (moves && !memory.clockStopped) {
      memory.nowMs = Math.max(memory.nowMs, Math.floor(sentMs));
      memory.processing.move(sentMs, this.head.progress);
    }
    const batch: Batch = {
      kind: 'batch',
      owner: this.#owner,
      attempt: this.#number,
      sequence: this.#confirmed + this.inFlight + 1,
      confirmed: this.#confirmed,
      mode,
      txid: this.head.txid,
      progress: this.head.progress,
      nowMs: env.bounds?.nowMs ?? memory.nowMs,
      processingMs: memory.processing.nowMs,
      sentMs,
      rowsMax: this.rowsMaxFor(mode.kind),
      rowByRow: memory.failures > 0 || mode.kind === 'retry',
    };
    const verdict = tracker.track(
      this.#stages.map((task) => [task, { ...batch, partitions: this.listing.takeNews(task) }]),
    );
    this.#inFlight.push({ batch, verdict });
  }

  /** Waits for the oldest batch in flight. An ack carries nothing, so the store says what it committed. */
  async confirm(): Promise<BatchResult> {
    const { env, memory } = this.coordinator;
    const { batch, verdict } = this.#inFlight[0]!;
    const renewal = { kind: 'renewal', attempt: this.#number, sequence: batch.sequence } as const;
    const again = async (): Promise<boolean> =>
      (await this.#toAll(this.#stages, renewal)) && this.#toSinks('commit');
    const outcome = await this.#outcomeOf(verdict, batch.sentMs, again);
    const tookMs = env.clock.now() - batch.sentMs;
    const ceiling = this.#ceilingFor(batch.mode.kind);
    if (outcome !== 'acked') {
      this.timedOut = outcome === 'timed out';
      // A fail does not say why, so the tasks are asked.
      const inquiry = { kind: 'inquiry', attempt: this.#number } as const;
      if (this.timedOut || !(await this.#ask(this.#stages, inquiry))) throw new Abandoned();
      ceiling.onCut(batch.rowsMax);
      throw new Cut();
    }
    const head = await env.store.head();
    // Another coordinator has recovered since. The next recovery says whether this one still owns the store.
    if (head.attempt !== this.#number) throw new Fenced();
    this.head = head;
    this.#inFlight.shift();
    this.#confirmed++;
    await this.listing.absorb(head.txid);
    const { last } = head;
    if (last?.attempt !== this.#number || last.sequence < this.#confirmed) {
      return { empty: true, rows: 0, more: false, due: false };
    }
    memory.failures = 0;
    if (last.more || last.due) memory.size.onFull(tookMs);
    if (last.more || last.due || batch.mode.kind === 'retry') ceiling.onFull(batch.rowsMax);
    return { empty: false, rows: last.rows, more: last.more, due: last.due };
  }

  /** One batch, with none in flight beside it. */
  async runBatch(mode: Mode): Promise<BatchResult> {
    this.send(mode);
    const result = await this.confirm();
    this.coordinator.pace.succeeded(false);
    return result;
  }
}

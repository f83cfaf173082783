import type { Head } from '../../contracts/store.ts';
import { Abandoned, Cut, Fenced } from '../failures.ts';
import type { Batch, Mode } from '../protocol.ts';
import { COMMITTER, sinkComponent } from '../wiring.ts';
import { Ceiling } from './ceiling.ts';
import type { Coordinator } from './coordinator.ts';
import { Listing } from './listing.ts';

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

  constructor(coordinator: Coordinator, head: Head) {
    this.coordinator = coordinator;
    this.head = head;
    this.listing = new Listing(coordinator.wiring, coordinator.env, coordinator.context);
    this.#owner = head.owner;
    this.#number = head.attempt;
  }

  get inFlight(): number {
    return this.#inFlight.length;
  }

  /** Opens the sinks and empties their outboxes, so that nothing is read while a sink is behind. */
  async deliver(): Promise<void> {
    const { wiring, context, tracker } = this.coordinator;
    const tasks = wiring.plan.sinks.flatMap(({ name }) => context.tasksOf(sinkComponent(name)));
    if (tasks.length === 0) return;
    const message = { kind: 'deliver', owner: this.#owner } as const;
    if (!(await tracker.track(tasks.map((task) => [task, message])))) throw new Abandoned();
  }

  rowsMaxFor(kind: Mode['kind']): number {
    return Math.min(this.coordinator.memory.size.rows, this.#ceilingFor(kind).rows);
  }

  #ceilingFor(kind: Mode['kind']): Ceiling {
    return (this.coordinator.memory.ceilings[kind] ??= new Ceiling());
  }

  send(mode: Mode): void {
    const { wiring, env, context, tracker, memory } = this.coordinator;
    const sentMs = env.clock.now();
    // Timers that set themselves again would never catch up with a clock that moved while they fire.
    const moves = mode.kind === 'read' || mode.kind === 'retry' || this.#confirmed + this.inFlight === 0;
    if (moves && !memory.clockStopped) memory.nowMs = Math.max(memory.nowMs, Math.floor(sentMs));
    const batch: Batch = {
      kind: 'batch',
      owner: this.#owner,
      attempt: this.#number,
      sequence: this.#confirmed + this.inFlight + 1,
      confirmed: this.#confirmed,
      mode,
      txid: this.head.txid,
      progress: this.head.progress,
      nowMs: memory.nowMs,
      sentMs,
      rowsMax: this.rowsMaxFor(mode.kind),
      rowByRow: memory.failures > 0 || mode.kind === 'retry',
      partitions: [],
    };
    const sources = mode.kind === 'read' ? mode.sources : [];
    const tasks = [COMMITTER, ...wiring.states, ...wiring.readers].flatMap((id) => context.tasksOf(id));
    const verdict = tracker.track(
      tasks.map((task) => [task, { ...batch, partitions: this.listing.assignedTo(task, sources) }]),
    );
    this.#inFlight.push({ batch, verdict });
  }

  /** Waits for the oldest batch in flight. An ack carries nothing, so the store says what it committed. */
  async confirm(): Promise<BatchResult> {
    const { env, memory } = this.coordinator;
    const { batch, verdict } = this.#inFlight[0]!;
    const acked = await verdict;
    const tookMs = env.clock.now() - batch.sentMs;
    const ceiling = this.#ceilingFor(batch.mode.kind);
    if (!acked) {
      this.timedOut = tookMs >= env.settings.timeoutMs * 0.99;
      if (this.timedOut || !(await this.#wasCut())) throw new Abandoned();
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

  /** A fail does not say why, so the tasks are asked. One that is down cannot ack, and so is not taken for a cut. */
  #wasCut(): Promise<boolean> {
    const { wiring, context, tracker } = this.coordinator;
    const tasks = [...wiring.states, ...wiring.readers].flatMap((id) => context.tasksOf(id));
    const answers = tasks.map((task) => tracker.track([[task, { kind: 'inquiry', attempt: this.#number }]]));
    return new Promise((resolve) => {
      void Promise.all(answers.map(async (answer) => (await answer) && resolve(true))).then(() =>
        resolve(false),
      );
    });
  }

  /** One batch, with none in flight beside it. */
  async runBatch(mode: Mode): Promise<BatchResult> {
    this.send(mode);
    const result = await this.confirm();
    this.coordinator.pace.succeeded(false);
    return result;
  }
}

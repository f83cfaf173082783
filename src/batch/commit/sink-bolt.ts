import PQueue from 'p-queue';
import { backoffMs, sleep } from '../../base/clock.ts';
import { decode, encode } from '../../base/codec.ts';
import { isLeisterError, messageOf, refuse, UnreachableError } from '../../base/errors.ts';
import { takesParts } from '../../contracts/sink-parts.ts';
import type { Sink, SinkContext } from '../../contracts/sink.ts';
import type { OutboxEntry } from '../../contracts/store.ts';
import type { Bolt, BoltCollector, TaskContext, Tuple } from '../../core/topology.ts';
import { callConnector, Failures, Fenced } from '../failures.ts';
import { Figure, Meter } from '../meter.ts';
import type { BatchEnv, Deliver, Pulse, Roll } from '../protocol.ts';
import { sinkComponent } from '../wiring.ts';
import { DeliveryParts, rowsOf } from './delivery-parts.ts';

/** How long an orderly stop waits for a write that is under way. A flush is waited for while it gets on. */
const CLOSE_WAIT_MS = 2000;
/** A page of the outbox is this share of `leister.batch.mb`, since decoded rows take several times their text. */
const PAGE_SHARE = 1 / 8;

/** Drains one sink's outbox in txid order. It acks only when the outbox is empty, which holds the coordinator back. */
export class SinkBolt implements Bolt {
  readonly #env: BatchEnv;
  readonly #pipeline: string;
  readonly #name: string;
  readonly #sink: Sink<unknown>;
  readonly #failures: Failures;
  readonly #queue = new PQueue({ concurrency: 1 });
  #context: SinkContext<unknown> | undefined;
  #meter!: Meter;
  #owner = '';
  #txid = 0;
  #mark: string | undefined;
  #markOnDelivery: string | undefined;
  #closed = false;
  /** Whether the sink has asked for a flush and has not had it. */
  #owesFlush = false;
  /** Why the latest work failed, if it did. */
  #failure: unknown;
  #cancelFlush: (() => void) | undefined;
  /** During long work, when the sink last took a part or gave a pulse. */
  #movedMs: number | undefined;

  constructor(env: BatchEnv, pipeline: string, name: string, sink: Sink<unknown>) {
    this.#env = env;
    this.#pipeline = pipeline;
    this.#name = name;
    this.#sink = sink;
    this.#failures = new Failures(env);
  }

  prepare(context: TaskContext): void {
    this.#meter = new Meter(context, this.#env.clock);
  }

  execute(tuple: Tuple, collector: BoltCollector): void {
    const message = tuple.values.message as Deliver | Roll | Pulse;
    if (message.kind === 'roll') return collector.ack(tuple);
    if (message.kind === 'pulse') return this.#isMoving() ? collector.ack(tuple) : collector.fail(tuple);
    void this.#queue.add(async () => {
      this.#owner = message.owner;
      const outcome = await this.#work(message.flush);
      if (outcome === 'done') collector.ack(tuple);
      else if (outcome !== 'closed') collector.fail(tuple);
    });
  }

  async cleanup(): Promise<void> {
    this.#closed = true;
    this.#cancelFlush?.();
    this.#queue.clear();
    // A run that has failed, or was stopped in the middle of a batch, has asked for no flush.
    if (this.#sink.flush)
      void this.#queue.add(() => this.#owesFlush && this.#flush().catch((error) => (this.#failure = error)));
    const idle = new AbortController();
    void this.#queue.onIdle().then(() => idle.abort());
    do await sleep(this.#env.clock, CLOSE_WAIT_MS, idle.signal);
    while (!idle.signal.aborted && this.#sink.flush && this.#isMoving());
    const failure = this.#failure;
    // The run that has taken over finishes them.
    if (this.#owesFlush && !(failure instanceof Fenced)) {
      const cause = failure === undefined ? '' : ` ${messageOf(failure)}`;
      this.#env.notify({
        kind: 'notice',
        message: `WARNING: ${this.#what} holds rows that its readers cannot see yet. The next run finishes them.${cause}`,
      });
    }
    await this.#close();
  }

  async #work(flush = false): Promise<'done' | 'retry' | 'fatal' | 'closed'> {
    this.#meter.turnTo(Figure.busy);
    try {
      await this.#deliver();
      // A sink that has never asked may have a method of that name for its own use.
      if (flush && this.#owesFlush) await this.#flush();
      this.#failure = undefined;
      return 'done';
    } catch (error) {
      this.#failure = error;
      if (this.#closed) {
        // What has thrown is not flushed.
        if (this.#sink.flush) await this.#close();
        return 'closed';
      }
      // On a cluster the holder is most likely this task's predecessor, which Storm is about to end.
      const locked = this.#env.cluster && isLeisterError(error, 'OUTPUT_LOCKED');
      const goesOn = this.#failures.report(
        locked ? new UnreachableError(messageOf(error)) : error,
        this.#txid,
        sinkComponent(this.#name),
      );
      await this.#close();
      return goesOn ? 'retry' : 'fatal';
    } finally {
      this.#movedMs = undefined;
      this.#meter.turnTo(undefined);
    }
  }

  /** No batch waits for such a flush, so after a failure the task itself tries again. */
  #flushIn(delayMs: number, failures = 0): void {
    if (!this.#sink.flush)
      refuse(
        'BAD_PLAN',
        `${this.#what} calls flushIn, but has no "flush". A sink that wraps another must pass it on.`,
      );
    this.#owesFlush = true;
    this.#cancelFlush?.();
    if (this.#closed) return;
    const flush = async (): Promise<void> => {
      if ((await this.#work(true)) === 'retry')
        this.#flushIn(backoffMs(failures + 1, 25, 5000), failures + 1);
    };
    this.#cancelFlush = this.#env.clock.setTimer(delayMs, () => void this.#queue.add(flush));
  }

  async #flush(): Promise<void> {
    const context = this.#context;
    if (!context || !this.#sink.flush) return;
    const cancel = this.#cancelFlush;
    context.pulse();
    await callConnector(this.#what, () => this.#sink.flush!(context));
    cancel?.();
    // The flush may itself have asked for another.
    if (this.#cancelFlush === cancel) this.#owesFlush = false;
  }

  #isMoving(): boolean {
    const { clock, settings } = this.#env;
    return this.#movedMs !== undefined && clock.now() - this.#movedMs <= settings.timeoutMs;
  }

  get #what(): string {
    return `The sink "${this.#name}"`;
  }

  async #deliver(): Promise<void> {
    const { store, settings } = this.#env;
    this.#mark = await store.sinkMark(this.#name);
    if (!this.#context) {
      const context = (this.#context = this.#newContext((await store.head()).lineage));
      await callConnector(this.#what, () => this.#sink.open?.(context));
    }
    const context = this.#context;
    const bytesMax = settings.batchBytes * PAGE_SHARE;
    for (let entry; !this.#closed && (entry = await store.nextDelivery(this.#name, { bytesMax }));) {
      const { txid } = entry;
      this.#txid = txid;
      this.#markOnDelivery = undefined;
      const rows = await (entry.next === undefined
        ? this.#write(rowsOf(entry), entry, context)
        : this.#writePages(entry, bytesMax, context));
      await this.#update({ delivered: txid, mark: this.#markOnDelivery });
      this.#movedMs = undefined;
      this.#meter.add(Figure.rows, rows);
    }
  }

  /** Says how many rows the sink was given, as `#writePages` does. */
  async #write(
    rows: unknown[],
    { lineage, txid }: OutboxEntry,
    context: SinkContext<unknown>,
  ): Promise<number> {
    await callConnector(this.#what, () => this.#sink.write(rows, { lineage, txid }, context));
    return rows.length;
  }

  async #writePages(first: OutboxEntry, bytesMax: number, context: SinkContext<unknown>): Promise<number> {
    const { store, clock } = this.#env;
    const { lineage, txid } = first;
    const pageAt = async (part: number): Promise<OutboxEntry> => {
      const page =
        !this.#closed && (await store.nextDelivery(this.#name, { bytesMax, from: { txid, part } }));
      // Another task has delivered the txid, or a restore has numbered its parts anew.
      if (!page || (await store.head()).lineage !== context.lineage) throw new Fenced();
      return page;
    };
    const parts = new DeliveryParts(first, pageAt, () => (this.#movedMs = clock.now()));
    const sink = this.#sink;
    if (takesParts(sink)) {
      const write = (): unknown => sink.writeParts(parts, { lineage, txid }, context);
      await callConnector(this.#what, write).finally(() => parts.check());
      return parts.rows;
    }
    const rows: unknown[] = [];
    for await (const part of parts) for (const row of part) rows.push(row);
    return this.#write(rows, first, context);
  }

  #newContext(lineage: string): SinkContext<unknown> {
    const mark = (): unknown => (this.#mark === undefined ? undefined : decode(this.#mark));
    return {
      pipeline: this.#pipeline,
      name: this.#name,
      lineage,
      get mark() {
        return mark();
      },
      committedTxid: async () => {
        const head = await this.#env.store.head();
        if (head.lineage !== lineage) throw new Fenced();
        return head.txid;
      },
      notice: (message) => this.#env.notify({ kind: 'notice', message }),
      record: (next) => this.#update({ mark: encode(next) }),
      recordOnDelivery: (next) => void (this.#markOnDelivery = encode(next)),
      flushIn: (delayMs) => this.#flushIn(delayMs),
      pulse: () => void (this.#movedMs = this.#env.clock.now()),
    };
  }

  async #update(change: { delivered?: number; mark?: string }): Promise<void> {
    if (!(await this.#env.store.updateSink(this.#owner, this.#name, change))) throw new Fenced();
    this.#mark = change.mark ?? this.#mark;
  }

  async #close(): Promise<void> {
    if (!this.#context) return;
    this.#context = undefined;
    try {
      await this.#sink.close?.();
    } catch (error) {
      this.#env.notify({
        kind: 'notice',
        message: `Closing the sink "${this.#name}" failed: ${messageOf(error)}`,
      });
    }
  }
}

import PQueue from 'p-queue';
import { sleep } from '../../base/clock.ts';
import { decode, encode } from '../../base/codec.ts';
import { isLeisterError, messageOf, UnreachableError } from '../../base/errors.ts';
import { takesParts } from '../../contracts/sink-parts.ts';
import type { Sink, SinkContext } from '../../contracts/sink.ts';
import type { OutboxEntry } from '../../contracts/store.ts';
import type { Bolt, BoltCollector, TaskContext, Tuple } from '../../core/topology.ts';
import { callConnector, Failures, Fenced } from '../failures.ts';
import { Figure, Meter } from '../meter.ts';
import type { BatchEnv, Deliver, Pulse, Roll } from '../protocol.ts';
import { sinkComponent } from '../wiring.ts';
import { DeliveryParts, rowsOf } from './delivery-parts.ts';

/** How long an orderly stop waits for a write that is under way. */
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
  /** While a txid is delivered in several parts, when the last was taken. */
  #partTakenMs: number | undefined;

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
      this.#meter.turnTo(Figure.busy);
      try {
        await this.#deliver();
        collector.ack(tuple);
      } catch (error) {
        if (this.#closed) return;
        // On a cluster the holder is most likely this task's predecessor, which Storm is about to end.
        const locked = this.#env.cluster && isLeisterError(error, 'OUTPUT_LOCKED');
        this.#failures.report(
          locked ? new UnreachableError(messageOf(error)) : error,
          this.#txid,
          sinkComponent(this.#name),
        );
        await this.#close();
        collector.fail(tuple);
      } finally {
        this.#partTakenMs = undefined;
        this.#meter.turnTo(undefined);
      }
    });
  }

  async cleanup(): Promise<void> {
    this.#closed = true;
    this.#queue.clear();
    const idle = new AbortController();
    void this.#queue.onIdle().then(() => idle.abort());
    await sleep(this.#env.clock, CLOSE_WAIT_MS, idle.signal);
    await this.#close();
  }

  #isMoving(): boolean {
    const { clock, settings } = this.#env;
    return this.#partTakenMs !== undefined && clock.now() - this.#partTakenMs <= settings.timeoutMs;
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
      this.#partTakenMs = undefined;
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
    const parts = new DeliveryParts(first, pageAt, () => (this.#partTakenMs = clock.now()));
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

import { decode, encode } from '../../base/codec.ts';
import { messageOf, refuse } from '../../base/errors.ts';
import { counted } from '../../base/words.ts';
import { firstName } from '../../contracts/program.ts';
import { takesParts } from '../../contracts/sink-parts.ts';
import type { Sink, SinkContext } from '../../contracts/sink.ts';
import type { Head, OutboxEntry } from '../../contracts/store.ts';
import { callConnector, Fenced } from '../failures.ts';
import type { BatchEnv } from '../protocol.ts';
import { DeliveryParts, rowsOf } from './delivery-parts.ts';
import type { SinkBacklog } from './sink-backlog.ts';

/** A page of the outbox is this share of `leister.batch.mb`, since decoded rows take several times their text. */
const PAGE_SHARE = 1 / 8;

/** The task that a writer works for. */
export interface WriterHost {
  readonly pipeline: string;
  readonly name: string;
  readonly backlog: SinkBacklog;
  /** Aborts when the task is closed. */
  readonly closed: AbortSignal;
  /** Stands around each call of the sink. `what` is such as `open`. */
  call(what: string, run: () => Promise<unknown>): Promise<unknown>;
  onPulse(): void;
  onFlushDue(): void;
}

/** Makes the calls of one sink, and records what it has taken. Its caller makes one call at a time. */
export class SinkWriter {
  owner = '';
  /** The latest that the sink was given. */
  txid = 0;
  /** Whether the sink has asked for a flush and has not had it, and whether its time has come. */
  owesFlush = false;
  isFlushDue = false;
  readonly #env: BatchEnv;
  readonly #sink: Sink<unknown>;
  readonly #host: WriterHost;
  readonly #name: string;
  #context: SinkContext<unknown> | undefined;
  #mark: string | undefined;
  #markOnDelivery: string | undefined;
  #cancelFlush: (() => void) | undefined;

  constructor(env: BatchEnv, sink: Sink<unknown>, host: WriterHost) {
    this.#env = env;
    this.#sink = sink;
    this.#host = host;
    this.#name = host.name;
    host.closed.addEventListener('abort', () => this.#cancelFlush?.());
  }

  /** Opens the sink, unless it is open. */
  async open(): Promise<void> {
    const { store } = this.#env;
    const { backlog, closed } = this.#host;
    this.#mark = await store.sinkMark(this.#name);
    if (this.#context) return;
    const head = await store.head();
    // A run that was taken over while its sink was down must not write when that is back.
    if (head.owner !== this.owner) throw new Fenced();
    await backlog.resume(head);
    if (closed.aborted) return;
    const context = (this.#context = this.#newContext(head));
    await this.#call('open', () => this.#sink.open?.(context));
    await backlog.opened();
  }

  /** Gives the sink its oldest txid. Says how many rows that had, or `undefined` if the outbox is empty. */
  async writeNext(): Promise<number | undefined> {
    const { store, settings, slicer } = this.#env;
    const bytesMax = settings.batchBytes * PAGE_SHARE;
    const entry = await store.nextDelivery(this.#name, { bytesMax });
    if (!entry) return undefined;
    if (slicer) await slicer.bulk();
    const { txid } = entry;
    const context = this.#context;
    if (!context) throw new Fenced();
    this.txid = txid;
    this.#markOnDelivery = undefined;
    const rows = await (entry.next === undefined
      ? this.#write(rowsOf(entry), entry, context)
      : this.#writePages(entry, bytesMax, context));
    await this.#host.backlog.take(txid, () => this.#update({ delivered: txid, mark: this.#markOnDelivery }));
    return rows;
  }

  /** A sink that has never asked is not flushed: it may have a method of that name for its own use. */
  async flush(): Promise<void> {
    const context = this.#context;
    if (!context || !this.owesFlush) return;
    const cancel = this.#cancelFlush;
    context.pulse();
    await this.#call('flush', () => this.#sink.flush!(context));
    cancel?.();
    // The flush may itself have asked for another.
    if (this.#cancelFlush === cancel) this.owesFlush = this.isFlushDue = false;
  }

  async close(): Promise<void> {
    if (!this.#context) return;
    this.#context = undefined;
    try {
      await this.#host.call('close', async () => this.#sink.close?.());
    } catch (error) {
      this.#env.notify({
        kind: 'notice',
        message: `Closing the sink "${this.#name}" failed: ${messageOf(error)}`,
      });
    }
  }

  #call(what: string, run: () => unknown): Promise<unknown> {
    return this.#host.call(what, () => callConnector(`The sink "${this.#name}"`, run));
  }

  /** Says how many rows the sink was given, as `#writePages` does. */
  async #write(
    rows: unknown[],
    { lineage, txid }: OutboxEntry,
    context: SinkContext<unknown>,
  ): Promise<number> {
    const what = `write of txid ${txid} (${counted(rows.length, 'row')})`;
    await this.#call(what, () => this.#sink.write(rows, { lineage, txid }, context));
    return rows.length;
  }

  async #writePages(first: OutboxEntry, bytesMax: number, context: SinkContext<unknown>): Promise<number> {
    const { store } = this.#env;
    const { lineage, txid } = first;
    const pageAt = async (part: number): Promise<OutboxEntry> => {
      const from = { txid, part };
      const page = !this.#host.closed.aborted && (await store.nextDelivery(this.#name, { bytesMax, from }));
      // Another task has delivered the txid, or a restore has numbered its parts anew.
      if (!page || (await store.head()).lineage !== context.lineage) throw new Fenced();
      return page;
    };
    const parts = new DeliveryParts(first, pageAt, context.pulse, this.#env.slicer);
    const sink = this.#sink;
    if (takesParts(sink)) {
      const write = (): unknown => sink.writeParts(parts, { lineage, txid }, context);
      await this.#call(`writeParts of txid ${txid}`, write).finally(() => parts.check());
      return parts.rows;
    }
    const rows: unknown[] = [];
    for await (const part of parts) for (const row of part) rows.push(row);
    return this.#write(rows, first, context);
  }

  #flushIn(delayMs: number): void {
    if (!this.#sink.flush)
      refuse(
        'BAD_PLAN',
        `The sink "${this.#name}" calls flushIn, but has no "flush". A sink that wraps another must pass it on.`,
      );
    this.owesFlush = true;
    this.isFlushDue = false;
    this.#cancelFlush?.();
    if (this.#host.closed.aborted) return;
    this.#cancelFlush = this.#env.clock.setTimer(delayMs, () => {
      this.isFlushDue = true;
      this.#host.onFlushDue();
    });
  }

  /**
   * By this a sink's `open` sees that the state has lost commits, whose txids its target would skip. So the commits
   * that were made while it could not be opened must not count. On a cluster, a replaced task may have delivered some.
   */
  async #committedTxid(head: Head): Promise<number> {
    const { store, cluster } = this.#env;
    const txid = this.#host.backlog.unopenedTxid;
    if (txid === undefined || !cluster) return Math.min(txid ?? Infinity, head.txid);
    return Math.max(txid, (await store.backlog(this.#name))?.firstTxid ?? head.txid);
  }

  #newContext({ lineage, progress }: Head): SinkContext<unknown> {
    const mark = (): unknown => (this.#mark === undefined ? undefined : decode(this.#mark));
    return {
      pipeline: this.#host.pipeline,
      name: firstName(progress.renamed, this.#name),
      lineage,
      get mark() {
        return mark();
      },
      committedTxid: async () => {
        const head = await this.#env.store.head();
        // A successor's deliveries are no sign of lost commits.
        if (head.lineage !== lineage || head.owner !== this.owner) throw new Fenced();
        return this.#committedTxid(head);
      },
      notice: (message) => this.#env.notify({ kind: 'notice', message }),
      record: (next) => this.#update({ mark: encode(next) }),
      recordOnDelivery: (next) => void (this.#markOnDelivery = encode(next)),
      flushIn: (delayMs) => this.#flushIn(delayMs),
      pulse: () => this.#host.onPulse(),
    };
  }

  async #update(change: { delivered?: number; mark?: string }): Promise<void> {
    if (!(await this.#env.store.updateSink(this.owner, this.#name, change))) throw new Fenced();
    this.#mark = change.mark ?? this.#mark;
  }
}

import PQueue from 'p-queue';
import { sleep } from '../../base/clock.ts';
import { decode, encode } from '../../base/codec.ts';
import { isLeisterError, messageOf, UnreachableError } from '../../base/errors.ts';
import type { Sink, SinkContext } from '../../contracts/sink.ts';
import type { Bolt, BoltCollector, TaskContext, Tuple } from '../../core/topology.ts';
import { callConnector, Failures, Fenced } from '../failures.ts';
import { Figure, Meter } from '../meter.ts';
import type { BatchEnv, Deliver, Pulse, Roll } from '../protocol.ts';
import { sinkComponent } from '../wiring.ts';

/** How long an orderly stop waits for a write that is under way. */
const CLOSE_WAIT_MS = 2000;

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
    if (message.kind === 'pulse') return collector.fail(tuple);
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

  async #deliver(): Promise<void> {
    const { store } = this.#env;
    const what = `The sink "${this.#name}"`;
    this.#mark = await store.sinkMark(this.#name);
    if (!this.#context) {
      const context = (this.#context = this.#newContext((await store.head()).lineage));
      await callConnector(what, () => this.#sink.open?.(context));
    }
    const context = this.#context;
    for (let entry; !this.#closed && (entry = await store.nextDelivery(this.#name));) {
      const { lineage, txid } = entry;
      const rows: unknown[] = [];
      for (const part of entry.parts) for (const row of decode(part) as unknown[]) rows.push(row);
      this.#txid = txid;
      this.#markOnDelivery = undefined;
      await callConnector(what, () => this.#sink.write(rows, { lineage, txid }, context));
      await this.#update({ delivered: txid, mark: this.#markOnDelivery });
      this.#meter.add(Figure.rows, rows.length);
    }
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

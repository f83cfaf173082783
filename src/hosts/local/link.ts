import type { MessagePort } from 'node:worker_threads';
import { LeisterError, messageOf } from '../../base/errors.ts';
import { MOVED, type Moving } from '../../base/moved.ts';
import type { Values } from '../../core/topology.ts';
import type { Message, TupleMessage } from '../../engine/messages.ts';
import type { Serializers } from './serializers.ts';

const KINDS = [
  'tuple',
  'ack',
  'init',
  'acked',
  'credit',
  'fail',
  'failed',
  'reset',
  'renewed',
  'probe',
] as const;

/** Cloning an object costs far more than cloning a number, so envelopes travel in one typed array. */
type Batch = readonly [numbers: Float64Array, objects: unknown[]];

interface LinkOptions {
  readonly batchSize: number;
  readonly serializers: Serializers | undefined;
  receive(message: Message): void;
  onError(error: unknown): void;
}

/** One end of the channel between two threads. Messages leave in batches, at the latest in the next microtask. */
export class Link {
  readonly #port: MessagePort;
  readonly #options: LinkOptions;
  #numbers: number[] = [];
  #objects: unknown[] = [];
  #moved: ArrayBuffer[] = [];
  #held = 0;
  sent = 0;
  received = 0;

  constructor(port: MessagePort, options: LinkOptions) {
    this.#port = port;
    this.#options = options;
    port.on('messageerror', options.onError);
    port.on('message', (batch: Batch) => {
      try {
        this.#read(batch);
      } catch (error) {
        options.onError(error);
      }
    });
  }

  send(message: Message): void {
    const numbers = this.#numbers;
    if (message.kind === 'tuple') {
      const { values, stream, trace, edges = [] } = message;
      // First, because it may throw.
      this.#objects.push(this.#options.serializers?.pack(values) ?? values, trace ? [stream, trace] : stream);
      const moved = (values as Moving)[MOVED];
      if (moved) for (const buffer of moved) this.#moved.push(buffer);
      numbers.push(0, message.to, message.from, message.sequence, edges.length);
      for (const half of edges) numbers.push(half);
    } else {
      numbers.push(KINDS.indexOf(message.kind), message.to, message.from);
      if ('sequence' in message) numbers.push(message.sequence);
      else numbers.push(message.rootHigh, message.rootLow, message.xorHigh, message.xorLow);
    }
    this.sent++;
    if (++this.#held >= this.#options.batchSize) this.flush();
    else if (this.#held === 1) queueMicrotask(this.flush);
  }

  readonly flush = (): void => {
    if (this.#held === 0) return;
    const batch: Batch = [new Float64Array(this.#numbers), this.#objects];
    this.#numbers = [];
    this.#objects = [];
    this.#held = 0;
    try {
      this.#port.postMessage(batch, this.#moved.splice(0));
    } catch (cause) {
      const problem = `A tuple cannot go to another thread: ${messageOf(cause)} Send data only.`;
      this.#options.onError(new LeisterError('NOT_SENDABLE', problem, { cause }));
    }
  };

  close(): void {
    this.flush();
    this.#port.close();
  }

  #read([numbers, objects]: Batch): void {
    const { receive, serializers } = this.#options;
    let at = 0;
    let object = 0;
    const int = (): number => numbers[at++]! | 0;
    while (at < numbers.length) {
      const kind = KINDS[int()]!;
      const to = int();
      const from = int();
      this.received++;
      if (kind === 'tuple') {
        const sequence = numbers[at++]!;
        let edges: number[] | undefined;
        for (let left = int(); left > 0; left--) (edges ??= []).push(int());
        const values = (serializers?.unpack(objects[object]) ?? objects[object]) as Values;
        const label = objects[object + 1] as string | [string, TupleMessage['trace']];
        object += 2;
        const stream = typeof label === 'string' ? label : label[0];
        const trace = typeof label === 'string' ? undefined : label[1];
        receive({ kind, to, from, stream, values, edges, sequence, trace });
      } else if (kind === 'credit' || kind === 'probe') receive({ kind, to, from, sequence: numbers[at++]! });
      else receive({ kind, to, from, rootHigh: int(), rootLow: int(), xorHigh: int(), xorLow: int() });
    }
  }
}

// What tasks say to each other. Any of it may be lost, delayed or reordered; none of it may be repeated.
import type { Verdict } from '../core/acker.ts';
import type { Values } from '../core/topology.ts';
import type { TupleTrace } from './trace.ts';

interface Envelope {
  /** Task ids. */
  readonly to: number;
  readonly from: number;
}

export interface TupleMessage extends Envelope {
  readonly kind: 'tuple';
  readonly stream: string;
  readonly values: Values;
  /** Four int32s for each tree that the tuple is in: the root's two halves, then the edge's. */
  readonly edges: readonly number[] | undefined;
  /** Counts the tuples from this sender to this receiver. */
  readonly sequence: number;
  readonly trace: TupleTrace | undefined;
}

/** To an acker, or with a verdict from an acker to a spout. */
export interface TreeMessage extends Envelope {
  readonly kind: 'init' | 'ack' | 'fail' | 'reset' | Verdict;
  readonly rootHigh: number;
  readonly rootLow: number;
  readonly xorHigh: number;
  readonly xorLow: number;
}

/** A `credit` frees a sender's tuples up to `sequence`. A sender that has waited long asks with a `probe`. */
export interface CreditMessage extends Envelope {
  readonly kind: 'credit' | 'probe';
  readonly sequence: number;
}

export type Message = TupleMessage | TreeMessage | CreditMessage;

/** Carries messages to the tasks of other workers, which take them in through `Worker.receive`. */
export interface Transport {
  send(message: Message): void;
  /** A hint that messages held back for batching should leave now. */
  flush?(): void;
}

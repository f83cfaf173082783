// Stored, in `Letter.retry`: a dead letter's way back into a program. Every later release must read what is here.
import { decode } from '../base/codec.ts';
import type { Shape, TimerClock } from './operator.ts';
import type { Reach, Way } from './program.ts';
import type { Letter, StoredTimer } from './store.ts';

export interface Counted {
  /** The states and sinks that have the row already, because some were rebuilt. A retry leaves them out. */
  readonly counted?: readonly string[];
}

export type Retry =
  | ({ readonly at: 'source'; readonly source: string; readonly partition: string } & Counted)
  | NodeRetry
  /** The state keeps what is to be retried, for as long as no later row has taken its place. */
  | { readonly at: 'entry'; readonly name: string; readonly key: string; readonly subkey: string }
  | {
      readonly at: 'timer';
      readonly name: string;
      readonly clock: TimerClock;
      readonly timer: StoredTimer;
      readonly reach?: Reach;
      readonly shape?: Pick<Shape, 'kind' | 'detail'>;
    };

export interface NodeRetry extends Counted {
  readonly at: 'node';
  readonly node: string;
  /** The id of a node that ends a branch through it. A letter without a `way` needs that id to be there still. */
  readonly leaf: string;
  readonly way?: Way;
  /** Under a table or `newValues()`: the encoded key whose value the row was made of. */
  readonly key?: string;
  /** Under `changes()`: a hash of that value. */
  readonly stamp?: number;
  readonly time: number;
  /** For a row that an `eventTime` set aside: the input that it was made of. It is only shown. */
  readonly text?: string;
}

/** `undefined` for a letter that cannot be retried. */
export function retryOf({ retry }: Letter): Retry | undefined {
  return retry === null ? undefined : (decode(retry) as Retry);
}

import type { Operator } from '../../contracts/operator.ts';
import type { Declared, Head, PartitionRecord, StoreReader } from '../../contracts/store.ts';
import type { Wiring } from '../wiring.ts';

/** A state of the program, by the step that owns it. */
export interface OwnedState {
  readonly name: string;
  readonly step: number;
  readonly operator: Operator;
}

/** A program about to run on a state, and what that state holds. */
export interface Deploy {
  readonly wiring: Wiring;
  readonly states: readonly OwnedState[];
  readonly store: StoreReader;
  readonly head: Head;
  readonly reset: readonly string[];
  /** What is stored and stays. Before the first commit, nothing. */
  readonly kept: ReadonlyMap<string, Declared>;
  readonly partitions: readonly PartitionRecord[];
}

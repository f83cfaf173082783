import type { Operator } from '../../contracts/operator.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { StateRecord } from '../../contracts/program.ts';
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
  /** Of the plan with the names that the store goes by, and that plan as it was made. */
  readonly wiring: Wiring;
  readonly planned: Plan;
  readonly states: readonly OwnedState[];
  readonly store: StoreReader;
  readonly head: Head;
  readonly reset: readonly string[];
  /** The states and sinks that a rebuild computes again. */
  readonly rebuilt: readonly string[];
  /** What is stored and stays. Before the first commit, nothing. */
  readonly kept: ReadonlyMap<string, Declared>;
  readonly partitions: readonly PartitionRecord[];
}

/** The record of a state that stays. A state that no run has recorded yet has none. */
export function recordOf({ head, kept }: Deploy, name: string): StateRecord | undefined {
  return kept.has(name) ? head.progress.program?.states.find((state) => state.name === name) : undefined;
}

export async function holdsEntries(store: StoreReader, name: string): Promise<boolean> {
  for await (const page of store.query(name, { limit: 1 })) if (page.length > 0) return true;
  return false;
}

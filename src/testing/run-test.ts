import { preview } from '../core/errors.ts';
import { offerNearest } from '../core/nearest.ts';
import { FAULT_KINDS } from '../hosts/simulator/faults.ts';
import type { Fault } from '../hosts/simulator/faults.ts';
import type { Pipeline } from '../pipeline/types.ts';
import {
  checkNames,
  checkRows,
  checkWhole,
  partitionsOf,
  refuse,
  sourceNames,
  subjectOf,
} from './options.ts';
import type { CommonOptions, Rows } from './options.ts';
import { runTrial } from './trial.ts';
import type { TestResult } from './trial.ts';

export interface TestOptions extends CommonOptions {
  /** By source: its rows, or an object of rows by partition. A source that is left out is empty. */
  readonly inputs: Readonly<Record<string, Rows>>;
  /** The most rows that one batch takes from a partition. */
  readonly batchSize?: number;
  readonly workers?: number;
  readonly faults?: readonly Fault[];
}

/** Runs a pipeline on the given rows in the simulator. Its own sources, sinks and state are not touched. */
export async function runTest(pipeline: Pipeline | URL, options: TestOptions): Promise<TestResult> {
  const { subject, plan } = await subjectOf(pipeline, options, ['batchSize', 'workers', 'faults']);
  const { batchSize, workers = 1, faults = [], seed = 0 } = options;
  checkWhole(batchSize, 'batchSize', 1);
  checkWhole(workers, 'workers', 1, 64);
  checkFaults(faults);
  const given = new Map(Object.entries(options.inputs));
  const inputs = Object.fromEntries(
    sourceNames(plan).map((name) => [name, partitionsOf(checkRows(given.get(name) ?? [], name), name)]),
  );
  const { result, error } = await runTrial(subject, { inputs, batchSize, workers, faults, seed });
  if (!result) throw error;
  return result;
}

function checkFaults(faults: readonly Fault[]): void {
  if (!Array.isArray(faults) || !faults.every((fault) => typeof (fault as Fault | null)?.kind === 'string')) {
    refuse(
      `"faults" is ${preview(faults)}, but must be a list such as [{ kind: 'crash-after-commit', txid: 2 }].`,
    );
  }
  for (const fault of faults as readonly Fault[]) {
    if (!FAULT_KINDS.includes(fault.kind)) {
      refuse(
        `${JSON.stringify(fault.kind)} is not a kind of fault. ${offerNearest(fault.kind, FAULT_KINDS)}`,
      );
    }
    checkNames(fault, ['kind', 'txid', 'skip', 'variant'], 'a field of a fault');
    checkWhole(fault.txid, 'txid', 1);
    checkWhole(fault.skip, 'skip', 0);
    checkWhole(fault.variant, 'variant', 0);
  }
}

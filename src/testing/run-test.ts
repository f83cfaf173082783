import { preview, refuse } from '../base/errors.ts';
import { offerNearest } from '../base/nearest.ts';
import type { Pipeline } from '../pipeline/types.ts';
import { ACTION_KINDS, type Action } from './actions.ts';
import { checkNames, checkRows, checkWhole, partitionsOf, sourceNames, subjectOf } from './options.ts';
import type { CommonOptions, Rows } from './options.ts';
import { FAULT_KINDS, PERIODS } from './simulator/faults.ts';
import { runTrial, type Fault, type TestResult } from './trial.ts';

export interface TestOptions extends CommonOptions {
  /** By source: its rows, or an object of rows by partition. A source that is left out is empty. */
  readonly inputs: Readonly<Record<string, Rows>>;
  /** The most rows that one batch takes from a partition. */
  readonly batchSize?: number;
  readonly workers?: number;
  readonly faults?: readonly Fault[];
  /** What an operator does, in order. The rows that they leave are read last. */
  readonly actions?: readonly Action[];
}

/** Runs a pipeline on the given rows in the simulator. Its own sources, sinks and state are not touched. */
export async function runTest(pipeline: Pipeline | URL, options: TestOptions): Promise<TestResult> {
  const { subject, plan } = await subjectOf(pipeline, options, ['batchSize', 'workers', 'faults', 'actions']);
  const { batchSize, workers = 1, faults = [], actions = [], seed = 0 } = options;
  checkWhole(batchSize, 'batchSize', 1);
  checkWhole(workers, 'workers', 1, 64);
  checkActions(actions);
  checkFaults(faults, actions.length + 1);
  const given = new Map(Object.entries(options.inputs));
  const inputs = Object.fromEntries(
    sourceNames(plan).map((name) => [name, partitionsOf(checkRows(given.get(name) ?? [], name), name)]),
  );
  const { result, error } = await runTrial(subject, { inputs, batchSize, workers, faults, actions, seed });
  if (!result) throw error;
  return result;
}

function checkList(list: unknown, option: string, kinds: readonly string[], example: string): void {
  if (!Array.isArray(list) || !list.every((item) => typeof (item as Fault | null)?.kind === 'string')) {
    refuse('USAGE', `"${option}s" is ${preview(list)}, but must be a list such as [${example}].`);
  }
  for (const { kind } of list as { kind: string }[]) {
    if (!kinds.includes(kind))
      refuse('USAGE', `${JSON.stringify(kind)} is not a kind of ${option}. ${offerNearest(kind, kinds)}`);
  }
}

function checkFaults(faults: readonly Fault[], parts: number): void {
  checkList(faults, 'fault', FAULT_KINDS, `{ kind: 'crash-after-commit', txid: 2 }`);
  for (const fault of faults) {
    checkNames(fault, ['kind', 'txid', 'skip', 'variant', 'during', 'part'], 'a field of a fault');
    checkWhole(fault.txid, 'txid', 1);
    checkWhole(fault.skip, 'skip', 0);
    checkWhole(fault.variant, 'variant', 0);
    checkWhole(fault.part, 'part', 1, parts);
    if (fault.during !== undefined && !Object.hasOwn(PERIODS, fault.during)) {
      refuse(
        'USAGE',
        `"during" is ${preview(fault.during)}, but must be one of ${Object.keys(PERIODS).join(', ')}.`,
      );
    }
  }
}

function checkActions(actions: readonly Action[]): void {
  checkList(actions, 'action', ACTION_KINDS, `{ kind: 'drain', rows: 2 }`);
  for (const action of actions) {
    const { kind, rows, after, ms } = action;
    const own = kind === 'clock' ? ['ms'] : kind === 'stop' || kind === 'restore' ? ['after'] : [];
    checkNames(action, ['kind', 'rows', ...own], `a field of the action "${kind}"`);
    checkWhole(rows, 'rows', 0);
    checkWhole(after, 'after', 0);
    checkWhole(ms, 'ms', 0, Number.MAX_SAFE_INTEGER);
    if (kind === 'clock' && ms === undefined)
      refuse(
        'USAGE',
        `The action "clock" needs the length of its jump, as in { kind: 'clock', ms: 60_000 }.`,
      );
  }
}

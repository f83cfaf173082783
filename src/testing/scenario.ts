// What fast-check generates and shrinks: input, partitions, batch cuts, workers, faults and actions together.
import fc from 'fast-check';
import { ACTION_KINDS, type Action, type ActionKind } from './actions.ts';
import { checkRows, isFlat, partitionsOf, type Rows } from './options.ts';
import { FAULT_KINDS, FAULTS, type FaultKind } from './simulator/faults.ts';
import { CUTTING_BITS, type Fault, type Move, type Schedule } from './trial.ts';

export interface Scenario {
  /** `batch` is taken modulo the number of batches, so that a fault still strikes as the input shrinks. */
  readonly faults: readonly { kind: FaultKind; batch: number; skip: number; variant: number }[];
  /** `eighths` of the longest partition come first. `variant` picks the moment, or the length of a jump. */
  readonly actions?: readonly { kind: ActionKind; eighths: number; variant: number }[];
  /** The percentage of the longest partition that a former program reads. */
  readonly upgrade?: number;
  readonly workers: number;
  /** Row `i` of a plain array goes to partition `deal[i % deal.length]`. */
  readonly deal: readonly number[];
  readonly inputs: Readonly<Record<string, unknown>>;
  readonly batchSize: number;
  readonly lockstep: boolean;
  readonly seed: number;
}

const FAULTS_MAX = 6;
/** A latecomer waits for up to so many points, which spans a recovery and a batch or two. */
const VARIANT_MAX = 150;
const ACTIONS_MAX = 4;
/** These can strike before there are tasks. */
const START_FAULTS: readonly FaultKind[] = ['crash', 'rescale', 'store-error'];

export function scenarios(
  inputs: Readonly<Record<string, fc.Arbitrary<unknown>>>,
  limits: { partitions: number; lockstep: boolean; actions: readonly ActionKind[]; upgrade?: boolean },
): fc.Arbitrary<Scenario> {
  // Halving these numbers gives another schedule, not a simpler one, so `simplifications` tries only zero.
  const fault = fc.record({
    kind: fc.constantFrom(...FAULT_KINDS),
    batch: fc.noShrink(fc.nat(59)),
    skip: fc.noShrink(fc.nat(59)),
    variant: fc.noShrink(fc.nat(VARIANT_MAX)),
  });
  const deal = fc.array(fc.nat(limits.partitions - 1), { minLength: 2, maxLength: 6 });
  // Bias towards small numbers would spend most early runs on the first few kinds of fault.
  return fc.record({
    faults: fc.noBias(fc.array(fault, { maxLength: FAULTS_MAX })),
    workers: fc.noBias(fc.integer({ min: 1, max: 3 })),
    deal: fc.noBias(fc.oneof({ withCrossShrink: true }, fc.constant([]), deal)),
    inputs: fc.record(inputs),
    batchSize: fc.noBias(fc.constantFrom(1, 2, 3, 5, 100)),
    lockstep: limits.lockstep ? fc.noBias(fc.nat(2)).map((n) => n === 2) : fc.constant(false),
    seed: fc.noShrink(fc.noBias(fc.nat(2 ** 20 - 1))),
    // Left out rather than empty, since drawing it would change what a seed gives.
    ...(limits.actions.length > 0 && { actions: actionsOf(limits.actions) }),
    ...(limits.upgrade && { upgrade: fc.noBias(fc.integer({ min: 1, max: 90 })) }),
  }) as fc.Arbitrary<Scenario>;
}

function actionsOf(kinds: readonly ActionKind[]): fc.Arbitrary<Scenario['actions']> {
  const action = fc.record({
    kind: fc.constantFrom(...kinds),
    eighths: fc.nat(5),
    variant: fc.noShrink(fc.nat(2 * VARIANT_MAX)),
  });
  return fc.noBias(fc.array(action, { maxLength: ACTIONS_MAX }));
}

/** Scenarios that are one step simpler. */
export function* simplifications(scenario: Scenario): Generator<Scenario> {
  const { faults, workers, deal, batchSize, seed, lockstep, actions = [] } = scenario;
  if (batchSize > 1) yield { ...scenario, batchSize: 1 };
  for (const index of faults.keys()) yield { ...scenario, faults: faults.toSpliced(index, 1) };
  for (const [index, action] of actions.entries()) {
    yield { ...scenario, actions: actions.toSpliced(index, 1) };
    if (action.kind !== ACTION_KINDS[0])
      yield { ...scenario, actions: actions.with(index, { ...action, kind: ACTION_KINDS[0]! }) };
    if (action.variant > 0) yield { ...scenario, actions: actions.with(index, { ...action, variant: 0 }) };
  }
  if (workers > 1) yield { ...scenario, workers: 1 };
  if (workers > 2) yield { ...scenario, workers: workers - 1 };
  if (deal.length > 0) yield { ...scenario, deal: [] };
  if (lockstep) yield { ...scenario, lockstep: false };
  if (seed !== 0) yield { ...scenario, seed: 0 };
  const plainest = FAULT_KINDS.slice(0, 2);
  for (const [index, fault] of faults.entries()) {
    const kinds = plainest.includes(fault.kind)
      ? []
      : plainest.map((kind) => ({ kind, skip: 0, variant: 0 }));
    const zeros = (['batch', 'skip', 'variant'] as const).filter((field) => fault[field] > 0);
    for (const change of [...kinds, ...zeros.map((field) => ({ [field]: 0 }))]) {
      yield { ...scenario, faults: faults.with(index, { ...fault, ...change }) };
    }
  }
}

/**
 * The run with faults, and the one that it must equal. That one takes everything in a single batch on one worker.
 * In lockstep both take one row a batch on the same workers instead, so they are cut and ordered alike, and even
 * results that depend on cuts or arrival order must agree. `jumpsMs` are the lengths that a jump may have.
 */
export function schedulesOf(
  scenario: Scenario,
  drain: boolean,
  jumpsMs: readonly number[] = [],
): { faulty: Schedule; reference: Schedule } {
  const { workers, lockstep, deal } = scenario;
  const inputs = Object.fromEntries(
    Object.entries(scenario.inputs).map(([name, rows]) => [name, dealt(checkRows(rows, name), name, deal)]),
  );
  const batchSize = lockstep ? 1 : scenario.batchSize;
  const seed = lockstep ? scenario.seed & ~CUTTING_BITS : scenario.seed;
  const lengths = Object.values(inputs).flatMap((partitions) =>
    Object.values(partitions).map((p) => p.length),
  );
  const longest = Math.max(0, ...lengths);
  const drawn = (scenario.actions ?? []).map(({ kind, eighths, variant }): Action => {
    const rows = Math.ceil((longest * eighths) / 8);
    if (kind === 'clock') return { kind, rows, ms: jumpsMs[variant % jumpsMs.length] ?? 0 };
    const isMidRun = (kind === 'stop' || kind === 'restore') && variant % 4 > 0;
    return isMidRun ? { kind, rows, after: (variant >> 1) * workers } : { kind, rows };
  });
  const actions: Move[] = scenario.upgrade
    ? [{ kind: 'upgrade', rows: Math.ceil((longest * scenario.upgrade) / 100) }, ...drawn]
    : drawn;
  const parts = actions.length + 1;
  const rowsLeft = Math.max(0, longest - actions.reduce((sum, { rows }) => sum + rows!, 0));
  const faults = scenario.faults
    .filter(({ kind }) => !(lockstep && (kind === 'rescale' || kind === 'recut')))
    .filter(({ kind }) => drain || kind !== 'crash-in-drain')
    .map(({ kind, batch, skip, variant }): Fault => {
      const index = batch % parts;
      const part = parts > 1 && { part: index + 1 };
      // Most actions have two starts, and the second is the one that resets or follows a restore.
      if (part && START_FAULTS.includes(kind) && variant % 3 === 1)
        return { kind, ...part, during: 'start', skip: skip % 20, variant };
      const batches = Math.max(1, Math.ceil((actions[index]?.rows ?? rowsLeft) / batchSize));
      // The run that an action makes comes after the part's own batches.
      const txids = batches + (actions[index] ? 1 : 0);
      return {
        kind,
        ...part,
        txid: 1 + (Math.floor(batch / parts) % txids),
        skip: (skip * workers) % (FAULTS[kind].chances * (FAULTS[kind].chances > 1 ? workers : 1)),
        variant,
      };
    });
  const faulty = { inputs, batchSize, workers, faults, actions, seed };
  const calm = { faults: [], ...thatMatter(actions, lockstep) };
  return { faulty, reference: lockstep ? { ...faulty, ...calm } : { inputs, workers: 1, seed: 0, ...calm } };
}

/**
 * The actions that rightly change results. A stop and a restore must not, and after a reset all is as in a first run
 * at that time of day. In lockstep the runs must still end at the same rows, as each ends with a batch of its own.
 */
function thatMatter(all: readonly Move[], lockstep: boolean): Pick<Schedule, 'actions' | 'laterMs'> {
  const lastReset = all.findLastIndex(({ kind }) => kind === 'reset');
  const actions: Move[] = [];
  let [rows, laterMs] = [0, 0];
  for (const [index, action] of all.entries()) {
    rows += action.rows ?? 0;
    if (index < lastReset) {
      laterMs += action.ms ?? 0;
      continue;
    }
    const matters = ['drain', 'retry', 'clock', 'upgrade'].includes(action.kind);
    if (!matters && !lockstep) continue;
    actions.push(matters ? { ...action, rows } : { kind: 'stop', rows });
    rows = 0;
  }
  return { actions, laterMs };
}

function dealt(rows: Rows, source: string, deal: readonly number[]): ReturnType<typeof partitionsOf> {
  const count = Math.max(0, ...deal) + 1;
  if (!isFlat(rows) || count === 1) return partitionsOf(rows, source);
  return Object.fromEntries(
    Array.from({ length: count }, (_, index) => [
      `${source}-${index + 1}`,
      rows.filter((_, i) => deal[i % deal.length] === index),
    ]),
  );
}

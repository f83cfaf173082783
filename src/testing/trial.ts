// One schedule, simulated from empty state to the end of the input, and what it left behind.
import { decode } from '../base/codec.ts';
import type { Key } from '../base/key.ts';
import type { Settings } from '../batch/settings.ts';
import type { Plan } from '../contracts/plan.ts';
import type { LetterReason, Stored } from '../contracts/store.ts';
import { isState } from '../contracts/stored.ts';
import { queryShown } from '../inspect/shown.ts';
import { ACTIONS, type Action, type Outcome } from './actions.ts';
import { deploy, underFormerNames, type DeployOptions } from './deploy.ts';
import { inject, type Fault as RunFault, type FaultKind } from './simulator/faults.ts';
import { Simulation, type Happening } from './simulator/simulation.ts';
import type { Inputs } from './simulator/world.ts';

export interface Fault extends RunFault {
  /** It is armed from the rows of this action until those of the next. Default 1; the last part follows them all. */
  readonly part?: number;
}

export interface StateEntry {
  readonly key: Key;
  readonly value: unknown;
  /** Of a window that is still open. */
  readonly start?: number;
  readonly end?: number;
}

export interface DeadLetter {
  readonly reason: LetterReason;
  /** The partition and the row's number in it, from 1, as in `text:3`. */
  readonly origin: string;
  readonly cause: string;
  readonly row: unknown;
}

export interface TestResult {
  /** What `leister query` would show, by name. */
  readonly states: Record<string, StateEntry[]>;
  /** Every row once, in the order of delivery. */
  readonly sinks: Record<string, unknown[]>;
  readonly deadLetters: DeadLetter[];
}

/** The program that runs until an upgrade, and how the next is deployed. */
export interface Former {
  plan(): Plan;
  readonly deploy: Required<DeployOptions>;
}

/** An upgrade comes before all other actions. */
export type Move = Omit<Action, 'kind'> & { readonly kind: Action['kind'] | 'upgrade' };

/** What all the runs of one test share. */
export interface Subject {
  plan(): Plan;
  readonly former?: Former;
  readonly drain: boolean;
  readonly onError: Settings['onError'];
  readonly nowMs: number;
  /** Lets the time of day pass, so that results which follow the clock differ from run to run. */
  readonly runningClock?: boolean;
}

export interface Schedule {
  readonly inputs: Inputs;
  readonly batchSize?: number | undefined;
  readonly workers: number;
  readonly faults: readonly Fault[];
  readonly actions?: readonly Move[];
  /** The new program is deployed by a run of its own, which reads nothing. */
  readonly showsUpgrade?: boolean;
  /** It starts so long after the subject's time of day. */
  readonly laterMs?: number;
  /** Decides the races, and by its low bits which limits are made tight. */
  readonly seed: number;
}

export interface Trial {
  /** Absent if the run failed. */
  readonly result?: TestResult;
  readonly error?: unknown;
  /** The operator at which each dead letter arose. */
  readonly letterOperators: readonly string[];
  readonly history: readonly Happening[];
  readonly struck: readonly FaultKind[];
  /** Of each action, as far as it came. */
  readonly outcomes: readonly Outcome[];
  /** A task left timers that were due for a later batch. */
  readonly wasFiringCut: boolean;
  /** What was committed once the new program was deployed, if the schedule asks. */
  readonly atUpgrade?: TestResult | undefined;
  /** How many rows the former program read, and what the runs after it warned of. */
  readonly formerRows: number;
  readonly warnings: readonly string[];
}

/** The bit of a seed that limits a batch to a few timers, and sometimes to a few bytes. */
export const FIRING_BIT = 0b010;
/** The bits of a seed that can move a batch's boundaries, even at one row a batch. */
export const CUTTING_BITS = 0b011;

/** Small inputs reach eviction, paging, cuts and bounded firing only under small limits. */
function limitsOf(seed: number): Partial<Settings> {
  return {
    overlap: (seed & 0b001) !== 0,
    ...(seed & FIRING_BIT ? { firesMax: 1 + ((seed >> 4) & 3) } : {}),
    ...(seed & FIRING_BIT && (seed >> 9) & 1 ? { batchBytes: 600 } : {}),
    ...(seed & 0b100 ? { cacheBytes: 1 + ((seed >> 6) & 3) * 200 } : {}),
    ...(seed & 0b1000 ? { chunkRowsMax: 1 + ((seed >> 8) & 1) } : {}),
  };
}

export async function runTrial(subject: Subject, schedule: Schedule): Promise<Trial> {
  const { plan, drain, onError, runningClock } = subject;
  const { batchSize, workers, faults, actions = [], laterMs = 0, seed } = schedule;
  const settings = { ...limitsOf(seed), onError, ...(batchSize === undefined ? {} : { batchSize }) };
  const nowMs = subject.nowMs + laterMs;
  const former = actions[0]?.kind === 'upgrade' ? subject.former! : undefined;
  const sim = new Simulation({
    plan: former?.plan ?? plan,
    inputs: {},
    workers,
    seed,
    settings,
    nowMs,
    stillClock: !runningClock,
  });
  const upgrade = { events: Infinity, formerRows: 0, atUpgrade: undefined as TestResult | undefined };
  const struck: FaultKind[][] = [];
  const outcomes: Outcome[] = [];
  const told = (): Omit<Trial, 'letterOperators'> => ({
    history: sim.history,
    struck: struck.flat(),
    outcomes,
    wasFiringCut: 'firing' in sim.limitsMet || 'batch bytes' in sim.limitsMet,
    atUpgrade: upgrade.atUpgrade,
    formerRows: upgrade.formerRows,
    warnings: sim.events
      .slice(upgrade.events)
      .flatMap((event) =>
        event.kind === 'notice' && event.message.startsWith('WARNING') ? event.message : [],
      ),
  });
  try {
    for (const [index, inputs] of partsOf(subject, schedule).entries()) {
      const action = actions[index];
      const before = sim.world.rows;
      sim.world.append(former && index === 0 ? underFormerNames(inputs, former.deploy.rename) : inputs);
      const rows = sim.world.rows - before;
      if (actions.length > 0) sim.note(`A run starts, with ${rows} new row${rows === 1 ? '' : 's'} to read.`);
      const own = faults.filter(({ part = 1 }) => part === index + 1);
      struck.push(inject(sim, own));
      if (action?.kind === 'upgrade') {
        await sim.finish();
        upgrade.events = sim.events.length;
        upgrade.formerRows = (await sim.world.store.head()).rows;
        outcomes.push('moot');
        sim.note('The new program is deployed.');
        deploy(sim, plan, former!.deploy);
        // A savepoint that came before the deploy would lose its options.
        if (schedule.showsUpgrade || actions.length > 1) await sim.finish();
        if (schedule.showsUpgrade) upgrade.atUpgrade = (await resultOf(sim)).result;
      } else if (action) outcomes.push(await ACTIONS[action.kind](sim, action as Action));
    }
    sim.settings = { ...sim.settings, drain };
    await sim.finish();
    return { ...told(), ...(await resultOf(sim)) };
  } catch (error) {
    return { ...told(), error, letterOperators: [] };
  } finally {
    await sim.close();
  }
}

/**
 * The rows that come before each action, and the rest. Every partition is there from the start, and so is the whole
 * of a lookup table, since results rightly depend on when those appear.
 */
function partsOf(subject: Subject, { inputs, actions = [] }: Schedule): Inputs[] {
  if (actions.length === 0) return [inputs];
  const tables = [...subject.plan().sources, ...(subject.former?.plan().sources ?? [])].flatMap(
    ({ name, bootstrap }) => (bootstrap ? name : []),
  );
  let end = 0;
  return [...actions, { rows: Infinity }].map(({ rows: count = 0 }, index) => {
    const start = end;
    end += count;
    const cut = (source: string, rows: readonly unknown[]): readonly unknown[] =>
      !tables.includes(source) ? rows.slice(start, end) : index === 0 ? rows : [];
    return Object.fromEntries(
      Object.entries(inputs).map(([source, partitions]) => [
        source,
        Object.fromEntries(Object.entries(partitions).map(([id, rows]) => [id, cut(source, rows)])),
      ]),
    );
  });
}

const valueOf = (stored: Stored): unknown => (typeof stored === 'number' ? stored : decode(stored));

/** What is committed now. */
export async function resultOf(sim: Simulation): Promise<{ result: TestResult; letterOperators: string[] }> {
  const { store, sinks } = sim.world;
  const states = new Map<string, StateEntry[]>();
  for (const { name, kind } of await store.catalog()) {
    if (!isState({ kind })) continue;
    const entries: StateEntry[] = [];
    for await (const page of queryShown(store, name, {}, kind)) {
      for (const { key, value, start, end } of page) {
        const window = start === null || end === null ? {} : { start, end };
        entries.push({ key: decode(key) as Key, value: valueOf(value), ...window });
      }
    }
    states.set(name, entries);
  }
  const letters = await store.letters({ afterId: 0, limit: 2 ** 31 });
  return {
    result: {
      states: Object.fromEntries(states),
      sinks: Object.fromEntries([...sinks].map(([name, rows]) => [name, [...rows]])),
      deadLetters: letters.map(({ reason, origin, cause, row }) => ({
        reason,
        origin,
        cause,
        row: decode(row),
      })),
    },
    letterOperators: letters.map(({ operator }) => operator),
  };
}

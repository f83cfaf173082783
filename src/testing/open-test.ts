import PQueue from 'p-queue';
import { parseDuration, type Duration } from '../base/duration.ts';
import { refuse } from '../base/errors.ts';
import { checkOptions } from '../base/options.ts';
import type { Outlook } from '../batch/protocol.ts';
import { Wiring } from '../batch/wiring.ts';
import type { Plan } from '../contracts/plan.ts';
import type { Pipeline } from '../pipeline/types.ts';
import { checkDeploy, deploy, DEPLOY_OPTIONS, type DeployOptions } from './deploy.ts';
import { nextDue } from './next-due.ts';
import {
  checkNames,
  checkRows,
  checkWhole,
  isFlat,
  partitionsOf,
  plannerOf,
  sourceNames,
} from './options.ts';
import { subjectOf, type CommonOptions, type Rows } from './options.ts';
import { Simulation } from './simulator/simulation.ts';
import { copyOf } from './simulator/world.ts';
import { resultOf, type Subject, type TestResult } from './trial.ts';

export interface OpenOptions extends Omit<CommonOptions, 'drain'> {
  /** By source: rows that are there before the run starts, as those of a lookup table must be. */
  readonly inputs?: Readonly<Record<string, Rows>>;
  /** The most rows that one batch takes from a partition. */
  readonly batchSize?: number;
  readonly workers?: number;
}

/** A run that follows its input. Calls take their turns, and each resolves once all that is due is delivered. */
export interface OpenTest {
  /** The time of day, in epoch milliseconds. */
  readonly now: number;
  /** Adds rows to a source: an array, or an object of rows by partition. */
  send(source: string, rows: Rows): Promise<void>;
  /** Moves the clock, and stops at each moment on the way at which something is due. */
  advance(duration: Duration): Promise<void>;
  /** A crash, and then this program or the same one. If the state refuses it, the former program goes on. */
  restart(program?: Pipeline | URL, options?: DeployOptions): Promise<void>;
  /** What is committed, without a drain. The sinks have their rows since `openTest`. */
  results(): Promise<TestResult>;
  close(): Promise<void>;
}

const OPTIONS = ['inputs', 'args', 'onError', 'now', 'seed', 'batchSize', 'workers'];
/** In the simulator's own time, which is not the test's clock. */
const DELIVERY_POLL_MS = 20;

/** Starts a pipeline in the simulator, on a clock that the test moves. Its own sources, sinks and state are not touched. */
export async function openTest(pipeline: Pipeline | URL, options: OpenOptions = {}): Promise<OpenTest> {
  checkOptions(options, OPTIONS, 'openTest');
  const { inputs = {}, args } = options;
  const { subject } = await subjectOf(pipeline, { ...options, inputs }, OPTIONS);
  checkWhole(options.batchSize, 'batchSize', 1);
  checkWhole(options.workers, 'workers', 1, 64);
  const run = new FollowingRun(subject, options);
  try {
    for (const [source, rows] of Object.entries(inputs)) run.append(source, copied(source, rows));
    await run.settle();
  } catch (error) {
    await run.sim.close();
    throw error;
  }

  const turns = new PQueue({ concurrency: 1 });
  let isClosed = false;
  const inTurn = <T>(call: string, work: () => Promise<T>): Promise<T> => {
    if (isClosed) refuse('USAGE', `${call} was called after close. Start another test with openTest.`);
    return turns.add(work) as Promise<T>;
  };
  return {
    get now() {
      return run.sim.nowMs;
    },
    async send(source, rows) {
      const own = copied(source, rows);
      return inTurn('send', async () => {
        run.append(source, own);
        await run.settle();
      });
    },
    async advance(duration) {
      const durationMs = parseDuration(duration, 'The argument of advance');
      return inTurn('advance', () => run.advance(durationMs));
    },
    async restart(program, given = {}) {
      checkOptions(given, DEPLOY_OPTIONS, 'restart, after its program,');
      const checked = checkDeploy(given);
      return inTurn('restart', async () =>
        run.restart(program === undefined ? undefined : await plannerOf(program, args), checked),
      );
    },
    results: async () => inTurn('results', async () => (await resultOf(run.sim)).result),
    async close() {
      isClosed = true;
      await turns.add(() => run.sim.close());
    },
  };
}

/** The caller may go on to change its rows. */
function copied(source: string, given: unknown): Rows {
  const rows = checkRows(given, source);
  if (isFlat(rows)) return rows.map(copyOf);
  return Object.fromEntries(Object.entries(rows).map(([id, own]) => [id, own.map(copyOf)]));
}

/** The simulation runs only inside a call. Between calls its coordinator is held, so nothing is left on the event loop. */
class FollowingRun {
  readonly sim: Simulation;
  /** A plain array's partition is named after its source, and stays the same one through a rename. */
  readonly #firstNames = new Map<string, string>();
  #plan: () => Plan;
  #wiring: Wiring;
  #startMs = 0;
  #rest: { outlook: readonly Outlook[]; wake(): void } | undefined;

  constructor({ plan, onError, nowMs }: Subject, { seed = 0, workers, batchSize = Infinity }: OpenOptions) {
    this.#plan = plan;
    this.#wiring = new Wiring(plan());
    this.sim = new Simulation({
      ...{ plan, inputs: {}, seed, workers, nowMs },
      settings: { follow: true, onError, batchSize },
      stillClock: true,
      rest: (outlook) => new Promise((wake) => (this.#rest = { outlook, wake })),
    });
  }

  append(source: string, rows: Rows): void {
    const { plan } = this.#wiring;
    checkNames({ [source]: true }, sourceNames(plan), `a source of "${plan.name}"`);
    this.sim.world.append({ [source]: partitionsOf(rows, this.#firstNames.get(source) ?? source) });
  }

  /** Lets so long pass, and runs until nothing is left to do. A run that an error has stopped is started again. */
  async settle(afterMs = 0): Promise<void> {
    const { sim } = this;
    const rest = this.#rest;
    this.#rest = undefined;
    sim.pass(afterMs);
    if (sim.process) rest?.wake();
    else {
      this.#startMs = sim.nowMs;
      sim.start();
    }
    await sim.runUntil(() => this.#rest !== undefined);
    while (await this.#owesRows()) await sim.runForMs(DELIVERY_POLL_MS);
  }

  async advance(durationMs: number): Promise<void> {
    const { sim } = this;
    const endMs = sim.nowMs + durationMs;
    if (!sim.process) await this.settle();
    while (sim.nowMs < endMs) {
      const rest = { nowMs: sim.nowMs, startMs: this.#startMs, outlook: this.#rest!.outlook };
      await this.settle(Math.min(endMs, await nextDue(this.#wiring, sim.world.store, rest)) - sim.nowMs);
    }
  }

  async restart(plan: (() => Plan) | undefined, options: Required<DeployOptions>): Promise<void> {
    const { sim } = this;
    const former = { plan: this.#plan, wiring: this.#wiring };
    if (plan) [this.#plan, this.#wiring] = [plan, new Wiring(plan())];
    sim.kill();
    const takeBack = deploy(sim, this.#plan, options);
    const told = sim.events.length;
    try {
      await this.settle();
    } catch (error) {
      const wasAccepted = sim.events.slice(told).some(({ kind }) => kind === 'recovered');
      if (!wasAccepted) {
        [this.#plan, this.#wiring] = [former.plan, former.wiring];
        sim.kill();
        sim.deploy(former.plan);
        takeBack();
      }
      throw error;
    } finally {
      for (const [old, name] of this.#plan === former.plan ? [] : Object.entries(options.rename))
        this.#firstNames.set(name, this.#firstNames.get(old) ?? old);
    }
  }

  async #owesRows(): Promise<boolean> {
    const { sinks } = this.#wiring.plan;
    if (sinks.length === 0) return false;
    const { undelivered } = await this.sim.world.store.counts();
    return undelivered.some(({ sink }) => sinks.some(({ name }) => name === sink));
  }
}

// What an operator does between the parts of the input, as plain data, and how a simulation takes it.
import { formatDuration } from '../base/duration.ts';
import type { Settings } from '../batch/settings.ts';
import type { Simulation } from './simulator/simulation.ts';

export type ActionKind = 'stop' | 'restore' | 'reset' | 'retry' | 'drain' | 'clock';

export interface Action {
  readonly kind: ActionKind;
  /** So many more rows of each partition arrive first. Default 0. */
  readonly rows?: number;
  /** Of `stop` and `restore`: the calls and messages before the stop or the savepoint. Default: the whole run. */
  readonly after?: number;
  /** Of `clock`: how far it jumps. */
  readonly ms?: number;
}

/** `passed`: a retried letter went through. `changed`: one came back as another, such as a late one. */
export type Outcome = 'moot' | 'taken' | 'changed' | 'passed';

type Take = (sim: Simulation, action: Action) => Promise<Outcome>;

/** Each reads the rows that have arrived to their end. Simplest first, which is the way a failure shrinks. */
export const ACTIONS: Readonly<Record<ActionKind, Take>> = {
  async stop(sim, { after }) {
    if (await runPartly(sim, after)) {
      sim.note('The run is stopped, and started again.');
      await sim.stop();
      await sim.finish();
    }
    return 'taken';
  },

  async restore(sim, { after }) {
    const isRunning = await runPartly(sim, after);
    const savepoint = await sim.savepoint();
    sim.note(`A savepoint is taken at txid ${savepoint.txid}.`);
    if (isRunning) await sim.finish();
    sim.note('The savepoint is restored, and the sinks go back with it.');
    await sim.restore(savepoint);
    await sim.finish();
    return 'taken';
  },

  async reset(sim) {
    await sim.finish();
    const { store, sinks } = sim.world;
    sim.note('Every name is reset, the sinks are emptied, and the dead letters are purged.');
    sim.reset((await store.catalog()).map(({ name }) => name));
    for (const rows of sinks.values()) rows.length = 0;
    await store.purgeLetters({});
    await sim.finish();
    return 'taken';
  },

  async retry(sim) {
    await sim.finish();
    const before = await lettersOf(sim);
    if (!before.some(({ reason }) => reason === 'error' || reason === 'unreadable')) return 'moot';
    sim.note('The dead letters are retried.');
    await finishWith(sim, 'retryDeadLetters');
    const after = await lettersOf(sim);
    const isSame = (field: 'operator' | 'reason'): boolean =>
      new Set([before, after].map((letters) => `${letters.map((letter) => letter[field]).sort()}`)).size ===
      1;
    if (!isSame('operator')) return 'passed';
    return isSame('reason') ? 'taken' : 'changed';
  },

  async drain(sim) {
    let outcome: Outcome = 'moot';
    const remove = sim.intercept(() => void (sim.world.audit.draining && (outcome = 'taken')));
    sim.note('The next run drains.');
    await finishWith(sim, 'drain').finally(remove);
    return outcome;
  },

  // What is due happens before more rows come, or results would depend on which of the two a batch saw first.
  async clock(sim, { ms = 0 }) {
    await sim.finish();
    sim.note(`The clock moves on by ${formatDuration(ms)}.`);
    sim.advanceClock(ms);
    await sim.finish();
    return 'taken';
  },
};

export const ACTION_KINDS: ActionKind[] = Object.keys(ACTIONS) as ActionKind[];

/** Says whether the run is still going. */
async function runPartly(sim: Simulation, points: number | undefined): Promise<boolean> {
  if (points !== undefined) return sim.runPoints(points);
  await sim.finish();
  return false;
}

async function finishWith(sim: Simulation, flag: keyof Settings): Promise<void> {
  sim.settings = { ...sim.settings, [flag]: true };
  await sim.finish();
  sim.settings = { ...sim.settings, [flag]: false };
}

const lettersOf = (sim: Simulation): Promise<{ operator: string; reason: string }[]> =>
  sim.world.store.letters({ afterId: 0, limit: 2 ** 31 });

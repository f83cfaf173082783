// One state in the simulator, and the programs that an operator runs on it one after another.
import { defineSink, defineSource, pipeline } from 'leister';
import { onTestFinished } from 'vitest';
import { defaultSettings, type Settings } from '../../src/batch/settings.ts';
import { inject, type Fault } from '../../src/testing/simulator/faults.ts';
import { Simulation } from '../../src/testing/simulator/simulation.ts';
import { planOf } from '../../src/pipeline/planner.ts';
import { resultOf } from '../../src/testing/trial.ts';

// The simulator replaces both.
export const source = defineSource({ partitions: () => [], read: () => ({ rows: [], position: undefined }) });
export const sink = defineSink({ write() {} });

export const NOW = 1_000_000;

/** `a@1 b@2` as rows. */
export const at = (text: string) =>
  text.split(' ').map((row) => ({ k: row.split('@')[0], t: Number(row.split('@')[1]) }));
export const range = (length: number) => Array.from({ length }, (_, i) => i);
export const byKey = (rows: any) => rows.groupBy((row) => row.k);
export const timed = (rows: any, lag = 0) => byKey(rows.eventTime((row) => row.t, { lag }));
export const passes = () => ({ execute: (row, { emit }) => emit(row) });
export const shown = (rows: any[]) => rows.map(({ k, t }) => `${k}@${t}`).join(' ');
export const windows = (rows: any[]) => rows.map((w) => `${w.key}[${w.start},${w.end})=${w.value}`).sort();

export interface RunOptions extends Partial<Settings> {
  workers?: number;
  reset?: string[];
  rename?: Record<string, string>;
  rebuild?: string[];
  faults?: Fault[];
  name?: string;
}

export function deploys({ stillClock = true, seed = 1 } = {}) {
  const sim = new Simulation({ plan: () => undefined!, inputs: {}, nowMs: NOW, stillClock, seed });
  onTestFinished(() => sim.close());
  /** `build` gets a function that gives a source's stream. An array of rows is for the source "in". */
  function deploy(
    build: (from: (name?: string, options?: object, given?: object) => any) => void,
    rows: any = [],
    options: RunOptions = {},
  ) {
    const { workers = 1, reset = [], faults = [], name = 'job', rename, rebuild, ...settings } = options;
    const program = pipeline(name, (p) =>
      build((name = 'in', options, given = source) => p.source(name, given as typeof source, options)),
    );
    const bySource = Object.entries(Array.isArray(rows) ? { in: rows } : rows);
    sim.world.append(Object.fromEntries(bySource.map(([name, all]) => [name, { [name]: all as unknown[] }])));
    sim.deploy(() => planOf(program));
    sim.reset(reset);
    sim.world.flags = { rename, rebuild };
    sim.workers = workers;
    sim.settings = { ...defaultSettings, ...settings };
    inject(sim, faults);
  }
  return {
    sim,
    deploy,
    /** Gives all that is stored and delivered so far, and what this run said. */
    async run(...given: Parameters<typeof deploy>) {
      deploy(...given);
      const before = sim.events.length;
      await sim.finish();
      const { states, sinks, deadLetters } = (await resultOf(sim)).result;
      return {
        sinks: sinks as Record<string, any[]>,
        letters: deadLetters.map(({ reason, row }) => [reason, row]),
        state: (name: string) => Object.fromEntries(states[name].map(({ key, value }) => [key, value])),
        said: sim.events
          .slice(before)
          .flatMap((event) => (event.kind === 'notice' ? event.message : []))
          .join('\n'),
      };
    },
  };
}

import { count, defineSink, defineSource, pipeline } from 'leister';
import { onTestFinished } from 'vitest';
import type { Point } from '../../../src/testing/simulator/boundary.ts';
import { Simulation, type SimulationOptions } from '../../../src/testing/simulator/simulation.ts';
import { planOf } from '../../../src/pipeline/planner.ts';
import { resultOf } from '../../../src/testing/trial.ts';

const untouchable = (): never => {
  throw new Error('A test must not call the real source or sink');
};
export const source = <T>() => defineSource<T, number>({ partitions: untouchable, read: untouchable });
export const sink = <T>() => defineSink<T>({ write: untouchable });

export const wordCount = pipeline('word-count', (p) => {
  const words = p.source('text', source<string>()).flatMap((line) => line.match(/\p{L}+/gu) ?? []);
  words.groupBy((word) => word).persistentAggregate('counts', count());
  words.sink('words', sink());
});

export function countWords(lines: readonly string[]) {
  const words = lines.flatMap((line) => line.split(/\P{L}/u)).filter(Boolean);
  const counts = [...new Set(words)]
    .sort()
    .map((key) => ({ key, value: words.filter((w) => w === key).length }));
  return { states: { counts }, sinks: { words } };
}

export function simulate(text: Record<string, string[]>, options: Partial<SimulationOptions> = {}) {
  const sim = new Simulation({ plan: () => planOf(wordCount), inputs: { text }, ...options });
  onTestFinished(() => sim.close());
  return sim;
}

export const at = (name: string, phase: Point['phase']) => (point: Point) =>
  point.name === name && point.phase === phase;

export const committed = async (sim: Simulation) => (await resultOf(sim)).result;
export const txids = (sim: Simulation) => sim.history.flatMap((h) => (h.kind === 'commit' ? [h.txid] : []));
export const recoveries = (sim: Simulation) => sim.events.filter(({ kind }) => kind === 'recovered').length;
export const notes = (sim: Simulation) => sim.history.flatMap((h) => (h.kind === 'note' ? [h.text] : []));

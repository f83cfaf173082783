// The simulator's own part in an operator's actions: each acts once, and the audit stays strict across it.
import { count, pipeline, sum, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { inject } from '../../../src/testing/simulator/faults.ts';
import { planOf } from '../../../src/pipeline/planner.ts';
import { openSqliteStore } from '../../../src/stores/sqlite/store.ts';
import { overlay } from '../../../src/testing/watch.ts';
import { at, committed, countWords, simulate, sink, source } from './support.ts';

const lines = ['a b', 'b c', 'c d a'];

test('a reset acts once, wherever a fault strikes the start and however often the run restarts', async () => {
  const kinds = new Set<string>();
  for (let skip = 0; skip < 14; skip++) {
    const sim = simulate({ x: lines }, { settings: { batchSize: 1 } });
    await sim.finish();
    sim.reset(['text']);
    const struck = inject(sim, [
      { kind: skip % 3 === 0 ? 'store-error' : 'crash', during: 'start', skip },
      { kind: 'crash-after-commit', txid: 2 },
    ]);
    await sim.finish();
    await sim.finish();
    expect(await committed(sim)).toMatchObject(countWords([...lines, ...lines]));
    for (const kind of struck) kinds.add(kind);
  }
  expect([...kinds].sort()).toEqual(['crash', 'crash-after-commit', 'store-error']);
});

test('a restore takes the store and the sinks back, and what was owed is delivered once', async () => {
  const sim = simulate({ x: lines }, { settings: { batchSize: 1 } });
  sim.start();
  await sim.holdNext(at('write', 'before'));
  const savepoint = await sim.savepoint();
  sim.kill();
  const lineages = new Set<string>();
  for (let round = 0; round < 3; round++) {
    await sim.finish();
    expect(await committed(sim)).toMatchObject(countWords(lines));
    lineages.add((await sim.world.store.head()).lineage);
    await sim.restore(savepoint);
    expect(await committed(sim)).toMatchObject({ states: countWords(['a b']).states, sinks: { words: [] } });
  }
  expect(lineages.size).toBe(3);
});

test('a refused deploy changes nothing, and sources may come and go', async () => {
  const program = (name: string, isSum = false) =>
    pipeline('word-count', (p) => {
      p.source(name, source<string>()).persistentAggregate('lines', isSum ? sum(() => 1) : count());
    });
  const sim = simulate({ x: lines }, { plan: () => planOf(program('text')) });
  await sim.finish();
  sim.world.append({ text: { x: ['e'] }, other: { y: ['f', 'g'] } });
  sim.deploy(() => planOf(program('text', true)));
  sim.reset(['text']);
  await expect(sim.finish()).rejects.toMatchObject({ code: 'STATE_SHAPE_CHANGED' });
  for (const [name, value] of [['other', 5] as const, ['text', 6] as const]) {
    sim.deploy(() => planOf(program(name)));
    await sim.finish();
    expect((await committed(sim)).states.lines).toEqual([{ key: null, value }]);
  }
});

test('the audit sees a reset that keeps the positions', async () => {
  const real = openSqliteStore(':memory:');
  const store = overlay(real, { alter: (change) => real.alter({ ...change, reset: [] }) });
  const sim = simulate({ x: lines }, { store });
  await sim.finish();
  sim.reset(['text']);
  await expect(sim.finish()).rejects.toMatchObject({ code: 'PROMISE_BROKEN' });
});

test('the clock moves when it is told to, and a fault can strike a drain that was resumed', async () => {
  const perSecond = pipeline('per-second', (p) => {
    p.source('text', source<string>())
      .processingTime()
      .groupBy((line) => line)
      .window(tumbling(1000))
      .aggregate('counts', count())
      .sink('out', sink());
  });
  const sim = simulate({ x: ['a'] }, { plan: () => planOf(perSecond), stillClock: true, nowMs: 500 });
  await sim.finish();
  sim.advanceClock(2000);
  sim.world.append({ text: { x: lines } });
  sim.settings = { ...sim.settings, drain: true, firesMax: 1 };
  const struck = inject(sim, [{ kind: 'store-error', during: 'resumed-drain' }, { kind: 'crash-in-drain' }]);
  await sim.finish();
  expect(struck).toEqual(['crash-in-drain', 'store-error']);
  const fired = (await committed(sim)).sinks.out!.map((window: any) => `${window.key}@${window.start}`);
  expect(fired.sort()).toEqual(['a@0', ...lines.map((line) => `${line}@2000`)].sort());
});

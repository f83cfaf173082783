// What an operator does to a pipeline, with faults striking meanwhile.
import fc from 'fast-check';
import { count, pipeline, sum, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { FAULT_KINDS, inject } from '../../../src/testing/simulator/faults.ts';
import { Simulation } from '../../../src/testing/simulator/simulation.ts';
import { planOf } from '../../../src/pipeline/planner.ts';
import { committed, countWords, simulate, sink, source } from './support.ts';

const runs = { seed: 1, numRuns: Number(process.env.LEISTER_RUNS ?? 20) };
const fault = fc.record({
  kind: fc.constantFrom(...FAULT_KINDS),
  txid: fc.integer({ min: 1, max: 4 }),
  skip: fc.oneof(fc.constant(0), fc.nat(40)),
  variant: fc.nat(120),
});
const faults = fc.noBias(fc.array(fault, { maxLength: 5 }));
const setup = fc.record({
  seed: fc.nat(),
  workers: fc.integer({ min: 1, max: 2 }),
  settings: fc.record({ batchSize: fc.integer({ min: 1, max: 3 }), overlap: fc.boolean() }),
});

test('a run that follows its input takes each appended row once, and a stop loses none', async () => {
  const lines = fc.array(fc.constantFrom('a', 'a b', 'c'), { minLength: 1, maxLength: 3 });
  const pieces = fc.array(fc.tuple(fc.constantFrom('x', 'y'), lines, fc.nat(60)), {
    minLength: 1,
    maxLength: 4,
  });
  const property = fc.asyncProperty(pieces, setup, faults, async (appends, options, schedule) => {
    const sim = simulate({}, { ...options, settings: { ...options.settings, follow: true } });
    inject(sim, schedule);
    sim.start();
    const rowsCommitted = () => sim.history.reduce((all, h) => all + (h.kind === 'commit' ? h.rows : 0), 0);
    for (const [partition, rows, pauseMs] of appends) {
      await sim.runUntil(() => rowsCommitted() === sim.world.rows);
      sim.world.append({ text: { [partition]: rows } });
      await sim.runForMs(pauseMs);
    }
    await sim.stop();
    sim.settings = { ...sim.settings, follow: false };
    await sim.finish();
    const { states, sinks } = await committed(sim);
    const expected = countWords(appends.flatMap(([, rows]) => rows));
    expect(states).toEqual(expected.states);
    expect(sinks.words!.toSorted()).toEqual(expected.sinks.words.toSorted());
  });
  await fc.assert(property, runs);
});

test('dead letters that are retried count once', async () => {
  const property = fc.asyncProperty(
    fc.array(fc.nat(5), { minLength: 2 }),
    setup,
    faults,
    async (numbers, options, schedule) => {
      let isFixed = false;
      const refusing = (bad: number) => (n: number) => (n === bad && !isFixed ? JSON.parse('{') : n);
      const total = pipeline('total', (p) => {
        const rows = p.source('in', source<number>()).map(refusing(1));
        rows.sink('out', sink());
        rows.persistentAggregate('total', { rows: count(), sum: sum(refusing(2)) });
      });
      const settings = { ...options.settings, onError: 'dead-letter' } as const;
      const sim = new Simulation({
        ...options,
        settings,
        plan: () => planOf(total),
        inputs: { in: { in: numbers } },
      });
      await sim.finish();
      expect((await committed(sim)).deadLetters).toHaveLength(
        numbers.filter((n) => n === 1 || n === 2).length,
      );
      isFixed = true;
      sim.settings = { ...sim.settings, retryDeadLetters: true };
      inject(sim, schedule);
      await sim.finish();
      const { states, sinks, deadLetters } = await committed(sim);
      await sim.close();
      expect(deadLetters).toEqual([]);
      expect(sinks.out!.toSorted()).toEqual(numbers.toSorted());
      expect(states.total).toEqual([
        { key: null, value: { rows: numbers.length, sum: numbers.reduce((a, b) => a + b) } },
      ]);
    },
  );
  await fc.assert(property, runs);
});

test('rows appended after a drain never fire a window twice, and each is counted or late', async () => {
  const windows = pipeline('windows', (p) => {
    p.source('in', source<number>())
      .eventTime((time) => time, { lag: 5 })
      .groupBy((time) => time % 2)
      .window(tumbling(10))
      .aggregate('counts', count())
      .sink('out', sink());
  });
  const times = fc.array(fc.nat(60), { minLength: 1, maxLength: 4 }).map((all) => all.sort((a, b) => a - b));
  const property = fc.asyncProperty(
    times,
    times,
    times,
    setup,
    faults,
    async (x, moreX, y, options, schedule) => {
      const settings = { ...options.settings, drain: true, firesMax: 1 };
      const sim = new Simulation({
        ...options,
        settings,
        plan: () => planOf(windows),
        inputs: { in: { x } },
      });
      inject(sim, schedule);
      await sim.finish();
      sim.world.append({ in: { x: moreX, y } });
      await sim.finish();
      const { sinks, deadLetters } = await committed(sim);
      await sim.close();
      const firedToMs = Math.floor(x.at(-1)! / 10) * 10 + 10;
      const expected = new Map<string, number>();
      const onTime = (time: number) => time >= firedToMs;
      for (const time of [...x, ...[...moreX, ...y].filter(onTime)]) {
        const window = `${time % 2} ${time - (time % 10)}`;
        expected.set(window, (expected.get(window) ?? 0) + 1);
      }
      expect(sinks.out!.map((w: any) => [`${w.key} ${w.start}`, w.value]).sort()).toEqual(
        [...expected].sort(),
      );
      expect(deadLetters).toHaveLength([...moreX, ...y].filter((time) => !onTime(time)).length);
    },
  );
  await fc.assert(property, runs);
});

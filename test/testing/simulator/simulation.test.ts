import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UnreachableError } from '../../../src/base/errors.ts';
import { FAULT_KINDS, inject, type Fault } from '../../../src/testing/simulator/faults.ts';
import { Actor, Scheduler } from '../../../src/testing/simulator/scheduler.ts';
import { openSqliteStore } from '../../../src/stores/sqlite/store.ts';
import { overlay } from '../../../src/testing/watch.ts';
import { at, committed, countWords, simulate } from './support.ts';

const lines = ['a b', 'b c', 'c d a', 'e', 'a'];

test('promises hold under any faults, and the run finishes once they stop', async () => {
  const fault = fc.record({
    kind: fc.constantFrom(...FAULT_KINDS),
    txid: fc.integer({ min: 1, max: 3 }),
    skip: fc.oneof(fc.constant(0), fc.nat(40)),
    variant: fc.nat(120),
  });
  const text = fc.array(fc.stringMatching(/^[a-d ]{0,7}$/), { minLength: 1, maxLength: 6 });
  const setup = fc.record({
    seed: fc.nat(),
    workers: fc.integer({ min: 1, max: 3 }),
    settings: fc.record({ batchSize: fc.integer({ min: 1, max: 3 }), overlap: fc.boolean() }),
  });
  const struck = new Set<string>();
  const faults = fc.noBias(fc.array(fault, { minLength: 1, maxLength: 8 }));
  const property = fc.asyncProperty(text, text, setup, faults, async (x, y, options, schedule) => {
    const sim = simulate({ x, y }, options);
    const kinds = inject(sim, schedule);
    // It rejects if the audit sees a promise broken, or if the run is stuck.
    await sim.finish();
    const { states, sinks } = await committed(sim);
    const expected = countWords([...x, ...y]);
    expect(states).toEqual(expected.states);
    expect(sinks.words!.toSorted()).toEqual(expected.sinks.words.toSorted());
    for (const kind of kinds) struck.add(kind);
  });
  await fc.assert(property, { seed: 1, numRuns: 120 });
  // A word count has nothing to drain.
  expect(FAULT_KINDS.filter((kind) => !struck.has(kind))).toEqual(['crash-in-drain']);
});

async function traceOf(seed: number) {
  const sim = simulate(
    { x: lines, y: lines },
    { seed, workers: 3, settings: { batchSize: 2, overlap: true } },
  );
  const trace: string[] = [];
  sim.intercept(({ actor, name, phase, subject }) => {
    trace.push(`${sim.scheduler.elapsedMs} ${actor.label} ${name} ${phase} ${subject}`);
    return undefined;
  });
  const faults: Fault[] = [
    { kind: 'zombie-task', skip: 40, variant: 30 },
    { kind: 'lost-message', txid: 2, skip: 5 },
    { kind: 'rescale', txid: 3, skip: 9 },
  ];
  const struck = inject(sim, faults);
  await sim.finish();
  return { trace, struck, history: sim.history, result: await committed(sim) };
}

test('a seed gives the same run twice, even beside other runs, and another seed another', async () => {
  const first = await traceOf(7);
  const [again, other] = await Promise.all([traceOf(7), traceOf(8)]);
  expect(first.struck).toHaveLength(3);
  expect(again).toEqual(first);
  expect(other.trace).not.toEqual(first.trace);
  expect(other.result.states).toEqual(first.result.states);
});

test('a run that cannot finish is reported as stuck, with its last retry', async () => {
  const sim = simulate({ text: lines });
  sim.intercept((point) =>
    at('commit', 'before')(point) ? { error: new UnreachableError('down') } : undefined,
  );
  await expect(sim.finish()).rejects.toMatchObject({
    code: 'STUCK',
    message: expect.stringMatching(/txid 0.*down/),
  });
});

test('the audit sees a store that loses a commit', async () => {
  const store = openSqliteStore(':memory:', {});
  const sim = simulate({ text: lines }, { store: overlay(store, { commit: async () => 'committed' }) });
  await expect(sim.finish()).rejects.toMatchObject({
    code: 'PROMISE_BROKEN',
    message: expect.stringMatching(/^In order/),
  });
});

test('events run in order of time, then of arrival; a frozen actor waits, and a dead one never runs', async () => {
  const scheduler = new Scheduler();
  const [frozen, dead] = [new Actor(scheduler, 'a', 'a'), new Actor(scheduler, 'b', 'b')];
  const seen: string[] = [];
  const say = (text: string) => () => void seen.push(`${text}@${scheduler.elapsedMs}`);
  scheduler.after(5, say('second'));
  scheduler.after(5, say('third'));
  scheduler.after(1, say('first'));
  scheduler.after(2, say('cancelled'))();
  frozen.after(3, say('thawed'));
  dead.after(3, say('dead'));
  frozen.freeze();
  dead.kill();
  scheduler.after(9, () => frozen.thaw());
  expect(await scheduler.runUntil(() => false)).toBe(false);
  expect(seen).toEqual(['first@1', 'second@5', 'third@5', 'thawed@9']);
});

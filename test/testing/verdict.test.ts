// What one scenario compares, and what it leaves out.
import { count, last, pipeline, tumbling, type Pipeline, type Stream } from 'leister';
import { expect, test } from 'vitest';
import { planOf } from '../../src/pipeline/planner.ts';
import type { Scenario } from '../../src/testing/scenario.ts';
import { judge } from '../../src/testing/verdict.ts';
import { sink, source } from './simulator/support.ts';

const over = (build: (rows: Stream<number>) => unknown) =>
  pipeline('suspect', (p) => void build(p.source('in', source<number>())));

function verdictOn(suspect: Pipeline, given: Partial<Scenario>, runningClock = false) {
  const plan = () => planOf(suspect);
  const subject = { plan, drain: true, onError: 'dead-letter', nowMs: 1000, runningClock } as const;
  const plain = { faults: [], workers: 1, deal: [], batchSize: 1, lockstep: false, seed: 0 };
  return judge({ subject, plan: plan() }, { ...plain, inputs: { in: [1, 2, 3, 4] }, ...given });
}

const passOn = () => ({ execute: (n: number, { emit }: any) => emit(n) });

test('a running clock hides no difference, and raises no alarm over what follows it', async () => {
  const faults = [{ kind: 'crash-after-commit', batch: 1, skip: 0, variant: 0 } as const];
  const bolt = (execute: () => (n: number, call: any) => void) =>
    over((rows) =>
      rows
        .groupBy(() => 0)
        .statefulBolt('bolt', () => ({ execute: execute() }))
        .sink('out', sink()),
    );
  const counting = bolt(() => {
    let seen = 0;
    return (_, { emit }) => emit(++seen);
  });
  expect((await verdictOn(counting, { faults }, true)).failure?.against).toBe('reference');
  const stamping = bolt(() => (_, call) => call.emit(call.now));
  expect((await verdictOn(stamping, { faults }, true)).failure).toBeUndefined();
});

test("the letters of a join's pairs are compared without their origins", async () => {
  const joined = pipeline('joined', (p) => {
    const side = (name: string) =>
      p
        .source(name, source<number>())
        .eventTime((time) => time, { lag: 100 })
        .groupBy((time) => time % 2);
    side('x')
      .join('pairs', side('y'), { within: 100 })
      .map(() => JSON.parse('{'))
      .sink('out', sink());
  });
  const { failure, trial } = await verdictOn(joined, { inputs: { x: [2, 1], y: [3, 4] } });
  expect(failure).toBeUndefined();
  expect(trial.result!.deadLetters).toHaveLength(2);
});

test('what depends on order is compared after a step that keeps the order, and only then', async () => {
  const exemptIn = async (build: (rows: Stream<number>) => Stream<any>, deal: number[]) => {
    const suspect = over((rows) => build(rows).persistentAggregate('latest', last()));
    const { failure, exempt } = await verdictOn(suspect, { workers: 3, deal });
    expect(failure).toBeUndefined();
    return exempt.states.has('latest');
  };
  const timed = (rows: Stream<number>) => rows.eventTime((n) => n, { lag: 0 }).groupBy((n) => n);
  const byArrival = (rows: Stream<number>) => rows.groupBy((n) => n).statefulBolt('bolt', passOn);
  expect(await exemptIn(byArrival, [])).toBe(false);
  expect(await exemptIn(byArrival, [0, 1])).toBe(true);
  expect(await exemptIn((rows) => timed(rows).dedupe('first', { ttl: 5 }), [0, 1])).toBe(false);
  expect(await exemptIn((rows) => timed(rows).window(tumbling(10)).aggregate('n', count()), [])).toBe(true);
});

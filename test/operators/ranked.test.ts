// Ranked rows have two stored forms, and a state may meet either.
import { maxBy, pipeline, topK } from 'leister';
import { expect, test } from 'vitest';
import { encode } from '../../src/base/codec.ts';
import { planOf } from '../../src/pipeline/planner.ts';
import { byKey, deploys, sink, source } from '../batch/deploys.ts';

const row = (n: number, k = 'a') => ({ k, n, note: `",\\"result":${n}é€`, big: BigInt(n) });
const score = ({ n, note }: any) => [n, note];

testsOf('topK', topK(2, score), 'topK(2)', (rows) => rows.slice(0, 2));
testsOf('maxBy', maxBy(score), 'maxBy', (rows) => rows[0]);

function testsOf(name, aggregator, detail, resultOf) {
  const best = (...numbers: number[]) => resultOf(numbers.sort((a, b) => b - a).map((n) => row(n)));
  const job = (options?) => (from) => {
    const state = byKey(from()).persistentAggregate('best', aggregator, options);
    state.newValues().sink('values', sink);
    state.changes().sink('changes', sink);
    from('asks')
      .stateQuery(state, (key) => key)
      .sink('answers', sink);
  };

  test(`${name} goes on through a ttl that comes and goes`, async () => {
    const { run } = deploys();
    await run(job(), [row(3), row(1)]);
    await run(job({ ttl: '1d' }), [row(2)]);
    const { state, sinks } = await run(job(), { in: [row(5), row(4)], asks: ['a'] });
    expect(state('best')).toEqual({ a: best(1, 2, 3, 4, 5) });
    expect(sinks.values[0]).toEqual({ key: 'a', value: best(1, 3) });
    expect(sinks.changes.at(-1)).toEqual({
      op: 'update',
      key: 'a',
      before: best(1, 2, 3),
      after: best(4, 5),
    });
    expect(sinks.answers).toEqual([{ row: 'a', value: best(4, 5) }]);
  });

  test(`${name} resumes from the list that format 1 stored`, async () => {
    const only = (from) => void byKey(from()).persistentAggregate('best', aggregator);
    const onRow = ({ value }, keyed) => keyed.set('', [[score(value), encode(value)]]);
    const operator: any = { shape: { kind: 'aggregate', detail }, create: () => ({ needs() {}, onRow }) };
    const { sim, deploy, run } = deploys();
    deploy(only, [row(3), row(7, 'b')]);
    const plan = planOf(pipeline('job', (p) => only(() => p.source('in', source))));
    sim.deploy(() => ({ ...plan, steps: [{ ...plan.steps[0], operator }] }));
    await sim.finish();
    const { state, sinks } = await run(job(), { in: [row(4), row(1)], asks: ['b'] });
    expect(state('best').a).toEqual(best(1, 3, 4));
    expect(sinks.answers).toEqual([{ row: 'b', value: resultOf([row(7, 'b')]) }]);
  });
}

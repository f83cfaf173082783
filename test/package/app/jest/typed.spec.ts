import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { count, pipeline, pushSource, start } from 'leister';
import { checkRecovery, runTest } from 'leister/testing';

const votes = pushSource<string>();
const poll = pipeline('poll', (p) => {
  p.source('votes', votes)
    .groupBy((vote) => vote)
    .persistentAggregate('tally', count());
});

// @ts-expect-error: this compiles only if the types have decayed to any
export const wrong = () => votes.push([1]);

test('runTest', async () => {
  const { states } = await runTest(poll, { inputs: { votes: ['tea', 'tea'] } });
  expect(states).toStrictEqual({ tally: [{ key: 'tea', value: 2 }] });
});

test('checkRecovery', async () => {
  const { runs } = await checkRecovery(poll, {
    inputs: { votes: fc.array(fc.constant('tea'), { minLength: 1 }) },
    model: ({ votes }) => ({ states: { tally: [{ key: votes[0].toLowerCase(), value: votes.length }] } }),
    runs: 2,
  });
  expect(runs).toBe(2);
}, 60_000);

test('start', async () => {
  const job = await start(poll, { state: 'state/typed.db', follow: true });
  await votes.push(['tea']);
  expect(await job.get('tally', 'tea')).toBe(1);
  await job.stop();
});

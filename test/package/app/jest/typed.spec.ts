import { expect, test } from '@jest/globals';
import { count, pipeline, pushSource, start } from 'leister';
import { runTest } from 'leister/testing';

const votes = pushSource<string>();
const poll = pipeline('poll', (p) => {
  p.source('votes', votes)
    .groupBy((vote) => vote)
    .persistentAggregate('tally', count());
});

test('runTest', async () => {
  const { states } = await runTest(poll, { inputs: { votes: ['tea', 'tea'] } });
  expect(states).toStrictEqual({ tally: [{ key: 'tea', value: 2 }] });
});

test('start', async () => {
  // @ts-expect-error: this compiles only if the types have decayed to any
  await expect(start(poll, { follow: 1 })).rejects.toThrow('follow');
  const job = await start(poll, { follow: true });
  await votes.push(['tea']);
  expect(await job.get('tally', 'tea')).toBe(1);
  await job.stop();
});

import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import * as leister from '../../../src/index.ts';
import { tempDir } from '../../support/files.ts';
import { sharedServer } from './support.ts';

const { count, defineSink, defineSource, pipeline, session, sliding, start, sum } = leister;
const server = sharedServer({ appendonly: 'no' });

const events = fc
  .sample(fc.noBias(fc.tuple(fc.constantFrom('a', 'é', '😀', 1, 12, null), fc.nat(60))), {
    numRuns: 600,
    seed: 1,
  })
  .map(([key, jitter], id) => ({ id, key, time: id * 10 + jitter - 3000 }));

/** Runs in two legs, and gives what each leg left open and what each sink got. */
async function resultsOn(state: string, conf: object) {
  const sinks: Record<string, string[]> = {};
  const collect = (stream, name: string) =>
    stream.sink(
      `${name}-out`,
      defineSink({ write: (rows) => (sinks[name] ??= []).push(...rows.map((row) => JSON.stringify(row))) }),
    );
  const legs = [];
  for (const end of [300, events.length]) {
    const source = defineSource({
      partitions: () => ['all'],
      read(_, from = 0, limit) {
        const rows = events.slice(from, Math.min(from + limit, end));
        return { rows, position: from + rows.length };
      },
    });
    const all = pipeline('all', (p) => {
      const timed = p.source('events', source).eventTime((event) => event.time, { lag: 50 });
      const byKey = (stream) => stream.groupBy((event) => event.key);
      const [even, odd] = [0, 1].map((rest) => byKey(timed.filter(({ id }) => id % 2 === rest)));
      collect(
        byKey(timed)
          .window(sliding(300, 100))
          .aggregate(
            'sliding',
            sum((event) => event.id),
          ),
        'sliding',
      );
      collect(byKey(timed).window(session(70)).aggregate('sessions', count()), 'sessions');
      collect(byKey(timed).dedupe('firsts', { ttl: 200 }), 'firsts');
      collect(even.join('pairs', odd, { within: 60, type: 'outer' }), 'pairs');
    });
    const job = await start(all, { state, conf, batchSize: 25, drain: end === events.length, onNotice() {} });
    const { openWindows, waitingRows, deadLettersKept } = await job.done;
    legs.push({ openWindows, waitingRows, deadLettersKept, open: await job.get('sliding', 'é') });
  }
  for (const rows of Object.values(sinks)) rows.sort();
  return { legs, sinks };
}

test('windows, joins and timers give what they give on SQLite, with every read going to Redis', async () => {
  const expected = await resultsOn(join(tempDir(), 's.db'), {});
  expect(Object.values(expected.sinks).map((rows) => rows.length > 50)).toEqual([true, true, true, true]);
  expect(expected.legs[0].open).not.toHaveLength(0);
  expect(await resultsOn(await server.newState(), { 'leister.cache.mb': 0 })).toEqual(expected);
});

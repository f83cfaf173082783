// Power cuts at seeded moments of real runs. `npm run soak -- --only power` tries many more.
import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';

const search = './power/search.mjs';
const hasStrace = !spawnSync('strace', ['-V']).error;

describe.runIf(hasStrace)('a power cut', () => {
  const recordings: Record<string, Promise<any>> = {};
  const recordingOf = (story: string) =>
    (recordings[story] ??= import(search).then(({ record }) => record(story, 1)));
  afterAll(async () => {
    for (const recording of Object.values(recordings))
      rmSync((await recording).place.scratch, { recursive: true });
  });

  test.each([
    ['life', 26],
    ['upgrade', 20],
  ])('in the %s of a state leaves files that resume exactly', { timeout: 600_000 }, async (story, count) => {
    const { cuts } = await import(search);
    const outcomes = [];
    for await (const { act, when, problem } of cuts(await recordingOf(story), count)) {
      outcomes.push(problem ? `${act}, cut ${when}: ${problem}` : 'exact');
    }
    expect(outcomes).toEqual(Array(count).fill('exact'));
  });

  test.each([
    ['the state', /\.db(-wal)?$/],
    ['the JSONL files', /\.jsonl$/],
    ['the CSV files', /\.csv$/],
    ["the state's new folders", /^var$/],
    ["the outputs' new folders", /^srv$/],
  ])('is found to do harm without the syncs of %s', async (_, paths) => {
    const { cuts } = await import(search);
    const recorded = await recordingOf('life');
    const events = recorded.events.map((event: any) =>
      event.type === 'sync' && paths.test(event.path) ? { ...event, covers: 0 } : event,
    );
    // At the end of the first run, all has been promised.
    const moments = [recorded.moments.findLast(({ act }: any) => act === 0)];
    let problem;
    for await ({ problem } of cuts({ ...recorded, acts: recorded.acts.slice(0, 1), events, moments }, 50)) {
      if (problem) break;
    }
    expect(problem).toBeDefined();
  });
});

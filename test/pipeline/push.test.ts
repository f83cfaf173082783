import { join } from 'node:path';
import { expect, test } from 'vitest';
import { count, pipeline, pushSource, start, type StartOptions } from '../../src/index.ts';
import { tempDir } from '../support/files.ts';

function wordCounter(state = join(tempDir(), 'state.db'), check = (row: { word: string }) => row.word) {
  const words = pushSource<{ word: string }>();
  const program = pipeline('pushed', (p) => {
    p.source('words', words).groupBy(check).persistentAggregate('counts', count());
  });
  return {
    state,
    words,
    push: (text: string) => words.push(text.split(' ').map((word) => ({ word }))),
    begin: (options: StartOptions = {}) => start(program, { state, follow: true, onNotice() {}, ...options }),
  };
}

test('a push resolves when all of its rows can be read, however batches cut it', async () => {
  const { push, begin } = wordCounter();
  const job = await begin({ batchSize: 2 });
  const pushAndRead = async (word: string) => {
    await push(`${word} ${word} ${word}`);
    return job.get('counts', word);
  };
  expect(await Promise.all(['a', 'b', 'c'].map(pushAndRead))).toEqual([3, 3, 3]);
  expect(await pushAndRead('a')).toBe(6);
  await job.stop();
});

test('the position of an earlier process neither skips nor confirms new rows', async () => {
  const first = wordCounter();
  const firstJob = await first.begin();
  await first.push('a a a');
  await firstJob.stop();

  const second = wordCounter(first.state);
  const early = second.push('a');
  const job = await second.begin();
  await early;
  expect(await job.get('counts', 'a')).toBe(4);
  await job.stop();
});

test('a push is refused between runs, and taken again as soon as the next has started', async () => {
  const { push, begin } = wordCounter();
  await (await begin()).stop();
  await expect(push('a')).rejects.toThrow('the run has ended');
  const job = await begin();
  await push('a');
  expect(await job.get('counts', 'a')).toBe(1);
  await job.stop();
});

test('pushes that are waiting are rejected when the run fails', async () => {
  const { push, begin } = wordCounter(undefined, () => {
    throw new Error('broken');
  });
  const job = await begin({ conf: { 'leister.retries': 0 } });
  await Promise.all([
    expect(job.done).rejects.toThrow('broken'),
    expect(push('a')).rejects.toThrow('not committed'),
  ]);
});

test('a replay gets the rows as they were pushed', async () => {
  let calls = 0;
  const { words, begin } = wordCounter(undefined, (row) => {
    row.word += '!';
    if (calls++ === 0) throw new Error('once');
    return row.word;
  });
  const job = await begin();
  const row = { word: 'a' };
  const pushed = words.push([row]);
  row.word = 'changed';
  await pushed;
  expect(await job.get('counts', 'a!')).toBe(1);
  await job.stop();
});

test('a push with a row that cannot be stored is refused whole', async () => {
  const { words, push, begin } = wordCounter();
  const job = await begin();
  await expect(words.push([{ word: 'a' }, { word: Symbol() as never }])).rejects.toThrow('cannot be stored');
  await expect(words.push({ word: 'a' } as never)).rejects.toThrow('Write push([row])');
  await words.push([]);
  await push('a');
  expect(await job.get('counts', 'a')).toBe(1);
  await job.stop();
});

test('one source cannot feed two names', async () => {
  const rows = pushSource();
  const program = pipeline('twice', (p) => {
    p.source('one', rows).merge(p.source('two', rows)).persistentAggregate('rows', count());
  });
  const job = await start(program, { state: join(tempDir(), 'state.db') });
  await expect(job.done).rejects.toThrow('Give each its own');
});

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { count, defineSink, defineSource, pipeline, start, tumbling } from '../../src/index.ts';
import { tempDir } from '../support/files.ts';
import { rowsOf, windowsText } from './scenario.ts';

function sourceOf(partitions: Record<string, { key: string; time: number }[]>) {
  return defineSource({
    partitions: () => Object.keys(partitions),
    read(partition, position: number | undefined = 0, limit) {
      const rows = partitions[partition]!.slice(position, position + limit);
      return { rows, position: position + rows.length };
    },
  });
}

test('a partition is not idle while a slow sink keeps it from being read', async () => {
  const fired: unknown[] = [];
  const program = pipeline('stalled', (p) => {
    const rows = p
      .source('rows', sourceOf({ x: rowsOf('a@1 a@2 a@3'), y: rowsOf('b@100') }))
      .eventTime((row) => row.time, { lag: 0, idleAfter: 10 });
    rows.sink('slow', defineSink({ write: () => sleep(50) }));
    rows
      .groupBy((row) => row.key)
      .window(tumbling(10))
      .aggregate('windows', count())
      .sink('fired', defineSink({ write: (results) => void fired.push(...results) }));
  });
  const job = await start(program, {
    state: join(tempDir(), 'state.db'),
    batchSize: 1,
    drain: true,
    onNotice() {},
  });
  expect((await job.done).deadLettersKept).toBe(0);
  expect(windowsText(fired)).toEqual(['a[0,10)=3', 'b[100,110)=1']);
});

test('an empty partition holds windows back only until idleAfter', async () => {
  let onFired!: (results: unknown[]) => void;
  const fired = new Promise<unknown[]>((resolve) => (onFired = resolve));
  // One partition never runs dry, since with both idle the watermark would stand still.
  const source = defineSource({
    partitions: () => ['busy', 'quiet'],
    read: (partition, position: number | undefined = 0) =>
      partition === 'busy'
        ? { rows: rowsOf(position === 0 ? 'a@1' : 'a@10'), position: position + 1 }
        : { rows: [], position },
  });
  const program = pipeline('quiet', (p) => {
    p.source('rows', source)
      .eventTime((row) => row.time, { lag: 0, idleAfter: 20 })
      .window(tumbling(10))
      .aggregate('windows', count())
      .sink('fired', defineSink({ write: (results) => onFired(results) }));
  });
  const job = await start(program, {
    state: join(tempDir(), 'state.db'),
    follow: true,
    batchSize: 1,
    onNotice() {},
  });
  expect(windowsText(await fired)).toEqual(['null[0,10)=1']);
  await job.stop();
});

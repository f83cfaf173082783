// The timeout of a batch that cannot be cut counts from its last progress.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { prepareStore } from '../../../src/batch/deploy/prepare.ts';
import { defaultSettings } from '../../../src/batch/settings.ts';
import { buildTopology } from '../../../src/batch/topology.ts';
import { resolveConfig } from '../../../src/core/config.ts';
import { layoutOf } from '../../../src/engine/layout.ts';
import { Worker } from '../../../src/engine/worker.ts';
import { count, defineSink, defineSource, pipeline } from '../../../src/index.ts';
import { openScratch } from '../../../src/io/scratch-file.ts';
import { planOf } from '../../../src/pipeline/planner.ts';
import { openSqliteStore } from '../../../src/stores/sqlite/store.ts';
import { virtualClock } from '../../engine/harness.ts';
import { tempDir } from '../../support/files.ts';

const TIMEOUT_MS = 10_000;
const ROWS = 20;

/** Reads one transaction, waiting `waitMs` for each row. */
async function read(waitMs: (row: number) => number) {
  const clock = virtualClock();
  const source = defineSource({
    partitions: () => ['only'],
    async read(_, position: number | undefined = 0) {
      if (position === ROWS) return { rows: [], position };
      await clock.sleep(waitMs(position));
      return { rows: ['a'], position: position + 1, partial: position + 1 < ROWS };
    },
  });
  const delivered: unknown[] = [];
  const sink = defineSink({ write: (rows) => delivered.push(...rows) });
  const plan = planOf(
    pipeline('slow', (p) =>
      p.source('rows', source).persistentAggregate('n', count()).newValues().sink('out', sink),
    ),
  );
  const store = openSqliteStore(join(tempDir(), 's.db'));
  onTestFinished(() => store.close());
  await prepareStore(store, plan, { reset: [] });
  const events: string[] = [];
  const env = {
    store,
    clock,
    openScratch,
    random: Math.random,
    settings: { ...defaultSettings, timeoutMs: TIMEOUT_MS },
    stopSignal: new AbortController().signal,
    notify: ({ kind }) => void (kind === 'listed' || events.push(kind)),
  };
  const topology = buildTopology(plan, env, 2);
  const config = resolveConfig({ 'topology.message.timeout.secs': TIMEOUT_MS / 1000 });
  const taskIds = layoutOf(topology, config).tasks.map(({ taskId }) => taskId);
  const worker = new Worker({
    ...env,
    topology,
    config,
    taskIds,
    transport: { send() {} },
    onCrash: expect.fail,
  });
  onTestFinished(() => worker.stop());
  worker.start();
  while (!events.includes('finished') && clock.now() < 100 * TIMEOUT_MS) await clock.advance(1000);
  expect(delivered).toEqual([{ key: null, value: ROWS }]);
  return events;
}

test('a transaction that takes many timeouts commits at the first try', async () => {
  expect(await read(() => TIMEOUT_MS / 3)).toEqual(['recovered', 'commit', 'finished']);
});

test('one that stalls is named, and tried again', async () => {
  let stalls = 1;
  const events = await read((row) => (row === ROWS / 2 && stalls-- > 0 ? 1000 : 1 / 3) * TIMEOUT_MS);
  expect(events).toEqual(['recovered', 'note', 'notice', 'retrying', 'recovered', 'commit', 'finished']);
});

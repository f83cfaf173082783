// Coordinators as a cluster has them: one owner for all, and possibly several alive.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getValue } from '../../../src/inspect/entries.ts';
import { prepareStore } from '../../../src/batch/deploy/prepare.ts';
import { defaultSettings } from '../../../src/batch/settings.ts';
import { buildTopology } from '../../../src/batch/topology.ts';
import { resolveConfig } from '../../../src/core/config.ts';
import { layoutOf } from '../../../src/engine/layout.ts';
import { Worker } from '../../../src/engine/worker.ts';
import { count, defineSource, pipeline } from '../../../src/index.ts';
import { openScratch } from '../../../src/io/scratch-file.ts';
import { planOf } from '../../../src/pipeline/planner.ts';
import { openSqliteStore } from '../../../src/stores/sqlite/store.ts';
import { virtualClock } from '../../engine/harness.ts';
import { tempDir } from '../../support/files.ts';

const ROWS = 30;

async function submitted() {
  const clock = virtualClock();
  const source = defineSource({
    partitions: () => ['only'],
    async read(_, position: number | undefined = 0) {
      await clock.sleep(2);
      return position < ROWS ? { rows: ['a'], position: position + 1 } : { rows: [], position };
    },
  });
  const program = pipeline('rivals', (p) => {
    p.source('rows', source)
      .groupBy((row) => row)
      .persistentAggregate('counts', count());
  });
  const plan = planOf(program, { args: {} });
  const store = openSqliteStore(join(tempDir(), 's.db'));
  onTestFinished(() => store.close());
  await prepareStore(store, plan, { reset: [] });
  await store.recover('submission', true);

  /** A copy of the topology. What is sent to the component that it lacks is lost. */
  function start({ without = '', timeoutMs = 30_000, onEvent = (_: any) => {} } = {}) {
    const [events, lost]: any[][] = [[], []];
    const env = {
      store,
      clock,
      random: Math.random,
      settings: { ...defaultSettings, batchSize: 1, timeoutMs },
      openScratch,
      stopSignal: new AbortController().signal,
      cluster: { owner: 'submission' },
      notify: (event: any) => (events.push(event), onEvent(event)),
    };
    const [topology, config] = [buildTopology(plan, env, 2), resolveConfig()];
    const worker = new Worker({
      ...env,
      topology,
      config,
      taskIds: layoutOf(topology, config).tasks.flatMap((task) =>
        task.componentId === without ? [] : task.taskId,
      ),
      transport: { send: (message) => lost.push(message) },
      onCrash: (error) => events.push({ kind: 'fatal', error }),
    });
    onTestFinished(() => worker.stop());
    worker.start();
    const all = (kind: string) => events.filter((event) => event.kind === kind);
    async function ended() {
      const end = () => all('finished')[0] ?? all('fatal')[0];
      for (const limitMs = clock.now() + 60_000; !end() && clock.now() < limitMs;) await clock.advance(50);
      return end();
    }
    return { worker, lost, all, ended };
  }
  return { clock, store, start, counted: () => getValue(store, 'counts', 'a') };
}

test('a coordinator that gets no acks never fences its successor', async () => {
  const { start, counted } = await submitted();
  const successor = start();
  const replaced = start({ without: '__acker' });
  expect(await successor.ended()).toEqual({ kind: 'finished' });
  expect(replaced.lost.length).toBeGreaterThan(0);
  expect([successor.all('recovered').length, replaced.all('recovered').length]).toEqual([1, 0]);
  expect(await counted()).toBe(ROWS);
});

test('of two whole copies, the one that was fenced waits while the other commits, and takes over when it dies', async () => {
  const { start, counted } = await submitted();
  let second: any;
  const first = start({
    timeoutMs: 100,
    onEvent({ txid, kind }) {
      if (kind !== 'commit' || txid !== 3) return;
      second = start({
        onEvent: (event) => event.kind === 'commit' && event.txid >= 20 && second.worker.halt(),
      });
    },
  });
  expect(await first.ended()).toEqual({ kind: 'finished' });
  // Once at its start and once to take over, however long the other took.
  expect(first.all('recovered')).toHaveLength(2);
  expect(await counted()).toBe(ROWS);
});

test('a restarted coordinator does not take the store back from a later run', async () => {
  const { store, start } = await submitted();
  const before = await store.recover('later', true);
  expect(await start().ended()).toMatchObject({ kind: 'fatal', error: { code: 'SUPERSEDED' } });
  expect(await store.head()).toEqual(before);
});

test('a deactivated coordinator starts no batch, and goes on when it is activated', async () => {
  const { clock, start, counted } = await submitted();
  const run = start({
    onEvent: ({ kind, txid }) => kind === 'commit' && txid === 3 && run.worker.setActive(false),
  });
  await clock.advance(3_600_000);
  expect([await counted(), run.all('finished')]).toEqual([3, []]);
  run.worker.setActive(true);
  expect(await run.ended()).toEqual({ kind: 'finished' });
  expect(await counted()).toBe(ROWS);
});

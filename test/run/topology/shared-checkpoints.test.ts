import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { joinStore } from '../../../src/stores/open-store.ts';
import { SharedCheckpoints } from '../../../src/run/topology/shared-checkpoints.ts';
import { prepareCheckpoints } from '../../../src/run/topology/checkpoints.ts';
import { TopologyBuilder } from '../../../src/core/builder.ts';
import { resolveConfig } from '../../../src/core/config.ts';
import { layoutOf } from '../../../src/engine/layout.ts';
import { tempDir } from '../../support/files.ts';

test('tasks on a cluster checkpoint side by side, and one that was replaced cannot', async () => {
  const builder = new TopologyBuilder();
  builder.setSpout('spout', () => ({ nextTuple() {} }));
  builder.setStatefulBolt('bolt', () => ({ initState() {}, execute() {} }), 2);
  const [topology, config, state] = [builder.createTopology(), resolveConfig(), join(tempDir(), 's.db')];
  const store = await joinStore(state);
  onTestFinished(() => store.close());
  await prepareCheckpoints(store, state, topology, config, []);
  await store.recover('submission', true);
  async function start(taskId: number) {
    const checkpoints = new SharedCheckpoints(state, 'submission', layoutOf(topology, config), {});
    onTestFinished(() => checkpoints.close());
    const { lease, entries } = await checkpoints.load(taskId);
    // The lease is kept under the key null too.
    return { entries, set: (value: string) => checkpoints.commit(taskId, lease, [['null', value]]) };
  }

  const [first, second] = await Promise.all([start(2), start(3)]);
  await Promise.all([first.set('1'), second.set('2')]);
  const successor = await start(2);
  expect([first.entries, successor.entries]).toEqual([[], [['null', '1']]]);
  await successor.set('3');
  await expect(first.set('4')).rejects.toThrow(/a restart of its task has taken over/);
  const shown = [];
  for await (const page of store.query('bolt')) shown.push(...page.map(({ value }) => value));
  expect(shown.sort()).toEqual([2, 3]);

  await store.recover('later', true);
  await expect(second.set('5')).rejects.toThrow(/another run has taken over/);
});

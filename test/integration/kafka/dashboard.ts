import { expect, onTestFinished, test } from 'vitest';
import { workspace } from '../../e2e/workspace.ts';
import { launchBrowser, openPage, WAIT } from '../../ui/browser/page.ts';
import { serve } from '../../ui/support.ts';
import { kafka, newTopic, produce, range, unique, values } from './support.ts';

test("the page gives a topic's lag in records", async () => {
  const topic = await newTopic();
  await produce(topic, values(range(500)));
  const w = workspace({
    'lag.mjs': `
      import { existsSync } from 'node:fs';
      import { setTimeout as sleep } from 'node:timers/promises';
      import { count, pipeline } from 'leister';
      import { readKafka } from 'leister/kafka';
      export default pipeline('${unique('lag')}', (p) => {
        p.source('payments', readKafka({ brokers: ${JSON.stringify(kafka.brokers)}, topic: '${topic}' }))
          .mapAsync(async (record) => {
            while (record.value === 100 && !existsSync('go')) await sleep(20);
            return record;
          }, { concurrency: 1 })
          .persistentAggregate('seen', count());
      });`,
  });
  const [ui, browser] = await Promise.all([
    serve(w.cwd, ['run', 'lag.mjs', '--state', 's.db', '--follow', '--batch-size', '100', '--ui', '0']),
    launchBrowser(),
  ]);
  onTestFinished(() => browser.close());
  const { text, read, count, shot } = await openPage(browser, ui.url);
  // How many rows come before the batch that is stopped depends on how batches are cut.
  await expect
    .poll(async () => {
      const committed = await count('Rows in all runs');
      const left = 500 - committed;
      const { text: metrics } = await ui.request('metrics');
      return [
        committed > 0,
        (await read('#partitions tbody')).includes(`${left} records`),
        (await read('#graph .node')).includes(`${left} records to read`),
        metrics.includes(`source="payments",unit="units"} ${left}\n`),
      ];
    }, WAIT)
    .toEqual([true, true, true, true]);
  await shot('kafka');
  w.write('go', '');
  await text('#graph .node').toContain('nothing left to read');
  await text('#partitions tbody').toMatch(/\s500\s+0 records/);
  expect(await count('Rows in all runs')).toBe(500);
});

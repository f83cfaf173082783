import { expect, onTestFinished, test } from 'vitest';
import { workspace } from '../../e2e/workspace.ts';
import { launchBrowser, openPage } from '../../ui/browser/page.ts';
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
  const { text, count, shot } = await openPage(browser, ui.url);
  await text('#partitions tbody').toContain('400 records');
  await text('#graph .node').toContain('400 records to read');
  expect((await ui.request('metrics')).text).toMatch(/^leister_source_lag{.*source="payments".*} 400$/m);
  await shot('kafka');
  w.write('go', '');
  await text('#graph .node').toContain('nothing left to read');
  await text('#partitions tbody').toMatch(/\s500\s+0 records/);
  expect(await count('Rows in all runs')).toBe(500);
});

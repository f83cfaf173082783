import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline, readJsonl } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { openReader } from '../../../src/stores/open-store.ts';
import { startObserved } from '../../../src/run/pipeline/start.ts';
import { listenerOf } from '../../../src/run/storm/reports.ts';
import { planOf } from '../../../src/pipeline/planner.ts';
import { until } from '../../support/cli.ts';
import { tempDir } from '../../support/files.ts';

test('late rows are reported as their count doubles, and again at the end', async () => {
  const [input, state] = ['in.jsonl', 'state.db'].map((name) => join(tempDir(), name));
  writeFileSync(input, '9\n8\n7\n6\n5\n');
  const newestFirst = pipeline('p', (p) => {
    p.source('in', readJsonl(input))
      .eventTime((time) => time, { lag: 0 })
      .sink('out', { write() {} });
  });
  const events: any[] = [];
  const job = await startObserved(newestFirst, { state, batchSize: 1 }, { onEvent: (e) => events.push(e) });
  await job.done;

  const store = await openReader(state);
  onTestFinished(() => store.close());
  const [errors, ends]: any[][] = [[], []];
  const task: any = {
    reporter: { log() {}, error: (text) => errors.push(text) },
    end: (outcome) => ends.push(outcome),
  };
  events.forEach(listenerOf(task, planOf(newestFirst, { args: {} }), store));
  expect(errors).toEqual([
    expect.stringMatching(/^WARNING: 1 of 2 row.*lag of 1ms/),
    expect.stringMatching(/MOST ROWS WERE LATE. 3 of 4 row.*lag of 3ms/),
  ]);
  await until(() => ends.length > 0);
  expect(ends[0].message).toMatch(/4 dead letter.*MOST ROWS WERE LATE. 4 of 5 row/);
});

import * as fs from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import {
  count,
  defineSink,
  defineSource,
  pipeline,
  readJsonl,
  readLines,
  start,
  tumbling,
} from '../../src/index.ts';
import { launch, leister, rowsOf, until } from '../support/cli.ts';
import { jsonlFile, tempDir } from '../support/files.ts';

const linesOf = (file: number, lines: number) => Array.from({ length: lines }, (_, i) => `${file} ${i}`);
const text = (lines: string[]) => lines.map((line) => `${line}\n`).join('');

test('a sequence of many files is read in order through a kill, and a commit stores one of them', async () => {
  const cwd = tempDir();
  const files = Array.from({ length: 300 }, (_, file) => linesOf(file, 5));
  for (const [i, lines] of files.entries()) fs.writeFileSync(join(cwd, `${i}.log`), text(lines));
  fs.writeFileSync(
    join(cwd, 'job.mjs'),
    `import { pipeline, readLines, writeJsonl } from 'leister';
    export default pipeline('job', (p) => p.source('in', readLines('*.log', { sequence: 'name' })).sink('out', writeJsonl('out.jsonl')));`,
  );
  const args = ['run', 'job.mjs', '--batch-size', '23'];
  const killed = launch([...args, '--follow', '--workers', '2'], { cwd });
  await until(() => (fs.statSync(join(cwd, 'out.jsonl'), { throwIfNoEntry: false })?.size ?? 0) > 2000);
  killed.child.kill('SIGKILL');
  await killed.exited;
  expect((await leister(args, { cwd })).code).toBe(0);
  expect(jsonlFile(join(cwd, 'out.jsonl'))).toEqual(files.flat());
  const [{ partitions }] = await rowsOf(['status', '--state', 'state/job.db'], { cwd });
  expect(partitions).toMatchObject([{ rows: 1500, position: { files: [{ lines: 5 }] } }]);
});

test('a source that wraps a sequence under positions of its own reads nothing twice', async () => {
  const dir = tempDir();
  for (const day of [1, 2, 3]) fs.writeFileSync(join(dir, `${day}.log`), `${day}\n`);
  const rows: unknown[] = [];
  const program = pipeline('wrapped', (p) => {
    const inner = readLines(join(dir, '*.log'), { sequence: 'name' });
    const source = defineSource({
      partitions: (context) =>
        inner.partitions({
          ...context,
          positions: new Map([...context.positions].filter(([id]) => id === 'input')),
        }),
      read: (...args) => inner.read(...args),
    });
    p.source('in', source).sink('out', defineSink({ write: (got) => void rows.push(...got) }));
  });
  for (let run = 0; run < 2; run++) await (await start(program, { state: join(dir, 'state.db') })).done;
  expect(rows).toEqual(['1', '2', '3']);
});

test('the search for a file that is gone leaves the state beside it locked', async () => {
  const dir = tempDir();
  const rows: unknown[] = [];
  const program = pipeline('beside', (p) => {
    p.source('in', readLines(join(dir, 'orders'))).sink(
      'out',
      defineSink({ write: (got) => void rows.push(...got) }),
    );
  });
  for (const day of [1, 2]) {
    fs.rmSync(join(dir, 'orders'), { force: true });
    fs.writeFileSync(join(dir, 'orders'), text(linesOf(day, 100)));
    await (
      await start(program, { state: join(dir, 'orders.db'), onNotice() {} })
    ).done;
  }
  expect(rows).toEqual([...linesOf(1, 100), ...linesOf(2, 100)]);
});

test('no more gzip files are under way at once than their decompressors are kept for', async () => {
  const dir = tempDir();
  for (let i = 0; i < 300; i++) fs.writeFileSync(join(dir, `${i}.gz`), gzipSync(text(linesOf(i, 4))));
  const rows: string[] = [];
  const program = pipeline('packed', (p) => {
    p.source('in', readLines(join(dir, '*.gz')))
      .map((line) => void rows.push(line))
      .groupBy(() => 0)
      .persistentAggregate('n', count());
  });
  await (
    await start(program, { state: join(dir, 'state.db'), batchSize: 2 })
  ).done;
  expect(rows.toSorted()).toEqual(
    Array.from({ length: 300 }, (_, i) => linesOf(i, 4))
      .flat()
      .sort(),
  );
  let [open, most] = [0, 0];
  for (const row of rows)
    most = Math.max(most, (open += row.endsWith(' 0') ? 1 : row.endsWith(' 3') ? -1 : 0));
  expect(most).toBeLessThanOrEqual(256);
});

test('a file that gets rows while another has a backlog is not idle', async () => {
  const dir = tempDir();
  const [backlog, live] = [join(dir, 'backlog.jsonl'), join(dir, 'live.jsonl')];
  fs.writeFileSync(backlog, text(Array.from({ length: 20 }, (_, i) => `${1000 + 10 * i}`)));
  fs.writeFileSync(live, '');
  let written = 0;
  const program = pipeline('busy', (p) => {
    p.source('in', readJsonl<number>(join(dir, '*.jsonl')))
      .map((time) => {
        if (time < 1000) return time;
        // Each batch takes longer than `idleAfter`, and leaves a row for the next.
        fs.appendFileSync(live, `${written++}\n`);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, time > 1000 ? 6 : 0);
        return time;
      })
      .eventTime((time) => time, { lag: 0, idleAfter: 5 })
      .window(tumbling(10))
      .aggregate('n', count());
  });
  const job = await start(program, { state: join(dir, 'state.db'), batchSize: 1, onNotice() {} });
  expect(await job.done).toMatchObject({ rows: 40, deadLettersKept: 0 });
});

// When a run has `writeFiles` finish its files.
import { join } from 'node:path';
import {
  defineSink,
  defineSource,
  LeisterError,
  pipeline,
  pushSource,
  start,
  UnreachableError,
  writeFiles,
  type Sink,
} from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { until } from '../../support/cli.ts';
import { tempDir } from '../../support/files.ts';
import { finishedIn, newDiskFolder, rowsIn, stagedIn } from './support.ts';

/** A following run, whose sink is what `wrap` makes of a `writeFiles`. */
async function running(options = {}, wrap = (sink: Sink<any>) => sink) {
  const folder = newDiskFolder();
  const input = pushSource<any>();
  const sink = wrap(writeFiles(folder.url, { format: 'jsonl', ...options }));
  const check = (row) => (row === 'bad' ? row.no.such : row);
  const notices: string[] = [];
  const job = await start(
    pipeline('p', (p) => void p.source('in', input).map(check).sink('out', sink)),
    { state: `${tempDir()}/s.db`, follow: true, onNotice: (message) => notices.push(message) },
  );
  job.done.catch(() => {});
  onTestFinished(() =>
    job.stop().then(
      () => {},
      () => {},
    ),
  );
  async function stage(row) {
    await input.push([row]);
    await until(async () => (await stagedIn(folder)).length > 0);
  }
  return { folder, input, job, notices, stage };
}

const failing = (failures: number, error: Error) => (sink: Sink<any>) =>
  defineSink({
    ...sink,
    flush: (context) => (failures-- > 0 ? Promise.reject(error) : sink.flush!(context)),
  });

test('rollAfter finishes a file while no row comes, through an outage too', async () => {
  const { folder, input, notices } = await running(
    { rollAfter: 10 },
    failing(2, new UnreachableError('down')),
  );
  for (const row of [1, 2]) {
    await input.push([row]);
    await until(async () => (await finishedIn(folder)).length === row);
  }
  expect(await rowsIn(folder)).toEqual([1, 2]);
  expect(notices).toContain('Retrying: The sink "out" is unreachable: down');
});

test('a run that is stopped finishes its files', async () => {
  const { folder, job, notices, stage } = await running();
  await stage(1);
  expect(await finishedIn(folder)).toEqual([]);
  await job.stop();
  expect(await rowsIn(folder)).toEqual([1]);
  expect(notices).toEqual([]);
});

test('a run that fails finishes the rows that it had committed', async () => {
  const { folder, input, job, stage } = await running();
  await stage(1);
  input.push(['bad']).catch(() => {});
  await expect(job.done).rejects.toMatchObject({ code: 'USER_CODE' });
  expect(await rowsIn(folder)).toEqual([1]);
});

test('a run that cannot finish its files fails', async () => {
  const { job, stage } = await running({}, failing(1, new LeisterError('OUTPUT_UNWRITABLE', 'no room')));
  await stage(1);
  await expect(job.stop()).rejects.toThrow('no room');
});

test('a stop during an outage says that rows are unfinished', async () => {
  const { job, notices, stage } = await running({}, failing(Infinity, new UnreachableError('down')));
  await stage(1);
  await job.stop();
  expect(notices.at(-1)).toMatch(
    /^WARNING: The sink "out" holds rows that its readers cannot see yet.*: down$/,
  );
});

test('a run at the end of its input waits out an outage', async () => {
  const folder = newDiskFolder();
  const source = defineSource({
    partitions: () => ['a'],
    read: (_, at) => ({ rows: at ? [] : [1], position: 1 }),
  });
  const sink = failing(2, new UnreachableError('down'))(writeFiles(folder.url, { format: 'jsonl' }));
  const copy = pipeline('p', (p) => void p.source('in', source).sink('out', sink));
  const notices: string[] = [];
  await (
    await start(copy, { state: `${tempDir()}/s.db`, onNotice: (message) => notices.push(message) })
  ).done;
  expect(await rowsIn(folder)).toEqual([1]);
  expect(notices).toEqual(['Retrying: The sink "out" is unreachable: down']);
});

test('a wrapper that leaves out flush is refused, since no file would be finished', async () => {
  const { input, job } = await running({}, ({ open, write, close }) => ({ open, write, close }));
  input.push([1]).catch(() => {});
  await expect(job.done).rejects.toThrow(/calls flushIn, but has no "flush"/);
});

test('a sink with a flush of its own, for which it has not asked, gets no call of it', async () => {
  const calls: string[] = [];
  const sink = defineSink({ write: () => void calls.push('write'), flush: () => void calls.push('flush') });
  const source = defineSource({
    partitions: () => ['one'],
    read: (_, at) => ({ rows: at ? [] : [1], position: 1 }),
  });
  const program = pipeline('own', (p) => p.source('in', source).sink('out', sink));
  await (
    await start(program, { state: join(tempDir(), 'state.db') })
  ).done;
  expect(calls).toEqual(['write']);
});

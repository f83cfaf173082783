// The two examples run side by side, on two workers each, through one fault after another.
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { startPostgres } from '../integration/servers/postgres.mjs';
import * as cluster from './cluster/index.mjs';
import { text, trips } from './inputs.ts';
import {
  contentOf,
  example,
  headOf,
  killTopologies,
  leister,
  linesOf,
  newFolder,
  onCluster,
  whereIs,
} from './support.ts';

const folder = newFolder();
const output = (where: string) => join(folder, `${where}.jsonl`);
const words = {
  name: 'word-count',
  file: example('word-count.ts'),
  input: text(folder),
  keeps: 'counts',
  state: '',
};
const taxi = {
  name: 'taxi',
  file: example('taxi-revenue.ts'),
  input: trips(folder),
  keeps: 'hourly',
  state: '',
};
const jobs = [words, taxi];
type Job = (typeof jobs)[number];

const argsOf = (job: Job, where: string) => [
  ...[job.file, '--arg', `input=${job.input.glob}`],
  ...(job === taxi ? ['--arg', `output=${output(where)}`] : []),
];
const embedded = (job: Job) => join(folder, `${job.name}.db`);
const workersOf = (job: Job) => cluster.workersOf(job.name);

let postgres: any;
let failed = false;

beforeAll(async () => {
  postgres = await startPostgres();
  for (const job of jobs) {
    job.input.append(2000);
    job.state = await postgres.newState();
    const options = ['--workers', '2', '--follow', '--conf', 'topology.message.timeout.secs=8'];
    await onCluster('submit', ...argsOf(job, 'cluster'), '--state', job.state, ...options);
  }
});

beforeEach(({ skip }) => {
  skip(failed, 'It builds on a test that has failed.');
  onTestFailed(() => void (failed = true));
});

afterAll(async () => {
  await cluster.startAll();
  await killTopologies(words.name, taxi.name);
  await postgres?.stop();
});

/** Waits until the jobs have committed a row that is written from now on. */
async function progress(...which: Job[]) {
  for (const [job, rows] of which.map((job) => [job, job.input.rows] as const)) {
    await cluster.waitFor(`${job.name} to go on`, async () => (await headOf(job.state)).rows > rows);
  }
}

/** Rows keep coming from before the fault until both jobs are past it. */
async function inMidRun(fault: () => Promise<unknown>) {
  const feeder = setInterval(() => jobs.forEach(({ input }) => input.append(1)), 20);
  onTestFinished(() => clearInterval(feeder));
  await progress(...jobs);
  await fault();
  await progress(...jobs);
  clearInterval(feeder);
  await expectRightResults();
}

async function expectRightResults() {
  await Promise.all(jobs.map((job) => leister('run', ...argsOf(job, 'embedded'), '--state', embedded(job))));
  const fired = taxi.input.expected();
  for (const job of jobs) {
    await cluster.waitFor(
      `${job.name} to read all`,
      async () => (await headOf(job.state)).rows >= job.input.rows,
    );
  }
  await cluster.waitFor('the windows to be written', () => linesOf(output('cluster')).length >= fired.length);
  for (const job of jobs) {
    expect((await headOf(job.state)).rows).toBe(job.input.rows);
    expect(await contentOf(job.state, job.keeps)).toEqual(await contentOf(embedded(job), job.keeps));
  }
  expect(linesOf(output('cluster'))).toEqual(linesOf(output('embedded')));
  expect(linesOf(output('cluster'))).toEqual(fired);
  expect((await contentOf(words.state, 'counts')).rows).toEqual(words.input.expected());
  expect((await contentOf(taxi.state, 'hourly')).letters).toHaveLength(taxi.input.late);
}

test('across two workers, both examples give the results of the embedded run', async () => {
  await expectRightResults();
  for (const job of jobs) {
    expect(workersOf(job).map(({ tasks }: any) => tasks.length > 0)).toEqual([true, true]);
    expect(cluster.workerLogs(job.name) + cluster.nimbus.log()).not.toContain(postgres.password);
  }
});

test("when a Node task is killed: one job's coordinator, and a task on the other's second worker", () =>
  inMidRun(async () => {
    const other = workersOf(taxi).find(
      ({ pid }: any) => pid !== whereIs(taxi.name, 'coordinator').worker.pid,
    );
    await Promise.all([whereIs(words.name, 'coordinator').pid, other.tasks[0]].map(cluster.kill));
  }));

test("when a worker's JVM is killed: one job's second worker, and the other's coordinator's", () =>
  inMidRun(async () => {
    const other = workersOf(words).find(
      ({ pid }: any) => pid !== whereIs(words.name, 'coordinator').worker.pid,
    );
    const victims = [other, whereIs(taxi.name, 'coordinator').worker];
    await Promise.all(victims.map((worker) => worker.kill()));
    await cluster.waitFor(
      'their tasks to end',
      () => !victims.flatMap(({ tasks }) => tasks).some(cluster.isAlive),
    );
  }));

test('when Nimbus is killed', () =>
  inMidRun(async () => {
    await cluster.nimbus.kill();
    await progress(...jobs);
    await cluster.nimbus.start();
  }));

test('when a Supervisor is killed, with its workers', () =>
  inMidRun(async () => {
    const { supervisor } = whereIs(taxi.name, 'coordinator').worker;
    await supervisor.kill();
    const lost = jobs.flatMap(workersOf).filter((worker: any) => worker.supervisor === supervisor);
    await Promise.all(lost.map((worker: any) => worker.kill()));
    await progress(...jobs);
    await supervisor.start();
  }));

test('after a rebalance', () =>
  inMidRun(async () => {
    const counts = [3, 1];
    await Promise.all(
      jobs.map(({ name }, i) => onCluster('rebalance', name, '--workers', `${counts[i]}`, '--delay', '0')),
    );
    await cluster.waitFor('the new workers', () =>
      jobs.every((job, i) => workersOf(job).length === counts[i]),
    );
  }));

test("when the coordinator's worker is frozen until it has been replaced, and then thawed", () =>
  inMidRun(async () => {
    const { worker } = whereIs(words.name, 'coordinator');
    // Its Supervisor is frozen too, or it would kill the worker.
    const frozen = [worker.supervisor, worker];
    const thaw = () => frozen.toReversed().forEach((one) => one.thaw());
    onTestFinished(thaw);
    frozen.forEach((one) => one.freeze());
    await progress(words);
    expect(worker.tasks.every(cluster.isAlive)).toBe(true);
    thaw();
    await cluster.waitFor(
      'the thawed worker to end',
      () => ![worker.pid, ...worker.tasks].some(cluster.isAlive),
    );
  }));

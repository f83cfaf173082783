import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { LocalCluster } from '../../dist/core.js';
import { expectShop, shopArgs } from '../e2e/shop.ts';
import { startPostgres } from '../integration/servers/postgres.mjs';
import * as cluster from './cluster/index.mjs';
import { trips } from './inputs.ts';
import {
  contentOf,
  example,
  headOf,
  killTopologies,
  leister,
  linesOf,
  newFolder,
  onCluster,
  program,
  read,
} from './support.ts';

let postgres: any;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres?.stop());

async function submit(name: string, state: string, ...args: string[]) {
  onTestFinished(() => killTopologies(name), 300_000);
  return onCluster('submit', ...args, '--name', name, '--state', state);
}

test('a pipeline that began on SQLite moves to the cluster by savepoint, and is drained there', async () => {
  const folder = newFolder();
  const [sqlite, savepoint, output] = ['s.db', 'move.db', 'out.jsonl'].map((name) => join(folder, name));
  const input = trips(folder);
  const args = [example('taxi-revenue.ts'), '--arg', `input=${input.glob}`, '--arg', `output=${output}`];
  input.append(2000);
  await leister('run', ...args, '--state', sqlite);
  await leister('savepoint', savepoint, '--state', sqlite);
  expect((await contentOf(savepoint, 'hourly')).rows).not.toEqual([]);

  input.append(2000);
  const state = await postgres.newState();
  const { stdout, stderr } = await submit(
    'moved',
    state,
    ...args,
    '--from',
    savepoint,
    '--workers',
    '2',
    '--drain',
    '--wait',
  );
  expect(stdout + stderr).toContain(`${input.rows} row(s) in all, ${input.late} dead letter(s).`);
  expect(linesOf(output)).toEqual(input.expected(true));
  expect((await contentOf(state, 'hourly')).rows).toEqual([]);
});

test("a parent's rename that spills commits whole", async () => {
  const [folder, state, orders] = [newFolder(), await postgres.newState(), 20_000];
  await leister('run', ...shopArgs(folder, orders, 1), '--state', state);
  await submit('renamed', state, ...shopArgs(folder, orders, 2, 1), '--wait');
  expect((await headOf(state)).txid).toBe(2);
  expectShop(folder, orders, 2);
});

test('inputs in different tasks are read in step, and a batch that is too large is cut', async () => {
  const folder = newFolder();
  const times = Array.from({ length: 20_000 }, (_, t) => t);
  const sparse = (t: number) => t % 200 === 0;
  writeFileSync(join(folder, 'left.jsonl'), times.filter((t) => t < 10_000 || sparse(t)).join('\n'));
  writeFileSync(join(folder, 'right.jsonl'), times.filter((t) => t >= 10_000 || sparse(t)).join('\n'));
  const state = await postgres.newState();
  const args = ['--arg', `folder=${folder}`, '--conf', 'leister.batch.mb=1', '--workers', '2', '--wait'];
  const { stdout, stderr } = await submit('uneven', state, program('uneven.mjs'), ...args);
  expect(stdout + stderr).not.toContain('Retrying');
  const pairs = linesOf(join(folder, 'out.jsonl')).map((line) => JSON.parse(line)[0]);
  expect(pairs.sort((a, b) => a - b)).toEqual(times.filter(sparse));

  const rows: Record<string, number> = { left: 0, right: 0 };
  for (const { positions } of (await read<any[]>(state, (reader) => reader.checkpoints(1000))).reverse()) {
    for (const position of positions) rows[position.source] = position.rows;
    if (rows.left! < 8000) expect(rows.right).toBeLessThan(2500);
  }
});

test('a hand-wired topology acks, fails and replays as it does locally', async () => {
  const folder = newFolder();
  const [sqlite, here, there] = ['s.db', 'here.json', 'there.json'].map((name) => join(folder, name));
  const state = await postgres.newState();
  const local = new LocalCluster();
  onTestFinished(() => local.shutdown());
  await local.submitTopology('routes', { 'test.journal': here }, pathToFileURL(program('routes.mjs')), {
    state: sqlite,
  });
  await submit('routes', state, program('routes.mjs'), '--workers', '2', '--conf', `test.journal=${there}`);
  await cluster.waitFor('every order to be acked', () => existsSync(here) && existsSync(there));

  const [expected, journal] = [here, there].map((path) => JSON.parse(readFileSync(path, 'utf8')));
  expect(journal).toEqual(expected);
  const fails = (id: number) => (id % 5 === 0 ? 2 : Number(id % 7 === 0 || id === 1));
  expect(journal.map(({ verdicts }: any) => verdicts)).toEqual(
    Array.from({ length: 600 }, (_, id) => [...Array(fails(id)).fill('fail'), 'ack']),
  );
  const totals = new Map<string, number>();
  journal.forEach(({ tasks }: any, id: number) => {
    const key = JSON.stringify([`c${id % 13}`, tasks[0], id % 2]);
    totals.set(key, (totals.get(key) ?? 0) + id);
  });
  // Each customer went by one task of `route` only.
  expect(totals.size).toBe(13 * 2);
  const content = await contentOf(state, 'total');
  expect(content.rows).toEqual(Array.from(totals, ([key, cents]) => `[${key},null,${cents}]`).sort());
  expect(content).toEqual(await contentOf(sqlite, 'total'));
  expect(cluster.workersOf('routes')).toHaveLength(2);
});

test('advanceAfter raises the last alerts of partitions that are spread over tasks', async () => {
  const folder = newFolder();
  const output = join(folder, 'alerts.jsonl');
  const readings = { a: '2024-03-01T00:00:00Z,a,20\n', b: '2024-03-01T00:00:01Z,b,20\n', empty: '' };
  for (const [name, rows] of Object.entries(readings))
    writeFileSync(join(folder, `${name}.csv`), `time,device,celsius\n${rows}`);
  const given = [
    `input=${join(folder, '*.csv')}`,
    `output=${output}`,
    'lag=1s',
    'advanceAfter=1s',
    'silentMinutes=0.05',
  ];
  const args = [...given.flatMap((arg) => ['--arg', arg]), '--follow', '--workers', '2'];
  await submit('quiet', await postgres.newState(), example('sensor-alerts.ts'), ...args);
  await cluster.waitFor('the alerts', () => linesOf(output).length >= 2);
  expect(linesOf(output).map((line) => JSON.parse(line))).toEqual([
    { alert: 'silent', device: 'a', since: Date.UTC(2024, 2, 1) },
    { alert: 'silent', device: 'b', since: Date.UTC(2024, 2, 1) + 1000 },
  ]);
});

test('blocked tasks outlast the heartbeat timeout, and a throw idles the topology with a reported error', async () => {
  const input = join(newFolder(), 'numbers');
  writeFileSync(input, '1\n2\n3\n');
  const state = await postgres.newState();
  const args = [
    '--arg',
    `input=${input}`,
    '--arg',
    'block=13000',
    '--follow',
    '--conf',
    'topology.message.timeout.secs=120',
  ];
  await submit(
    'poisoned',
    state,
    program('poisoned.mjs'),
    ...args,
    '--storm-conf',
    'topology.subprocess.timeout.secs=10',
  );
  await cluster.waitFor('the rows', async () => (await headOf(state)).rows === 103);
  await cluster.waitFor("the spout's last ack", () =>
    cluster.workerLogs('poisoned').includes(' acked 100\n'),
  );

  appendFileSync(input, '4\npoison\n');
  const listed = () => onCluster('list', '--format', 'jsonl').then(({ stdout }) => stdout);
  await cluster.waitFor('the report', async () => /stopped.*numbers:5: not a number/.test(await listed()));
  const { attempt } = await headOf(state);
  await cluster.waitFor('the coordinator to say that it waits', () =>
    cluster.workerLogs('poisoned').includes('Waiting for every task to answer.'),
  );
  expect(await headOf(state)).toMatchObject({ attempt, rows: 103 });
  expect((await contentOf(state, 'total')).rows).toEqual([`[null,null,${6 + 5050}]`]);
  // The coordinator, the reader, the state and the committer: none was started twice.
  expect(cluster.workerLogs('poisoned').match(/Launched subprocess/g)).toHaveLength(4);
});

// The commands for a cluster, against a real Nimbus.
import { randomBytes } from 'node:crypto';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../integration/servers/postgres.mjs';
import { leister, rowsOf } from '../support/cli.ts';
import { tempDir } from '../support/files.ts';
import * as cluster from './cluster/index.mjs';

const at = ['--nimbus', cluster.address];
const listed = async (name: string) => (await rowsOf(['list', ...at])).find((row) => row.name === name);

let postgres: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  postgres = await startPostgres({ fsync: 'off' });
});
afterAll(() => postgres?.stop());

test('a pipeline is submitted, reports why it stopped, and is managed by name', async () => {
  const folder = tempDir();
  const [program, input] = [join(folder, 'program.ts'), join(folder, 'input.txt')];
  // It makes the jar too large for one message to Nimbus.
  writeFileSync(
    join(folder, 'ballast.json'),
    JSON.stringify({ text: randomBytes(1_200_000).toString('base64') }),
  );
  writeFileSync(
    program,
    `import { pipeline, readLines, count } from 'leister';
    import ballast from './ballast.json';
    function check(line: string) {
      if (line === 'poison') throw new Error('Poisoned, with ' + ballast.text.length + ' of ballast');
      return line;
    }
    export default pipeline('managed', (p) => {
      p.source('text', readLines(p.arg('input'))).map(check).groupBy((line) => line).persistentAggregate('n', count());
    });`,
  );
  writeFileSync(input, 'a\nb\na\n');
  const state = await postgres.newState();
  const submit = ['submit', program, '--state', state, '--arg', `input=${input}`, '--follow'];
  const said: string[] = [];
  async function run(...args: string[]) {
    const done = await leister(args);
    said.push(done.stdout, done.stderr);
    return done;
  }
  const fails = (reason: string) => ({ code: 1, stderr: expect.stringContaining(reason) });

  // Through a Nimbus that is not the leader, after an address where nothing listens.
  onTestFinished(() => cluster.standby.kill());
  await cluster.standby.start();
  const waiting = run(...submit, '--wait', '--nimbus', `127.0.0.1:1,${cluster.standby.address}`);
  await Promise.race([
    cluster.waitFor('the workers', () => cluster.workersOf('managed').length > 0),
    waiting.then(({ stderr }) => expect.fail(stderr)),
  ]);
  expect(await listed('managed')).toMatchObject({ status: 'active', workers: 1, report: null });

  // A second submission leaves the first the owner of the state, or that could not go on to meet the poison.
  expect(await run(...submit, ...at)).toMatchObject(fails('already on the cluster'));
  await cluster.waitFor('a commit', async () => (await rowsOf(['status', '--state', state]))[0].rows === 3);
  appendFileSync(input, 'poison\n');
  const { code, stderr } = await waiting;
  expect(stderr).toContain(`Submitted "managed" to ${cluster.address}`);
  expect(stderr).toMatch(/"managed" has stopped\. .*Poisoned, with 1600000 of ballast/s);
  expect(stderr).toContain('program.ts:4:');
  expect(code).toBe(1);
  expect(await listed('managed')).toMatchObject({
    report: 'stopped',
    message: expect.stringContaining('Poisoned'),
  });
  await cluster.standby.kill();

  expect(await run('deactivate', 'managed', ...at)).toMatchObject({ code: 0 });
  expect(await listed('managed')).toMatchObject({ status: 'inactive' });
  expect(await run('activate', 'managed', ...at)).toMatchObject({ code: 0 });
  expect(await listed('managed')).toMatchObject({ status: 'active' });
  expect(await run('list', '--nimbus', cluster.supervisors[0].address)).toMatchObject(fails('is not Nimbus'));
  expect(await run('kill', 'manage', ...at)).toMatchObject(fails('Did you mean "managed"?'));
  expect(await run('rebalance', 'managed', '--workers', '2', '--delay', '0', ...at)).toMatchObject({
    code: 0,
  });
  await cluster.waitFor('two workers', async () => (await listed('managed')).workers === 2);
  expect(await run('kill', 'managed', '--delay', '0', ...at)).toMatchObject({ code: 0 });
  expect(await listed('managed')).toBeUndefined();

  // Nimbus checks its own settings.
  const refused = await run(...submit, ...at, '--storm-conf', 'topology.stats.sample.rate=often');
  expect(refused).toMatchObject(fails('refuses: '));
  expect(refused.stderr).toMatch(/TOPOLOGY_STATS_SAMPLE_RATE|topology\.stats\.sample\.rate/);

  const logs = [cluster.nimbus, ...cluster.supervisors].map((daemon) => daemon.log());
  expect([...said, ...logs, cluster.workerLogs('managed')].join()).not.toContain(postgres.password);
  await cluster.waitFor('the workers to end', () => cluster.workersOf('managed').length === 0);
});

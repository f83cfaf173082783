// Each setting of docs/bundlers.md, as that page has it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../integration/servers/postgres.mjs';
import { until } from '../support/cli.ts';
import { commandsOfPage, folder, specifiers, type Project } from './project.ts';
import { application } from './tools.ts';

export function applicationTests() {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres?.stop());

  test('requires each entry point from CommonJS, and gets what an import gets', async () => {
    const { run, write } = await application();
    write(
      'required.cjs',
      `(async () => {
        for (const name of ${JSON.stringify(specifiers)})
          require('node:assert').deepStrictEqual({ ...require(name) }, { ...(await import(name)) });
        const { votes, job } = await require('./poll.cjs')();
        await votes.push(['milk', 'milk']);
        console.log(await job.get('tally', 'milk'));
        await job.stop();
      })();`,
    );
    expect((await run('node', 'required.cjs')).stdout).toBe('2\n');
  });

  test('is tested by Jest, in CommonJS, ES modules and TypeScript', async () => {
    const { run, write } = await application();
    async function passed(command: string) {
      const { stdout, stderr } = await run('sh', '-c', `${command} --json --runInBand --testTimeout 300000`);
      expect(stderr).not.toMatch(/DeprecationWarning|did not exit/);
      return JSON.parse(stdout).numPassedTests;
    }
    expect(await passed('npx jest jest/common')).toBe(6);
    expect(await passed(`${commandsOfPage('jest')[0]} jest/module`)).toBe(6);

    const tsconfig = { strict: true, module: 'nodenext', target: 'es2022', types: ['node'] };
    const transform = { '\\.ts$': ['ts-jest', { tsconfig }] };
    write(
      'typed.cjs',
      `module.exports = { ...require('./jest.config.cjs'), transform: ${JSON.stringify(transform)} };`,
    );
    expect(await passed('npx jest jest/typed --config typed.cjs')).toBe(3);
  });

  /** Begins two states without a bundle. The function that it gives has one bundle after another go on with them. */
  async function shop(project: Project) {
    const scratch = () => mkdtempSync(join(folder, 'shop-'));
    const states = [join(scratch(), 'shop.db'), await postgres.newState()];
    const begin = `import { sell } from './shop.mjs'; for (const state of ${JSON.stringify(states)}) await sell(state);`;
    await project.run('node', '--input-type=module', '-e', begin);
    let turns = 1;
    return async (exercise: (input: string) => Promise<string>) => {
      // Its client is missing, so nothing connects.
      const redisUrl = `redis://127.0.0.1:${postgres.port}`;
      const report = JSON.parse(await exercise(JSON.stringify({ states, folder: scratch(), redisUrl })));
      const total = ++turns * (250 + 1000 + 5);
      const sold = {
        got: total - 5,
        watched: [total - 5, total],
        statuses: [200],
        listed: [total],
        kept: total,
        today: turns * 3,
        // The sides of a stream's join with itself are known only by their functions' text.
        notices: expect.toBeOneOf([
          [],
          [expect.stringContaining('both sides of the join "refunded" have changed')],
        ]),
      };
      const refusal = expect.stringMatching(/^USAGE: Leister is in a bundle.*no workers.*--external:leister/);
      expect(report).toEqual({
        sold: [sold, sold],
        copied: `{"at":${Date.parse('2020-07-01T12:00+02:00')}}\n`,
        limits: {
          connectors: expect.arrayContaining(['readKafka', 'readParquet', 'writePostgres']),
          workers: refusal,
          url: refusal,
          topology: refusal,
          client: 'MISSING_PEER: Redis needs the package "redis". Run: npm install redis',
        },
      });
    };
  }

  test('is bundled and minified by esbuild, in both formats, and goes on with its states', async () => {
    const project = await application();
    const expectToWork = await shop(project);
    const commands = commandsOfPage('esbuild');
    expect(commands).toHaveLength(2);
    for (const command of commands) {
      expect((await project.run('sh', '-c', `${command} --log-level=warning`)).stderr).toBe('');
      const [, file] = /--outfile=(\S+)/.exec(command)!;
      expect(readFileSync(project.path(file), 'utf8')).not.toContain('Runs stream pipelines whose state');
      await expectToWork(async (input) => (await project.run('node', file, input)).stdout);
    }
  });

  test('has its workers back once Leister is kept out of the bundle', async () => {
    const { run, path, write } = await application();
    copyFileSync(path('node_modules/leister/docs/examples/word-count.ts'), path('words.ts'));
    write('book.txt', 'to be or\nnot to be\n');
    write(
      'workers.js',
      `import { start } from 'leister';
      const job = await start(new URL('../words.ts', import.meta.url), { workers: 2, args: { input: 'book.txt' } });
      console.log((await job.done).rows);`,
    );
    const flags = ['--bundle', '--platform=node', '--format=esm', '--external:leister'];
    await run('npx', 'esbuild', 'workers.js', ...flags, '--outfile=out/workers.mjs');
    expect((await run('node', 'out/workers.mjs')).stdout).toBe('2\n');
  });

  test('is built and served by Next.js, with one job for all routes', async () => {
    const project = await application();
    await project.run('npx', 'next', 'build');
    const url = await serveNext(project);
    const post = async (path: string, body: string) =>
      (await fetch(url + path, { method: 'POST', body })).text();

    expect([await post('/votes', 'tea'), await post('/votes', 'tea')]).toEqual(['1', '2']);
    const page = await fetch(`${url}/leister`);
    expect([page.url, page.status]).toEqual([`${url}/leister/`, 200]);
    expect(await (await fetch(`${url}/leister/api/state/tally/tea`)).json()).toMatchObject({ value: 2 });
    await (
      await shop(project)
    )((input) => post('/api/exercise', input));
  });
}

async function serveNext({ cwd, runtime }: Project) {
  const args = ['node_modules/.bin/next', 'start', '--hostname', '127.0.0.1', '--port', '0'];
  const server = spawn(runtime.node, args, { cwd, env: runtime.env(), stdio: ['ignore', 'pipe', 'inherit'] });
  const closed = once(server, 'close');
  onTestFinished(async () => void (server.kill('SIGKILL'), await closed));
  let said = '';
  server.stdout.on('data', (text) => (said += text));
  await until(() => said.includes('Ready'));
  return /http:\/\/127\.0\.0\.1:\d+/.exec(said)![0];
}

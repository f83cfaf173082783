// Installs the package as a user would, in an empty project outside the checkout, and works through the starter.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { parseJsonl } from '../support/files.ts';
import { copyCheckout } from './checkout.ts';
import { folder, manifest, newProject, pinned, specifiers, tarball, type Project } from './project.ts';
import { newestNode, node20 } from './runtimes.ts';

export function starterTests() {
  // An install from git builds the package, which is slow. Its files are then those of the tarball.
  test.concurrent('works on Node 20, installed from git', async () => {
    const checkout = join(folder, 'checkout');
    await copyCheckout(checkout);
    await works(await newProject('from-git', await node20(), [`git+${pathToFileURL(checkout)}`]));
  });

  test.concurrent('works on the newest Node, installed from the tarball, and compiles', async () => {
    const packages = [(await tarball()).path, ...pinned('typescript', '@types/node')];
    const project = await newProject('from-tarball', await newestNode(), packages);
    await works(project);
    await compilesStrictly(project.cwd, project.run);
  });
}

async function works({ cwd, runtime, run }: Project) {
  const installed = (path) => existsSync(join(cwd, 'node_modules', path));
  expect((await tarball()).packed.filter((path) => !installed(`leister/${path}`))).toEqual([]);
  expect(Object.keys(manifest.peerDependencies ?? {}).filter(installed)).toEqual([]);
  await runsAndResumes(cwd, run);
  await servesItsDashboard(cwd, runtime);
  await passesItsTest(cwd, run);
  // A connector asks for its client when it is used, not when it is imported.
  await run('node', '--input-type=module', '-e', specifiers.map((s) => `import '${s}';`).join(''));
  await run('node', '-e', specifiers.map((s) => `require('${s}');`).join(''));
}

async function runsAndResumes(cwd, inProject) {
  // With --no, npx never looks for a package of that name in the registry.
  const leister = (...args) => inProject('npx', '--no', 'leister', ...args);
  expect((await leister('init')).stderr).not.toContain('install');
  expect((await leister('run', 'sales.mts')).stderr).toMatch(/^sales: read 5 rows in .* at txid 1\.\n$/);
  appendFileSync(join(cwd, 'sales.csv'), 'east,1\nwest,20\n');
  expect((await leister('run', 'sales.mts', '--workers', '2')).stderr).toMatch(
    /^sales: resumed at txid 1 and read 2 rows in .* at txid 2\.\n$/,
  );
  expect(parseJsonl((await leister('query', 'totals')).stdout)).toEqual([
    { key: 'east', value: { sales: 2, cents: 999 + 1 } },
    { key: 'north', value: { sales: 2, cents: 1250 + 300 } },
    { key: 'south', value: { sales: 2, cents: 400 + 150 } },
    { key: 'west', value: { sales: 1, cents: 20 } },
  ]);
}

async function servesItsDashboard(cwd, { node, env }) {
  const args = ['node_modules/.bin/leister', 'run', 'sales.mts', '--follow', '--ui', '0'];
  const child = spawn(node, args, { cwd, env: env(), stdio: ['ignore', 'ignore', 'pipe'] });
  const closed = once(child, 'close');
  let said = '';
  child.stderr.on('data', (text) => (said += text));
  try {
    await until(() => said.includes('\n'));
    expect(said).toContain('http://127.0.0.1:');
    const [url] = said.match(/http:\/\/127\.0\.0\.1:\d+\//)!;
    const page = await (await fetch(url)).text();
    const assets = page.match(/(?<=(src|href)=")page\/[^"]+/g)!;
    // The page is served before the run has started.
    await until(async () => (await fetch(`${url}metrics`)).status !== 503);
    for (const path of [...assets, 'metrics']) expect((await fetch(url + path)).status, path).toBe(200);
  } finally {
    child.kill('SIGKILL');
    await closed;
  }
}

async function passesItsTest(cwd, inProject) {
  const runTests = () => inProject('node', '--test', '--test-reporter', 'tap');
  expect((await runTests()).stdout).toMatch(/^# pass 1\n# fail 0$/m);

  const path = join(cwd, 'sales.mts');
  const right = readFileSync(path, 'utf8');
  writeFileSync(path, right.replace('=> sale.cents', '=> sale.cents + 1'));
  await expect(runTests()).rejects.toThrow(/Smallest input/);
  writeFileSync(path, right);
}

async function compilesStrictly(cwd, inProject) {
  const program = [
    ...specifiers.map((specifier, i) => `export * as entry${i} from '${specifier}';`),
    `import { sum } from 'leister';`,
    '// @ts-expect-error: this compiles only if the types have decayed to any',
    'sum(1);',
  ];
  writeFileSync(join(cwd, 'entries.mts'), program.join('\n'));
  const required = [
    ...specifiers.map((specifier, i) => `import entry${i} = require('${specifier}');`),
    '// @ts-expect-error: likewise',
    'entry0.sum(1);',
  ];
  writeFileSync(join(cwd, 'required.cts'), required.join('\n'));
  const compilerOptions = {
    strict: true,
    exactOptionalPropertyTypes: true,
    noUncheckedIndexedAccess: true,
    verbatimModuleSyntax: true,
    skipLibCheck: false,
    checkJs: true,
    noEmit: true,
    module: 'nodenext',
    lib: ['es2023'],
    types: ['node'],
  };
  const files = ['sales.mts', 'sales.test.mjs', 'entries.mts', 'required.cts'];
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
  const { stdout } = await inProject('npx', '--no', '--', 'tsc', '--listFiles');
  const declarations = (await tarball()).packed.filter((path) => path.endsWith('.d.ts'));
  expect(declarations.filter((path) => !stdout.includes(`leister/${path}`))).toEqual([]);
}

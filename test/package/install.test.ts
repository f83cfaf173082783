// Installs the package as a user would, in an empty project outside the checkout, and works through the starter.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { parseJsonl, root } from '../support/files.ts';
import { copyCheckout } from './checkout.ts';
import { newestNode, node20, run } from './runtimes.ts';

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const entries = Object.keys(manifest.exports).filter((entry) => !entry.endsWith('.json'));
const specifiers = entries.map((entry) => `leister${entry.slice(1)}`);

const folder = mkdtempSync(join(tmpdir(), 'leister-package-'));
const origins = { tarball: '', git: `git+${pathToFileURL(join(folder, 'checkout'))}` };
let packed: string[];

beforeAll(async () => {
  await copyCheckout(join(folder, 'checkout'));
  const { stdout } = await run('npm', ['pack', '--json', '--pack-destination', folder], { cwd: root });
  const [{ filename, files }] = JSON.parse(stdout);
  origins.tarball = join(folder, filename);
  packed = files.map(({ path }) => path);
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

test('the tarball holds the build, the starter and no more', () => {
  expect(packed.filter((path) => !path.startsWith('dist/')).sort()).toEqual([
    'LICENSE',
    'README.md',
    'docs/examples/starter/sales.csv',
    'docs/examples/starter/sales.mts',
    'docs/examples/starter/sales.test.mjs',
    'package.json',
  ]);
  expect(packed.filter((path) => /\/\.|\.map$|tsconfig|tsbuildinfo|(?<!\.d)\.ts$/.test(path))).toEqual([]);
  for (const entry of entries) {
    const { types, default: code } = manifest.exports[entry];
    expect(packed).toEqual(expect.arrayContaining([types.slice(2), code.slice(2)]));
  }
});

test.concurrent.each([
  ['Node 20', node20],
  ['the newest Node', newestNode],
])('on %s, the starter works from the tarball and from git', { timeout: 900_000 }, async (name, find) => {
  const runtime = await find();
  for (const [kind, origin] of Object.entries(origins)) {
    const cwd = join(folder, `${kind} on ${name}`.replaceAll(' ', '-'));
    mkdirSync(cwd);
    const inProject = (command, ...args) => run(command, args, { cwd, env: runtime.env() });
    await inProject('npm', 'init', '--yes');
    const tools = ['typescript', '@types/node'].map((tool) => `${tool}@${manifest.devDependencies[tool]}`);
    await inProject('npm', 'install', origin, ...tools);
    await runtime.keepSqliteOf(cwd);

    const installed = (path) => existsSync(join(cwd, 'node_modules', path));
    expect(packed.filter((path) => !installed(`leister/${path}`))).toEqual([]);
    expect(Object.keys(manifest.peerDependencies ?? {}).filter(installed)).toEqual([]);
    await runsAndResumes(cwd, inProject);
    await servesItsDashboard(cwd, runtime);
    await passesItsTest(cwd, inProject);
    await compilesStrictly(cwd, inProject);
  }
});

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
  const files = ['sales.mts', 'sales.test.mjs', 'entries.mts'];
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
  await inProject('npx', '--no', 'tsc');
  // A connector asks for its client when it is used, not when it is imported.
  await inProject('node', '--input-type=module', '-e', specifiers.map((s) => `import '${s}';`).join(''));
}

// Makes a bare clone runnable: installs the dependencies if they are missing, and builds dist/ if it is stale.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { basename, join } from 'node:path';

const root = import.meta.dirname;
const tsc = join(root, 'node_modules/typescript/bin/tsc');
const src = join(root, 'src');
const dist = join(root, 'dist');
/** What the compiler makes of each file, before any is bundled. */
const modules = join(dist, '.modules');
/** Written last, so that a build which failed is made again. */
const stamp = join(dist, '.built');
const pathsIn = (folder) => fs.readdirSync(folder, { recursive: true });

function run(command, args, options) {
  // Standard output stays free for the program that follows.
  const { status } = spawnSync(command, args, { cwd: root, stdio: ['ignore', 2, 2], ...options });
  if (status !== 0) process.exit(status ?? 1);
}

function stale() {
  if (!fs.existsSync(stamp)) return true;
  const builtMs = fs.statSync(stamp).mtimeMs;
  return ['.', '../build.mjs', '../bundle.mjs', '../declarations.mjs', ...pathsIn(src)].some(
    (path) => fs.statSync(join(src, path)).mtimeMs > builtMs,
  );
}

/** The compiler leaves behind what it made of a file that is gone, and `npm pack` would ship it. */
function removeOrphans(folder) {
  for (const path of pathsIn(folder)) {
    const sources = [path, path.replace(/\.(?:(c?)js|d\.(c?)ts)$/, '.$1$2ts')];
    if (path.startsWith('.') || sources.some((source) => fs.existsSync(join(src, source)))) continue;
    fs.rmSync(join(folder, path), { recursive: true, force: true });
  }
}

function writeLicences(folder, libraries) {
  const licences = libraries.map((library) => {
    const { name } = JSON.parse(fs.readFileSync(join(library, 'package.json'), 'utf8'));
    const file = fs.readdirSync(library).find((file) => /^licen[cs]e/i.test(file));
    return `${name}\n\n${fs.readFileSync(join(library, file), 'utf8')}`;
  });
  fs.writeFileSync(join(folder, 'LICENSES.txt'), licences.join('\n\n'));
}

/** The dashboard's page is bundled with its libraries, so that it needs no network and an install needs none of them. */
async function buildPage() {
  // Not imported above, since it may only just have been installed.
  const { build } = await import('esbuild');
  const outdir = join(dist, 'ui/page');
  await build({
    absWorkingDir: root,
    entryPoints: ['src/ui/page/main.ts', 'src/ui/page/style.css'],
    outdir,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    logLevel: 'warning',
  });
  const libraries = ['uplot', '@dagrejs/dagre', '@dagrejs/graphlib'];
  writeLicences(
    outdir,
    libraries.map((name) => join(root, 'node_modules', name)),
  );
  const names = fs.readdirSync(outdir).filter((name) => /\.(html|js|css|svg)$/.test(name));
  const files = names.map((name) => [name, fs.readFileSync(join(outdir, name), 'utf8')]);
  fs.writeFileSync(
    join(dist, 'ui/page-files.js'),
    `const files = new Map(${JSON.stringify(files)});\nexport const readPageFile = async (name) => files.get(name);\n`,
  );
}

/** As a URL that holds its code, the thread needs no file, and so goes along into an application's bundle. */
async function embedLookout() {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    entryPoints: [join(modules, 'ui/lookout-thread.js')],
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    write: false,
  });
  const url = `data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString('base64')}`;
  fs.writeFileSync(
    join(dist, 'ui/lookout-entry.js'),
    `export const lookoutEntry = () => new URL('${url}');\n`,
  );
}

if (!process.argv.includes('--installed') && !fs.existsSync(join(root, 'node_modules/.package-lock.json'))) {
  console.error('Installing dependencies. Without a prebuilt binary, SQLite compiles for a few minutes.');
  run('npm', ['ci', '--include=dev'], { shell: process.platform === 'win32' });
}
if (stale()) {
  const started = new Date();
  const info = join(dist, '.tsbuildinfo');
  run(process.execPath, [tsc, '--noCheck', '--incremental', '--tsBuildInfoFile', info, '--outDir', modules]);
  // Whatever is not TypeScript, such as the dashboard's HTML, goes as it is.
  fs.cpSync(src, dist, {
    recursive: true,
    filter: (path) => !/(\.c?ts|tsconfig\.json|README\.md)$/.test(path),
  });
  [dist, modules].forEach(removeOrphans);
  const { bundle } = await import('./bundle.mjs');
  writeLicences(dist, await bundle(modules, dist));
  const { keepPublic } = await import('./declarations.mjs');
  const { exports } = JSON.parse(fs.readFileSync(join(root, 'package.json'), 'utf8'));
  keepPublic(
    modules,
    dist,
    Object.values(exports).flatMap(({ types }) => (types ? basename(types) : [])),
  );
  await buildPage();
  await embedLookout();
  fs.copyFileSync(join(modules, 'jest.cjs'), join(dist, 'jest.cjs'));
  fs.chmodSync(join(dist, 'bin.js'), 0o755);
  fs.writeFileSync(stamp, '');
  fs.utimesSync(stamp, started, started);
}

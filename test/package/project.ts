// The tarball, and projects outside the checkout that have installed it as a user would.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { blocksOf, fileNameOf } from '../docs/manual.ts';
import { root } from '../support/files.ts';
import { run, type Runtime } from './runtimes.ts';

export const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
export const entries = Object.keys(manifest.exports).filter((entry) => manifest.exports[entry].types);
export const specifiers = entries.map((entry) => `leister${entry.slice(1)}`);

/** These packages, at the versions that the checkout has. */
export const pinned = (...names: string[]) =>
  names.map((name) => `${name}@${manifest.devDependencies[name]}`);

export const folder = mkdtempSync(join(tmpdir(), 'leister-package-'));
export const removeProjects = () => rmSync(folder, { recursive: true, force: true });

/** Makes a value at the first call, for all the tests that need it. */
export function shared<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

export const tarball = shared(async () => {
  const { stdout } = await run('npm', ['pack', '--json', '--pack-destination', folder], { cwd: root });
  const [{ filename, files }] = JSON.parse(stdout);
  return { path: join(folder, filename), packed: files.map(({ path }) => path) as string[] };
});

export async function newProject(name: string, runtime: Runtime, packages: string[]) {
  const cwd = join(folder, name);
  const path = (file: string) => join(cwd, file);
  const inProject = (command: string, ...args: string[]) => run(command, args, { cwd, env: runtime.env() });
  function write(file: string, text: string) {
    mkdirSync(dirname(path(file)), { recursive: true });
    writeFileSync(path(file), text);
  }
  write('package.json', JSON.stringify({ name, private: true }));
  await inProject('npm', 'install', '--no-audit', '--no-fund', ...packages);
  await runtime.keepSqliteOf(cwd);
  return { cwd, runtime, path, write, run: inProject };
}

export type Project = Awaited<ReturnType<typeof newProject>>;

const PAGE = blocksOf('docs/bundlers.md');

export function writeFilesOfPage(project: Project) {
  for (const block of PAGE) if (block.language === 'js') project.write(fileNameOf(block), block.text);
}

export const commandsOfPage = (tool: string) =>
  PAGE.flatMap(({ language, text }) => (language === 'sh' ? text.split('\n') : [])).filter((line) =>
    line.includes(`npx ${tool}`),
  );

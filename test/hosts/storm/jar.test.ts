// A jar is unpacked far from the project, which is then deleted, and its copy of the program is run.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unzipSync } from 'fflate';
import { expect, test } from 'vitest';
import { root, tempDir } from '../../support/files.ts';

const { checkProgram } = await import(join(root, 'dist/run/storm/package.js'));
const { bundle } = await import(join(root, 'dist/hosts/storm/jar/bundle.js'));

function writeAll(folder: string, files: Iterable<[string, string | Uint8Array]>) {
  for (const [path, content] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

const project = (files: Record<string, string>) => writeAll(realpathSync(tempDir()), Object.entries(files));

const pack = (folder: string, manifest: object, main: string) => ({
  [`${folder}/package.json`]: JSON.stringify(manifest),
  [`${folder}/index.js`]: main,
});

/** Gives what the bundled program exports as `probe`, called. */
function probe(resources: string) {
  const chunk = readdirSync(resources).find((name) => /^program-\w+\.mjs$/.test(name));
  const script = `console.log(JSON.stringify(await (await import('./${chunk}')).probe()))`;
  const args = ['--enable-source-maps', '--input-type=module', '-e', script];
  return JSON.parse(execFileSync(process.execPath, args, { cwd: resources, encoding: 'utf8' }));
}

test('a jar holds all that a program imports, and no SQLite', async () => {
  const folder = project({
    'program.ts': `import { pipeline, readLines, count } from 'leister';
      import { table, dep as first } from 'tables';
      import { dep as second } from 'modern';
      import { Money, thrownAt } from './lib/money.js';
      import settings from './settings.json';
      export const probe = () => [table, first, second, Money.name, settings, import.meta.url, thrownAt()];
      export default pipeline('jar', (p) => {
        p.source('text', readLines('/mnt/in.txt')).groupBy((line: string) => line).persistentAggregate('n', count());
      });`,
    'lib/money.ts': `export class Money {}\n\nexport const thrownAt = (): string => new Error().stack!.split('\\n')[1];`,
    'settings.json': '{"rate":3}',
    // It reads a file of its own, and names its exports in a way that Node cannot detect.
    ...pack(
      'node_modules/tables',
      { dependencies: { dep: '1', '@types/dep': '1' } },
      `Object.assign(exports, { table: require('fs').readFileSync(__dirname + '/table.txt', 'utf8'), dep: require('dep') });`,
    ),
    'node_modules/tables/table.txt': 'from a data file',
    ...pack(
      'node_modules/modern',
      { type: 'module', dependencies: { dep: '2' } },
      `export { default as dep } from 'dep';`,
    ),
    ...pack('node_modules/dep', {}, 'module.exports = 1;'),
    ...pack('node_modules/modern/node_modules/dep', {}, 'module.exports = 2;'),
    ...pack('node_modules/@types/dep', {}, ''),
    ...pack('node_modules/unused', {}, ''),
  });
  const checked = await checkProgram(join(folder, 'program.ts'), { state: 'postgres://127.0.0.1/db' });
  const { jar, notices } = await checked.pack();
  rmSync(folder, { recursive: true });
  const files = unzipSync(jar);
  const resources = join(writeAll(tempDir(), Object.entries(files)), 'resources');

  expect(probe(resources)).toEqual([
    'from a data file',
    1,
    2,
    'Money',
    { rate: 3 },
    `file://${folder}/program.ts`,
    expect.stringContaining(`${folder}/lib/money.ts:3:`),
  ]);
  const paths = Object.keys(files);
  expect(paths).toEqual(
    expect.arrayContaining(['resources/task.mjs', 'resources/node_modules/pg/package.json']),
  );
  expect(
    paths.filter((path) =>
      /node_modules.*(sqlite3|jiti|redis|kafka|aws-sdk|unused|@types)|\.node$/.test(path),
    ),
  ).toEqual([]);
  expect(notices).toEqual([
    'Every Supervisor must see the same files at /mnt/in.txt.',
    expect.stringContaining('/mnt/in.txt does not exist.'),
    expect.stringContaining(`${folder}/program.ts asks for its own path`),
  ]);
});

test('a file sink takes its lock with the addon in the jar, and an external package is found above it', async () => {
  const folder = project({
    'program.mjs': `import { writeJsonl } from 'leister';
      import theirs from 'theirs';
      export async function probe() {
        const sink = writeJsonl(process.cwd() + '/out.jsonl');
        const context = { pipeline: 'p', name: 's', lineage: 'l', notice() {}, async record() {}, recordOnDelivery() {} };
        await sink.write([theirs], { lineage: 'l', txid: 1 }, context);
        return sink.close() ?? null;
      }`,
  });
  const program = join(folder, 'program.mjs');
  const { files, native } = await bundle({ program, locksFiles: true, external: ['theirs'] });
  expect(native).toEqual(['better-sqlite3']);
  const supervisor = project(pack('node_modules/theirs', {}, 'module.exports = { from: "the Supervisor" };'));
  const resources = writeAll(join(supervisor, 'stormdist/id/resources'), files);
  probe(resources);
  expect(readFileSync(join(resources, 'out.jsonl'), 'utf8')).toBe('{"from":"the Supervisor"}\n');
});

test('an import that cannot be found is named with its line, also if it would run only later', async () => {
  const program = join(project({ 'program.mjs': `\nexport default () => import('absent');` }), 'program.mjs');
  await expect(bundle({ program, locksFiles: false, external: [] })).rejects.toThrow(
    `${program}:2: Could not resolve "absent". Install it`,
  );
});

// Runs the manual's programs as a reader would. In a console block, `cat` of a file that is not there yet makes it;
// any other command runs, and must print what is shown. `leister run` shown with no output may print anything.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { workspace } from '../e2e/workspace.ts';
import { problemsIn } from '../support/compile.ts';
import { root } from '../support/files.ts';
import { blocksOf, fileNameOf, PAGES, patternOf, stepsOf, textOf } from './manual.ts';

// The tutorial needs a shell and an install, and is followed in test/package.
const RUN = [
  'aggregations',
  'reference/aggregations',
  'tables',
  'time',
  'joins',
  'checkpoints',
  'stateful-bolts',
  'embedding',
  'reference/embedding',
  'connectors',
  'reference/connectors',
  'testing',
  'reference/testing',
  'files',
  'write-files',
].map((name) => `docs/${name}.md`);

/** An empty project with the built package installed. */
function project() {
  const w = workspace({ 'package.json': '{ "type": "module" }' });
  mkdirSync(w.path('node_modules'));
  symlinkSync(root, w.path('node_modules/leister'), 'junction');
  for (const name of ['better-sqlite3', 'fast-check']) {
    symlinkSync(join(root, 'node_modules', name), w.path(`node_modules/${name}`), 'junction');
  }
  return w;
}

test.each(RUN)('the programs of %s print what it shows', async (page) => {
  const w = project();
  const blocks = blocksOf(page);
  const unused = new Set();
  for (const block of blocks.filter(({ language }) => language === 'ts' || language === 'js')) {
    const name = fileNameOf(block);
    w.write(name, block.text);
    if (!textOf(page).includes(`from './${name}'`)) unused.add(name);
  }
  const steps = blocks.filter(({ language }) => language === 'console').flatMap(stepsOf);
  expect(steps).not.toEqual([]);
  for (const { command: line, shown } of steps) {
    const [command, ...args] = line.split(' ');
    for (const arg of args) unused.delete(arg);
    let printed;
    if (command === 'cat') {
      if (!existsSync(w.path(args[0]))) {
        // An output that was never written must not pass for an input.
        expect(textOf(page)).not.toContain(`writeJsonl('${args[0]}')`);
        w.write(args[0], `${shown.join('\n')}\n`);
        continue;
      }
      printed = readFileSync(w.path(args[0]), 'utf8');
    } else if (command === 'node') {
      const env = { ...process.env, FORCE_COLOR: '0' };
      printed = (await promisify(execFile)(process.execPath, args, { cwd: w.cwd, env })).stdout;
    } else {
      expect(command).toBe('leister');
      const { stdout, stderr } = await w.ok(...args);
      if (args[0] === 'run' && shown.length === 0) continue;
      printed = args[0] === 'run' ? stderr : stdout;
    }
    expect(printed, line).toMatch(patternOf(shown));
  }
  expect([...unused]).toEqual([]);
});

test("the README's program is the example that the tests run on PostgreSQL", () => {
  const [program] = blocksOf('README.md');
  expect(textOf('docs/examples/revenue.mjs')).toContain(program.text);
});

test('the PostgreSQL page shows that example, and its tables', () => {
  const example = textOf('docs/examples/revenue.mjs');
  const [program] = blocksOf('docs/postgres.md');
  expect(example).toContain(program.text.replace(`// ${fileNameOf(program)}\n`, ''));
  expect(textOf('docs/postgres.md').match(/CREATE TABLE .*;/g)).toEqual(example.match(/CREATE TABLE .*;/g));
});

test('whole programs on any page, and the examples, compile strictly against the built types', () => {
  const w = project();
  const programs = PAGES.flatMap(blocksOf).filter(
    ({ language, text }) => language === 'ts' && /^import .* from 'leister[^]*^export default/m.test(text),
  );
  expect(programs).not.toEqual([]);
  const shown = programs.map(({ text }, i) => {
    const name = `${i}-${/^\/\/ (\S+)\.m?ts\n/.exec(text)?.[1] ?? 'program'}.ts`;
    w.write(name, text);
    return w.path(name);
  });
  const examples = join(root, 'docs/examples');
  const files = readdirSync(examples, { recursive: true }).map((name) => join(examples, String(name)));
  expect(problemsIn([...shown, ...files.filter((path) => /\.m?ts$/.test(path))])).toEqual([]);
});

import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import Database from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { root } from '../support/files.ts';
import { program, runOf, tally, workspace } from './workspace.ts';

test('a missing input is named, and the run works once it is there', async () => {
  const w = workspace();
  await w.fails(1, /in\.txt/, ...runOf('words'));
  w.write('in.txt', 'a\n');
  await w.ok(...runOf('words'));
  expect(await w.values()).toEqual(tally(['a']));
});

test('a missing --arg is wrong usage, and makes no state', async () => {
  const w = workspace();
  await w.fails(2, /--arg input=/, 'run', program('words'));
  expect(existsSync(w.path('state'))).toBe(false);
});

test.each([
  ['a syntax error', 'const a = 1;\nexport default pipeline(;', /app\.ts:2:\d+: Syntax error/],
  ['no default export', 'export const a = 1;', /app\.ts.*default/],
  ['no pipeline', 'export default { name: "x" };', /app\.ts.*pipeline/],
  ['a misspelt import', `import { cuont } from 'leister';\ncuont();`, /app\.ts:2: .*no export named "cuont"/],
])('a module with %s is explained', async (_, source, message) => {
  const w = workspace({ 'app.ts': source });
  await w.fails(1, message, 'run', 'app.ts');
  expect(existsSync(w.path('state'))).toBe(false);
});

test.each([
  ['a syntax error', '\nexport default (;', /app\.mjs:2:\d+: Syntax error/],
  ['a misspelt import', `\nimport { cuont } from 'leister';`, /app\.mjs:2: .*export named 'cuont'/],
  ['a throw', `console.error('ran');\nJSON.parse('{');`, /^ran\nError: Cannot load app\.mjs:2: SyntaxError/],
])(
  'in a project that has the package installed, JavaScript with %s is explained',
  async (_, source, message) => {
    const w = workspace({ 'app.mjs': source, 'node_modules/.keep': '' });
    symlinkSync(root, w.path('node_modules/leister'), 'junction');
    await w.fails(1, message, 'run', 'app.mjs');
  },
);

test('a throw in a worker names the row and the line of code, and the fixed program resumes there', async () => {
  const source = (check: string) => `import { count, pipeline, readLines } from 'leister';
    interface Row { word: string }
    function parse(word: string): Row {
      if (${check}) throw new Error('cannot take this');
      return { word };
    }
    export default pipeline('app', (p) => {
      p.source('text', readLines('in.txt')).map(parse).groupBy((row) => row.word).persistentAggregate('counts', count());
    });`;
  const w = workspace({ 'in.txt': 'a\nb\nboom\na\n', 'app.ts': source(`word === 'boom'`) });
  const run = ['run', 'app.ts', '--state', 's.db', '--batch-size', '1', '--workers', '2'];
  const { stderr } = await w.fails(1, /cannot take this/, ...run);
  for (const part of ['map', 'boom', 'in.txt:3', 'app.ts:4']) expect(stderr).toContain(part);
  expect(await w.values()).toEqual(tally(['a', 'b']));
  w.write('app.ts', source('false'));
  await w.ok(...run);
  expect(await w.values()).toEqual(tally(['a', 'b', 'boom', 'a']));
});

describe('a state file that cannot be used is refused and left as it is', () => {
  const withSql = (path: string, sql: string) => new Database(path).exec(sql).close();
  type Workspace = ReturnType<typeof workspace>;

  test.each<[string, RegExp, (w: Workspace) => unknown]>([
    ['no database', /s\.db.*(not|damaged)/, (w) => w.write('s.db', 'my notes\n'.repeat(100))],
    ['foreign', /s\.db.*not/, (w) => withSql(w.path('s.db'), 'CREATE TABLE mine (a)')],
    [
      'corrupt',
      /s\.db.*(damaged|corrupt)/,
      async (w) => {
        await w.ok(...runOf('words'));
        w.write('s.db', readFileSync(w.path('s.db')).fill(0x55, 4096));
      },
    ],
    [
      'of a newer format',
      /s\.db.*(newer|later)/,
      async (w) => {
        await w.ok(...runOf('words'));
        withSql(w.path('s.db'), 'PRAGMA user_version = 999');
      },
    ],
  ])('%s', async (_, message, spoil) => {
    const w = workspace({ 'in.txt': 'a\n' });
    await spoil(w);
    const before = readFileSync(w.path('s.db'));
    await Promise.all([
      w.fails(1, message, ...runOf('words')),
      w.fails(1, message, 'status', '--state', 's.db'),
    ]);
    expect(readFileSync(w.path('s.db')).equals(before)).toBe(true);
  });
});

test('a second run on the same state is refused, and the first goes on', async () => {
  const w = workspace({ 'in.txt': 'a\n' });
  w.launch(...runOf('words', '--follow'));
  await until(() => w.txid());
  await w.fails(1, /s\.db.*(another|already|in use)|another.*s\.db/i, ...runOf('words', '--reset', 'counts'));
  w.append('in.txt', 'a\n');
  await until(async () => (await w.head()).rows === 2);
  expect(await w.values()).toEqual(tally(['a', 'a']));
});

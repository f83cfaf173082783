import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { option, spellAsFlags } from '../../src/base/spelling.ts';
import { leister } from '../support/cli.ts';
import { root, tempDir } from '../support/files.ts';

test.for<[Parameters<typeof option>[0], string, string]>([
  ['state', '`state`', '--state'],
  ['args', '`args`', '--arg'],
  [{ retryDeadLetters: true }, 'retryDeadLetters: true', '--retry-dead-letters'],
  [{ onError: 'dead-letter' }, "onError: 'dead-letter'", '--on-error dead-letter'],
  [{ reset: ['a', "it's"] }, `reset: ['a', "it's"]`, "--reset a --reset it's"],
  [{ rebuild: ['a@2'] }, "rebuild: ['a@2']", '--rebuild a@2'],
  [{ rename: { 'a-b': 'c', d: 'e' } }, "rename: { 'a-b': 'c', d: 'e' }", '--rename a-b=c --rename d=e'],
  [{ from: 'a.db', overwrite: true }, "from: 'a.db', overwrite: true", '--from a.db --overwrite'],
])('%j is spelled for its reader', ([given, forStart, forCommand]) => {
  expect(option(given)).toBe(forStart);
  spellAsFlags(true);
  onTestFinished(() => spellAsFlags(false));
  expect(option(given)).toBe(forCommand);
});

test("an error from a worker thread is spelled for its reader, with the user's text as it was", async () => {
  const dir = tempDir();
  const [file, state] = [join(dir, 'job.mjs'), join(dir, 's.db')];
  const dist = pathToFileURL(join(root, 'dist', 'index.js')).href;
  writeFileSync(join(dir, 'in.txt'), 'use --drain\n');
  writeFileSync(
    file,
    `import { count, pipeline, readLines } from '${dist}';
    import { isMainThread } from 'node:worker_threads';
    const fail = () => { throw new Error('try --reset x, on main: ' + isMainThread); };
    export default pipeline('job', (p) => {
      p.source('in', readLines(${JSON.stringify(join(dir, 'in.txt'))})).map(fail).persistentAggregate('n', count());
    });`,
  );
  const { start } = await import(dist);
  const job = await start(pathToFileURL(file), { state, workers: 2, conf: { 'leister.retries': 0 } });
  await expect(job.done).rejects.toThrow(
    /use --drain.*try --reset x, on main: false[^]*aside with onError: 'dead-letter'\./,
  );
  const { stderr } = await leister([
    'run',
    file,
    '--state',
    state,
    '--workers',
    '2',
    '--conf',
    'leister.retries=0',
  ]);
  expect(stderr).toMatch(/use --drain.*try --reset x, on main: false[^]*aside with --on-error dead-letter\./);
});

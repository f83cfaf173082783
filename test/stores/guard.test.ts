// Nothing is acknowledged into files that the next run would not find.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { count, openState, pipeline, pushSource, start } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { launch, leister, until } from '../support/cli.ts';
import { root, tempDir } from '../support/files.ts';

const sqlite = createRequire(import.meta.url).resolve('better-sqlite3');

/** From another process, whose descriptors are its own. */
const runSql = (path: string, text: string) =>
  execFileSync(process.execPath, [
    '-e',
    'new (require(process.argv[1]))(process.argv[2]).exec(process.argv[3]).close()',
    ...[sqlite, path, text],
  ]);

async function votesIn(state: string) {
  const saved = openState(state);
  return saved.get('tally', 'tea').finally(() => saved.close());
}

/** A live job that has had three pushes acknowledged. */
async function voting(state = join(tempDir(), 'state', 'job.db')) {
  const votes = pushSource<string>();
  const program = pipeline('job', (p) => {
    p.source('votes', votes)
      .groupBy((vote) => vote)
      .persistentAggregate('tally', count());
  });
  const job = await start(program, { state, follow: true, onNotice() {} });
  job.done.catch(() => {});
  onTestFinished(() =>
    job.stop().then(
      () => {},
      () => {},
    ),
  );
  const vote = () => votes.push(['tea']);
  for (let i = 0; i < 3; i++) await vote();
  return { job, state, folder: join(state, '..'), vote };
}

async function expectRefusal({ job, state, vote }: Awaited<ReturnType<typeof voting>>, why: RegExp) {
  await expect(vote()).rejects.toThrow();
  await expect(job.done).rejects.toMatchObject({ code: 'STATE_LOST', message: expect.stringMatching(why) });
  await expect(job.done).rejects.toThrow(state);
}

test.each<[string, (state: string, folder: string) => void]>([
  ['its folder is deleted', (_, folder) => fs.rmSync(folder, { recursive: true })],
  ['the file is deleted', (state) => fs.rmSync(state)],
  ['its log is deleted', (state) => fs.rmSync(`${state}-wal`)],
  ['its lock is deleted', (state) => fs.rmSync(`${state}.lock`)],
  [
    'a copy is moved into its place',
    (state) => {
      execFileSync('cp', [state, `${state}.new`]);
      fs.renameSync(`${state}.new`, state);
    },
  ],
])('a run stops when %s', async (_, act) => {
  const live = await voting();
  act(live.state, live.folder);
  await expectRefusal(live, /was moved, replaced or deleted|lost its file/);
});

test('a state that is moved during a run has what was acknowledged, and no more', async () => {
  const live = await voting();
  fs.renameSync(live.folder, `${live.folder}-moved`);
  await expectRefusal(live, /was moved/);
  expect(await votesIn(join(`${live.folder}-moved`, 'job.db'))).toBe(3);
});

test('what was acknowledged is kept when the file and its log are parted', async () => {
  const moved = await voting();
  fs.renameSync(moved.state, `${moved.state}.moved`);
  await expectRefusal(moved, /was moved/);
  const logless = await voting();
  fs.rmSync(`${logless.state}-wal`);
  await expectRefusal(logless, /lost its file/);
  expect([await votesIn(`${moved.state}.moved`), await votesIn(logless.state)]).toEqual([3, 3]);
});

test.each([': > "$0-wal"', 'cp "$0.old" "$0-wal"'])(
  'a run stops when its log is overwritten: %s',
  async (script) => {
    const live = await voting();
    execFileSync('cp', [`${live.state}-wal`, `${live.state}.old`]);
    await live.vote();
    execFileSync('sh', ['-c', script, live.state]);
    await expectRefusal(live, /was overwritten|was replaced/);
  },
);

test('a run whose state was deleted leaves the files of the next one alone', async () => {
  const first = await voting();
  fs.rmSync(first.folder, { recursive: true });
  const second = await voting(first.state);
  await expectRefusal(first, /was moved, replaced or deleted/);
  await second.vote();
  expect(await votesIn(second.state)).toBe(4);
});

test('a run stops when an older copy is written over its file', async () => {
  const live = await voting();
  runSql(live.state, 'PRAGMA wal_checkpoint(TRUNCATE)');
  execFileSync('cp', [live.state, `${live.state}.old`]);
  await live.vote();
  runSql(live.state, 'PRAGMA wal_checkpoint(TRUNCATE)');
  await live.vote();
  runSql(live.state, 'PRAGMA wal_checkpoint(TRUNCATE)');
  execFileSync('cp', [`${live.state}.old`, live.state]);
  await expectRefusal(live, /was replaced|was overwritten/);
});

test('a run whose application copies its files stops, with every acknowledged push kept', async () => {
  const live = await voting();
  fs.cpSync(live.folder, `${live.folder}-backup`, { recursive: true });
  // With the locks gone, this takes itself for the last connection, and removes the log.
  runSql(live.state, 'SELECT * FROM state');
  await expectRefusal(live, /lost its (locks|file)/);
  expect(await votesIn(live.state)).toBe(3);
});

test.runIf(process.platform === 'linux')(
  'the loss of its locks alone stops a run, and says how to copy',
  async () => {
    const live = await voting();
    fs.readFileSync(live.state);
    await expectRefusal(live, /lost its locks.*leister savepoint/);
    expect(await votesIn(live.state)).toBe(3);
  },
);

test("a run that has lost its files leaves a later run's log alone", async () => {
  const live = await voting();
  fs.cpSync(live.folder, `${live.folder}-backup`, { recursive: true });
  runSql(live.state, 'SELECT * FROM state');
  const program = join(tempDir(), 'later.mjs');
  fs.writeFileSync(
    program,
    `import * as L from ${JSON.stringify(join(root, 'dist/index.js'))};
     const votes = L.pushSource();
     setTimeout(() => votes.push(['tea']).then(() => console.log('acknowledged')));
     export default L.pipeline('job', (p) => {
       p.source('votes', votes).groupBy((vote) => vote).persistentAggregate('tally', L.count());
     });`,
  );
  const later = launch(['run', program, '--state', live.state, '--follow']);
  await until(() => later.output.stdout.includes('acknowledged'));
  later.child.kill('SIGKILL');
  await later.exited;
  await expectRefusal(live, /lost its/);
  expect(await votesIn(live.state)).toBe(4);
});

test('readers, checkpoints, copies by other processes and a purge stop nothing', async () => {
  const { state, folder, vote } = await voting();
  expect(await votesIn(state)).toBe(3);
  runSql(state, 'SELECT * FROM state; PRAGMA wal_checkpoint(TRUNCATE)');
  await vote();
  execFileSync('cp', ['-r', folder, `${folder}-backup`]);
  for (const args of [['dead-letters', '--purge'], ['savepoint', `${folder}.db`], ['check']])
    expect(await leister([...args, '--state', state])).toMatchObject({ code: 0 });
  await vote();
  expect(await votesIn(state)).toBe(5);
});

// What a state asks of its disk: no right to write for a reader, and no space for keys that are gone.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { count, pipeline, pushSource, start } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { bin, leister, rowsOf, until } from '../support/cli.ts';
import { tempDir } from '../support/files.ts';

async function counting(state: string) {
  const words = pushSource<string>();
  const program = pipeline('words', (p) => {
    p.source('words', words)
      .groupBy((word) => word)
      .persistentAggregate('counts', count());
  });
  const job = await start(program, { state, follow: true });
  onTestFinished(async () => void (await job.stop()));
  return { job, words };
}

// Root may write anywhere, so it reads as nobody.
const reader = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};
const canRun = spawnSync(process.execPath, [bin, '--help'], reader).status === 0;

test.skipIf(!canRun)(
  'a state in a read-only folder can be read, saved and checked, and is left alone',
  async () => {
    const [folder, out] = [tempDir(), tempDir()];
    const state = join(folder, 'words.db');
    const { job, words } = await counting(state);
    await words.push(['a', 'a']);
    // As a backup of a crashed run: the commit is in the log.
    const crashed = join(tempDir(), 'words.db');
    for (const suffix of ['', '-wal']) execFileSync('cp', [state + suffix, crashed + suffix]);
    await job.stop();
    fs.chmodSync(out, 0o777);
    for (const [i, path] of [state, crashed].entries()) {
      const parent = join(path, '..');
      const names = fs.readdirSync(parent);
      for (const name of names) fs.chmodSync(join(parent, name), 0o444);
      fs.chmodSync(parent, 0o555);
      try {
        const link = join(out, `link-${i}.db`);
        fs.symlinkSync(path, link);
        for (const given of [path, link])
          expect(await rowsOf(['query', 'counts', '--state', given], reader)).toEqual([
            { key: 'a', value: 2 },
          ]);
        for (const args of [['check'], ['savepoint', join(out, `${i}.db`)]])
          expect(await leister([...args, '--state', path], reader)).toMatchObject({ code: 0 });
        expect(fs.readdirSync(parent)).toEqual(names);
      } finally {
        fs.chmodSync(parent, 0o755);
      }
    }
  },
);

test('a run that goes on folds its runs and gives space back once it is quiet', async () => {
  const state = join(tempDir(), 'notes.db');
  const notes = pushSource<{ key: number; text?: string }>();
  const program = pipeline('notes', (p) => {
    p.source('notes', notes)
      .groupBy(({ key }) => key)
      .statefulBolt('texts', () => ({
        execute: ({ text }, { state }) => (text ? state.set(text) : state.delete()),
      }));
  });
  const job = await start(program, { state, follow: true });
  onTestFinished(async () => void (await job.stop()));
  const keys = Array.from({ length: 4000 }, (_, key) => key);
  const sql = (text: string) =>
    execFileSync('sqlite3', ['-readonly', state, text], { encoding: 'utf8' }).trim();
  const bytes = () => fs.statSync(state).size + fs.statSync(`${state}-wal`).size;

  await notes.push(keys.map((key) => ({ key, text: 'x'.repeat(6000) })));
  await until(() => sql('SELECT count(*) FROM entries') === '4000');
  expect(bytes()).toBeGreaterThan(24e6);
  await notes.push(keys.slice(1).map((key) => ({ key })));
  await until(() => bytes() < 5e6);
  expect(sql('SELECT key, length(value) FROM state')).toBe('0|6002');
});

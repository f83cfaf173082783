import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { expect, test } from 'vitest';
import { bin } from '../support/cli.ts';
import { jsonlFile } from '../support/files.ts';
import { expectSame, program, randomText, tally, wordsOf, workspace } from './workspace.ts';

// The mount lives in a namespace of its own, so nothing else sees it and it ends with the shell.
const PRIVATE = ['unshare', '--map-root-user', '--mount'];
const canMount =
  spawnSync(PRIVATE[0]!, [...PRIVATE.slice(1), 'mount', '-t', 'tmpfs', 'none', tmpdir()]).status === 0;

const text = randomText(20_000, 20_000);

/** Runs a script in which `run` is the word count, and checks that it fails once and then comes out right. */
async function failsThenRecovers(prefix: string[], paths: string, script: string) {
  const w = workspace({ 'in.txt': text });
  mkdirSync(w.path('disk'));
  const run = `run() { "$NODE" "$BIN" run "$PROGRAM" --arg input=in.txt --batch-size 1000 ${paths}; }`;
  const [command, ...args] = [...prefix, 'sh', '-c', `${run}\n${script}`];
  const env = { ...process.env, NODE: process.execPath, BIN: bin, PROGRAM: program('words') };
  const { stdout, stderr } = spawnSync(command!, args, {
    cwd: w.cwd,
    env,
    encoding: 'utf8',
    timeout: 100_000,
  });
  const message = readFileSync(w.path('failure.txt'), 'utf8');
  expect(stdout, message + stderr).toBe('1\n0\n');
  expect(message).not.toMatch(/node:internal|\/dist\//);
  expect(stderr).toMatch(/resumed at txid [1-9]/);
  expectSame(await w.values(), tally(wordsOf(text)));
  expect(jsonlFile(w.path('out.jsonl')).join(' ')).toBe(wordsOf(text).join(' '));
  return message;
}

test.skipIf(!canMount).each([
  ['state', '--state disk/s.db --arg output=out.jsonl', '2400k', /s\.db/],
  ['output', '--state s.db --arg output=disk/out.jsonl', '200k', /out\.jsonl/],
])(
  'a full disk under the %s stops the run, which resumes once there is room',
  async (_, paths, size, file) => {
    const message = await failsThenRecovers(
      PRIVATE,
      paths,
      `mount -t tmpfs -o size=${size} none disk
     run 2> failure.txt; echo $?
     mount -o remount,size=64m disk
     run; echo $?
     cp disk/* .`,
    );
    expect(message).toMatch(file);
    expect(message).toMatch(/full|space/);
  },
);

test.skipIf(process.platform === 'win32')(
  'a limit on file size stops the run, and loses nothing',
  async () => {
    const message = await failsThenRecovers(
      [],
      '--state s.db --arg output=out.jsonl',
      '(ulimit -f 4000; run 2> failure.txt); echo $?; run; echo $?',
    );
    expect(message).toMatch(/s\.db/);
    expect(message).toMatch(/full|space|limit/);
  },
);

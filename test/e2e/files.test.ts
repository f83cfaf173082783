import { execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bin, launch, leister, rowsOf, until } from '../support/cli.ts';
import { jsonlFile, tempDir } from '../support/files.ts';
import { FULL } from './workspace.ts';

const COPY = `
import { pipeline, readLines, writeJsonl } from 'leister';
export default pipeline('copy', (p) => {
  p.source('lines', readLines(p.arg('input'))).sink('out', writeJsonl('out/rows.jsonl'));
});`;

function project(program = COPY) {
  const cwd = tempDir();
  const at = (name: string) => join(cwd, name);
  writeFileSync(at('job.mjs'), program);
  const args = (input: string, ...more: string[]) => [
    'run',
    'job.mjs',
    '--state',
    'state.db',
    '--arg',
    `input=${input}`,
    ...more,
  ];
  const output = at('out/rows.jsonl');
  return { cwd, at, args, output, size: () => (existsSync(output) ? statSync(output).size : 0) };
}

const numbered = (count: number) => Array.from({ length: count }, (_, i) => `line ${i}`);
const text = (lines: string[]) => lines.map((line) => `${line}\n`).join('');

const logrotate = ['logrotate', '/usr/sbin/logrotate'].find(
  (path) => spawnSync(path, ['--version']).status === 0,
);

describe.skipIf(!logrotate).each(['create\ncompress\ndelaycompress', 'copytruncate\ncompress'])(
  'logrotate with %j',
  (directives) => {
    function rotating() {
      const made = project();
      writeFileSync(made.at('rotate.conf'), `${made.at('app.log')} {\nrotate 20\n${directives}\n}\n`, {
        mode: 0o644,
      });
      const rotate = () =>
        execFileSync(logrotate!, ['--force', '--state', made.at('rotate.state'), made.at('rotate.conf')]);
      return { ...made, rotate, log: (lines: string[]) => appendFileSync(made.at('app.log'), text(lines)) };
    }

    test('runs between rotations give each line once', async () => {
      const { cwd, args, output, rotate, log } = rotating();
      const lines = numbered(1000);
      for (let at = 0; at < lines.length; at += 500) {
        log(lines.slice(at, at + 200));
        rotate();
        log(lines.slice(at + 200, at + 300));
        rotate();
        log(lines.slice(at + 300, at + 500));
        expect((await leister(args('app.log*'), { cwd })).code).toBe(0);
      }
      expect(jsonlFile(output).sort()).toEqual(lines.sort());
    });

    test('so does a run that follows', async () => {
      const { cwd, args, output, size, rotate, log } = rotating();
      const lines = numbered(1600);
      const run = launch(args('app.log*', '--follow'), { cwd });
      const holds = (count: number) => size() >= text(lines.slice(0, count)).length + 2 * count;
      for (let at = 0; at < lines.length; at += 400) {
        log(lines.slice(at, at + 200));
        await until(() => holds(at + 200));
        log(lines.slice(at + 200, at + 400));
        rotate();
      }
      lines.push('last');
      log(['last']);
      await until(() => holds(lines.length));
      run.child.kill('SIGINT');
      await run.exited;
      expect((await leister(args('app.log*'), { cwd })).code).toBe(0);
      expect(jsonlFile(output).sort()).toEqual(lines.sort());
    });
  },
);

const COMMITS = FULL ? 1000 : 100;

test(`${COMMITS} commits to one file, killed on the way, write every row once`, async () => {
  const { cwd, at, args, output, size } = project();
  const lines = numbered(COMMITS);
  const expected = text(lines.map((line) => JSON.stringify(line)));
  writeFileSync(at('in.txt'), text(lines));
  for (let kills = 0; kills < 2 && size() < expected.length; kills++) {
    const before = size();
    const run = launch(args('in.txt', '--batch-size', '1'), { cwd });
    await until(() => size() > Math.min(before + 500, expected.length - 1));
    run.child.kill('SIGKILL');
    await run.exited;
    // A kill seldom lands inside a write, so the half line that it would leave is added here.
    appendFileSync(output, expected.slice(size(), size() + 4));
  }
  expect((await leister(args('in.txt', '--batch-size', '1'), { cwd })).code).toBe(0);
  expect(readFileSync(output, 'utf8')).toBe(expected);
  expect(readdirSync(at('out'))).toEqual(['rows.jsonl']);
});

test("a new state is refused an old state's output", async () => {
  const { cwd, at, args, output } = project();
  writeFileSync(at('in.txt'), 'a\n');
  await leister(args('in.txt'), { cwd });
  writeFileSync(at('in.txt'), 'b\n');
  const second = await leister(['run', 'job.mjs', '--state', 'new.db', '--arg', 'input=in.txt'], { cwd });
  expect(second).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/rows\.jsonl: it already holds data/),
  });
  expect(jsonlFile(output)).toEqual(['a']);
});

test.skipIf(process.platform === 'win32')(
  'an output that cannot grow stops the run, and the next loses nothing',
  async () => {
    const { cwd, at, args, output } = project(
      COPY.replace('.sink(', '.map((line) => line.padEnd(1000)).sink('),
    );
    const lines = numbered(6000);
    // The shell counts in blocks of 512 or 1024 bytes: room for the checkpoint's log, but not for 6 MB of output.
    const limited = ['-c', 'ulimit -f 5000; exec "$@"', 'sh', process.execPath, bin];
    writeFileSync(at('in.txt'), text(lines.slice(0, 5500)));
    await leister(args('in.txt', '--batch-size', '100'), { cwd });
    appendFileSync(at('in.txt'), text(lines.slice(5500)));
    const { status, stderr } = spawnSync('sh', [...limited, ...args('in.txt', '--batch-size', '100')], {
      cwd,
      encoding: 'utf8',
    });
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/Cannot write out.rows\.jsonl: it has reached the largest size/),
    ]);
    expect((await leister(args('in.txt'), { cwd })).code).toBe(0);
    expect(jsonlFile(output).map((line) => line.trimEnd())).toEqual(lines);
  },
);

test('large ids are distinct keys, and a dead letter has its file, line and text', async () => {
  const { cwd, at, args } = project(`
    import { pipeline, readJsonl, count } from 'leister';
    export default pipeline('ids', (p) => {
      p.source('rows', readJsonl(p.arg('input'))).groupBy((row) => row.id).persistentAggregate('counts', count());
    });`);
  writeFileSync(at('in.jsonl'), '{"id":9007199254740993}\n{bad\n{"id":9007199254740992}\n');
  expect((await leister(args('in.jsonl', '--workers', '2'), { cwd })).code).toBe(0);
  expect(
    (await rowsOf(['query', 'counts', '--state', 'state.db'], { cwd })).map(({ value }) => value),
  ).toEqual([1, 1]);
  expect(await rowsOf(['dead-letters', '--state', 'state.db'], { cwd })).toMatchObject([
    { reason: 'unreadable', origin: 'in.jsonl:2', row: '{bad' },
  ]);
});

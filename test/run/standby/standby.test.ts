import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Silence } from '../../../src/run/standby/turn.ts';
import { until } from '../../support/cli.ts';
import { tempDir } from '../../support/files.ts';
import { program, serve } from '../../ui/support.ts';
import { replica, standbySuite } from './suite.ts';
import { workspace } from '../../e2e/workspace.ts';

standbySuite(() => join(tempDir(), 'state.db'));

test('the command says that it stands by, writes nothing meanwhile, and takes over from a killed run', async () => {
  const { cwd } = workspace({});
  const args = ['run', program('shop'), '--state', 's.db', '--follow', '--standby', '--ui', '0'];
  const first = await serve(cwd, args);
  await first.overview(({ status }) => status === 'ok');
  // The index of the log is shared memory, in which readers mark their place.
  const files = () =>
    readdirSync(cwd).flatMap((name) =>
      name.endsWith('-shm') ? [] : `${name} ${statSync(join(cwd, name)).mtimeMs}`,
    );
  const before = files();
  const second = await serve(cwd, args);
  await second.overview(({ status }) => status === 'standby');
  await until(() => second.output.stderr.includes('Standing by: another run has s.db.'));
  expect(await second.request('healthz')).toMatchObject({ status: 200, body: { status: 'standby' } });
  expect((await second.request('metrics')).text).toMatch(/^leister_standby\{.*\} 1$/m);
  expect(files()).toEqual(before);

  first.child.kill('SIGKILL');
  await second.overview(({ status }) => status === 'ok');
  expect(second.output.stderr).toContain('Taking over s.db.');
  expect((await second.request('metrics')).text).toMatch(/^leister_standby\{.*\} 0$/m);
});

test('a state that cannot be used rejects done, and the pushes that wait', async () => {
  const { job, push } = await replica(tempDir());
  const pushed = expect(push(1)).rejects.toMatchObject({ code: 'STOPPED' });
  await expect(job.done).rejects.toThrow('it is a folder');
  await pushed;
});

test('silence is the time without a beat in which the server answered', () => {
  const after = (looks: [nowMs: number, count: number, ageMs?: number][]) => {
    const silence = new Silence(0);
    return looks.map(([nowMs, count, ageMs = 0]) => silence.after({ count, ageMs }, 5000, nowMs)).at(-1);
  };
  expect(after([[10, 7, 60_000]]), 'dead long before').toBe(60_000);
  expect(after([[9000, 7, 60_000]]), 'the server was out of reach at first').toBe(0);
  expect(
    after([
      [10, 7, 300],
      [260, 7],
      [510, 7],
    ]),
  ).toBe(800);
  expect(
    after([
      [10, 7, 300],
      [260, 8, 60_000],
    ]),
    "a beat, and a jump of the server's clock",
  ).toBe(0);
  expect(
    after([
      [10, 7],
      [60_000, 7, 60_000],
    ]),
    'an outage, or a pause of the standby',
  ).toBe(1000);
});

import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseOutcome } from '../../../src/hosts/storm/outcome.ts';
import { until } from '../../support/cli.ts';
import { startTask } from './shell.ts';

const MIB = 2 ** 20;
const only = (command: string, frames: any[]) => frames.filter((frame) => frame.command === command);
const tuples = (frames: any[]) => only('emit', frames).filter(({ stream }) => stream === 'default');
const probes = (frames: any[]) => only('emit', frames).filter(({ stream }) => stream !== 'default');
const logged = (text: string) => (frames: any[]) => only('log', frames).some(({ msg }) => msg === text);
const outcomeOf = ({ msg = '' }) =>
  parseOutcome(`java.lang.Exception: Shell Process Exception: ${msg}\n\tat x`);

test("a spout and a bolt speak Storm's protocol, whatever the user's code does", async () => {
  const orders = [{ id: 'a', noisy: true }, { id: 'b', blocks: true }, { throws: true }];
  const [spout, bolt] = await Promise.all([startTask('spout', { orders }), startTask('bolt')]);
  expect(spout.greeting).toEqual([{ pid: spout.child.pid }]);
  expect(readdirSync(spout.pidDir)).toEqual([String(spout.child.pid)]);

  await spout.turn('activate');
  const [noisy, blocks, throws] = tuples(await spout.turns((frames) => tuples(frames).length === 3));
  expect(noisy).toEqual({
    command: 'emit',
    id: expect.any(String),
    stream: 'default',
    task: 2 ** 32 + 2,
    tuple: [expect.stringMatching(/^[\w -]+$/)],
    need_task_ids: false,
  });
  expect(throws.id).toBeUndefined();
  const verdicts = [...(await spout.turn('ack', noisy.id)), ...(await spout.turn('fail', blocks.id))];
  await spout.turns((frames) =>
    ['acked a', 'failed b'].every((text) => logged(text)([...verdicts, ...frames])),
  );

  // Values arrive unchanged, output stays out of the protocol, and only a tuple's first verdict is passed on.
  bolt.deliver('-9007199254740993', noisy);
  await until(() => bolt.stderr() === 'raw\nend\nchild\n');
  bolt.send({ id: '1', comp: '__system', stream: '__tick', task: -1, tuple: [1] });
  bolt.send({ id: '2', stream: '__heartbeat', task: -1, tuple: [] });
  const said = (await bolt.until(({ command }) => command === 'sync')).filter(({ level }) => level !== 0);
  expect(said).toMatchObject([
    { command: 'log', msg: 'loading\nend' },
    { command: 'log', msg: "[ -0, 1n, '\\ud800', Map(1) { 1 => <Buffer 61> } ]" },
    { command: 'emit', task: 2 ** 32 + 3, anchors: ['-9007199254740993'], need_task_ids: false },
    { command: 'ack', id: '-9007199254740993' },
    { command: 'ack', id: '1' },
    { command: 'sync' },
  ]);

  // The bolt's thread is blocked until the file exists.
  bolt.deliver('3', blocks);
  await bolt.until(({ command }) => command === 'log');
  writeFileSync(join(bolt.cwd, 'go'), '');
  await bolt.until(({ command, id }) => command === 'ack' && id === '3');

  // A throw restarts the task. Past the limit it reports, and then idles.
  bolt.deliver('4', throws);
  await bolt.until(({ command, msg }) => command === 'error' && msg.includes('out of cheese'));
  bolt.deliver('5', throws);
  expect(outcomeOf((await bolt.until(outcomeOf)).at(-1))).toEqual({
    kind: 'stopped',
    message: expect.stringMatching(/^"bolt" failed 2 times in a row. Error: out of cheese\n.*topology.mjs/),
  });
  bolt.deliver('6', noisy);
  await bolt.until(({ command, id }) => command === 'fail' && id === '6');

  spout.child.stdin.end();
  bolt.child.kill('SIGTERM');
  expect(await Promise.all([spout, bolt].map(({ child }) => once(child, 'exit')))).toEqual([
    [0, null],
    [0, null],
  ]);
});

test('a spout sends 4 MiB, and more only as its receiver gives credit', async () => {
  const orders = Array.from({ length: 8 }, () => ({ bytes: 0.75 * MIB }));
  const [spout, bolt] = await Promise.all([startTask('spout', { orders }), startTask('bolt')]);
  await spout.turn('activate');
  // Two probes go with the tuples. The third is sent by a timer, after a time with nothing to do.
  const first = await spout.turns((frames) => probes(frames).length >= 3);
  expect(tuples(first)).toHaveLength(4);

  only('emit', first).forEach((emit, i) => bolt.deliver(emit.id ?? `untracked ${i}`, emit));
  const { id } = probes(first).at(-1);
  const passed = await bolt.until((frame) => frame.command === 'ack' && frame.id === id);
  while (tuples(passed).length < 4) passed.push(...(await bolt.until(() => true)));
  expect(tuples(passed).map(({ anchors }) => anchors)).toEqual([[], [], [], []]);
  const next = await spout.turn('ack', id);
  await spout.turns((frames) => tuples([...next, ...frames]).length === 4);
});

test('a program that cannot be loaded is reported, and its task stays up', async () => {
  const task = await startTask('spout', { module: 'data:text/javascript,throw new Error("no key")' });
  const frames = await task.turns((frames) => frames.some(outcomeOf));
  expect(outcomeOf(frames.find(outcomeOf))!.message).toMatch(/^"spout" cannot start: Error: no key/);
  expect(await task.turn('next')).toEqual([{ command: 'sync' }]);
});

test('a task that is stuck for good says so and ends, so that Storm restarts it', async () => {
  const conf = { 'topology.message.timeout.secs': 0.1, 'topology.worker.timeout.secs': 1 };
  const task = await startTask('spout', { orders: [{ hangs: true }], options: { conf } });
  const exited = once(task.child, 'exit');
  task.send({ command: 'activate' });
  await task.until(({ command, msg }) => command === 'error' && msg.includes('stuck in synchronous code'));
  expect(await exited).toEqual([null, 'SIGKILL']);
});

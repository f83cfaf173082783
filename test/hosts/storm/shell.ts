// Plays Storm's end of the pipes for one real task process. It checks the protocol; test/storm runs Storm itself.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';
import { planSubmission } from '../../../src/run/storm/submission.ts';
import { root, tempDir } from '../../support/files.ts';

/** As Storm numbers them: by the components' names. */
export const TASKS = { 1: '__acker', 2: 'bolt', 3: 'last', 4: 'spout' };
const program = pathToFileURL(join(import.meta.dirname, 'topology.mjs'));

export async function startTask(
  componentid: string,
  { orders = [] as object[], module = program.href, options = {} } = {},
) {
  const cwd = tempDir();
  const { files, topology } = planSubmission((await import(program.href)).default, options);
  const entry = `
    import { runStormTask } from '${pathToFileURL(join(root, 'dist/run/storm/task.js'))}';
    runStormTask(() => import('${module}').then((module) => module.default));`;
  const all = { ...files, 'task.mjs': entry, 'orders.json': JSON.stringify(orders) };
  for (const [name, text] of Object.entries(all)) writeFileSync(join(cwd, name), text);
  const pidDir = join(cwd, 'pids');
  mkdirSync(pidDir);

  const [command, script] = topology.command;
  const child = spawn(command, [script], { cwd, env: { ...process.env, LEISTER_NODE: process.execPath } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const frames: any[] = [];
  let [stdout, stderr] = ['', ''];
  child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
  child.stdout.setEncoding('utf8').on('data', (text) => {
    const parts = (stdout + text).split('\nend\n');
    stdout = parts.pop()!;
    frames.push(...parts.map((part) => JSON.parse(part)));
    child.emit('frames');
  });
  const send = (message: object) => child.stdin.write(`${JSON.stringify(message)}\nend\n`);
  /** Takes the frames up to the first that fits. */
  async function until(fits: (frame: any) => unknown) {
    while (!frames.some(fits)) await once(child, 'frames');
    return frames.splice(0, frames.findIndex(fits) + 1);
  }
  const turn = (command: string, id = '') => (
    send({ command, id }),
    until((frame) => frame.command === 'sync')
  );

  const taskid = Number(Object.entries(TASKS).find(([, id]) => id === componentid)![0]);
  const { conf } = topology.components.find(({ id }) => id === componentid)!;
  send({ conf, pidDir, context: { taskid, componentid, 'task->component': TASKS } });
  return {
    child,
    cwd,
    pidDir,
    send,
    until,
    turn,
    greeting: await until(() => true),
    stderr: () => stderr,
    /** Opens turns until the frames so far are as wanted. */
    async turns(enough: (frames: any[]) => unknown) {
      const seen: any[] = [];
      while (!enough(seen)) seen.push(...(await turn('next')));
      return seen;
    },
    /** Hands a bolt what another task emitted. */
    deliver: (id: string, { stream, tuple }: any, task = 4) =>
      send({ id, comp: TASKS[task as 4], stream, task, tuple }),
  };
}

// Runs programs, and measures every one the same way: from outside, with GNU time.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './places.mjs';

/** What a command prints, or `undefined` if it is missing or fails. */
export function ask(command, ...args) {
  const { status, stdout, stderr } = spawnSync(command, args, { encoding: 'utf8' });
  return status === 0 ? (stdout + stderr).trim() : undefined;
}

export const gnuTime = ['time', 'gtime'].find((name) => ask(name, '--version')?.includes('GNU'));

/** Gives the standard output. An abort ends the command and all that it started. */
export async function execute([command, ...args], signal, env = process.env) {
  signal.throwIfAborted();
  const child = spawn(command, args, { cwd: root, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const kill = () => {
    try {
      process.kill(-child.pid, 'SIGKILL');
    } catch {
      child.kill('SIGKILL'); // The group has just ended, or this system has no groups.
    }
  };
  signal.addEventListener('abort', kill);
  let [stdout, stderr] = ['', ''];
  child.stdout.setEncoding('utf8').on('data', (text) => (stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (stderr = (stderr + text).slice(-2000)));
  const [status, killedBy] = await once(child, 'close').finally(() =>
    signal.removeEventListener('abort', kill),
  );
  if (status !== 0)
    throw new Error(`It ended with ${killedBy ?? `code ${status}`}.\n${stdout.slice(-500)}${stderr}`.trim());
  return stdout;
}

/** A program's result is the last JSON object that it prints. */
export function resultOf(stdout) {
  const line = stdout.split('\n').findLast((text) => text.startsWith('{'));
  if (!line) throw new Error('It printed no result.');
  return JSON.parse(line);
}

/** Runs the processes of one job side by side. Their results, CPU times and peaks are added up. */
export async function measure(commands, work, signal) {
  const failing = new AbortController();
  const either = AbortSignal.any([signal, failing.signal]);
  const usageFile = (i) => join(work, `usage-${i}`);
  const startMs = performance.now();
  const outputs = await Promise.all(
    commands.map((command, i) =>
      execute(gnuTime ? [gnuTime, '-f', '%U %S %M', '-o', usageFile(i), ...command] : command, either).catch(
        (error) => failing.abort(error),
      ),
    ),
  );
  const processS = (performance.now() - startMs) / 1000;
  failing.signal.throwIfAborted();

  const total = (items, pick) => items.reduce((sum, item) => sum + pick(item), 0);
  const results = outputs.map(resultOf);
  const usages = gnuTime && commands.map((_, i) => readFileSync(usageFile(i), 'utf8').split(' ').map(Number));
  return {
    entries: total(results, ({ entries }) => entries),
    checksum: total(results, ({ checksum }) => checksum) >>> 0,
    jobS: Math.max(...results.map(({ seconds }) => seconds)),
    stateBytes: results[0].stateBytes,
    processS,
    cpuS: usages && total(usages, ([user, system]) => user + system),
    peakMiB: usages && total(usages, ([, , kib]) => kib / 1024),
  };
}

import { spawn, type SpawnOptions } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { parseJsonl, root } from './files.ts';

export const bin = join(root, 'dist', 'bin.js');

/** Starts the built command. It is killed when the test ends. */
export function launch(args: string[], options: SpawnOptions = {}) {
  const child = spawn(process.execPath, [bin, ...args], { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  const output = { stdout: '', stderr: '' };
  child.stdout!.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr!.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  onTestFinished(() => void child.kill('SIGKILL'));
  const exited = new Promise<typeof output & { code: number | null; signal: string | null }>((resolve) =>
    child.on('close', (code, signal) => resolve({ code, signal, ...output })),
  );
  return { child, output, exited };
}

/** Runs the built command to its end. */
export const leister = (args: string[], options?: SpawnOptions) => launch(args, options).exited;

/** Runs a reading command, such as `query`, and gives its rows. */
export async function rowsOf(args: string[], options?: SpawnOptions) {
  const { code, stdout, stderr } = await leister([...args, '--format', 'jsonl'], options);
  if (code !== 0) throw new Error(`leister ${args.join(' ')} exited with ${code}: ${stderr}`);
  return parseJsonl(stdout);
}

/** Polls until `check` gives something truthy. */
export async function until<T>(check: () => T | Promise<T>, timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(5)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`Timed out waiting for ${check}`);
}

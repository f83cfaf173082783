// The cluster has a process namespace of its own, so /proc shows nothing but the cluster and the tests.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

function describe(pid) {
  try {
    const [state, parent] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
    if (state === 'Z') return undefined;
    const args = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').slice(0, -1);
    return { pid: Number(pid), parent: Number(parent), args };
  } catch {
    return undefined;
  }
}

export const isAlive = (pid) => describe(pid) !== undefined;

export const processes = () =>
  readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) && describe(name)) || []);

/** A process that has ended already is no error. */
export function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

export async function waitFor(what, check, timeoutMs = 240_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(200)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`Timed out waiting for ${what}`);
}

/** Sends SIGKILL, and waits until the process is gone. */
export async function kill(pid) {
  signal(pid, 'SIGKILL');
  await waitFor(`the end of process ${pid}`, () => !isAlive(pid));
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/** A server's process, which ends with this one. `isReady` is asked until it says yes, and may throw meanwhile. */
export function daemon(name, command, args, options, isReady) {
  let child;
  let log = '';
  const isRunning = () => child?.exitCode === null && child.signalCode === null;
  const onExit = () => child.kill('SIGKILL');
  return {
    async start() {
      child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
      process.once('exit', onExit);
      for (const output of [child.stdout, child.stderr])
        output.on('data', (text) => (log = (log + text).slice(-8000)));
      let cause;
      for (const deadline = Date.now() + 90_000; isRunning() && Date.now() < deadline; await sleep(100)) {
        if (await isReady().catch((error) => void (cause = error))) return;
      }
      throw new Error(`${name} did not start:\n${log}`, { cause });
    },
    /** SIGKILL. */
    async kill() {
      process.off('exit', onExit);
      if (isRunning()) await Promise.all([once(child, 'exit'), child.kill('SIGKILL')]);
    },
  };
}

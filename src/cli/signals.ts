import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

// Under npm or npx one Ctrl-C arrives twice: from the terminal, and passed on by npm.
const ECHO_MS = 300;

/** Resolves at the first Ctrl-C or SIGTERM. The second has its default effect, and ends the process at once. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    const onSignal = (): void => {
      resolve();
      setTimeout(restoreDefaults, ECHO_MS).unref();
    };
    for (const signal of SIGNALS) process.on(signal, onSignal);
  });
}

/** With no listener a signal works even while the user's code keeps the thread busy. */
function restoreDefaults(): void {
  for (const signal of SIGNALS) {
    process.removeAllListeners(signal);
    // A container's first process is not ended by a signal that it does not handle.
    if (process.pid === 1) process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
}

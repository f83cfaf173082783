const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

// Under npm or npx one Ctrl-C arrives twice: from the terminal, and passed on by npm.
const ECHO_MS = 300;

/** Resolves at the first Ctrl-C or SIGTERM. The second has its default effect, and ends the process at once. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    const onSignal = (): void => {
      resolve();
      setTimeout(() => SIGNALS.forEach((signal) => process.removeAllListeners(signal)), ECHO_MS).unref();
    };
    for (const signal of SIGNALS) process.on(signal, onSignal);
  });
}

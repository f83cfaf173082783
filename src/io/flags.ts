// Tells every thread of the process that its messages are for a user of the command.
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { spellAsFlags } from '../base/spelling.ts';

const KEY = 'leister.flags';

export function useFlags(): void {
  setEnvironmentData(KEY, true);
  spellAsFlags(true);
}

/** For the entry of a thread. */
export function inheritFlags(): void {
  spellAsFlags(getEnvironmentData(KEY) === true);
}

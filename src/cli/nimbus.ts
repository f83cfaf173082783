// What the commands that talk to Nimbus share.
import { setTimeout as sleep } from 'node:timers/promises';
import { isLeisterError } from '../base/errors.ts';
import { parseAddresses } from '../hosts/storm/nimbus/address.ts';
import { Nimbus } from '../hosts/storm/nimbus/nimbus.ts';
import { say } from './output.ts';
import { plural, shellWord } from './words.ts';

export interface NimbusOptions {
  readonly nimbus: string;
}

const POLL_MS = 500;

export async function withNimbus<T>(options: NimbusOptions, use: (nimbus: Nimbus) => Promise<T>): Promise<T> {
  const nimbus = await Nimbus.connect(parseAddresses(options.nimbus));
  try {
    return await use(nimbus);
  } finally {
    nimbus.close();
  }
}

/** Asks until `check` gives something. A topology outlives a restart of Nimbus, so the wait does too. */
export async function waitOnNimbus<T>(
  options: NimbusOptions,
  check: (nimbus: Nimbus) => Promise<T | undefined | false>,
): Promise<T> {
  for (let failing = false; ; await sleep(POLL_MS)) {
    try {
      return await withNimbus(options, async (nimbus) => {
        for (; ; await sleep(POLL_MS)) {
          const result = await check(nimbus);
          if (result) return result;
          failing = false;
        }
      });
    } catch (error) {
      if (!isLeisterError(error) || !['UNREACHABLE', 'NIMBUS_FAILED'].includes(error.code)) throw error;
      if (!failing) say(`Retrying: ${error.message}`);
      failing = true;
    }
  }
}

/** A command for the user to paste. */
export const commandLine = (words: readonly string[], { nimbus }: NimbusOptions): string =>
  ['leister', ...words, '--nimbus', nimbus].map(shellWord).join(' ');

/** Storm takes a topology that asks for more workers than there are slots, and says nothing. */
export function sayIfShort(workers: number, slots: number): void {
  if (slots >= workers) return;
  say(
    slots > 0
      ? `The cluster has ${plural(slots, 'slot')} for ${workers} workers, so fewer run until there are more.`
      : 'The cluster has no free slot, so nothing runs until it has one.',
  );
}

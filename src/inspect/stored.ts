// What the commands and the dashboard need to show a store's contents.
import type { Shape } from '../contracts/operator.ts';

/** A store's JSON text as a value. Tags stay, so that it prints as JSON again without loss. */
export function storedJson(stored: string | number | null): unknown {
  return typeof stored === 'string' ? JSON.parse(stored) : stored;
}

export function isState({ kind }: Shape): boolean {
  return kind !== 'source' && kind !== 'sink';
}

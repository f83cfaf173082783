import { refuse } from '../base/errors.ts';
import type { Declared } from '../contracts/store.ts';
import { isBeingRebuilt } from '../contracts/stored.ts';

/** A name that is rebuilt shows its old values meanwhile. A new one has none. */
export function checkNotReserved(catalog: readonly Declared[], name: string): void {
  if (!catalog.some((entry) => entry.name === name && isBeingRebuilt(entry))) return;
  refuse(
    'REBUILDING',
    `The rebuild of "${name}" is under way, and it has no values until that ends. If that run has died, start it again.`,
  );
}

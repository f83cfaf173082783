// The open windows of a state, which a window table keeps in a part of its own.
import type { Declared, Progress, StoreReader } from '../contracts/store.ts';
import { hasTimeWindows, WINDOW_TABLE } from '../contracts/stored.ts';

/** The state that has a name's open windows and waiting rows. */
export function holderNameOf({ name, kind }: Declared, { program }: Progress): string {
  const part =
    kind === WINDOW_TABLE ? program?.states.find((state) => state.partOf === name && state.timed) : undefined;
  return part?.name ?? name;
}

/** `null` for a state that has no windows in time. */
export async function openWindowsOf(
  reader: StoreReader,
  state: Declared,
  progress: Progress,
): Promise<number | null> {
  return hasTimeWindows(state) || state.kind === WINDOW_TABLE
    ? reader.openWindows(holderNameOf(state, progress))
    : null;
}

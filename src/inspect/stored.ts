// What the commands and the dashboard need to show a store's contents.
import type { PartitionTime, QueryOptions, StateRow, StoreReader } from '../contracts/store.ts';
import { queryShown } from './shown.ts';

/** A store's JSON text as a value. Tags stay, so that it prints as JSON again without loss. */
export function storedJson(stored: string | number | null): unknown {
  return typeof stored === 'string' ? JSON.parse(stored) : stored;
}

/** An entry as JSON. Only an open window has bounds. */
export type Entry = { key: unknown; start?: number; end?: number; value: unknown };

export function entryOf({ key, start, end, value }: StateRow): Entry {
  const window = start !== null && end !== null && { start, end };
  return { key: storedJson(key), ...window, value: storedJson(value) };
}

/** The least of a partition's watermarks, of which it has one for each `eventTime`. */
export function partitionWatermark(times: readonly PartitionTime[]): number | null {
  const marks = times.flatMap(({ watermark }) => watermark ?? []);
  return marks.length > 0 ? Math.min(...marks) : null;
}

export async function rowsOf(reader: StoreReader, name: string, options: QueryOptions): Promise<StateRow[]> {
  const pages = [];
  for await (const page of queryShown(reader, name, options)) pages.push(page);
  return pages.flat();
}

// The `bytesMax` of a read, applied exactly. A server can only come near it, because it counts UTF-8.
import { lengthOf } from '../base/codec.ts';
import type { Stored } from '../contracts/store.ts';

/** The most bytes of UTF-8 that one unit of a string's length stands for. */
export const UTF8_BYTES_MAX = 3;

export function entriesWithin(values: (Stored | null)[], bytesMax: number): typeof values | undefined {
  return values.some((value) => (bytesMax -= lengthOf(value)) < 0) ? undefined : values;
}

export function rangesWithin(ranges: [string, Stored][][], bytesMax: number): typeof ranges | undefined {
  const isOver = ranges.some((entries) => entries.some(([, value]) => (bytesMax -= lengthOf(value)) < 0));
  return isOver ? undefined : ranges;
}

/** Takes no more of `items` than the page needs. */
export function pageWithin<T>(
  items: Iterable<T>,
  textOf: (item: T) => string | null,
  bytesMax: number = Infinity,
): T[] {
  const page: T[] = [];
  for (const item of items) {
    page.push(item);
    if ((bytesMax -= lengthOf(textOf(item))) <= 0) break;
  }
  return page;
}

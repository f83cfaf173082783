// Prints of a file's first rows as text. They recognise it after it has been saved again with other bytes.
import { crc32 } from 'node:zlib';
import type { Cursor } from './cursor.ts';
import { decodeText, type Encoding, linesLength, sniff, splitLines, unitBytes } from './text.ts';

const OPENING_ROWS = 16;
/** Rows are sampled from this many lines, and looked for in ten times as many. */
const OPENING_LINES = 200;
export const SEARCH_BYTES: number = 2 ** 20;

/** Leaves out what a spreadsheet changes on saving: quotes, spaces, delimiters and zeros after decimals. */
const plain = (line: string): string =>
  line
    .slice(0, 1024)
    .replace(/["\s]/g, '')
    .replace(/\.(\d+)/g, (_, digits: string) => `.${digits}`.replace(/\.?0*$/, ''))
    .replace(/[,;|]/g, '');

function printsOf(bytes: Buffer, lines: number, encoding: Encoding | undefined): number[] {
  const { text } = decodeText(bytes.subarray(0, linesLength(bytes, lines, encoding)), encoding);
  return splitLines(text)
    .map(plain)
    .filter((line) => line !== '')
    .map((line) => crc32(line));
}

/** A cursor's opening, once the rows in `bytes` have been read too. */
export function openingAfter(
  cursor: Cursor | undefined,
  bytes: Buffer,
  encoding: Encoding | undefined,
): Cursor['opening'] {
  const { opening = [], lines = 0 } = cursor ?? {};
  if (opening.length >= OPENING_ROWS || lines >= OPENING_LINES) return cursor?.opening;
  return [...opening, ...printsOf(bytes, OPENING_LINES - lines, encoding)].slice(0, OPENING_ROWS);
}

/** Gives a test of whether the file that begins with `start` holds most of a cursor's first rows. */
export function repeatsIn(start: Buffer): (cursor: Cursor) => boolean {
  const byEncoding = new Map<Encoding | undefined, Set<number>>();
  return (cursor) => {
    // A Unicode encoding may have come from a BOM that the file no longer has.
    const isUnicode = cursor.encoding === 'utf-8' || unitBytes(cursor.encoding) === 2;
    const { encoding, bomBytes } = sniff(start, isUnicode ? undefined : cursor.encoding);
    const found =
      byEncoding.get(encoding) ?? new Set(printsOf(start.subarray(bomBytes), OPENING_LINES * 10, encoding));
    byEncoding.set(encoding, found);
    const rows = [...new Set(cursor.opening)];
    const shared = rows.filter((print) => found.has(print)).length;
    // Without a layout, one of the shared lines may be a header.
    return shared > 0 && shared * 2 >= rows.length + (cursor.layout === undefined ? 1 : 0);
  };
}

// Prints of a file's first rows as text. They recognise it after it has been saved again with other bytes.
import { crc32 } from 'node:zlib';
import type { Cursor } from './cursor.ts';
import { elementsAfter, pastSpaces } from './jsonl/brackets.ts';
import type { Step, View } from './step.ts';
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

function printsOf(bytes: Buffer, lines: number, encoding: Encoding | undefined, most = Infinity): number[] {
  const { text } = decodeText(bytes.subarray(0, linesLength(bytes, lines, encoding)), encoding);
  const prints: number[] = [];
  for (const line of splitLines(text)) {
    const kept = plain(line);
    if (kept !== '' && prints.push(crc32(kept)) === most) break;
  }
  return prints;
}

/** An element has the print of the line that it would be in JSON Lines, however it is indented. */
const printOfElement = (text: string): number => crc32(plain(text.slice(0, 2 ** 14).replace(/\s/g, '')));

function elementPrintsOf(bytes: Buffer, count: number, encoding: Encoding | undefined): number[] {
  const { text } = decodeText(bytes, encoding);
  const from = pastSpaces(text, 0);
  const prints: number[] = [];
  for (const [start, end] of text[from] === '[' ? elementsAfter(text, from + 1) : []) {
    if (prints.push(printOfElement(text.slice(start, end))) === count) break;
  }
  return prints;
}

/** A cursor's opening, once this step has been taken too. */
export function openingAfter(
  cursor: Cursor | undefined,
  { rows, rejected, texts, length, lines: taken }: Step<unknown, unknown>,
  { bytes, encoding }: View,
): Cursor['opening'] {
  const { opening = [], lines = 0 } = cursor ?? {};
  if (opening.length >= OPENING_ROWS || rows.length + rejected.length === 0) return cursor?.opening;
  if (!texts && (taken === 0 || lines >= OPENING_LINES)) return cursor?.opening;
  const prints =
    texts?.slice(0, OPENING_ROWS).map(printOfElement) ??
    printsOf(bytes.subarray(0, length), OPENING_LINES - lines, encoding, OPENING_ROWS);
  return [...opening, ...prints].slice(0, OPENING_ROWS);
}

/** Gives a test of whether the file that begins with `start` holds most of a cursor's first rows. */
export function repeatsIn(start: Buffer): (cursor: Cursor) => boolean {
  const byEncoding = new Map<Encoding | undefined, Set<number>>();
  return (cursor) => {
    // A Unicode encoding may have come from a BOM that the file no longer has.
    const isUnicode = cursor.encoding === 'utf-8' || unitBytes(cursor.encoding) === 2;
    const { encoding, bomBytes } = sniff(start, isUnicode ? undefined : cursor.encoding);
    const found =
      byEncoding.get(encoding) ??
      new Set(
        [printsOf, elementPrintsOf].flatMap((of) =>
          of(start.subarray(bomBytes), OPENING_LINES * 10, encoding),
        ),
      );
    byEncoding.set(encoding, found);
    const rows = [...new Set(cursor.opening)];
    const shared = rows.filter((print) => found.has(print)).length;
    // Without a layout, one of the shared lines may be a header.
    return shared > 0 && shared * 2 >= rows.length + (cursor.layout === undefined ? 1 : 0);
  };
}

/** Whether the rows in `start` are those with which a cursor began, as far as both go. */
export function opens(start: Buffer, { opening = [], encoding, layout }: Cursor): boolean {
  const prints = printsOf(start.subarray(sniff(start, encoding).bomBytes), OPENING_LINES, encoding);
  const from = layout === undefined ? 0 : prints.indexOf(opening[0]!);
  const rows = from < 0 ? [] : prints.slice(from, from + opening.length);
  return rows.length > 0 && rows.every((print, i) => print === opening[i]);
}

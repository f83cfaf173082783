// Keys, values and rows as the dashboard prints them. They are JSON, in the codec's tagged form.
import { printable } from './printable.ts';

// Text that would be invisible, or be taken for another type.
const NEEDS_QUOTES = /^$|^[\s"[{]|\s$|^(true|false|null|-?\d[\d.e+-]*n?)$/;

/** No two keys are printed alike: text with an escape is quoted too, or it would pass for text with a backslash. */
export function dataText(value: unknown): string {
  if (typeof value === 'string' && !NEEDS_QUOTES.test(value) && printable(value) === value) return value;
  const { $bigint } = Object(value) as Record<string, unknown>;
  if (typeof $bigint === 'string' && Object.keys(value as object).length === 1) return `${$bigint}n`;
  // JSON's own line breaks become spaces. Those within strings are escaped, and stay.
  return printable(JSON.stringify(value, null, 1).replace(/\n */g, ' '));
}

/** A dead letter's row as its user knows it: the input where that is kept, or else the value. */
export function letterText(letter: { reason: string; row?: unknown; text: string | null }): string {
  const { reason, row, text } = letter;
  return text ?? (reason === 'unreadable' && typeof row === 'string' ? row : dataText(row));
}

/** The start of a long text, and an ellipsis. It is a copy, which does not keep the whole alive. */
export function cutTo(length: number, text: string): string {
  return text.length <= length
    ? text
    : [...text.slice(0, length).replace(/[\ud800-\udbff]$/, ''), '…'].join('');
}

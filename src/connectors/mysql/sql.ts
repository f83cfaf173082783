// Pieces of SQL text. Values are literals, of which a statement may have any number, unlike parameters.
import { refuse } from '../../base/errors.ts';

export const quote = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

export function checkName(name: string, what: string): void {
  if (typeof name === 'string' && /^[^\0\ud800-\udfff]{1,64}$/.test(name) && !name.endsWith(' ')) return;
  refuse(
    'USAGE',
    `${JSON.stringify(name)} cannot name ${what}. A MySQL name has 1 to 64 characters, none beyond U+FFFF, and no space at its end.`,
  );
}

export const bytesLiteral = (bytes: Uint8Array | string): string =>
  `X'${Buffer.from(bytes).toString('hex')}'`;

/** It has no backslash, so it means the same with and without NO_BACKSLASH_ESCAPES. */
export function textLiteral(text: string): string {
  if (!/['\\\0]/.test(text)) return `'${text}'`;
  return /[\\\0]/.test(text) ? `_utf8mb4 ${bytesLiteral(text)}` : `'${text.replaceAll("'", "''")}'`;
}

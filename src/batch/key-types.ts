// Keys that print alike and never match, such as 42, 42n and '42'. Types are bits: five for each part of a key.
const TYPES = ['42', '42n', "'42'", 'true', "'true'"] as const;
const [NUMBER, BIGINT, DIGITS, WORD, WORD_TEXT] = [1, 2, 4, 8, 16];
/** A plain key, and the first parts of an array. */
const PARTS = 6;

function typeOf(part: unknown): number {
  if (typeof part === 'number') return NUMBER;
  if (typeof part === 'bigint') return BIGINT;
  if (typeof part !== 'string') return WORD;
  if (part.charCodeAt(0) <= 0x39) return /^-?\d+(\.\d+)?$/.test(part) ? DIGITS : 0;
  return part === 'true' || part === 'false' ? WORD_TEXT : 0;
}

export function keyTypes(key: unknown): number {
  if (typeof key !== 'object') return typeOf(key);
  let types = 0;
  for (let i = 0; key !== null && i < Math.min((key as unknown[]).length, PARTS - 1); i++) {
    const part = (key as unknown[])[i];
    if (part !== null) types |= typeOf(part) << (TYPES.length * (i + 1));
  }
  return types;
}

/**
 * Examples of the types that are mixed, as in `42 and 42n`, or nothing. Strings are printed in quotes, so one stream
 * may well mean them apart: they count only where streams meet.
 */
export function mixedTypes(types: number, streamsMeet: boolean): string | undefined {
  const families = streamsMeet ? [NUMBER | BIGINT | DIGITS, WORD | WORD_TEXT] : [NUMBER | BIGINT];
  for (let part = 0; part < PARTS; part++) {
    for (const family of families) {
      const seen = TYPES.filter((_, bit) => (types >> (TYPES.length * part)) & family & (1 << bit));
      if (seen.length > 1) return seen.join(' and ') + (part > 0 ? ` in part ${part}` : '');
    }
  }
  return undefined;
}

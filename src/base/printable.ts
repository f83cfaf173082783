// What a terminal would obey or garble: controls, line separators, direction overrides and lone surrogates.
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu;

/** Text that is safe on one line of a terminal. The escapes are JSON's, so JSON text keeps its meaning. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (char) =>
    char < ' ' ? JSON.stringify(char).slice(1, -1) : `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

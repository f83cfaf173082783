/** The longest line or CSV record. It also bounds the memory of one read. */
export const RECORD_BYTES_MAX: number = 16 * 1024 * 1024;

/** The most that is read at once, unless a record is longer. V8 allocates longer strings apart, and more slowly. */
export const BLOCK_BYTES: number = 120 * 1024;

/** What is unfinished in a file that has had no write for this long, such as a quote, is taken to stay so. */
export const QUIET_MS = 10_000;

const EXCERPT_CHARS = 4096;
const CUT = '… [cut]';

/** What a dead letter keeps of a line that is over the limit. */
export const excerpt = (text: string): string => text.slice(0, EXCERPT_CHARS) + CUT;

/** Whether a dead letter's text is less than the original, so that it must never become a row. */
export const isLossy = (text: string): boolean => text.endsWith(CUT) || text.includes('\ufffd');

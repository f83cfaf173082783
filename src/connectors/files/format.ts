// What a format (lines, JSON Lines, CSV) is given and gives back. It knows nothing of files.
import type { Awaitable } from '../../contracts/source.ts';
import type { Encoding } from './text.ts';

/** What standard input is called in messages. */
export const STDIN_NAME = 'stdin';

/** What is known of bytes that are read for a second time. */
export interface Again {
  /** As the first reading left it. */
  readonly layout: unknown;
  /** The bytes end where that reading did, though the file goes on. */
  readonly stopsShort: boolean;
}

/** Whole lines. Only at the end of a file can the last one lack its line end. */
export interface Chunk {
  readonly text: string;
  /** Its bytes, if they are valid UTF-8 and are read as that. A format that uses them spares decoding the text. */
  readonly utf8?: Buffer;
  readonly isAscii?: boolean;
  /** The file's name, for messages. */
  readonly name: string;
  readonly firstLine: number;
  /** Asking for a longer chunk would not bring more now. */
  readonly exhausted: boolean;
  /** A record that is still open after the last line end will never be completed. */
  readonly linesFinal: boolean;
  /** Nor will a last line without a line end. */
  readonly closed: boolean;
  /** Some line fails `isDamaged`. */
  readonly damaged: boolean;
  /** Set at the start of a file: whether zeros lead it, and the layout that it had if it has been emptied. */
  readonly emptied?: { readonly hasZeros: boolean; readonly layout: unknown } | undefined;
  readonly again?: Again | undefined;
  notice(message: string): void;
}

export interface Rejected {
  readonly line: number;
  readonly cause: string;
  readonly text: string;
}

/** The input that a row was made of, by its line and its index among the rows. */
export type TextOf = (line: number, index: number) => string | undefined;

export interface Parsed<T, L> {
  readonly rows: T[];
  /** The line of each row, or of the first when they follow one another. */
  readonly numbers: number | number[];
  readonly rejected: Rejected[];
  /** A format need give it only for the rows that are other than one whole line. */
  readonly textOf?: TextOf;
  /** Lines consumed. None asks for a longer chunk. */
  readonly lines: number;
  /** Whether those are all of the chunk's lines. */
  readonly whole: boolean;
  /** Their bytes, if the format has counted them. */
  readonly length?: number;
  readonly layout?: L;
  /** Its last record was given up as never completed. */
  readonly endsOpen?: boolean;
}

/** Bytes as they lie in the file, cut anywhere. */
export interface Piece extends Pick<Chunk, 'name' | 'exhausted' | 'closed' | 'again' | 'notice'> {
  readonly bytes: Buffer;
  readonly encoding: Encoding | undefined;
  /** How many lines have begun before it. */
  readonly lines: number;
  /** It is as long as a piece gets. */
  readonly atLimit: boolean;
  /** This run will see nothing after it. */
  readonly final: boolean;
}

/** The records that were cut from the start of a piece. No `length` asks for a longer piece. */
export interface Cut<T, L> extends Omit<Parsed<T, L>, 'whole'> {
  readonly length: number;
  /** The text of each record. */
  readonly texts: readonly string[];
  /** What follows them holds no record and only ends the file. It is left, since more may be put in its place. */
  readonly isEnd: boolean;
}

export interface Format<T, L = never> {
  /** The function that made it, for messages. */
  readonly name: string;
  readonly kind: string;
  /** Checks the options, before anything is read. */
  check?(): void;
  /** Gives at most `limit` rows and rejections together. */
  parse(chunk: Chunk, layout: L | undefined, limit: number): Awaitable<Parsed<T, L>>;
  /** Is asked first. Gives nothing unless the file's records are other than lines. */
  cut?(piece: Piece, layout: L | undefined, limit: number): Awaitable<Cut<T, L> | undefined>;
  /** May refuse a file on seeing the start of a first line that is over the limit. */
  checkOverlong?(start: string, name: string): void;
  /** Whether `reread` needs the layouts. */
  readonly rereadsByLayout?: boolean;
  /** Reads a dead letter again, given the layouts of the files that it may be from. */
  reread(text: string, layouts: readonly L[]): Awaitable<T[]>;
}

export const DAMAGED =
  'It has bytes that are not valid in the encoding of the file. Check the `encoding` option.';

export const endsLine = (text: string): boolean => text.endsWith('\n') || text.endsWith('\r');

/** The `numbers` of so many rows, given the lines on which none starts, in order. */
export function numbersOf(firstLine: number, rows: number, skipped: readonly number[]): number | number[] {
  if (skipped.length === 0) return firstLine;
  const numbers: number[] = [];
  for (let line = firstLine, next = 0; numbers.length < rows; line++) {
    if (next < skipped.length && skipped[next] === line) next++;
    else numbers.push(line);
  }
  return numbers;
}

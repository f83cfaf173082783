// Splits CSV text into records. It is ours because a bad quote must cost one line and no more, which no library
// offers; the tests hold it to csv-parse on well-formed text.

const QUOTE = 0x22;
const SPACE = 0x20;
const LF = 0x0a;
const CR = 0x0d;

/** `unclosed`: a quote is still open at the end of the text. `malformed`: text follows a closing quote. */
type Fault = 'unclosed' | 'malformed';

interface Dialect {
  readonly delimiter: string;
  /** Removes the spaces around cells that are not quoted. */
  readonly padded?: boolean;
}

export class Records {
  /** Where the next record starts, and how many lines lie before it. */
  at = 0;
  lines = 0;
  /** Of the record last read: its text's bounds, and its cells or why it has none. */
  start = 0;
  end = 0;
  cells: string[] = [];
  fault: Fault | undefined;

  readonly #text: string;
  readonly #delimiter: string;
  readonly #trims: boolean;
  // The next of each, found once and not for every record.
  #lf = -1;
  #cr = -1;
  #quote = -1;
  // Of the record last read.
  #firstEnd = 0;
  #linesBefore = 0;

  /** Without `quotes`, a quote is an ordinary character. */
  constructor(text: string, { delimiter, padded = false }: Dialect, quotes = true) {
    this.#text = text;
    this.#delimiter = delimiter;
    this.#trims = padded;
    if (!quotes) this.#quote = text.length;
  }

  get source(): string {
    return this.#text.slice(this.start, this.end);
  }

  /** Whether the record last read has a line end. */
  get ended(): boolean {
    return this.end < this.#text.length;
  }

  get isMultiline(): boolean {
    return this.end > this.#firstEnd;
  }

  /** Reads a record, or gives false at the end. One with a fault takes only its first line. */
  next(): boolean {
    const text = this.#text;
    const start = (this.start = this.at);
    if (start >= text.length) return false;
    if (this.#quote < start) this.#quote = this.#find('"', start);
    const lineEnd = (this.end = this.#firstEnd = this.#lineEnd());
    this.#linesBefore = this.lines;
    if (this.#quote >= lineEnd) this.#split();
    else {
      this.fault = this.#readQuoted();
      if (this.end > lineEnd) this.lines += text.slice(lineEnd, this.end).match(/\r\n?|\n/g)!.length;
    }
    this.#pass(this.end);
    return true;
  }

  /** Reads the last record again as its first line only, in which quotes are ordinary characters. */
  unquote(): void {
    this.end = this.#firstEnd;
    this.lines = this.#linesBefore;
    this.#split();
    this.#pass(this.end);
  }

  #split(): void {
    const cells = this.source.split(this.#delimiter);
    this.cells = this.#trims ? cells.map((cell) => cell.trim()) : cells;
    this.fault = undefined;
  }

  /** Steps over lines that were read in another way, until so many lie behind. */
  skipTo(lines: number): void {
    while (this.lines < lines) this.#pass(this.#lineEnd());
  }

  #lineEnd(): number {
    if (this.#lf < this.at) this.#lf = this.#find('\n', this.at);
    if (this.#cr < this.at) this.#cr = this.#find('\r', this.at);
    return Math.min(this.#lf, this.#cr);
  }

  #pass(end: number): void {
    const isCrlf = this.#text.charCodeAt(end) === CR && this.#text.charCodeAt(end + 1) === LF;
    this.at = end + (isCrlf ? 2 : 1);
    this.lines++;
  }

  #find(char: string, from: number): number {
    const at = this.#text.indexOf(char, from);
    return at < 0 ? this.#text.length : at;
  }

  #readQuoted(): Fault | undefined {
    const text = this.#text;
    const delimiter = this.#delimiter.charCodeAt(0);
    const cells: string[] = [];
    this.cells = [];
    for (let at = this.start; ; at++) {
      const from = at;
      at = this.#pastSpaces(at);
      const quoted = text.charCodeAt(at) === QUOTE;
      if (quoted) {
        let close = text.indexOf('"', at + 1);
        let doubled = false;
        for (; close >= 0 && text.charCodeAt(close + 1) === QUOTE; doubled = true)
          close = text.indexOf('"', close + 2);
        if (close < 0) return 'unclosed';
        const cell = text.slice(at + 1, close);
        cells.push(doubled ? cell.replaceAll('""', '"') : cell);
        at = this.#pastSpaces(close + 1);
      }
      const rest = at;
      let code = text.charCodeAt(at);
      while (at < text.length && code !== delimiter && code !== LF && code !== CR)
        code = text.charCodeAt(++at);
      if (quoted && at > rest) return 'malformed';
      // A quote inside a cell that did not start with one is an ordinary character, as in 5'11".
      if (!quoted) cells.push(this.#trims ? text.slice(from, at).trim() : text.slice(from, at));
      if (code === delimiter) continue;
      this.end = at;
      this.cells = cells;
      return undefined;
    }
  }

  #pastSpaces(at: number): number {
    if (this.#delimiter !== ' ') while (this.#text.charCodeAt(at) === SPACE) at++;
    return at;
  }
}

/** The number of cells up to the last that holds something. */
export function filledWidth(cells: readonly string[]): number {
  let width = cells.length;
  while (width > 0 && cells[width - 1]!.trim() === '') width--;
  return width;
}

// Turns the records below a header into rows.
import { preview } from '../../../base/errors.ts';
import { type Chunk, DAMAGED, numbersOf, type Parsed, type Rejected } from '../format.ts';
import { canLoad, load } from '../loaded.ts';
import { isDamaged, linesLength, repaired } from '../text.ts';
import { type Column, complaint } from './columns.ts';
import { decideConvention, hasDates, type Placed } from './conventions.ts';
import { type Layout, namesOf, placeOf } from './header.ts';
import type { PlainReaders, Rules } from './plain.ts';
import { areStray, QUOTE_FAULTS } from './quotes.ts';
import { filledWidth, Records } from './records.ts';
import { fitsYearFirst, isCount, isOddCount, likelierUnit, startsWithYear } from './times.ts';

export type Row = Record<string, unknown>;

const UNDECIDED = Symbol('it takes a convention or more text to tell');

/** Why a cell has no value. */
class Objection {
  readonly cause: string;

  constructor(cause: string) {
    this.cause = cause;
  }
}

const TOTAL = /^\s*(grand |sub-?)?totals?:?\s*$/i;

/** A chunk in which over half of the records are not plain is not tried further, once it has had so many. */
const MISSES_FREE = 16;

/** Reads one chunk. `columns` is absent when every column is wanted as text. */
export class Table {
  readonly #chunk: Chunk;
  readonly #placed: readonly Placed[] | undefined;
  readonly #quote: boolean | undefined;
  readonly #names: readonly string[];
  /** Cells up to the last named column, which every row must have. */
  readonly #needed: number;
  /** Copied for each row, which gives all rows one shape and makes a column named `__proto__` harmless. */
  readonly #blank: Row;
  readonly #noticed = new Set<Column>();
  #layout: Layout;
  #doubt: { asked: Placed; cell: string } | undefined;

  constructor(
    chunk: Chunk,
    layout: Layout,
    columns: readonly Column[] | undefined,
    quote: boolean | undefined,
  ) {
    this.#chunk = chunk;
    this.#quote = quote;
    this.#layout = layout;
    this.#needed = filledWidth(layout.header);
    this.#placed = columns?.map((column) => ({ column, index: placeOf(column.name, layout, chunk.name) }));
    this.#names = columns ? columns.map(({ name }) => name) : namesOf(layout.header);
    const always = columns ? this.#names : this.#names.slice(0, this.#needed);
    this.#blank = Object.fromEntries(always.map((name) => [name, null]));
  }

  /** With `readers`, plain records are read from the chunk's bytes. */
  read(limit: number, readers?: PlainReaders): Parsed<Row, Layout> {
    const chunk = this.#chunk;
    const block = canLoad(chunk.utf8) ? chunk.utf8 : undefined;
    let readPlain = block && readers?.of(this.#layout, this.#placed);
    if (readPlain) load(block!);
    const rules = this.#rules();
    const rows: Row[] = [];
    const rejected: Rejected[] = [];
    const skipped: number[] = [];
    const multiline = new Map<number, string>();
    let records: Records | undefined;
    let lines = 0;
    let whole = false;
    let endsOpen = false;
    // The bytes of those lines, for as long as they are counted.
    let length = readPlain ? 0 : undefined;
    for (let misses = 0; !whole && rows.length + rejected.length < limit;) {
      if (readPlain) {
        const before = rows.length;
        length = readPlain(length!, rows, limit - rejected.length, rules);
        lines += rows.length - before;
        whole = length === block!.length;
        if (whole || rows.length + rejected.length === limit) break;
        if (++misses > MISSES_FREE + rows.length / 2) readPlain = length = undefined;
      }
      records ??= new Records(chunk.text, this.#layout, this.#quote);
      records.skipTo(lines);
      const result = records.next() ? this.#resultOf(records, lines) : UNDECIDED;
      if (result === UNDECIDED) break;
      endsOpen = records.fault === 'unclosed';
      let line = chunk.firstLine + lines;
      if (typeof result === 'string') rejected.push({ line, cause: result, text: repaired(records.source) });
      else if (result) {
        rows.push(result);
        if (records.isMultiline) multiline.set(line, records.source);
        line++;
      }
      while (line < chunk.firstLine + records.lines) skipped.push(line++);
      if (readPlain) length! += linesLength(block!.subarray(length), records.lines - lines);
      lines = records.lines;
      whole = records.at >= chunk.text.length;
    }
    const numbers = numbersOf(chunk.firstLine, rows.length, skipped);
    const textOf = (line: number): string | undefined => multiline.get(line);
    return { rows, numbers, textOf, rejected, lines, whole, length, endsOpen, layout: this.#layout };
  }

  #rules(): Rules {
    const placed = this.#placed ?? [];
    const { header, conventions } = this.#layout;
    return {
      hasPoint: placed.map(({ column, index }) => (column.convention ?? conventions[index]) === '.'),
      isOrdinary(first) {
        const text = first.trim();
        // The decoded text has lost a BOM at the start of a line.
        return text !== '' && text !== header[0] && first[0] !== '\ufeff' && !TOTAL.test(text);
      },
      read: (column, cell) => {
        const value = this.#valueOf(placed[column]!, cell);
        return value === UNDECIDED || value instanceof Objection ? undefined : value;
      },
    };
  }

  /** Gives a row, why there is none, nothing for a record that is skipped, or that it takes more text to tell. */
  #resultOf(records: Records, linesBefore: number): Row | string | undefined | typeof UNDECIDED {
    if (this.#mayBeUnfinished(records, linesBefore)) return UNDECIDED;
    if (this.#quote === undefined && (records.fault || records.isMultiline)) {
      const { delimiter, width } = this.#layout;
      const place = { chunk: this.#chunk, line: this.#chunk.firstLine + linesBefore };
      if (areStray(records, { delimiter, least: this.#needed, most: width }, place)) records.unquote();
    }
    if (!records.fault && this.#isNoRow(records)) return undefined;
    let result = this.#faultOf(records) ?? this.#rowOf(records.cells);
    // The survey starts a chunk of its own, so that what it sees does not depend on where this one began.
    while (result === UNDECIDED && linesBefore === 0 && this.#decide(this.#chunk.firstLine))
      result = this.#rowOf(records.cells);
    if (typeof result === 'object') this.#noticeTotal(records.cells);
    return result;
  }

  #mayBeUnfinished({ fault, ended, cells }: Records, linesBefore: number): boolean {
    const { linesFinal, closed } = this.#chunk;
    // The limit on a record's length counts from its own start.
    if (fault === 'unclosed' && ended) return !linesFinal || linesBefore > 0;
    return !ended && !closed && (fault === 'unclosed' || (!fault && cells.length < this.#needed));
  }

  #isNoRow(records: Records): boolean {
    const { cells } = records;
    const { header } = this.#layout;
    const first = cells[0]!.trim();
    if (first === '' && filledWidth(cells) === 0) return header.length > 1 || !records.source.includes('"');
    // DOS marked the end of a file with this character.
    if (first === '\x1a' && cells.length === 1) return true;
    if (first !== header[0] || this.#needed < 2) return false;
    if (!header.every((name, i) => cells[i]?.trim() === name)) return false;
    this.#chunk.notice(`${this.#chunk.name} repeats its header among the rows. Those lines are skipped.`);
    return true;
  }

  #faultOf(records: Records): string | undefined {
    const { fault, cells } = records;
    const { header, width, delimiter } = this.#layout;
    if (fault) return QUOTE_FAULTS[fault];
    if (this.#chunk.damaged && isDamaged(records.source)) return DAMAGED;
    const { length } = cells;
    // One cell too many, even an empty one, may be a delimiter in a value that shifted the rest.
    const isLong = length > width || (length > header.length && filledWidth(cells) > header.length);
    if (!isLong && length >= this.#needed) return undefined;
    let advice = isLong ? ` A value that holds ${preview(delimiter)} must be in quotes.` : '';
    if (isLong && header.length === 1) {
      advice += ` If the file has one column, give readCsv the option { delimiter: '${delimiter === ';' ? ',' : ';'}' }.`;
    }
    return `It has ${length} ${length === 1 ? 'cell' : 'cells'}, but the header has ${header.length}.${advice}`;
  }

  /** Gives the row, or why there is none. */
  #rowOf(cells: readonly string[]): Row | string | typeof UNDECIDED {
    const row = { ...this.#blank };
    if (!this.#placed) {
      const count = Math.min(cells.length, this.#names.length);
      for (let i = 0; i < count; i++)
        if (i < this.#needed || cells[i] !== '') row[this.#names[i]!] = cells[i];
      return row;
    }
    for (const placed of this.#placed) {
      const value = this.#valueOf(placed, cells[placed.index] ?? '');
      if (value === UNDECIDED) return UNDECIDED;
      if (value instanceof Objection) return value.cause;
      row[placed.column.name] = value;
    }
    return row;
  }

  /** Gives the value, an `Objection` or `UNDECIDED`. */
  #valueOf(placed: Placed, cell: string): unknown {
    const { column, index } = placed;
    const text = cell.trim();
    if (column.optional && (text === '' || column.isMissing(text))) {
      if (text !== '' && column.type === 'string') this.#noticeMissing(column, text);
      return null;
    }
    const convention = column.convention ?? this.#layout.conventions[index];
    let value: unknown;
    if (column.type === 'string') value = text === '' ? undefined : cell;
    else if (convention !== undefined || !column.rivals) value = column.read(text, convention);
    else if (column.type === 'time' && startsWithYear(text)) value = column.read(text, column.rivals[0]);
    else {
      value = column.read(text, column.rivals[0]);
      const mayBeYearFirst = column.type === 'time' && value !== undefined && fitsYearFirst(text);
      if (mayBeYearFirst || value !== column.read(text, column.rivals[1])) {
        this.#doubt = { asked: placed, cell: text };
        return UNDECIDED;
      }
    }
    if (value === undefined) return new Objection(complaint(column, text, convention));
    if (column.type !== 'time' || column.format !== undefined) return value;
    const objection = this.#checkCount(placed, text);
    return typeof objection === 'string' ? new Objection(objection) : (objection ?? value);
  }

  /** A small number among dates is a day number, a year or seconds, and not a moment in 1970. */
  #checkCount(placed: Placed, text: string): string | typeof UNDECIDED | undefined {
    const { column, index } = placed;
    const dated = this.#layout.dated?.[index];
    if (!isOddCount(text)) {
      if (dated || isCount(text)) return undefined;
      if (dated === false) {
        this.#chunk.notice(
          `The column "${column.name}" of ${this.#chunk.name} has dates below numbers that were read as epoch ` +
            'milliseconds. If they were not, give the column a `format`.',
        );
      }
      this.#setDated(index, true);
    } else if (dated === undefined) {
      this.#doubt = { asked: placed, cell: text };
      return UNDECIDED;
    } else if (dated) {
      return (
        `The column "${column.name}" holds ${preview(text, 80)}, a bare number among dates. It may be a year, a ` +
        "spreadsheet's day number or a count of seconds, so it is not read as epoch milliseconds. Write it as a date."
      );
    } else this.#noticeUnit(column, text);
    return undefined;
  }

  #setDated(index: number, dated: boolean): void {
    this.#layout = { ...this.#layout, dated: { ...this.#layout.dated, [index]: dated } };
  }

  #decide(line: number): boolean {
    const { name, text, exhausted } = this.#chunk;
    const layout = this.#layout;
    const doubt = this.#doubt!;
    const question = {
      ...doubt,
      origin: `${name}:${line}`,
      columns: this.#placed!,
      layout,
      quote: this.#quote,
      text,
      exhausted,
      notice: (message: string) => this.#chunk.notice(message),
    };
    if (doubt.asked.column.type === 'time' && isOddCount(doubt.cell)) {
      const dated = hasDates(question);
      if (dated !== undefined) this.#setDated(doubt.asked.index, dated);
      return dated !== undefined;
    }
    const convention = decideConvention(question);
    if (convention === undefined) return false;
    this.#layout = { ...layout, conventions: { ...layout.conventions, [doubt.asked.index]: convention } };
    return true;
  }

  #noticeMissing(column: Column, text: string): void {
    if (this.#noticed.has(column)) return;
    this.#noticed.add(column);
    this.#chunk.notice(
      `${preview(text)} in the column "${column.name}" is read as no value. ` +
        'If it is one, give readCsv the option { missing: [] }.',
    );
  }

  /** Looks at the first value of each chunk only. */
  #noticeUnit(column: Column, text: string): void {
    if (this.#noticed.has(column)) return;
    this.#noticed.add(column);
    const likelier = likelierUnit(text, this.#chunk.firstLine <= 20);
    if (!likelier) return;
    this.#chunk.notice(
      `The column "${column.name}" is read as epoch milliseconds, but its values look like ${likelier.unit}. ` +
        `If they are, give it as { type: 'time', format: '${likelier.format}' }.`,
    );
  }

  /** It may be a name, so the row is kept. */
  #noticeTotal(cells: readonly string[]): void {
    const label = cells[0] || cells.find((cell) => cell !== '');
    if (!label || !TOTAL.test(label)) return;
    this.#chunk.notice(
      `${this.#chunk.name} has a row that starts with ${preview(label)}, which is read like any other. ` +
        'If it adds up the others, filter it out.',
    );
  }
}

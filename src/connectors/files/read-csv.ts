import { isDeepStrictEqual } from 'node:util';
import { refuse } from '../../base/errors.ts';
import type { Source } from '../../contracts/source.ts';
import { type Column, columnOf } from './csv/columns.ts';
import { detect, type Layout } from './csv/header.ts';
import { checkCsvOptions, type Columns, type CsvRow, type ReadCsvOptions, specsOf } from './csv/options.ts';
import { PlainReaders } from './csv/plain.ts';
import { type Row, Table } from './csv/table.ts';
import type { Chunk } from './format.ts';
import { textSource } from './text-source.ts';

/** One object for each row of a CSV file: of the `columns` given, or else of all its columns as text. */
export function readCsv<const C extends Columns = Record<string, 'string'>>(
  path: string,
  options: ReadCsvOptions<C> = {},
): Source<CsvRow<C>> {
  let prepared: Promise<Column[] | undefined> | undefined;
  const prepare = async (): Promise<Column[] | undefined> => {
    const specs = specsOf(options.columns);
    return specs && Promise.all(specs.map((spec) => columnOf(spec, options)));
  };
  const quote = options?.quote;
  const readers = new PlainReaders(quote);
  const source = textSource<Row, Layout>(path, options, {
    name: 'readCsv',
    kind: 'file-csv',
    check: () => checkCsvOptions(options),
    async parse(chunk, layout, limit) {
      const columns = await (prepared ??= prepare());
      if (layout) return new Table(chunk, layout, columns, quote).read(limit, readers);
      const found = detect(
        chunk,
        options,
        columns?.map(({ name }) => name),
      );
      const nothing = { rows: [], numbers: 0, rejected: [], whole: false };
      if (!found) return { ...nothing, lines: 0 };
      // Built now, so that a missing column is refused before the header is stored.
      const table = new Table(chunk, found.layout, columns, quote);
      return found.lines > 0 ? { ...nothing, ...found } : table.read(limit, readers);
    },
    checkOverlong(_start, name) {
      refuse('INPUT_FORMAT', `${name} is not CSV: its first line is longer than any header may be.`);
    },
    rereadsByLayout: true,
    reread: async (text, layouts) => reread(text, layouts, await (prepared ??= prepare()), quote),
  });
  return source as Source<CsvRow<C>>;
}

/** A letter does not say which of a partition's files it is from, so all that can read it have to agree. */
function reread(
  text: string,
  layouts: readonly Layout[],
  columns: readonly Column[] | undefined,
  quote: boolean | undefined,
): Row[] {
  const flags = { exhausted: true, linesFinal: true, closed: true, damaged: false };
  const chunk: Chunk = { text, name: 'the dead letter', firstLine: 1, ...flags, notice() {} };
  const distinct = new Map(layouts.map((layout) => [JSON.stringify(layout), layout]));
  const results = [...distinct.values()].map((layout) => new Table(chunk, layout, columns, quote).read(2));
  const [first, ...rest] = results.filter(({ rows, rejected }) => rows.length === 1 && rejected.length === 0);
  if (!first) refuse('UNREADABLE', results[0]?.rejected[0]?.cause ?? 'It is not a whole row.');
  if (rest.every(({ rows }) => isDeepStrictEqual(rows, first.rows))) return first.rows;
  refuse('UNREADABLE', 'The files of this source have different headers, and it fits several.');
}

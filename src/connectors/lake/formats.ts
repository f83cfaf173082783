// The formats that `writeFiles` knows by name.
import { checkFields, csvOf } from '../files/write-csv.ts';
import { jsonLines } from '../files/write-jsonl.ts';
import type { OutputFormat } from '../output-format.ts';

export const FORMATS: ReadonlyMap<string, OutputFormat> = new Map(
  Object.entries({
    jsonl: {
      extension: 'jsonl',
      async load() {},
      pick: (row) => row,
      async *encode(parts) {
        for await (const rows of parts) yield Buffer.from(jsonLines(rows));
      },
    },
    csv: {
      extension: 'csv',
      async load() {},
      pick(row) {
        checkFields(row, 'a CSV file');
        return row;
      },
      async *encode(parts) {
        const { head, textOf } = await csvOf(parts, { spreadsheet: false }, undefined, 'a CSV file');
        yield Buffer.from(head);
        for await (const rows of parts) yield Buffer.from(textOf(rows));
      },
    },
  } satisfies Record<string, OutputFormat>),
);

/** Stored with picked rows, so that only the format which picked them encodes them. */
export function idOf(format: OutputFormat<never>): string {
  return FORMATS.get(format.extension) === format
    ? format.extension
    : `${format.extension} (${format.layout ?? ''})`;
}

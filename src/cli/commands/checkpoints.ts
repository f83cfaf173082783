import { storedJson } from '../../inspect/stored.ts';
import { chosenFormat, field, printRows } from '../format.ts';
import type { ReadingOptions } from '../options.ts';
import { say } from '../output.ts';
import { withReader } from '../state.ts';
import { grouped } from '../words.ts';

export async function checkpoints(options: ReadingOptions & { readonly limit: number }): Promise<void> {
  const history = await withReader(options.state, (reader) => reader.checkpoints(options.limit));
  const rows = history.map(({ txid, timeMs, rows, deadLetters, watermark, positions }) => ({
    txid,
    time: timeMs,
    rows,
    deadLetters,
    watermark,
    positions: positions.map(({ source, label, rows, position }) => ({
      source,
      partition: label,
      rows,
      position: storedJson(position),
    })),
  }));
  type Row = (typeof rows)[number];
  // A position is the source's own business and may be long, so a table shows the rows read so far.
  const inWords = (row: Row): string =>
    row.positions.map(({ partition, rows }) => `${partition} at row ${grouped(rows)}`).join(', ');
  await printRows<Row>(
    options.format,
    [
      field('txid'),
      field('time', 'time'),
      field('rows'),
      field('deadLetters'),
      field('watermark', 'time'),
      chosenFormat(options.format) === 'table'
        ? { name: 'positions', value: inWords, as: 'words' }
        : field('positions'),
    ],
    [rows],
  );
  if (rows.length === 0) say('Nothing has been committed yet.');
}

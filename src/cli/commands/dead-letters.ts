import type { LetterReason, StoredLetter, StoreReader } from '../../contracts/store.ts';
import { storedJson } from '../../inspect/stored.ts';
import { purgeLetters } from '../../stores/open-store.ts';
import { field, printRecord, printRows } from '../format.ts';
import type { ReadingOptions } from '../options.ts';
import { say } from '../output.ts';
import { chooseState, withReader } from '../state.ts';
import { plural } from '../words.ts';

interface LetterOptions extends ReadingOptions {
  readonly reason?: LetterReason;
  readonly upTo?: number;
  readonly purge?: boolean;
}

type Row = Pick<StoredLetter, 'id' | 'reason' | 'origin' | 'cause' | 'operator' | 'txid'> & { row: unknown };

const PAGE_ROWS = 500;
const PAGE_BYTES = 1 << 20;

export async function deadLetters(options: LetterOptions): Promise<void> {
  if (options.purge) {
    const purged = await purgeLetters(chooseState(options.state), {
      reason: options.reason,
      upToId: options.upTo,
    });
    say(`Purged ${plural(purged, 'dead letter')}.`);
    if (options.format) await printRecord(options.format, { purged });
    return;
  }
  const words = (['reason', 'origin', 'cause'] as const).map((name) => field<Row>(name, 'words'));
  const more = options.format === 'csv' ? [field<Row>('operator'), field<Row>('txid')] : [];
  const count = await withReader(options.state, (reader) =>
    printRows<Row>(options.format, [field('id'), ...words, field('row'), ...more], pages(reader, options)),
  );
  if (count === 0) say(`There are no ${(options.reason ?? options.upTo) ? 'such ' : ''}dead letters.`);
}

async function* pages(reader: StoreReader, options: LetterOptions): AsyncIterable<Row[]> {
  // A running pipeline may add letters faster than they are printed.
  const lastId = Math.min(options.upTo ?? Infinity, (await reader.counts()).lastLetterId);
  for (let afterId = 0; afterId < lastId;) {
    const letters = await reader.letters({ afterId, limit: PAGE_ROWS, bytesMax: PAGE_BYTES });
    afterId = letters.at(-1)?.id ?? lastId;
    yield letters
      .filter(({ id, reason }) => id <= lastId && reason === (options.reason ?? reason))
      .map(({ id, reason, origin, cause, row, operator, txid }) => {
        return { id, reason, origin, cause, row: storedJson(row), operator, txid };
      });
  }
}

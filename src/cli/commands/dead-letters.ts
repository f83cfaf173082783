import { letterText } from '../../base/data-text.ts';
import { refuse } from '../../base/errors.ts';
import type { LetterFilter, StoreReader } from '../../contracts/store.ts';
import { LetterTally, type CountedKind } from '../../inspect/letter-tally.ts';
import {
  selectedLetters,
  shownLetter,
  sieveFor,
  type LetterSelection,
  type Selected,
  type ShownLetter,
} from '../../inspect/letters.ts';
import { purgeLetters } from '../../stores/open-store.ts';
import { chosenFormat, field, printRecord, printRows, tableCell, type Column } from '../format.ts';
import type { ReadingOptions } from '../options.ts';
import { say } from '../output.ts';
import { chooseState, withReader } from '../state.ts';
import { plural } from '../words.ts';

interface LetterOptions extends ReadingOptions, LetterSelection {
  readonly upTo?: number;
  readonly counts?: boolean;
  readonly purge?: boolean;
}

export async function deadLetters(options: LetterOptions): Promise<void> {
  if (options.purge && options.counts) refuse('USAGE', 'Give --counts or --purge, not both.');
  if (options.purge) return purge(options);
  const print = options.counts ? printCounts : printLetters;
  if ((await withReader(options.state, (reader) => print(reader, options))) > 0) return;
  const isNarrowed = needsReading(options) || (options.reason ?? options.upTo) !== undefined;
  say(`There are no ${isNarrowed ? 'such ' : ''}dead letters.`);
  if ((options.source ?? options.step) !== undefined)
    say('--source and --step take a whole name, as --counts lists them.');
}

/** A store selects by reason and id itself, even among letters that are damaged. */
const needsReading = ({ source, step, search }: LetterSelection): boolean =>
  (source ?? step ?? search) !== undefined;

async function* pages(reader: StoreReader, options: LetterOptions): AsyncIterable<Selected[]> {
  // A running pipeline may add letters faster than they are printed.
  const lastId = Math.min(options.upTo ?? Infinity, (await reader.counts()).lastLetterId);
  for await (const { selected } of selectedLetters(reader, await sieveFor(reader, options), 0, lastId))
    yield selected;
}

async function purge(options: LetterOptions): Promise<void> {
  async function* filters(reader: StoreReader): AsyncIterable<LetterFilter> {
    for await (const page of pages(reader, options))
      if (page.length > 0) yield { ids: page.map(({ letter }) => letter.id) };
  }
  const { state, reason, upTo: upToId } = options;
  const purged = await purgeLetters(chooseState(state), needsReading(options) ? filters : { reason, upToId });
  say(`Purged ${plural(purged, 'dead letter')}.`);
  if (options.format) await printRecord(options.format, { purged });
}

function printLetters(reader: StoreReader, options: LetterOptions): Promise<number> {
  const words = (['reason', 'origin', 'cause'] as const).map((name) => field<ShownLetter>(name, 'words'));
  const asKnown = (letter: ShownLetter): string =>
    letter.text !== null || letter.reason === 'unreadable' ? letterText(letter) : tableCell(letter.row);
  const rest: Column<ShownLetter>[] =
    chosenFormat(options.format) === 'table'
      ? [{ name: 'row', value: asKnown, as: 'words' }]
      : (['row', 'operator', 'txid', 'source', 'text'] as const).map((name) => field(name));
  async function* shown(): AsyncIterable<ShownLetter[]> {
    for await (const page of pages(reader, options)) yield page.map(shownLetter);
  }
  return printRows(options.format, [field('id'), ...words, ...rest], shown());
}

async function printCounts(reader: StoreReader, options: LetterOptions): Promise<number> {
  const tally = new LetterTally();
  for await (const page of pages(reader, options)) tally.add(page);
  const words = (['reason', 'source', 'step'] as const).map((name) => field<CountedKind>(name, 'words'));
  return printRows(
    options.format,
    [...words, field('count'), field('firstId'), field('lastId')],
    [tally.kinds],
  );
}

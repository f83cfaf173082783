// Dead letters, newest first, with their counts. This runs on a scanner's thread.
import { cutTo, letterText } from '../base/data-text.ts';
import { refuse } from '../base/errors.ts';
import { compareText } from '../base/key.ts';
import { total } from '../base/total.ts';
import type { StoredLetter, StoreReader } from '../contracts/store.ts';
import { LetterTally, type CountedKind } from '../inspect/letter-tally.ts';
import {
  isOfKind,
  PAGE,
  selectedLetters,
  shownLetter,
  sieveFor,
  type LetterSelection,
  type Selected,
} from '../inspect/letters.ts';
import type { DeadLetter, LetterCounts, LetterPage } from './browse-shapes.ts';

export interface LetterQuery extends LetterSelection {
  readonly before?: number | undefined;
  readonly limit: number;
  /** Cuts each text after so many characters, and leaves the rows out. */
  readonly clip?: number | undefined;
}

/** One request counts for so long, and the next goes on from there. */
const COUNTING_MS_MAX = 1500;
const SEARCHES_KEPT = 16;
/** A page of whole rows ends once they are this long together. */
const PAGE_LENGTH_MAX = 2 ** 24;

/** What has been counted for one search. */
interface Count {
  readonly version: string;
  readonly tally: LetterTally;
  upToId: number;
  /** With those that the search did not find. */
  read: number;
}

export class LetterPages {
  readonly #reader: StoreReader;
  readonly #counts = new Map<string, Count>();

  constructor(reader: StoreReader) {
    this.#reader = reader;
  }

  async one(id: number): Promise<DeadLetter> {
    const sieve = await sieveFor(this.#reader, {});
    const [found] = sieve(await this.#reader.letters({ afterId: id - 1, limit: 1 }));
    if (found?.letter.id === id) return shownLetter(found);
    refuse('NOT_FOUND', `There is no dead letter ${id}. It may have been purged or retried.`);
  }

  async page(query: LetterQuery): Promise<LetterPage> {
    const { before = Infinity, limit, clip } = query;
    const { kinds, complete, lastId } = await this.#count(query.search ?? '');
    const fitting = kinds.filter((kind) => isOfKind(kind, query));
    // The counts say between which ids to look, so a search that finds little is cheap to repeat.
    const afterId = complete ? Math.min(...fitting.map(({ firstId }) => firstId)) - 1 : 0;
    const upToId = complete ? Math.max(0, ...fitting.map(({ lastId }) => lastId)) : lastId;
    const counts = countsOf(kinds, query, complete);
    const sieve = await sieveFor(this.#reader, query);
    const letters: DeadLetter[] = [];
    let length = 0;
    for await (const page of backwards(this.#reader, afterId, Math.min(upToId, before - 1), limit + 1)) {
      for (const selected of sieve(page)) {
        if (letters.length === limit || length >= PAGE_LENGTH_MAX)
          return { letters, next: letters.at(-1)!.id, counts };
        letters.push(clip === undefined ? shownLetter(selected) : clipped(selected, clip));
        if (clip === undefined) length += selected.letter.row.length;
      }
    }
    return { letters, next: null, counts };
  }

  /** Only new letters are read, unless some have gone. */
  async #count(search: string): Promise<{ kinds: CountedKind[]; complete: boolean; lastId: number }> {
    const reader = this.#reader;
    const untilMs = performance.now() + COUNTING_MS_MAX;
    // A rename or a rewind, which may change a letter's source, raises the attempt.
    const { lineage, attempt } = await reader.head();
    const version = `${lineage} ${attempt}`;
    const { deadLetters, lastLetterId: lastId } = await reader.counts();
    const sieve = await sieveFor(reader, { search });
    async function goOn(count: Count): Promise<Count> {
      for await (const { selected, read, upToId } of selectedLetters(reader, sieve, count.upToId, lastId)) {
        count.tally.add(selected);
        count.read += read;
        count.upToId = upToId;
        if (performance.now() >= untilMs) break;
      }
      return count;
    }
    const kept = this.#counts.get(search);
    let count = kept?.version === version ? await goOn(kept) : undefined;
    if (!count || (count.upToId >= lastId && count.read !== deadLetters))
      count = await goOn({ version, tally: new LetterTally(), upToId: 0, read: 0 });
    this.#counts.delete(search);
    this.#counts.set(search, count);
    if (this.#counts.size > SEARCHES_KEPT) this.#counts.delete(this.#counts.keys().next().value!);
    return { kinds: count.tally.kinds, complete: count.upToId >= lastId, lastId };
  }
}

function clipped(selected: Selected, length: number): DeadLetter {
  const letter = shownLetter(selected);
  const cut = (text: string): string => cutTo(length, text);
  return {
    ...letter,
    origin: cut(letter.origin),
    cause: cut(letter.cause),
    row: undefined,
    text: cut(letterText(letter)),
  };
}

/** Each list leaves its own filter out, so that it shows what choosing another value would give. */
function countsOf(
  kinds: readonly CountedKind[],
  selection: LetterSelection,
  complete: boolean,
): LetterCounts {
  const by = (field: 'reason' | 'source' | 'step'): LetterCounts['reason'] => {
    const sums = new Map<string | null, number>();
    for (const kind of kinds)
      if (isOfKind(kind, { ...selection, [field]: undefined }))
        sums.set(kind[field], (sums.get(kind[field]) ?? 0) + kind.count);
    return Array.from(sums, ([name, count]) => ({ name, count })).sort(
      (a, b) => b.count - a.count || compareText(a.name ?? '', b.name ?? ''),
    );
  };
  const selected = total(kinds, (kind) => (isOfKind(kind, selection) ? kind.count : 0));
  return { selected, complete, reason: by('reason'), source: by('source'), step: by('step') };
}

/** Newest first. A store lists letters only forwards and their ids have gaps, so this steps back by a span that adapts. */
export async function* backwards(
  reader: Pick<StoreReader, 'letters'>,
  floorId: number,
  upToId: number,
  span: number,
): AsyncIterable<StoredLetter[]> {
  while (upToId > floorId) {
    const afterId = Math.max(floorId, upToId - span);
    const limit = Math.min(PAGE.limit, upToId - afterId);
    const page = await reader.letters({ ...PAGE, afterId, limit });
    const isFull = page.length === limit || total(page, ({ row }) => row.length) >= PAGE.bytesMax;
    if (isFull && page.at(-1)!.id < upToId) {
      span = Math.ceil((upToId - afterId) / 2);
      continue;
    }
    const letters = page.filter(({ id }) => id <= upToId).reverse();
    yield letters;
    upToId = afterId;
    if (2 * letters.length <= PAGE.limit && 2 * total(letters, ({ row }) => row.length) < PAGE.bytesMax)
      span *= 2;
  }
}

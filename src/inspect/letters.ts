// Dead letters as people see and select them. The command and the dashboard both go by this.
import { dataText, letterText } from '../base/data-text.ts';
import { printable } from '../base/printable.ts';
import { reachedFrom } from '../batch/deploy/rewiring.ts';
import { presentName } from '../batch/renamed-retry.ts';
import { retryOf, type Retry } from '../contracts/retry.ts';
import type {
  Declared,
  LetterPage,
  LetterReason,
  Progress,
  StoredLetter,
  StoreReader,
} from '../contracts/store.ts';
import { isChainedTo } from '../contracts/stored.ts';
import { storedJson } from './stored.ts';

export const PAGE: Required<Omit<LetterPage, 'afterId'>> = { limit: 500, bytesMax: 2 ** 21 };

export interface ShownLetter extends Omit<StoredLetter, 'row' | 'retry'> {
  readonly row: unknown;
  /** Under today's name. It is `null` behind a state that several sources feed. */
  readonly source: string | null;
  /** The input that the row was made of, where that is kept beside it. */
  readonly text: string | null;
}

/** A letter must fit all that is given. */
export interface LetterSelection {
  readonly reason?: LetterReason | undefined;
  readonly source?: string | undefined;
  /** A whole `operator`. */
  readonly step?: string | undefined;
  /** Part of the origin, the cause or the row, in any case. */
  readonly search?: string | undefined;
}

export interface LetterKind {
  readonly reason: LetterReason;
  readonly source: string | null;
  readonly step: string;
}

export function isOfKind(kind: LetterKind, { reason, source, step }: LetterSelection): boolean {
  return (
    kind.reason === (reason ?? kind.reason) &&
    kind.source === (source ?? kind.source) &&
    kind.step === (step ?? kind.step)
  );
}

/** A stored letter that was selected. */
export interface Selected extends LetterKind {
  readonly letter: StoredLetter;
  readonly text: string | null;
}

export function shownLetter({ letter, source, text }: Selected): ShownLetter {
  const { id, reason, origin, cause, row, operator, txid } = letter;
  return { id, reason, origin, cause, row: storedJson(row), operator, txid, source, text };
}

export type Sieve = (letters: readonly StoredLetter[]) => Selected[];

export async function sieveFor(reader: StoreReader, selection: LetterSelection): Promise<Sieve> {
  const sourceOf = sourceFinder(await reader.catalog(), (await reader.head()).progress);
  const sought = selection.search?.toLowerCase();
  return (letters) =>
    letters.flatMap((letter) => {
      const retry = retryOf(letter);
      const text = (retry?.at === 'node' ? retry.text : undefined) ?? null;
      const one = {
        letter,
        text,
        reason: letter.reason,
        source: sourceOf(letter, retry),
        step: letter.operator,
      };
      return isOfKind(one, selection) && (!sought || holds(one, sought)) ? one : [];
    });
}

/** Text is found as it is, and as the page or the command prints it. */
function holds(selected: Selected, sought: string): boolean {
  const has = (text: string): boolean =>
    text.toLowerCase().includes(sought) ||
    (sought.includes('\\') && printable(text).toLowerCase().includes(sought));
  const { origin, cause, row } = selected.letter;
  if (has(origin) || has(cause) || has(row)) return true;
  const shown = shownLetter(selected);
  return (
    has(letterText(shown)) ||
    (typeof shown.row === 'string' ? has(shown.row) : shown.text !== null && has(dataText(shown.row)))
  );
}

/** The letters after one id and up to another, oldest first, a page at a time. A page may have none. */
export async function* selectedLetters(
  reader: StoreReader,
  sieve: Sieve,
  afterId: number,
  upToId: number,
): AsyncIterable<{ selected: Selected[]; read: number; upToId: number }> {
  while (afterId < upToId) {
    const page = await reader.letters({ afterId, ...PAGE });
    const letters = page.filter(({ id }) => id <= upToId);
    afterId = Math.min(upToId, page.at(-1)?.id ?? upToId);
    yield { selected: sieve(letters), read: letters.length, upToId: afterId };
  }
}

type SourceOf = (letter: StoredLetter, retry: Retry | undefined) => string | null;

function sourceFinder(catalog: readonly Declared[], { program, renamed = [] }: Progress): SourceOf {
  const sources = catalog.flatMap(({ kind, name }) => (kind === 'source' ? name : []));
  const only = (names: readonly string[]): string | null => (names.length === 1 ? names[0]! : null);
  const reaches = sources.map((source) => reachedFrom(program?.links ?? [], source));
  const feeders = new Map(
    catalog.map(({ name, kind }) => [
      name,
      kind === 'source' ? name : only(sources.filter((_, i) => reaches[i]!.has(name))),
    ]),
  );
  // A name may begin with another and " > ", so the longest that fits is the one.
  const names = [...feeders.keys(), ...renamed.map(({ from }) => from)].sort((a, b) => b.length - a.length);
  return ({ operator, txid }, retry) => {
    // The rows of a lookup do not come from the state that it reads.
    if (retry?.at === 'node' && retry.way?.lookup) return only(sources);
    const root = rootOf(retry) ?? names.find((name) => isChainedTo(operator, name));
    return (root === undefined ? null : feeders.get(presentName(root, txid, renamed))) ?? only(sources);
  };
}

/** The source or state under which a letter arose. One that cannot be retried has it only in its `operator`. */
function rootOf(retry: Retry | undefined): string | undefined {
  return retry?.at === 'source' ? retry.source : retry?.at === 'node' ? retry.way?.root : retry?.name;
}

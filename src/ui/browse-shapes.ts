// The JSON of keys and dead letters, which the server and the page share.

export interface Entry {
  readonly key: unknown;
  readonly start?: number;
  readonly end?: number;
  readonly value?: unknown;
  /** Under `clip`, in place of a longer value: the start of its JSON. */
  readonly clipped?: string;
}

export interface EntryPage {
  readonly entries: readonly Entry[];
  /** The `after` of the next page. */
  readonly next: string | null;
}

export interface DeadLetter {
  readonly id: number;
  readonly txid: number;
  readonly reason: string;
  readonly origin: string;
  readonly operator: string;
  readonly cause: string;
  readonly row?: unknown;
  readonly source: string | null;
  readonly text: string | null;
}

type CountsByName = readonly { readonly name: string | null; readonly count: number }[];

export interface LetterCounts {
  /** On all pages. */
  readonly selected: number;
  /** Otherwise only the oldest letters have been counted so far. */
  readonly complete: boolean;
  readonly reason: CountsByName;
  readonly source: CountsByName;
  readonly step: CountsByName;
}

export interface LetterPage {
  readonly letters: readonly DeadLetter[];
  /** The `before` of the next page. */
  readonly next: number | null;
  readonly counts: LetterCounts;
}

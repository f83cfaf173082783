// The rows that are pushed and not yet committed, and the answers that their callers wait for.
import type { Attempted } from '../../contracts/source.ts';
import type { LetterReason } from '../../contracts/store.ts';

export interface PushResult {
  /** The commit that has the push's last row. For a push of no rows, that of the push before, or 0. */
  readonly txid: number;
  /** The rows that became dead letters as they were committed, each once, by their index in the push. */
  readonly rejected: readonly Rejection[];
}

interface Rejection {
  readonly index: number;
  readonly reason: LetterReason;
  readonly cause: string;
}

interface Push {
  readonly start: number;
  readonly end: number;
  /** By index. */
  readonly rejected: Map<number, Rejection>;
  readonly resolve: (result: PushResult) => void;
  readonly reject: (error: Error) => void;
}

/** A commit that was tried, with the rows before `end`. */
export interface Proposal {
  readonly txid: number;
  readonly end: number;
  /** By row. */
  readonly letters: ReadonlyMap<number, Attempted['letters'][number]>;
}

/** Rows are counted from the start of the run. */
export class Waiting {
  /** The first row that is not committed. */
  first = 0;
  txid = 0;
  /** Encoded, so that a replay gets the rows as they were pushed. */
  #texts: string[] = [];
  #pushes: Push[] = [];
  #proposals: Proposal[] = [];

  get size(): number {
    return this.#texts.length;
  }

  add(texts: readonly string[]): Promise<PushResult> {
    const start = this.first + this.size;
    for (const text of texts) this.#texts.push(text);
    return new Promise((resolve, reject) => {
      this.#pushes.push({ start, end: start + texts.length, rejected: new Map(), resolve, reject });
    });
  }

  /** At least one row if there is one, and no more after their length has come to `lengthMax`. */
  take(from: number, limit: number, lengthMax: number): string[] {
    // Only an abandoned attempt asks for rows that are already committed.
    const texts = from < this.first ? [] : this.#texts.slice(from - this.first, from - this.first + limit);
    const last = texts.findIndex(({ length }) => (lengthMax -= length) <= 0);
    return last < 0 ? texts : texts.slice(0, last + 1);
  }

  /** A txid is tried again only if its commit has failed, so what was proposed for it is void. */
  propose(txid: number, proposal: Proposal | undefined): void {
    this.#proposals = this.#proposals.filter((earlier) => earlier.txid < txid);
    if (proposal) this.#proposals.push(proposal);
  }

  /** Answers the pushes before `end`, which may have taken several commits. */
  confirm(end: number): void {
    const made = this.#proposals.filter((proposal) => proposal.end <= end);
    this.#proposals = this.#proposals.slice(made.length);
    for (const proposal of made) this.#answer(proposal);
    // A source that wraps this one may not have passed the commits on.
    this.#answer({ txid: this.txid, end, letters: new Map() });
  }

  #answer({ txid, end, letters }: Proposal): void {
    if (end <= this.first) return;
    let at = 0;
    for (const [row, { reason, cause }] of [...letters].sort(([a], [b]) => a - b)) {
      while (at < this.#pushes.length && this.#pushes[at]!.end <= row) at++;
      const push = this.#pushes[at];
      const index = push ? row - push.start : -1;
      if (index >= 0 && !push!.rejected.has(index)) push!.rejected.set(index, { index, reason, cause });
    }
    this.#texts = this.#texts.slice(end - this.first);
    [this.first, this.txid] = [end, txid];
    const done = this.#pushes.findLastIndex((push) => push.end <= end) + 1;
    for (const { resolve, rejected } of this.#pushes.splice(0, done)) {
      resolve({ txid, rejected: [...rejected.values()].sort((a, b) => a.index - b.index) });
    }
  }

  rejectAll(error: () => Error): void {
    for (const push of this.#pushes.splice(0)) push.reject(error());
    this.#texts = [];
  }
}

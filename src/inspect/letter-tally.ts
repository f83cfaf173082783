// How many dead letters there are of each kind. Its memory grows with the program's steps, and not with the letters.
import { compareText } from '../base/key.ts';
import type { LetterKind, Selected } from './letters.ts';

export interface CountedKind extends LetterKind {
  count: number;
  readonly firstId: number;
  lastId: number;
}

export class LetterTally {
  readonly #kinds = new Map<string, CountedKind>();

  /** Takes them oldest first. */
  add(selected: readonly Selected[]): void {
    for (const { reason, source, step, letter } of selected) {
      const key = JSON.stringify([reason, source, step]);
      let kind = this.#kinds.get(key);
      if (!kind)
        this.#kinds.set(key, (kind = { reason, source, step, count: 0, firstId: letter.id, lastId: 0 }));
      kind.count++;
      kind.lastId = letter.id;
    }
  }

  /** The commonest first. */
  get kinds(): CountedKind[] {
    return [...this.#kinds]
      .sort(([a, x], [b, y]) => y.count - x.count || compareText(a, b))
      .map(([, kind]) => kind);
  }
}

// topK, minBy and maxBy: the rows with the best scores. Ties go by the rows' JSON text, so order does not matter.
import { decode, encode, plainBytes } from '../../base/codec.ts';
import { compareText } from '../../base/key.ts';
import { snapshot } from '../../base/snapshot.ts';
import { total } from '../../base/total.ts';
import { type Aggregator, commutative } from '../aggregation.ts';
import { checkCount, checkSyncFunction } from '../checks.ts';
import { jsonText, readJson } from '../ordered-text.ts';
import { rankedTally } from '../tally-ranks.ts';
import { listOf, type Ranked, rankedText, resultText } from './ranked-text.ts';
import { afterScore, type Best, compareScores, type Score, scoreOf, scoreText } from './score.ts';

/** Before the shuffle. Most rows are soon outranked, so one is kept as a copy until its text is needed. */
class Candidate {
  readonly score: Score;
  readonly bytes: number;
  #row: unknown;
  #json: string | undefined;

  constructor(score: Score, row: unknown) {
    const bytes = plainBytes(row);
    // A row that cannot be stored is an error whether or not it wins.
    if (bytes < Infinity) this.#row = snapshot(row);
    else this.#json = encode(row);
    this.score = score;
    this.bytes = CANDIDATE_BYTES + (this.#json ? 2 * this.#json.length : bytes);
  }

  get json(): string {
    return (this.#json ??= encode(this.#row));
  }
}

const CANDIDATE_BYTES = 128;

interface Ranking {
  readonly name: string;
  /** For the stored shape, where that is more than the name. */
  readonly type?: string;
  /** Of the list. Without it, the result is the best row or `null`. */
  readonly size?: number;
  readonly best: Best;
}

function rankedRows<T, R>(score: (row: T) => unknown, ranking: Ranking): Aggregator<T, R> {
  const { name, type = name, size = 1, best } = ranking;
  checkSyncFunction(score, `The score of ${name}`);
  const isList = ranking.size !== undefined;
  const resultOf = (jsons: string[]): unknown => decode(resultText(jsons, isList));
  function rank(row: unknown): Ranked | null {
    const value = scoreOf(score(row as T), name);
    return value === null ? null : [value, encode(row)];
  }
  const way = best === 'lowest' ? 1 : -1;
  const combinerBy =
    <E>(before: (a: E, b: E) => boolean) =>
    (kept: E[], others: E[]): E[] => {
      for (const entry of others) {
        let at = kept.length;
        while (at > 0 && before(entry, kept[at - 1]!)) at--;
        if (at >= size) break;
        for (let i = Math.min(kept.length, size - 1); i > at; i--) kept[i] = kept[i - 1]!;
        kept[at] = entry;
      }
      return kept;
    };
  const combine = combinerBy<Ranked>(
    (a, b) => (way * compareScores(a[0], b[0]) || compareText(a[1], b[1])) < 0,
  );
  return commutative<T, R, Ranked[]>(
    type,
    (row) => {
      const ranked = rank(row);
      return ranked ? [ranked] : [];
    },
    combine,
    {
      add: (kept, others) => combine(listOf(kept ?? [], isList), listOf(others, isList)),
      result: (kept = []) => resultOf(listOf(kept, isList).map(([, json]) => json)),
      loose: {
        lift(row) {
          const value = scoreOf(score(row as T), name);
          return value === null ? [] : [new Candidate(value, row)];
        },
        combine: combinerBy<Candidate>(
          (a, b) => (way * compareScores(a.score, b.score) || compareText(a.json, b.json)) < 0,
        ),
        pack: (kept: Candidate[]) => kept.map((one): Ranked => [one.score, one.json]),
        measure: (kept: Candidate[]) => total(kept, ({ bytes }) => bytes),
      },
      textForm: rankedText(isList),
      onTable: rankedTally<Ranked>({
        size,
        lift: rank,
        placeOf: ([value, json]) => scoreText(value, best) + jsonText(json),
        result: (places) => resultOf(places.map((place) => readJson(afterScore(place, best)))),
      }),
    },
  );
}

/**
 * The `k` rows with the highest score, highest first. An array compares column by column. Ties go by the rows' JSON
 * text; a `null` score is skipped.
 */
export function topK<T>(k: number, score: (row: T) => Score | null): Aggregator<T, T[]> {
  const size = checkCount(k, 'The k of topK');
  return rankedRows(score, { name: 'topK', type: `topK(${k})`, size, best: 'highest' });
}

/**
 * The row with the lowest score. An array compares column by column, and ties go by the rows' JSON text. A `null`
 * score is skipped, and with nothing else the result is `null`.
 */
export function minBy<T>(score: (row: T) => Score | null): Aggregator<T, T | null> {
  return rankedRows(score, { name: 'minBy', best: 'lowest' });
}

/**
 * The row with the highest score. An array compares column by column, and ties go by the rows' JSON text. A `null`
 * score is skipped, and with nothing else the result is `null`.
 */
export function maxBy<T>(score: (row: T) => Score | null): Aggregator<T, T | null> {
  return rankedRows(score, { name: 'maxBy', best: 'highest' });
}

// topK, minBy and maxBy: the rows with the best scores. Ties go by the rows' JSON text, so order does not matter.
import { decode, encode, isPlain } from '../../base/codec.ts';
import { compareText } from '../../base/key.ts';
import { snapshot } from '../../base/snapshot.ts';
import { type Aggregator, commutative } from '../aggregation.ts';
import { checkCount, checkSyncFunction } from '../checks.ts';
import { jsonText, readJson } from '../ordered-text.ts';
import { rankedTally } from '../tally-ranks.ts';
import { afterScore, type Best, compareScores, type Score, scoreOf, scoreText } from './score.ts';

/** Stored, in a list with the best first. */
type Ranked = [score: Score, json: string];

/** Before the shuffle. Most rows are soon outranked, so one is kept as a copy until its text is needed. */
type Loose = [score: Score, json: string | undefined, row?: unknown];

const jsonOf = (entry: Loose): string => (entry[1] ??= encode(entry.pop()));

interface Ranking<T, R> {
  readonly name: string;
  /** For the stored shape, where that is more than the name. */
  readonly type?: string;
  readonly size: number;
  readonly best: Best;
  readonly result: (rows: T[]) => R;
  readonly resultText: (jsons: string[]) => string;
}

function rankedRows<T, R>(score: (row: T) => unknown, ranking: Ranking<T, R>): Aggregator<T, R> {
  const { name, type = name, size, best, result, resultText } = ranking;
  checkSyncFunction(score, `The score of ${name}`);
  function rank(row: unknown): Ranked | null {
    const value = scoreOf(score(row as T), name);
    return value === null ? null : [value, encode(row)];
  }
  const way = best === 'lowest' ? 1 : -1;
  const before = (a: Loose, b: Loose): boolean =>
    (way * compareScores(a[0], b[0]) || compareText(jsonOf(a), jsonOf(b))) < 0;
  function combine<E extends Loose>(kept: E[], others: E[]): E[] {
    for (const entry of others) {
      let at = kept.length;
      while (at > 0 && before(entry, kept[at - 1]!)) at--;
      if (at >= size) break;
      for (let i = Math.min(kept.length, size - 1); i > at; i--) kept[i] = kept[i - 1]!;
      kept[at] = entry;
    }
    return kept;
  }
  function liftLoosely(row: unknown): Loose[] {
    const value = scoreOf(score(row as T), name);
    // A row that cannot be stored is an error whether or not it wins.
    return value === null ? [] : [isPlain(row) ? [value, undefined, snapshot(row)] : [value, encode(row)]];
  }
  return commutative<T, R, Ranked[]>(
    type,
    (row) => {
      const ranked = rank(row);
      return ranked ? [ranked] : [];
    },
    combine,
    {
      loose: {
        lift: liftLoosely,
        combine,
        pack: (kept: Loose[]) => kept.map((entry): Ranked => [entry[0], jsonOf(entry)]),
      },
      resultText: (kept) => resultText(kept.map(([, json]) => json)),
      result: (kept = []) => result(kept.map(([, json]) => decode(json) as T)),
      onTable: rankedTally<Ranked>({
        size,
        lift: rank,
        placeOf: ([value, json]) => scoreText(value, best) + jsonText(json),
        result: (places) => result(places.map((place) => decode(readJson(afterScore(place, best))) as T)),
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
  return rankedRows(score, {
    name: 'topK',
    type: `topK(${k})`,
    size,
    best: 'highest',
    result: (rows) => rows,
    resultText: (jsons) => `[${jsons.join(',')}]`,
  });
}

const FIRST = {
  size: 1,
  result: <T>(rows: T[]): T | null => (rows.length > 0 ? rows[0]! : null),
  resultText: (jsons: string[]): string => jsons[0] ?? 'null',
};

/**
 * The row with the lowest score. An array compares column by column, and ties go by the rows' JSON text. A `null`
 * score is skipped, and with nothing else the result is `null`.
 */
export function minBy<T>(score: (row: T) => Score | null): Aggregator<T, T | null> {
  return rankedRows<T, T | null>(score, { name: 'minBy', best: 'lowest', ...FIRST });
}

/**
 * The row with the highest score. An array compares column by column, and ties go by the rows' JSON text. A `null`
 * score is skipped, and with nothing else the result is `null`.
 */
export function maxBy<T>(score: (row: T) => Score | null): Aggregator<T, T | null> {
  return rankedRows<T, T | null>(score, { name: 'maxBy', best: 'highest', ...FIRST });
}

// How ranked rows are stored. Inside another value they are a list of `Ranked`. In an entry of their own, that would escape
// every row's text, so there they are `{ index, result }`: the result's text as it is shown, after each row's score and length.
import { decode, encode } from '../../base/codec.ts';
import type { TextForm } from '../aggregation.ts';
import type { Score } from './score.ts';

/** In a list with the best first. */
export type Ranked = [score: Score, json: string];

type Index = (Score | number)[];

const INDEX = '{"index":';
/** It cannot be inside the index, whose quotes are all escaped or around a tag. */
const RESULT = ',"result":';

export const resultText = (jsons: string[], isList: boolean): string =>
  isList ? `[${jsons.join(',')}]` : (jsons[0] ?? 'null');

/** Of a decoded accumulator in either form. */
export function listOf(stored: Ranked[] | { index: Index; result: unknown }, isList: boolean): Ranked[] {
  if (Array.isArray(stored)) return stored;
  const { index, result } = stored;
  const rows = isList ? (result as unknown[]) : index.length > 0 ? [result] : [];
  return rows.map((row, i) => [index[2 * i]!, encode(row)]);
}

export function rankedText(isList: boolean): TextForm<Ranked[]> {
  function read(text: string): Ranked[] {
    if (!text.startsWith(INDEX)) return decode(text) as Ranked[];
    const indexEnd = text.indexOf(RESULT);
    const index = decode(text.slice(INDEX.length, indexEnd)) as Index;
    const kept: Ranked[] = [];
    for (let i = 0, at = indexEnd + RESULT.length + Number(isList); i < index.length; i += 2, at++)
      kept.push([index[i]!, text.slice(at, (at += index[i + 1] as number))]);
    return kept;
  }
  const textOf = (kept: Ranked[]): string =>
    resultText(
      kept.map(([, json]) => json),
      isList,
    );
  return {
    read,
    write(kept) {
      const index: Index = [];
      for (const entry of kept) index.push(entry[0], entry[1].length);
      // Unlike a sum of texts, this copies them, and so keeps no chunk alive.
      return [INDEX, encode(index), RESULT, textOf(kept), '}'].join('');
    },
    resultOf: (text) =>
      text.startsWith(INDEX) ? text.slice(text.indexOf(RESULT) + RESULT.length, -1) : textOf(read(text)),
  };
}

import { below, random } from './random.mjs';
import { writeWithTotals } from './totals.mjs';

/** Draws ranks 0..n-1 with probability proportional to 1 / (rank + 1). */
function zipf(n) {
  let total = 0;
  const cumulative = Float64Array.from({ length: n }, (_, rank) => (total += 1 / (rank + 1)));
  return () => {
    const target = random() * total;
    let low = 0;
    for (let high = n - 1; low < high;) {
      const middle = (low + high) >>> 1;
      if (cumulative[middle] < target) low = middle + 1;
      else high = middle;
    }
    return low;
  };
}

export function writeWords(dir, scale) {
  const vocabulary = new Set();
  while (vocabulary.size < 50_000) {
    const length = 2 + below(Math.log2(vocabulary.size + 2) * 0.7); // Common words are short.
    vocabulary.add(String.fromCharCode(...Array.from({ length }, () => 97 + below(26))));
  }
  const words = [...vocabulary];
  const rank = zipf(words.length);
  return writeWithTotals(dir, { rows: Math.round(3e6 * scale), extension: 'txt' }, (_, add) => {
    const line = [];
    while (line.length < 10) line.push(words[rank()]);
    for (const word of line) add(word, 1);
    return line.join(' ');
  });
}

// What the manual says of the statistical aggregators, for the models of the soak. Numbers are whole, and decimals
// are small and have two places at most.

const placesOf = (decimal) => decimal.split('.')[1]?.length ?? 0;
const hundredths = (decimal) => Math.round(Number(decimal) * 100);
const written = (amount, places) => (amount / 100 + 0).toFixed(places);
const byText = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const jsonOf = (row) =>
  JSON.stringify(row, (_, value) => (value === undefined ? { $undefined: true } : value));

export const decimalSum = (decimals) =>
  written(
    decimals.reduce((sum, decimal) => sum + hundredths(decimal), 0),
    Math.max(0, ...decimals.map(placesOf)),
  );

/** `way` is 1 for the least, and -1 for the greatest. */
export function decimalExtreme(decimals, way) {
  const [best] = decimals.toSorted((a, b) => way * (a - b) || placesOf(b) - placesOf(a));
  return best === undefined ? null : written(hundredths(best), placesOf(best));
}

/** Takes `{ row, score: [number, string] }`, and gives the rows: with `way` 1 the lowest first, with -1 the highest. */
export function ranked(scored, way) {
  const byScore = (a, b) => a[0] - b[0] || byText(a[1], b[1]);
  const order = (a, b) => way * byScore(a.score, b.score) || byText(jsonOf(a.row), jsonOf(b.row));
  return scored.toSorted(order).map(({ row }) => row);
}

export function quantileOf(numbers, q) {
  if (numbers.length === 0) return null;
  const exact = numbers.toSorted((a, b) => a - b)[Math.floor(q * (numbers.length - 1))];
  let step = 1;
  while (Math.abs(exact) >= 128 * step) step *= 2;
  return Math.sign(exact) * Math.round(Math.abs(exact) / step) * step;
}

/** From the differences of all pairs. The root is found to 40 places, and rounded by the parser of numbers. */
export function deviation(numbers) {
  const n = BigInt(numbers.length);
  if (n < 2n) return null;
  const squares = numbers.flatMap((a) => numbers.map((b) => (BigInt(a) - BigInt(b)) ** 2n));
  const variance = (squares.reduce((a, b) => a + b) * 10n ** 80n) / (2n * n * (n - 1n));
  let root = 0n;
  for (let bit = 1n << 200n; bit > 0n; bit >>= 1n) if ((root + bit) ** 2n <= variance) root += bit;
  return Number(`${root}e-40`);
}

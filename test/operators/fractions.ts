// Exact arithmetic by the slowest, plainest means: doubling, and long division in decimal.

/** The number times 2 ** 1074, which is whole for every finite number. */
export function units(value: number | bigint) {
  if (typeof value === 'bigint') return value << 1074n;
  let doublings = 0n;
  for (; !Number.isInteger(value); value *= 2) doublings++;
  return BigInt(value) << (1074n - doublings);
}

/** The number nearest to the sum divided by `divisor`. The rounding is left to the parser of number literals. */
export function exactQuotient(values: (number | bigint)[], divisor = 1) {
  const total = values.map(units).reduce((a, b) => a + b, 0n);
  const digits = (total * 10n ** 1200n) / (BigInt(divisor) << 1074n);
  return Number(`${digits}e-1200`) + 0;
}

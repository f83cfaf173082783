/** By nearest rank. */
export const percentile = (values, share) =>
  Float64Array.from(values).sort()[Math.ceil(values.length * share) - 1];

/** NaN if there are no values, or if one is missing. */
export function median(values) {
  const sorted = Float64Array.from(values).sort();
  if (Number.isNaN(sorted.at(-1))) return NaN;
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** NaN if there are no values, or if one is missing. */
export const geometricMean = (values) =>
  Math.exp(values.reduce((total, value) => total + Math.log(value), 0) / values.length);

export const fixed = (value, digits) => (Number.isFinite(value) ? value.toFixed(digits) : '–');

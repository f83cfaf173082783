// Keeps on the server what a read has no room for. `octet_length` does not fetch a large value.
import { UTF8_BYTES_MAX } from '../read-limits.ts';

/** Longer than any number, which does not count. */
const NUMBER_BYTES_MAX = 32;

/** The parameter for `allOrNone` and `pageOf`: the bytes beyond which the limit is passed for certain. */
export const octetsOf = (bytesMax: number = Infinity): number =>
  Math.min(Math.ceil(UTF8_BYTES_MAX * bytesMax), Number.MAX_SAFE_INTEGER);

/** A query's rows, which have `n` and `value`. If they are too large, one row of NULLs. */
export function allOrNone(query: string, octets: string): string {
  return `WITH found AS (${query}), size AS (
      SELECT coalesce(sum(octet_length(value)), 0) <= ${octets}::bigint AS fits FROM found
      WHERE octet_length(value) > ${NUMBER_BYTES_MAX}
    ) SELECT * FROM found WHERE (SELECT fits FROM size)
    UNION ALL SELECT found.* FROM size LEFT JOIN found ON false WHERE NOT fits`;
}

/** A query's rows in order, as far as the first that takes a column past the limit. */
export function pageOf(query: string, columns: string, text: string, order: string, octets: string): string {
  return `SELECT ${columns} FROM (
      SELECT *, sum(octet_length(${text})) OVER (ORDER BY ${order} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
        - coalesce(octet_length(${text}), 0) AS before FROM (${query}) whole
    ) page WHERE coalesce(before, 0) <= ${octets}::bigint ORDER BY ${order}`;
}

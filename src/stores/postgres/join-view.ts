// A join stores its rows in blocks. The view of a state that has one gives each of them a row.
import type { Declared } from '../../contracts/store.ts';
import { hasBlocks } from '../../contracts/stored.ts';
import type { Session } from '../../io/postgres/session.ts';

const viewOf = (s: string): string => `
CREATE OR REPLACE VIEW ${s}.state AS
  SELECT name, key,
    (CASE WHEN place IS NULL THEN value
      WHEN 4 * place < lefts THEN format('{"side":"left","time":%s,"row":%s}', index -> 1 -> (4 * place), item)
      ELSE format('{"side":"right","time":%s,"row":%s}', index -> 2 -> (4 * place - lefts), item)
    END)::json AS value,
    CASE WHEN value ~ '^[-0-9]' THEN value::numeric
      WHEN value ~ '^[{]"[$](bigint|number)":"(-?[0-9]+|-?Infinity)"[}]$' THEN split_part(value, '"', 4)::numeric
    END AS number,
    window_start, window_end
  FROM (
    SELECT name_id, key, subkey, shown, coalesce(shown, value) AS value, window_start, window_end
    FROM ${s}.entries WHERE long_key IS NULL
    UNION ALL
    SELECT name_id, long_key, subkey, shown, coalesce(shown, value), window_start, window_end
    FROM ${s}.entries WHERE key >= '#' AND key < '$'
  ) entries JOIN ${s}.names ON names.id = name_id
  LEFT JOIN LATERAL (
    SELECT n::integer - 3 AS place, item, nth_value(item, 2) OVER (ORDER BY n) AS index
    FROM json_array_elements(CASE WHEN kind = 'join' AND value LIKE '[%' THEN value::json END)
      WITH ORDINALITY items (item, n)
  ) held ON true
  CROSS JOIN LATERAL json_array_length(index -> 1) lefts
  WHERE (subkey = '' OR shown IS NOT NULL) AND (place IS NULL OR place >= 0)`;

/** Replacing a view waits for its readers, so it is done only once. */
export async function showJoinRows(
  session: Session,
  s: string,
  declared: readonly Declared[],
): Promise<void> {
  if (!declared.some(hasBlocks)) return;
  const done = await session.query(`SELECT WHERE pg_get_viewdef($1::regclass) LIKE '%json_array_elements%'`, [
    `${s}.state`,
  ]);
  if (done.length === 0) await session.query(viewOf(s));
}

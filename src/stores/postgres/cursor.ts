import type { Session } from '../../io/postgres/session.ts';

const PAGE_ROWS_MAX = 2000;
const PAGE_CHARACTERS = 2 ** 21;

/** Reads a query in pages, inside the session's transaction. A page's length follows the size of the rows so far. */
export async function* pagesOf<Row extends object>(
  session: Session,
  text: string,
  values?: readonly unknown[],
): AsyncIterable<Row[]> {
  await session.query(`DECLARE pages NO SCROLL CURSOR FOR ${text}`, values);
  for (let length = 16; ;) {
    const rows = await session.query<Row>(`FETCH ${length} FROM pages`);
    const ended = rows.length < length;
    let characters = 1;
    for (const row of rows) {
      for (const value of Object.values(row)) if (typeof value === 'string') characters += value.length;
    }
    if (rows.length > 0) yield rows;
    if (ended) break;
    length = Math.min(PAGE_ROWS_MAX, 4 * length, Math.ceil((length * PAGE_CHARACTERS) / characters));
  }
  await session.query('CLOSE pages');
}

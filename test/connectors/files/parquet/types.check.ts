// Compiled by test/pipeline/types.test.ts, never run.
import { z } from 'zod';
import type { Source } from '../../../../src/contracts/source.ts';
import { parquet, readParquet } from '../../../../src/parquet.ts';
import type { Flat, Same } from '../../../pipeline/types.check.ts';

type RowOf<S> = S extends Source<infer Row> ? Flat<Row> : never;

export const declared = readParquet('', { columns: { a: 'decimal', b: 'time?' }, sequence: 'name' });
export const followsColumns: Same<RowOf<typeof declared>, { a: string; b: number | null }> = true;

export const checked = readParquet('', {
  columns: { a: 'decimal' },
  schema: z.object({ a: z.coerce.number() }),
});
export const followsSchema: Same<RowOf<typeof checked>, { a: number }> = true;

export const stated = readParquet<{ a: string[] }>('', { columns: ['a'] });
export const followsArgument: Same<RowOf<typeof stated>, { a: string[] }> = true;

// @ts-expect-error: a decimal with options states its scale
parquet({ columns: { a: { type: 'decimal', precision: 9 } } });
// @ts-expect-error: no such type
readParquet('', { columns: { a: 'float' } });

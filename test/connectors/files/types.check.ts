// Compiled by test/pipeline/types.test.ts, never run.
import { readCsv } from '../../../src/connectors/files/index.ts';
import type { Source } from '../../../src/contracts/source.ts';
import type { Flat, Same } from '../../pipeline/types.check.ts';

const columns = {
  a: 'string',
  b: 'number?',
  c: 'bigint',
  d: 'boolean',
  f: 'decimal',
  g: 'decimal?',
  e: { type: 'time?', zone: 'UTC' },
} as const;
export const typed = readCsv('', { columns });

type RowOf<S> = S extends Source<infer Row> ? Flat<Row> : never;
type Wanted = {
  a: string;
  b: number | null;
  c: bigint;
  d: boolean;
  e: number | null;
  f: string;
  g: string | null;
};
export const followsColumns: Same<RowOf<typeof typed>, Wanted> = true;

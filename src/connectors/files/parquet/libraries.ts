// The optional packages. None is imported before a run needs it.
import type * as Main from 'hyparquet';
import type * as Compressors from 'hyparquet-compressors';
import type * as Writer from 'hyparquet-writer';
import type * as Column from 'hyparquet/src/column.js';
import type * as Delta from 'hyparquet/src/delta.js';
import { loadPeer } from '../../../io/peer.ts';

export type WriterLibrary = typeof Writer;

/**
 * The parts that decode a footer, a page's header, deltas and compressed bytes. The library's own rows are not used:
 * they have floats for decimals, and need a whole row group in memory.
 */
export type ReaderLibrary = Pick<typeof Main, 'parquetMetadata' | 'parquetSchema' | 'snappyUncompress'> &
  Pick<typeof Column, 'parquetHeader'> &
  Pick<typeof Delta, 'deltaBinaryUnpack'> &
  Pick<typeof Compressors, 'compressors' | 'decompressZstd' | 'decompressLz4' | 'decompressLz4Raw'>;

export const loadWriter = (): Promise<WriterLibrary> =>
  loadPeer('hyparquet-writer', 'Writing Parquet', () => import('hyparquet-writer'));

export async function loadReader(): Promise<ReaderLibrary> {
  const purpose = 'Reading Parquet';
  const part = <T>(file: string, load: () => Promise<T>): Promise<T> =>
    loadPeer('hyparquet', purpose, load, file);
  return {
    ...(await part('', () => import('hyparquet'))),
    ...(await part('/src/column.js', () => import('hyparquet/src/column.js'))),
    ...(await part('/src/delta.js', () => import('hyparquet/src/delta.js'))),
    ...(await loadPeer<typeof Compressors>(
      'hyparquet-compressors',
      purpose,
      () => import('hyparquet-compressors'),
    )),
  };
}

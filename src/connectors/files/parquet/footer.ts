// The end of a file, which says what it holds and where.
import type { ColumnChunk, CompressionCodec, FileMetaData, SchemaTree } from 'hyparquet';
import type { BinaryFile } from '../binary-format.ts';
import { demand, REWRITE, unsupported } from './faults.ts';
import type { ReaderLibrary } from './libraries.ts';

/** One column's pages in one row group. */
export interface Chunk {
  readonly start: number;
  readonly end: number;
  /** Its values, nulls and empty lists. */
  readonly slots: number;
  readonly codec: CompressionCodec;
  /** Roughly its memory, were it all decoded. */
  readonly bytes: number;
}

export interface Footer {
  readonly root: SchemaTree;
  /** For each row group, the rows up to its end. */
  readonly ends: readonly number[];
  /** A leaf's chunk in each row group. */
  chunksOf(leaf: SchemaTree): Chunk[];
}

const MAGIC = 'PAR1';
const ENCRYPTED = 'PARE';
/** A footer takes many times its size while it is parsed. */
const FOOTER_BYTES_MAX = 32 * 1024 * 1024;

export function readFooter(file: BinaryFile, library: ReaderLibrary): Footer | 'incomplete' {
  const head = file.read(0, 4).toString('latin1');
  if (head === ENCRYPTED) unsupported('it is encrypted. Decrypt it with the program that wrote it.');
  // A copy that is under way may hold zeros where it has not got to.
  if (/^\0*$/.test(head)) return 'incomplete';
  if (!MAGIC.startsWith(head)) {
    unsupported(
      `it is not a Parquet file, since it does not begin with "${MAGIC}". ` +
        'Unpack it if it is compressed as a whole, or narrow the path, as in *.parquet.',
    );
  }
  if (file.size < 12) return 'incomplete';
  const tail = file.read(file.size - 8, 8);
  if (tail.toString('latin1', 4) !== MAGIC) return 'incomplete';
  const length = tail.readUInt32LE(0);
  const start = file.size - 8 - length;
  demand(start >= 4, 'its footer is longer than the file');
  if (length > FOOTER_BYTES_MAX) {
    unsupported(
      `its footer is over ${FOOTER_BYTES_MAX / 2 ** 20} MiB, as it has very many row groups or columns. ${REWRITE}`,
    );
  }
  return footerOf(
    library.parquetMetadata(file.read(start, length + 8), { geoparquet: false }),
    start,
    library,
  );
}

function footerOf(metadata: FileMetaData, dataEnd: number, library: ReaderLibrary): Footer {
  const root = library.parquetSchema(metadata);
  demand(root.count === metadata.schema.length, 'its schema is not one tree');
  const places = new Map(root.children.flatMap(leavesOf).map((leaf, i) => [leaf, i]));
  const groups = metadata.row_groups.filter(({ num_rows }) => num_rows !== 0n);
  let rows = 0;
  const ends = groups.map(({ num_rows, columns }) => {
    demand(num_rows > 0n && columns.length === places.size, 'a row group does not fit the schema');
    return (rows += Number(num_rows));
  });
  demand(rows === Number(metadata.num_rows), 'its row groups do not add up to its number of rows');
  return {
    root,
    ends,
    chunksOf: (leaf) => groups.map(({ columns }) => chunkOf(columns[places.get(leaf)!]!, leaf, dataEnd)),
  };
}

const leavesOf = (node: SchemaTree): SchemaTree[] =>
  node.children.length > 0 ? node.children.flatMap(leavesOf) : node.element.type ? [node] : [];

function chunkOf(column: ColumnChunk, { element, path }: SchemaTree, dataEnd: number): Chunk {
  const name = path.join('.');
  if (column.crypto_metadata)
    unsupported(`its column "${name}" is encrypted. Decrypt the file, or leave that out of "columns".`);
  if (column.file_path)
    unsupported(
      `it only lists rows that are in other files, such as ${column.file_path}. Leave it out of the path.`,
    );
  const meta = column.meta_data;
  demand(
    meta?.type === element.type && meta?.path_in_schema.join('.') === name,
    `"${name}" does not fit the schema`,
  );
  // Some writers give 0 for a dictionary that is not there.
  const start = Math.min(Number(meta.dictionary_page_offset) || Infinity, Number(meta.data_page_offset));
  const end = start + Number(meta.total_compressed_size);
  demand(start >= 4 && start < end && end <= dataEnd, `"${name}" lies outside the data`);
  const slots = Number(meta.num_values);
  demand(slots > 0 && meta.total_uncompressed_size > 0n, `"${name}" has no values`);
  return { start, end, slots, codec: meta.codec, bytes: Number(meta.total_uncompressed_size) + 4 * slots };
}

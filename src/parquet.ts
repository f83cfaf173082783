// leister/parquet: Parquet files as input and output.
export type { ParquetColumn } from './connectors/files/parquet/columns.ts';
export { readParquet } from './connectors/files/parquet/read-parquet.ts';
export type { ReadParquetOptions } from './connectors/files/parquet/read-parquet.ts';
export { parquet } from './connectors/files/parquet/write-parquet.ts';
export type { ParquetOptions } from './connectors/files/parquet/write-parquet.ts';

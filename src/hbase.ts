export type { WriteHBaseOptions } from './connectors/hbase/options.ts';
export { writeHBase } from './connectors/hbase/write-hbase.ts';

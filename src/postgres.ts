export { writePostgres, type WritePostgresOptions } from './connectors/postgres/write-postgres.ts';
export type { ReadPostgresChangesOptions } from './connectors/postgres/changes/options.ts';
export { readPostgresChanges } from './connectors/postgres/changes/read-postgres-changes.ts';
export type { PostgresChange } from './connectors/postgres/changes/rows.ts';

export { writePostgres, type WritePostgresOptions } from './connectors/postgres/write-postgres.ts';

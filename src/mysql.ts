export { writeMysql, type WriteMysqlOptions } from './connectors/mysql/write-mysql.ts';

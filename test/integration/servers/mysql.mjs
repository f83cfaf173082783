// A real MariaDB from Debian's packages, on a free loopback port, with its data in a temporary folder.
// MYSQLD names the mysqld of a MySQL 8 to use instead.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import mysql from 'mysql2/promise';
import { daemon } from './daemon.mjs';
import { unpack } from './debian.mjs';
import { freePorts } from './ports.mjs';

const run = promisify(execFile);
const password = 'hunter2-Zq7x';

/** Makes the system tables, and gives the server's program and the flags that it needs. */
async function initialize(flags) {
  if (process.env.MYSQLD) {
    await run(process.env.MYSQLD, [...flags, '--initialize-insecure']);
    return [process.env.MYSQLD, '--mysqlx=OFF'];
  }
  const base = join(unpack('mariadb-server-core'), 'usr');
  const own = [`--basedir=${base}`, `--lc-messages-dir=${base}/share/mysql`, '--innodb-log-file-size=32M'];
  const script = ['mysql_system_tables', 'mysql_performance_tables'].map((name) =>
    readFileSync(join(base, 'share', 'mysql', `${name}.sql`), 'utf8'),
  );
  const program = join(base, 'sbin', 'mariadbd');
  const bootstrap = run(program, [...flags, ...own, '--bootstrap']);
  bootstrap.child.stdin.end(['CREATE DATABASE mysql;', 'USE mysql;', ...script].join('\n'));
  await bootstrap;
  return [program, ...own];
}

/** `settings` are flags of the server. Call `stop` at the end. */
export async function startMysql(settings = []) {
  const dir = mkdtempSync(join(tmpdir(), 'leister-mysql-'));
  const [socket, setUp] = [join(dir, 'socket'), join(dir, 'set-up.sql')];
  const common = ['--no-defaults', `--datadir=${dir}/data`, `--user=${userInfo().username}`];
  mkdirSync(join(dir, 'data'));
  const [program, ...own] = await initialize(common);
  const [port] = await freePorts(1);
  writeFileSync(
    setUp,
    `CREATE USER IF NOT EXISTS leister IDENTIFIED BY '${password}';\nGRANT ALL ON *.* TO leister WITH GRANT OPTION;\n`,
  );
  const listen = ['--bind-address=127.0.0.1', `--port=${port}`, `--socket=${socket}`, '--skip-name-resolve'];

  /** A connection with plain settings, whatever the server's defaults are. End it. */
  async function connect() {
    const connection = await mysql.createConnection({
      ...{ socketPath: socket, user: 'leister', password, multipleStatements: true },
      ...{ dateStrings: true, supportBigNumbers: true, jsonStrings: true },
    });
    connection.on('error', () => {});
    await connection.query(
      `SET NAMES utf8mb4, sql_mode = 'STRICT_ALL_TABLES', time_zone = '+00:00', autocommit = 1, completion_type = 0`,
    );
    return connection;
  }

  /** Runs SQL on a connection of its own, and gives the rows. */
  async function query(text) {
    const connection = await connect();
    return (await connection.query(text).finally(() => connection.end()))[0];
  }

  const flags = [...common, ...own, ...listen, `--pid-file=${dir}/pid`, `--init-file=${setUp}`, ...settings];
  const server = daemon('MySQL', program, flags, {}, () => query('SELECT 1'));
  const signal = (name) => process.kill(Number(readFileSync(join(dir, 'pid'), 'utf8')), name);
  await server.start();
  let count = 0;
  return {
    ...{ port, socket, password, connect, query },
    /** SIGKILL, and a start on the same port and data. */
    ...server,
    /** Makes it answer nothing while its connections stay open, and lets it go on. */
    pause: () => signal('SIGSTOP'),
    resume: () => signal('SIGCONT'),
    /** A table `t` in a database of its own, and so with txids of its own. Gives a sink's options, and the table's name. */
    async newTable(columns, rest = '') {
      const schema = `s${++count}`;
      await query(
        `CREATE DATABASE ${schema} CHARACTER SET utf8mb4; CREATE TABLE ${schema}.t (${columns}) ${rest}`,
      );
      const url = `mysql://leister:${password}@127.0.0.1:${port}/${schema}`;
      return { options: { url, table: 't' }, schema, t: `${schema}.t` };
    },
    async stop() {
      await server.kill();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

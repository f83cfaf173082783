// A real PgBouncer on a free loopback port. Whatever is not named here has its default.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { daemon } from './daemon.mjs';
import { onPath, unpack } from './debian.mjs';
import { freePorts } from './ports.mjs';
import { unprivileged } from './postgres.mjs';

/** It stands before the database `postgres` of `server`, under three names: those of its pool modes. */
export async function startPgBouncer(server) {
  const program = onPath('pgbouncer') ?? join(unpack('pgbouncer'), 'usr/sbin/pgbouncer');
  const { dir, as, write } = unprivileged('pgbouncer');
  const [port] = await freePorts(1);
  const urlOf = (mode) => `postgres://leister:${server.password}@127.0.0.1:${port}/${mode}`;
  const config = [
    '[databases]',
    ...['session', 'transaction', 'statement'].map(
      (mode) => `${mode} = host=127.0.0.1 port=${server.port} dbname=postgres pool_mode=${mode}`,
    ),
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    `auth_file = ${write('users', `"leister" "${server.password}"\n`)}`,
  ];
  const args = [write('pgbouncer.ini', `${config.join('\n')}\n`)];
  const { start, kill } = daemon('PgBouncer', program, args, as, () =>
    server.query('SELECT 1', undefined, urlOf('statement')),
  );
  await start();
  return {
    urlOf,
    /** SIGKILL, and a start on the same port. */
    restart: () => kill().then(start),
    stop: () => kill().then(() => rmSync(dir, { recursive: true, force: true })),
  };
}

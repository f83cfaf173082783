import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { writeMysql } from 'leister/mysql';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { startMysql } from '../servers/mysql.mjs';

export let server: Awaited<ReturnType<typeof startMysql>>;
export let isMariaDb: boolean;
const dir = mkdtempSync(join(tmpdir(), 'leister-mysql-tls-'));
/** It names the host "localhost", and is its own authority. */
export const certificate = join(dir, 'cert.pem');

beforeAll(async () => {
  const key = join(dir, 'key.pem');
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost'.split(
    ' ',
  );
  execFileSync('openssl', [...request, '-keyout', key, '-out', certificate], { stdio: 'pipe' });
  // Defaults that are all unhelpful.
  server = await startMysql([
    ...['--sql-mode=NO_BACKSLASH_ESCAPES,ANSI_QUOTES', '--default-time-zone=-05:00', '--autocommit=0'],
    ...['--character-set-server=latin1', '--explicit-defaults-for-timestamp=0', '--max-allowed-packet=1M'],
    ...[
      '--init-connect=SET NAMES latin1',
      '--completion-type=RELEASE',
      `--ssl-cert=${certificate}`,
      `--ssl-key=${key}`,
    ],
  ]);
  isMariaDb = (await server.query('SELECT version() AS v'))[0].v.includes('MariaDB');
});
afterAll(async () => {
  await server?.stop();
  rmSync(dir, { recursive: true });
});

export const contextOf = (more = {}): any => ({
  ...{ pipeline: 'p', name: 'out', lineage: 'a', notice() {}, committedTxid: async () => 99 },
  ...more,
});

/** Gives a function that delivers its rows as the next txid. */
export async function opened(options, more = {}) {
  const sink = writeMysql<any>(options);
  const notices: string[] = [];
  const context = contextOf({ notice: (text: string) => void notices.push(text), ...more });
  onTestFinished(() => sink.close!());
  await sink.open!(context);
  let txid = 0;
  const next = () => ({ lineage: context.lineage, txid: ++txid });
  return Object.assign(async (...rows: object[]) => sink.write(rows, next(), context), {
    parts: async (parts: AsyncIterable<object[]>) => sink.writeParts!(parts, next(), context),
    reopen: async () => sink.open!(context),
    notices,
  });
}

/** For rows of `{ op, after }`. */
export const CHANGES = { row: (change) => change.after, deleted: (change) => change.op === 'delete' };

/** The URL of a new user who has these rights. */
export async function userWith(schema: string, ...grants: string[]): Promise<string> {
  await server.query(`CREATE USER ${schema} IDENTIFIED BY 'p@ss/word'`);
  for (const grant of grants) await server.query(`GRANT ${grant} TO ${schema}`);
  return `mysql://${schema}:p%40ss%2Fword@127.0.0.1:${server.port}/${schema}?get-server-public-key=true`;
}

import { codeOf, isUnreachable, LeisterError, UnreachableError } from '../../base/errors.ts';
import { redactedMessage } from '../redact.ts';

/** The server refused a statement. */
export class PostgresError extends LeisterError {
  readonly sqlState: string;
  /** The server's own words. */
  readonly said: string;

  constructor(where: string, sqlState: string, said: string) {
    const advice = ADVICE.find(([pattern]) => pattern.test(sqlState))?.[1];
    super('POSTGRES', `PostgreSQL at ${where} says: ${said}.${advice ? ` ${advice}` : ''}`);
    this.sqlState = sqlState;
    this.said = said;
  }
}

/** Lost connections, shutdown and start-up, too many clients, a standby, deadlocks and timeouts. */
const PASSING_STATES = /^(08|57P0[1235]|57014|53300|25006|25P0[34]|40001|40P01|55P03)/;
/** The client's own errors have no codes. */
const PASSING_MESSAGES = /^(Connection terminated|timeout expired)|not queryable|socket disconnected/;

const LOG_IN = 'Check the user and password. The password may also be given in PGPASSWORD.';
const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/^28/, LOG_IN],
  [/^3D000/, 'Check the name, or make it with CREATE DATABASE.'],
  [/^42501/, 'Grant that to this user, or connect as another.'],
  [/^53100/, 'What was committed is safe. Free some space on the server and run again to resume.'],
];

/** Tells what waiting may cure from what the user must fix. The client's error is not kept: it may hold the URL. */
export function explain(error: unknown, where: string): LeisterError {
  const { severity, detail, syscall } = error as { severity?: string; detail?: string; syscall?: string };
  const code = codeOf(error) ?? '';
  const said = redactedMessage(error).replace(/\.$/, '');
  const passing = severity
    ? // PgBouncer reports a wrong password or database as a protocol violation.
      PASSING_STATES.test(code) && !/authentication failed|no such (user|database)/.test(said)
    : isUnreachable(error) || code === 'EPIPE' || syscall === 'connect' || PASSING_MESSAGES.test(said);
  if (passing) return unreachable(where, said);
  if (severity) return new PostgresError(where, code, detail ? `${said} (${detail.slice(0, 300)})` : said);
  const why = /password must be/.test(said)
    ? `the server asks for a password. ${LOG_IN}`
    : `${said}. Check the URL, and its sslmode and sslrootcert if it has them.`;
  return new LeisterError('POSTGRES', `Cannot connect to PostgreSQL at ${where}: ${why}`);
}

export function unreachable(where: string, why: string): UnreachableError {
  return new UnreachableError(`PostgreSQL at ${where} is not available: ${why}.`);
}

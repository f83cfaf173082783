import { codeOf, isUnreachable, LeisterError, UnreachableError } from '../../base/errors.ts';
import { redactedMessage } from '../redact.ts';

/** The server refused a statement. */
export class PostgresError extends LeisterError {
  readonly sqlState: string;
  /** The server's own words. */
  readonly said: string;

  constructor(where: string, sqlState: string, said: string) {
    const advice = adviceOn(`${sqlState} ${said}`);
    super('POSTGRES', `PostgreSQL at ${where} says: ${said}.${advice ? ` ${advice}` : ''}`);
    this.sqlState = sqlState;
    this.said = said;
  }
}

/** Lost connections, shutdown and start-up, too many clients, a standby, deadlocks and timeouts. */
const PASSING_STATES = /^(08|57P0[1235]|57014|53300|25006|25P0[34]|40001|40P01|55P03)/;
/** The client's own errors have no codes. */
const PASSING_MESSAGES = /^(Connection terminated|timeout expired)|not queryable|socket disconnected/;

/** A standby also uses the codes of what is not supported, or not possible. The function that raised it tells, in any language. */
const STANDBY_ROUTINES =
  /^(0A000 (get_relation_info|call_bool_check_hook|GetSerializableTransactionSnapshot|CheckLogicalDecodingRequirements)|55000 pg_current_wal_\w+)$/;
const STANDBY_MESSAGES =
  /^(0A000|55000|XX000) (cannot .* (during recovery|in a hot standby)|recovery is in progress)$/;
/** PgBouncer reports everything as a protocol violation, also what waiting does not cure. */
const LASTING_MESSAGES =
  /authentication failed|no such (user|database)|database ".*" does not exist|login rejected|SSL required|unsupported startup parameter|statement pooling/;

const LOG_IN = 'Check the user and password. The password may also be given in PGPASSWORD.';
const CLIENT_CERTIFICATE =
  "Check the URL's sslcert and sslkey, which name the client's certificate and its key.";
/** The first that fits the error's code and words. */
const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/^(28|08P01).*certificate|^ERR_(SSL_.*ALERT_(UNKNOWN_CA|.*CERTIFICATE)|OSSL_)/, CLIENT_CERTIFICATE],
  [
    /^28.*no encryption|^08P01 SSL required/,
    'If the server demands TLS, add sslmode=verify-full to the URL.',
  ],
  [/^28|^08P01.*(authentication failed|no such user)/, LOG_IN],
  [
    /^08P01 unsupported startup parameter: replication/,
    'That is a pooler, which passes on no replication. Give readPostgresChanges the address of the server itself.',
  ],
  [
    /^08P01 unsupported startup parameter/,
    'That is a pooler. Take the parameter out of the URL or PGOPTIONS, and make the setting with ALTER ROLE ... SET.',
  ],
  [/^08P01.*statement pooling/, "Set PgBouncer's pool_mode to transaction or session."],
  [/^3D000/, 'Check the name, or make it with CREATE DATABASE.'],
  [/^42501/, 'Grant that to this user, or connect as another.'],
  [/^53100/, 'What was committed is safe. Free some space on the server and run again to resume.'],
  [/^ERR_TLS_CERT_ALTNAME/, "Use a host name that the server's certificate has."],
  [
    /^(UNABLE_TO_|\w*SELF_SIGNED|CERT_SIGNATURE)/,
    "Give the authority that signed the server's certificate as sslrootcert=FILE.",
  ],
];

const adviceOn = (error: string): string | undefined => ADVICE.find(([pattern]) => pattern.test(error))?.[1];

/** Tells what waiting may cure from what the user must fix. The client's error is not kept: it may hold the URL. */
export function explain(error: unknown, where: string): LeisterError {
  const { severity, detail, routine, syscall, reason } = error as Record<string, string | undefined>;
  const code = codeOf(error) ?? '';
  // OpenSSL's whole message names its own source files.
  const said = /^ERR_O?SSL_/.test(code) && reason ? reason : redactedMessage(error).replace(/[.:\s]+$/, '');
  const passing = severity
    ? (PASSING_STATES.test(code) && !(code === '08P01' && LASTING_MESSAGES.test(said))) ||
      STANDBY_ROUTINES.test(`${code} ${routine}`) ||
      STANDBY_MESSAGES.test(`${code} ${said}`)
    : isUnreachable(error) || code === 'EPIPE' || syscall === 'connect' || PASSING_MESSAGES.test(said);
  if (passing) return unreachable(where, said);
  if (severity) return new PostgresError(where, code, detail ? `${said} (${detail.slice(0, 300)})` : said);
  const why = /password must be/.test(said)
    ? `the server asks for a password. ${LOG_IN}`
    : `${said}. ${adviceOn(`${code} ${said}`) ?? 'Check the URL, and its sslmode and sslrootcert if it has them.'}`;
  return new LeisterError('POSTGRES', `Cannot connect to PostgreSQL at ${where}: ${why}`);
}

export function unreachable(where: string, why: string): UnreachableError {
  return new UnreachableError(`PostgreSQL at ${where} is not available: ${why}.`);
}

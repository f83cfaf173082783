import { codeOf, isUnreachable, LeisterError, UnreachableError } from '../../base/errors.ts';
import { redactedMessage } from '../../io/redact.ts';

/** The server refused a statement. */
export class MysqlError extends LeisterError {
  readonly errno: number;
  readonly sqlState: string;
  /** The server's own words. */
  readonly said: string;

  constructor(where: string, errno: number, sqlState: string, said: string) {
    super('MYSQL', `MySQL at ${where} says: ${said}.${ADVICE[errno] ? ` ${ADVICE[errno]}` : ''}`);
    this.errno = errno;
    this.sqlState = sqlState;
    this.said = said;
  }
}

const PASSING = new Set([
  // Too many connections, in all or of one user.
  ...[1040, 1203, 1226],
  // A node that is not ready or is going down, and a connection or statement that was cut off.
  ...[1047, 1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 1969, 3024, 3032, 3169, 4031],
  // A lock wait, a deadlock, and other conflicts with a transaction.
  ...[1020, 1205, 1213, 1412, 3101],
  // A server that is read-only. 1290 says which option is in the way.
  ...[1792, 1836],
]);

const LOG_IN = 'Check the user and password. The password may also be given in MYSQL_PWD.';
const ADVICE: Readonly<Record<number, string>> = {
  1045: LOG_IN,
  1698: LOG_IN,
  3159: 'Add ssl-mode=VERIFY_IDENTITY to the URL.',
};

/** Tells what waiting may cure from what the user must fix. The client's error is not kept: it holds the statement. */
export function explain(error: unknown, where: string): LeisterError {
  const { errno = 0, sqlState, syscall } = error as { errno?: number; sqlState?: string; syscall?: string };
  const code = codeOf(error) ?? '';
  const said = redactedMessage(error).replace(/\.$/, '');
  if (sqlState !== undefined) {
    const passing = PASSING.has(errno) || (errno === 1290 && /read.only/.test(said));
    return passing ? unreachable(where, said) : new MysqlError(where, errno, sqlState, said);
  }
  const isLost =
    /^(EPIPE|PROTOCOL_CONNECTION_LOST)$/.test(code) ||
    /closed state|socket disconnected|ECONNRESET/.test(said);
  if (isLost || isUnreachable(error) || syscall === 'connect') return unreachable(where, said);
  const why = /RSA public key/.test(said)
    ? 'the server wants the password encrypted. Add ssl-mode=VERIFY_IDENTITY to the URL, or on a network that you trust ' +
      'get-server-public-key=true.'
    : `${said}. Check the URL, and its ssl-mode and ssl-ca if it has them.`;
  return new LeisterError('MYSQL', `Cannot connect to MySQL at ${where}: ${why}`);
}

export function unreachable(where: string, why: string): UnreachableError {
  return new UnreachableError(`MySQL at ${where} is not available: ${why}.`);
}

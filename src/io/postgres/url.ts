// What a URL may say, and how it is put to the client.
import { refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';
import { redactUrl } from '../redact.ts';

/** The client sends these to the server when it connects. */
const SERVER_TIMEOUTS = ['statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout'];
/** With one of these, the client does not look at `ssl`. */
const TLS_PARAMETERS = ['sslmode', 'sslrootcert', 'sslcert', 'sslkey'];
const SSL_VALUES = ['', 'true', '1', 'false', '0', 'no-verify'];
const UNIT_MS: Record<string, number> = {
  us: 0.001,
  ms: 1,
  s: 1000,
  min: 60_000,
  h: 3_600_000,
  d: 86_400_000,
};
/** The longest that the server or a timer takes. */
const TIMEOUT_MS_MAX = 2 ** 31 - 1;

/** `namespace`, and what the client reads. */
const PARAMETERS = [
  ...['namespace', 'host', 'port', 'user', 'password', 'options', 'client_encoding'],
  ...['ssl', ...TLS_PARAMETERS, 'sslnegotiation', 'uselibpqcompat'],
  ...['application_name', 'fallback_application_name'],
  ...[...SERVER_TIMEOUTS, 'query_timeout'],
];

const badUrl = (why: string): never => refuse('USAGE', `Cannot use this PostgreSQL URL: ${why}`);

/** Of a parameter that is given twice, the client takes the last. */
const lastOf = (parameters: URLSearchParams, name: string): string => parameters.getAll(name).at(-1) ?? '';

/** The client ignores what it does not know, so a misspelt `namespace` would start another state from nothing. */
function checkParameters(parameters: URLSearchParams): URLSearchParams {
  let afterPassword = false;
  for (const [name, value] of parameters) {
    if (!PARAMETERS.includes(name)) {
      // The name may be the rest of the password.
      if (afterPassword) badUrl('a parameter after its password is unknown. In a password, write & as %26.');
      const advice = /schema|search_path/i.test(name)
        ? 'The schema of a state is "namespace", and that of a table is the option "schema" of writePostgres.'
        : `${offerNearest(name, PARAMETERS)} If not, remove it.`;
      badUrl(`it has no parameter "${name}". ${advice}`);
    }
    if (value.includes('?namespace=')) badUrl('it has a second "?". Join parameters with "&".');
    afterPassword = name === 'password';
  }
  for (const name of [...SERVER_TIMEOUTS, 'query_timeout']) timeoutOf(parameters, name);
  if (
    !SSL_VALUES.includes(lastOf(parameters, 'ssl')) &&
    !TLS_PARAMETERS.some((name) => lastOf(parameters, name))
  ) {
    badUrl('its ssl must be true or false. For TLS, write sslmode=verify-full.');
  }
  return parameters;
}

/** Refuses what the client would misread, such as a password with a bare `/`, part of which it would then print. */
export function parametersOf(url: string): URLSearchParams {
  const parts = typeof url === 'string' && /^postgres(?:ql)?:\/\/([^/?#]*)([^@#]*)$/i.exec(url);
  const parsable = parts && `postgres://${parts[1]!.replace(/(^|@)$/, '$1host')}${parts[2]}`;
  if (parsable && URL.canParse(parsable)) return checkParameters(new URL(parsable).searchParams);
  refuse(
    'USAGE',
    `${redactUrl(String(url))} is not a PostgreSQL URL. Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, ` +
      'with %40 for "@", %2F for "/", %3F for "?" and %23 for "#" inside a part.',
  );
}

/** For a connector's options. The test kit gives `<NAME>` for an argument that only a connector needs. */
export function checkUrl(url: string): void {
  if (!/^<.+>$/.test(url)) parametersOf(url);
}

/** The client would read `5s` as 5 milliseconds. 0 stands for no timeout. */
function timeoutOf(parameters: URLSearchParams, name: string): number {
  const text = lastOf(parameters, name).trim() || '0';
  const [, number, unit = 'ms'] = /^(\d+(?:\.\d*)?(?:e\d+)?) *(us|ms|s|min|h|d)?$/.exec(text) ?? [];
  if (!number) badUrl(`its ${name} must be a number of milliseconds, or have a unit, as 30s and 2min do.`);
  return Math.min(Math.round(Number(number) * UNIT_MS[unit]!), TIMEOUT_MS_MAX);
}

/** The URL with what the client would misread put right, and the `query_timeout`, which is not left to it. */
export function forClient(url: string): { connectionString: string; queryTimeoutMs: number } {
  const parameters = parametersOf(url);
  const mended = SERVER_TIMEOUTS.filter((name) => lastOf(parameters, name)).map(
    (name) => `&${name}=${timeoutOf(parameters, name)}`,
  );
  // The client takes "false" for true.
  if (lastOf(parameters, 'ssl') === 'false') mended.push('&ssl=0');
  return { connectionString: url + mended.join(''), queryTimeoutMs: timeoutOf(parameters, 'query_timeout') };
}

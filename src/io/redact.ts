// Keeps passwords out of messages. It works on text, because a URL with a badly escaped password does not parse.
import { isError } from '../base/realm.ts';

const MASK = '***';
/** Up to the last `@`, since a password may hold `@`, `/`, `?` or `#` unescaped. */
const USER_INFO = /^([a-z][a-z\d+.-]*:\/\/[^:]*:)([^]*)(@[^@]*)$/i;
const PARAMETER = /([?&;][\w.-]*(?:password|passwd|pwd|pass|secret|token)=)([^&]*)/gi;
const URL_IN_TEXT = /\b[a-z][a-z\d+.-]{0,30}:\/\/\S+/gi;
/** libpq's other form: `host=db password=secret`. */
const KEYWORD = /((?:^|[\s"'])\w*password\s*=\s*)('(?:\\.|[^'\\])*'|[^\s"]+)/gi;

/** A URL as it may be shown. Any other text, such as a path, is left as it is. */
export function redactUrl(url: string): string {
  if (!url.includes('://')) return url.replace(KEYWORD, `$1${MASK}`);
  const start = url.search(/\S/);
  const masked = url.slice(start).replace(PARAMETER, `$1${MASK}`).replace(USER_INFO, `$1${MASK}$3`);
  return url.slice(0, start) + masked;
}

/**
 * Masks the password of each URL in a text, and each of `secrets` wherever it stands. Give secrets only for text
 * from a client or server: masking a password such as "postgres" in our own words would reveal it.
 */
export function redact(text: string, secrets: readonly (string | undefined)[] = []): string {
  const known = secrets.filter((secret) => !!secret) as string[];
  for (const secret of known.sort((a, b) => b.length - a.length)) text = text.replaceAll(secret, MASK);
  return text.replace(URL_IN_TEXT, redactUrl).replace(KEYWORD, `$1${MASK}`);
}

/**
 * What a client's error says, without secrets. Do not keep the error itself as a `cause`: its fields may hold the
 * URL or the client's options.
 */
export function redactedMessage(error: unknown, secrets: readonly (string | undefined)[] = []): string {
  // A failure to reach each address of a host has no message of its own.
  while (error instanceof AggregateError && !error.message && error.errors.length > 0)
    error = error.errors[0];
  return redact(isError(error) ? error.message || error.name : String(error), secrets);
}

// From an hbase:// or hbases:// URL to what a request to the REST gateway needs.
import { preview, refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';

export interface Address {
  /** The gateway, without credentials or parameters. */
  readonly shown: string;
  /** Its HTTP URL, without a slash at the end. */
  readonly base: string;
  readonly login: { readonly user: string; readonly password: string } | undefined;
  readonly parameters: URLSearchParams;
}

/** No part of a URL that does not parse is repeated, since any part of it may be the password. */
export function badUrl(problem: string): never {
  refuse('USAGE', `Cannot use this HBase URL: ${problem}`);
}

/** `extra` names the parameters that the caller reads itself. */
export function parseAddress(text: unknown, extra: readonly string[] = []): Address {
  const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : undefined;
  const isSound =
    url &&
    /^hbases?:$/.test(url.protocol) &&
    url.hostname !== '' &&
    !/[@#]/.test(url.pathname + url.search + url.hash);
  if (!isSound) {
    badUrl(
      "write it as hbase://host:8080, with the REST gateway's port, or hbases:// for TLS. " +
        'In a password, write / ? # % as %2F %3F %23 %25.',
    );
  }
  const known = ['passwordEnv', ...extra];
  for (const name of url.searchParams.keys()) {
    if (!known.includes(name)) badUrl(`it has no parameter "${name}". ${offerNearest(name, known)}`);
  }
  const place = `${url.hostname}:${url.port || 8080}${url.pathname.replace(/\/+$/, '')}`;
  const base = `${url.protocol === 'hbases:' ? 'https' : 'http'}://${place}`;
  if (!URL.canParse(base)) badUrl('its host is not a name or an address.');
  const [user, password] = [unescaped(url.username), passwordOf(url)];
  return {
    shown: `${url.protocol}//${place}`,
    base,
    login: user || password ? { user, password } : undefined,
    parameters: url.searchParams,
  };
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    badUrl('a % in its user or password must be written as %25.');
  }
}

function passwordOf(url: URL): string {
  const variable = url.searchParams.get('passwordEnv');
  if (variable === null) return unescaped(url.password);
  if (url.password) badUrl('it has both a password and passwordEnv. Keep one.');
  return process.env[variable] || badUrl('the environment variable that passwordEnv names is not set.');
}

/** By HBase's own rule, which also keeps the name from meaning something else in a path. */
export function checkTableName(name: unknown): string {
  if (typeof name === 'string' && /^([\p{L}\d_]+:)?[\p{L}\d_][\p{L}\d_.-]*$/u.test(name)) return name;
  refuse(
    'USAGE',
    `${preview(name)} is not the name of an HBase table. Write it as name or namespace:name, in letters, digits and _ . -`,
  );
}

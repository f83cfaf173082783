// From a redis:// or rediss:// URL to what a connection needs.
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { messageOf, refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';

export interface Address {
  /** The server and database, without credentials or parameters. */
  readonly shown: string;
  readonly host: string;
  readonly port: number;
  readonly database: number;
  readonly username: string | undefined;
  readonly password: string | undefined;
  readonly tls: { servername?: string; ca?: Buffer; cert?: Buffer; key?: Buffer } | undefined;
  readonly parameters: URLSearchParams;
}

const TLS_FILES = ['ca', 'cert', 'key'] as const;

/** No part of a URL that does not parse is repeated, since any part of it may be the password. */
function badUrl(problem: string): never {
  refuse('USAGE', `Cannot use this Redis URL: ${problem}`);
}

/** `extra` names the parameters that the caller reads itself. */
export function parseAddress(text: unknown, extra: readonly string[] = []): Address {
  const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : undefined;
  const isSound =
    url &&
    /^rediss?:$/.test(url.protocol) &&
    url.hostname !== '' &&
    /^(\/\d{0,9})?$/.test(url.pathname) &&
    !/[@#]/.test(url.search + url.hash);
  if (!isSound) {
    badUrl(
      'write it as redis://user:password@host:6379/0, or rediss:// for TLS. All but the host may be left out. ' +
        'In a password, write / ? # % as %2F %3F %23 %25.',
    );
  }
  const parameters = url.searchParams;
  const known = ['passwordEnv', ...TLS_FILES, ...extra];
  for (const name of parameters.keys()) {
    if (!known.includes(name)) badUrl(`it has no parameter "${name}". ${offerNearest(name, known)}`);
  }
  const host = url.hostname.replace(/^\[(.*)\]$/, '$1');
  const port = Number(url.port || 6379);
  const database = Number(url.pathname.slice(1));
  return {
    shown: `${url.protocol}//${url.hostname}:${port}${database === 0 ? '' : `/${database}`}`,
    host,
    port,
    database,
    username: unescaped(url.username),
    password: passwordOf(url),
    tls: tlsOf(url, host),
    parameters,
  };
}

function unescaped(text: string): string | undefined {
  try {
    return decodeURIComponent(text) || undefined;
  } catch {
    badUrl('a % in its user or password must be written as %25.');
  }
}

function passwordOf(url: URL): string | undefined {
  const variable = url.searchParams.get('passwordEnv');
  if (variable === null) return unescaped(url.password);
  if (url.password) badUrl('it has both a password and passwordEnv. Keep one.');
  return process.env[variable] || badUrl('the environment variable that passwordEnv names is not set.');
}

function tlsOf(url: URL, host: string): Address['tls'] {
  const tls: Address['tls'] = isIP(host) ? {} : { servername: host };
  for (const name of TLS_FILES) {
    const path = url.searchParams.get(name);
    if (path === null) continue;
    if (url.protocol === 'redis:') badUrl(`"${name}" is for TLS. Start the URL with rediss://.`);
    try {
      tls[name] = readFileSync(path);
    } catch (error) {
      badUrl(`its "${name}" file cannot be read: ${messageOf(error)}`);
    }
  }
  return url.protocol === 'rediss:' ? tls : undefined;
}

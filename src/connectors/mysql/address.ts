// A MySQL URL. Its parameters are named as for MySQL's own clients, and one that would be ignored is refused.
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { SslOptions } from 'mysql2';
import { messageOf, refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';
import { redactUrl } from '../../io/redact.ts';

const TLS_MODES = ['DISABLED', 'REQUIRED', 'VERIFY_CA', 'VERIFY_IDENTITY'];
const TLS_FILES = ['ca', 'cert', 'key'] as const;
const PARAMETERS = ['socket', 'ssl-mode', ...TLS_FILES.map((file) => `ssl-${file}`), 'get-server-public-key'];

export interface Address {
  /** The URL as it may be shown. */
  readonly where: string;
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly password: string;
  readonly database: string;
  readonly tlsMode: string;
  readonly parameters: URLSearchParams;
}

export function parseAddress(url: string): Address {
  const where = redactUrl(url);
  const notUrl = (): never =>
    refuse(
      'USAGE',
      `${/^\w+:\/\//.test(url) ? where : 'This'} is not a MySQL URL. Write mysql://USER:PASSWORD@HOST:PORT/DATABASE, ` +
        'with %40 for "@", %2F for "/", %3F for "?", %23 for "#" and %25 for "%" inside a part.',
    );
  const badUrl = (why: string): never => refuse('USAGE', `Cannot use this MySQL URL: ${why}`);
  if (/^jdbc:/i.test(url)) badUrl('leave out its "jdbc:".');
  // An "@" after the host is the end of a password that has a bare "/" or "?".
  if (!/^(mysql|mariadb):\/\/[^/?#]+(\/[^/?@#]*)?(\?[^@#]*)?$/i.test(url) || !URL.canParse(url)) notUrl();
  const { hostname, port, username, password, pathname, searchParams: parameters } = new URL(url);
  const decode = (part: string): string => {
    try {
      return decodeURIComponent(part);
    } catch {
      return notUrl();
    }
  };
  for (const name of parameters.keys()) {
    if (PARAMETERS.includes(name)) continue;
    const advice = /^(ssl|tls|useSSL)$/i.test(name)
      ? 'For TLS add ssl-mode=VERIFY_IDENTITY.'
      : offerNearest(name, PARAMETERS);
    badUrl(`it has no parameter "${name}". ${advice}`);
  }
  const host = hostname.replace(/^\[(.*)\]$/, '$1');
  const hasFiles = TLS_FILES.some((file) => parameters.has(`ssl-${file}`));
  const tlsMode = parameters.get('ssl-mode')?.toUpperCase() ?? (hasFiles ? 'VERIFY_IDENTITY' : 'DISABLED');
  if (!TLS_MODES.includes(tlsMode)) badUrl(`its ssl-mode must be one of ${TLS_MODES.join(', ')}.`);
  // The client would look for "localhost" in the certificate.
  if (tlsMode === 'VERIFY_IDENTITY' && isIP(host))
    badUrl(
      "a certificate is checked against a host's name, not its address. Give the name, or ssl-mode=VERIFY_CA.",
    );
  if (parameters.has('ssl-ca') && !tlsMode.startsWith('VERIFY'))
    badUrl(`ssl-mode=${tlsMode} would ignore its ssl-ca. Give VERIFY_IDENTITY or VERIFY_CA.`);
  if (!['true', 'false', null].includes(parameters.get('get-server-public-key')))
    badUrl('its get-server-public-key must be true or false.');
  if (!username) badUrl('it has no user. Write mysql://USER:PASSWORD@HOST:PORT/DATABASE.');
  return {
    ...{ where, host, port: Number(port || 3306), tlsMode, parameters },
    user: decode(username),
    password: decode(password) || (process.env.MYSQL_PWD ?? ''),
    database: decode(pathname.slice(1)),
  };
}

/** The files are read for each connection, so a renewed certificate needs no restart. */
export function tlsOf({ tlsMode, parameters, where }: Address): SslOptions | undefined {
  if (tlsMode === 'DISABLED') return undefined;
  const tls: SslOptions = {
    rejectUnauthorized: tlsMode !== 'REQUIRED',
    verifyIdentity: tlsMode === 'VERIFY_IDENTITY',
  };
  for (const file of TLS_FILES) {
    const path = parameters.get(`ssl-${file}`);
    try {
      if (path !== null) tls[file] = readFileSync(path, 'utf8');
    } catch (error) {
      refuse('MYSQL', `Cannot read the ssl-${file} of ${where}: ${messageOf(error)}`);
    }
  }
  return tls;
}

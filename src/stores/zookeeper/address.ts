// From a zookeeper:// URL to what a connection needs.
import { refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';

export interface Address {
  /** Without credentials or parameters. */
  readonly shown: string;
  /** Each as `host:port`. */
  readonly servers: readonly string[];
  /** The node that holds the state. */
  readonly path: string;
  /** `user:password`, for the digest scheme. */
  readonly credentials: string | undefined;
  readonly limitMb: number;
}

const LIMIT_MB = { usual: 32, most: 256 };
const PARAMETERS = ['passwordEnv', 'limitMb'];

/** `URL` cannot read a list of servers. */
const FORM =
  /^zookeeper:\/\/(?:([^:@/?#]+)(?::([^@/?#]*))?@)?([\w.:,-]+)((?:\/[\w.-]+)+)\/?(?:\?([^@#]*))?$/i;

/** No part of a URL that does not parse is repeated, since any part of it may be the password. */
function badUrl(problem: string): never {
  refuse('USAGE', `Cannot use this ZooKeeper URL: ${problem}`);
}

export function parseAddress(url: string): Address {
  const [, user, password, hosts = '', path = '', query] = FORM.exec(url) ?? [];
  const servers = hosts.split(',').map((host) => (host.includes(':') ? host : `${host}:2181`));
  if (
    !servers.every((server) => /^[\w.-]+:[1-9]\d*$/.test(server) && Number(server.split(':')[1]) < 65_536)
  ) {
    badUrl(
      'write it as zookeeper://user:password@host:2181,other:2181/leister/NAME. It needs a host and a path of letters, ' +
        'digits, "_", "." and "-". In a password, write / ? # @ % as %2F %3F %23 %40 %25.',
    );
  }
  if (/^\/zookeeper(\/|$)|\/\.\.?(\/|$)/.test(path))
    badUrl('its path cannot be under /zookeeper, or hold "." or "..".');
  const parameters = new URLSearchParams(query);
  for (const name of parameters.keys())
    if (!PARAMETERS.includes(name))
      badUrl(
        `it has no parameter "${name}". ${name === 'namespace' ? 'Give each state a path of its own.' : offerNearest(name, PARAMETERS)}`,
      );
  const limitMb = Number(parameters.get('limitMb') ?? LIMIT_MB.usual);
  if (!Number.isInteger(limitMb) || limitMb < 1 || limitMb > LIMIT_MB.most)
    badUrl(
      `limitMb must be a whole number from 1 to ${LIMIT_MB.most}. Larger state belongs in another store.`,
    );
  const credentials = credentialsOf(user, password, parameters.get('passwordEnv'));
  return { shown: `zookeeper://${servers.join(',')}${path}`, servers, path, credentials, limitMb };
}

function credentialsOf(
  user: string | undefined,
  given: string | undefined,
  variable: string | null,
): string | undefined {
  if (given && variable !== null) badUrl('it has both a password and passwordEnv. Keep one.');
  const password =
    variable === null
      ? given && unescaped(given)
      : process.env[variable] || badUrl('the environment variable that passwordEnv names is not set.');
  if (!user !== !password) badUrl('give both a user and a password, or neither.');
  return user && `${unescaped(user)}:${password}`;
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    badUrl('a % in its user or password must be written as %25.');
  }
}

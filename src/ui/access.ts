// Who may ask. On loopback, any program of this machine; anywhere else, only who has the token.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';
import { refuse } from '../base/errors.ts';

export interface Address {
  readonly port: number;
  /** Default: 127.0.0.1. */
  readonly host?: string | undefined;
  readonly token?: string | undefined;
}

export const TOKEN_VARIABLE = 'LEISTER_UI_TOKEN';
const TOKEN_LENGTH_MIN = 16;
const LOOPBACK = ['127.0.0.1', '::1', 'localhost'];
/** Any port, since a tunnel may change it. */
const LOOPBACK_HEADER = /^(127\.0\.0\.1|\[::1\]|localhost)(:\d+)?$/i;

export function checkAddress({ host, token }: Address): void {
  const advice = `Set ${TOKEN_VARIABLE} to a secret, such as the output of: openssl rand -hex 16`;
  if (token === undefined && host !== undefined && !LOOPBACK.includes(host)) {
    refuse('USAGE', `The dashboard shows your data, so on ${host} it needs a token. ${advice}`);
  }
  if (token !== undefined && (token.length < TOKEN_LENGTH_MIN || /[^!-~]/.test(token))) {
    refuse(
      'USAGE',
      `The token must be ${TOKEN_LENGTH_MIN} or more ASCII characters, with no spaces. ${advice}`,
    );
  }
}

/** Checks of every request, and of those that get data. */
export interface Access {
  readonly always?: MiddlewareHandler;
  readonly forData?: MiddlewareHandler;
}

export const accessFor = (token: string | undefined): Access =>
  token === undefined ? { always: requireLoopbackHost } : { forData: requireToken(token) };

/** A web page can point a name of its own at 127.0.0.1 and then read from it. The Host header gives that away. */
const requireLoopbackHost: MiddlewareHandler = async (c, next) => {
  if (LOOPBACK_HEADER.test(c.req.header('host') ?? '')) return next();
  return c.json(
    { error: `Open the dashboard as localhost or 127.0.0.1. For another name, set ${TOKEN_VARIABLE}.` },
    403,
  );
};

function requireToken(token: string): MiddlewareHandler {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  const wanted = digest(token);
  return async (c, next) => {
    const given = /^Bearer +(\S+)$/i.exec(c.req.header('authorization') ?? '')?.[1] ?? '';
    if (timingSafeEqual(digest(given), wanted)) return next();
    const error = 'This needs the token. Send it in the header "Authorization: Bearer TOKEN".';
    return c.json({ error }, 401, { 'WWW-Authenticate': 'Bearer' });
  };
}

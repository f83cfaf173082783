// Which of a Redis server's failures are worth waiting out, and what to tell the user about the rest.
import { codeOf, isLeisterError, LeisterError, UnreachableError } from '../../base/errors.ts';
import { isError } from '../../base/realm.ts';
import { bugOf } from '../bug.ts';
import { redactedMessage } from '../redact.ts';
import type { Address } from './address.ts';

/** The server's own refusal. `reply` starts with its code, such as `WRONGTYPE`. */
export class RedisRefusal extends LeisterError {
  readonly reply: string;

  constructor(address: Address, reply: string, advice = '') {
    super('REDIS_REFUSED', `Redis at ${address.shown} answered: ${reply}${advice && `\n${advice}`}`);
    this.reply = reply;
  }
}

const PASSING =
  /^(LOADING|BUSY|OOM|MISCONF|READONLY|MASTERDOWN|NOREPLICAS|TRYAGAIN)\b|^ERR max number of clients/;
const DENIED = /^NOPERM|^ERR (ACL failure|The user executing)/;
/** What is added to a script's error. Redis names the script's hash, and Valkey 9.1 does not. */
const SCRIPT_PLACE = / script: ([\da-f]{40}, )?on @[^]*/;
const BAD_TLS = /CERT|SIGNATURE|^ERR_(TLS|SSL|OSSL)_|^EPROTO$/;

export const isDenied = (error: unknown): boolean =>
  error instanceof RedisRefusal && DENIED.test(error.reply);

/** The client's error is not kept as a cause, since its fields may hold the password. */
export function explain(error: unknown, address: Address, isReply: boolean): LeisterError {
  if (isLeisterError(error)) return error;
  const at = `Redis at ${address.shown}`;
  const raw = isError(error) ? error.message : '';
  if (!isReply) {
    const message = redactedMessage(error, [address.password]).trim();
    if (BAD_TLS.test(codeOf(error) ?? '')) {
      return new LeisterError(
        'REDIS_TLS',
        `Cannot set up TLS with ${at}: ${message}\nCheck that the port takes TLS. A private authority goes ` +
          'in the URL as ?ca=FILE, and a client certificate as cert=FILE&key=FILE.',
      );
    }
    if (/^Unknown RESP type/.test(raw)) {
      return new LeisterError('NOT_REDIS', `${address.shown} does not answer as Redis does. Check the port.`);
    }
    return bugOf(error, [address.password]) ?? new UnreachableError(`${at}: ${message}`);
  }
  if (/^(WRONGPASS|NOAUTH|ERR AUTH|DENIED)\b/.test(raw)) {
    const why = raw.startsWith('WRONGPASS')
      ? 'refused the user or password. Check them in the URL.'
      : raw.startsWith('ERR')
        ? 'has no password. Take it out of the URL.'
        : 'needs a password. Give it as redis://:PASSWORD@host or redis://USER:PASSWORD@host.';
    return new LeisterError('REDIS_AUTH', `${at} ${why}`);
  }
  if (/^(MOVED|CROSSSLOT|CLUSTERDOWN)\b|no-cluster|in cluster mode/.test(raw)) {
    return new LeisterError('REDIS_UNSUPPORTED', `${at} is part of a Redis Cluster. Give a single server.`);
  }
  if (/^ERR Error compiling script.*near '#'/.test(raw)) {
    return new LeisterError('REDIS_UNSUPPORTED', `${at} is older than Redis 7.0, which Leister needs.`);
  }
  // Only an unknown command is answered with its arguments, and so perhaps with the password.
  const reply = raw.replace(/, with args beginning with:[^]*/, '').replace(SCRIPT_PLACE, '');
  if (PASSING.test(reply)) return new UnreachableError(`${at}: ${reply}`);
  return new RedisRefusal(address, reply, DENIED.test(reply) ? "Check the user's ACL rules." : '');
}

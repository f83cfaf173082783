// Sorts the client's failures into those that waiting may cure and those that it cannot.
import { isLeisterError, LeisterError, UnreachableError } from '../../base/errors.ts';
import { bugOf } from '../../io/bug.ts';
import { redact } from '../../io/redact.ts';
import type { ClientError } from './client.ts';
import type { Settings } from './options.ts';

/** librdkafka's codes. The positive ones are the protocol's. */
export const CODE = {
  offsetReset: -140,
  fenced: -144,
  state: -172,
  queueFull: -184,
  timedOut: -185,
  messageTimedOut: -192,
  brokerFault: -1,
  unknownTopic: 3,
  tooLarge: 10,
  batchTooLarge: 18,
  topicDenied: 29,
  topicExists: 36,
} as const;

const DENIED = 'Grant this user the permissions in the Kafka page of the manual.';
const UNREADABLE = 'The client could not read what the broker sent. Run again.';
export const RAISE_TIMEOUT = 'If one delivery keeps timing out, raise transaction.timeout.ms in "config".';

/** What a consumer's errors say of a batch of records. */
const DAMAGE: Readonly<Record<number, string>> = {
  [-199]: 'fails its checksum',
  [-198]: 'cannot be decompressed',
  [-170]: 'is damaged, or has a format or compression that this build of the client lacks',
  [CODE.brokerFault]: 'makes the broker fail, whose log says why',
  2: 'is corrupt, as the broker says',
};

/** What no retry cures, with the way out. */
const LASTING: Readonly<Record<number, string>> = {
  [-199]: UNREADABLE,
  [-198]: UNREADABLE,
  [CODE.queueFull]: 'Raise queue.buffering.max.kbytes in "config".',
  [-170]: 'This build of the client lacks a feature, such as the compression that the topic uses.',
  [-165]: 'The broker is too old for this.',
  [CODE.tooLarge]: 'Make the record smaller, or raise message.max.bytes in "config".',
  17: 'Give another topic.',
  29: DENIED,
  30: DENIED,
  31: DENIED,
  32: 'Give a timestamp that the topic accepts.',
  35: 'The broker is too old for this.',
  38: 'Create the topic yourself.',
  44: 'Create the topic yourself.',
  50: 'Lower transaction.timeout.ms in "config".',
  53: DENIED,
  76: 'The client cannot read what the topic holds.',
  87: 'A compacted topic needs a "key" for each record.',
};

export const clientCode = (error: unknown): unknown => (error as ClientError | undefined)?.code;

export const damageOf = (error: unknown): string | undefined => DAMAGE[clientCode(error) as number];

/** A connection's failure as the client logs it, without the parts that differ from one try to the next. */
export function tidy(logged: string): string {
  return logged
    .replace(/^\[thrd:[^ ]*\]: /, '')
    .replace(/^\w+:\/\/\S+: |^\S+\/(bootstrap|\d+): /, '')
    .replace(/ \(after \d+ms in state.*$/s, '');
}

/** The client words a connection that was cut during the handshake as a failure of SASL or TLS too. */
export function isRefusal(failure: string): boolean {
  if (/certificate verify failed|alert (bad cert|certificate|unknown ca)/i.test(failure)) return true;
  return (
    /SASL authentication error|Unsupported SASL mechanism|not valid in current SASL state/i.test(failure) &&
    !/transport failure|timed out|destroy/i.test(failure)
  );
}

/** `doing` completes "Cannot ...". The client's error is not kept as the cause, since it could hold a secret. */
export function explain(error: unknown, doing: string, settings: Settings, failure?: string): LeisterError {
  if (isLeisterError(error)) return error as LeisterError;
  const bug = bugOf(error, settings.secrets);
  if (bug) return bug;
  const { code = 0, message } = error as ClientError;
  const because = (why: string): string =>
    `Cannot ${doing} at ${settings.brokers}: ${redact(why, settings.secrets).replace(/\.$/, '')}.`;
  if (failure !== undefined && isRefusal(failure)) {
    const option = /SASL/.test(failure) ? 'sasl' : 'tls';
    return new LeisterError('KAFKA_LOGIN', `${because(failure)} Check the option "${option}".`);
  }
  const advice = LASTING[code];
  if (advice) return new LeisterError('KAFKA_REFUSED', `${because(message)} ${advice}`);
  if (code === CODE.fenced)
    return new UnreachableError(
      `${because('the transaction timed out, or another run has taken over')} ${RAISE_TIMEOUT}`,
    );
  // A listener that wants TLS or a login hangs up, just as a broker does that is going down.
  const hint = /disconnected/i.test(failure ?? '')
    ? ' If this lasts, check the options "tls" and "sasl".'
    : '';
  return new UnreachableError(because(failure ?? message) + hint);
}

import { inspect } from 'node:util';
import { isError } from './realm.ts';

// A brand instead of `instanceof`, because a user's module may load another copy of this package.
const BRAND = Symbol.for('leister.error');

/** An expected failure. Its message says what, where and how to fix it, and is shown without a stack. */
export class LeisterError extends Error {
  /** Stable and machine-readable. `USAGE` makes the command exit with 2, any other with 1. */
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = 'LeisterError';
    this.code = code;
    Object.defineProperty(this, BRAND, { value: true });
  }
}

export function refuse(code: string, message: string): never {
  throw new LeisterError(code, message);
}

/** Thrown by a source, sink or store that is out of reach for now. It is retried with backoff, without limit. */
export class UnreachableError extends LeisterError {
  constructor(message: string, options?: ErrorOptions) {
    super('UNREACHABLE', message, options);
  }
}

export function isLeisterError(error: unknown, code?: string): error is LeisterError {
  return isError(error) && BRAND in error && (!code || codeOf(error) === code);
}

/** The `code` of a system, driver or Leister error. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

const NETWORK_CODE =
  /^(UNREACHABLE|ECONN(REFUSED|RESET|ABORTED)|ETIMEDOUT|E(HOST|NET)UNREACH|ENOTFOUND|EAI_AGAIN|UND_ERR_(SOCKET|\w+_TIMEOUT))$/;

/** Whether waiting may help: an `UnreachableError`, or a network failure among the causes. */
export function isUnreachable(error: unknown): boolean {
  if (isLeisterError(error)) return error.code === 'UNREACHABLE';
  for (let depth = 0; isError(error) && depth < 8; depth++, error = error.cause) {
    // The latter is what `AbortSignal.timeout` makes a request throw.
    if (NETWORK_CODE.test(codeOf(error) ?? '') || error.name === 'TimeoutError') return true;
  }
  return false;
}

/** One line for anything thrown. */
export function messageOf(error: unknown): string {
  if (!isError(error)) return typeof error === 'string' ? error : preview(error);
  return isLeisterError(error) || error.name === 'Error' ? error.message : `${error.name}: ${error.message}`;
}

/** A value as it is quoted in a message: on one line, and cut when long. */
export function preview(value: unknown, lengthMax = 200): string {
  const text = inspect(value, { breakLength: Infinity, compact: true, depth: 3, maxStringLength: lengthMax });
  return text.length > lengthMax ? `${text.slice(0, lengthMax)}…` : text;
}

/** Guards Leister's own invariants, in production too. Never used for bad input. */
export function assert(condition: unknown, what: string): asserts condition {
  if (!condition) throw new LeisterError('INTERNAL', `Internal error, please report it: ${what}`);
}

/** An error as plain data, so that its code survives the way to another thread. */
export interface PortableError {
  readonly code: string | undefined;
  readonly message: string;
  readonly stack: string | undefined;
}

export function toPortable(error: unknown): PortableError {
  return {
    code: isLeisterError(error) ? error.code : undefined,
    message: messageOf(error),
    stack: isError(error) ? error.stack : undefined,
  };
}

export function fromPortable({ code, message, stack }: PortableError): Error {
  const error = code === undefined ? new Error(message) : new LeisterError(code, message);
  if (stack !== undefined) error.stack = stack;
  return error;
}

// Retries calls to a store that is out of reach. A running batch needs none of this: it fails, and is tried anew.
import { backoffMs, sleep } from '../base/clock.ts';
import { isUnreachable, messageOf } from '../base/errors.ts';
import type { Notice } from '../base/notices.ts';
import { systemClock } from './system-clock.ts';

export interface RetryOptions {
  /** Hears of each failure that will be retried. */
  readonly onRetry?: Notice;
  /** Once it aborts, the next failure is thrown. */
  readonly signal?: AbortSignal;
  /** How long one call is retried. Default: without limit. */
  readonly limitMs?: number;
}

export async function whileUnreachable<T>(call: () => Promise<T>, retry: RetryOptions): Promise<T> {
  const { onRetry, signal, limitMs = Infinity } = retry;
  const deadlineMs = performance.now() + limitMs;
  for (let failures = 1; ; failures++) {
    try {
      return await call();
    } catch (error) {
      const leftMs = deadlineMs - performance.now();
      if (!isUnreachable(error) || signal?.aborted || leftMs <= 0) throw error;
      onRetry?.(messageOf(error));
      await sleep(systemClock, Math.min(leftMs, backoffMs(failures, 50, 5000)), signal);
    }
  }
}

type Method = (...args: unknown[]) => Promise<unknown> & AsyncIterable<unknown>;

/** The same store, with each call retried. A `query` is retried until its first page, since it shows one commit. */
export function withRetries<S extends object>(store: S, retry: RetryOptions): S {
  async function* pages(open: () => AsyncIterable<unknown>): AsyncIterable<unknown> {
    let iterator!: AsyncIterator<unknown>;
    const first = await whileUnreachable(() => (iterator = open()[Symbol.asyncIterator]()).next(), retry);
    try {
      for (let page = first; !page.done; page = await iterator.next()) yield page.value;
    } finally {
      await iterator.return?.();
    }
  }
  return new Proxy(store, {
    get(target, name) {
      const method = Reflect.get(target, name) as Method | undefined;
      if (typeof method !== 'function') return method;
      return (...args: unknown[]) => {
        const call = (): ReturnType<Method> => method.apply(target, args);
        return name === 'query' ? pages(call) : whileUnreachable(call, retry);
      };
    },
  });
}

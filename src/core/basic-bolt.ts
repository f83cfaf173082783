import { isPromise } from '../base/promise.ts';
import { isError } from '../base/realm.ts';
import type { BasicBolt, Bolt } from './topology.ts';

// A brand instead of `instanceof`, because a user's module may load another copy of this package.
const BRAND = Symbol.for('leister.failed');

/** Thrown by a basic bolt to fail its tuple. Any other error ends the worker. */
export class FailedError extends Error {
  constructor(message?: string, options?: ErrorOptions) {
    super(message, options);
    this.name = 'FailedError';
    Object.defineProperty(this, BRAND, { value: true });
  }
}

/** A bolt that anchors every emit to its input, and acks it when `execute` returns. */
export function fromBasicBolt(basic: BasicBolt): Bolt {
  return {
    prepare: (context) => basic.prepare?.(context),
    cleanup: () => basic.cleanup?.(),
    execute(tuple, collector) {
      const anchored = { anchors: [tuple] };
      const onError = (error: unknown): void => {
        if (!(isError(error) && BRAND in error)) throw error;
        if (error.message) collector.reportError(error);
        collector.fail(tuple);
      };
      try {
        const result = basic.execute(tuple, {
          emit: (values, options) => collector.emit(values, options ? { ...options, ...anchored } : anchored),
          resetTimeout: () => collector.resetTimeout(tuple),
          reportError: (error) => collector.reportError(error),
        });
        if (isPromise(result)) return result.then(() => collector.ack(tuple), onError);
      } catch (error) {
        return onError(error);
      }
      return collector.ack(tuple);
    },
  };
}

import { setFlagsFromString } from 'node:v8';

const FLAG = '--heap-growing-percent';

/**
 * Left alone, V8 lets a heap grow to four times its live size before it collects, and a batch leaves much
 * garbage. The setting is for the whole process, so the command makes it and `start` does not.
 *
 * Call it once the threads have started: after any flag has changed, each compiles Node's own modules afresh.
 */
export function keepHeapTight(): void {
  if (!process.execArgv.some((given) => given.startsWith(FLAG))) setFlagsFromString(`${FLAG}=50`);
}

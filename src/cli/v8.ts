// V8's settings for a run. They hold for the whole process, so the command makes them and `start` does not.
import { setFlagsFromString } from 'node:v8';

/** Left alone, V8 lets a heap grow to four times its live size before it collects, and a batch leaves much garbage. */
const HEAP = { 'heap-growing-percent': 50 };

/**
 * Each thread optimises the same code for itself, which takes seconds of CPU from a run that has every core busy.
 * Waiting longer and inlining less saves a third of that. Later versions of V8 have other tiers, and other flags.
 */
const COMPILER_OF_NODE_20 = {
  'interrupt-budget': 250_000,
  'max-inlined-bytecode-size': 200,
  'max-inlined-bytecode-size-cumulative': 460,
  'turbo-loop-peeling': false,
};

/**
 * Call it once the threads have started: after any flag has changed, each compiles Node's own modules afresh.
 * A flag that Node was given stays as it is.
 */
export function tuneV8(): void {
  const given = process.execArgv.map((flag) => flag.replaceAll('_', '-').replace(/^--(no-?)?|=.*/g, ''));
  const flags = { ...HEAP, ...(process.versions.node.startsWith('20.') && COMPILER_OF_NODE_20) };
  for (const [name, value] of Object.entries(flags)) {
    if (!given.includes(name)) setFlagsFromString(value === false ? `--no-${name}` : `--${name}=${value}`);
  }
}

export type { RunSummary } from './inspect/summary.ts';
export type { Job, StartOptions } from './run/pipeline/job.ts';
export { openState, type SavedState, type StateEntry } from './inspect/open-state.ts';
export { start } from './run/pipeline/start.ts';
export * from './connectors/files/index.ts';
export { fromSpout } from './connectors/spout.ts';
export { LeisterError, UnreachableError } from './base/errors.ts';
export * from './pipeline/index.ts';

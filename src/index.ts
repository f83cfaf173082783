export type { Job, RunSummary, StartOptions } from './app/job.ts';
export { openState, type SavedState, type StateEntry } from './app/open-state.ts';
export { start } from './app/start.ts';
export * from './connectors/files/index.ts';
export { fromSpout } from './connectors/spout.ts';
export { LeisterError, UnreachableError } from './core/errors.ts';
export * from './pipeline/index.ts';

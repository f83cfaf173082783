export { checkRecovery } from './testing/check-recovery.ts';
export type { RecoveryOptions, RecoveryReport } from './testing/check-recovery.ts';
export { runTest } from './testing/run-test.ts';
export type { TestOptions } from './testing/run-test.ts';
export type { Fault, TestResult } from './testing/trial.ts';

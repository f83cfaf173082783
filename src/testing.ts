export { checkRecovery, type RecoveryOptions, type RecoveryReport } from './testing/check-recovery.ts';
export { runTest, type TestOptions } from './testing/run-test.ts';
export type { Fault, TestResult } from './testing/trial.ts';

export { checkRecovery, type RecoveryOptions, type RecoveryReport } from './testing/check-recovery.ts';
export type { DeployOptions } from './testing/deploy.ts';
export { openTest, type OpenOptions, type OpenTest } from './testing/open-test.ts';
export { runTest, type TestOptions } from './testing/run-test.ts';
export type { Fault, TestResult } from './testing/trial.ts';

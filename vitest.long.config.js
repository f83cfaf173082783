// The tests that `npm test` leaves out, and the full form of those that it cuts short.
import { defineConfig } from 'vitest/config';
import base, { LONG } from './vitest.config.js';

const CUT_SHORT = [
  'connectors/files/rotation',
  'connectors/lake/properties',
  'e2e/kill',
  'testing/check-upgrade',
];

export default defineConfig({
  ...base,
  test: { ...base.test, include: [...LONG, ...CUT_SHORT.map((name) => `test/${name}.test.ts`)] },
});

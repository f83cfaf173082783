// The tests that `npm test` leaves out. With FULL=1 they have their full length, and so do those that it cuts short.
import { defineConfig } from 'vitest/config';
import base, { LONG } from './vitest.config.js';

const CUT_SHORT = [
  'connectors/files/rotation',
  'connectors/lake/properties',
  'e2e/kill',
  'testing/check-upgrade',
];

const again = process.env.FULL ? CUT_SHORT.map((name) => `test/${name}.test.ts`) : [];

export default defineConfig({
  ...base,
  test: { ...base.test, include: [...LONG, ...again], exclude: [] },
});

// The suites that need real servers or a browser. Each npm script names its folder.
import { defineConfig } from 'vitest/config';
import base from './vitest.config.js';

export default defineConfig({
  ...base,
  test: {
    ...base.test,
    include: ['test/{integration,storm,ui/browser,package}/**/*.test.ts'],
    exclude: [],
    testTimeout: 300_000,
    // A hook may have to install its server first.
    hookTimeout: 600_000,
    isolate: true,
    env: {},
  },
});

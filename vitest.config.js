import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const src = fileURLToPath(new URL('src', import.meta.url));
/** These take long, so `npm test` has them only with FULL=1. */
export const LONG = [
  'batch/{in-step,memory}',
  'cli/submit',
  'docs/pages',
  'e2e/{examples,files,files-taxi,full-disk,memory,mistakes,tables,word-count,*-real-data}',
  'hosts/storm/jar',
  'inspect/watch',
  'operators/statistics',
  'pipeline/types',
  'run/pipeline/supervision',
  'run/topology/local-cluster-threads',
  'soak/{generated,power}',
  'stores/{damage,migration,kv-conformance,kv-faults}',
  'testing/{check-recovery,examples}',
].map((name) => `test/${name}.test.ts`);

export default defineConfig({
  resolve: {
    alias: [
      { find: /^leister$/, replacement: `${src}/index.ts` },
      { find: /^leister\/(\w+)$/, replacement: `${src}/$1.ts` },
    ],
  },
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/{integration,storm,ui/browser,package}/**', ...(process.env.FULL ? [] : LONG)],
    // Generous, because no test asserts speed: the limit only ends a hang.
    testTimeout: 120_000,
    maxWorkers: '100%',
    isolate: false,
    // No test here leaves the machine, and each of hundreds of processes would take 0.1 s to read a proxy's certificates.
    env: { NODE_EXTRA_CA_CERTS: '' },
    server: { deps: { external: [/\/dist\//] } },
  },
});

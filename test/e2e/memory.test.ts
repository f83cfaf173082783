// The real command, with 150 MB of rows or values under a heap of 96. test/batch/memory.test.ts counts the same kinds.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { leister } from '../support/cli.ts';
import { parseJsonl } from '../support/files.ts';
import { program, workspace } from './workspace.ts';

const { KINDS, LENGTH } = await import(program('large'));
const NUMBERS = Array.from({ length: 1500 }, (_, n) => n);
const LIMITS = ['--conf', 'leister.cache.mb=4', '--conf', 'leister.batch.mb=4'];

test.each(Object.keys(KINDS).map((kind, i) => [kind, 2 - (i % 2)] as const))(
  '%s, on %i worker(s)',
  async (kind, workers) => {
    const { runs = 1, before = 0, inOrder } = KINDS[kind];
    const { cwd, path } = workspace({
      'in.txt': `${'-1\n'.repeat(before)}${NUMBERS.join('\n')}\n`,
      'none.txt': '',
    });
    for (let run = 1; run <= runs; run++) {
      const flags = run < runs ? ['--on-error', 'dead-letter'] : ['--drain', '--retry-dead-letters'];
      const args = [
        '--arg',
        `kind=${kind}`,
        '--arg',
        `run=${run}`,
        '--workers',
        `${workers}`,
        ...LIMITS,
        ...flags,
      ];
      const env = { ...process.env, NODE_OPTIONS: '--max-old-space-size=96' };
      const { code, stderr } = await leister(['run', program('large'), ...args], { cwd, env });
      expect(code, stderr).toBe(0);
      expect(stderr).not.toMatch(/Retrying/);
    }
    const rows = parseJsonl(readFileSync(path('out.jsonl'), 'utf8'));
    if (!inOrder || workers > 1) rows.sort(([a], [b]) => a - b);
    expect(rows).toEqual(NUMBERS.map((n) => [n, LENGTH]));
  },
);

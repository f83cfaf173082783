import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { bench, cacheDir, digestOf, filesIn } from './places.mjs';
import { execute } from './processes.mjs';
import { WORKLOADS } from './workloads.mjs';

const generators = join(bench, 'generators');
const digest = digestOf(filesIn(generators));

/** A workload's folder of input, which is generated if the cache lacks it, its rows, and the right result. */
export async function dataOf({ workload, scale }, signal) {
  const { input } = WORKLOADS[workload];
  const data = cacheDir('data', `${input}-${scale}-${digest}`);
  // The generator writes this file last.
  const file = join(data, 'expected.json');
  if (!existsSync(file)) {
    console.error(`Generating ${input} at scale ${scale}`);
    await execute([process.execPath, join(generators, 'generate.mjs'), input, data, String(scale)], signal);
  }
  const { rows, queries, ...expected } = JSON.parse(readFileSync(file, 'utf8'));
  return { data, rows, expected: queries?.[workload] ?? expected };
}

// Nexmark's input, and the answers that DuckDB gives to nexmark.sql over it.
import { execFileSync } from 'node:child_process';
import { createReadStream, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { duckdbShell, sqlText } from '../../support/duckdb-shell.mjs';
import { inWorkDir } from '../harness/places.mjs';
import { Tally } from '../harness/tally.mjs';
import { writeEvents } from './nexmark-events.mjs';

/** 15 seconds of event time, so that some windows and sessions close before the input ends. */
const EVENTS_MIN = 150_000;

async function answers(dir, work) {
  const text = readFileSync(join(import.meta.dirname, 'nexmark.sql'), 'utf8');
  const queries = [...text.matchAll(/^-- (q\d+):.*\n([^;]+);/gm)].map(([, name, sql]) => ({ name, sql }));
  const [command, ...args] = duckdbShell();
  const statements = [
    // The optimizer of 1.5.1 swaps two columns of q18.
    'PRAGMA disable_optimizer;',
    ...['person', 'auction', 'bid'].map(
      (kind) => `CREATE TABLE ${kind} AS FROM read_ndjson(${sqlText(join(dir, `${kind}-*.jsonl`))});`,
    ),
    ...queries.map(
      ({ name, sql }) => `COPY (${sql}) TO '${name}' (FORMAT csv, DELIMITER '\t', HEADER false);`,
    ),
  ];
  execFileSync(command, args, { cwd: work, input: statements.join('\n'), stdio: 'pipe' });

  const tallies = {};
  for (const { name } of queries) {
    const tally = (tallies[name] = new Tally());
    for await (const line of createInterface({ input: createReadStream(join(work, name)) })) tally.add(line);
  }
  return tallies;
}

export async function writeNexmark(dir, scale) {
  const rows = Math.max(EVENTS_MIN, Math.round(2e6 * scale));
  writeEvents(dir, rows);
  return { rows, queries: await inWorkDir((work) => answers(dir, work)) };
}

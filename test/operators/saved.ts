// Runs against a real state file, for what happens between runs and for what stays in the store.
import { join } from 'node:path';
import Database from 'better-sqlite3';
import {
  defineSink,
  defineSource,
  openState,
  pipeline,
  start,
  type StartOptions,
  type Stream,
} from '../../src/index.ts';
import { tempDir } from '../support/files.ts';

/** Each `run` reads the rows added so far, from where the last one stopped. */
export function savedRuns<T>() {
  const state = join(tempDir(), 'state.db');
  const input: T[] = [];
  const source = defineSource({
    partitions: () => ['all'],
    read(_, position: number | undefined = 0, limit) {
      const rows = structuredClone(input.slice(position, position + limit));
      return { rows, position: position + rows.length };
    },
  });
  return {
    async run(more: T[], build: (rows: Stream<T>) => Stream<unknown> | void, options: StartOptions = {}) {
      for (const row of more) input.push(row);
      const deliveries: any[][] = [];
      const program = pipeline('test', (p) => {
        const out = build(p.source('rows', source));
        if (out) out.sink('out', defineSink({ write: (rows) => void deliveries.push(rows) }));
      });
      const job = await start(program, { state, onNotice() {}, ...options });
      return { summary: await job.done, out: deliveries.flat(), deliveries };
    },
    async get(name: string, key: string | null) {
      const saved = openState(state);
      return saved.get(name, key).finally(() => saved.close());
    },
    /** Hidden entries too. */
    stored() {
      const db = new Database(state, { readonly: true });
      const all = (text: string) => db.prepare(text).pluck().all();
      // A run that has ended leaves no blocks but those of timers and of inner states, which have a line each.
      const lines = (trees: string) =>
        all(`SELECT body FROM blocks WHERE ${trees}`).join('').split('\n').length - 1;
      const counts = {
        entries: all('SELECT key FROM entries').length + lines('tree % 8 = 0'),
        timers: lines('tree % 8 > 0'),
      };
      db.close();
      return counts;
    },
  };
}

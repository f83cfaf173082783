import { fstatSync, fsyncSync, ftruncateSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { add } from './totals.mjs';

const WINDOW_MS = 10_000;
const LAG_MS = 5000;

/** Views per campaign and window. Closed windows go to DB.jsonl, whose length commits with the state. */
export function windows({ db, parts, savedOffsets, saveOffset }) {
  db.exec(`CREATE TABLE IF NOT EXISTS windows
    (start INTEGER, key TEXT, value INTEGER, PRIMARY KEY (start, key)) WITHOUT ROWID`);
  const upsert = db.prepare(
    'INSERT INTO windows VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value',
  );
  const takeClosed = db.prepare(
    `DELETE FROM windows WHERE start <= ? RETURNING key, start, start + ${WINDOW_MS} AS end, value`,
  );
  const outputPath = `${db.name}.jsonl`;
  const output = openSync(outputPath, 'a');
  ftruncateSync(output, savedOffsets.get('output') ?? 0);
  const open = new Map();
  return {
    read(line, part) {
      const { ts, campaign, type } = JSON.parse(line);
      if (ts > part.latest) part.latest = ts;
      if (type !== 'view') return;
      const index = Math.floor(ts / WINDOW_MS);
      let deltas = open.get(index);
      if (!deltas) open.set(index, (deltas = new Map()));
      add(deltas, campaign, 1);
    },
    save() {
      for (const [index, deltas] of open) {
        for (const [key, { value }] of deltas) upsert.run(index * WINDOW_MS, key, value);
      }
      open.clear();
      const watermark = Math.min(...parts.map((part) => (part.done ? Infinity : part.latest - LAG_MS)));
      const closed = takeClosed.all(watermark - WINDOW_MS);
      writeFileSync(output, closed.map((row) => `${JSON.stringify(row)}\n`).join(''));
      fsyncSync(output);
      saveOffset.run('output', fstatSync(output).size);
    },
    results: () =>
      readFileSync(outputPath, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => Object.values(JSON.parse(line))),
  };
}

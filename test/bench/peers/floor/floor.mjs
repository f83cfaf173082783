// Three jobs written by hand: one thread, one loop, one durable transaction per 100,000 rows.
// Usage: node floor.mjs words|windows|keys DATA_DIR DB
import { openSync, readdirSync, readSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { Tally } from '../../harness/tally.mjs';
import { keys, words } from './totals.mjs';
import { windows } from './windows.mjs';

const BATCH_ROWS = 100_000;

const [workload, data, dbPath] = process.argv.slice(2);
const startMs = performance.now();
const db = new Database(dbPath);
db.exec(`
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA cache_size = -65536;
  CREATE TABLE IF NOT EXISTS offsets (file TEXT PRIMARY KEY, bytes INTEGER) WITHOUT ROWID;
`);
const saveOffset = db.prepare('INSERT OR REPLACE INTO offsets VALUES (?, ?)');
const savedOffsets = new Map(db.prepare('SELECT file, bytes FROM offsets').raw().all());

const parts = readdirSync(data)
  .filter((file) => file.startsWith('part-'))
  .map((file) => ({
    file,
    fd: openSync(join(data, file)),
    offset: savedOffsets.get(file) ?? 0,
    latest: 0,
    done: false,
  }));

const buffer = Buffer.allocUnsafe(1 << 16);
/** The part's next whole lines. A line must fit the buffer. */
function readLines(part) {
  const size = readSync(part.fd, buffer, 0, buffer.length, part.offset);
  const end = buffer.subarray(0, size).lastIndexOf('\n');
  part.offset += end + 1;
  part.done = end < 0;
  return part.done ? [] : buffer.toString('utf8', 0, end).split('\n');
}

const job = { words, windows, keys }[workload]({ db, parts, savedOffsets, saveOffset });
const commit = db.transaction(() => {
  job.save();
  for (const part of parts) saveOffset.run(part.file, part.offset);
});
const unfinished = () => parts.some((part) => !part.done);

while (unfinished()) {
  for (let rows = 0; rows < BATCH_ROWS && unfinished();) {
    for (const part of parts) {
      const lines = readLines(part);
      for (const line of lines) job.read(line, part);
      rows += lines.length;
    }
  }
  commit();
}
const seconds = Math.round(performance.now() - startMs) / 1000;

const tally = new Tally();
for (const fields of job.results()) tally.add(...fields);
db.close();
console.log(JSON.stringify({ seconds, ...tally }));

// The `keys` job on random UUIDs, each seen once, with the heap capped: its rate and its peak on disk, for a million
// keys and for many more. Every result is checked.
// Usage, after `npm run build`: node test/bench/uuids.mjs [--keys N] [--workers N]
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { appendFileSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { crc32 } from 'node:zlib';
import { fixed } from './harness/numbers.mjs';
import { bench, inWorkDir } from './harness/places.mjs';
import { measure } from './harness/processes.mjs';

const HEAP_MB = 256;
const FILES = 4;
const PIECE_ROWS = 10_000;

const { values: options } = parseArgs({
  options: { keys: { type: 'string', default: '20000000' }, workers: { type: 'string', default: '2' } },
});
process.env.NODE_OPTIONS = `--max-old-space-size=${HEAP_MB}`;

function generate(data, keys) {
  let [checksum, jsonBytes] = [0, 0];
  for (let piece = 0; piece * PIECE_ROWS < keys; piece++) {
    let text = '';
    for (let i = piece * PIECE_ROWS; i < Math.min(keys, (piece + 1) * PIECE_ROWS); i++) {
      const [user, amount] = [randomUUID(), 1 + (i % 1000)];
      text += `${JSON.stringify({ user, amount })}\n`;
      checksum = (checksum + crc32(`${user}\t${amount}`)) >>> 0;
      jsonBytes += JSON.stringify(user).length + JSON.stringify(amount).length;
    }
    appendFileSync(join(data, `part-${piece % FILES}.jsonl`), text);
  }
  return { checksum, jsonBytes };
}

const run = (keys) =>
  inWorkDir(async (dir) => {
    const [data, work] = [join(dir, 'data'), join(dir, 'work')];
    for (const folder of [data, work]) mkdirSync(folder);
    const { checksum, jsonBytes } = generate(data, keys);
    let peakBytes = 0;
    const sizeOf = (name) => statSync(join(work, name), { throwIfNoEntry: false })?.size ?? 0;
    const watch = () =>
      (peakBytes = Math.max(
        peakBytes,
        readdirSync(work)
          .map(sizeOf)
          .reduce((a, b) => a + b, 0),
      ));
    const timer = setInterval(watch, 20);
    const command = [
      process.execPath,
      join(bench, 'harness/leister.mjs'),
      'keys',
      data,
      work,
      options.workers,
    ];
    const result = await measure([command], work, new AbortController().signal).finally(() =>
      clearInterval(timer),
    );
    assert.deepEqual([result.entries, result.checksum], [keys, checksum]);
    const rate = keys / result.jobS;
    console.log(
      `${keys.toLocaleString('en-US')} keys: ${fixed(result.jobS, 1)} s, ${fixed(rate / 1000, 0)}k keys/s, peak resident ` +
        `${fixed(result.peakMiB, 0)} MiB, peak on disk ${fixed(peakBytes / 2 ** 20, 0)} MiB, ` +
        `${fixed(peakBytes / jsonBytes, 2)} times the keys and values as JSON`,
    );
    return rate;
  });

console.log(`Heap capped at ${HEAP_MB} MB, ${options.workers} worker(s)`);
const few = await run(1e6);
const many = await run(Number(options.keys));
console.log(`The second rate is ${fixed(many / few, 2)} of the first.`);

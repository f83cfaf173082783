// Each row says in which function it is to take 20 ms, to hold the thread, or to throw, until there is a file "mended".
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { count, pipeline, readJsonl } from 'leister';

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

function visit(row, place) {
  if (row.slow === place) block(20);
  while (row.holds === place && !existsSync('mended')) block(20);
  if (row.throws === place && !existsSync('mended')) throw new Error('the rates are missing');
  if (row.exits === place && !existsSync('exited')) {
    writeFileSync('exited', '');
    process.exit(3);
  }
  return row;
}

const parse = (row) => visit(row, 'parse');
const geocode = (row) => visit(row, 'geocode');
const price = (row) => visit(row, 'price');

export default pipeline('steps', (p) => {
  const rows = p
    .source('orders', readJsonl('in/*.jsonl'))
    .map(parse)
    .map(geocode)
    .map(price)
    .filter((row) => visit(row, 'filter'))
    .flatMap((row) => [visit(row, 'flatMap')])
    .mapAsync(async (row) => (row.slow === 'mapAsync' ? sleep(20, row) : row), { concurrency: 1 });
  rows.groupBy((row) => visit(row, 'key').id).persistentAggregate('counts', count());
  rows
    .groupBy((row) => row.id)
    .dedupe('unique', { ttl: '1h' })
    .map((row) => visit(row, 'after'))
    .sink('out', { write: (rows) => rows.forEach((row) => visit(row, 'sink')) });
});

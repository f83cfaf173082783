// The latency of one sink and of pushes, before and while another sink is down or hung, and as that catches up.
// Usage, after `npm run build`: node test/bench/sinks.mjs [--trouble down|hung] [--seconds 60] [--state URL]
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { defineSink, pipeline, pushSource, start, UnreachableError } from 'leister';
import { inWorkDir } from './harness/places.mjs';

const PUSH_EVERY_MS = 10;
const HEALTHY_SECONDS = 20;

const { values: options } = parseArgs({
  options: {
    trouble: { type: 'string', default: 'down' },
    seconds: { type: 'string', default: '60' },
    state: { type: 'string' },
  },
});

const percentile = (times, share) => times.toSorted((a, b) => a - b)[Math.floor(share * (times.length - 1))];
const figures = (times) => [0.5, 0.99, 1].map((share) => percentile(times, share).toFixed(1)).join(' / ');

async function measure(dir) {
  const [away, well, pushes, phases] = [[], [], [], []];
  let trouble;
  const rows = pushSource();
  async function writeAway(taken) {
    if (trouble && options.trouble === 'down') throw new UnreachableError('It is down.');
    await trouble;
    away.push(...taken.map(({ id }) => id));
  }
  function writeWell(taken) {
    for (const { id, phase, sentMs } of taken) {
      well.push(id);
      phases[phase].sink.push(performance.now() - sentMs);
    }
  }
  const both = pipeline('sinks', (p) => {
    const stream = p.source('in', rows);
    stream.sink('away', defineSink({ write: writeAway }));
    stream.sink('well', defineSink({ write: writeWell }));
  });
  const job = await start(both, { state: options.state ?? join(dir, 'sinks.db'), follow: true });

  /** Pushes do not wait for each other, so a stall shows in every row that it delays. */
  async function load(name, isOver) {
    const times = { name, sink: [], push: [] };
    const phase = phases.push(times) - 1;
    const startMs = performance.now();
    do {
      const sentMs = performance.now();
      const pushed = rows.push([{ id: pushes.length, phase, sentMs, text: 'x'.repeat(150) }]);
      pushes.push(pushed.then(() => times.push.push(performance.now() - sentMs)));
      await sleep(PUSH_EVERY_MS);
      times.seconds = (performance.now() - startMs) / 1000;
    } while (!isOver(times.seconds));
  }

  await load('warm-up', (seconds) => seconds >= 3);
  await load('both work', (seconds) => seconds >= HEALTHY_SECONDS);
  let mend;
  trouble = new Promise((resolve) => (mend = resolve));
  await load(`one is ${options.trouble}`, (seconds) => seconds >= Number(options.seconds));
  mend((trouble = undefined));
  await load('it catches up', (seconds) => away.length >= well.length || seconds > 600);
  await load('both work again', (seconds) => seconds >= HEALTHY_SECONDS);
  await Promise.all(pushes);
  await job.stop();

  const all = pushes.map((_, id) => id);
  assert.deepEqual(well, all);
  assert.deepEqual(away, all);
  console.log(`Both sinks got all ${all.length} rows once, in order. Milliseconds, as p50 / p99 / most:`);
  for (const { name, seconds, sink, push } of phases.slice(1))
    console.log(
      `${name}, ${seconds.toFixed(0)} s: to the other sink ${figures(sink)}, a push ${figures(push)}`,
    );
  const [before, during, after] = [1, 2, 4].map((phase) => percentile(phases[phase].sink, 0.5));
  assert(during <= 1.5 * Math.max(before, after) + 1, "The other sink's latency has changed.");
}

await inWorkDir(measure);

// The targets. A speed is the peer's job time over Leister's. Each row is [what, target, measured, verdict].
// A figure that is absent is NaN, and gives no row.
import { queryFigures } from './nexmark.mjs';
import { fixed, geometricMean } from './numbers.mjs';
import { BASIC, SHAPES } from './workloads.mjs';

const MEMORY_FLAT = 1.25;

const atLeast = (limit) => ({ text: `at least ${limit}`, holds: (value) => value >= limit });
const atMost = (limit) => ({ text: `at most ${limit}`, holds: (value) => value <= limit });
const under = (limit) => ({ text: `under ${limit}`, holds: (value) => value < limit });

function row(what, target, value, digits = 2, detail = '') {
  if (!Number.isFinite(value)) return undefined;
  const measured = fixed(value, digits) + (detail && ` (${detail})`);
  return [what, target.text, measured, target.holds(value) ? 'met' : '**missed**'];
}

/** These need all twelve queries, so that leaving out a slow one meets nothing. */
function nexmarkRows(queries) {
  function extreme(what, target, pick, valueOf, digits) {
    const value = pick(...queries.map(valueOf));
    return row(
      `Nexmark: ${what}`,
      target,
      value,
      digits,
      queries.find((one) => valueOf(one) === value)?.query,
    );
  }
  const speedOf = ({ speed }) => speed;
  return [
    row(
      'Nexmark: speed of leister-2 over flink, geometric mean',
      atLeast(1.3),
      geometricMean(queries.map(speedOf)),
    ),
    extreme('lowest speed of a query', atLeast(0.8), Math.min, speedOf, 2),
    extreme('highest peak of a query, MiB', atMost(450), Math.max, ({ ours }) => ours.peakMiB, 0),
    extreme('largest state over its input', atMost(1.2), Math.max, ({ ours }) => ours.stateOverInput, 2),
  ];
}

/** `figure(field, which)` is the median over the measurements that match `which`, and `all` lists them. */
export function targetRows({ scale, smallScale, bytewaxScale, stormScale }, { figure, all }) {
  const jobS = (workload, program, at = scale) => figure('jobS', { workload, program, scale: at });
  const speed = (workload, program, peer, limit, at) =>
    row(
      `${workload}: speed of ${program} over ${peer}`,
      atLeast(limit),
      jobS(workload, peer, at) / jobS(workload, program, at),
    );
  function againstBytewax(workload) {
    const time = (program) => jobS(workload, program, bytewaxScale) || Infinity;
    const faster = time('bytewax-1') < time('bytewax-2') ? 'bytewax-1' : 'bytewax-2';
    return speed(workload, 'leister-2', faster, 3, bytewaxScale);
  }
  const peak = (workload) =>
    row(
      `${workload}: peak of leister-2, MiB`,
      under(400),
      figure('peakMiB', { workload, program: 'leister-2', scale }),
      0,
    );
  const againstOther = (workload) =>
    row(
      `${workload}: job time over that of the other checkout`,
      atMost(1.1),
      jobS(workload, 'leister-2') / jobS(workload, 'other-2'),
    );
  function tenfold(workload, field, what, limit) {
    const [one, two] = ['leister-1', 'leister-2'].map(
      (program) =>
        figure(field, { workload, program, scale }) / figure(field, { workload, program, scale: smallScale }),
    );
    const worse = Math.max(...[one, two].filter(Number.isFinite));
    const detail = `one worker ${fixed(one, 2)}, two ${fixed(two, 2)}`;
    return row(`${workload}: ten times the rows, factor in ${what}`, atMost(limit), worse, 2, detail);
  }
  const check = (name) => (field) => figure(field, { check: name });
  const [latency, resume, idle, acking, files] = ['latency', 'resume', 'idle', 'acking', 'files'].map(check);
  const loop = check('loop');
  const watchers = check('watchers');
  const thousands = (value) => `${fixed(value / 1000, 0)}k`;

  return [
    ...nexmarkRows(queryFigures(scale, { figure, all })),
    speed('windows', 'leister-2', 'flink', 2.5),
    speed('keys', 'leister-2', 'flink', 1.5),
    speed('words', 'leister-2', 'flink-combined', 1.3),
    ...BASIC.map(peak),
    row(
      'windows-csv: job time over that of windows',
      atMost(1),
      jobS('windows-csv', 'leister-2') / jobS('windows', 'leister-2'),
    ),
    ...SHAPES.map(againstOther),
    ...BASIC.map((workload) => speed(workload, 'leister-1', 'floor', 0.8)),
    speed('keys', 'leister-2', 'floor', 2),
    speed('words', 'leister-2', 'storm-trident', 2, stormScale),
    ...BASIC.map(againstBytewax),
    ...BASIC.map((workload) => tenfold(workload, 'jobS', 'job time', 11)),
    ...BASIC.map((workload) => tenfold(workload, 'peakMiB', 'peak memory', MEMORY_FLAT)),
    row(
      'pushSource to commit at 10,000 rows/s: p99, ms',
      under(20),
      latency('p99Ms'),
      1,
      `median ${fixed(latency('p50Ms'), 1)}, longest ${fixed(latency('maxMs'), 1)}`,
    ),
    row(
      "an application's event-loop delay during a backlog: p99, ms",
      under(50),
      loop('p99Ms'),
      1,
      `longest ${fixed(loop('maxMs'), 1)}; ${thousands(loop('embeddedPerS'))} rows/s, and ` +
        `${thousands(loop('runPerS'))} under \`leister run\``,
    ),
    row(
      'resuming with many keys: factor in time to the first commit',
      atMost(2),
      resume('manyMs') / resume('fewMs'),
      2,
      `${fixed(resume('manyMs'), 0)} ms with ${thousands(resume('many'))} keys, ` +
        `${fixed(resume('fewMs'), 0)} ms with ${thousands(resume('few'))}`,
    ),
    row(
      'idle `--follow`: % of a core',
      under(1),
      Math.max(idle('cpuPercent1'), idle('cpuPercent2')),
      2,
      `one worker ${fixed(idle('cpuPercent1'), 2)}, two ${fixed(idle('cpuPercent2'), 2)}`,
    ),
    row(
      'watchers, one of which never reads: heap added, MiB',
      under(32),
      watchers('addedMiB'),
      1,
      `${fixed(watchers('firstHalfMiB'), 1)} in the first half; idle, ${fixed(watchers('idlePercent'), 2)}% of a core`,
    ),
    row(
      'a commit of one key that its job watches: factor in CPU',
      atMost(3),
      watchers('onJobMs') / watchers('unwatchedMs'),
      1,
      `${fixed(watchers('onJobMs'), 1)} ms, and ${fixed(watchers('outsideMs'), 0)} ms if watched from outside`,
    ),
    row('idle `--follow`: writes', atMost(0), Math.max(...all('writes', { check: 'idle' })), 0),
    ...['glob', 'sequence'].map((how) =>
      row(
        `ten times the files as a ${how}: factor in process time`,
        atMost(12),
        files(`${how}ManyS`) / files(`${how}FewS`),
        1,
        `${fixed(files(`${how}ManyS`), 1)} s for ${thousands(files('many'))}`,
      ),
    ),
    row(
      'following that many quiet files: % of a core',
      under(3),
      Math.max(files('globPercent'), files('sequencePercent'), files('idlePercent')),
      1,
      `glob ${fixed(files('globPercent'), 1)}, sequence ${fixed(files('sequencePercent'), 1)}, with idleAfter ${fixed(files('idlePercent'), 1)}`,
    ),
    row(
      'leister/core: speed with acking over that without',
      atLeast(0.7),
      acking('ackedPerS') / acking('unackedPerS'),
      2,
      `${thousands(acking('ackedPerS'))} and ${thousands(acking('unackedPerS'))} messages/s`,
    ),
    row('leister/core: acker bytes per pending root', atMost(48), acking('bytesPerRoot'), 1),
  ];
}

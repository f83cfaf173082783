// The speed targets. Each row is [what, target, measured, verdict]; a figure that is absent is NaN.
import { fixed } from './numbers.mjs';

const MEMORY_FLAT = 1.25;

const atLeast = (limit) => ({ text: `at least ${limit}`, holds: (value) => value >= limit });
const atMost = (limit) => ({ text: `at most ${limit}`, holds: (value) => value <= limit });
const under = (limit) => ({ text: `under ${limit}`, holds: (value) => value < limit });

function row(what, target, value, digits = 2, detail = '') {
  if (!Number.isFinite(value)) return [what, target.text, '–', 'not measured'];
  const measured = fixed(value, digits) + (detail && ` (${detail})`);
  return [what, target.text, measured, target.holds(value) ? 'met' : '**missed**'];
}

/** `figure(field, which)` is the median over the measurements that match `which`, and `all` lists them. */
export function targetRows({ scale, smallScale, bytewaxScale, stormScale, workloads }, { figure, all }) {
  const TIMES = { jobS: 'job time', processS: 'process time' };
  function speed(workload, program, peer, field, limit, at = scale) {
    const [ours, theirs] = [program, peer].map((one) => figure(field, { workload, program: one, scale: at }));
    return row(
      `${workload}: speed of ${program} over ${peer}, by ${TIMES[field]}`,
      atLeast(limit),
      theirs / ours,
    );
  }
  function againstBytewax(workload) {
    const time = (program) => figure('jobS', { workload, program, scale: bytewaxScale }) || Infinity;
    const faster = time('bytewax-1') < time('bytewax-2') ? 'bytewax-1' : 'bytewax-2';
    return speed(workload, 'leister-2', faster, 'jobS', 3, bytewaxScale);
  }
  function peak(workload) {
    const peaks = ['leister-1', 'leister-2'].flatMap((program) =>
      all('peakMiB', { workload, program, scale }),
    );
    return row(`${workload}: Leister's highest peak, MiB`, under(400), Math.max(...peaks), 0);
  }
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
  const [latency, resume, idle, acking] = ['latency', 'resume', 'idle', 'acking'].map(check);
  const thousands = (value) => `${fixed(value / 1000, 0)}k`;

  return [
    ...workloads.map((workload) => speed(workload, 'leister-1', 'floor', 'jobS', 0.8)),
    ...[
      ['windows', 'leister-2', 'flink', 'jobS', 1.5],
      ['words', 'leister-2', 'flink', 'jobS', 1.3],
      ['words', 'leister-2', 'flink-combined', 'processS', 1],
      ['words', 'leister-2', 'storm-trident', 'jobS', 2, stormScale],
      ['keys', 'leister-2', 'floor', 'jobS', 2],
      ['keys', 'leister-2', 'flink', 'jobS', 1.2],
    ]
      .filter(([workload]) => workloads.includes(workload))
      .map((target) => speed(...target)),
    ...workloads.map(againstBytewax),
    ...workloads.map(peak),
    ...workloads.map((workload) => tenfold(workload, 'jobS', 'job time', 11)),
    ...workloads.map((workload) => tenfold(workload, 'peakMiB', 'peak memory', MEMORY_FLAT)),
    row(
      'pushSource to commit at 10,000 rows/s: p99, ms',
      under(50),
      latency('p99Ms'),
      1,
      `median ${fixed(latency('p50Ms'), 1)}, longest ${fixed(latency('maxMs'), 1)}`,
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
    row('idle `--follow`: writes', atMost(0), Math.max(...all('writes', { check: 'idle' })), 0),
    row(
      'leister/core: speed with acking over that without',
      atLeast(0.8),
      acking('ackedPerS') / acking('unackedPerS'),
      2,
      `${thousands(acking('ackedPerS'))} and ${thousands(acking('unackedPerS'))} messages/s`,
    ),
    row('leister/core: acker bytes per pending root', atMost(48), acking('bytesPerRoot'), 1),
  ];
}

// Turns the records of one run, finished or not, into Markdown.
import { fixed, geometricMean, median } from './numbers.mjs';
import { queryFigures } from './nexmark.mjs';
import { PROGRAMS } from './programs.mjs';
import { targetRows } from './targets.mjs';
import { QUERIES } from './workloads.mjs';

const FIELDS = ['jobS', 'processS', 'cpuS', 'peakMiB'];

export const nameOf = ({ check, workload, program, scale }) =>
  check ?? `${workload} on ${program} at scale ${scale}`;

function table(title, textColumns, head, rows) {
  if (rows.length === 0) return [];
  const rule = head.map((_, i) => (i < textColumns ? '---' : '--:'));
  return [`## ${title}`, [head, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')];
}

const spreadOf = (times) =>
  times.length > 1 ? `${fixed(100 * (Math.max(...times) / Math.min(...times) - 1), 0)}%` : '–';

function workloadTables(workloads, scale, { figure, all }) {
  const [medians, ratios] = [[], []];
  for (const workload of workloads) {
    const of = (program) => ({ workload, program, scale });
    const programs = Object.keys(PROGRAMS).filter((program) => all('jobS', of(program)).length > 0);
    const ours = programs.filter((program) => program.startsWith('leister'));
    const peers = programs.filter((program) => !ours.includes(program));
    for (const program of [...ours, ...peers]) {
      const [jobS, processS, cpuS, peakMiB] = FIELDS.map((field) => figure(field, of(program)));
      const times = all('jobS', of(program));
      const rate = `${fixed(figure('rows', of(program)) / jobS / 1000, 0)}k`;
      const seconds = [jobS, processS, cpuS].map((value) => fixed(value, 1));
      medians.push([workload, program, rate, ...seconds, fixed(peakMiB, 0), times.length, spreadOf(times)]);
    }
    for (const program of ours) {
      for (const peer of peers) {
        const factors = FIELDS.map((field) => fixed(figure(field, of(peer)) / figure(field, of(program)), 2));
        ratios.push([workload, program, peer, ...factors]);
      }
    }
  }
  return [
    ...table(
      `Medians at scale ${scale}`,
      2,
      ['workload', 'program', 'rows/s', 'job s', 'process s', 'CPU s', 'peak MiB', 'runs', 'job s spread'],
      medians,
    ),
    ...table(
      `The peer's figure over Leister's at scale ${scale} (above 1, Leister is ahead)`,
      3,
      ['workload', 'Leister', 'peer', 'job time', 'process time', 'CPU', 'peak memory'],
      ratios,
    ),
  ];
}

function nexmarkTable(scale, figures) {
  const queries = queryFigures(scale, figures).filter(({ ours, flink }) => ours.jobS || flink.jobS);
  const rows = queries.map(({ query, ours, flink, speed }) => [
    query,
    ...[ours.jobS, flink.jobS].map((seconds) => fixed(seconds, 1)),
    fixed(speed, 2),
    ...[ours.peakMiB, flink.peakMiB].map((peak) => fixed(peak, 0)),
    fixed(ours.stateOverInput, 2),
    `${spreadOf(ours.times)}, ${spreadOf(flink.times)}`,
  ]);
  const speeds = queries.map(({ speed }) => speed).filter(Number.isFinite);
  const head = [
    'query',
    'Leister job s',
    'Flink job s',
    'speed',
    'Leister peak MiB',
    'Flink peak MiB',
    'state / input',
    'job s spreads',
  ];
  return [
    ...table(`Nexmark: medians at scale ${scale}`, 1, head, rows),
    ...(speeds.length > 1
      ? [`The geometric mean of these ${speeds.length} speeds is ${fixed(geometricMean(speeds), 2)}.`]
      : []),
  ];
}

function waitsTable(measured) {
  const { waits = [] } = measured.find(({ check }) => check === 'waits') ?? {};
  const rows = waits.map(([what, ours, theirs]) => [
    what,
    fixed(ours, 1),
    fixed(theirs, 1),
    fixed(ours / theirs, 2),
  ]);
  return table('Waits', 1, ['what', 'this checkout', 'the other', 'factor'], rows);
}

function targetsTable(options, figures) {
  const rows = targetRows(options, figures);
  const left = rows.filter((row) => !row).length;
  return [
    ...table('Targets', 4, ['what', 'target', 'measured', 'result'], rows.filter(Boolean)),
    ...(left > 0
      ? [`${left} of ${rows.length} targets were not measured. A run with --all and --against has them all.`]
      : []),
    ...(options.scale === 1 ? [] : [`The targets are set for scale 1, and this run had ${options.scale}.`]),
  ];
}

export function report(records) {
  const { options, machine, versions, skipped, planned } = records[0];
  const measured = records.slice(1);
  const failures = measured.filter(({ error }) => error);
  function all(field, which) {
    const matching = measured.filter((record) =>
      Object.keys(which).every((key) => record[key] === which[key]),
    );
    // A program that was wrong once gets no figures from its other runs either.
    return matching.some(({ error }) => error) ? [] : matching.map((record) => record[field] ?? NaN);
  }
  const figures = { all, figure: (field, which) => median(all(field, which)) };

  const scales = new Set([options.scale, options.stormScale, options.bytewaxScale, options.smallScale]);
  // The queries' own table has no room for another checkout.
  const listed = options.workloads.filter(
    (workload) => !QUERIES.includes(workload) || all('jobS', { workload, program: 'other-2' }).length > 0,
  );
  return [
    `${[machine, ...versions].join('; ')}. The number after a program's name is its workers.`,
    ...[...scales].flatMap((scale) => workloadTables(listed, scale, figures)),
    ...nexmarkTable(options.scale, figures),
    ...waitsTable(measured),
    ...targetsTable(options, figures),
    ...(measured.length < planned ? [`Cut short after ${measured.length} of ${planned} measurements.`] : []),
    ...skipped.map(({ what, why }) => `Skipped ${what}. ${why}`),
    ...failures.map((record) => `**Failed:** ${nameOf(record)}. ${record.error.split('\n')[0]}`),
    ...(failures.length === 0 && measured.length > 0 ? ['Every result was checked, and right.'] : []),
  ].join('\n\n');
}

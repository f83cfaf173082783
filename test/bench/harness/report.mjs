// Turns the records of one run, finished or not, into Markdown.
import { fixed, median } from './numbers.mjs';
import { PROGRAMS } from './programs.mjs';
import { targetRows } from './targets.mjs';

const FIELDS = ['jobS', 'processS', 'cpuS', 'peakMiB'];

export const nameOf = ({ check, workload, program, scale }) =>
  check ?? `${workload} on ${program} at scale ${scale}`;

function table(title, textColumns, head, rows) {
  if (rows.length === 0) return [];
  const rule = head.map((_, i) => (i < textColumns ? '---' : '--:'));
  return [`## ${title}`, [head, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')];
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
  const figure = (field, which) => median(all(field, which));

  const sections = [];
  for (const scale of new Set([
    options.scale,
    options.stormScale,
    options.bytewaxScale,
    options.smallScale,
  ])) {
    const [medians, ratios] = [[], []];
    for (const workload of options.workloads) {
      const of = (program) => ({ workload, program, scale });
      const programs = Object.keys(PROGRAMS).filter((program) => all('jobS', of(program)).length > 0);
      const ours = programs.filter((program) => program.startsWith('leister'));
      const peers = programs.filter((program) => !ours.includes(program));
      for (const program of [...ours, ...peers]) {
        const [jobS, processS, cpuS, peakMiB] = FIELDS.map((field) => figure(field, of(program)));
        const times = all('jobS', of(program));
        const spread =
          times.length > 1 ? `${fixed(100 * (Math.max(...times) / Math.min(...times) - 1), 0)}%` : '–';
        const rate = `${fixed(figure('rows', of(program)) / jobS / 1000, 0)}k`;
        const seconds = [jobS, processS, cpuS].map((value) => fixed(value, 1));
        medians.push([workload, program, rate, ...seconds, fixed(peakMiB, 0), times.length, spread]);
      }
      for (const program of ours) {
        for (const peer of peers) {
          const factors = FIELDS.map((field) =>
            fixed(figure(field, of(peer)) / figure(field, of(program)), 2),
          );
          ratios.push([workload, program, peer, ...factors]);
        }
      }
    }
    sections.push(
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
    );
  }

  return [
    `${[machine, ...versions].join('; ')}. The number after a program's name is its workers.`,
    ...sections,
    ...table('Targets', 4, ['what', 'target', 'measured', 'result'], targetRows(options, { figure, all })),
    ...(options.scale === 1 ? [] : [`The targets are set for scale 1, and this run had ${options.scale}.`]),
    ...(measured.length < planned ? [`Cut short after ${measured.length} of ${planned} measurements.`] : []),
    ...skipped.map(({ what, why }) => `Skipped ${what}. ${why}`),
    ...failures.map((record) => `**Failed:** ${nameOf(record)}. ${record.error.split('\n')[0]}`),
    ...(failures.length === 0 && measured.length > 0 ? ['Every result was checked, and right.'] : []),
  ].join('\n\n');
}

import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { PROGRAMS } from './programs.mjs';
import { QUERIES, SHAPES, WORKLOADS } from './workloads.mjs';

const CHECKS = ['tenfold', 'latency', 'idle', 'acking', 'resume', 'waits', 'files', 'loop', 'watchers'];
const ALL = { programs: Object.keys(PROGRAMS).filter((name) => name !== 'other-2'), checks: CHECKS };

const number = (wanted, accepts) => (text) => {
  if (accepts(Number(text))) return Number(text);
  throw new InvalidArgumentError(`Give ${wanted}.`);
};
const scale = number('a number from 0.001 to 100', (value) => value >= 0.001 && value <= 100);
const whole = number('a whole number, 1 or more', (value) => Number.isInteger(value) && value >= 1);
const minutes = number('a number above 0, up to 10000', (value) => value > 0 && value <= 10_000);

function checkout(text) {
  // npm runs a script in the project's folder, and says where it was itself run.
  const dir = resolve(process.env.INIT_CWD ?? '', text);
  if (existsSync(join(dir, 'dist/bin.js'))) return dir;
  throw new InvalidArgumentError('Give a checkout of Leister in which `npm run build` has run.');
}

/** A name in `groups` stands for several. */
function list(flag, what, names, { usual, groups = {} }) {
  const choices = [...names, ...Object.keys(groups)].join(', ');
  const parse = (text) => {
    const given = text === 'none' ? [] : text.split(',').flatMap((name) => groups[name] ?? name);
    if (given.every((name) => names.includes(name))) return names.filter((name) => given.includes(name));
    throw new InvalidArgumentError(`Give some of ${choices}, or none.`);
  };
  return new Option(`${flag} <a,b|none>`, `${what}: ${choices}`)
    .argParser(parse)
    .default(usual ?? names, usual?.join(',') ?? 'all');
}

export function readOptions() {
  const command = new Command('npm run bench --')
    .description(
      'Runs Leister and its peers in turn, checks their results, and prints the figures as Markdown.',
    )
    .option('--scale <factor>', 'multiplies the size of every workload and check', scale, 1)
    .option(
      '--bytewax-scale <factor>',
      'for Bytewax, and Leister beside it (default: a tenth of --scale)',
      scale,
    )
    .option('--storm-scale <factor>', 'for Storm, and Leister beside it (default: 0.3 of --scale)', scale)
    .option('--repeats <n>', 'rounds of the workloads; the other checks run in the first', whole, 3)
    .addOption(list('--workloads', 'the jobs', Object.keys(WORKLOADS), { groups: { nexmark: QUERIES } }))
    .addOption(
      list('--programs', 'what runs them', ALL.programs, { usual: ['flink', 'leister-2', 'flink-combined'] }),
    )
    .addOption(list('--checks', 'the other measurements', CHECKS, { usual: ['latency', 'acking'] }))
    .addOption(new Option('--all', 'every program and every check').implies(ALL))
    .option(
      '--against <checkout>',
      'another built Leister, which runs the shapes, or what --workloads names, and the check of waits',
      checkout,
    )
    .option('--minutes <n>', 'stop after this long, and report what has finished', minutes)
    .option('--out <file>', 'append each measurement to this JSONL file (default: a new one in the cache)')
    .option('--report <file>', 'measure nothing: print the tables of the last run in such a file')
    .option('--prepare', 'measure nothing: generate the data and compile the Java jobs')
    .addOption(
      new Option('--smoke', 'checksums only, at a tiny scale').implies({
        scale: 0.01,
        repeats: 1,
        programs: ['leister-1', 'leister-2'],
        checks: ['watchers', 'loop'],
      }),
    )
    .addHelpText(
      'after',
      '\nEnvironment: FLINK_HOME, JAVA_HOME, BYTEWAX_PYTHON, LEISTER_BENCH_CACHE.\n' +
        'Exit codes: 0 all results right (a missed target too), 1 a wrong result or a failure, 2 wrong usage.',
    )
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse();
  const options = command.opts();
  const againstOn = command.getOptionValueSource('workloads') === 'default' ? SHAPES : options.workloads;
  const programs = Object.keys(PROGRAMS).filter((name) =>
    name === 'other-2' ? options.against : options.programs.includes(name),
  );
  const smallScale = Number((options.scale / 10).toPrecision(12));
  const stormScale = Number((options.scale * 0.3).toPrecision(12));
  return { bytewaxScale: smallScale, stormScale, ...options, programs, againstOn, smallScale };
}

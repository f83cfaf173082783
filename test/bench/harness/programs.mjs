// The programs that are compared. `find` gives a program's version and commands, or says what is missing.
// `runs` lists its workloads.
import { once } from 'node:events';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { STORM_VERSION, stormJars } from '../../storm/cluster/jars.mjs';
import { bench, cache, cacheDir, digestOf, filesIn } from './places.mjs';
import { ask, execute } from './processes.mjs';
import { BASIC, QUERIES, WORKLOADS } from './workloads.mjs';

const peers = join(bench, 'peers');

const leister =
  (workers, ...checkout) =>
  () => ({
    commands: ({ workload, data, work }) => [
      [
        process.execPath,
        join(bench, 'harness/leister.mjs'),
        workload,
        data,
        work,
        String(workers),
        ...checkout,
      ],
    ],
  });

function other(_, { against }) {
  const commit = ask('git', '-C', against, 'describe', '--always', '--dirty');
  return { ...leister(2, against)(), version: commit && `the other checkout at ${commit}` };
}

const floor = () => ({
  commands: ({ workload, data, work }) => [
    [process.execPath, join(peers, 'floor/floor.mjs'), workload, data, join(work, 'floor.db')],
  ],
});

/** Compiles jobs against the jars in `lib`. `command` gives what runs one. */
async function javaJobs({ sources, resources = [], lib, product }, signal) {
  const { JAVA_HOME } = process.env;
  const [java, javac] = ['java', 'javac'].map((name) => (JAVA_HOME ? join(JAVA_HOME, 'bin', name) : name));
  const jdk = ask(javac, '-version');
  if (!jdk) return { missing: 'There is no javac. Put a JDK 17 on PATH, or set JAVA_HOME.' };

  const classes = cacheDir('classes', `${product.replace(' ', '-')}-${digestOf(sources)}`);
  const [jars, compiled] = [join(lib, '*'), join(classes, 'compiled')];
  if (!existsSync(compiled)) {
    await execute([javac, '-proc:none', '-cp', jars, '-d', classes, ...sources], signal);
    writeFileSync(compiled, '');
  }
  const jvm = [
    java,
    '-Xms4g',
    '-Xmx4g',
    '-XX:+UseParallelGC',
    '-cp',
    [classes, ...resources, jars].join(delimiter),
  ];
  return {
    version: `${product} on Java ${/javac (\S+)/.exec(jdk)?.[1]}`,
    command: (work, main, ...args) => [...jvm, `-Djava.io.tmpdir=${work}`, main, ...args],
  };
}

const flink = (variant) => async (signal) => {
  const lib = join(process.env.FLINK_HOME || join(cache, 'flink', 'pyflink'), 'lib');
  const version = existsSync(lib) && /flink-dist-(\S+)\.jar/.exec(readdirSync(lib).join(' '))?.[1];
  if (!version) {
    return {
      missing:
        `There is no Flink in ${lib}. Set FLINK_HOME to a folder that holds Flink 2.2's lib/, or run ` +
        `\`micromamba create -p ${join(cache, 'flink')} -c conda-forge --no-deps apache-flink-libraries=2.2\`.`,
    };
  }
  const sources = filesIn(join(peers, 'flink')).filter((file) => file.endsWith('.java'));
  const resources = [join(peers, 'flink'), join(bench, 'generators')];
  const jobs = await javaJobs({ sources, resources, lib, product: `Flink ${version}` }, signal);
  const mainOf = (workload) =>
    ({ words: 'FlinkTotals', keys: 'FlinkTotals', windows: 'FlinkWindows' })[workload] ?? 'FlinkNexmark';
  return {
    ...jobs,
    commands: ({ workload, data, work }) => [
      jobs.command(work, mainOf(workload), variant ?? workload, data, join(work, 'flink')),
    ],
  };
};

const storm = (variant) => async (signal) => {
  let lib;
  try {
    lib = await stormJars();
  } catch (error) {
    return { missing: error.message.split('\n')[0] };
  }
  const sources = [join(peers, 'StormWords.java')];
  const jobs = await javaJobs({ sources, lib, product: `Storm ${STORM_VERSION}` }, signal);
  return { ...jobs, commands: ({ data, work }) => [jobs.command(work, 'StormWords', variant, data, work)] };
};

async function freeAddresses(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const addresses = servers.map((server) => `127.0.0.1:${server.address().port}`);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return addresses;
}

// Python's threads share one lock, so Bytewax uses a second core through a second process.
const bytewax = (processes) => () => {
  const venv = join(cache, 'bytewax');
  const { BYTEWAX_PYTHON } = process.env;
  const probe = 'import bytewax, orjson, importlib.metadata as m; print(m.version("bytewax"))';
  for (const python of BYTEWAX_PYTHON ? [BYTEWAX_PYTHON] : [join(venv, 'bin', 'python'), 'python3']) {
    const version = ask(python, '-c', probe);
    if (!version) continue;
    return {
      version: `Bytewax ${version} on ${ask(python, '--version')}`,
      async commands({ workload, data, work, signal }) {
        await execute([python, '-m', 'bytewax.recovery', work, String(processes)], signal);
        const addresses = await freeAddresses(processes);
        const job = [python, join(peers, 'bytewax_jobs.py'), workload, data, work];
        return addresses.map((_, id) => [...job, String(id), ...addresses]);
      },
    };
  }
  return {
    missing:
      'Set BYTEWAX_PYTHON to a Python that has bytewax and orjson, or run ' +
      `\`python3 -m venv ${venv} && ${join(venv, 'bin', 'pip')} install bytewax==0.21.1 orjson\`.`,
  };
};

/** In the order of their turns, so that Leister's runs lie between its peers'. */
export const PROGRAMS = {
  floor: { find: floor, runs: BASIC },
  'leister-1': { find: leister(1), runs: BASIC },
  flink: { find: flink(), runs: [...BASIC, ...QUERIES] },
  'leister-2': { find: leister(2), runs: Object.keys(WORKLOADS) },
  'other-2': { find: other }, // The options say what it runs.
  'flink-combined': { find: flink('words-combined'), runs: ['words'] },
  'storm-trident': { find: storm('trident'), runs: ['words'] },
  'storm-acked': { find: storm('acked'), runs: ['words'] },
  'bytewax-1': { find: bytewax(1), runs: BASIC },
  'bytewax-2': { find: bytewax(2), runs: BASIC },
};

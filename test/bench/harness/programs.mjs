// The programs that are compared. `find` gives a program's version and commands, or says what is missing.
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { basename, delimiter, join } from 'node:path';
import { STORM_VERSION, stormJars } from '../../storm/cluster/jars.mjs';
import { baselines, bench, cache, cacheDir, digestOf } from './places.mjs';
import { ask, execute } from './processes.mjs';

const leister = (workers) => () => ({
  commands: ({ workload, data, work }) => [
    [process.execPath, join(bench, 'harness/leister.mjs'), workload, data, work, String(workers)],
  ],
});

const floor = () => ({
  commands: ({ workload, data, work }) => [
    [process.execPath, join(baselines, 'floor.mjs'), workload, data, join(work, 'floor.db')],
  ],
});

/** Compiles a job against the jars in `lib`. `command` gives what runs it. */
async function javaJob({ source, lib, product }, signal) {
  const { JAVA_HOME } = process.env;
  const [java, javac] = ['java', 'javac'].map((name) => (JAVA_HOME ? join(JAVA_HOME, 'bin', name) : name));
  const jdk = ask(javac, '-version');
  if (!jdk) return { missing: 'There is no javac. Put a JDK 17 on PATH, or set JAVA_HOME.' };

  const main = basename(source, '.java');
  const classes = cacheDir('classes', `${product.replace(' ', '-')}-${digestOf(source)}`);
  const jars = join(lib, '*');
  if (!existsSync(join(classes, `${main}.class`)))
    await execute([javac, '-proc:none', '-cp', jars, '-d', classes, source], signal);
  const jvm = [java, '-Xms4g', '-Xmx4g', '-XX:+UseParallelGC', '-cp', classes + delimiter + jars];
  return {
    version: `${product} on Java ${/javac (\S+)/.exec(jdk)?.[1]}`,
    command: (work, ...args) => [...jvm, `-Djava.io.tmpdir=${work}`, main, ...args],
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
  const source = join(baselines, 'FlinkJobs.java');
  const job = await javaJob({ source, lib, product: `Flink ${version}` }, signal);
  return {
    ...job,
    commands: ({ workload, data, work }) => [
      job.command(work, variant ?? workload, data, join(work, 'flink')),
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
  const source = join(bench, 'jobs/StormWords.java');
  const job = await javaJob({ source, lib, product: `Storm ${STORM_VERSION}` }, signal);
  return { ...job, commands: ({ data, work }) => [job.command(work, variant, data, work)] };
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
        const job = [python, join(bench, 'jobs/bytewax_jobs.py'), workload, data, work];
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
  floor: { find: floor },
  'leister-1': { find: leister(1) },
  flink: { find: flink() },
  'leister-2': { find: leister(2) },
  'flink-combined': { find: flink('words-combined'), only: 'words' },
  'storm-trident': { find: storm('trident'), only: 'words' },
  'storm-acked': { find: storm('acked'), only: 'words' },
  'bytewax-1': { find: bytewax(1) },
  'bytewax-2': { find: bytewax(2) },
};

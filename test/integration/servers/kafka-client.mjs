// Kafka's client is a native addon and an optional peer, so it is installed outside the checkout and found
// through NODE_PATH.
import { execFile, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

const CACHE = join(tmpdir(), 'leister-test-cache');
const CLIENT = '@confluentinc/kafka-javascript@1.9.0';
const LIBRDKAFKA = 'librdkafka=2.14';

const run = (command, args, options) =>
  promisify(execFile)(command, args, { maxBuffer: 1 << 26, ...options });

/** Returns a node_modules folder that holds the client. */
export async function installKafkaClient() {
  const folder = join(CACHE, `kafka-client-${CLIENT.split('@').at(-1)}-abi${process.versions.modules}`);
  if (!existsSync(folder)) {
    await mkdir(CACHE, { recursive: true });
    const work = await mkdtemp(`${folder}-partial-`);
    try {
      await writeFile(join(work, 'package.json'), '{ "private": true }');
      // The prebuilt binary comes from GitHub, which a machine behind a package mirror may not reach.
      const build = spawnSync('micromamba', ['--version']).status === 0 ? await buildSettings() : {};
      // Under `npm run`, npm's own variables would point the install at the checkout.
      const inherited = Object.entries(process.env).filter(([name]) => !/^npm_.*prefix$/i.test(name));
      const env = { ...Object.fromEntries(inherited), ...build };
      await run('npm', ['install', '--no-audit', '--no-fund', CLIENT], { cwd: work, env });
      await run(process.execPath, ['-e', 'require("@confluentinc/kafka-javascript")'], { cwd: work });
      await rename(work, folder);
    } catch (error) {
      if (!existsSync(folder)) throw error;
    } finally {
      await rm(work, { recursive: true, force: true });
    }
  }
  return join(folder, 'node_modules');
}

/** Installs conda-forge's librdkafka, and returns the variables that make the addon build against it. */
async function buildSettings() {
  const prefix = join(CACHE, LIBRDKAFKA.replace('=', '-'));
  if (!existsSync(join(prefix, 'installed'))) {
    await rm(prefix, { recursive: true, force: true });
    await run('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', LIBRDKAFKA]);
    await writeFile(join(prefix, 'installed'), '');
  }
  const node = dirname(dirname(process.execPath));
  return {
    CKJS_LINKING: 'dynamic',
    BUILD_LIBRDKAFKA: '0',
    npm_config_build_from_source: 'true',
    ...(existsSync(join(node, 'include/node/node.h')) && { npm_config_nodedir: node }),
    CPLUS_INCLUDE_PATH: `${prefix}/include:${prefix}/include/librdkafka`,
    CXXFLAGS: '-O0',
    LDFLAGS: `-L${prefix}/lib -Wl,-rpath,${prefix}/lib`,
    JOBS: '2',
  };
}

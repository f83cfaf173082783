// The Nodes that the package is installed on, each with the environment of a user's shell.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { root } from '../support/files.ts';

const CACHE = join(tmpdir(), 'leister-package-tests');
const SQLITE_BINARY = 'build/Release/better_sqlite3.node';

/** Runs a command that must succeed, and gives what it printed. */
export async function run(command: string, args: string[], options = {}) {
  try {
    return await promisify(execFile)(command, args, { maxBuffer: 2 ** 26, ...options });
  } catch (cause: any) {
    throw new Error(`${cause.message}\n${cause.stdout}`, { cause });
  }
}

async function fromCondaForge(spec: string) {
  const prefix = join(CACHE, spec.replace('=', '-'));
  if (!existsSync(join(prefix, 'bin/npm'))) {
    await run('micromamba', [
      'create',
      '-qy',
      '-p',
      prefix,
      '--override-channels',
      '-c',
      'conda-forge',
      spec,
    ]);
  }
  return runtime(join(prefix, 'bin/node'));
}

export type Runtime = Awaited<ReturnType<typeof runtime>>;

export const thisNode = () => runtime(process.execPath);
export const node20 = () => (process.version.startsWith('v20.') ? thisNode() : fromCondaForge('nodejs=20'));
export const newestNode = () => fromCondaForge('nodejs');

/** What npm and the test runner have added would point a child at this checkout. */
function usersEnvironment(node: string) {
  const added =
    /^(npm_(?!config_)|npm_config_((local_|global_)?prefix|node_gyp)$|VITEST|(NODE|NODE_ENV|NODE_PATH|INIT_CWD|FORCE_COLOR)$)/;
  const path = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const prefix = dirname(dirname(node));
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !added.test(name))),
    ...(existsSync(join(prefix, 'include/node/node.h')) && { npm_config_nodedir: prefix }),
    PATH: [dirname(node), ...path].join(delimiter),
    npm_config_prefer_offline: 'true',
    npm_config_loglevel: 'error',
    NEXT_TELEMETRY_DISABLED: '1',
  };
}

/**
 * SQLite takes minutes to compile, and an install from git does it twice. So it is compiled at most once for
 * each Node, without optimisation, and later installs find that binary as a local prebuild.
 */
async function runtime(node: string) {
  const abi = (await run(node, ['-p', 'process.versions.modules'])).stdout.trim();
  const prebuilds = join(CACHE, `prebuilds-${abi}`);
  mkdirSync(prebuilds, { recursive: true });

  async function keepSqliteOf(project: string) {
    const folder = join(project, 'node_modules/better-sqlite3');
    const { version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const name = `better-sqlite3-v${version}-node-v${abi}-${process.platform}-${process.arch}.tar.gz`;
    if (existsSync(join(prebuilds, name))) return;
    const partial = join(CACHE, `${name}.${crypto.randomUUID()}`);
    await run('tar', ['-czf', partial, '-C', folder, SQLITE_BINARY]);
    renameSync(partial, join(prebuilds, name));
  }
  if (abi === process.versions.modules) await keepSqliteOf(root);

  const env = () => ({
    ...usersEnvironment(node),
    ...(readdirSync(prebuilds).length === 0 && { npm_config_build_from_source: 'true' }),
    npm_config_better_sqlite3_local_prebuilds: prebuilds,
    CFLAGS: '-O0',
    CXXFLAGS: '-O0',
  });
  return { node, env, keepSqliteOf };
}

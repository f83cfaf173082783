// Decides what becomes of each import: bundled, copied as a package, left to the Supervisor, or left out.
import { isBuiltin } from 'node:module';
import { dirname, extname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { OnResolveArgs, OnResolveResult, Plugin, PluginBuild } from 'esbuild';
import { manifestOf, needsOf, upwards, type Packages } from './packages.ts';

export interface Needs {
  /** The user's module. */
  readonly program: string;
  /** The folder in `stores/` of the server that holds the state. */
  readonly store: string | undefined;
  /** A file sink takes its lock through SQLite. Nothing else on a cluster uses it. */
  readonly locksFiles: boolean;
  /** `leister` imports the S3 client only for an `s3://` target. */
  readonly usesS3?: boolean;
  /** Packages that the Supervisors have. */
  readonly external: readonly string[];
}

/** The folder of this copy's modules. */
const HOME: string = fileURLToPath(new URL('../../../', import.meta.url));
export const ownModule = (name: string): string => join(HOME, name + extname(import.meta.url));

const SQLITE = 'better-sqlite3';
const S3 = '@aws-sdk/client-s3';
/** Marks the lookups that the plugin itself asks for. */
const INNER = Symbol();
const STORE_SERVER = /[\\/]stores[\\/](\w+)[\\/]server\.[jt]s$/;
const IN_PACKAGE = /^(.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+))[\\/]/;

const packageFolder = (file: string): string | undefined => IN_PACKAGE.exec(file)?.[1];
const packageName = (specifier: string): string => /^(@[^/]+\/)?[^/]*/.exec(specifier)![0];

/** `isOwn` tells whether a bundled file is Leister's, or a dependency's of it. */
export function importsPlugin(
  needs: Needs,
  packages: Packages,
): { plugin: Plugin; isOwn(file: string): boolean } {
  const own = manifestOf(dirname(HOME)) as { exports: object; peerDependencies?: object };
  // Leister's plain dependencies are known to bundle well, and are smaller that way.
  const ownFolders = new Set([HOME]);
  const isOwn = (file: string): boolean => [...ownFolders].some((folder) => file.startsWith(folder));

  async function resolve(build: PluginBuild, args: OnResolveArgs): Promise<OnResolveResult | undefined> {
    const { path, kind, importer } = args;
    if (args.pluginData === INNER || isBuiltin(path) || kind === 'entry-point') return undefined;
    if (args.namespace === 'required') return { path, external: true };
    const name = packageName(path);
    if (needs.external.includes(name)) return { path, external: true };
    if (name === 'leister' && `.${path.slice(name.length)}` in own.exports && !path.endsWith('.json')) {
      // As under `leister run`, it means the copy that is running.
      return { path: ownModule(path.slice(name.length + 1) || 'index') };
    }
    const find = (resolveDir: string): ReturnType<PluginBuild['resolve']> =>
      build.resolve(path, { kind, resolveDir, pluginData: INNER });

    if (!isOwn(importer)) {
      const found = await find(args.resolveDir);
      // The bundler tries again, and knows when a failure is caught.
      if (found.errors.length > 0) return undefined;
      return packageFolder(found.path) === packageFolder(importer) ? undefined : copied(found.path);
    }
    const store = STORE_SERVER.exec(join(args.resolveDir, path))?.[1];
    const isUnused = (name === SQLITE && !needs.locksFiles) || (name === S3 && !needs.usesS3);
    if ((store && store !== needs.store) || isUnused) {
      return { path: store ? `the ${store} store` : name, namespace: 'left-out' };
    }
    if (name !== SQLITE && !(name in (own.peerDependencies ?? {}))) {
      const folder = path.startsWith('.') ? undefined : packageFolder((await find(args.resolveDir)).path);
      if (folder) ownFolders.add(folder + sep);
      return undefined;
    }
    for (const folder of [args.resolveDir, dirname(needs.program), process.cwd()]) {
      const found = await find(folder);
      if (found.errors.length === 0) return copied(found.path);
    }
    return { errors: [{ text: `It needs the package "${name}". Run: npm install ${name}`, detail: 'peer' }] };
  }

  /** `undefined` for what is bundled: the user's own files, and packages that Node alone could not run. */
  function copied(file: string): OnResolveResult | undefined {
    const [, folder, name] = IN_PACKAGE.exec(file) ?? [];
    if (!folder || file.startsWith(HOME)) return undefined;
    if (/\.[cm]?tsx?$/.test(file) || needsOf(manifestOf(folder)).includes('leister')) return undefined;
    const place = packages.add(name!.replace(sep, '/'), folder);
    const path = `./${place}/${relative(folder, file).replaceAll(sep, '/')}`;
    const type = upwards(dirname(file)).map(manifestOf).find(Boolean)?.type;
    const isModule = file.endsWith('.mjs') || (file.endsWith('.js') && type === 'module');
    // Through `require`, every name of a CommonJS module can be imported, not only those that Node detects.
    return isModule ? { path, external: true } : { path, namespace: 'required' };
  }

  const plugin: Plugin = {
    name: 'imports',
    setup(build) {
      build.onResolve({ filter: /./ }, (args) => resolve(build, args));
      build.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
        contents: `module.exports = require(${JSON.stringify(path)});`,
      }));
      build.onLoad({ filter: /./, namespace: 'left-out' }, ({ path }) => {
        const fail = `throw new Error(${JSON.stringify(`This program was submitted without ${path}.`)});`;
        // SQLite is imported whether or not it is used. The others are imported when they are needed.
        return { contents: path === SQLITE ? `export default class { constructor() { ${fail} } }` : fail };
      });
    },
  };
  return { plugin, isOwn };
}

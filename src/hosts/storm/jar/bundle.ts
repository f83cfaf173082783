// A user's program, with this copy of Leister and all that they import, as the files that a task runs.
import { basename, dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { BuildFailure, Message, OutputFile } from 'esbuild';
import { LeisterError } from '../../../base/errors.ts';
import { loadPeer } from '../../../io/peer.ts';
import { BUNDLE_FILE } from '../description.ts';
import { importsPlugin, ownModule, type Needs } from './imports.ts';
import { Packages } from './packages.ts';
import { placesPlugin } from './places.ts';

export interface Bundle {
  readonly files: ReadonlyMap<string, Uint8Array>;
  /** The packages that hold compiled addons. */
  readonly native: readonly string[];
  /** The user's modules that ask for their own path. */
  readonly placed: readonly string[];
}

// As under `leister run`, no tsconfig.json is read.
const LANGUAGE = { target: 'node20.15', tsconfigRaw: { compilerOptions: { experimentalDecorators: true } } };
const REQUIRE = `import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);`;

export async function bundle(needs: Needs): Promise<Bundle> {
  const esbuild = await loadPeer<typeof import('esbuild')>('esbuild', 'Submitting', () => import('esbuild'));
  const packages = new Packages(needs.external);
  const imports = importsPlugin(needs, packages);
  const placed: string[] = [];
  const onAsked = (path: string): void => void (imports.isOwn(path) || placed.push(path));
  const folder = dirname(needs.program);
  let outputs;
  try {
    ({ outputFiles: outputs } = await esbuild.build({
      ...LANGUAGE,
      stdin: {
        // The program is loaded by the task, which can then report a failure to load it.
        contents:
          `import { runStormTask } from ${JSON.stringify(ownModule('run/storm/task'))};\n` +
          `runStormTask(() => import(${JSON.stringify(needs.program)}).then((module) => module.default));`,
        resolveDir: folder,
      },
      absWorkingDir: folder,
      outdir: folder,
      entryNames: basename(BUNDLE_FILE, '.mjs'),
      outExtension: { '.js': '.mjs' },
      write: false,
      bundle: true,
      splitting: true,
      keepNames: true,
      format: 'esm',
      platform: 'node',
      // Only what Node itself would choose, and no "module" builds.
      conditions: [],
      mainFields: ['main'],
      ignoreAnnotations: true,
      banner: { js: REQUIRE },
      sourcemap: 'linked',
      sourcesContent: false,
      logLevel: 'silent',
      plugins: [imports.plugin, placesPlugin(LANGUAGE, onAsked)],
    }));
  } catch (cause) {
    const { errors } = cause as Partial<BuildFailure>;
    if (!errors) throw cause;
    const problems = new Set(errors.map((error) => problemOf(error, folder)));
    throw new LeisterError('BAD_MODULE', `Cannot bundle the program. ${[...problems].join('\n')}`, { cause });
  }
  const files = new Map([...outputs.map(fileOf), ...packages.files()]);
  const native = [...files.keys()].flatMap(
    (path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)\/.*\.node$/.exec(path)?.[1] ?? [],
  );
  return { files, native: [...new Set(native)].sort(), placed: placed.sort() };
}

/** A source map gets full URLs, so that a stack names the files as they are here. */
function fileOf({ path, contents, text }: OutputFile): [string, Uint8Array] {
  if (!path.endsWith('.map')) return [basename(path), contents];
  const map = JSON.parse(text) as { sources: string[] };
  const sources = map.sources.map((source) => new URL(source, pathToFileURL(path)).href);
  return [basename(path), Buffer.from(JSON.stringify({ ...map, sources }))];
}

function problemOf({ text, location, detail }: Message, folder: string): string {
  if (detail === 'peer' || !location) return text;
  const advice = text.startsWith('Could not resolve')
    ? ' Install it, or name its package with --external if the Supervisors have it.'
    : text.includes('".node" files')
      ? ' An addon must be in a package under node_modules.'
      : '';
  return `${resolve(folder, location.file)}:${location.line}: ${text}.${advice}`;
}

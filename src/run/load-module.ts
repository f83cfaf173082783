// Imports a user's module with no build step, and explains why when that fails.
import { lstatSync, mkdirSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { extname, isAbsolute, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { codeOf, isLeisterError, LeisterError, messageOf, refuse } from '../base/errors.ts';
import { HOME, ownModule } from '../base/home.ts';
import { isError } from '../base/realm.ts';
import { option } from '../base/spelling.ts';
import { shown } from '../connectors/files/paths.ts';
import { importAtRunTime, refuseInBundle } from '../io/own-files.ts';
import { findPeersFrom } from '../io/peer.ts';

type Exports = Record<string, unknown>;

const EXTENSIONS = ['.ts', '.mts', '.js', '.mjs'];
const ENTRIES = {
  leister: 'index',
  'leister/core': 'core',
  'leister/testing': 'testing',
  'leister/postgres': 'postgres',
  'leister/mysql': 'mysql',
  'leister/hbase': 'hbase',
  'leister/redis': 'redis',
  'leister/kafka': 'kafka',
  'leister/parquet': 'parquet',
};

// As with `import`, a file is run once a thread.
const loaded = new Map<string, Promise<Exports>>();

/** The default export of a `.ts`, `.mts`, `.js` or `.mjs` file, or `undefined` if it has none. */
export async function loadModule(url: URL): Promise<unknown> {
  await refuseInBundle();
  const { path, source } = readModule(url);
  findPeersFrom(path);
  const pending = loaded.get(path) ?? importFile(path, source);
  loaded.set(path, pending);
  try {
    return (await pending)['default'];
  } catch (error) {
    loaded.delete(path);
    throw explain(path, error);
  }
}

function readModule(url: URL): { path: string; source: string } {
  if (url.protocol !== 'file:')
    refuse('USAGE', `Cannot load ${url.href}: the URL of a module must start with "file:".`);
  const path = fileURLToPath(url);
  if (!EXTENSIONS.includes(extname(path))) {
    refuse(
      'USAGE',
      `Cannot load ${shown(path)}: a program is a .ts, .mts, .js or .mjs file. ` +
        `To name its input, use ${option('args')}, as in ${option({ args: { input: 'FILE' } })}.`,
    );
  }
  try {
    return { path: realpathSync(path), source: readFileSync(path, 'utf8') };
  } catch (cause) {
    const why = codeOf(cause) === 'ENOENT' ? 'there is no such file' : messageOf(cause);
    throw new LeisterError('BAD_MODULE', `Cannot load ${shown(path)}: ${why}. Check the path.`, { cause });
  }
}

async function importFile(path: string, source: string): Promise<Exports> {
  // Node's own import is faster, and gives an application the very instance that it imported itself.
  if (path.endsWith('js') && findsThisCopy(path)) {
    try {
      return (await importAtRunTime(pathToFileURL(path).href)) as Exports;
    } catch (error) {
      if (!failedBeforeRunning(error)) throw error;
    }
  }
  const cache = cacheFolder();
  try {
    return await compileAndRun(path, source, cache);
  } catch (error) {
    const diskFull = ['ENOSPC', 'EDQUOT', 'EFBIG'].includes(codeOf(error) ?? '');
    if (!cache || !diskFull) throw error;
    return compileAndRun(path, source, false);
  }
}

function findsThisCopy(path: string): boolean {
  try {
    return createRequire(path).resolve('leister') === fileURLToPath(ownModule('index'));
  } catch {
    return false;
  }
}

/** The compiler can import what Node cannot, such as a `.ts` file, and says where a syntax error is. */
function failedBeforeRunning(error: unknown): boolean {
  if (!isError(error) || placeOf(error) !== undefined) return false;
  return (
    error instanceof SyntaxError || /^ERR_(MODULE|UNKNOWN|UNSUPPORTED|IMPORT)_/.test(codeOf(error) ?? '')
  );
}

async function compileAndRun(path: string, source: string, fsCache: string | false): Promise<Exports> {
  const { createJiti } = (await importAtRunTime('jiti')) as typeof import('jiti');
  const virtualModules = {};
  for (const [name, file] of Object.entries(ENTRIES)) {
    // A getter, so that an entry is loaded only when it is imported.
    Object.defineProperty(virtualModules, name, { enumerable: true, get: () => importEntry(name, file) });
  }
  // With `interopDefault` every imported name is read through a proxy, which slows a hot loop many times.
  const jiti = createJiti(path, { interopDefault: false, tryNative: false, fsCache, virtualModules });
  return (await jiti.evalModule(source, { filename: path, async: true, forceTranspile: true })) as Exports;
}

/** Compiled code would read a misspelt import as `undefined`, so names that are missing throw. */
async function importEntry(name: string, file: string): Promise<Exports> {
  const entry = (await importAtRunTime(ownModule(file).href)) as Exports;
  const missing = new Proxy(Object.prototype, {
    get(target, field) {
      if (typeof field === 'symbol' || field in target || ['then', '__esModule', 'toJSON'].includes(field)) {
        return Reflect.get(target, field) as unknown;
      }
      refuse('BAD_MODULE', `"${name}" has no export named "${field}".`);
    },
  });
  return Object.setPrototypeOf({ ...entry }, missing) as Exports;
}

/** Compiled code is run from here, so it must be a folder that no other user can write. */
function cacheFolder(): string | false {
  const uid = process.getuid?.();
  const folder = join(tmpdir(), `leister-compiled-${uid ?? 'modules'}`);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const stats = lstatSync(folder);
    const isPrivate = uid === undefined || (stats.uid === uid && (stats.mode & 0o077) === 0);
    return stats.isDirectory() && isPrivate ? folder : false;
  } catch {
    return false;
  }
}

function explain(path: string, cause: unknown): LeisterError {
  const message = messageOf(cause);
  const syntax = /^ParseError: ([^]*?)\.?\s*\n (.+):(\d+):(\d+)$/.exec(message);
  const place = syntax ? `${shown(syntax[2]!)}:${syntax[3]}:${Number(syntax[4]) + 1}` : placeOf(cause);
  const why = syntax ? `Syntax error: ${syntax[1]}.` : message.replace(/\nRequire stack:[^]*/, '.');
  const inFile = place?.startsWith(`${shown(path)}:`);
  const where = inFile ? place : shown(path) + (place ? `, because of ${place}` : '');
  const advice = codeOf(cause) === 'MODULE_NOT_FOUND' ? ' Check the import, or install the package.' : '';
  const code = isLeisterError(cause) ? cause.code : 'BAD_MODULE';
  return new LeisterError(code, `Cannot load ${where}: ${why}${advice}`, { cause });
}

// With a function's name, without one, and the line that Node puts above a failed import's message.
const FRAMES = [/^\s+at .*? \((.+):(\d+):\d+\)$/, /^\s+at (?:async )?(.+):(\d+):\d+$/, /^(file:.+):(\d+)$/];

/** The innermost `file:line` of a stack that is the user's own. Columns do not survive compiling. */
function placeOf(error: unknown): string | undefined {
  const stack = isError(error) ? (error.stack ?? '') : '';
  for (const line of stack.split('\n')) {
    const frame = FRAMES.map((pattern) => pattern.exec(line)).find(Boolean);
    if (!frame) continue;
    const file = frame[1]!.startsWith('file:') ? fileURLToPath(frame[1]!) : frame[1]!;
    if (isAbsolute(file) && !file.startsWith(fileURLToPath(HOME!)) && !file.includes('node_modules')) {
      return `${shown(file)}:${frame[2]}`;
    }
  }
  return undefined;
}

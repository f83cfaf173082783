// For Jest's `setupFiles`. Jest cannot `require` an ES module, so this compiles Leister's as they are needed, whatever
// transforms the project has. They run in the test's own realm, so that rows and results are of the test's classes.
/* eslint-disable @typescript-eslint/no-require-imports */
const { existsSync, readFileSync } = require('node:fs') as typeof import('node:fs');
const { createRequire, isBuiltin } = require('node:module') as typeof import('node:module');
const { dirname, join } = require('node:path') as typeof import('node:path');
const { fileURLToPath } = require('node:url') as typeof import('node:url');
const { createJiti } = require('jiti') as typeof import('jiti');

declare const jest: { doMock(path: string, factory: () => unknown): void };

const root = dirname(__dirname);
const compiler = createJiti(__filename, { interopDefault: false });
const loaded = new Map<string, object>();

function isOfModulePackage(path: string): boolean {
  const folder = dirname(path);
  const manifest = join(folder, 'package.json');
  if (!existsSync(manifest)) return folder !== path && isOfModulePackage(folder);
  return (JSON.parse(readFileSync(manifest, 'utf8')) as { type?: string }).type === 'module';
}

/** What an `import` in the file `from` gives. Jest loads all that is not an ES module. */
function importFrom(from: string, specifier: string): unknown {
  const required = createRequire(from);
  const name = specifier.startsWith('file:') ? fileURLToPath(specifier) : specifier;
  const path = isBuiltin(name) ? name : required.resolve(name);
  if (path.endsWith('.mjs') || (path.endsWith('.js') && isOfModulePackage(path))) return load(path);
  const exported = required(path) as { __esModule?: boolean };
  return exported.__esModule ? exported : Object.create(exported, { default: { value: exported } });
}

function load(filename: string): object {
  if (loaded.has(filename)) return loaded.get(filename)!;
  const code = compiler.transform({ filename, source: readFileSync(filename, 'utf8') });
  const run = new Function(`return (exports, require, jitiImport) => {${code}\n}\n//# sourceURL=${filename}`);
  const [exports, importHere] = [{}, (specifier: string): unknown => importFrom(filename, specifier)];
  loaded.set(filename, exports);
  try {
    run()(exports, importHere, importHere);
  } catch (error) {
    loaded.delete(filename);
    throw error;
  }
  return exports;
}

// `checkRecovery` swaps `Date` for a moment. Jest would take it for the test's own, empty it at the end, and warn.
Object.defineProperty(Date, Symbol.for('$$jest-protect-from-deletion'), {
  value: [],
  configurable: true,
  writable: true,
});

const manifest = require(join(root, 'package.json')) as { exports: Record<string, { default?: string }> };
for (const { default: file } of Object.values(manifest.exports))
  if (file) jest.doMock(join(root, file), () => load(join(root, file)));

// Joins the modules that every run loads into a few files. Node takes about a millisecond to find and link each
// module, and does so again in each worker thread.
import fs from 'node:fs';
import { dirname, join, posix, relative, sep } from 'node:path';
import { build, transform } from 'esbuild';

/** Each bundle holds what its roots import at once, but for what an earlier bundle has. */
const BUNDLES = {
  'core.bundle.js': ['core.js', 'hosts/local/thread.js'],
  'pipeline.bundle.js': ['index.js', 'run/load-module.js'],
  'thread.bundle.js': ['run/pipeline/thread.js'],
  'cli.bundle.js': ['cli/main.js'],
  'run.bundle.js': ['cli/commands/run.js'],
};
/** These take nothing that an application may load, or its bundle would hold the whole command line. */
const OF_COMMANDS = ['cli.bundle.js', 'run.bundle.js'];
/** Libraries that are joined too. The others are imported from where they are installed. */
const JOINED = [
  'fastest-levenshtein',
  'long',
  'luxon',
  'p-queue',
  'sorted-btree',
  'sorted-btree/extended/diffAgainst.js',
  'tinyglobby',
];

/** It stays a file of its own, since it knows a bundle by its own URL. */
const HOME = 'base/home.js';

const OPTIONS = { bundle: true, format: 'esm', platform: 'node', target: 'node20.15', write: false };

/**
 * Writes the modules of the folder `from` to the folder `to`. One that goes into a bundle leaves a file that
 * exports its names from there, so that each module can still be imported by its path, and exists once.
 */
export async function bundle(from, to) {
  const names = fs
    .readdirSync(from, { recursive: true })
    .filter((path) => path.endsWith('.js'))
    .map((path) => path.replaceAll(sep, '/'));
  const modules = await survey(from, names);
  const libraries = new Set();
  const ofApplications = new Set(names.filter((name) => !name.includes('/') && name !== 'bin.js'));
  for (const name of ofApplications) for (const next of modules.get(name).reaches) ofApplications.add(next);
  for (const [file, roots] of Object.entries(BUNDLES)) {
    const claim = (name) => {
      const module = modules.get(name);
      if (module.bundle || name === HOME) return;
      if (OF_COMMANDS.includes(file) && ofApplications.has(name)) return;
      module.bundle = file;
      module.imports.forEach(claim);
    };
    roots.forEach(claim);
    const { code, inputs } = await link(from, modules, file);
    fs.writeFileSync(join(to, file), code);
    for (const input of inputs) {
      const folder = /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0];
      if (folder) libraries.add(join(from, folder));
    }
  }
  for (const [name, module] of modules) {
    const code = module.bundle ? standIn(module, posix.dirname(name)) : codeOf(join(from, name));
    fs.mkdirSync(dirname(join(to, name)), { recursive: true });
    fs.writeFileSync(join(to, name), code);
  }
  return [...libraries].sort();
}

const { peerDependencies } = JSON.parse(fs.readFileSync(new URL('package.json', import.meta.url), 'utf8'));

/**
 * For an application's bundler. It heeds a comment only at the start of an import, where the compiler puts its helper.
 * And it fails at an import of a package that is not installed, unless that is inside a `try`.
 */
function codeOf(path) {
  return fs
    .readFileSync(path, 'utf8')
    .replace(/(__rewriteRelativeImportExtension\()\s*(\/\* webpackIgnore: true \*\/)/g, '$2 $1')
    .replace(/\bimport\('((?:@[^/']+\/)?[^/']+)[^']*'\)/g, (call, name) =>
      name in peerDependencies
        ? `(async () => { try { return await ${call}; } catch (error) { throw error; } })()`
        : call,
    );
}

/** By name, what each module exports and which others it imports at once, and which at any time. */
async function survey(from, names) {
  const { metafile } = await build({
    ...OPTIONS,
    absWorkingDir: from,
    entryPoints: names.map((name) => `./${name}`),
    outdir: 'unused',
    splitting: true,
    packages: 'external',
    metafile: true,
  });
  const outputs = new Map(Object.values(metafile.outputs).map((output) => [output.entryPoint, output]));
  return new Map(
    names.map((name) => {
      const own = metafile.inputs[name].imports.filter(({ external }) => !external);
      const imports = own.filter(({ kind }) => kind === 'import-statement').map(({ path }) => path);
      const id = name.slice(0, -3).replace(/\W/g, '_');
      return [
        name,
        { id, imports, reaches: own.map(({ path }) => path), exports: outputs.get(name).exports },
      ];
    }),
  );
}

function standIn({ id, exports, bundle }, folder) {
  const names = exports.map((name) => `${id}$${name} as ${name}`);
  return `export { ${names.join(', ')} } from './${posix.relative(folder, bundle)}';\n`.replace(
    './../',
    '../',
  );
}

async function link(from, modules, file) {
  const nameOf = (path) => relative(from, path).replaceAll(sep, '/');
  const members = [...modules].filter(([, { bundle }]) => bundle === file);
  // Copies are exported, because V8 folds a constant into optimised code only if it is not exported itself.
  const contents = members.flatMap(([name, { id, exports }]) => [
    `import * as ${id} from './${name}';`,
    ...exports.map((exported) => `export const ${id}$${exported} = ${id}.${exported};`),
  ]);
  const setup = ({ onResolve, onLoad }) => {
    onResolve({ filter: /./ }, ({ path, kind, resolveDir }) => {
      if (nameOf(resolveDir).startsWith('..')) return undefined;
      if (path.endsWith('.bundle.js')) return { path, external: true };
      const isLater = kind === 'dynamic-import';
      if (!path.startsWith('.')) return JOINED.includes(path) && !isLater ? undefined : { external: true };
      const name = nameOf(join(resolveDir, path));
      return isLater || !modules.get(name).bundle ? { path: `./${name}`, external: true } : undefined;
    });
    // It would look for picomatch from its own URL, which a CommonJS bundle lacks. tinyglobby brings its own.
    onLoad({ filter: /node_modules[\\/]fdir[\\/]/ }, ({ path }) => ({
      contents: fs.readFileSync(path, 'utf8').replace('createRequire(import.meta.url)', 'undefined'),
    }));
    onLoad({ filter: /\.js$/ }, ({ path }) => {
      const module = modules.get(nameOf(path));
      if (!module) return undefined;
      if (module.bundle !== file) return { contents: standIn(module, '.') };
      const code = codeOf(path);
      // `withConstants` goes by the start of a line, and would change such a text. The compiler's own begin with "_".
      if (/^var [^_]/m.test(code)) throw new Error(`A line of ${path} starts with "var". Indent it.`);
      return { contents: code };
    });
  };
  const { outputFiles, metafile } = await build({
    ...OPTIONS,
    absWorkingDir: from,
    stdin: { contents: contents.join('\n'), resolveDir: from },
    metafile: true,
    define: { 'import.meta': 'IMPORT_META' },
    plugins: [{ name: 'modules', setup }],
  });
  const [{ text }] = outputFiles;
  if (text.includes('IMPORT_META'))
    throw new Error(`A module of ${file} asks import.meta. Use src/base/home.ts.`);
  return { code: await withConstants(text), inputs: Object.keys(metafile.inputs) };
}

/** esbuild declares all that is at the top with `var`, which V8 must read again at each use. */
async function withConstants(code) {
  const declare = (variables) =>
    code.replace(/^var ([\w$]+) = /gm, (line, name) => (variables.has(name) ? line : `const ${name} = `));
  const { warnings } = await transform(declare(new Set()), { format: 'esm', logLimit: 0 });
  const assigned = warnings.filter(({ id }) => id === 'assign-to-constant');
  return declare(new Set(assigned.map(({ text }) => /"(.+)"/.exec(text)[1])));
}

// Loads the clients that are optional peer dependencies.
import { createRequire } from 'node:module';
import { isAbsolute, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { codeOf, LeisterError, messageOf, refuse } from '../base/errors.ts';
import { HOME } from '../base/home.ts';
import { importAtRunTime } from './own-files.ts';

const programs = new Set<string>();

/** Peers are also looked for from this file, since Leister may be installed outside its project. */
export function findPeersFrom(path: string): void {
  programs.add(path);
}

/**
 * Gives a package's default export, or its namespace if it has none. `load` is `() => import('name')`, written out
 * so that a bundler sees it. `purpose` starts a sentence, as in "PostgreSQL". `file` is for a module inside the package,
 * as in `/src/delta.js`.
 */
export async function loadPeer<T>(
  name: string,
  purpose: string,
  load: () => Promise<unknown>,
  file = '',
): Promise<T> {
  try {
    const loaded = await load().then(contentOf, (error: unknown) => {
      // A client may not survive bundling: an ES module has no `require`, and an addon is left behind.
      if (HOME && !isMissing(error, name)) throw error;
    });
    if (loaded) return loaded as T;
    const path = resolveInProject(name + file);
    if (path) return contentOf(await importAtRunTime(pathToFileURL(path).href)) as T;
  } catch (cause) {
    throw new LeisterError(
      'MISSING_PEER',
      `${purpose} needs the package "${name}", which is installed but does not load: ` +
        `${messageOf(cause).split('\n')[0]}\nInstall it again: npm install ${name}`,
      { cause },
    );
  }
  refuse('MISSING_PEER', `${purpose} needs the package "${name}". Run: npm install ${name}`);
}

/** `undefined` for the empty module that Next.js's webpack puts in the place of a peer that is not installed. */
function contentOf(module: unknown): unknown {
  const content = (module as { default?: unknown }).default ?? module;
  return typeof content === 'function' || Object.keys(content as object).length > 0 ? content : undefined;
}

function isMissing(error: unknown, name: string): boolean {
  return /^(ERR_)?MODULE_NOT_FOUND$/.test(codeOf(error) ?? '') && messageOf(error).includes(`'${name}'`);
}

function resolveInProject(name: string): string | undefined {
  const bundle = HOME ? [] : process.argv.slice(1, 2).filter(isAbsolute);
  for (const from of [...programs, ...bundle, join(process.cwd(), 'package.json')]) {
    try {
      return createRequire(from).resolve(name);
    } catch (error) {
      if (!isMissing(error, name)) throw error;
    }
  }
  return undefined;
}

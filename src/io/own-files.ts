// What needs Leister's own files at run time, which an application's bundle does not bring along.
import { existsSync } from 'node:fs';
import { refuse } from '../base/errors.ts';
import { HOME, ownModule, UNBUNDLE } from '../base/home.ts';

/** An `import` that bundlers leave as it is. */
export function importAtRunTime(specifier: string): Promise<unknown> {
  return import(/* webpackIgnore: true */ specifier);
}

/** The entry of a thread that shares no objects with this one, if its file is at hand. */
export function threadEntry(name: string): URL | undefined {
  return HOME && existsSync(ownModule(name)) ? ownModule(name) : undefined;
}

/** For what loads a user's module, as each worker does. */
export async function refuseInBundle(): Promise<void> {
  // Next.js tells a bundled module where its file was. That file may still be there, but is then another copy.
  const file = threadEntry('base/home');
  if (file && ((await importAtRunTime(file.href)) as { ownModule: unknown }).ownModule === ownModule) return;
  refuse(
    'USAGE',
    'Leister is in a bundle, where it can neither start workers nor load a module by its URL. ' +
      `Import the program and pass that, with no workers. Or ${UNBUNDLE}.`,
  );
}
